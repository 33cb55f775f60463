-- Violations as the report lists them.
SELECT v.*, a.alike
FROM (
  SELECT check_id, status, exception_id IS NULL AS shown, count(*) AS alike FROM scoped_violations GROUP BY 1, 2, 3
) a
JOIN (
  SELECT * EXCLUDE (namespace_labels), severity_rank(severity) AS rank, exception_id IS NULL AS shown,
         CASE WHEN status = 'open' AND exception_id IS NOT NULL THEN 'excepted' ELSE status END AS state
  FROM scoped_violations
) v ON v.check_id = a.check_id AND v.status = a.status AND v.shown = a.shown
