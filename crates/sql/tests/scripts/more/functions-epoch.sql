CREATE TABLE moments (
  id INT, d DATE, t TIME, ts TIMESTAMP(3), secs BIGINT
) WITH ('connector' = 'filesystem', 'path' = 'data/moments.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT id, FROM_UNIXTIME(secs) AS s, FROM_UNIXTIME(secs, 'yyyyMMdd') AS compact, UNIX_TIMESTAMP(CAST(d AS STRING),
  'yyyy-MM-dd') AS midnight, TO_TIMESTAMP_LTZ(secs * 1000 + 5, 3) AS ltz, CONVERT_TZ(FROM_UNIXTIME(secs), 'UTC',
  'Asia/Tokyo') AS tokyo
FROM moments;
