SET 'execution.runtime-mode' = 'batch';
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
CREATE TABLE users (
  user_id INT, name STRING, email STRING, country STRING, age INT, score DOUBLE, vip BOOLEAN, joined DATE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/users.json', 'format' = 'json');
SELECT name, CASE WHEN user_id IN (SELECT bidder FROM bids WHERE price > 900) THEN 'high' ELSE 'other' END AS kind
FROM users;
