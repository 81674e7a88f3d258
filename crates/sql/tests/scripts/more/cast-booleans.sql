SET 'execution.runtime-mode' = 'batch';
CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, CAST(a AS BOOLEAN) AS nonzero, CAST(a > 0 AS INT) AS i, CAST(a > 0 AS DOUBLE) AS x, CAST(a > 0 AS
  DECIMAL(3, 1)) AS d, CAST(CASE WHEN b > 2 THEN 'yes' ELSE 'F' END AS BOOLEAN) AS parsed
FROM numbers;
