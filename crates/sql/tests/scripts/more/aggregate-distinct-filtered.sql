SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT product, COUNT(DISTINCT note) AS notes, AVG(DISTINCT amount) AS mean, SUM(price) FILTER (WHERE note IS NOT
  NULL) AS noted, COUNT(DISTINCT user_id) FILTER (WHERE amount > 8) AS big_buyers, MAX(note) AS last_note
FROM orders
GROUP BY product;
