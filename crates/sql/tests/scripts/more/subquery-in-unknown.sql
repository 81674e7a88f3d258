SET 'execution.runtime-mode' = 'batch';
WITH a AS (SELECT * FROM (VALUES (1), (2), (CAST(NULL AS INT))) AS t(x))
SELECT x, x IN (SELECT x FROM a WHERE x = 1) AS known, x IN (SELECT x FROM a WHERE x = 1 OR x IS NULL) AS unsure,
  x NOT IN (SELECT x FROM a WHERE x > 5) AS among_none
FROM a;
