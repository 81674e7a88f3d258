SET 'execution.runtime-mode' = 'batch';
CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT country, name, age FROM users ORDER BY 1 NULLS LAST, CHAR_LENGTH(name) DESC, user_id;
