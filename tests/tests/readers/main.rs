//! CSV, JSON Lines, compressed files, watched folders and sockets.

mod csv_files;
mod live;

use std::io::Write;
use std::path::PathBuf;

use nutkin::{Error, TextInput};
use nutkin_tests::{collect, env};
use serde::Deserialize;
use tempfile::TempDir;

/// A folder with one file, and that file.
fn file(name: &str, contents: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    (folder, path)
}

/// An error's message from the name of its file on.
fn message(error: Error) -> String {
    error.to_string().rsplit_once("/data").map(|it| format!("data{}", it.1)).unwrap()
}

#[derive(Debug, PartialEq, Deserialize)]
struct Event {
    id: u32,
    note: Option<String>,
}

#[test]
fn json_lines_are_read_once_at_any_parallelism() {
    let text = "\u{feff}{\"id\":1,\"more\":[{}]}\r\n\r\n  \n{\"note\":\"a\\nb\",\"id\":2}";
    let (_folder, path) = file("data.jsonl", text);
    for parallelism in 1..=text.len() {
        let env = env(parallelism);
        let events = collect(&env, env.read_json_lines::<Event>(&path)).unwrap();
        assert_eq!(
            events,
            [Event { id: 1, note: None }, Event { id: 2, note: Some("a\nb".into()) }]
        );
    }
}

#[test]
fn json_that_is_not_lines_or_nests_too_deeply_is_refused() {
    let error = |text: &str| {
        let ((_folder, path), env) = (file("data.json", text), env(1));
        message(collect(&env, env.read_json_lines::<serde_json::Value>(&path)).unwrap_err())
    };
    assert!(
        error("[\n {\"id\": 1}\n]")
            .ends_with("one whole value on each line, and no array around them")
    );
    assert_eq!(
        error(&format!("1\n{}", "[".repeat(1_000_000))),
        "data.json, line 2, column 128: recursion limit exceeded at \"[[[[[[[[[[[[[[[[[[[[\""
    );
    let ((_folder, path), env) = (file("data.json", "[".repeat(127) + &"]".repeat(127)), env(1));
    assert_eq!(collect(&env, env.read_json_lines::<serde_json::Value>(&path)).unwrap().len(), 1);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed_files_of_several_members_mix_with_plain_ones() {
    let rows =
        |ids: std::ops::Range<u32>| String::from_iter(ids.map(|id| format!("{id},\"a\nb\"\n")));
    let (folder, _) = file(
        "a.csv.gz",
        [gzip(&format!("id,note\n{}", rows(0..9000))), gzip(&rows(9000..10_000))].concat(),
    );
    std::fs::write(folder.path().join("b.csv"), format!("id,note\n{}", rows(10_000..10_100)))
        .unwrap();
    let zstd = |text: String| zstd::encode_all(text.as_bytes(), 1).unwrap();
    std::fs::write(
        folder.path().join("c.csv.ZST"),
        [zstd("id,note\n".into()), zstd(rows(10_100..20_000))].concat(),
    )
    .unwrap();
    for parallelism in [1, 2, 7] {
        let env = env(parallelism);
        assert!(
            collect(&env, env.read_csv::<Event>(folder.path()))
                .unwrap()
                .iter()
                .map(|it| it.id)
                .eq(0..20_000)
        );
    }
}

#[test]
fn a_damaged_or_endless_compressed_file_fails_the_job_whatever_the_policy() {
    let whole = gzip(&"line\n".repeat(10_000));
    let error = |name, contents: &[u8]| {
        let ((_folder, path), env) = (file(name, contents), env(2));
        message(
            collect(
                &env,
                env.read_lines(TextInput::from(path).max_line_bytes(1000)).skip_bad_records(),
            )
            .unwrap_err(),
        )
    };
    assert!(error("data.gz", &whole[..whole.len() - 9]).starts_with("data.gz: "));
    assert!(error("data.gz", b"plain text, and no gzip").contains("gzip header"));
    assert!(
        error("data.zst", &zstd::encode_all(&b"line\n"[..], 1).unwrap()[..8])
            .starts_with("data.zst: ")
    );
    assert!(
        error("data.gz", &gzip(&format!("a\n{}", "b".repeat(1 << 20))))
            .starts_with("data.gz, line 2: the line is longer")
    );
}
