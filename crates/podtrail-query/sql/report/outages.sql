-- The workloads in scope whose controller is still being refused.
SELECT * FROM refused_controllers c
WHERE state = 'refused' AND EXISTS (
  SELECT 1 FROM scoped_refusals r
  WHERE r.cluster = c.cluster AND r.namespace = c.namespace
    AND r.workload_kind = c.workload_kind AND r.workload_name = c.workload_name
)
ORDER BY requests DESC, cluster, namespace, workload_name, reason
