-- What admission changed in pods, and which LimitRange or webhook did it
SELECT cluster, namespace, mutation['source'] AS source, mutation['name'] AS name, mutation['field'] AS field,
       count(DISTINCT revision_id) AS pods, max(time) AS latest
FROM (
  SELECT cluster, namespace, revision_id, time, unnest(mutations) AS mutation
  FROM revisions
  WHERE resource = 'pods' AND change = 'created'
)
GROUP BY 1, 2, 3, 4, 5
ORDER BY pods DESC, 1, 2, 3, 4, 5
