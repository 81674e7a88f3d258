CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT COALESCE(o.user_id, b.bidder) AS id, o.n AS n_orders, b.n AS n_bids
FROM (SELECT user_id, COUNT(*) AS n FROM orders GROUP BY user_id) o FULL JOIN (SELECT bidder, COUNT(*) AS n FROM bids
  GROUP BY bidder) b ON o.user_id = b.bidder AND o.n >= b.n;
