CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT id, SUM(n) AS n
FROM (SELECT user_id AS id, COUNT(*) AS n FROM orders GROUP BY user_id UNION ALL SELECT bidder, COUNT(*) FROM bids
  GROUP BY bidder)
GROUP BY id;
