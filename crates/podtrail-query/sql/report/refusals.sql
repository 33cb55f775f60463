-- A row is one user's requests for one workload that were refused for one reason. A reason begins with the object's
-- name, which for a controller's pods is a new one each time.
SELECT *, sum(requests) OVER () AS total
FROM (
  SELECT cluster, namespace, team, coalesce(workload_kind, kind) AS workload_kind, coalesce(workload_name, name) AS workload_name,
         kind, verb, user, refused_by, refuser, status_code, coalesce(dry_run, false) AS dry_run,
         count(*) AS requests, min(time) AS first, max(time) AS latest,
         first_value(audit_id ORDER BY time DESC, audit_id) AS audit_id,
         first_value(reason ORDER BY time DESC, audit_id) AS reason
  FROM scoped_refusals
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, regexp_replace(reason, '^[^":]*"[^"]*"', '')
)
ORDER BY dry_run, requests DESC, latest DESC, audit_id
LIMIT 50000
