CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, ABS(a) AS abs_a, ABS(d) AS abs_d, SIGN(d) AS sign_d, SIGN(x) AS sign_x, MOD(a, b) AS m, TRUNCATE(d, 1) AS
  cut, ROUND(b * 15, -1) AS tens, BIN(b) AS bits
FROM numbers;
