SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT product, STDDEV_POP(amount) AS sd, VAR_SAMP(amount) AS v, VARIANCE(CAST(amount AS DOUBLE)) AS v_double,
  STDDEV(CAST(price AS DOUBLE)) AS sd_price
FROM orders
GROUP BY product;
