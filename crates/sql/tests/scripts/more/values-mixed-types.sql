SELECT *
FROM (VALUES (1, 'a', 1.5, DATE '2024-01-31'), (20, 'bcd', 10.25, DATE '2024-02-29'), (3, CAST(NULL AS STRING), 7,
  CAST(NULL AS DATE))) AS t(id, s, d, dt);
