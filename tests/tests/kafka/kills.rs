//! A copy from one topic to another, in a process that is killed again and again.

use std::process::Command;
use std::time::Duration;

use nutkin::{Checkpoints, KafkaOutput, KafkaRecord};
use nutkin_tests::{env, eventually, run};
use tempfile::tempdir;

use crate::real_broker::existing;
use crate::topic::{Topic, all, mock};

/// The mock forgets markers and shows aborted records, so it can repeat some.
#[test]
fn a_killed_copy_in_transactions_loses_nothing() {
    let (cluster, from) = mock(4);
    cluster.create_topic("copy", 3, 1).unwrap();
    let to = Topic { name: "copy".into(), partitions: 3, ..from.clone() };
    copy_with_kills(|output| output, || (from, to));
}

/// Checks that nothing is lost, and gives the number of repeated records.
///
/// The test runs itself as the process to kill, with the job's settings in `NUTKIN_KAFKA_COPY`.
pub fn copy_with_kills(
    guarantee: fn(KafkaOutput) -> KafkaOutput,
    topics: impl FnOnce() -> (Topic, Topic),
) -> u64 {
    const COUNT: u64 = 20_000;
    if let Ok(settings) = std::env::var("NUTKIN_KAFKA_COPY") {
        let [from, to, parallelism, folder] = settings.splitn(4, ' ').collect::<Vec<_>>()[..]
        else {
            panic!("{settings}")
        };
        let checkpoints =
            Checkpoints::in_folder(folder).every(Duration::from_millis(20)).keep(1000);
        let env =
            env(parallelism.parse().unwrap()).with_checkpoints(checkpoints).with_batch_size(16);
        let output = existing(to.into(), 0).output();
        env.read_kafka(existing(from.into(), 0).input().bounded())
            .inspect(|_| std::thread::sleep(Duration::from_millis(1)))
            .write_kafka(guarantee(output), KafkaRecord::from);
        run(&env).unwrap();
        return 0;
    }
    let ((from, to), folder) = (topics(), tempdir().unwrap());
    from.fill(0..COUNT);
    let start = |parallelism: u64| {
        let settings =
            format!("{} {} {parallelism} {}", from.name, to.name, folder.path().display());
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
        let properties = from.properties.iter().map(|(name, value)| format!(" {name}={value}"));
        command.env("NUTKIN_KAFKA", from.brokers.clone() + &String::from_iter(properties));
        nutkin_tests::start(command.env("NUTKIN_KAFKA_COPY", settings))
    };
    let files = || folder.path().read_dir().unwrap().count();
    for round in 0..10 {
        let (before, mut child) = (files(), start(round % 3 + 1));
        eventually("it has stored checkpoints", || {
            files() >= before + 4 || child.try_wait().unwrap().is_some()
        });
        // From just after a checkpoint is stored until after its commit.
        std::thread::sleep(Duration::from_millis(round * round));
        child.kill().unwrap();
        let exit = nutkin_tests::finish(child, b"");
        assert!(!exit.stdout.contains("test result"), "it was not killed: {exit:?}");
    }
    let exit = nutkin_tests::finish(start(4), b"");
    assert!(exit.success, "{exit:?}");
    let mut copied = to.contents();
    let with_repeats = copied.len() as u64;
    copied.dedup();
    assert!(copied == all(0..COUNT), "{} of {COUNT} numbers came", copied.len());
    with_repeats - COUNT
}
