SET 'execution.runtime-mode' = 'batch';
CREATE TABLE docs (
  id INT, doc STRING
) WITH ('connector' = 'filesystem', 'path' = 'data/docs.json', 'format' = 'json');
SELECT id, JSON_EXISTS(doc, '$.home.city') AS has_city, JSON_QUERY(doc, '$.home') AS home, JSON_QUERY(doc, '$.tags')
  AS tags, doc IS JSON AS valid, doc IS JSON ARRAY AS is_array
FROM docs;
