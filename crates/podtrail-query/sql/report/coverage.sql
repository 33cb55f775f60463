SELECT *
FROM (
  SELECT count(*) AS findings,
         count(*) FILTER (WHERE incident) AS incidents,
         count(*) FILTER (WHERE incident AND outcome = 'admitted' AND severity IN ('high', 'critical')) AS grave_incidents
  FROM (
    SELECT outcome, severity,
           (outcome <> 'admitted' OR revision_id IS NULL OR check_id LIKE 'namespace.%') AND exception_id IS NULL AS incident
    FROM scoped_findings
  )
), (
  SELECT count(DISTINCT cluster) AS clusters, min(time) AS first, max(time) AS last, count(DISTINCT date) AS days
  FROM (SELECT cluster, time, date FROM scoped_findings UNION ALL SELECT cluster, time, date FROM scoped_revisions)
), (
  SELECT count(*) FILTER (WHERE evidence = 'metadata') AS bodiless,
         count(*) FILTER (WHERE name IS NULL) AS nameless,
         count(*) FILTER (WHERE evidence = 'reconstructed') AS rebuilt,
         count(*) FILTER (WHERE change = 'observed') AS observed,
         count(*) FILTER (WHERE kubernetes_version IS NULL) AS unversioned
  FROM scoped_revisions
  WHERE change IN ('created', 'observed', 'updated')
)
