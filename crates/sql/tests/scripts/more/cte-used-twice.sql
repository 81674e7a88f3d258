SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
WITH per_user AS (SELECT user_id, SUM(amount) AS units FROM orders GROUP BY user_id), best (most) AS (SELECT
  MAX(units) FROM per_user) SELECT p.user_id, b.most - p.units AS behind
FROM per_user p, best b;
