CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, ARRAY_SLICE(scores, -2) AS last_two, ARRAY_SLICE(scores, 0, -2) AS but_last, ARRAY_SLICE(scores, -9, 9) AS whole,
  ARRAY_SLICE(scores, 3, 2) AS backwards, ARRAY_SLICE(scores, 1, -9) AS too_far, ARRAY_SLICE(scores, id, id) AS own,
  ARRAY_EXCEPT(scores, ARRAY[1]) AS rest, ARRAY_INTERSECT(scores, ARRAY[2, 3, 4, 5, 1, 7, 8]) AS common,
  ARRAY_INTERSECT(ARRAY[2, 3, 4, 5, 1, 7, 8], scores) AS turned, ARRAY_UNION(scores, scores) AS once,
  ARRAY_APPEND(scores, CAST(NULL AS INT)) AS padded
FROM events;
