SET 'execution.runtime-mode' = 'batch';
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, bidder, SUM(price) AS total
FROM bids
GROUP BY auction, ROLLUP (bidder)
HAVING GROUPING(bidder) = 1 OR SUM(price) > 900;
