-- DuckDB makes up 90 days of three clusters: 3,000 Deployments that roll out every three days, with 14 pods each time.
-- The views `revision_rows` and `finding_rows` have the result. All chance comes from hashes, so it is always the same.
SET TimeZone = 'UTC';

CREATE TABLE checks AS
SELECT * FROM (VALUES
  (0, 'resource.memory-limit-missing', 'medium', 'app', 'resources.limits.memory'),
  (1, 'resource.cpu-limit-missing', 'info', 'app', 'resources.limits.cpu'),
  (2, 'resource.cpu-request-missing', 'medium', 'app', 'resources.requests.cpu'),
  (3, 'resource.memory-request-missing', 'medium', 'app', 'resources.requests.memory'),
  (4, 'sidecar.not-native', 'low', 'istio-proxy', 'restartPolicy'),
  (5, 'sysctl.unsafe', 'high', NULL, NULL)
) t(number, check_id, severity, container, path);

CREATE TABLE templates AS
SELECT workload, rollout, 'cluster-' || workload % 3 AS cluster, 'team-' || workload % 300 AS namespace,
       'service-' || workload AS workload_name, 'user-' || hash(workload, rollout) % 400 || '@example.com' AS origin_user,
       md5('template' || workload || '/' || rollout) AS template_id,
       TIMESTAMPTZ '2026-01-01 00:00:00Z' + to_seconds(rollout * 259200 + workload * 86) AS time
FROM range(3000) w(workload), range(30) r(rollout);

-- Pod 0 is the Deployment. A pod is deleted soon after the next rollout begins.
CREATE TABLE steps AS
SELECT t.* REPLACE (time + to_seconds(pod * 5 + [0, 1, 259207][step]) AS time), pod, step,
       CASE WHEN pod = 0 AND rollout > 0 THEN 'updated' ELSE ['created', 'scheduled', 'deleted'][step] END AS change,
       CASE WHEN pod = 0 THEN rollout + 1 ELSE step END AS sequence
FROM templates t, range(15) p(pod), range(1, 4) s(step)
WHERE step = 1 OR (pod > 0 AND (step = 2 OR rollout < 29));

CREATE VIEW shared AS
SELECT *, md5('event' || life || sequence)::UUID::VARCHAR AS audit_id, md5('uid' || life)::UUID::VARCHAR AS uid,
       md5('revision' || life || '/' || sequence) AS revision_id, md5(life) AS object_id,
       if(pod = 0, 'Deployment', 'Pod') AS kind, lower(kind) || 's' AS resource, if(pod = 0, 'apps', '') AS api_group,
       if(pod = 0, workload_name, workload_name || '-' || template_id[:10] || '-' || md5(life)[:5]) AS name,
       if(pod = 0, origin_user, 'system:serviceaccount:kube-system:replicaset-controller') AS user,
       if(pod = 0, 'template', 'stored') AS evidence, 'create' AS verb, 'Deployment' AS workload_kind,
       MAP {'app': workload_name, 'version': 'v' || rollout} AS labels,
       MAP {'team': 'team-' || workload % 60, 'kubernetes.io/metadata.name': namespace} AS namespace_labels,
       '1.34.0' AS kubernetes_version, 'certain' AS certainty
FROM (SELECT *, if(pod = 0, workload_name, workload_name || '/' || rollout || '/' || pod) AS life FROM steps);

CREATE VIEW revision_rows AS
SELECT *, if(step = 1, '{"containers":[{"image":"example.com/' || workload_name || ':' || rollout || '","name":"app"}]}', NULL) AS spec,
       if(pod > 0 AND step > 1, 'node-' || hash(life) % 500, NULL) AS node
FROM shared;

-- A mistake comes or goes every fifth rollout. The sidecar is only on pods, and for one workload in twenty a webhook
-- supplies the memory limit that the template lacks.
CREATE VIEW finding_rows AS
SELECT s.*, c.check_id, c.severity, c.container, md5(revision_id || check_id) AS finding_id,
       'admitted' AS outcome, 201 AS status_code,
       coalesce('containers[' || container || '].' || path, 'securityContext.sysctls[net.core.somaxconn]') AS field,
       'In ' || workload_name || ', ' || field || ' is not as the check ' || check_id || ' wants it.' AS message
FROM shared s, checks c
WHERE step = 1 AND hash(workload, number, (rollout + workload) // 5) % 100 < if(number = 5, 5, 76)
  AND NOT (number = 4 AND pod = 0) AND NOT (number = 0 AND pod > 0 AND workload % 20 = 0);
