-- CPU and memory that live pods request, by namespace
SELECT cluster, namespace, count(*) AS pods,
       coalesce(sum(cpu_request_millis), 0) / 1000.0 AS cpu_cores,
       round(coalesce(sum(memory_request_bytes), 0) / 1073741824.0, 3) AS memory_gib,
       count(*) FILTER (WHERE qos_class = 'BestEffort') AS best_effort_pods
FROM live_objects
WHERE resource = 'pods'
GROUP BY cluster, namespace
ORDER BY cpu_cores DESC, memory_gib DESC, cluster, namespace
