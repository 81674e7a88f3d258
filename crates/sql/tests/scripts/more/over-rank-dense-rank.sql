SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT order_id, amount, RANK() OVER (PARTITION BY product ORDER BY amount DESC) AS r, DENSE_RANK() OVER (PARTITION BY
  product ORDER BY amount DESC) AS dense, ROW_NUMBER() OVER (ORDER BY order_id DESC) AS rn
FROM orders;
