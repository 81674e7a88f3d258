//! Damage anywhere in a Parquet file is harmless or named, and never costs much memory. The test is
//! alone in its process, because it weighs the heap.

use nutkin_tests::{Weighing, collect, env};
use serde_json::Value;

#[global_allocator]
static HEAP: Weighing = Weighing::new();

#[derive(serde::Deserialize)]
#[expect(dead_code, reason = "the fields only choose the columns")]
struct Row {
    id: Value,
    name: Value,
    price: Option<Value>,
    tags: Option<Value>,
    point: Option<Value>,
}

#[test]
fn damage_is_named_and_causes_no_huge_allocation() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("damaged.parquet");
    // Repeated values get dictionary pages, which the other file lacks.
    let writing = env(1);
    let row = serde_json::json!({"id": 1, "name": "Ada"});
    writing.from_elements(vec![row; 20]).write_parquet(&path);
    nutkin_tests::run(&writing).unwrap();

    for whole in [std::fs::read(&path).unwrap(), include_bytes!("parquet/duckdb.parquet").into()] {
        for at in 0..whole.len() {
            let (before, after) = (&whole[..at], &whole[at + 1..]);
            // A number of about 2^30, as Thrift writes it, over other bytes and in place of one.
            let huge = [0xfe, 0xff, 0xff, 0xff, 0x07];
            for damaged in [
                [before, &[!whole[at]], after].concat(),
                [before, &huge, after.get(4..).unwrap_or_default()].concat(),
                [before, &huge, after].concat(),
            ] {
                std::fs::write(&path, damaged).unwrap();
                let peak = HEAP.peak_during(|| {
                    let env = env(1);
                    if let Err(error) = collect(&env, env.read_parquet::<Row>(&path)) {
                        assert!(error.to_string().contains("damaged.parquet"), "{at}: {error}");
                    }
                });
                assert!(peak < 32 << 20, "{peak} bytes for damage at byte {at}");
            }
        }
    }
}
