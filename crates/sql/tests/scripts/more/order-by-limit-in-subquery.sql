CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT COUNT(*) AS n, SUM(price) AS total FROM (SELECT price FROM bids ORDER BY price LIMIT 5);
