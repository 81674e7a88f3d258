CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, CAST(tags AS STRING) AS tags_text, CAST(device AS STRING) AS device_text, CAST(scores AS ARRAY<STRING>) AS
  score_texts
FROM events;
