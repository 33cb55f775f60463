-- How many violations opened and were resolved in each bar. Bar -1 is all the time before the first.
WITH counted AS (SELECT * FROM scoped_violations WHERE status = 'resolved' OR exception_id IS NULL)
SELECT coalesce(cluster, '') AS cluster, greatest(to_unixtime(time) / seconds - first_bar, -1) AS bar, change,
       count(*) AS count
FROM bars, (
  SELECT cluster, first_seen AS time, CASE WHEN introduced_by IS NULL THEN 'found' ELSE 'opened' END AS change FROM counted
  UNION ALL
  SELECT cluster, resolved_at, 'resolved' FROM counted WHERE status = 'resolved'
)
GROUP BY 1, 2, 3
