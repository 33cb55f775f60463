-- The rows of `old_revisions` and `old_findings` that outlive their day: each revision, and either one finding of it,
-- or all of them where `finding_id` is null. Runs after violations.sql, whose steps are tables here.
WITH
-- Objects that were live when the old days ended, and their spec then.
survivors AS (
  SELECT object_id, max(sequence) FILTER (WHERE change NOT IN ('scheduled', 'finished', 'deleted')) AS latest
  FROM old_revisions
  WHERE object_id IS NOT NULL
  GROUP BY object_id
  HAVING count(*) FILTER (WHERE change IN ('finished', 'deleted')) = 0
),
latest AS (
  SELECT r.revision_id, r.resource, r.template_id
  FROM survivors s
  JOIN old_revisions r ON r.object_id = s.object_id AND r.sequence >= s.latest
),
-- Without the pod that disproved it, a finding on such an object's template would be open again.
proofs AS (
  SELECT * FROM disproofs WHERE template_id IN (SELECT template_id FROM latest WHERE resource <> 'pods')
),
witnesses AS (
  SELECT DISTINCT coalesce(r.object_id, r.revision_id) AS life
  FROM proofs p
  JOIN old_revisions r ON r.template_id = p.template_id AND r.time = p.disproved_at
  WHERE r.resource = 'pods'
),
-- Without its first finding, a violation would seem younger, and the work of whoever changed the object last.
unfinished AS (
  SELECT subject, first_seen FROM episodes WHERE holds OR held_until >= (SELECT time FROM cutoff)
),
beginnings AS (
  SELECT DISTINCT b.revision_id
  FROM survivors s
  JOIN (
    SELECT f.object_id, f.revision_id
    FROM (SELECT subject, first_seen AS time FROM unfinished UNION SELECT subject, since FROM proofs) b
    JOIN old_findings f ON f.subject = b.subject AND f.time = b.time
  ) b ON b.object_id = s.object_id
),
begun AS (
  SELECT f.revision_id, f.finding_id, f.subject, f.template_id, f.time
  FROM beginnings b
  JOIN old_findings f ON f.revision_id = b.revision_id
)
SELECT revision_id, NULL AS finding_id FROM latest
UNION ALL
SELECT r.revision_id, NULL FROM witnesses w JOIN old_revisions r ON coalesce(r.object_id, r.revision_id) = w.life
UNION ALL
SELECT f.revision_id, f.finding_id FROM unfinished u JOIN begun f ON f.subject = u.subject AND f.time >= u.first_seen
UNION ALL
SELECT f.revision_id, f.finding_id FROM proofs p JOIN begun f ON f.subject = p.subject AND f.template_id = p.template_id
