CREATE TABLE orders (
  order_id BIGINT, user_id INT, product STRING, amount INT, price DECIMAL(10, 2), note STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/orders.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT user_id, ARRAY_SORT(ARRAY_AGG(order_id)) AS ids, COLLECT(product) AS products, CHAR_LENGTH(LISTAGG(product,
  '; ')) AS list_length
FROM orders
GROUP BY user_id;
