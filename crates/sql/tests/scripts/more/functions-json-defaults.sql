CREATE TABLE docs (
  id INT, doc STRING
) WITH ('connector' = 'filesystem', 'path' = 'data/docs.json', 'format' = 'json');
SELECT id, JSON_VALUE(doc, '$.name' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS plain,
  JSON_VALUE(doc, 'strict $.tags' DEFAULT 'empty' ON EMPTY DEFAULT 'error' ON ERROR) AS nested,
  JSON_VALUE(doc, 'lax $.tags' NULL ON EMPTY DEFAULT 'error' ON ERROR) AS lenient,
  JSON_VALUE(doc, 'lax $.age' RETURNING INTEGER DEFAULT 0 ON EMPTY) AS age
FROM docs;
