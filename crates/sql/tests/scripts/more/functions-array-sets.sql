CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, ARRAY_CONCAT(scores, ARRAY[id, 9]) AS longer, ARRAY_UNION(scores, ARRAY[1, 4]) AS either,
  ARRAY_EXCEPT(scores, ARRAY[3]) AS rest, ARRAY_INTERSECT(scores, ARRAY[3, 4]) AS common, ARRAY_PREPEND(scores, 0) AS
  prefixed
FROM events;
