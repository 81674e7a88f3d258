CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT a.name, b.name AS other
FROM users a JOIN users b ON a.country IS NOT DISTINCT FROM b.country AND a.user_id <= b.user_id;
