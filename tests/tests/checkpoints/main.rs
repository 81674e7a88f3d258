//! The promises of checkpoints, one test each.

mod faults;
mod inputs;
mod kill;
mod lifecycle;
mod outputs;
mod savepoints;
mod time;
mod upgrades;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nutkin::plan::OperatorKind;
use nutkin::{Checkpoints, DataStream, Destination, Error, JobHandle, Record, StreamEnvironment};
use nutkin_tests::every_state::{self, event};
use nutkin_tests::{env, run, sorted, wait};
use tempfile::TempDir;

const HOUR: Duration = Duration::from_hours(1);

/// A folder for the checkpoints, the input and the output of one job.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Checkpoints that are taken only on request and at the end.
    fn checkpoints(&self) -> Checkpoints {
        Checkpoints::in_folder(self.path("state")).every(HOUR)
    }

    fn env(&self, parallelism: usize) -> StreamEnvironment {
        env(parallelism).with_checkpoints(self.checkpoints())
    }

    /// The committed lines, sorted.
    fn output(&self) -> Vec<String> {
        let is_visible =
            |it: &walkdir::DirEntry| !it.file_name().to_string_lossy().starts_with('.');
        let entries =
            walkdir::WalkDir::new(self.path("out")).into_iter().filter_entry(is_visible).flatten();
        let text: String = entries
            .filter(|it| it.path().is_file())
            .map(|it| fs::read_to_string(it.path()).unwrap())
            .collect();
        sorted(text.lines().map(str::to_owned).collect())
    }

    fn numbers(&self) -> Vec<u64> {
        sorted(self.output().iter().map(|it| it.parse().unwrap()).collect())
    }

    fn hidden_output(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path("out")).into_iter().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with('.'))
            .map(|it| it.into_path())
            .collect()
    }
}

fn suspend(job: &JobHandle) -> Result<(), Error> {
    job.suspend()?;
    wait(job).map(drop)
}

/// Pushes `records` through what `build` makes of them, suspends the job, and gives its results, sorted.
fn push_and_suspend<T: Record, U: Record + Ord>(
    env: &StreamEnvironment,
    records: impl IntoIterator<Item = T>,
    build: impl FnOnce(DataStream<T>) -> DataStream<U>,
) -> Result<Vec<U>, Error> {
    let (input, stream) = env.push_input(1 << 20);
    let results = build(stream).collect();
    assert!(input.send_batch(Vec::from_iter(records)).is_ok());
    suspend(&env.spawn("test")?)?;
    results.into_vec().map(sorted)
}

/// Suspends the job soon after it has read more than this many records, and gives what `build` makes of them.
fn suspend_after<T: Record, U: Record>(
    records: u64,
    env: StreamEnvironment,
    read: impl Fn(&StreamEnvironment) -> DataStream<T>,
    build: impl FnOnce(DataStream<T>) -> DataStream<U>,
) -> Result<Vec<U>, Error> {
    let (env, job) = (env.with_batch_size(2), Arc::new(OnceLock::<JobHandle>::new()));
    let (handle, seen) = (Arc::downgrade(&job), AtomicU64::new(0));
    let source = read(&env);
    let parallelism =
        env.plan().operators().any(|it| it.1.kind == OperatorKind::SerialSource).then_some(1);
    let counted = source.inspect(move |_| {
        if seen.fetch_add(1, SeqCst) >= records {
            handle.upgrade().unwrap().wait().suspend().unwrap();
        }
    });
    let results = build(counted.parallelism(parallelism.unwrap_or(env.parallelism()))).collect();
    _ = job.set(env.spawn("test")?);
    wait(job.wait())?;
    results.into_vec()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T, Error>, parts: &[&str]) {
    let message = outcome.err().expect("it fails").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// Makes the files that [`every_state`] reads, with this many records in each.
fn write_input(folder: &Path, records: u64) {
    fs::create_dir_all(folder).unwrap();
    let text = |name: &str| String::from_iter((0..records).map(|n| format!("{name} {n}\r\n")));
    fs::write(folder.join("a.txt"), text("a")).unwrap();
    fs::write(folder.join("b.txt.gz"), gzip(text("b").as_bytes())).unwrap();
    let rows = (0..records).map(|n| format!("\"two\r\nlines\",{n},{n}\r\n"));
    fs::write(folder.join("c.csv"), "key,time,value\r\n".to_owned() + &String::from_iter(rows))
        .unwrap();
    let env = env(1);
    env.generate(records, event).write_parquet(Destination::file(folder.join("d.parquet")));
    run(&env).unwrap();
}

/// The lines of [`every_state`] without checkpoints.
fn unbroken_run(events: u64, input: &Path) -> Vec<String> {
    let (site, env) = (Site::new(), env(2));
    every_state::build(&env, events, (input, &site.path("out")), drop);
    run(&env).unwrap();
    site.output()
}

#[track_caller]
fn assert_same_lines(actual: &[String], expected: &[String]) {
    let difference = actual.iter().zip(expected).find(|(a, b)| a != b);
    assert!(
        actual == expected,
        "{} lines and not {}, first {difference:?}",
        actual.len(),
        expected.len()
    );
}
