-- Who introduced the most violations
SELECT introduced_by,
       count(*) AS violations,
       count(*) FILTER (WHERE status = 'open') AS still_open,
       count(*) FILTER (WHERE severity IN ('critical', 'high')) AS high_or_critical,
       max(first_seen) AS latest
FROM violations
WHERE introduced_by IS NOT NULL AND exception_id IS NULL AND NOT disproved
GROUP BY introduced_by
ORDER BY violations DESC, introduced_by
