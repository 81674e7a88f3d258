CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT country, vip, COUNT(*) AS n, AVG(age) AS mean_age
FROM users
GROUP BY GROUPING SETS ((country, vip), (country), ());
