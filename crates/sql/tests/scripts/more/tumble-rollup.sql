CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT window_start, window_end, auction, SUM(price) AS total
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' MINUTE))
GROUP BY window_start, window_end, ROLLUP (auction);
