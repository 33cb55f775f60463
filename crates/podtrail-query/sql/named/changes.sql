-- What changed between two times, by whom and from where
-- param since time = 1d
-- param until time = now
-- param controllers text = true
SELECT time, cluster, namespace, kind, name, change, user, impersonator, source_ip, user_agent
FROM (
  -- The request that shows a missed change did not make it.
  SELECT time, cluster, namespace, kind, name, 'missed' AS change, NULL AS user, NULL AS impersonator,
         NULL AS source_ip, NULL AS user_agent
  FROM revisions
  WHERE reason = 'missed'
  UNION ALL
  SELECT time, cluster, namespace, kind, name, change, user, impersonator, source_ip, user_agent
  FROM revisions
  WHERE change IN ('created', 'updated', 'deleted') AND reason IS NULL
    AND (CAST($controllers AS BOOLEAN) OR kind = workload_kind OR user NOT LIKE 'system:%')
  UNION ALL
  SELECT time, cluster, namespace, kind, name, change, user, impersonator, source_ip, user_agent
  FROM namespace_revisions
  WHERE change <> 'observed'
)
WHERE time >= $since AND time <= $until
ORDER BY time, cluster, namespace, kind, name, change
