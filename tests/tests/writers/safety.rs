//! What is in view after a job, whatever becomes of it.

use std::fs;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Barrier};

use nutkin::{Destination, Error, JobHandle};
use nutkin_tests::{env, eventually, run, sorted, wait};
use tempfile::tempdir;

use crate::{assert_fails, entries, files, numbers, text, write};

/// A job that has opened its sink below `root`, and writes what it is sent.
fn running(root: &std::path::Path, to: Destination<u64>) -> (Sender<u64>, JobHandle) {
    let stagings = || {
        let names = fs::read_dir(root).unwrap().map(|it| it.unwrap().file_name());
        names.filter(|name| name.to_str().unwrap().starts_with('.')).count()
    };
    let (before, env, (input, source)) = (stagings(), env(1), mpsc::channel());
    env.from_iter(source).write_lines(to);
    let job = env.spawn("running").unwrap();
    eventually("the sink is open", || stagings() > before);
    (input, job)
}

#[test]
fn ten_rows_are_in_final_files_and_no_temporary_file_remains() {
    for name in ["out", "out.txt", "new/folders/out", "new/folders/out.txt"] {
        let root = tempdir().unwrap();
        write(0..10, root.path().join(name)).unwrap();
        assert_eq!(sorted(numbers(root.path())), Vec::from_iter(0..10));
        assert_eq!(root.path().join(name).is_file(), name.ends_with(".txt"));
        for path in entries(root.path()) {
            assert!(!path.file_name().unwrap().to_str().unwrap().starts_with(['.', '_']));
        }
    }
}

#[test]
fn a_failed_job_leaves_nothing() {
    let root = tempdir().unwrap();
    let env = env(2);
    let numbers = env.from_range(0..1000).try_map(|n| if n == 900 { Err("no") } else { Ok(n) });
    numbers.clone().write_lines(root.path().join("a/b.txt"));
    let folder = Destination::folder(root.path().join("c/d")).roll_at_bytes(500);
    numbers.write_lines(folder.partition_by("odd", |n| n % 2));
    assert_fails(run(&env), &["no"]);
    assert!(entries(root.path()).is_empty());
}

#[test]
fn nothing_is_in_view_before_the_end_and_a_cancel_leaves_nothing() {
    let root = tempdir().unwrap();
    let (input, job) =
        running(root.path(), Destination::folder(root.path().join("out")).roll_at_bytes(1));
    (0..3).for_each(|n| input.send(n).unwrap());
    eventually("parts have rolled", || files(root.path()).len() == 3);
    let reader = env(1);
    assert!(nutkin_tests::collect(&reader, reader.read_lines(root.path())).unwrap().is_empty());
    job.cancel();
    assert!(matches!(wait(&job), Err(Error::Cancelled)));
    assert!(entries(root.path()).is_empty());
}

#[test]
fn existing_data_fails_the_job_and_stays() {
    let root = tempdir().unwrap();
    let file = root.path().join("old.txt");
    fs::write(&file, "7\n").unwrap();
    assert_fails(write(0..u64::MAX, &file), &["old.txt", "already exists", "overwrite"]);
    assert_fails(write(0..u64::MAX, root.path()), &["already has files, such as old.txt"]);
    assert_fails(write(0..1, Destination::folder(&file).overwrite()), &["not a folder"]);
    assert_fails(write(0..1, Destination::file(root.path()).overwrite()), &["not a regular file"]);
    assert_fails(write(0..1, file.join("below.txt")), &["cannot write", "below.txt"]);
    assert_eq!((entries(root.path()), text(&file)), (vec![file], "7\n".to_owned()));
}

#[test]
fn data_that_appears_while_the_job_runs_is_not_replaced() {
    for name in ["out.txt", "out"] {
        let root = tempdir().unwrap();
        let (input, job) = running(root.path(), root.path().join(name).into());
        input.send(1).unwrap();
        write(5..6, root.path().join(name)).unwrap();
        drop(input);
        assert_fails(wait(&job), &[name, "already"]);
        assert_eq!(numbers(root.path()), [5]);
    }
}

#[test]
fn a_job_can_overwrite_what_it_reads() {
    for make in [Destination::file, Destination::folder] {
        let root = tempdir().unwrap();
        let path = root.path().join("data");
        write(0..1000, make(path.clone())).unwrap();
        let env = env(3);
        let next = env.read_lines(&path).try_map(|line| line.parse::<u64>()).map(|n| n + 1);
        next.write_lines(make(path).overwrite());
        run(&env).unwrap();
        assert_eq!(sorted(numbers(root.path())), Vec::from_iter(1..1001));
    }
}

#[test]
fn overwrite_removes_only_parts_and_the_partitions_that_they_leave_empty() {
    let root = tempdir().unwrap();
    let out = root.path();
    write(0..4, Destination::folder(out).partition_by("n", |n: &u64| *n)).unwrap();
    write(100..101, out.join("another")).unwrap();
    fs::write(out.join("part-00000.txt"), "101\n").unwrap();
    fs::write(out.join("n=1/notes.txt"), "102\n").unwrap();
    write(7..8, Destination::folder(out).overwrite()).unwrap();
    assert_eq!(sorted(numbers(out)), [7, 100, 101, 102]);
    assert!(!out.join("n=0").exists());
}

#[test]
fn a_commit_that_fails_halfway_is_taken_back() {
    let root = tempdir().unwrap();
    let out = root.path();
    let partitioned = || Destination::folder(out).partition_by("n", |n: &u64| *n).overwrite();
    write(0..2, partitioned()).unwrap();
    fs::write(out.join("n=4"), "").unwrap();
    let before = entries(out);
    assert_fails(write(0..8, partitioned()), &["cannot write", "n=4"]);
    assert_eq!((entries(out), numbers(out)), (before, vec![0, 1]));
}

/// Runs eight jobs at once, of which job `i` writes the hundred numbers from `100 * i`.
fn race(to: impl Fn() -> Destination<u64>) -> usize {
    let together = Arc::new(Barrier::new(8));
    let jobs = (0..8).map(|job| {
        let (env, together) = (env(1), Arc::clone(&together));
        let numbers = env.from_range(100 * job..100 * (job + 1));
        let numbers = numbers.inspect(move |n| _ = (n % 100 == 99).then(|| together.wait()));
        numbers.write_lines(to());
        env.spawn("racer").unwrap()
    });
    Vec::from_iter(jobs).iter().filter(|job| wait(job).is_ok()).count()
}

#[test]
fn jobs_that_race_for_one_place_never_mix() {
    type Make = fn(std::path::PathBuf) -> Destination<u64>;
    let folder = |path| Destination::folder(path).roll_at_bytes(100);
    let cases: [(Make, usize); 4] = [
        (Destination::file, 1),
        (|path| Destination::file(path).overwrite(), 8),
        (folder, 1),
        (|path| Destination::folder(path).roll_at_bytes(100).overwrite(), 8),
    ];
    for (make, successes) in cases {
        let root = tempdir().unwrap();
        assert_eq!(race(|| make(root.path().join("out"))), successes);
        let numbers = numbers(root.path());
        assert_eq!(numbers, Vec::from_iter(numbers[0]..numbers[0] + 100));
    }
    let root = tempdir().unwrap();
    assert_eq!(race(|| folder(root.path().join("out")).append()), 8);
    assert_eq!(sorted(numbers(root.path())), Vec::from_iter(0..800));
}

#[test]
#[cfg(unix)]
fn overwrite_follows_a_link_and_keeps_a_private_file_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let root = tempdir().unwrap();
    let (file, link) = (root.path().join("file.txt"), root.path().join("link.txt"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    write(1..2, Destination::file(&link).overwrite()).unwrap();
    assert!(link.is_symlink());
    assert_eq!(text(&file), "1\n");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn settings_that_do_not_apply_are_refused() {
    let root = tempdir().unwrap();
    let file = || Destination::file(root.path().join("out.txt"));
    let folder = || Destination::folder(root.path());
    for (to, problem) in [
        (file().append(), "`append` applies only to `Destination::folder`"),
        (file().roll_at_bytes(1), "`roll_at_bytes` applies only"),
        (file().separator(b';'), "only to CSV"),
        (file().compression(nutkin::Compression::Gzip), "must end in `.gz`"),
        (folder().append().overwrite(), "exclude each other"),
        (folder().max_open_files(0), "at least 1"),
        (folder().partition_by("_n", |n: &u64| *n), "partition column"),
        (folder().partition_by("a/b", |n: &u64| *n), "partition column"),
        (Destination::stdout().overwrite(), "only to a file or a folder"),
        ("".into(), "the path is empty"),
    ] {
        let outcome = write(0..1, to);
        assert!(matches!(outcome, Err(Error::Plan(_))));
        assert_fails(outcome, &[problem]);
    }
    let env = env(1);
    env.from_range(0..1).write_lines(file()).parallelism(2);
    assert_fails(run(&env), &["one file takes one subtask"]);
    assert!(entries(root.path()).is_empty());
}
