CREATE TABLE events (
  n BIGINT, k AS CONCAT('key ', CAST(n % 7 AS STRING)), ts AS TO_TIMESTAMP_LTZ(n * 100, 3), arrived AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '5000'
);
CREATE TABLE windows (k STRING, total BIGINT, kinds BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'windows');
CREATE TABLE totals (n BIGINT, total BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'totals');
CREATE TABLE firsts (rest BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'firsts');
CREATE TABLE pairs (a BIGINT, b BIGINT, k STRING) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'pairs');
EXECUTE STATEMENT SET BEGIN
  INSERT INTO windows SELECT k, SUM(n), COUNT(DISTINCT n % 5)
    FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '3' SECOND, INTERVAL '9' SECOND))
    GROUP BY k, window_start, window_end;
  INSERT INTO totals SELECT n, SUM(n) OVER (PARTITION BY k ORDER BY ts) FROM events;
  INSERT INTO firsts SELECT n % 1000 FROM (
    SELECT n, ROW_NUMBER() OVER (PARTITION BY n % 1000 ORDER BY arrived) AS place FROM events
  ) WHERE place = 1;
  INSERT INTO pairs SELECT a.n, b.n, a.k FROM events a JOIN events b ON a.n = b.n * 9;
END;
