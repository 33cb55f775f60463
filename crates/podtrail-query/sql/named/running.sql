-- The pods that were live at a time, with their nodes and images
-- param at time = now
-- param node text = null
-- param image text = null
WITH
past AS (
  SELECT *, change NOT IN ('scheduled', 'finished', 'deleted') AS has_spec
  FROM revisions
  WHERE resource = 'pods' AND object_id IS NOT NULL AND time <= $at
),
live AS (
  SELECT object_id, max(node) AS node, min(time) AS since, max(uid) AS uid,
         first_value(revision_id ORDER BY time DESC, sequence DESC) FILTER (WHERE has_spec) AS revision_id
  FROM past
  GROUP BY object_id
  HAVING count(*) FILTER (WHERE change IN ('finished', 'deleted')) = 0
),
pods AS (
  SELECT p.cluster, p.namespace, p.name, l.uid, p.workload_kind, p.workload_name, l.node, p.images, l.since
  FROM live l
  JOIN past p ON p.revision_id = l.revision_id
)
SELECT *
FROM pods
WHERE ($node IS NULL OR node = $node) AND ($image IS NULL OR has_image(images, $image))
ORDER BY cluster, namespace, name, since
