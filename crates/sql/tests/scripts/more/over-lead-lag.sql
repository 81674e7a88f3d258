SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT order_id, LEAD(amount) OVER (PARTITION BY user_id ORDER BY ts) AS next_amount, LEAD(order_id, 2, 0) OVER
  (PARTITION BY user_id ORDER BY ts) AS after_next, LAG(ts) OVER (PARTITION BY user_id ORDER BY ts) AS last_ts
FROM orders;
