"""The batch and reading workloads on DuckDB: WORKLOAD PARALLELISM RECORDS|FILE. Prints SECONDS CHECKSUM.

The input tables of the batch workloads are loaded before the clock starts.
"""

import sys
import time
from typing import NamedTuple

import duckdb

GROUPS = 1_000_000
# The generators of rust/src/lib.rs. DuckDB's arithmetic does not wrap, so products take 128 bits.
MACROS = f"""
    CREATE MACRO mixed(x) AS xor(x, x >> 32);
    CREATE MACRO record_at(i) AS mixed(((i::UHUGEINT * {0x9E3779B97F4A7C15}::UHUGEINT) & {2**64 - 1}::UHUGEINT)::UBIGINT);
    CREATE MACRO key_at(i, keys) AS (((record_at(record_at(i)) >> 32) * keys::UBIGINT) >> 32)::BIGINT;
    CREATE MACRO signed(x) AS (x::HUGEINT - (x >> 63)::HUGEINT * {2**64})::BIGINT;
"""


class Workload(NamedTuple):
    """SQL scripts. Only `job` is timed; `checksum` is one number, right modulo 2**64."""

    load: str
    job: str
    checksum: str = "FROM result"


def reading(name: str, path: str) -> Workload:
    """The `Order` of rust/src/orders.rs, and its `digest`. Nothing is left for DuckDB to detect."""
    columns = """{
        id: 'BIGINT', customer: 'INTEGER', price: 'DOUBLE', paid: 'BOOLEAN',
        placed: 'VARCHAR', product: 'VARCHAR', note: 'VARCHAR'
    }"""
    file = "'" + path.replace("'", "''") + "'"
    if name == "json":
        rows = f"read_json({file}, columns = {columns}, format = 'newline_delimited')"
    else:
        rows = f"""read_csv({file}, columns = {columns}, auto_detect = false, header = true, escape = '"')"""
    digest = "id + customer + (price * 100)::BIGINT + paid::INTEGER + strlen(placed) + strlen(product) + strlen(note)"
    return Workload(load="", job=f"CREATE TABLE result AS SELECT sum({digest}) FROM {rows}")


def batch(n: int) -> dict[str, Workload]:
    return {
        # Signed columns, because DuckDB sums them faster.
        "join": Workload(
            load=f"""
                CREATE TABLE orders AS SELECT key_at(i, {n // 10}) AS id, i FROM range({n}) t(i);
                CREATE TABLE customers AS SELECT j AS id, signed(record_at(j)) AS payload FROM range({n // 10}) t(j);
            """,
            job="CREATE TABLE result AS SELECT sum(xor(i, payload)) FROM orders JOIN customers USING (id)",
        ),
        "group-by": Workload(
            load=f"CREATE TABLE pairs AS SELECT key_at(i, {GROUPS}) AS k, i FROM range({n}) t(i)",
            job="""
                CREATE TABLE result AS SELECT sum(record_at(xor(k, total)))
                FROM (SELECT k, sum(i)::BIGINT AS total FROM pairs GROUP BY k)
            """,
        ),
        "sort": Workload(
            load=f"CREATE TABLE records AS SELECT record_at(i) AS x FROM range({n}) t(i)",
            job="CREATE TABLE result AS FROM records ORDER BY x",
            checksum="SELECT sum(rowid::HUGEINT * x) FROM result",
        ),
    }


def main() -> None:
    name, parallelism, source = sys.argv[1:]
    if name in ("csv", "csv-quoted", "json"):
        workload = reading(name, source)
    else:
        workload = batch(int(source)).get(name) or sys.exit(f"no such workload: {name}")
    database = duckdb.connect(config={"threads": int(parallelism)})
    database.execute("SET enable_progress_bar = false")
    database.execute(MACROS)
    database.execute(workload.load)
    start = time.perf_counter()
    database.execute(workload.job)
    seconds = time.perf_counter() - start
    [(checksum,)] = database.execute(workload.checksum).fetchall()
    print(f"{seconds:.4f} {checksum % 2**64}")


if __name__ == "__main__":
    main()
