//! Sinks commit with checkpoints.

use std::sync::Mutex;

use nutkin::{BoxError, Context, Restarts, SinkWriter, TwoPhaseSink};

use super::*;

#[test]
fn all_rows_are_final_when_the_job_returns_however_long_the_interval() {
    let site = Site::new();
    let env = site.env(3);
    env.from_range(0..10).write_lines(site.path("out"));
    assert_eq!(run(&env).unwrap().checkpoints.completed, 1);
    assert_eq!((site.numbers(), site.hidden_output()), (Vec::from_iter(0..10), vec![]));
}

#[test]
fn files_come_into_view_with_their_checkpoint_and_no_sooner() {
    let site = Site::new();
    let env = site.env(2);
    let (input, numbers) = env.push_input::<u64>(8);
    numbers.write_lines(Destination::folder(site.path("out")).roll_at_bytes(1));
    let job = env.spawn("test").unwrap();
    input.send_batch(vec![1, 2, 3]).unwrap();
    nutkin_tests::eventually("it is written", || {
        job.metrics().operator("Sink: Text Writer").unwrap().records_in() == 3
    });
    assert_eq!(site.numbers(), [0; 0]);
    job.checkpoint().unwrap();
    assert_eq!(site.numbers(), [1, 2, 3]);
}

#[test]
fn output_that_checkpoints_cannot_add_to_is_refused() {
    let site = Site::new();
    let write = |to: Destination<u64>| {
        let env = site.env(1);
        env.from_range(0..3).write_lines(to);
        run(&env)
    };
    assert_fails(write(site.path("one.txt").into()), &["one.txt", "write to a folder"]);
    assert_fails(write(Destination::folder(site.path("out")).overwrite()), &["cannot replace"]);
    write(site.path("out").into()).unwrap();
    fs::remove_dir_all(site.path("state")).unwrap();
    assert_fails(write(site.path("out").into()), &["already has files"]);
    assert_eq!(site.numbers(), [0, 1, 2]);
}

/// Logs its calls, and fails its first commit half way.
#[derive(Clone, Default)]
struct Flaky(Arc<Mutex<Vec<String>>>);
struct Gather(Vec<u64>);

impl TwoPhaseSink<u64> for Flaky {
    type Transaction = u64;
    type Writer = Gather;

    fn start(&self, _: &Context) -> Result<(), BoxError> {
        self.0.lock().unwrap().push("start".into());
        Ok(())
    }

    fn writer(&self, _: &Context) -> Result<Gather, BoxError> {
        Ok(Gather(Vec::new()))
    }

    fn commit(&self, numbers: Vec<u64>) -> Result<(), BoxError> {
        let mut log = self.0.lock().unwrap();
        log.push(format!("commit {numbers:?}"));
        if log.len() == 2 { Err("the line is down".into()) } else { Ok(()) }
    }
}

impl SinkWriter<u64, u64> for Gather {
    fn write(&mut self, n: u64) -> Result<(), BoxError> {
        self.0.push(n);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Vec<u64>, BoxError> {
        Ok(std::mem::take(&mut self.0))
    }
}

#[test]
fn a_commit_that_fails_is_repeated_before_the_sink_starts_again() {
    let (site, sink) = (Site::new(), Flaky::default());
    let env = env(1)
        .with_checkpoints(site.checkpoints().restarts(Restarts::fixed_delay(1, Duration::ZERO)));
    for _ in 0..2 {
        env.from_range(0..3).add_two_phase_sink(sink.clone());
        run(&env).unwrap();
    }
    assert_eq!(
        *sink.0.lock().unwrap(),
        ["start", "commit [0, 1, 2]", "commit [0, 1, 2]", "start", "start"]
    );
}

#[test]
fn without_checkpoints_all_transactions_are_committed_in_one_call() {
    let (env, sink) = (env(3), Flaky::default());
    env.from_range(0..3).map(|_| 7).add_two_phase_sink(sink.clone());
    assert_fails(run(&env), &["the line is down"]);
    assert_eq!(*sink.0.lock().unwrap(), ["start", "commit [7, 7, 7]"]);
}

#[test]
fn no_checkpoint_covers_records_that_an_output_has_not_handed_over() {
    nutkin_tests::within_timeout(read_an_output_in_three_runs);
}

fn read_an_output_in_three_runs() {
    let site = Site::new();
    let start = || {
        let env = site.env(1);
        (env.from_range(0..500).output(), env.spawn("test").unwrap())
    };
    let (mut output, job) = start();
    assert_eq!(output.next().unwrap().unwrap(), 0);
    drop(output);
    assert_fails(wait(&job), &["has gone away"]);

    let (output, job) = start();
    assert_eq!(output.count(), 500);
    wait(&job).unwrap();
    assert_eq!(start().0.count(), 0);
}

#[test]
fn a_reader_that_goes_away_fails_the_job() {
    let site = Site::new();
    let env = site.env(1);
    env.from_range(0..5).try_for_each(|_| Err(nutkin::ReaderGone));
    assert_fails(run(&env), &["has gone away"]);
}

#[test]
fn starting_from_a_checkpoints_file_commits_nothing_again() {
    let (site, copy) = (Site::new(), Site::new());
    let first = site.env(1);
    first.from_range(0..5).write_lines(site.path("out"));
    let path = run(&first).unwrap().checkpoints.latest.unwrap().path;
    let second = env(1).with_checkpoints(copy.checkpoints().start_from(path));
    second.from_range(0..5).write_lines(copy.path("out"));
    run(&second).unwrap();
    assert_eq!(copy.numbers(), [0; 0]);
}

#[test]
fn dropping_state_does_not_lose_output_that_is_yet_to_be_committed() {
    let site = Site::new();
    let first = site.env(1);
    first.from_range(0..3).add_two_phase_sink(Flaky::default());
    assert_fails(run(&first), &["the line is down"]);
    let without = |uid| {
        let env = env(1).with_checkpoints(site.checkpoints().drop_state(uid));
        env.from_range(0..3).for_each(drop);
        run(&env)
    };
    assert_fails(without("flaky"), &["yet to commit", "flaky/uncommitted"]);
    without("flaky/uncommitted").unwrap();
}

#[test]
fn a_second_writer_leaves_the_first_as_it_is() {
    let site = Site::new();
    for folders in [&["out/a"][..], &["out/b", "out/a"]] {
        let write = |numbers: DataStream<u64>| {
            folders.iter().for_each(|it| _ = numbers.clone().write_lines(site.path(it)));
            numbers
        };
        push_and_suspend(&site.env(1), [1], write).unwrap();
    }
    assert_eq!(site.numbers(), [1, 1, 1]);
}
