//! What `EXPLAIN` shows.

use super::*;

const ORDERS: &str =
    "CREATE TABLE orders (user_id BIGINT, product STRING, amount INT, ts TIMESTAMP(3))
    WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');";

fn plan(statement: &str) -> String {
    start(&format!("{ORDERS} {statement}"), 2).unwrap().plan().unwrap().to_owned()
}

#[test]
fn an_insert_into_print_has_three_sections() {
    insta::assert_snapshot!(plan(
        "EXPLAIN PLAN FOR insert into print SELECT user_id, product, amount FROM orders"
    ));
}

#[test]
fn a_keyed_edge_names_its_columns() {
    for mode in ["streaming", "batch"] {
        let plan = plan(&format!(
            "SET 'execution.runtime-mode' = '{mode}'; EXPLAIN SELECT user_id, SUM(amount) FROM orders GROUP BY user_id"
        ));
        assert!(plan.contains("ship_strategy : HASH[user_id]"), "{plan}");
    }
}

#[test]
fn the_json_is_a_graph() {
    let json =
        TableEnvironment::new().explain_sql_as_json(&format!("{ORDERS} SELECT * FROM orders"));
    let json: serde_json::Value = serde_json::from_str(&json.unwrap()).unwrap();
    assert_eq!(json["nodes"][0]["pact"], "Data Source");
}

#[test]
fn a_batch_joins_its_most_selective_tables_first() {
    let table = |(name, rows)| {
        format!(
            "CREATE TABLE {name} (id INT, other INT) WITH ('connector' = 'datagen', 'number-of-rows' = '{rows}');"
        )
    };
    let tables =
        String::from_iter([("sales", 1_000_000), ("shops", 10_000), ("towns", 100)].map(table));
    let plan = plan(&format!(
        "SET 'execution.runtime-mode' = 'batch'; {tables}
        EXPLAIN SELECT sales.id FROM sales, shops, towns WHERE sales.other = shops.id AND shops.other = towns.id AND towns.other = 1"
    ));
    let optimized = plan.split("==").nth(4).unwrap();
    let joins = Vec::from_iter(optimized.lines().filter(|it| it.contains("Join")));
    assert!(joins[0].contains("sales.other") && joins[1].contains("towns.id"), "{optimized}");
    assert!(plan.contains("Source: sales -> Generate -> Sieve"), "{plan}");
}

#[test]
fn a_stream_works_out_equal_parts_once() {
    let plan = plan(
        "EXPLAIN WITH totals AS (SELECT user_id, SUM(amount) AS total FROM orders GROUP BY user_id)
        SELECT * FROM totals a JOIN totals b ON a.total = b.user_id",
    );
    assert_eq!(plan.matches("Data Source").count(), 1, "{plan}");
}
