SET 'execution.runtime-mode' = 'batch';
CREATE TABLE texts (
  id INT, s STRING
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/texts.json', 'format' = 'json');
SELECT id, MD5(s) AS h_md5, SHA1(s) AS h_sha1, SHA256(s) AS h_sha256 FROM texts WHERE id IN (5, 6, 7, 13);
