CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT MOD(total, 3) AS bucket, MIN(spent) AS lo, MAX(spent) AS hi, AVG(spent) AS mean, SUM(total) AS units
FROM (SELECT user_id, SUM(amount) AS total, SUM(price) AS spent FROM orders GROUP BY user_id)
GROUP BY MOD(total, 3);
