SELECT s, TO_DATE(s) AS d, TO_TIMESTAMP(s) AS ts, TO_DATE(custom, 'dd/MM/yyyy') AS d_custom, TO_TIMESTAMP(custom ||
  ' 23:59', 'dd/MM/yyyy HH:mm') AS ts_custom
FROM (VALUES ('2024-02-29', '29/02/2024'), ('2024-02-29 10:11:12', '01/01/1970'), ('soon', '31/12/2023'), (CAST(NULL
  AS STRING), CAST(NULL AS STRING))) AS v(s, custom);
