SET 'execution.runtime-mode' = 'batch';
CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, a IN (7, 0) AS listed, a NOT IN (7, b) AS unlisted, a IN (7, NULL) AS with_null, a NOT BETWEEN -7 AND b AS
  outside, b BETWEEN SYMMETRIC 3 AND 1 AS sym, (a > b) IS UNKNOWN AS unsure
FROM numbers;
