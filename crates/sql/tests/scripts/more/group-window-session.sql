CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT bidder, SESSION_START(ts, INTERVAL '37' SECOND) AS starts, SESSION_END(ts, INTERVAL '37' SECOND) AS ends,
  COUNT(*) AS n
FROM bids
GROUP BY bidder, SESSION(ts, INTERVAL '37' SECOND);
