SET 'execution.runtime-mode' = 'batch';
CREATE TABLE staff (
  id INT, name STRING, boss INT, dept STRING, salary INT
) WITH ('connector' = 'filesystem', 'path' = 'data/staff.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT e.name, m.name AS manager, g.name AS grand_manager, e.salary > m.salary AS earns_more
FROM staff e LEFT JOIN staff m ON e.boss = m.id LEFT JOIN staff g ON m.boss = g.id;
