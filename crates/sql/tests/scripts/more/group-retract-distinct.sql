CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT COUNT(DISTINCT n) AS sizes, SUM(DISTINCT n) AS size_sum, COUNT(*) FILTER (WHERE n < 4) AS small
FROM (SELECT user_id, COUNT(*) AS n FROM orders GROUP BY user_id);
