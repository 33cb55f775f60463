-- The view `violations`, over the tables `findings` and `revisions`.
-- podtrail, DuckDB and Spark all run this text. Each join names its smaller side first, and that side is seldom another
-- join. Spark copies a step at each mention, so the late steps are mentioned as seldom as they can be.
-- A test writes the lines that end in `About::...` from the catalogue of checks.

-- Admitted findings on pods and templates. All others are incidents.
-- Files of format 1 lack some columns. A name then means the null that is selected under it, and else the column.
CREATE OR REPLACE TEMPORARY VIEW standing_findings AS
SELECT cluster, namespace, workload_kind, workload_name, check_id, container, field, resource, kind, time,
       finding_id, revision_id, object_id, template_id, sequence, f.user AS editor, origin_user,
       severity, certainty, value, message, namespace_labels, exception_id,
       CAST(NULL AS INT) AS pass, coalesce(pass, 0) AS written_in,
       CASE WHEN false THEN labels END AS workload_labels, workload_labels AS owner_labels,
       CASE WHEN false THEN labels END AS annotations, annotations AS own_annotations
FROM findings f
WHERE outcome = 'admitted' AND revision_id IS NOT NULL
  AND NOT
  (check_id LIKE 'namespace.%') -- About::Event
;

-- A revision that is `judged` has all the findings of the checks that ran on it. The others only add some.
CREATE OR REPLACE TEMPORARY VIEW steps AS
SELECT cluster, namespace, workload_kind, workload_name, resource, kind, time, revision_id, object_id, template_id,
       sequence, change, evidence, certainty, origin_user, spec,
       change NOT IN ('scheduled', 'finished', 'deleted') AS judged,
       CAST(NULL AS STRING) AS reason, coalesce(reason, '') AS cause,
       CASE WHEN false THEN images END AS added_checks, added_checks AS added,
       CASE WHEN false THEN images END AS disabled_checks, disabled_checks AS disabled
FROM revisions;

-- The revisions of pods that were made from a template, and judged.
CREATE OR REPLACE TEMPORARY VIEW made_pods AS
SELECT cluster, namespace, workload_kind, workload_name, template_id, revision_id, time, change, added, disabled,
       evidence <> 'reconstructed' OR certainty = 'certain' AS sure
FROM steps
WHERE resource = 'pods' AND template_id IS NOT NULL AND judged AND evidence <> 'metadata';

CREATE OR REPLACE TEMPORARY VIEW violations AS
WITH
-- What was found on each template and its pods. A subject is what one violation after another is about, as a number.
claims AS (
  SELECT *, dense_rank() OVER (
           ORDER BY cluster, namespace, workload_kind, workload_name, check_id, container, field
         ) AS subject,
         (check_id = 'resource.pod-level-dropped' OR check_id LIKE 'object.%' OR check_id LIKE 'policy.%') -- About::Object
           AS about_object
  FROM (
    SELECT cluster, namespace, workload_kind, workload_name, check_id, container, field, template_id,
           count(*) FILTER (WHERE resource = 'pods') AS confirmed,
           min(time) FILTER (WHERE resource <> 'pods') AS since,
           min(time) FILTER (WHERE resource <> 'pods' AND sequence = 1) AS first_met
    FROM standing_findings
    GROUP BY cluster, namespace, workload_kind, workload_name, check_id, container, field, template_id
  ) c
),
subjects AS (
  SELECT DISTINCT subject, cluster, namespace, workload_kind, workload_name, check_id, container, field, about_object
  FROM claims
),
-- A restart or a relabelling makes a new template of the same spec. Its original is the workload's first of that spec.
templates AS (
  SELECT template_id, min(original_id) AS original_id, min(original_author) AS original_author,
         bool_or(predates_log) AS predates_log, min(time) AS time
  FROM (
    SELECT template_id, time, first_value(template_id) OVER alike AS original_id,
           first_value(origin_user) OVER alike AS original_author, first_value(unseen) OVER alike AS predates_log
    FROM (
      SELECT cluster, namespace, workload_kind, workload_name, kind, spec, template_id, origin_user, min(time) AS time,
             coalesce(min(time) FILTER (WHERE change = 'observed' OR cause = 'missed') = min(time), false) AS unseen
      FROM steps
      WHERE resource <> 'pods' AND judged AND template_id IS NOT NULL
      GROUP BY cluster, namespace, workload_kind, workload_name, kind, spec, template_id, origin_user
    ) t
    WINDOW alike AS (
      PARTITION BY cluster, namespace, workload_kind, workload_name, spec
      ORDER BY kind <> workload_kind, time, template_id, origin_user NULLS LAST
    )
  ) t
  GROUP BY template_id
),
-- A template's finding that some of its pods lack. Pods cannot speak for the checks on the workload itself.
doubts AS (
  SELECT c.*
  FROM (SELECT template_id, count(*) AS made FROM made_pods GROUP BY template_id) m
  JOIN claims c ON c.template_id = m.template_id
  WHERE c.since IS NOT NULL AND c.confirmed <> m.made AND NOT c.about_object
),
-- The first such pod on which the check ran disproves it, unless the pod is older than the finding: a new LimitRange
-- spares running pods. A recheck judges both at once.
proofs AS (
  SELECT d.subject, d.template_id, d.since, min(p.time) AS disproved_at
  FROM doubts d
  JOIN made_pods p ON p.template_id = d.template_id
  WHERE p.sure
    AND CASE WHEN p.change = 'reevaluated' THEN p.time = d.since
             ELSE p.change <> 'updated' AND (d.since = d.first_met OR p.time >= d.since) END
    AND CASE WHEN d.check_id LIKE 'security.%' OR d.check_id LIKE 'policy.%' THEN array_contains(p.added, d.check_id)
             ELSE p.disabled IS NULL OR NOT array_contains(p.disabled, d.check_id) END
    AND NOT EXISTS (
      SELECT 1 FROM findings f
      WHERE f.revision_id = p.revision_id AND f.check_id = d.check_id
        AND coalesce(f.container, '') = coalesce(d.container, '') AND coalesce(f.field, '') = coalesce(d.field, '')
    )
  GROUP BY d.subject, d.template_id, d.since
),
-- That holds for all templates of one original.
disproofs AS (
  SELECT p.subject, t.template_id, p.disproved_at
  FROM (
    SELECT p.subject, t.original_id, min(p.disproved_at) AS disproved_at
    FROM proofs p
    JOIN templates t ON t.template_id = p.template_id
    GROUP BY p.subject, t.original_id
  ) p
  JOIN templates t ON t.original_id = p.original_id
),
-- Each life of an object, and its end. A nameless pod's ends as it begins. A late revision is numbered 0.
lives AS (
  SELECT life, latest, specs > 1 OR (latest = 0 AND named) AS revised, ended_at,
         CASE ended_at WHEN finished_at THEN 'finished' WHEN retired_at THEN 'retired' ELSE 'deleted' END AS ending
  FROM (
    SELECT coalesce(object_id, revision_id) AS life, bool_or(object_id IS NOT NULL) AS named,
           count(*) FILTER (WHERE judged) AS specs, max(sequence) FILTER (WHERE judged) AS latest,
           min(time) FILTER (WHERE NOT judged OR object_id IS NULL) AS ended_at,
           min(time) FILTER (WHERE change = 'finished' OR object_id IS NULL) AS finished_at,
           min(time) FILTER (WHERE cause = 'retired') AS retired_at
    FROM steps
    WHERE change <> 'scheduled'
    GROUP BY coalesce(object_id, revision_id)
  ) l
),
-- For each check that ever found something on a revised object, whether it ran on each revision.
found_checks AS (
  SELECT DISTINCT l.life, l.ended_at, f.check_id
  FROM (SELECT life, ended_at FROM lives WHERE revised) l
  JOIN standing_findings f ON f.object_id = l.life
),
runs AS (
  SELECT c.life, c.check_id, c.ended_at, r.revision_id, r.time, r.sequence, r.judged, r.cause,
         r.judged AND r.evidence <> 'metadata' AND coalesce(
           CASE WHEN c.check_id LIKE 'security.%' OR c.check_id LIKE 'policy.%' THEN array_contains(r.added, c.check_id)
                ELSE r.disabled IS NULL OR NOT array_contains(r.disabled, c.check_id) END, false
         ) AS ran
  FROM found_checks c
  JOIN steps r ON r.object_id = c.life
),
interrupted AS (
  SELECT life, check_id, coalesce(max(sequence) FILTER (WHERE ran OR cause = 'rules-changed'), 0) AS latest
  FROM runs
  GROUP BY life, check_id
  HAVING bool_or(judged AND NOT ran)
),
-- What follows each revision: for each check that was interrupted, and as '' for all of the object's others.
successions AS (
  SELECT *, min(CASE WHEN judged THEN time END) OVER later AS revised_at,
         min(CASE WHEN ran AND cause <> 'rules-changed' THEN time END) OVER later AS checked_at,
         min(CASE WHEN cause = 'rules-changed' THEN time END) OVER later AS rechecked_at
  FROM (
    SELECT l.life, '' AS check_id, l.ended_at, r.revision_id, r.time, r.sequence, r.judged, r.cause,
           r.judged AS ran, l.latest
    FROM (SELECT life, latest, ended_at FROM lives WHERE revised) l
    JOIN steps r ON r.object_id = l.life
    UNION ALL
    SELECT r.*, i.latest FROM interrupted i JOIN runs r ON r.life = i.life AND r.check_id = i.check_id
  ) r
  WINDOW later AS (
    PARTITION BY life, check_id ORDER BY time DESC, sequence DESC, revision_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  )
),
-- A revision's findings give way when their check runs again, or at a recheck. Whatever the clocks say, a live object's
-- latest revision never gives way, and its others always do. A late one lasts only until the next.
replacements AS (
  SELECT life, check_id, revision_id, revised_at, judged AND NOT ran AS skipped, replaced_at,
         CASE WHEN replaced_at = checked_at OR revised_at IS NULL THEN 'fixed' ELSE 'rules-changed' END AS ending
  FROM (
    SELECT *, CASE WHEN sequence = 0 AND judged THEN coalesce(revised_at, CASE WHEN ended_at IS NULL THEN time END)
                   WHEN sequence > 0 AND sequence < latest THEN coalesce(least(checked_at, rechecked_at), time)
                   WHEN sequence = 0 OR ended_at IS NOT NULL THEN least(checked_at, rechecked_at)
              END AS replaced_at
    FROM successions
  ) r
  WHERE replaced_at IS NOT NULL OR (judged AND NOT ran)
),
-- From here on, a finding is its subject.
numbered AS (
  SELECT s.subject, f.check_id, f.finding_id, f.revision_id, f.object_id, f.template_id, f.time, f.written_in,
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
  SELECT f.subject, f.object_id, f.revision_id, f.time, f.written_in, f.on_pod, l.ended_at,
         CASE WHEN f.on_pod AND l.revised THEN f.object_id END AS revised_pod,
         d.disproved_at IS NOT NULL AS disproved, least(l.ended_at, r.replaced_at, d.disproved_at) AS held_until,
         CASE least(l.ended_at, r.replaced_at, d.disproved_at)
           WHEN l.ended_at THEN l.ending WHEN r.replaced_at THEN r.ending WHEN d.disproved_at THEN 'fixed'
         END AS ending
  FROM disproofs d RIGHT JOIN (
    replacements r RIGHT JOIN (
      interrupted i RIGHT JOIN (
        lives l JOIN numbered f ON coalesce(f.object_id, f.revision_id) = l.life
      ) ON f.object_id = i.life AND f.check_id = i.check_id
    ) ON f.revision_id = r.revision_id AND coalesce(i.check_id, '') = r.check_id
  ) ON CASE WHEN NOT f.on_pod THEN f.template_id END = d.template_id AND f.subject = d.subject
),
-- Findings that begin in one hour and outlast it all overlap, so they can go as one into the costly steps below.
-- A pod with several revisions stays apart, to be counted once.
holdings AS (
  SELECT subject, written_in, on_pod, revised_pod, ending, min(time) AS time, max(time) AS last_seen,
         count(*) AS findings, bool_and(disproved) AS disproved,
         max(coalesce(ended_at, time + INTERVAL '1000' YEAR)) AS ended_at,
         coalesce(max(held_until), min(time) + INTERVAL '1000' YEAR) AS held_until
  FROM bounded
  GROUP BY subject, written_in, on_pod, revised_pod, ending, date_trunc('hour', time),
           CASE WHEN date_trunc('hour', held_until) <= date_trunc('hour', time) THEN time END
),
-- Holdings that touch are one violation. After a gap it has returned, unless the finding holds for no time at all.
grouped AS (
  SELECT *, max(CASE WHEN reach IS NULL OR (time > reach AND held_until > time) THEN time END) OVER (
           PARTITION BY subject ORDER BY time
         ) AS first_seen
  FROM (
    SELECT *, max(greatest(held_until, time)) OVER (
             PARTITION BY subject ORDER BY time, held_until DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
           ) AS reach
    FROM holdings
  ) h
),
-- What ended last says how the violation ended. If that was a pod which outlived its template's finding while the
-- workload lived on, a fix has rolled out.
episodes AS (
  SELECT subject, first_seen, last_seen, findings, pods, holds, disproved, first_pass, last_pass,
         greatest(held_until, first_seen) AS held_until, template_until IS NULL AS only_on_pods,
         CASE WHEN holds THEN NULL
              WHEN disproved THEN 'disproved'
              WHEN held_until = retired_at THEN 'retired'
              WHEN held_until = rules_changed_at THEN 'rules-changed'
              WHEN held_until = fixed_at THEN 'fixed'
              WHEN template_until = template_fixed_at AND workload_ended_at > held_until THEN 'fixed'
              WHEN template_until = rules_changed_at AND workload_ended_at > held_until THEN 'rules-changed'
              WHEN held_until = deleted_at THEN 'deleted'
              ELSE 'finished' END AS resolution
  FROM (
    SELECT subject, first_seen, max(last_seen) AS last_seen, sum(findings) AS findings,
           coalesce(sum(findings) FILTER (WHERE on_pod AND revised_pod IS NULL), 0) AS pods,
           bool_or(ending IS NULL) AS holds, bool_and(disproved) AS disproved,
           min(written_in) AS first_pass, max(written_in) AS last_pass, max(held_until) AS held_until,
           max(held_until) FILTER (WHERE ending = 'retired') AS retired_at,
           max(held_until) FILTER (WHERE ending = 'rules-changed') AS rules_changed_at,
           max(held_until) FILTER (WHERE ending = 'fixed') AS fixed_at,
           max(held_until) FILTER (WHERE ending = 'deleted') AS deleted_at,
           max(held_until) FILTER (WHERE NOT on_pod) AS template_until,
           max(held_until) FILTER (WHERE NOT on_pod AND ending = 'fixed') AS template_fixed_at,
           max(ended_at) FILTER (WHERE NOT on_pod) AS workload_ended_at
    FROM grouped
    GROUP BY subject, first_seen
  ) e
),
revised_pods AS (
  SELECT subject, first_seen, count(DISTINCT revised_pod) AS pods
  FROM grouped
  WHERE revised_pod IS NOT NULL
  GROUP BY subject, first_seen
),
-- What only pods had, such as an injected sidecar, is fixed if a pod without it came within half an hour of the last
-- one's deletion. A pod that has it would begin the next violation.
deleted_pods AS (
  SELECT s.*, e.first_seen, e.last_seen, e.held_until,
         date_trunc('hour', CASE WHEN t.is_before THEN e.held_until - INTERVAL '30' MINUTE
                                 ELSE e.held_until + INTERVAL '30' MINUTE END) AS hour
  FROM (VALUES (true), (false)) t (is_before) CROSS JOIN (
    (SELECT * FROM subjects WHERE workload_kind <> 'Pod') s JOIN episodes e ON e.subject = s.subject
  )
  WHERE e.only_on_pods AND e.resolution = 'deleted'
),
rollouts AS (
  SELECT r.subject, r.first_seen
  FROM (
    SELECT d.subject, d.first_seen, min(p.time) AS replaced_at
    FROM deleted_pods d
    JOIN made_pods p
      ON p.cluster = d.cluster AND p.namespace = d.namespace AND p.workload_kind = d.workload_kind
     AND p.workload_name = d.workload_name AND date_trunc('hour', p.time) = d.hour
    WHERE p.change = 'created' AND p.sure AND p.time > d.last_seen
      AND p.time BETWEEN d.held_until - INTERVAL '30' MINUTE AND d.held_until + INTERVAL '30' MINUTE
      AND CASE WHEN d.check_id LIKE 'security.%' OR d.check_id LIKE 'policy.%' THEN array_contains(p.added, d.check_id)
               ELSE p.disabled IS NULL OR NOT array_contains(p.disabled, d.check_id) END
    GROUP BY d.subject, d.first_seen
  ) r
  WHERE NOT EXISTS (SELECT 1 FROM episodes e WHERE e.subject = r.subject AND e.first_seen = r.replaced_at)
),
-- Three findings speak for a violation. The first says who introduced it, and the last what it is now. The one that
-- was written first gives its ID: it is another only if an older log was loaded later.
marks AS (
  SELECT s.*, m.first_seen, m.role, m.is_last, m.time, m.up_to_pass
  FROM subjects s
  JOIN (
    SELECT subject, first_seen, role, role = 'last' OR findings = 1 AS is_last,
           CASE role WHEN 'first' THEN first_seen ELSE last_seen END AS time, last_pass AS up_to_pass
    FROM (VALUES ('first'), ('last')) r (role) CROSS JOIN episodes
    WHERE role = 'first' OR findings > 1
    UNION ALL
    SELECT e.subject, e.first_seen, 'written', false, min(g.time), e.first_pass
    FROM (SELECT * FROM episodes WHERE first_pass < last_pass) e
    JOIN grouped g ON g.subject = e.subject AND g.first_seen = e.first_seen AND g.written_in = e.first_pass
    GROUP BY e.subject, e.first_seen, e.first_pass
  ) m ON m.subject = s.subject
),
candidates AS (
  SELECT m.subject, m.first_seen, m.role, m.is_last, m.about_object, f.cluster, f.namespace, f.workload_kind,
         f.workload_name, f.check_id, f.container, f.field, f.finding_id, f.revision_id, f.object_id, f.template_id,
         f.sequence, f.resource = 'pods' AS on_pod, f.kind = f.workload_kind AS on_workload, f.editor, f.origin_user,
         array_contains(map_keys(f.own_annotations), 'kubectl.kubernetes.io/restartedAt') AS restarted,
         f.severity, f.certainty, f.value, f.message, f.namespace_labels, f.owner_labels, f.exception_id
  FROM marks m
  JOIN standing_findings f
    ON (f.cluster IS NOT DISTINCT FROM m.cluster) AND (f.namespace IS NOT DISTINCT FROM m.namespace)
   AND (f.workload_kind IS NOT DISTINCT FROM m.workload_kind) AND (f.workload_name IS NOT DISTINCT FROM m.workload_name)
   AND (f.check_id IS NOT DISTINCT FROM m.check_id) AND (f.container IS NOT DISTINCT FROM m.container)
   AND (f.field IS NOT DISTINCT FROM m.field) AND (f.time IS NOT DISTINCT FROM m.time)
  WHERE f.written_in <= m.up_to_pass
),
ends AS (
  SELECT * FROM (
    SELECT *, row_number() OVER (
             PARTITION BY subject, first_seen, role
             ORDER BY on_pod, CASE WHEN is_last THEN -sequence ELSE sequence END NULLS LAST, finding_id
           ) AS place
    FROM candidates
  ) c WHERE place = 1
),
-- The templates whose `origin_user` may have done no more than restart a workload, and what their originals had.
copies AS (SELECT * FROM templates WHERE template_id <> original_id OR predates_log),
inherited AS (SELECT c.subject, t.template_id FROM copies t JOIN claims c ON c.template_id = t.original_id),
-- Nobody is named for a fault that may be older than the revision which shows it. Whoever only restarted a workload is
-- not named for what its pods had before, or for what the cluster gives them now.
origins AS (
  SELECT e.subject, e.first_seen, coalesce(w.finding_id, e.finding_id) AS violation_id,
         CASE WHEN r.change = 'observed' OR r.cause <> '' OR u.life IS NOT NULL THEN NULL
              WHEN r.change = 'updated' AND e.about_object AND (e.on_workload OR e.editor NOT LIKE 'system:%')
                THEN e.editor
              WHEN t.template_id IS NULL OR (NOT e.on_pod AND r.change IS DISTINCT FROM 'reevaluated') THEN e.origin_user
              WHEN t.predates_log THEN NULL
              WHEN i.subject IS NOT NULL OR NOT e.on_pod THEN t.original_author
              WHEN NOT coalesce(e.restarted, false) THEN e.origin_user
         END AS introduced_by
  FROM (SELECT * FROM ends WHERE role = 'written') w RIGHT JOIN (
    (SELECT DISTINCT revision_id, change, cause FROM steps WHERE judged AND change <> 'created') r RIGHT JOIN (
      (SELECT DISTINCT life, check_id, revised_at FROM replacements WHERE skipped) u RIGHT JOIN (
        inherited i RIGHT JOIN (
          copies t RIGHT JOIN (SELECT * FROM ends WHERE role = 'first') e ON t.template_id = e.template_id
        ) ON i.subject = e.subject AND i.template_id = e.template_id
      ) ON u.life = e.object_id AND u.check_id = e.check_id AND u.revised_at = e.first_seen
    ) ON r.revision_id = e.revision_id
  ) ON w.subject = e.subject AND w.first_seen = e.first_seen
)
SELECT o.violation_id, l.cluster, l.namespace, l.workload_kind, l.workload_name,
       l.check_id, l.container, l.field, l.severity, l.certainty, l.value, l.message, l.namespace_labels,
       e.first_seen, e.last_seen, o.introduced_by, CAST(e.pods + coalesce(p.pods, 0) AS BIGINT) AS pods,
       CASE WHEN e.holds THEN 'open' ELSE 'resolved' END AS status,
       CASE WHEN NOT e.holds THEN e.held_until END AS resolved_at,
       l.exception_id, e.disproved, l.owner_labels AS workload_labels,
       CASE WHEN r.subject IS NULL THEN e.resolution ELSE 'fixed' END AS resolution
FROM rollouts r RIGHT JOIN (
  revised_pods p RIGHT JOIN (
    episodes e JOIN (
      origins o JOIN (SELECT * FROM ends WHERE is_last) l ON l.subject = o.subject AND l.first_seen = o.first_seen
    ) ON l.subject = e.subject AND l.first_seen = e.first_seen
  ) ON l.subject = p.subject AND l.first_seen = p.first_seen
) ON l.subject = r.subject AND l.first_seen = r.first_seen;
