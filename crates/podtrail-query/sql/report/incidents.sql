-- Findings that are not violations: the severest first, and of those what the server let through.
SELECT severity, check_id, outcome, cluster, namespace, coalesce(origin_user, user) AS author,
       count(*) AS findings, max(time) AS latest, first_value(message ORDER BY time DESC, finding_id) AS message
FROM scoped_findings
WHERE (outcome <> 'admitted' OR revision_id IS NULL OR check_id LIKE 'namespace.%') AND exception_id IS NULL
GROUP BY 1, 2, 3, 4, 5, 6
ORDER BY severity_rank(severity) DESC, outcome, latest DESC, check_id, cluster, namespace, author
LIMIT 100
