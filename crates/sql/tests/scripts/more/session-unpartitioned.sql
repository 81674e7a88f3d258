CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT window_start, window_end, COUNT(*) AS n, COUNT(DISTINCT bidder) AS bidders
FROM TABLE(SESSION(TABLE bids, DESCRIPTOR(ts), INTERVAL '16' SECOND))
GROUP BY window_start, window_end;
