CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, bidder, mean, rn
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY mean DESC, bidder) AS rn FROM (SELECT auction,
  bidder, AVG(price) AS mean FROM bids GROUP BY auction, bidder))
WHERE rn <= 2;
