CREATE TABLE events (
  id INT, kind STRING, device ROW<os STRING, version INT, geo ROW<city STRING, lat DOUBLE>>, tags ARRAY<STRING>,
  scores ARRAY<INT>, attrs MAP<STRING, STRING>, items ARRAY<ROW<sku STRING, qty INT>>
) WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json');
SELECT id, e.device.os, e.device.geo.city, tags[1] AS first_tag, scores[3] AS third, attrs['color'] AS color,
  items[2].qty AS second_qty
FROM events e;
