//! How records are spread over the files of a folder.

use std::time::Duration;

use nutkin::{BatchEnvironment, Destination};
use nutkin_tests::{env, run, sorted};
use tempfile::tempdir;

use crate::{assert_fails, entries, files, numbers, write};

#[test]
fn parts_roll_by_size_and_their_names_keep_the_order() {
    let root = tempdir().unwrap();
    write(100..400, Destination::folder(root.path()).roll_at_bytes(40)).unwrap();
    assert_eq!(files(root.path()).len(), 30);
    assert_eq!(numbers(root.path()), Vec::from_iter(100..400));
}

#[test]
fn parts_roll_by_age() {
    for (age, parts) in [(Duration::from_millis(1), 3), (Duration::from_secs(3600), 1)] {
        let (root, env) = (tempdir().unwrap(), env(1));
        env.from_range(0..3).write_lines(
            Destination::folder(root.path()).roll_at_age(age).partition_by("all", |_| {
                std::thread::sleep(Duration::from_millis(2));
                "records"
            }),
        );
        run(&env).unwrap();
        assert_eq!(files(root.path()).len(), parts);
    }
}

#[test]
fn a_sorted_data_set_keeps_its_order() {
    for name in ["out", "out.txt"] {
        let (root, env) = (tempdir().unwrap(), BatchEnvironment::new().with_parallelism(3));
        let sorted = env.generate(50_000, |n| n * 7 % 50_000).key_by(|n| *n).sort();
        sorted.map(|n| n + 1).write_lines(root.path().join(name));
        run(&env).unwrap();
        assert!(numbers(root.path()) == Vec::from_iter(1..=50_000), "{name}");
    }
}

#[test]
fn no_partition_value_leaves_the_folder_or_hides() {
    let (root, env) = (tempdir().unwrap(), env(2));
    let values =
        ["2027-01-02", "../../up", "/abs", "..", ".dot", "_low", "", "a\\b\0", "%2F", "é *"];
    let out = root.path().join("out");
    let to = Destination::folder(&out).partition_by("v", |value: &&'static str| *value);
    env.from_elements(values).write_json_lines(to.partition_by("w", |_| 1));
    run(&env).unwrap();
    let folders = files(root.path()).into_iter().map(|file| {
        file.parent().unwrap().strip_prefix(&out).unwrap().to_str().unwrap().to_owned()
    });
    let escaped = [
        "",
        "%252F",
        "%2Fabs",
        "%C3%A9%20%2A",
        "..",
        "..%2F..%2Fup",
        ".dot",
        "2027-01-02",
        "_low",
        "a%5Cb%00",
    ];
    assert_eq!(Vec::from_iter(folders), escaped.map(|it| format!("v={it}/w=1")));
}

#[test]
fn a_partition_that_is_too_long_fails_at_once() {
    let root = tempdir().unwrap();
    let to = Destination::folder(root.path()).partition_by("v", |_| "x".repeat(300));
    assert_fails(write(0..u64::MAX, to), &["longer than 255 bytes"]);
    assert!(entries(root.path()).is_empty());
}

#[test]
fn the_part_used_longest_ago_makes_way() {
    let (root, env) = (tempdir().unwrap(), env(1));
    let to = Destination::folder(root.path()).partition_by("n", |n: &u64| *n).max_open_files(2);
    env.from_elements([0, 1, 0, 2, 0, 1]).write_lines(to);
    run(&env).unwrap();
    let parts = ["n=0", "n=1", "n=2"].map(|it| files(&root.path().join(it)).len());
    assert_eq!((parts, numbers(root.path())), ([1, 2, 1], vec![0, 0, 0, 1, 1, 2]));
}

#[test]
fn append_adds_parts_and_no_records_make_an_empty_folder() {
    let root = tempdir().unwrap();
    let out = root.path().join("v1.0/");
    write(0..0, &out).unwrap();
    assert!(entries(&out).is_empty());
    write(0..5, root.path().join("v1.0")).unwrap();
    write(5..9, Destination::folder(&out).append()).unwrap();
    assert_eq!(sorted(numbers(&out)), Vec::from_iter(0..9));
}
