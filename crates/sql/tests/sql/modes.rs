//! A streaming query's final table is the batch result.

use nutkin_tests::sorted;
use proptest::prelude::*;

use super::*;

const COUNTS: &str = "(SELECT k, COUNT(*) AS n, SUM(v) AS s FROM a GROUP BY k)";

/// `counts` updates its rows, so what reads it must take rows back.
const QUERIES: [&str; 23] = [
    "SELECT n, COUNT(*), MIN(s), MAX(s), AVG(s), COUNT(DISTINCT s) FROM counts GROUP BY n",
    "SELECT COUNT(*), SUM(s) FILTER (WHERE n > 1) FROM counts",
    "SELECT * FROM counts JOIN b ON counts.n = b.k",
    "SELECT * FROM counts LEFT JOIN b ON counts.n = b.k AND counts.s < b.v",
    "SELECT * FROM a RIGHT JOIN counts ON a.v = counts.n",
    "SELECT * FROM counts FULL JOIN b ON counts.s = b.v",
    "SELECT * FROM a WHERE v IN (SELECT n FROM counts)",
    "SELECT * FROM b WHERE v NOT IN (SELECT s FROM counts)",
    "SELECT * FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.v > a.v)",
    "SELECT * FROM a WHERE v > (SELECT AVG(v) FROM b)",
    "SELECT k, (SELECT COUNT(*) FROM counts WHERE n = 1), (SELECT COUNT(*) + 1 FROM b WHERE v > 9) FROM a",
    "SELECT k, v IN (SELECT s FROM counts), v NOT IN (SELECT b.v FROM b WHERE b.k = a.k) FROM a",
    "SELECT * FROM a WHERE (k, v) IN (SELECT k, n FROM counts)",
    "SELECT * FROM a FULL JOIN counts USING (k)",
    "SELECT * FROM a, a AS c, b, (VALUES (1), (2)) AS t(x) WHERE a.k = c.k AND c.v = b.v AND b.k = x AND a.v <> x",
    "SELECT * FROM a JOIN b ON a.k = b.k AND a.v = b.k JOIN (VALUES (0), (3)) AS t(x) ON x = b.k",
    "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k % 2 ORDER BY v DESC, k) AS r FROM a) WHERE r <= 3",
    "SELECT * FROM counts x JOIN counts y ON x.n = y.k LEFT JOIN a ON a.k = x.k JOIN a c ON c.v = y.n",
    "SELECT s FROM counts UNION ALL SELECT s FROM counts",
    "SELECT n FROM counts EXCEPT SELECT k FROM b",
    "SELECT k FROM a INTERSECT ALL SELECT v FROM b",
    "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY n ORDER BY s DESC, k) AS r FROM counts) WHERE r <= 2",
    "SELECT * FROM counts ORDER BY s, k LIMIT 3",
];

type Table = Vec<(Option<u8>, Option<u8>)>;

/// An aggregate of no rows has a row only in a batch, as in Flink.
fn table() -> impl Strategy<Value = Table> {
    let value = || prop::option::weighted(0.9, 0..6u8);
    prop::collection::vec((value(), value()), 1..25)
}

fn declare(folder: &std::path::Path, name: &str, rows: &Table) -> String {
    let (path, line) = (folder.join(name), |it: &(_, _)| {
        serde_json::json!({ "k": it.0, "v": it.1 }).to_string() + "\n"
    });
    std::fs::write(&path, String::from_iter(rows.iter().map(line))).unwrap();
    format!(
        "CREATE TABLE {name} (k INT, v INT) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '{}');",
        path.display()
    )
}

proptest! {
    #![proptest_config(nutkin_tests::property(8))]

    #[test]
    fn both_modes_end_in_one_table(a in table(), b in table(), parallelism in 1..5usize, combines: bool) {
        let folder = tempfile::tempdir().unwrap();
        let tables = declare(folder.path(), "a", &a) + &declare(folder.path(), "b", &b);
        for query in QUERIES {
            let [streaming, batch] = ["streaming", "batch"].map(|mode| {
                let script = format!(
                    "SET 'execution.runtime-mode' = '{mode}'; SET 'table.exec.mini-batch.enabled' = '{combines}';
                    {tables} CREATE VIEW counts AS {COUNTS}; {query}"
                );
                sorted(start(&script, parallelism).and_then(cells).unwrap_or_else(|it| panic!("{mode} {query}: {it}")))
            });
            prop_assert_eq!(streaming, batch, "{}", query);
        }
    }
}
