CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT auction, price FROM bids ORDER BY price DESC OFFSET 2 ROWS FETCH NEXT 4 ROWS ONLY;
