-- Which workloads ran an image, from whose template, when, and whether they still do
-- param image text
WITH
runs AS (
  SELECT *
  FROM (
    SELECT cluster, namespace, workload_kind, workload_name, origin_user, coalesce(object_id, revision_id) AS pod,
           revision_id, time, unnest(images) AS image
    FROM revisions
    WHERE resource = 'pods'
  )
  WHERE has_image([image], $image)
)
SELECT r.image, r.cluster, r.namespace, r.workload_kind, r.workload_name, r.origin_user AS author,
       count(DISTINCT r.pod) AS pods, count(DISTINCT l.object_id) AS live_pods,
       min(r.time) AS first_seen, max(r.time) AS last_seen
FROM runs r
LEFT JOIN live_objects l ON l.revision_id = r.revision_id
GROUP BY 1, 2, 3, 4, 5, 6
ORDER BY live_pods DESC, last_seen DESC, 1, 2, 3, 4, 5, 6
