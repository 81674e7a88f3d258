CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, ARRAY_SORT(MAP_KEYS(attrs)) AS ks, ARRAY_SORT(MAP_VALUES(attrs)) AS vs, CARDINALITY(attrs) AS n,
  MAP['kind', kind] AS made, MAP_FROM_ARRAYS(ARRAY['a', 'b'], ARRAY[id, scores[1]]) AS zipped
FROM events;
