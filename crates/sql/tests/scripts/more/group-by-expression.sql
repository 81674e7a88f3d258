SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT CASE WHEN price < 10 THEN 'low' WHEN price < 30 THEN 'middle' ELSE 'high' END AS band, CAST(ts AS DATE) AS dt,
  COUNT(*) AS n, SUM(amount * price) / SUM(amount) AS unit_price
FROM orders
GROUP BY CASE WHEN price < 10 THEN 'low' WHEN price < 30 THEN 'middle' ELSE 'high' END, CAST(ts AS DATE);
