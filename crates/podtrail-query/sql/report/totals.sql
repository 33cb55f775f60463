SELECT count(*) AS violations,
       count(*) FILTER (WHERE state = 'open') AS open,
       count(*) FILTER (WHERE state = 'open' AND severity IN ('high', 'critical')) AS urgent,
       count(DISTINCT CASE WHEN state = 'open' THEN concat_ws('/', cluster, namespace, workload_kind, workload_name) END)
         AS workloads,
       count(*) FILTER (WHERE state = 'resolved') AS resolved,
       count(*) FILTER (WHERE state = 'excepted') AS excepted,
       count(*) FILTER (WHERE state = 'open' AND certainty = 'possible') AS possible,
       count(*) FILTER (WHERE state = 'open' AND introduced_by IS NULL) AS anonymous
FROM listed
