-- The clusters in scope, and the times of their rows. One that has only an older violation has none.
SELECT coalesce(cluster, '') AS name, min(time) AS first, max(time) AS last
FROM (
  SELECT cluster, time FROM scoped_revisions
  UNION ALL SELECT cluster, time FROM scoped_incidents
  UNION ALL SELECT cluster, time FROM scoped_refusals
  UNION ALL SELECT cluster, resolved_at FROM scoped_violations
)
GROUP BY 1
