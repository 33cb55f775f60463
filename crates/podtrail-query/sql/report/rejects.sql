SELECT *, sum(records) OVER () AS total
FROM (SELECT source, min(reason) AS reason, count(DISTINCT position) AS records FROM scoped_rejects GROUP BY source)
ORDER BY records DESC, source
LIMIT 5
