CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, IF(a > 0, 'positive', 'other') AS i, IFNULL(d, 0) AS d0, GREATEST(a, b, 3) AS hi, LEAST(a, b) AS lo, CASE b
  WHEN 1, 2 THEN 'few' WHEN 3 THEN 'three' END AS word, COALESCE(d, b) AS mixed
FROM numbers;
