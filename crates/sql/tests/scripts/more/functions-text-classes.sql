CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, IS_DIGIT(s) AS digit, IS_ALPHA(s) AS alpha, IS_DECIMAL(s) AS numeric_text, NULLIF(s, '') AS non_empty
FROM texts;
