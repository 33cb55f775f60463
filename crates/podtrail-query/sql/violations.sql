-- The view `violations`, over the tables `findings` and `revisions`.
-- podtrail, DuckDB and Spark all run this text. Each join names its smaller side first.

-- Admitted findings on pods and templates. All others are incidents.
CREATE OR REPLACE TEMPORARY VIEW standing_findings AS
SELECT * FROM findings WHERE outcome = 'admitted' AND revision_id IS NOT NULL AND check_id NOT LIKE 'namespace.%';

-- The revisions of pods that were made from a template, and judged.
CREATE OR REPLACE TEMPORARY VIEW made_pods AS
SELECT template_id, revision_id, time, change, evidence, certainty
FROM revisions
WHERE resource = 'pods' AND template_id IS NOT NULL
  AND change IN ('created', 'observed', 'updated') AND evidence <> 'metadata';

CREATE OR REPLACE TEMPORARY VIEW violations AS
WITH
-- What was found on each template and its pods. A subject is what one violation after another is about, as a number.
claims AS (
  SELECT *, dense_rank() OVER (
           ORDER BY cluster, namespace, workload_kind, workload_name, check_id, container, field
         ) AS subject
  FROM (
    SELECT cluster, namespace, workload_kind, workload_name, check_id, container, field, template_id,
           count(*) FILTER (WHERE resource = 'pods') AS confirmed,
           min(time) FILTER (WHERE resource <> 'pods') AS since,
           min(sequence) FILTER (WHERE resource <> 'pods') AS since_sequence
    FROM standing_findings
    GROUP BY cluster, namespace, workload_kind, workload_name, check_id, container, field, template_id
  ) c
),
subjects AS (
  SELECT DISTINCT subject, cluster, namespace, workload_kind, workload_name, check_id, container, field FROM claims
),
-- A template's finding that some of its pods lack. Pods cannot speak for the checks on the workload itself.
doubts AS (
  SELECT c.*
  FROM (SELECT template_id, count(*) AS made FROM made_pods GROUP BY template_id) m
  JOIN claims c ON c.template_id = m.template_id
  WHERE c.since IS NOT NULL AND c.confirmed <> m.made
    AND c.check_id NOT LIKE 'object.%' AND c.check_id <> 'resource.pod-level-dropped'
),
-- The first such pod disproves it, unless the pod is older than the finding: a new LimitRange spares running pods.
disproofs AS (
  SELECT d.subject, d.template_id, d.since, min(p.time) AS disproved_at
  FROM doubts d
  JOIN made_pods p ON p.template_id = d.template_id
  WHERE p.change <> 'updated' AND (p.evidence <> 'reconstructed' OR p.certainty = 'certain')
    AND (d.since_sequence <= 1 OR p.time >= d.since)
    AND NOT EXISTS (
      SELECT 1 FROM findings f
      WHERE f.revision_id = p.revision_id AND f.check_id = d.check_id
        AND coalesce(f.container, '') = coalesce(d.container, '') AND coalesce(f.field, '') = coalesce(d.field, '')
    )
  GROUP BY d.subject, d.template_id, d.since
),
-- Each life of an object: its latest revision with a spec, and its end. A nameless pod's ends as it begins.
lives AS (
  SELECT coalesce(object_id, revision_id) AS life,
         max(sequence) FILTER (WHERE change IN ('created', 'observed', 'updated', 'reevaluated')) AS latest,
         min(time) FILTER (WHERE change IN ('finished', 'deleted') OR object_id IS NULL) AS ended_at
  FROM revisions
  WHERE change <> 'scheduled'
  GROUP BY coalesce(object_id, revision_id)
),
-- When each revision gave way to the next one with a spec. A late one, numbered 0, never held.
replacements AS (
  SELECT r.object_id, r.sequence,
         min(CASE WHEN r.change IN ('observed', 'updated', 'reevaluated') THEN r.time END) OVER (
           PARTITION BY r.object_id ORDER BY r.sequence DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         ) AS replaced_at
  FROM (SELECT life FROM lives WHERE latest > 1) l
  JOIN revisions r ON r.object_id = l.life
  WHERE r.sequence > 0
),
-- From here on, a finding is its subject.
numbered AS (
  SELECT s.subject, f.finding_id, f.revision_id, f.object_id, f.template_id, f.sequence, f.time,
         f.resource = 'pods' AS on_pod
  FROM subjects s
  JOIN standing_findings f
    ON (f.cluster IS NOT DISTINCT FROM s.cluster) AND (f.namespace IS NOT DISTINCT FROM s.namespace)
   AND (f.workload_kind IS NOT DISTINCT FROM s.workload_kind) AND (f.workload_name IS NOT DISTINCT FROM s.workload_name)
   AND (f.check_id IS NOT DISTINCT FROM s.check_id) AND (f.container IS NOT DISTINCT FROM s.container)
   AND (f.field IS NOT DISTINCT FROM s.field)
),
-- A finding holds from its time until its object is replaced or ends, or a pod disproves it. Null is "still".
bounded AS (
  SELECT f.subject, f.time, f.on_pod, f.revised_pod, d.disproved_at IS NOT NULL AS disproved,
         least(f.ended_at, f.replaced_at, d.disproved_at) AS held_until
  FROM disproofs d
  RIGHT JOIN (
    SELECT f.subject, f.time, f.on_pod, f.ended_at,
           CASE WHEN f.on_pod AND f.latest > 1 THEN f.object_id END AS revised_pod,
           CASE WHEN NOT f.on_pod THEN f.template_id END AS template_id,
           CASE WHEN f.sequence < f.latest THEN coalesce(r.replaced_at, f.time) END AS replaced_at
    FROM replacements r
    RIGHT JOIN (
      SELECT f.*, l.latest, l.ended_at FROM lives l JOIN numbered f ON coalesce(f.object_id, f.revision_id) = l.life
    ) f ON f.object_id = r.object_id AND f.sequence = r.sequence
  ) f ON f.template_id = d.template_id AND f.subject = d.subject
),
-- Findings that begin in one hour and outlast it all overlap, so they can go as one into the costly steps below.
-- A pod with several revisions stays apart, to be counted once.
spans AS (
  SELECT subject, revised_pod, min(time) AS time, max(time) AS last_seen,
         count(*) FILTER (WHERE on_pod AND revised_pod IS NULL) AS pods,
         bool_and(disproved) AS disproved, bool_or(held_until IS NULL) AS holds,
         CASE WHEN bool_or(held_until IS NULL) THEN min(time) + INTERVAL '1000' YEAR
              ELSE greatest(max(held_until), max(time)) END AS held_until
  FROM bounded
  GROUP BY subject, revised_pod, date_trunc('hour', time),
           CASE WHEN date_trunc('hour', held_until) <= date_trunc('hour', time) THEN time END
),
-- Spans that touch are one violation. After a gap it has returned, unless the finding holds for no time at all.
reached AS (
  SELECT *, max(held_until) OVER (
           PARTITION BY subject ORDER BY time, held_until DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         ) AS reach
  FROM spans
),
grouped AS (
  SELECT *, max(CASE WHEN reach IS NULL OR (time > reach AND held_until > time) THEN time END) OVER (
           PARTITION BY subject ORDER BY time
         ) AS first_seen
  FROM reached
),
episodes AS (
  SELECT subject, first_seen, max(last_seen) AS last_seen, sum(pods) + count(revised_pod) AS pods,
         bool_or(holds) AS holds, max(held_until) AS held_until, bool_and(disproved) AS disproved
  FROM (
    SELECT subject, first_seen, revised_pod, max(last_seen) AS last_seen, sum(pods) AS pods,
           bool_or(holds) AS holds, max(held_until) AS held_until, bool_and(disproved) AS disproved
    FROM grouped
    GROUP BY subject, first_seen, revised_pod
  ) g
  GROUP BY subject, first_seen
),
-- The findings at either end of each violation. The first says who introduced it, and the last what it is now.
ends AS (
  SELECT * FROM (
    SELECT e.subject, e.first_seen, e.is_first, f.finding_id, f.revision_id, f.origin_user,
           f.severity, f.certainty, f.value, f.message, f.namespace_labels, f.exception_id,
           row_number() OVER (
             PARTITION BY e.subject, e.first_seen, e.is_first
             ORDER BY f.resource = 'pods', CASE WHEN e.is_first THEN f.sequence ELSE -f.sequence END NULLS LAST, f.finding_id
           ) AS place
    FROM (
      SELECT s.*, e.first_seen, e.is_first, e.time
      FROM subjects s
      JOIN (
        SELECT subject, first_seen, true AS is_first, first_seen AS time FROM episodes
        UNION ALL
        SELECT subject, first_seen, false, last_seen FROM episodes
      ) e ON e.subject = s.subject
    ) e
    JOIN standing_findings f
      ON (f.cluster IS NOT DISTINCT FROM e.cluster) AND (f.namespace IS NOT DISTINCT FROM e.namespace)
     AND (f.workload_kind IS NOT DISTINCT FROM e.workload_kind) AND (f.workload_name IS NOT DISTINCT FROM e.workload_name)
     AND (f.check_id IS NOT DISTINCT FROM e.check_id) AND (f.container IS NOT DISTINCT FROM e.container)
     AND (f.field IS NOT DISTINCT FROM e.field) AND (f.time IS NOT DISTINCT FROM e.time)
  ) e WHERE place = 1
),
origins AS (
  SELECT e.subject, e.first_seen, e.finding_id, CASE WHEN r.revision_id IS NULL THEN e.origin_user END AS introduced_by
  FROM ends e
  LEFT JOIN (SELECT revision_id FROM revisions WHERE change = 'observed') r ON r.revision_id = e.revision_id
  WHERE e.is_first
)
SELECT o.finding_id AS violation_id, s.cluster, s.namespace, s.workload_kind, s.workload_name,
       s.check_id, s.container, s.field, l.severity, l.certainty, l.value, l.message, l.namespace_labels,
       e.first_seen, e.last_seen, o.introduced_by, CAST(e.pods AS BIGINT) AS pods,
       CASE WHEN e.holds THEN 'open' ELSE 'resolved' END AS status,
       CASE WHEN NOT e.holds THEN e.held_until END AS resolved_at,
       l.exception_id, e.disproved
FROM subjects s
JOIN episodes e ON e.subject = s.subject
JOIN origins o ON o.subject = e.subject AND o.first_seen = e.first_seen
JOIN ends l ON l.subject = e.subject AND l.first_seen = e.first_seen AND NOT l.is_first;
