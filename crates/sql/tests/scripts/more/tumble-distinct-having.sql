CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT window_start, window_end, COUNT(DISTINCT bidder) AS bidders, AVG(price) AS mean, COUNT(*) FILTER (WHERE url
  LIKE '/app%') AS from_app
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY window_start, window_end
HAVING COUNT(*) > 2;
