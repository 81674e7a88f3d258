//! Files that nutkin writes.

use std::collections::BTreeMap;
use std::fs::{self, File};

use nutkin::{Compression, Destination};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{assert_fails, read, write};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Row {
    id: u64,
    name: Option<String>,
    size: Size,
    tags: Vec<f64>,
    pair: (i8, bool),
    counts: BTreeMap<String, u32>,
}

fn rows(count: u64) -> Vec<Row> {
    let row = |id| Row {
        id,
        name: (id > 2000).then(|| format!("row {id}")),
        size: if id % 2 == 0 { Size::Small } else { Size::Large },
        tags: vec![0.5; id as usize % 3],
        pair: (-1, true),
        counts: [(format!("key {}", id % 5), 1)].into(),
    };
    (0..count).map(row).collect()
}

#[test]
fn records_come_back_from_a_file_and_from_rolled_parts() {
    let root = tempdir().unwrap();
    let (file, parts) = (root.path().join("rows.parquet"), root.path().join("parts"));
    write(rows(3000), &file).unwrap();
    write(rows(3000), Destination::folder(&parts).roll_at_bytes(1)).unwrap();
    assert!(read::<Row>(file).unwrap() == rows(3000));
    assert!(read::<Row>(&parts).unwrap() == rows(3000));
    assert_eq!(fs::read_dir(parts).unwrap().count(), 3);
}

#[test]
fn a_file_without_records_has_its_columns_and_a_tuple_goes_by_position() {
    let root = tempdir().unwrap();
    let [empty, pairs] = ["empty.parquet", "pairs.parquet"].map(|it| root.path().join(it));
    write(rows(0), &empty).unwrap();
    assert_eq!(read::<Row>(&empty).unwrap(), []);
    let file = SerializedFileReader::new(File::open(empty).unwrap()).unwrap();
    assert_eq!(file.metadata().file_metadata().schema().get_fields().len(), 6);
    write([("to".to_owned(), 2)], &pairs).unwrap();
    assert_eq!(read::<(String, i32)>(pairs).unwrap(), [("to".to_owned(), 2)]);
}

#[test]
fn compression_is_the_codec_of_the_columns() {
    let root = tempdir().unwrap();
    for (compression, codec) in [(Compression::Gzip, "GZIP"), (Compression::Zstd, "ZSTD")] {
        let path = root.path().join(codec);
        write(rows(1), Destination::file(&path).compression(compression)).unwrap();
        let file = SerializedFileReader::new(File::open(path).unwrap()).unwrap();
        assert!(format!("{:?}", file.metadata().row_group(0).column(0)).contains(codec));
    }
    assert_fails(write(rows(1), root.path().join("a.parquet.gz")), &["compresses its columns"]);
    assert_fails(write(rows(1), Destination::stdout()), &["only to a file or a folder"]);
}

#[test]
fn the_first_records_tell_the_columns_where_the_type_does_not() {
    let root = tempdir().unwrap();
    let path = root.path().join("values.parquet");
    let mut values = vec![json!({"id": 1, "at": {"x": 0.5}}); 2000];
    values.push(json!({"id": null, "at": {"x": null}}));
    write(values.clone(), &path).unwrap();
    assert!(read::<Value>(&path).unwrap() == values);

    let again = || Destination::file(&path).overwrite();
    values.push(json!({"id": 1, "at": {"x": 0.5, "y": 2}}));
    assert_fails(write(values, again()), &["values.parquet", "`y` has no column"]);
    assert_fails(write([Value::Null; 0], again()), &["no records"]);
}

#[test]
fn what_parquet_cannot_hold_is_named() {
    #[derive(Deserialize, Serialize)]
    struct Outcome {
        result: Result<u8, String>,
    }
    let root = tempdir().unwrap();
    let path = root.path().join("out.parquet");
    assert_fails(write([Outcome { result: Ok(1) }], &path), &["`result` has an enum with data"]);
    assert_fails(write([1u8], &path), &["out.parquet", "write a struct"]);
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}
