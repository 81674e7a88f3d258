WITH t AS (SELECT s, CAST(s AS DOUBLE) AS x FROM (VALUES ('0.0'), ('-0.0')) AS t(s))
SELECT a.s, b.s AS other, NULLIF(a.x, 0e0) AS nonzero FROM t a JOIN t b ON a.x = b.x;
