CREATE VIEW customer AS SELECT * FROM 'customer.parquet';
CREATE VIEW lineitem AS SELECT * FROM 'lineitem.parquet';
CREATE VIEW nation AS SELECT * FROM 'nation.parquet';
CREATE VIEW orders AS SELECT * FROM 'orders.parquet';
CREATE VIEW region AS SELECT * FROM 'region.parquet';
CREATE VIEW supplier AS SELECT * FROM 'supplier.parquet';

-- tpch-1
SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice), SUM(l_extendedprice * (1 - l_discount)),
  SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)), AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount), COUNT(*)
FROM lineitem
WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '90' DAY
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus;

-- tpch-3
SELECT l_orderkey, SUM(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
  AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
GROUP BY l_orderkey, o_orderdate, o_shippriority
ORDER BY revenue DESC, o_orderdate
LIMIT 10;

-- tpch-5
SELECT n_name, SUM(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
  AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'ASIA'
  AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1994-01-01' + INTERVAL '1' YEAR
GROUP BY n_name
ORDER BY revenue DESC;

-- tpch-6
SELECT SUM(l_extendedprice * l_discount)
FROM lineitem
WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL '1' YEAR
  AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24;

-- csv
SELECT product, COUNT(*), SUM(price), MAX(customer) FROM 'orders.csv' GROUP BY product ORDER BY product;

-- csv-quoted
SELECT product, COUNT(*), SUM(price), MAX(customer) FROM 'orders-quoted.csv' GROUP BY product ORDER BY product;

-- csv-customers
SELECT customer, COUNT(*) AS bought, MAX(price) FROM 'orders.csv' GROUP BY customer ORDER BY bought DESC, customer LIMIT 10;

-- small
SELECT n_regionkey, COUNT(*) FROM 'nation.parquet' GROUP BY n_regionkey ORDER BY n_regionkey;
