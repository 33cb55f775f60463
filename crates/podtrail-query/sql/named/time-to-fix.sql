-- How long the violations that were fixed stayed open, by check
SELECT check_id,
       count(*) AS resolved,
       round(median(hours), 2) AS median_hours,
       round(max(hours), 2) AS longest_hours
FROM (
  SELECT check_id, (date_part('epoch', resolved_at) - date_part('epoch', first_seen)) / 3600 AS hours
  FROM violations
  WHERE resolution = 'fixed'
)
GROUP BY check_id
ORDER BY median_hours DESC, check_id
