-- Steps of violations.sql as podtrail runs them, with the same rows. A window takes DataFusion long over many small
-- partitions, as with pods that have no owner, so here the rows that need no window go around it.

CREATE VIEW grouped AS
WITH
extents AS (
  SELECT subject, min(time) AS first_seen, max(time) <= min(greatest(held_until, time)) AS all_touch
  FROM holdings
  GROUP BY subject
),
reached AS (
  SELECT h.*, max(greatest(h.held_until, h.time)) OVER (
           PARTITION BY h.subject ORDER BY h.time, h.held_until DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         ) AS reach
  FROM (SELECT subject FROM extents WHERE NOT all_touch) e
  JOIN holdings h ON h.subject = e.subject
)
SELECT *, max(CASE WHEN reach IS NULL OR (time > reach AND held_until > time) THEN time END) OVER (
         PARTITION BY subject ORDER BY time
       ) AS first_seen
FROM reached
UNION ALL
SELECT h.*, NULL, e.first_seen FROM (SELECT * FROM extents WHERE all_touch) e JOIN holdings h ON h.subject = e.subject;

CREATE VIEW ends AS
WITH
ties AS (
  SELECT subject, first_seen, role FROM candidates GROUP BY subject, first_seen, role HAVING count(*) > 1
)
SELECT c.*, 1 AS place
FROM ties t RIGHT JOIN candidates c ON c.subject = t.subject AND c.first_seen = t.first_seen AND c.role = t.role
WHERE t.subject IS NULL
UNION ALL
SELECT * FROM (
  SELECT c.*, row_number() OVER (
           PARTITION BY c.subject, c.first_seen, c.role
           ORDER BY c.on_pod, CASE WHEN c.is_last THEN -c.sequence ELSE c.sequence END NULLS LAST, c.finding_id
         ) AS place
  FROM ties t JOIN candidates c ON c.subject = t.subject AND c.first_seen = t.first_seen AND c.role = t.role
) c WHERE place = 1;
