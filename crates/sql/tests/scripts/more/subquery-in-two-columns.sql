SET 'execution.runtime-mode' = 'batch';
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, bidder, price
FROM bids
WHERE (auction, price) IN (SELECT auction, MIN(price) FROM bids GROUP BY auction);
