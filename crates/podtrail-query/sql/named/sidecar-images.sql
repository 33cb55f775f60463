-- The images of live pods' sidecars: native ones, and those of the injectors that podtrail knows
SELECT image, name AS container, native, cluster,
       count(DISTINCT namespace) AS namespaces, count(*) AS pods
FROM (
  SELECT cluster, namespace, json_text(item, '/name') AS name, json_text(item, '/image') AS image,
         coalesce(init AND json_text(item, '/restartPolicy') = 'Always', false) AS native
  FROM (
    SELECT cluster, namespace, init, unnest(json_items(spec, list)) AS item
    FROM (VALUES ('/containers', false), ('/initContainers', true)) lists (list, init)
    CROSS JOIN live_objects
    WHERE resource = 'pods'
  )
)
WHERE native OR name IN (
  'istio-proxy', 'linkerd-proxy', 'vault-agent', 'daprd', 'gke-gcsfuse-sidecar', 'gke-gcsfuse-metadata-prefetch'
)
GROUP BY image, name, native, cluster
ORDER BY pods DESC, image, name, native, cluster
