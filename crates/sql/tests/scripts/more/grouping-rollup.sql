SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT product, user_id, GROUPING(product) AS all_products, GROUPING(user_id) AS all_users, SUM(amount) AS total
FROM orders
GROUP BY ROLLUP (product, user_id);
