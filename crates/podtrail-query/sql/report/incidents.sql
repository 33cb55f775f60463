-- A row is one check's incidents on one subject by one author: the severest first, and of those what was admitted.
-- What was found in a request that `refusals` has is left out, since it need not be why the server refused.
SELECT *, sum(incidents) OVER () AS total
FROM (
  SELECT cluster, namespace, team, coalesce(workload_kind, kind, resource) AS kind, coalesce(workload_name, name) AS name,
         check_id, severity, certainty, outcome, coalesce(origin_user, user) AS author,
         count(*) AS incidents, min(time) AS first, max(time) AS latest,
         first_value(finding_id ORDER BY time DESC, finding_id) AS finding_id,
         first_value(message ORDER BY time DESC, finding_id) AS message
  FROM scoped_incidents i
  WHERE exception_id IS NULL
    AND NOT EXISTS (SELECT 1 FROM refusals r WHERE r.cluster = i.cluster AND r.audit_id = i.audit_id)
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, container, field
)
ORDER BY severity_rank(severity) DESC NULLS LAST, outcome, latest DESC, finding_id
LIMIT 50000
