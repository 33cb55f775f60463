-- Every violation that is not resolved, worst first, and as many of the latest resolved as a browser holds at ease.
SELECT * EXCLUDE (namespace_labels, workload_labels)
FROM (
  SELECT * FROM scoped_violations WHERE status = 'open'
  UNION ALL
  (SELECT * FROM scoped_violations WHERE status = 'resolved' ORDER BY resolved_at DESC, violation_id LIMIT 100000)
)
ORDER BY status, exception_id IS NOT NULL AND status = 'open', resolved_at DESC,
         severity_rank(severity) DESC NULLS LAST, certainty, pods DESC, first_seen, violation_id
