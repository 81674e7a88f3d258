SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT name
FROM users u
WHERE u.age > 68 OR EXISTS (SELECT 1 FROM orders o WHERE o.user_id = u.user_id AND o.note = 'code-204');
