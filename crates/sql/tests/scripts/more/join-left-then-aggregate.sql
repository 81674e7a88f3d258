CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT u.country, COUNT(*) AS n, COUNT(o.order_id) AS n_orders, COALESCE(SUM(o.price), 0) AS revenue
FROM users u LEFT JOIN orders o ON u.user_id = o.user_id
GROUP BY u.country;
