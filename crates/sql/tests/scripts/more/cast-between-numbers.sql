CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, CAST(b AS SMALLINT) AS small, CAST(a AS BIGINT) AS big, CAST(x AS FLOAT) AS f, CAST(d AS DOUBLE) AS dbl,
  CAST(x AS DECIMAL(14, 2)) AS x_dec, CAST(a AS DECIMAL(12, 1)) AS a_dec, CAST(d AS BIGINT) AS d_big, CAST(CAST(x AS
  FLOAT) AS STRING) AS f_text
FROM numbers;
