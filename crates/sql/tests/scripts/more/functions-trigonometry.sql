CREATE TABLE numbers (
  id INT, a INT, b INT, d DECIMAL(8, 3), x DOUBLE
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/numbers.json', 'format' = 'json');
SELECT id, SIN(b) AS s, COS(b * PI()) AS c, ATAN2(x, b) AS angle, DEGREES(d) AS deg, RADIANS(a) AS rad FROM numbers;
