CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT country, STDDEV_POP(score) AS sd_pop, STDDEV_SAMP(score) AS sd_samp, VAR_POP(score) AS v_pop, VAR_SAMP(score)
  AS v_samp
FROM users
GROUP BY country;
