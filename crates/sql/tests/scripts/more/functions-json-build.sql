CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT user_id, JSON_OBJECT('name' VALUE name, 'age' VALUE age, 'vip' VALUE vip) AS obj, JSON_OBJECT('country' VALUE
  country ABSENT ON NULL) AS sparse, JSON_ARRAY(user_id, score, country) AS arr, JSON_STRING(ARRAY[user_id, age]) AS
  str, JSON_QUOTE(name) AS quoted
FROM users;
