CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT u.name, g.label
FROM users u JOIN (VALUES ('young', 0, 29), ('adult', 30, 64), ('older', 65, 120)) AS g(label, lo, hi) ON u.age
  BETWEEN g.lo AND g.hi;
