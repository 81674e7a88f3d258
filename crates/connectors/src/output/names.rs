//! The names of part files and partitions: how they are made, and known again.

use std::ffi::OsStr;
use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

const RUN_DIGITS: usize = 20;

/// Tells one run of a sink from all others. Later runs sort later.
pub(super) fn new_run() -> String {
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    format!("{micros:013x}{:07x}", fastrand::u32(..1 << 28))
}

pub(super) fn part(run: &str, subtask: usize, number: usize, ending: &str) -> String {
    format!("part-{run}-{subtask:05}-{number:06}.{ending}")
}

/// Whether [`part`] could have made this name. It is strict, because such files may be deleted.
pub(super) fn is_part(name: &OsStr) -> bool {
    let Some((stem, ending)) = name.to_str().and_then(|it| it.split_once('.')) else {
        return false;
    };
    let ["part", run, subtask, number] = stem.split('-').collect::<Vec<_>>()[..] else {
        return false;
    };
    let format = ending.strip_suffix(".gz").or(ending.strip_suffix(".zst")).unwrap_or(ending);
    run.len() == RUN_DIGITS
        && run.bytes().all(|it| it.is_ascii_hexdigit())
        && [subtask, number].iter().all(|it| it.parse::<u64>().is_ok())
        && ["txt", "csv", "jsonl", "parquet"].contains(&format)
}

/// A partition's name starts with its column, so a valid column keeps it from being hidden or `..`.
pub(super) fn is_column(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && utf8_percent_encode(name, ESCAPED).eq([name])
}

pub(super) fn is_partition(name: &OsStr) -> bool {
    name.to_str().and_then(|it| it.split_once('=')).is_some_and(|(column, _)| is_column(column))
}

pub(super) fn push_escaped(name: &mut String, value: &str) {
    name.extend(utf8_percent_encode(value, ESCAPED));
}
