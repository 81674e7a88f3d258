//! Ending a job's input from outside.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use nutkin::{DataStream, Error, JobStatus, TimeWindows, WatermarkStrategy};
use nutkin_tests::{env, eventually, wait};

/// Counts in windows that no watermark ever completes.
fn windowed(numbers: DataStream<u64>) -> nutkin::Collected<u64> {
    let timed = numbers.assign_timestamps(|_| 0, WatermarkStrategy::ascending());
    timed
        .key_by(|n| n % 7)
        .window(TimeWindows::tumbling(Duration::from_secs(1)))
        .count()
        .map(|it| it.value)
        .collect()
}

#[test]
fn each_accepted_record_is_processed_windows_fire_and_sinks_commit() {
    let env = env(3);
    let (input, pushed) = env.push_input(1000);
    let taken = Arc::new(AtomicU64::new(0));
    let counter = Arc::clone(&taken);
    let iterated = env.from_iter((0..).inspect(move |_| _ = counter.fetch_add(1, SeqCst)));
    let counts = [pushed, iterated, env.from_range(0..u64::MAX)].map(windowed);
    let job = env.spawn("endless").unwrap();
    let producer =
        thread::spawn(move || (0..).take_while(|&n| input.send(n).is_ok()).count() as u64);

    let sources = || {
        job.metrics()
            .operators
            .into_iter()
            .filter(|it| it.name.starts_with("Source"))
            .map(|it| it.records_out())
    };
    eventually("all three are busy", || sources().all(|records| records > 10_000));
    assert_eq!(job.status(), JobStatus::Running);
    job.drain();
    assert!(matches!(job.status(), JobStatus::Draining | JobStatus::Finished));
    wait(&job).unwrap();

    let totals = counts.map(|it| it.into_vec().unwrap().iter().sum::<u64>());
    assert!(sources().eq(totals));
    assert_eq!(totals[0], producer.join().unwrap());
    // A call of the iterator may have been under way.
    assert!(taken.load(SeqCst) - totals[1] <= 1);
}

#[test]
fn a_drain_does_not_wait_for_a_blocked_iterator() {
    let (env, (_open, silent)) = (env(2), mpsc::channel());
    let counts = windowed(env.from_iter(silent));
    let job = env.spawn("silent").unwrap();
    job.drain();
    wait(&job).unwrap();
    assert!(counts.into_vec().unwrap().is_empty());
}

#[test]
fn the_status_tells_how_a_job_has_ended_and_a_cancel_overrides_a_drain() {
    let env = env(1);
    let (release, gate) = mpsc::channel::<()>();
    let gate = Arc::new(std::sync::Mutex::new(gate));
    env.from_elements([1]).for_each(move |_| _ = gate.lock().unwrap().recv());
    let job = env.spawn("gated").unwrap();
    eventually("the sink is at work", || {
        job.metrics().operators[1].subtasks[0].busy > Duration::from_millis(5)
    });
    job.drain();
    assert_eq!(job.status(), JobStatus::Draining);
    job.cancel();
    assert_eq!(job.status(), JobStatus::Stopping);
    drop(release);
    assert!(matches!((wait(&job), job.status()), (Err(Error::Cancelled), JobStatus::Cancelled)));

    env.from_elements([1]).try_for_each(|_| Err("no"));
    let job = env.spawn("failing").unwrap();
    assert!(wait(&job).is_err() && job.status() == JobStatus::Failed);
}

#[test]
fn a_job_that_is_drained_in_mid_file_does_not_overwrite() {
    let (folder, env, text) = (tempfile::tempdir().unwrap(), env(1), "line\n".repeat(100_000));
    let path = folder.path().join("lines.txt");
    std::fs::write(&path, &text).unwrap();
    let lines = env.read_lines(&path).inspect(|_| thread::sleep(Duration::from_millis(1)));
    lines.write_lines(nutkin::Destination::file(&path).overwrite());
    let job = env.spawn("in place").unwrap();
    eventually("it has begun", || job.metrics().operators[0].records_out() > 0);
    job.drain();
    assert!(wait(&job).unwrap_err().to_string().ends_with("replaces nothing"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
}
