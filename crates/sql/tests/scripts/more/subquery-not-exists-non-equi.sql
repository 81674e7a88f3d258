CREATE TABLE staff (
  id INT, name STRING, boss INT, dept STRING, salary INT
) WITH ('connector' = 'filesystem', 'path' = 'data/staff.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT e.dept, e.name
FROM staff e
WHERE NOT EXISTS (SELECT 1 FROM staff o WHERE o.dept = e.dept AND o.salary > e.salary);
