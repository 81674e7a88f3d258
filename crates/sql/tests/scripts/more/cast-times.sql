CREATE TABLE moments (
  id INT, d DATE, t TIME, ts TIMESTAMP(3), secs BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'data/moments.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT id, CAST(d AS TIMESTAMP(3)) AS midnight, CAST(ts AS TIME) AS t_of_ts, CAST(ts AS TIMESTAMP(0)) AS whole,
  CAST(ts AS TIMESTAMP(6)) AS micros, CAST(d AS STRING) AS d_text, CAST(t AS STRING) AS t_text, CAST(CAST(ts AS
  TIMESTAMP_LTZ(3)) AS STRING) AS ltz_text
FROM moments;
