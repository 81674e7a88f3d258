SET 'execution.runtime-mode' = 'batch';
CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT * FROM events;
