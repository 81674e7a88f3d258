//! Results that plain SQL settles, in batch mode.

use super::*;

const VIEWS: &str = "SET 'execution.runtime-mode' = 'batch';
    CREATE VIEW z AS SELECT * FROM (VALUES (1), (2)) AS t(k);
    CREATE VIEW a AS SELECT * FROM (VALUES (2), (3)) AS t(k);
    CREATE VIEW o AS SELECT * FROM (VALUES (1), (2), (3)) AS t(k);";

/// Rows are between `;`, and cells between spaces.
fn check(cases: &[(&str, &str)]) {
    for (query, expected) in cases {
        let rows = start(&format!("{VIEWS} {query}"), 2)
            .and_then(cells)
            .unwrap_or_else(|it| panic!("{query:.200}: {it}"));
        let line = |row: Vec<Option<String>>| {
            Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or("NULL"))).join(" ")
        };
        assert_eq!(
            Vec::from_iter(rows.into_iter().map(line)).join("; "),
            *expected,
            "{query:.200}"
        );
    }
}

#[test]
fn a_column_of_using_is_the_joins_own() {
    check(&[
        (
            "SELECT * FROM o WHERE EXISTS (SELECT 1 FROM z JOIN a USING (k) WHERE k = 2) ORDER BY k",
            "1; 2; 3",
        ),
        (
            "SELECT * FROM o WHERE EXISTS (SELECT 1 FROM z NATURAL JOIN a WHERE k = 2) ORDER BY k",
            "1; 2; 3",
        ),
        ("SELECT k + 1 FROM z LEFT JOIN a USING (k) LEFT JOIN o USING (k) ORDER BY k", "2; 3"),
        ("SELECT k, a.k FROM z LEFT JOIN a USING (k) ORDER BY z.k", "1 NULL; 2 2"),
        ("SELECT a.* FROM z JOIN a USING (k)", "2"),
        ("SELECT * FROM z FULL JOIN a USING (k) FULL JOIN o USING (k) ORDER BY k", "1; 2; 3"),
    ]);
    let hidden = "SELECT * FROM a WHERE EXISTS (SELECT * FROM z JOIN a USING (k) WHERE a.k = 2)";
    assert!(start(&format!("{VIEWS} {hidden}"), 1).unwrap_err().to_string().contains("`a.k`"));
}

#[test]
fn a_value_is_not_cut_to_the_items_of_an_array() {
    check(&[
        (
            "SELECT ARRAY_CONTAINS(ARRAY[1, 2], 2.5), ARRAY_CONTAINS(ARRAY[1], 5000000000)",
            "false false",
        ),
        ("SELECT ARRAY_POSITION(ARRAY[1, 2], 2.4), ARRAY_POSITION(ARRAY[1, 2], 2.0)", "0 2"),
        (
            "SELECT CARDINALITY(ARRAY_REMOVE(ARRAY[1, 2], 1.2)), ARRAY_APPEND(ARRAY[1.5], 2.55)",
            "2 [1.50, 2.55]",
        ),
    ]);
}

#[test]
fn a_float_leaves_nothing_behind_in_a_frame() {
    let sums = |first| {
        format!(
            "SELECT SUM(CAST(x AS DOUBLE)) OVER (ORDER BY i ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)
            FROM (VALUES (1, '{first}'), (2, '1'), (3, '1'), (4, '1'), (5, '2')) AS t(i, x) ORDER BY i OFFSET 3 ROWS"
        )
    };
    check(&[
        (&sums("1e20"), "3.0; 4.0"),
        (&sums("NaN"), "3.0; 4.0"),
        (&sums("Infinity"), "3.0; 4.0"),
    ]);
    check(&[("SELECT VAR_POP(CAST(x AS DOUBLE)) FROM (VALUES ('NaN'), ('1')) AS t(x)", "NaN")]);
}

#[test]
fn an_aggregate_takes_a_subquery() {
    check(&[(
        "SELECT SUM(CASE WHEN k IN (SELECT k FROM a) THEN 1 ELSE 0 END), MAX(k + (SELECT MIN(k) FROM a)) FROM o",
        "2 5",
    )]);
}

#[test]
fn nesting_does_not_double_the_work() {
    let nested = |call: &str, start: &str| {
        (0..30).fold(start.to_owned(), |inner, _| call.replace('?', &inner))
    };
    nutkin_tests::within_timeout(move || {
        let calls = [
            nested("GREATEST(?, 2)", "k"),
            nested("NULLIF(?, 5)", "k"),
            nested("COALESCE(?, 5)", "k"),
            format!("CARDINALITY({})", nested("ARRAY_APPEND(?, 1)", "ARRAY[k]")),
        ];
        check(&[(&format!("SELECT {} FROM z WHERE k = 1", calls.join(", ")), "2 1 1 31")]);
        let cases = format!("SELECT {}", nested("CASE ? WHEN 1 THEN 1 WHEN 2 THEN 2 END", "1"));
        assert!(start(&cases, 1).unwrap_err().to_string().contains("limit"));
    });
}

#[test]
fn datagen_makes_rows_and_arrays() {
    let query = "CREATE TABLE t (buyer ROW<name STRING, age INT>, tags ARRAY<INT>) WITH ('connector' = 'datagen',
        'number-of-rows' = '2', 'fields.buyer.name.length' = '4', 'fields.tags.element.min' = '7', 'fields.tags.element.max' = '7');
        SELECT CHAR_LENGTH(buyer.name), tags FROM t";
    check(&[(query, "4 [7, 7, 7]; 4 [7, 7, 7]")]);
}

#[test]
fn a_view_keeps_its_table_beside_a_new_one_of_that_name() {
    let table = |only| {
        format!(
            "CREATE TABLE t (x INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1',
            'fields.x.min' = '{only}', 'fields.x.max' = '{only}');"
        )
    };
    let script = format!(
        "SET 'execution.runtime-mode' = 'streaming'; {} CREATE VIEW v AS SELECT x FROM t; DROP TABLE t; {}
        SELECT SUM(x) FROM (SELECT x FROM v UNION ALL SELECT x FROM t)",
        table(1),
        table(10)
    );
    check(&[(&script, "11")]);
}

#[test]
fn a_random_value_is_drawn_once_for_each_row_and_use() {
    check(&[
        (
            "SELECT COUNT(*) FROM (SELECT ROW_NUMBER() OVER (PARTITION BY RAND_INTEGER(8) ORDER BY x) AS r FROM
            (SELECT 1 AS one) CROSS JOIN UNNEST(SPLIT(REPEAT('a,', 500), ',')) AS t(x)) WHERE r = 1",
            "8",
        ),
        (
            "SET 'execution.runtime-mode' = 'streaming';
            SELECT COUNT(DISTINCT s) FROM (SELECT SUM(RAND()) AS s FROM o UNION ALL SELECT SUM(RAND()) FROM o)",
            "2",
        ),
    ]);
}

#[test]
fn the_last_row_by_processing_time_is_the_last_of_any_number() {
    let last = |rows: usize| {
        format!(
            "CREATE TABLE t (x INT, p AS PROCTIME()) WITH ('connector' = 'datagen', 'fields.x.kind' = 'sequence',
            'fields.x.start' = '1', 'fields.x.end' = '{rows}'); SET 'parallelism.default' = '1';
            SELECT x FROM (SELECT x, ROW_NUMBER() OVER (ORDER BY p DESC) AS r FROM t) WHERE r = 1"
        )
    };
    check(&[(&last(7), "7"), (&last(500), "500")]);
}
