CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
CREATE VIEW matched AS SELECT o.ts, o.amount, b.price
FROM orders o, bids b
WHERE o.user_id = b.bidder AND b.ts BETWEEN o.ts - INTERVAL '1' MINUTE AND o.ts;
SELECT window_start, window_end, COUNT(*) AS n, MAX(price) AS best
FROM TABLE(TUMBLE(TABLE matched, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end;
