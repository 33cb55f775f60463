-- Requests that the API server refused, and why
SELECT max(time) AS latest, cluster, namespace, coalesce(workload_kind, kind, resource) AS kind,
       coalesce(workload_name, name) AS name, coalesce(origin_user, user) AS author, check_id,
       count(DISTINCT audit_id) AS requests, first_value(message ORDER BY time DESC, finding_id) AS message
FROM findings
WHERE outcome = 'denied'
GROUP BY 2, 3, 4, 5, 6, 7
ORDER BY 1 DESC, 2, 3, 4, 5, 6, 7
