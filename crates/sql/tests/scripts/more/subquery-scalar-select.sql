SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT product, SUM(amount) AS units, ROUND(100.0 * SUM(amount) / (SELECT SUM(amount) FROM orders), 1) AS share
FROM orders
GROUP BY product;
