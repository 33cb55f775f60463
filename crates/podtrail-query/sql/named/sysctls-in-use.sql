-- The sysctls that live pods and templates set
SELECT json_text(sysctl, '/name') AS sysctl, json_text(sysctl, '/value') AS value, cluster, namespace,
       count(DISTINCT concat_ws('/', workload_kind, workload_name)) AS workloads,
       count(*) FILTER (WHERE resource = 'pods') AS pods
FROM (
  SELECT cluster, namespace, workload_kind, workload_name, resource,
         unnest(json_items(spec, '/securityContext/sysctls')) AS sysctl
  FROM live_objects
  WHERE spec LIKE '%"sysctls"%' AND (resource = 'pods' OR (kind = workload_kind AND name = workload_name))
)
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4
