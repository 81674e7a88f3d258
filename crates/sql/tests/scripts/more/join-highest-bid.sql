CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT b.auction, b.bidder, b.price
FROM bids b JOIN (SELECT auction, MAX(price) AS best FROM bids GROUP BY auction) m ON b.auction = m.auction AND
  b.price = m.best;
