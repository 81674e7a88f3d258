CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
CREATE VIEW fine AS SELECT window_start AS fine_start, window_end AS fine_end, window_time AS ts, auction, SUM(price)
  AS total
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY window_start, window_end, window_time, auction;
SELECT window_start, window_end, COUNT(*) AS parts, MAX(total) AS peak, SUM(total) AS total
FROM TABLE(TUMBLE(TABLE fine, DESCRIPTOR(ts), INTERVAL '2' MINUTE))
GROUP BY window_start, window_end;
