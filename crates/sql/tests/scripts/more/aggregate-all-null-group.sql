CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, COUNT(a) AS n, SUM(d) AS total, AVG(x) AS mean, MIN(a) AS lo, MAX(a > 0) AS positive
FROM numbers
GROUP BY id;
