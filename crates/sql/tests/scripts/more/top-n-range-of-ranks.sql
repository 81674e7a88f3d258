CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT order_id, amount, rn
FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY amount DESC, order_id) AS rn FROM orders)
WHERE rn BETWEEN 3 AND 6;
