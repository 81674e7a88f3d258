CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, price, price - LAG(price) OVER (PARTITION BY auction ORDER BY ts) AS step, LAG(bidder, 2, -1) OVER
  (PARTITION BY auction ORDER BY ts) AS earlier
FROM bids;
