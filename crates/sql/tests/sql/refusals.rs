//! Bad statements get an error with their cause and place.

use super::*;

const TABLE: &str = "CREATE TABLE orders (amount INT) WITH ('connector' = 'filesystem', 'path' = 'none', 'format' = 'csv');\n";

fn refusal(statement: &str) -> (u64, u64, String) {
    match start(&format!("{TABLE}{statement}"), 1) {
        Err(Error::Sql { line, column, message }) => (line, column, message),
        other => panic!("{other:?} for {statement:.200}"),
    }
}

#[test]
fn a_misspelt_name_gets_its_place_and_the_nearest() {
    for (statement, column, nearest) in [
        ("SELECT amuont FROM orders", 8, "amount"),
        ("SELECT amount FROM ordres", 20, "orders"),
        ("SELECT UPPR('a')", 8, "UPPER"),
        ("SET 'parallelism.defualt' = '1'", 5, "parallelism.default"),
        (
            "CREATE TABLE t (a INT) WITH ('connector' = 'datagen', 'number-of-row' = '1')",
            55,
            "number-of-rows",
        ),
    ] {
        let error = refusal(statement);
        assert!((error.0, error.1) == (2, column) && error.2.contains(nearest), "{error:?}");
    }
}

#[test]
fn what_is_not_supported_is_named() {
    for (statement, name) in [
        ("INSERT INTO orders SELECT MAX(amount) FROM orders", "updates its rows"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'jdbc')", "jdbc"),
        (
            "SELECT * FROM orders WHERE (amount, 1) NOT IN (SELECT amount, 2 FROM orders)",
            "several columns",
        ),
        ("CREATE TABLE t (a INT METADATA) WITH ('connector' = 'datagen')", "METADATA"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (a) WITH ('connector' = 'print')", "PARTITIONED"),
        ("SELECT * FROM orders /*+ OPTIONS('path' = 'other') */", "hint"),
        ("SELECT DISTINCT ON (amount) amount FROM orders", "DISTINCT ON"),
        ("SELECT 1.5 = '1.54'", "add a CAST"),
        ("SELECT * FROM (VALUES ('1.54')) AS t(x) WHERE x IN (1.5, 2.5)", "add a CAST"),
        (
            "SELECT (SELECT COUNT(*) FROM orders b WHERE b.amount < a.amount) FROM orders a",
            "a subquery",
        ),
        (
            "CREATE TABLE t (a ARRAY<BYTES>) WITH ('connector' = 'filesystem', 'path' = 't', 'format' = 'json'); INSERT INTO t SELECT * FROM t",
            "BYTES",
        ),
        ("CREATE CATALOG c", "CATALOG"),
        ("DELETE FROM orders", "DELETE"),
        (
            "SELECT * FROM orders o JOIN orders FOR SYSTEM_TIME AS OF o.amount p ON TRUE",
            "SYSTEM_TIME",
        ),
        (
            "SELECT * FROM orders MATCH_RECOGNIZE (MEASURES A.amount AS a PATTERN (A) DEFINE A AS TRUE)",
            "MATCH_RECOGNIZE",
        ),
        ("SELECT * FROM orders TABLESAMPLE BERNOULLI (1)", "TABLESAMPLE"),
    ] {
        let error = refusal(statement);
        assert!(error.2.contains(name), "{error:?}");
    }
}

#[test]
fn a_statement_past_a_limit_is_refused() {
    for (statement, limit) in [
        (format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)), "100"),
        (format!("SELECT 1{}", " + 1".repeat(5000)), "200"),
        (format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(5000)), "200"),
        (format!("SELECT 1{}", ", 1".repeat(60_000)), "100000"),
    ] {
        let error = refusal(&statement);
        assert!(error.2.replace(',', "").contains(limit), "{error:?}");
    }
}

#[test]
fn a_statement_within_the_limits_runs() {
    let query = format!("SELECT n{} FROM (VALUES (1), (1)) AS t(n)", " + n".repeat(190));
    assert_eq!(cells(start(&query, 2).unwrap()).unwrap()[0], [Some("191".to_owned())]);
}
