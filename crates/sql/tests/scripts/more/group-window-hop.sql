SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT HOP_START(ts, INTERVAL '30' SECOND, INTERVAL '1' MINUTE) AS starts, HOP_END(ts, INTERVAL '30' SECOND, INTERVAL
  '1' MINUTE) AS ends, AVG(amount) AS mean
FROM orders
GROUP BY HOP(ts, INTERVAL '30' SECOND, INTERVAL '1' MINUTE);
