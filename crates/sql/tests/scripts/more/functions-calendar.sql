CREATE TABLE moments (
  id INT, d DATE, t TIME, ts TIMESTAMP(3), secs BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'data/moments.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT id, QUARTER(d) AS q, MONTH(d) AS m, WEEK(d) AS w, DAYOFYEAR(d) AS dy, DAYOFMONTH(ts) AS dm, MINUTE(t) AS mi
FROM moments;
