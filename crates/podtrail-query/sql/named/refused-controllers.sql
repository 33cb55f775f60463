-- Workloads whose controller keeps being refused, those that still get no pods first
WITH
refused AS (
  SELECT cluster, namespace, workload_kind, workload_name, resource, user, refused_by, refuser, count(*) AS requests,
         min(time) AS first, max(time) AS latest, first_value(reason ORDER BY time DESC, audit_id) AS reason
  FROM refusals
  WHERE user LIKE 'system:%' AND dry_run IS NOT TRUE
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
  HAVING count(*) > 1
),
admitted AS (
  SELECT cluster, namespace, workload_kind, workload_name, resource, user, max(time) AS time
  FROM revisions
  WHERE change IN ('created', 'updated')
  GROUP BY 1, 2, 3, 4, 5, 6
),
deletions AS (
  SELECT cluster, namespace, workload_kind, workload_name, max(time) AS time
  FROM revisions
  WHERE change = 'deleted' AND kind = workload_kind
  GROUP BY 1, 2, 3, 4
)
SELECT CASE WHEN a.time > r.latest THEN 'recovered' WHEN d.time >= r.latest THEN 'deleted' ELSE 'refused' END AS state,
       r.cluster, r.namespace, r.workload_kind, r.workload_name, r.requests, r.first, r.latest, r.refused_by, r.refuser,
       r.reason
FROM refused r
LEFT JOIN admitted a
  ON a.cluster = r.cluster AND a.namespace = r.namespace AND a.workload_kind = r.workload_kind
 AND a.workload_name = r.workload_name AND a.resource = r.resource AND a.user = r.user
LEFT JOIN deletions d
  ON d.cluster = r.cluster AND d.namespace = r.namespace AND d.workload_kind = r.workload_kind
 AND d.workload_name = r.workload_name
ORDER BY state DESC, requests DESC, 2, 3, 4, 5, 9, 10
