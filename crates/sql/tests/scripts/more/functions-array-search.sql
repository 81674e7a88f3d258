CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, CARDINALITY(tags) AS n, ARRAY_CONTAINS(tags, 'sale') AS on_sale, ARRAY_POSITION(scores, 3) AS pos,
  ARRAY_MAX(scores) AS hi, ARRAY_MIN(scores) AS lo, ARRAY_JOIN(tags, '|') AS joined
FROM events;
