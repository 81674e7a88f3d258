SET 'execution.runtime-mode' = 'batch';
CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, SQRT(x) AS root, EXP(b) AS e, LN(x) AS l, LOG10(a) AS l10, LOG2(d) AS l2, LOG(3, b) AS l3 FROM numbers;
