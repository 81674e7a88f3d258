SET 'execution.runtime-mode' = 'batch';
CREATE TABLE staff (
  id INT, name STRING, boss INT, dept STRING, salary INT
) WITH ('connector' = 'filesystem', 'path' = 'data/staff.csv', 'format' = 'csv', 'csv.null-literal' = '');
SELECT name, salary - AVG(salary) OVER (PARTITION BY dept) AS above_mean, COUNT(*) OVER () AS everyone FROM staff;
