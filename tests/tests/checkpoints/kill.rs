//! A real process is killed again and again. `KILL_ROUNDS=1000` makes the test longer.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

use nutkin_tests::{TIMEOUT, finish, start};

use super::*;

const EVENTS: u64 = 1500;

/// What the job was doing, as its folder shows.
fn phase(site: &Site) -> &'static str {
    match fs::read_to_string(site.path("state/lock")).unwrap_or_default() {
        _ if site.path("state/.unfinished").exists() => "writing a checkpoint",
        note if note.contains("stored") => "committing",
        note if note.is_empty() => "before its first checkpoint",
        _ => "between checkpoints",
    }
}

/// Runs the job, and kills it unless it succeeds first.
fn run_and_kill(
    site: &Site,
    input: &Path,
    rng: &mut fastrand::Rng,
    kills: bool,
) -> Option<&'static str> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_checkpointed_job"));
    command.arg(EVENTS.to_string()).arg(rng.usize(1..=7).to_string()).arg(input).arg(site.path(""));
    let (mut child, started) = (start(&mut command), Instant::now());
    let (delay, aim) = (
        Duration::from_micros(rng.u64(..150_000)),
        rng.choice([None, Some("writing a checkpoint"), Some("committing")]).flatten(),
    );
    while kills && child.try_wait().unwrap().is_none() {
        assert!(started.elapsed() < TIMEOUT, "the job hangs");
        if started.elapsed() > delay && aim.is_none_or(|aim| aim == phase(site)) {
            child.kill().unwrap();
            let exit = finish(child, b"");
            assert_eq!(exit.stderr, "");
            return (!exit.success).then(|| phase(site));
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    let exit = finish(child, b"");
    assert!(exit.success, "{exit:?}");
    None
}

#[test]
fn a_job_that_is_killed_and_rescaled_commits_what_an_unbroken_one_does() {
    let input = Site::new();
    write_input(&input.path(""), 300);
    let (expected, mut kills) = (unbroken_run(EVENTS, &input.path("")), BTreeMap::<_, u64>::new());
    assert!(expected.len() > 5 * EVENTS as usize);
    for round in 0..std::env::var("KILL_ROUNDS").map_or(6, |it| it.parse().unwrap()) {
        let (site, mut rng) = (Site::new(), fastrand::Rng::with_seed(round));
        for phase in (0..).map_while(|run| run_and_kill(&site, &input.path(""), &mut rng, run < 8))
        {
            *kills.entry(phase).or_default() += 1;
        }
        println!("round {round}, kills so far: {kills:?}");
        assert_same_lines(&site.output(), &expected);
        assert_eq!(site.hidden_output(), [] as [PathBuf; 0]);
    }
    assert!(!kills.is_empty());
}
