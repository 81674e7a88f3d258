SELECT s, CONVERT_TZ(s, 'Europe/Berlin', 'UTC') AS utc, CONVERT_TZ(s, 'UTC', 'America/St_Johns') AS newfoundland,
  DATE_FORMAT(CAST(s AS TIMESTAMP(3)), 'HH:mm') AS to_minute, DATE_FORMAT(CAST(s AS TIMESTAMP(3)), 'mm:ss') AS to_second
FROM (VALUES
  ('2024-03-31 02:30:00'), ('2024-03-31 02:30:59'), ('2024-03-31 02:31:00'), ('2024-10-27 02:30:00'), ('1969-12-31 23:59:59')
) AS t(s);
