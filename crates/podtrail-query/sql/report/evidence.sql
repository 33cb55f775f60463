-- How much the log showed of each spec, and how many violations are resolved.
SELECT *
FROM (
  SELECT count(*) FILTER (WHERE evidence = 'metadata') AS bodiless,
         count(*) FILTER (WHERE name IS NULL) AS nameless,
         count(*) FILTER (WHERE evidence = 'reconstructed') AS rebuilt,
         count(*) FILTER (WHERE change = 'observed') AS observed,
         count(*) FILTER (WHERE kubernetes_version IS NULL) AS unversioned
  FROM scoped_revisions
  WHERE change IN ('created', 'observed', 'updated')
), (
  SELECT count(DISTINCT date) AS days FROM scoped_revisions
), (
  SELECT count(*) AS resolved FROM scoped_violations WHERE status = 'resolved'
)
