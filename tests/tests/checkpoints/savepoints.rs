//! Savepoints, and those of earlier releases.

use nutkin_tests::eventually;

use super::*;

const EVENTS: u64 = 600;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("savepoints").join(name)
}

/// Suspends [`every_state`] when it has read about half of its events.
fn save_half_way(site: &Site, input: &Path, parallelism: usize, savepoint: &Path) {
    let (env, job) =
        (site.env(parallelism).with_batch_size(8), Arc::new(OnceLock::<JobHandle>::new()));
    let (is_half_way, share) = (Arc::new(AtomicBool::new(false)), EVENTS / parallelism as u64);
    let (handle, flag) = (Arc::clone(&job), Arc::clone(&is_half_way));
    every_state::build(&env, EVENTS, (input, &site.path("out")), move |index| {
        if index % share == share / 2 {
            flag.store(true, SeqCst);
            eventually("it is suspended", || handle.wait().status() != nutkin::JobStatus::Running);
        }
    });
    let job = job.get_or_init(|| env.spawn("test").unwrap());
    eventually("it is half way", || is_half_way.load(SeqCst));
    suspend(job).unwrap();
    job.savepoint(savepoint).unwrap();
}

fn finish_from(savepoint: &Path, input: &Path, parallelism: usize) -> Vec<String> {
    let site = Site::new();
    let env = env(parallelism).with_checkpoints(site.checkpoints().start_from(savepoint));
    every_state::build(&env, EVENTS, (input, &site.path("out")), drop);
    assert!(run(&env).unwrap().checkpoints.restored_from.is_some());
    site.output()
}

#[test]
fn state_taken_at_parallelism_4_goes_on_at_1_4_and_7() {
    let (site, savepoint) = (Site::new(), "half.savepoint");
    write_input(&site.path("in"), 20);
    save_half_way(&site, &site.path("in"), 4, &site.path(savepoint));
    let (before, expected) = (site.output(), unbroken_run(EVENTS, &site.path("in")));
    assert!(before.len() > 100 && before.len() < expected.len() - 100);
    for parallelism in [1, 4, 7] {
        let after = finish_from(&site.path(savepoint), &site.path("in"), parallelism);
        assert_same_lines(&sorted([before.clone(), after].concat()), &expected);
    }
}

/// The files that it had read are gone, so those of this run are new to it.
#[test]
fn a_savepoint_of_format_1_opens() {
    let site = Site::new();
    write_input(&site.path("in"), 3);
    let before = fs::read_to_string(fixture("format-1.txt")).unwrap();
    let after = finish_from(&fixture("format-1.savepoint"), &site.path("in"), 3);
    let all = sorted(before.lines().map(str::to_owned).chain(after).collect());
    assert_same_lines(&all, &unbroken_run(EVENTS, &site.path("in")));
}

#[test]
#[ignore = "it adds a fixture, which is needed once for each format"]
fn write_the_savepoint_of_a_new_format() {
    let site = Site::new();
    write_input(&site.path("in"), 0);
    save_half_way(&site, &site.path("in"), 2, &fixture("new.savepoint"));
    fs::write(fixture("new.txt"), site.output().join("\n") + "\n").unwrap();
    assert!(fixture("new.savepoint").exists());
}

fn counts(numbers: DataStream<u64>) -> DataStream<u64> {
    numbers.map(|n| (n, 1)).key_by(|it| it.0).sum(|it| &mut it.1).map(|it| it.1)
}

#[test]
fn a_savepoint_of_a_running_job_starts_another_which_then_follows_its_own_folder() {
    let (site, copy) = (Site::new(), Site::new());
    let (first, savepoint) = (site.env(2), site.path("saved/one"));
    let (input, numbers) = first.push_input(8);
    counts(numbers).for_each(drop);
    let job = first.spawn("test").unwrap();
    input.send(7).unwrap();
    input.wait_until_durable().unwrap();
    job.savepoint(&savepoint).unwrap();
    assert_fails(job.savepoint(&savepoint), &["cannot write", "saved/one"]);
    input.send(7).unwrap();
    suspend(&job).unwrap();

    let second = env(3).with_checkpoints(copy.checkpoints().start_from(&savepoint));
    assert_eq!(push_and_suspend(&second, [7], counts).unwrap(), [2]);
    assert_eq!(push_and_suspend(&second, [7], counts).unwrap(), [3]);

    let stray = env(3).with_checkpoints(site.checkpoints().start_from(&savepoint));
    assert_fails(push_and_suspend(&stray, [7], counts), &["do not come from"]);
    fs::remove_file(&savepoint).unwrap();
    assert_eq!(push_and_suspend(&second, [7], counts).unwrap(), [4]);
    let mistyped = env(1).with_checkpoints(copy.checkpoints().start_from(site.path("saved/two")));
    assert_fails(push_and_suspend(&mistyped, [7], counts), &["saved/two cannot be read"]);
    let lost = env(1).with_checkpoints(Site::new().checkpoints().start_from(&savepoint));
    assert_fails(push_and_suspend(&lost, [7], counts), &["saved/one cannot be read"]);
}
