CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, INSTR(s, '2') AS i, LOCATE('2', s, 2) AS loc, OVERLAY(s PLACING 'XY' FROM 2 FOR 1) AS ov, SUBSTR(s, 3) AS
  rest, STARTSWITH(s, '2') AS sw, ENDSWITH(s, '') AS ew
FROM texts;
