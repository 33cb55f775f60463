-- Open violations by team: a label of the workload or its namespace, or else the namespace's name
-- param label text = team
SELECT coalesce(workload_labels[$label], namespace_labels[$label], namespace) AS team,
       count(*) AS violations,
       count(*) FILTER (WHERE severity IN ('critical', 'high')) AS high_or_critical,
       count(DISTINCT concat_ws('/', cluster, namespace, workload_kind, workload_name)) AS workloads,
       min(first_seen) AS oldest
FROM violations
WHERE status = 'open' AND exception_id IS NULL
GROUP BY 1
ORDER BY high_or_critical DESC, violations DESC, team
