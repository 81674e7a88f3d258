CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT o.order_id, o.product, o.price
FROM orders o
WHERE o.price > (SELECT AVG(p.price) FROM orders p WHERE p.product = o.product);
