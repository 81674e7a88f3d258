CREATE TABLE blobs (id INT, data BYTES, parts ARRAY<BYTES>) WITH ('connector' = 'filesystem', 'path' = 'data/bytes.json', 'format' = 'json');
SELECT * FROM blobs;
