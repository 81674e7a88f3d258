CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, REGEXP(s, '^[0-9]+$') AS digits, REGEXP_REPLACE(s, '[0-9]+', '#') AS masked, REGEXP_EXTRACT(s,
  '([0-9]+)-([0-9]+)', 2) AS part, REGEXP_COUNT(s, '[a-z]') AS letters, REGEXP_SUBSTR(s, '[a-z]+') AS word,
  REGEXP_EXTRACT_ALL(s, '([0-9]+)', 1) AS runs
FROM texts;
