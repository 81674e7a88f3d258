//! Sources go on from where they were.

use nutkin::{JobStatus, Restarts, TextInput};
use nutkin_tests::{collect, eventually, property};
use proptest::prelude::*;

use super::*;

fn read_some<T: Record>(
    env: StreamEnvironment,
    records: u64,
    read: impl Fn(&StreamEnvironment) -> DataStream<T>,
) -> Result<Vec<T>, Error> {
    suspend_after(records, env, read, |it| it)
}

/// Reads to the end, in many short runs.
fn read_in_pieces<T: Record + Ord>(
    runs: &[(u64, usize)],
    read: impl Fn(&StreamEnvironment) -> DataStream<T>,
) -> Vec<T> {
    let (site, mut all) = (Site::new(), Vec::new());
    for &(records, parallelism) in runs.iter().chain(&[(u64::MAX, 2), (u64::MAX, 3)]) {
        all.extend(read_some(site.env(parallelism), records, &read).unwrap());
    }
    sorted(all)
}

fn any_runs() -> impl Strategy<Value = Vec<(u64, usize)>> {
    prop::collection::vec((0..6u64, 1..4usize), 1..6)
}

fn whole<T: Record + Ord>(read: impl Fn(&StreamEnvironment) -> DataStream<T>) -> Vec<T> {
    let env = env(1);
    sorted(collect(&env, read(&env)).unwrap())
}

proptest! {
    #![proptest_config(property(40))]

    #[test]
    fn each_line_is_read_once(
        pieces in prop::collection::vec(prop::sample::select(vec![&b"a"[..], b"bc", b"\n", b"\r", b"\r\n", b"\xFF", b"\xEF\xBB\xBF"]), 0..80),
        (is_lossy, is_packed, runs) in (any::<bool>(), any::<bool>(), any_runs()),
    ) {
        let site = Site::new();
        let path = site.path(if is_packed { "in.gz" } else { "in" });
        fs::write(&path, if is_packed { gzip(&pieces.concat()) } else { pieces.concat() }).unwrap();
        let input = if is_lossy { TextInput::from(&path).lossy() } else { path.into() };
        let read = |env: &StreamEnvironment| env.read_lines(input.clone()).skip_bad_records().map(|it| it.to_string());
        prop_assert_eq!(read_in_pieces(&runs, read), whole(read));
    }

    #[test]
    fn each_row_of_csv_is_read_once(
        rows in prop::collection::vec((r"[a,\x22\r\n\x{feff}]{0,4}", r"\n|\r\n|\n\n|\r"), 0..30),
        (is_packed, runs) in (any::<bool>(), any_runs()),
    ) {
        let site = Site::new();
        let rows = rows.iter().enumerate().map(|(n, (text, end))| format!("{n},\"{}\"{end}", text.replace('"', "\"\"")));
        let (path, text) = (site.path(if is_packed { "in.gz" } else { "in" }), "n,text\r\n".to_owned() + &String::from_iter(rows));
        fs::write(&path, if is_packed { gzip(text.as_bytes()) } else { text.into() }).unwrap();
        #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
        struct Row { n: u32, text: String }
        let read = |env: &StreamEnvironment| env.read_csv::<Row>(&path);
        prop_assert_eq!(read_in_pieces(&runs, read), whole(read));
    }

    #[test]
    fn each_index_is_generated_once(count in 0..60u64, runs in any_runs()) {
        prop_assert_eq!(read_in_pieces(&runs, |env| env.from_range(5..5 + count)), Vec::from_iter(5..5 + count));
    }
}

#[test]
fn each_row_of_parquet_is_read_once() {
    let (site, writing) = (Site::new(), env(3));
    writing.generate(60, event).write_parquet(site.path("in"));
    run(&writing).unwrap();
    let read = |env: &StreamEnvironment| {
        env.read_parquet::<every_state::Event>(site.path("in")).map(|it| it.value)
    };
    assert_eq!(read_in_pieces(&[(3, 1), (5, 4), (2, 4), (9, 2)], read), Vec::from_iter(0..60));
}

fn write_numbers(path: PathBuf, numbers: std::ops::Range<u64>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, String::from_iter(numbers.map(|n| format!("{n}\n")))).unwrap();
}

fn numbers_in(
    input: impl Into<TextInput> + Clone,
) -> impl Fn(&StreamEnvironment) -> DataStream<u64> {
    move |env| env.read_lines(input.clone()).try_map(|line| line.parse())
}

#[test]
fn a_file_that_has_changed_or_gone_is_noticed_and_a_new_or_moved_one_is_read() {
    let site = Site::new();
    write_numbers(site.path("in/a"), 0..5);
    write_numbers(site.path("in/b"), 5..100);
    let resume = |folder, records| read_some(site.env(1), records, numbers_in(site.path(folder)));
    let mut all = resume("in", 10).unwrap();

    let b = fs::File::options().write(true).open(site.path("in/b")).unwrap();
    let modified = b.metadata().unwrap().modified().unwrap();
    b.set_modified(modified + HOUR).unwrap();
    assert_fails(resume("in", 0), &["in/b has changed", "Text File Source"]);
    b.set_modified(modified).unwrap();
    fs::rename(site.path("in/b"), site.path("b")).unwrap();
    assert_fails(resume("in", 0), &["in/b is no longer"]);
    fs::rename(site.path("b"), site.path("in/b")).unwrap();

    fs::rename(site.path("in"), site.path("moved")).unwrap();
    fs::remove_file(site.path("moved/a")).unwrap();
    write_numbers(site.path("moved/0"), 100..110);
    all.extend(resume("moved", u64::MAX).unwrap());
    assert_eq!(sorted(all), Vec::from_iter(0..110));

    write_numbers(site.path("moved/0"), 100..111);
    assert_fails(resume("moved", 0), &["moved/0 has changed", r#"drop_state("text-file-source")"#]);
    let forgetting = env(1).with_checkpoints(site.checkpoints().drop_state("text-file-source"));
    assert_eq!(
        read_some(forgetting, u64::MAX, numbers_in(site.path("moved"))).unwrap(),
        Vec::from_iter(100..111)
    );
}

#[test]
fn a_watched_folder_goes_on_with_the_rest_of_its_file_and_those_that_came_meanwhile() {
    let site = Site::new();
    let watch = numbers_in(TextInput::watch(site.path("in"), Duration::from_millis(1)));
    write_numbers(site.path("in/b"), 0..5);
    write_numbers(site.path("in/c"), 5..50);
    let mut all = read_some(site.env(1), 10, &watch).unwrap();
    write_numbers(site.path("in/a"), 50..60);
    write_numbers(site.path("in/.b"), 60..70);
    fs::rename(site.path("in/.b"), site.path("in/b")).unwrap();
    all.extend(read_some(site.env(1), 69 - all.len() as u64, &watch).unwrap());
    write_numbers(site.path("in/d"), 70..71);
    all.extend(read_some(site.env(1), 0, &watch).unwrap());
    assert_eq!(sorted(all), Vec::from_iter(0..71));
}

#[test]
fn a_bad_line_after_a_restore_has_its_number() {
    for name in ["in", "in.gz"] {
        let (site, text) = (Site::new(), "1\r\n".repeat(30) + "x\r\n");
        fs::write(site.path(name), if name == "in" { text.into() } else { gzip(text.as_bytes()) })
            .unwrap();
        read_some(site.env(1), 4, numbers_in(site.path(name))).unwrap();
        assert_fails(read_some(site.env(1), 100, numbers_in(site.path(name))), &["line 31"]);
    }
}

#[test]
fn a_changed_range_or_list_is_refused() {
    let site = Site::new();
    read_some(site.env(1), 2, |env| env.from_range(0..50)).unwrap();
    assert_fails(read_some(site.env(1), 2, |env| env.from_range(0..51)), &["0..50", "0..51"]);
    let site = Site::new();
    read_some(site.env(1), 2, |env| env.from_elements(0..50)).unwrap();
    assert_fails(
        read_some(site.env(1), 2, |env| env.from_elements(0..49)),
        &["50 elements", "49 elements"],
    );
}

#[test]
fn a_source_that_cannot_replay_says_so() {
    let site = Site::new();
    let counted = |env: StreamEnvironment| {
        collect(&env, env.from_iter(0..3).name("numbers").parallelism(1)).map(sorted)
    };
    assert_fails(
        counted(site.env(1)),
        &["`Source: numbers`", "cannot replay", "allow_sources_without_replay"],
    );
    assert!(!site.path("state").exists());
    assert_eq!(
        counted(env(1).with_checkpoints(site.checkpoints().allow_sources_without_replay()))
            .unwrap(),
        [0, 1, 2]
    );

    let restarting =
        env(1).with_checkpoints(site.checkpoints().restarts(Restarts::fixed_delay(1, HOUR)));
    assert_fails(push_and_suspend(&restarting, [1], |it| it), &["Push Input", "cannot restart"]);
}

#[test]
fn a_push_input_tells_which_records_are_durable() {
    let site = Site::new();
    let start = || {
        let env = site.env(2);
        let (input, numbers) = env.push_input::<u64>(4);
        numbers.write_lines(site.path("out"));
        (input, env.spawn("test").unwrap())
    };
    let (input, job) = start();
    assert_eq!(input.wait_until_durable().unwrap(), 0);
    input.send_batch(Vec::from_iter(0..10)).unwrap();
    assert_eq!((input.wait_until_durable().unwrap(), input.durable()), (10, Some(10)));
    input.send(10).unwrap();
    job.cancel();
    assert!(matches!(input.wait_until_durable(), Err(Error::Cancelled)));
    eventually("it ends", || job.status() == JobStatus::Cancelled);

    let (input, job) = start();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let done = runtime.block_on(input.wait_until_durable_async()).unwrap();
    input.send_batch(Vec::from_iter(done..20)).unwrap();
    input.close();
    wait(&job).unwrap();
    assert_eq!((input.wait_until_durable().unwrap(), site.numbers()), (20, Vec::from_iter(0..20)));

    let plain = env(1);
    let (input, numbers) = plain.push_input::<u64>(4);
    numbers.for_each(drop);
    let _job = plain.spawn("test").unwrap();
    assert_fails(input.wait_until_durable(), &["with_checkpoints"]);
}
