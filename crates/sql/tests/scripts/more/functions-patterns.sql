SET 'execution.runtime-mode' = 'batch';
CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, s SIMILAR TO '[0-9]+(-[0-9]+)*' AS sim, s NOT LIKE '_b%' AS unlike, s LIKE '%!%!_%' ESCAPE '!' AS escaped,
  TRANSLATE(s, 'lo2', 'L0') AS translated, SPLIT(s, ',') AS parts
FROM texts;
