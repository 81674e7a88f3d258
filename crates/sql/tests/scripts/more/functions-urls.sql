CREATE TABLE bids (
  auction INT, bidder INT, price BIGINT, url STRING, ts TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '../flink/data/bids.csv', 'format' = 'csv');
SELECT price, PARSE_URL('https://example.org' || url, 'HOST') AS host, PARSE_URL('https://example.org' || url, 'PATH')
  AS p, PARSE_URL('https://example.org' || url, 'QUERY', 'ch') AS ch, STR_TO_MAP(SPLIT_INDEX(url, '?', 1), '&', '=')
  AS params
FROM bids
WHERE auction = 2;
