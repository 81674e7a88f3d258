CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT COALESCE(o.window_end, b.window_end) AS ends, o.user_id, b.bidder, o.n, b.best
FROM (SELECT window_start, window_end, user_id, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL
  '2' MINUTE)) GROUP BY window_start, window_end, user_id) o FULL JOIN (SELECT window_start, window_end, bidder,
  MAX(price) AS best FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' MINUTE)) GROUP BY window_start,
  window_end, bidder) b ON o.user_id = b.bidder AND o.window_start = b.window_start AND o.window_end = b.window_end;
