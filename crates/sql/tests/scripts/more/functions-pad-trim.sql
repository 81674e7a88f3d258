CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, LPAD(s, 5, '*-') AS l, RPAD(s, 5, '.') AS r, LTRIM(s) AS lt, RTRIM(s) AS rt, TRIM(LEADING '2' FROM s) AS
  no_twos, BTRIM(s, 'ac ') AS bt
FROM texts;
