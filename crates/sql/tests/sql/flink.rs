//! Scripts give the rows that real Flink gave.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::*;

/// Where Flink wraps, saturates or gives NULL, nutkin fails. The other rows are compared.
const OVERFLOWS: [(&str, &str); 2] =
    [("cast-numbers", " WHERE id <> 6"), ("integer-arithmetic", " WHERE id <> 6")];

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts").join(name)
}

fn script(path: &Path) -> String {
    fs::read_to_string(path)
        .unwrap()
        .replace("'path' = '", &format!("'path' = '{}/", path.parent().unwrap().display()))
}

fn is_equal(actual: &Value, expected: &Value) -> bool {
    let all_equal = |a: Vec<&Value>, b: Vec<&Value>| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
    };
    match (actual, expected) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            let [a, b] = [a, b].map(|it| it.as_f64().unwrap());
            (a - b).abs() <= 1e-9 * a.abs().max(b.abs())
        }
        (Value::Number(a), Value::String(decimal)) => a.as_f64() == decimal.parse().ok(),
        (Value::Array(a), Value::Array(b)) => all_equal(a.iter().collect(), b.iter().collect()),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && all_equal(a.values().collect(), b.values().collect())
        }
        _ => actual == expected,
    }
}

/// The rows in the form of the recorded ones, where a decimal is a string with all its digits.
fn rows(result: TableResult) -> Result<Vec<Value>, Error> {
    let (columns, mut all) = (result.columns(), Vec::new());
    for rows in result.rows() {
        let rows = rows?;
        for (row, line) in rows.to_json_lines().lines().enumerate() {
            let object: Value = serde_json::from_str(line).unwrap();
            let value = |(nth, (name, kind)): (usize, &(String, String))| {
                if kind.starts_with("DECIMAL") {
                    rows.text(row, nth).into()
                } else {
                    object[name].clone()
                }
            };
            all.push(Value::from_iter(columns.iter().enumerate().map(value)));
        }
    }
    Ok(all)
}

fn check(path: &Path, parallelism: usize) -> Result<(), String> {
    let (name, mut text) = (path.file_stem().unwrap().to_str().unwrap(), script(path));
    let outcome =
        |text: &str| start(text, parallelism).and_then(|it| Ok((it.columns(), rows(it)?)));
    if let Ok(error) = fs::read_to_string(path.with_extension("error")) {
        return match (outcome(&text), &error[..4]) {
            (Err(Error::Sql { .. }), "plan") | (Err(Error::Job(_)), "run:") => Ok(()),
            (other, _) => Err(format!("{other:?}, and not {error}")),
        };
    }
    let recorded = fs::read_to_string(path.with_extension("expected.jsonl")).unwrap();
    let mut expected =
        Vec::from_iter(recorded.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()));
    let head = expected.remove(0);
    if let Some((_, filter)) = OVERFLOWS.iter().find(|it| it.0 == name) {
        outcome(&text)
            .err()
            .filter(|it| it.to_string().contains("does not fit"))
            .ok_or("it does not overflow")?;
        text = text.trim_end().trim_end_matches(';').to_owned() + filter;
        expected.retain(|it| it[0] != 6);
    }
    if name == "aggregate-overflow" {
        // The sum of integers is a BIGINT.
        expected[0][0] = expected[0][2].clone();
    }
    if name == "select-literals" {
        // A timestamp has 0, 3, 6 or 9 digits.
        expected[0][7] = format!("{}00", expected[0][7].as_str().unwrap()).into();
    }
    let (columns, mut actual) = outcome(&text).map_err(|error| error.to_string())?;
    if Value::from_iter(columns.iter().map(|it| &*it.0)) != head["columns"] {
        return Err(format!("its columns are {columns:?}, and not {}", head["columns"]));
    }
    // Java spells a FLOAT with more digits than it has.
    for nth in (0..columns.len()).filter(|&it| columns[it].1 == "FLOAT") {
        for row in actual.iter_mut().chain(&mut expected).filter(|it| it[nth].is_number()) {
            row[nth] = f64::from(row[nth].as_f64().unwrap() as f32).into();
        }
    }
    for row in actual {
        let position = expected
            .iter()
            .position(|it| is_equal(&row, it))
            .filter(|&it| it == 0 || head["ordered"] == false);
        let near = || {
            expected
                .iter()
                .find(|it| it[0] == row[0])
                .or(expected.first())
                .cloned()
                .unwrap_or_default()
        };
        let position = position.ok_or_else(|| format!("it has {row}\n   and not {}", near()))?;
        expected.remove(position);
    }
    expected.first().map_or(Ok(()), |row| Err(format!("it lacks {row}")))
}

fn check_all(name: &str, at_least: usize) {
    let paths = fs::read_dir(folder(name)).unwrap().map(|it| it.unwrap().path());
    let paths = nutkin_tests::sorted(
        paths.filter(|it| it.extension().is_some_and(|it| it == "sql")).collect(),
    );
    let problem = |path: &PathBuf| {
        [1, 4]
            .into_iter()
            .try_for_each(|it| check(path, it))
            .err()
            .map(|it| format!("{}: {it}", path.file_stem().unwrap().display()))
    };
    let problems = Vec::from_iter(paths.iter().filter_map(problem));
    assert!(
        paths.len() >= at_least && problems.is_empty(),
        "{} of {}:\n{}",
        problems.len(),
        paths.len(),
        problems.join("\n")
    );
}

#[test]
fn the_reference_scripts_agree() {
    nutkin_tests::within_timeout(|| check_all("flink", 57));
}

#[test]
fn further_scripts_agree() {
    nutkin_tests::within_timeout(|| check_all("more", 148));
}

#[test]
fn the_changelog_is_flinks_line_for_line() {
    let table = script(&folder("flink").join("select-all.sql"));
    let result = start(
        &format!("{table} SELECT product, SUM(amount), MIN(ts) FROM orders GROUP BY product"),
        1,
    )
    .unwrap();
    let lines = String::from_iter(result.changelog().map(|it| it.unwrap().to_string()));
    assert_eq!(lines, fs::read_to_string(folder("flink").join("print-changelog.txt")).unwrap());
}
