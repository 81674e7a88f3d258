SELECT k, VAR_POP(x) AS vp, VAR_SAMP(x) AS vs, STDDEV_POP(x) AS sp, STDDEV_SAMP(x) AS ss
FROM (VALUES (1, 1), (1, 2), (2, 1), (2, 2), (2, 4), (3, 0), (3, 0), (3, 5), (3, 2), (4, 1000000001), (4, 1000000004), (5, 1), (5, 3), (5, 3), (5, 4), (5, 9)) AS t(k, x)
GROUP BY k;
