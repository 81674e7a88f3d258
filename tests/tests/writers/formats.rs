//! The bytes of the text formats.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::read_to_string;

use nutkin::{Compression, Destination, Error, Record};
use nutkin_tests::{collect, env, property, run};
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

use crate::{assert_fails, files, text, write};

#[derive(Deserialize, PartialEq, Serialize)]
struct Row<V> {
    id: u64,
    value: V,
}

fn rows<V>(values: impl IntoIterator<Item = V>) -> Vec<Row<V>> {
    (0..).zip(values).map(|(id, value)| Row { id, value }).collect()
}

fn csv_with<T: Record + Serialize>(
    records: Vec<T>,
    settings: fn(Destination<T>) -> Destination<T>,
) -> Result<String, Error> {
    let (root, env) = (tempdir().unwrap(), env(1));
    let path = root.path().join("out.csv");
    env.from_elements(records).write_csv(settings(Destination::file(&path)));
    run(&env).map(|_| text(path))
}

fn csv<T: Record + Serialize>(records: Vec<T>) -> Result<String, Error> {
    csv_with(records, |it| it)
}

#[test]
fn every_csv_part_has_the_header() {
    let (root, env) = (tempdir().unwrap(), env(2));
    let to = Destination::folder(root.path()).roll_at_bytes(1).separator(b';');
    env.generate(3, |id| Row { id, value: "a,b" }).write_csv(to);
    run(&env).unwrap();
    let parts = Vec::from_iter(files(root.path()).iter().map(text));
    assert_eq!(parts, [0, 1, 2].map(|id| format!("id;value\n{id};a,b\n")));
}

#[test]
fn csv_takes_every_flat_shape() {
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        first: Option<f64>,
        second: bool,
    }
    #[derive(Serialize)]
    struct Flat {
        #[serde(flatten)]
        row: Row<char>,
    }
    let sparse =
        vec![Sparse { first: None, second: true }, Sparse { first: Some(1e21), second: false }];
    assert_eq!(csv(sparse).unwrap(), "first,second\n,true\n1e21,false\n");
    assert_eq!(csv(vec![Flat { row: Row { id: 1, value: 'x' } }]).unwrap(), "id,value\n1,x\n");
    assert_eq!(csv(vec![("a", -1)]).unwrap(), "a,-1\n");
    assert_eq!(csv(vec![None, Some("a")]).unwrap(), "\"\"\na\n");
    assert_eq!(csv(rows([0; 0])).unwrap(), "");
}

#[test]
fn csv_names_what_it_cannot_hold() {
    assert_fails(csv(rows([None, Some(vec![1])])), &["out.csv", "`value` is a list"]);
    assert_fails(csv(rows(rows([1]))), &["`value` is a struct"]);
    let maps = vec![BTreeMap::from([("a", 1)]), BTreeMap::from([("b", 1)])];
    assert_fails(
        csv(maps),
        &[r#"has the columns ["b"], but an earlier one had the columns ["a"]"#],
    );
    assert_fails(csv_with(rows([1]), |it| it.separator(b'"')), &["the separator must be"]);
}

#[test]
fn formulas_stay_text_unless_they_are_kept() {
    let cells = vec!["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "-1.5", "+7", "a=b"];
    let guarded = "'=1+1\n'+A1\n'-2+3\n'@SUM(A1)\n'\t=1\n\"'\r=1\"\n-1.5\n+7\na=b\n";
    assert_eq!(csv(cells.clone()).unwrap(), guarded);
    assert_eq!(csv_with(cells, Destination::keep_formulas).unwrap(), guarded.replace('\'', ""));
    assert_eq!(csv(vec![BTreeMap::from([("=key", 1)])]).unwrap(), "'=key\n1\n");
}

proptest! {
    #![proptest_config(property(64))]

    #[test]
    fn a_csv_parser_reads_back_any_text(
        records in prop::collection::vec(("[a,\"\r\n é=]{0,4}", "[a,\"\r\n]{0,3}"), 0..8),
    ) {
        let written = csv_with(records.clone(), Destination::keep_formulas).unwrap();
        let parser = ::csv::ReaderBuilder::new().has_headers(false).from_reader(written.as_bytes());
        let read: Result<Vec<(String, String)>, _> = parser.into_deserialize().collect();
        prop_assert_eq!(read.unwrap(), records);
    }
}

#[test]
fn the_readers_read_back_what_is_written_even_if_it_is_nothing() {
    for count in [0, 1000] {
        let (root, env) = (tempdir().unwrap(), env(2));
        let row = |id| Row { id, value: format!("\"{id}\",\n") };
        let [csv, json] = ["rows.csv.gz", "rows.jsonl.zst"].map(|name| root.path().join(name));
        env.generate(count, row).parallelism(1).write_csv(&csv);
        env.generate(count, row).parallelism(1).write_json_lines(&json);
        run(&env).unwrap();
        let expected = Vec::from_iter((0..count).map(row));
        assert!(collect(&env, env.read_csv::<Row<String>>(&csv)).unwrap() == expected);
        assert!(collect(&env, env.read_json_lines::<Row<String>>(&json)).unwrap() == expected);
    }
}

#[test]
fn json_lines_hold_nested_values() {
    let (root, env) = (tempdir().unwrap(), env(1));
    env.from_elements(rows([vec!["a\nb"], vec![]])).write_json_lines(root.path().join("o.jsonl"));
    run(&env).unwrap();
    let expected = "{\"id\":0,\"value\":[\"a\\nb\"]}\n{\"id\":1,\"value\":[]}\n";
    assert_eq!(text(root.path().join("o.jsonl")), expected);
}

#[test]
fn text_is_compressed_by_ending_or_by_option() {
    for (ending, compression) in [("gz", Compression::Gzip), ("zst", Compression::Zstd)] {
        let unpack = |path: &std::path::PathBuf| {
            assert!(path.to_str().unwrap().ends_with(&format!(".txt.{ending}")));
            let file = File::open(path).unwrap();
            match compression {
                Compression::Gzip => read_to_string(flate2::read::GzDecoder::new(file)).unwrap(),
                _ => read_to_string(zstd::Decoder::new(file).unwrap()).unwrap(),
            }
        };
        let root = tempdir().unwrap();
        let [empty, one] =
            ["empty", "one"].map(|it| root.path().join(format!("{it}.txt.{ending}")));
        let parts = root.path().join("parts");
        write(0..0, &empty).unwrap();
        write(7..8, &one).unwrap();
        write(0..100_000, Destination::folder(&parts).compression(compression)).unwrap();
        assert_eq!([unpack(&empty), unpack(&one)], ["", "7\n"]);
        let all: String = files(&parts).iter().map(unpack).collect();
        assert!(all.lines().map(|it| it.parse::<u64>().unwrap()).eq(0..100_000));
    }
}
