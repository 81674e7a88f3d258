SET 'execution.runtime-mode' = 'batch';
CREATE TABLE moments (
  id INT, d DATE, t TIME, ts TIMESTAMP(3), secs BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'data/moments.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT id, FLOOR(ts TO HOUR) AS h, FLOOR(ts TO DAY) AS dd, FLOOR(d TO MONTH) AS m, CEIL(ts TO MINUTE) AS up_minute,
  CEIL(d TO YEAR) AS up_year, EXTRACT(MILLISECOND FROM ts) AS ms, EXTRACT(EPOCH FROM ts) AS since_epoch
FROM moments;
