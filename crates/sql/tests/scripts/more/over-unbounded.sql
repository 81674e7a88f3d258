CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT order_id, SUM(price) OVER (PARTITION BY user_id ORDER BY ts) AS spent, COUNT(DISTINCT product) OVER (PARTITION
  BY user_id ORDER BY ts) AS products
FROM orders;
