CREATE TABLE base (id INT, twice AS id * 2) WITH ('connector' = 'filesystem', 'path' = 'none', 'format' = 'json');
CREATE TABLE wider (kind STRING) WITH ('path' = 'data/events.json') LIKE base;
CREATE TABLE bare WITH ('connector' = 'filesystem', 'path' = 'data/events.json', 'format' = 'json') LIKE wider (EXCLUDING ALL);
SELECT * FROM wider JOIN bare ON wider.twice = bare.id;
