//! Finds the results of real Flink runs: under `$FLINK_REFERENCE_DIR`, or else in the project's copy.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

fn reference(path: &str) -> PathBuf {
    let own_copy = || Path::new(env!("CARGO_MANIFEST_DIR")).join("flink-reference");
    std::env::var_os("FLINK_REFERENCE_DIR").map_or_else(own_copy, PathBuf::from).join(path)
}

/// The text of a file.
pub fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A value from its JSON.
pub fn parse<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in {json}"))
}

/// The files of `folder` that `is_wanted` by name. There is at least one.
pub fn files(folder: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let folder = reference(folder);
    let entries =
        fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let wanted =
        entries.map(Result::unwrap).filter(|it| is_wanted(&it.file_name().to_string_lossy()));
    let paths = crate::sorted(wanted.map(|entry| entry.path()).collect());
    assert!(!paths.is_empty(), "{} lacks reference files", folder.display());
    paths
}

/// The lines of the files `FOLDER/KIND*.jsonl`. There is at least one.
pub fn cases<T: DeserializeOwned>(folder: &str, kind: &str) -> Vec<T> {
    let paths = files(folder, |name| name.starts_with(kind) && name.ends_with(".jsonl"));
    let text = paths.iter().map(|path| read(path) + "\n").collect::<String>();
    let cases: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).map(parse).collect();
    assert!(!cases.is_empty(), "there are no {kind} cases");
    cases
}
