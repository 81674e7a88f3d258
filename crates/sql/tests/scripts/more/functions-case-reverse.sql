SET 'execution.runtime-mode' = 'batch';
CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, LOWER(s) AS low, INITCAP(s) AS cap, REVERSE(s) AS rev, REPEAT(s, id - 11) AS rep, LEFT(s, 2) AS l, RIGHT(s,
  id - 3) AS r
FROM texts;
