CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT user_id FROM orders WHERE product = 'apple' INTERSECT SELECT user_id FROM orders WHERE product = 'Cherry';
