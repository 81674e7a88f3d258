SET 'execution.runtime-mode' = 'batch';
CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, ARRAY_DISTINCT(tags) AS uniq, ARRAY_REVERSE(scores) AS rev, ARRAY_SLICE(scores, 2, 3) AS part,
  ARRAY_REMOVE(tags, 'gift') AS no_gift, ARRAY_SORT(scores, FALSE) AS descending, ARRAY_APPEND(scores, id) AS longer
FROM events;
