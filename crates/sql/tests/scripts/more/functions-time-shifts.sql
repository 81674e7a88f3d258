SET 'execution.runtime-mode' = 'batch';
CREATE TABLE moments (
  id INT, d DATE, t TIME, ts TIMESTAMP(3), secs BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'data/moments.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT id, TIMESTAMPADD(MONTH, 2, d) AS later, TIMESTAMPADD(WEEK, -id, ts) AS earlier, TIMESTAMPDIFF(HOUR, ts,
  TIMESTAMP '2024-03-01 00:00:00') AS n_hours, t + INTERVAL '2' HOUR AS wrapped, ts + INTERVAL '1 02:03' DAY TO MINUTE
  AS shifted, DATE_FORMAT(ts, 'EEE, d MMM yy hh:mm:ss.SSS a') AS pretty
FROM moments;
