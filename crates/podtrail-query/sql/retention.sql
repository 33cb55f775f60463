-- The rows of `old_revisions` and `old_findings` that outlive their day: each revision, and either one finding of it,
-- or all of them where `finding_id` is null. Runs after violations.sql, whose steps are tables here.
CREATE VIEW kept AS
WITH
-- Objects that were live when the old days ended, and their spec then, which may be that of a late revision.
survivors AS (
  SELECT object_id, max(time) FILTER (WHERE change NOT IN ('scheduled', 'finished', 'deleted')) AS revised_at
  FROM old_revisions
  WHERE object_id IS NOT NULL
  GROUP BY object_id
  HAVING count(*) FILTER (WHERE change IN ('finished', 'deleted')) = 0
),
surviving AS (
  SELECT r.revision_id, r.resource, r.template_id, r.time, r.change,
         (r.sequence > 0 AND r.sequence >= l.latest) OR r.time >= s.revised_at OR r.change = 'scheduled' AS is_needed
  FROM survivors s
  JOIN lives l ON l.life = s.object_id
  JOIN old_revisions r ON r.object_id = s.object_id
),
latest AS (SELECT * FROM surviving WHERE is_needed),
originals AS (
  SELECT DISTINCT t.original_id
  FROM (SELECT DISTINCT template_id FROM latest WHERE change <> 'scheduled') l
  JOIN templates t ON t.template_id = l.template_id
),
-- Without the pod that disproved it, a finding on such an object's template would be open again.
needed_proofs AS (
  SELECT p.*
  FROM originals o
  JOIN templates t ON t.original_id = o.original_id
  JOIN proofs p ON p.template_id = t.template_id
  JOIN disproofs d ON d.subject = p.subject AND d.template_id = p.template_id AND d.disproved_at = p.disproved_at
),
unfinished AS (
  SELECT subject, first_seen FROM episodes WHERE holds OR held_until >= (SELECT time FROM cutoff)
),
held AS (
  SELECT f.subject, f.object_id, f.revision_id, f.on_pod, f.time, coalesce(f.held_until, c.time) AS held_until
  FROM (SELECT *, (SELECT time FROM cutoff) AS time FROM unfinished) c
  JOIN bounded f ON f.subject = c.subject AND f.time >= c.first_seen AND f.time < c.time
),
-- A template can lose a finding and get it back while a pod keeps the violation open. Without that revision and that
-- pod, the violation would fall in two.
returns AS (
  SELECT subject, revision_id, time
  FROM (
    SELECT *, max(held_until) OVER (
             PARTITION BY subject ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
           ) AS reach
    FROM held
    WHERE NOT on_pod
  )
  WHERE time > reach
),
witnesses AS (
  SELECT coalesce(r.object_id, r.revision_id) AS life
  FROM needed_proofs p
  JOIN old_revisions r ON r.template_id = p.template_id AND r.time = p.disproved_at
  WHERE r.resource = 'pods'
  UNION
  SELECT first_value(p.object_id ORDER BY p.time, p.object_id)
  FROM (SELECT subject, time FROM returns UNION SELECT subject, (SELECT time FROM cutoff) FROM unfinished) r
  JOIN held p ON p.subject = r.subject AND p.on_pod AND p.time <= r.time AND p.held_until >= r.time
  GROUP BY r.subject, r.time
),
-- Without its first findings, a violation would seem younger, get another ID, and be put down to a later editor.
firsts AS (
  SELECT f.revision_id, f.object_id, f.check_id, f.time
  FROM (
    SELECT m.subject, m.time
    FROM unfinished u
    JOIN marks m ON m.subject = u.subject AND m.first_seen = u.first_seen AND m.role <> 'last'
    UNION
    SELECT subject, since FROM needed_proofs
  ) b
  JOIN old_findings f ON f.subject = b.subject AND f.time = b.time
),
milestones AS (
  SELECT DISTINCT m.revision_id
  FROM surviving s
  JOIN (
    SELECT revision_id FROM firsts
    UNION ALL
    SELECT revision_id FROM returns
    UNION ALL
    -- The revision before, if the check did not run on it: it shows that the fault may be older.
    SELECT r.revision_id
    FROM firsts f
    JOIN replacements r ON r.life = f.object_id AND r.check_id = f.check_id AND r.revised_at = f.time AND r.skipped
    UNION ALL
    -- The last revision on which a check ran, whose findings still hold.
    SELECT revision_id
    FROM successions
    WHERE check_id <> '' AND ran
      AND coalesce(least(checked_at, rechecked_at) >= (SELECT time FROM cutoff), true)
    UNION ALL
    -- The template that a restart copied.
    SELECT s.revision_id
    FROM originals o
    JOIN templates t ON t.template_id = o.original_id
    JOIN surviving s ON s.template_id = t.template_id AND s.time = t.time AND s.resource <> 'pods'
  ) m ON m.revision_id = s.revision_id
),
milestone_findings AS (
  SELECT f.revision_id, f.finding_id, f.subject, f.template_id, f.time
  FROM milestones m
  JOIN old_findings f ON f.revision_id = m.revision_id
)
SELECT revision_id, NULL AS finding_id FROM latest
UNION ALL
SELECT r.revision_id, NULL FROM witnesses w JOIN old_revisions r ON coalesce(r.object_id, r.revision_id) = w.life
UNION ALL
-- No finding has this ID, so it keeps the revision alone.
SELECT revision_id, '' FROM milestones
UNION ALL
SELECT f.revision_id, f.finding_id
FROM unfinished u
JOIN milestone_findings f ON f.subject = u.subject AND f.time >= u.first_seen
UNION ALL
SELECT f.revision_id, f.finding_id
FROM needed_proofs p
JOIN milestone_findings f ON f.subject = p.subject AND f.template_id = p.template_id
