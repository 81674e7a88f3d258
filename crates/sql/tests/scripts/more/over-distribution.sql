SET 'execution.runtime-mode' = 'batch';
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT price, NTILE(4) OVER (ORDER BY price) AS quartile, PERCENT_RANK() OVER (ORDER BY price) AS pct, CUME_DIST()
  OVER (ORDER BY price) AS dist
FROM bids;
