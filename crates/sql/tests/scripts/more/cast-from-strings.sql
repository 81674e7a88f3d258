CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, TRY_CAST(s AS TINYINT) AS tiny, TRY_CAST(s AS SMALLINT) AS small, TRY_CAST(s AS BIGINT) AS big, TRY_CAST(s
  AS FLOAT) AS f, CAST(s AS VARCHAR(3)) AS cut, CAST(s AS CHAR(5)) AS padded, CAST(CAST(s AS BYTES) AS STRING) AS
  round_trip
FROM texts;
