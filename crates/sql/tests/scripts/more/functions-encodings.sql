CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, TO_BASE64(s) AS b64, FROM_BASE64(TO_BASE64(s)) AS back, HEX(s) AS hexed, ASCII(s) AS code, CHR(id + 64) AS
  letter, URL_ENCODE(s) AS encoded
FROM texts;
