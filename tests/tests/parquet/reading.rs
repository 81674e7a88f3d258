//! Files that others wrote.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nutkin::{BatchEnvironment, TimeWindows, WatermarkStrategy};
use nutkin_tests::{collect, env};
use parquet::basic::Compression as Codec;
use parquet::data_type::Int64Type;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{assert_fails, read};

/// Three rows that DuckDB wrote, with the columns `id BIGINT`, `name VARCHAR`, `seen TIMESTAMP`,
/// `seen_utc TIMESTAMPTZ`, `day DATE`, `price DECIMAL(9, 2)`, `tags INTEGER[]`,
/// `point STRUCT(x DOUBLE)` and `gap INTERVAL`.
const DUCKDB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/parquet/duckdb.parquet");

#[derive(Debug, Deserialize, PartialEq)]
struct Id {
    id: i64,
}

/// Writes the column `id`, with a row group for each range.
fn write_groups(path: &Path, codec: Codec, groups: &[Range<i64>]) {
    let schema = Arc::new(parse_message_type("message ids { required int64 id; }").unwrap());
    let properties = Arc::new(WriterProperties::builder().set_compression(codec).build());
    let mut file =
        SerializedFileWriter::new(File::create(path).unwrap(), schema, properties).unwrap();
    for ids in groups {
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int64Type>().write_batch(&Vec::from_iter(ids.clone()), None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    file.close().unwrap();
}

#[test]
fn duckdbs_types_are_read_by_name_and_other_columns_are_left_alone() {
    #[derive(Deserialize, serde::Serialize)]
    struct Row {
        #[serde(alias = "name")]
        who: Option<String>,
        id: u16,
        seen: Option<i64>,
        seen_utc: Option<String>,
        day: Option<String>,
        price: Option<String>,
        tags: Option<Vec<i64>>,
        point: Option<Value>,
        absent: Option<bool>,
    }
    let expected = json!([
        {"who": "Ada", "id": 1, "seen": 1_798_859_045_678_000i64, "seen_utc": "2027-01-02T03:04:05Z",
         "day": "2027-01-02", "price": "12.50", "tags": [1, 2], "point": {"x": 1.5}, "absent": null},
        {"who": null, "id": 2, "seen": null, "seen_utc": null,
         "day": "1969-12-31", "price": "-0.05", "tags": [], "point": null, "absent": null},
        {"who": "Zoë", "id": 300, "seen": 0, "seen_utc": null,
         "day": null, "price": null, "tags": null, "point": {"x": null}, "absent": null},
    ]);
    assert_eq!(json!(read::<Row>(DUCKDB).unwrap()), expected);
}

#[test]
#[expect(dead_code, reason = "no row is ever made")]
fn what_does_not_fit_is_named() {
    #[derive(Deserialize)]
    struct Typo {
        id: i64,
        nmae: String,
    }
    #[derive(Deserialize)]
    struct Unrelated {
        size: Option<i64>,
    }
    #[derive(Deserialize)]
    struct Narrow {
        id: u8,
    }
    #[derive(Deserialize)]
    struct Required {
        name: String,
    }
    assert_fails(read::<Typo>(DUCKDB), &["duckdb.parquet", "no column `nmae`", "id, name, seen"]);
    assert_fails(read::<Unrelated>(DUCKDB), &["duckdb.parquet", "no column `size`"]);
    assert_fails(read::<Narrow>(DUCKDB), &["duckdb.parquet, row 3", "$.id"]);
    assert_fails(read::<Required>(DUCKDB), &["duckdb.parquet, row 2", "$.name"]);
    assert_fails(read::<Value>(DUCKDB), &["duckdb.parquet", "`gap`", "Interval"]);
}

#[test]
fn a_row_that_does_not_fit_follows_the_policy_but_a_missing_column_fails() {
    #[derive(Deserialize)]
    struct Narrow {
        id: u8,
    }
    let env = env(2);
    let rows = env.read_parquet::<Narrow>(DUCKDB);
    let letters = rows.dead_letters::<String>().collect();
    assert_eq!(collect(&env, rows.map(|row| row.id)).unwrap(), [1, 2]);
    let [letter] = &letters.into_vec().unwrap()[..] else { panic!("one row is bad") };
    assert_eq!(
        (&*letter.original, &*letter.position),
        (r#"{"id":300}"#, &*format!("{DUCKDB}, row 3"))
    );

    #[derive(Deserialize)]
    struct Wide {
        id: i64,
        size: i64,
    }
    let rows = env.read_parquet::<Wide>(DUCKDB).skip_bad_records();
    assert_fails(collect(&env, rows.map(|row| row.id + row.size)), &["no column `size`"]);
}

#[test]
fn a_null_list_is_empty_unless_its_field_is_an_option() {
    #[derive(Deserialize)]
    struct Row {
        tags: Vec<i32>,
    }
    let lengths = read::<Row>(DUCKDB).unwrap().into_iter().map(|row| row.tags.len());
    assert_eq!(Vec::from_iter(lengths), [2, 0, 0]);
}

#[test]
fn a_parallel_read_equals_a_sequential_one_with_every_codec() {
    let root = tempdir().unwrap();
    let files = [
        (Codec::SNAPPY, vec![0..1, 1..1, 1..2500]),
        (Codec::GZIP(Default::default()), vec![]),
        (Codec::GZIP(Default::default()), vec![2500..2600, 2600..2700]),
        (Codec::ZSTD(Default::default()), vec![2700..2701, 2701..4000]),
        (Codec::LZ4_RAW, vec![4000..4500, 4500..4900]),
        (Codec::LZ4, vec![4900..4950, 4950..5000]),
    ];
    for (index, (codec, groups)) in files.iter().enumerate() {
        write_groups(&root.path().join(format!("{index}.parquet")), *codec, groups);
    }
    for subtasks in 1..=12 {
        let env = env(subtasks).with_batch_size(subtasks * 7);
        let ids = env.read_parquet::<Id>(root.path()).map(|row| row.id);
        assert!(collect(&env, ids).unwrap().into_iter().eq(0..5000), "{subtasks}");
    }
    let env = BatchEnvironment::new();
    let rows = env.read_parquet::<Id>(root.path().join("[23].parquet"));
    assert_eq!(collect(&env, rows.count()).unwrap(), [1500]);
}

#[test]
fn each_file_has_its_own_watermark() {
    let (root, env) = (tempdir().unwrap(), env(1));
    for (name, start) in [("a", 100_000), ("b", 50_000), ("c", 0)] {
        let groups = [start..start + 25_000, start + 25_000..start + 50_000];
        write_groups(&root.path().join(name), Codec::SNAPPY, &groups);
    }
    let counts = (env.read_parquet::<Id>(root.path()))
        .assign_timestamps(|row| row.id, WatermarkStrategy::ascending())
        .key_by(|_| ())
        .window(TimeWindows::tumbling(Duration::from_secs(10)))
        .count()
        .map(|window| window.value);
    assert_eq!(collect(&env, counts).unwrap(), [10_000; 15]);
}

#[test]
fn a_file_that_is_not_parquet_is_named() {
    let root = tempdir().unwrap();
    let (path, whole) = (root.path().join("bad.parquet"), fs::read(DUCKDB).unwrap());
    for bytes in
        [b"", &b"id,name\n1,Ada\n"[..], &whole[..whole.len() - 1], b"PAR1\xff\xff\xff\x7fPAR1"]
    {
        fs::write(&path, bytes).unwrap();
        assert_fails(read::<Id>(&path), &["cannot start", "bad.parquet", "not Parquet"]);
    }
    assert_fails(read::<Id>(root.path().join("none")), &["cannot read", "none"]);
}
