CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT country, vip, GROUPING_ID(country, vip) AS level_id, COUNT(DISTINCT YEAR(joined)) AS n_years, MAX(age) AS
  oldest
FROM users
GROUP BY CUBE (country, vip);
