CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, TUMBLE_START(ts, INTERVAL '1' MINUTE) AS starts, TUMBLE_END(ts, INTERVAL '1' MINUTE) AS ends,
  TUMBLE_ROWTIME(ts, INTERVAL '1' MINUTE) AS rt, SUM(price) AS total
FROM bids
GROUP BY auction, TUMBLE(ts, INTERVAL '1' MINUTE);
