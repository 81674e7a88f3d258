CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
CREATE TEMPORARY VIEW lines (buyer, cost) AS SELECT user_id, amount * price FROM orders;
CREATE VIEW totals AS SELECT buyer, SUM(cost) AS total FROM lines GROUP BY buyer;
SELECT u.name, t.total FROM totals t JOIN users u ON t.buyer = u.user_id WHERE t.total < 700;
