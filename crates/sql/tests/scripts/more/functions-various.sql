CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, URL_DECODE('a+b%2C%C3%A9=&' || kind) AS decoded, URL_DECODE('%zz') AS broken, CARDINALITY(MAP_ENTRIES(attrs)) AS entries,
  MAP_ENTRIES(MAP['k', id]) AS made, ELEMENT(ARRAY_SLICE(scores, 1, 1)) AS only_one, RAND_INTEGER(1) AS zero,
  TO_TIMESTAMP_LTZ('2024-01-01 10:11:12') AS moment
FROM events;
