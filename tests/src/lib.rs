//! What the integration tests share. Every wait has a timeout, so that a hang is a failure.

pub mod every_state;
mod heap;
pub mod reference;

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

pub use heap::Weighing;
use nutkin::{Environment, Error, Flow, JobHandle, JobResult, Mode, Record, StreamEnvironment};

/// Far longer than any test needs, even on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// An environment with this parallelism.
pub fn env(parallelism: usize) -> StreamEnvironment {
    StreamEnvironment::new().with_parallelism(parallelism)
}

/// Waits for the end of a job.
pub fn wait(job: &JobHandle) -> Result<JobResult, Error> {
    job.wait_timeout(TIMEOUT).expect("the job hangs")
}

/// Runs a job.
pub fn run(env: &Environment<impl Mode>) -> Result<JobResult, Error> {
    wait(&env.spawn("test")?)
}

/// Runs a job, and gives the records of `stream` in the order of the sink's subtasks.
pub fn collect<T: Record, M: Mode>(
    env: &Environment<M>,
    stream: Flow<T, M>,
) -> Result<Vec<T>, Error> {
    let collected = stream.collect();
    run(env)?;
    collected.into_vec()
}

/// Runs a test whose steps have no timeout of their own.
pub fn within_timeout<R: Send + 'static>(test: impl FnOnce() -> R + Send + 'static) -> R {
    let test = thread::spawn(test);
    eventually("the test ends", || test.is_finished());
    test.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The settings of a property test: seeded, so that a failure repeats, and writing no file.
pub fn property(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: std::env::var("PROPTEST_CASES").map_or(cases, |it| it.parse().unwrap()),
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// `records`, sorted.
pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

/// Waits until `condition` holds.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "still waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Exit {
    /// Whether its exit code was 0.
    pub success: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// Starts a program with all three of its streams piped.
pub fn start(command: &mut Command) -> Child {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    piped.spawn().expect("the program starts")
}

/// Gives a started program `input`, and reads those of its streams that are still open to their end.
pub fn finish(mut child: Child, input: &[u8]) -> Exit {
    fn text(stream: Option<impl Read>) -> String {
        stream
            .map(|stream| std::io::read_to_string(stream).expect("it is text"))
            .unwrap_or_default()
    }
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    thread::scope(|scope| {
        // A program may end without reading its input.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        let (stdout, stderr) = (scope.spawn(|| text(stdout)), scope.spawn(|| text(stderr)));
        let start = Instant::now();
        eventually("the program ends", || {
            if start.elapsed() > TIMEOUT / 2 {
                child.kill().expect("the program can be killed");
            }
            child.try_wait().expect("the program has a status").is_some()
        });
        let success = child.wait().expect("the program has ended").success();
        let [stdout, stderr] = [stdout, stderr].map(|it| it.join().expect("it is read"));
        Exit { success, stdout, stderr }
    })
}

/// Makes the Rust samples of the manual into doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/streams.md")]
#[doc = include_str!("../../docs/partitioners.md")]
#[doc = include_str!("../../docs/time.md")]
#[doc = include_str!("../../docs/state.md")]
#[doc = include_str!("../../docs/checkpoints.md")]
#[doc = include_str!("../../docs/embedding.md")]
#[doc = include_str!("../../docs/reading.md")]
#[doc = include_str!("../../docs/batch.md")]
#[doc = include_str!("../../docs/writing.md")]
#[cfg_attr(feature = "kafka", doc = include_str!("../../docs/kafka.md"))]
struct Manual;
