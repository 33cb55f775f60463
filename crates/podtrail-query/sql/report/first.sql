-- The four checks with the worst open violations, and the three worst of each: the severest, then the certain, then
-- those that reached the most pods.
WITH placed AS (
  SELECT *,
         row_number() OVER (PARTITION BY check_id ORDER BY rank DESC, certainty, pods DESC, first_seen, violation_id) AS place,
         max(2 * rank + CAST(certainty = 'certain' AS INT)) OVER (PARTITION BY check_id) AS weight,
         sum(pods) OVER (PARTITION BY check_id) AS reach
  FROM listed
  WHERE state = 'open'
)
SELECT * FROM (
  SELECT *, dense_rank() OVER (ORDER BY weight DESC, reach DESC, alike DESC, check_id) AS turn FROM placed WHERE place <= 3
)
WHERE turn <= 4
ORDER BY turn, place
