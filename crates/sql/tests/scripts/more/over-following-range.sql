SET 'execution.runtime-mode' = 'batch';
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT price, COUNT(*) OVER (ORDER BY price RANGE BETWEEN 50 PRECEDING AND 100 FOLLOWING) AS nearby FROM bids;
