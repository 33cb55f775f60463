-- The view `coverage`: what the lake has read of each cluster's log, and what it lacks.
WITH
reads AS (
  SELECT cluster, time AS start, "end", events, levels, max("end") OVER (
           PARTITION BY cluster ORDER BY time, "end" ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         ) AS reach
  FROM spans
  WHERE kind = 'read'
),
extents AS (
  SELECT cluster, min(time) AS first, max("end") AS last,
         min(time) FILTER (WHERE kind = 'read') AS first_read, max("end") FILTER (WHERE kind = 'read') AS last_read
  FROM spans
  GROUP BY cluster
),
-- Between two reads, and wherever messages expired before the first or after the last.
silences AS (
  SELECT cluster, reach AS start, start AS "end" FROM reads WHERE start > reach
  UNION ALL
  SELECT cluster, first, coalesce(first_read, last) FROM extents WHERE first_read IS NULL OR first < first_read
  UNION ALL
  SELECT cluster, last_read, last FROM extents WHERE last > last_read
),
-- Expired time that was loaded again still has the pauses between its events. They are short, and a small part of it.
gaps AS (
  SELECT * FROM silences WHERE "end" > start + INTERVAL '10 minutes'
  UNION
  SELECT s.*
  FROM (SELECT cluster, time, "end" FROM spans WHERE kind = 'expired') e
  JOIN silences s ON s.cluster = e.cluster AND s.start <= e."end" AND s."end" >= e.time
  WHERE date_part('epoch', least(s."end", e."end")) - date_part('epoch', greatest(s.start, e.time))
        >= least(60, (date_part('epoch', e."end") - date_part('epoch', e.time)) / 2)
),
stretches AS (
  SELECT r.*, max(g."end") OVER (PARTITION BY r.cluster ORDER BY r.start) AS after_gap
  FROM gaps g
  RIGHT JOIN reads r ON r.cluster = g.cluster AND r.start = g."end"
)
SELECT cluster, 'read' AS kind, min(start) AS start, max("end") AS "end", sum(events) AS events,
       array_sort(array_distinct(flatten(array_agg(levels) FILTER (WHERE levels IS NOT NULL)))) AS levels
FROM stretches
GROUP BY cluster, after_gap
UNION ALL
SELECT cluster, 'gap', start, "end", NULL, NULL FROM gaps
