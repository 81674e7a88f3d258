CREATE TABLE docs (
  id INT, doc STRING
) WITH ('connector' = 'filesystem', 'path' = 'data/docs.json', 'format' = 'json');
SELECT id, JSON_VALUE(doc, '$.name') AS name, JSON_VALUE(doc, '$.age' RETURNING INTEGER) AS age, JSON_VALUE(doc,
  '$.ok' RETURNING BOOLEAN) AS ok, JSON_VALUE(doc, '$.tags[1]') AS tag, JSON_VALUE(doc, 'lax $.home.city' DEFAULT
  'none' ON EMPTY DEFAULT 'bad' ON ERROR) AS city
FROM docs;
