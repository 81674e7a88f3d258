//! The promises of the writers, one test each.

mod folders;
mod formats;
mod safety;
mod streams;

use std::fs;
use std::path::{Path, PathBuf};

use nutkin::{Destination, Error, JobResult};
use nutkin_tests::{env, run, sorted};

/// All that is under `folder`, hidden or not, in the order of the paths.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = sorted(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect());
    let below = |path: &Path| if path.is_dir() { entries(path) } else { Vec::new() };
    paths.into_iter().flat_map(|path| [vec![path.clone()], below(&path)].concat()).collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_file()).collect()
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// The lines of all the files under `folder`, hidden or not.
fn numbers(folder: &Path) -> Vec<u64> {
    let all: String = files(folder).iter().map(text).collect();
    all.lines().map(|line| line.parse().unwrap()).collect()
}

fn write(range: std::ops::Range<u64>, to: impl Into<Destination<u64>>) -> Result<JobResult, Error> {
    let env = env(2);
    env.from_range(range).write_lines(to);
    run(&env)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, parts: &[&str]) {
    let message = outcome.err().expect("it fails").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
