//! Reading text, as people really save it.

use std::fs;
use std::path::{Path, PathBuf};

use nutkin::{Error, TextInput};
use nutkin_tests::{collect, env};
use proptest::prelude::*;
use tempfile::TempDir;

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn file(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = folder(&[("in.txt", bytes)]);
    let path = folder.path().join("in.txt");
    (folder, path)
}

fn lines(parallelism: usize, input: impl Into<TextInput>) -> Result<Vec<String>, Error> {
    let env = env(parallelism);
    collect(&env, env.read_lines(input).map(String::from))
}

/// The first line of the cause, less the folder.
fn cause(folder: &Path, result: Result<Vec<String>, Error>) -> String {
    let Err(Error::Failed(failure)) = result else { panic!("expected a failure, got {result:?}") };
    let cause = failure.cause.to_string().replace(&folder.join("").display().to_string(), "");
    cause.lines().next().unwrap().to_owned()
}

#[test]
fn a_split_at_every_byte_gives_each_line_once() {
    let text = "\u{feff}one\r\n\r\ntwö\nthree\r\r\n\u{feff}four";
    let (_folder, path) = file(text.as_bytes());
    for parallelism in 1..=text.len() + 2 {
        assert_eq!(
            lines(parallelism, &path).unwrap(),
            ["one", "", "twö", "three", "", "\u{feff}four"]
        );
    }
}

#[test]
fn a_buffer_edge_between_cr_and_lf_adds_no_line() {
    // Every read of an even length ends between a CR and its LF.
    let (_folder, path) = file(format!("a{}z", "\r\n".repeat(100_000)).as_bytes());
    let expected = [vec!["a"], vec![""; 99_999], vec!["z"]].concat();
    assert_eq!(lines(1, &path).unwrap(), expected);
}

#[test]
fn an_empty_file_or_folder_has_no_lines() {
    for bytes in ["", "\u{feff}"] {
        assert_eq!(lines(3, &file(bytes.as_bytes()).1).unwrap(), [""; 0]);
    }
    assert_eq!(lines(3, folder(&[]).path()).unwrap(), [""; 0]);
}

#[test]
fn subtasks_share_the_bytes_of_all_the_files() {
    let folder = folder(&[("a", &b"1234567\n".repeat(10)), ("b", &b"1234567\n".repeat(390))]);
    let env = env(4);
    let parts = env.read_lines(folder.path()).collect();
    nutkin_tests::run(&env).unwrap();
    assert_eq!(Vec::from_iter(parts.into_parts().unwrap().iter().map(Vec::len)), [100; 4]);
}

#[test]
fn folders_and_globs_name_each_file_once_in_order() {
    let folder = folder(&[
        ("b.txt", b"b"),
        ("a.log", b"\xEF\xBB\xBFa"),
        ("sub/c.txt", b"\xEF\xBB\xBFc"),
        ("x[1].md", b"x"),
        (".hidden.txt", b"no"),
        ("sub/_SUCCESS", b"marker"),
        (".git/d.txt", b"no"),
    ]);
    let read = |name: &str| lines(3, folder.path().join(name)).unwrap().concat();
    assert_eq!(read(""), "abcx");
    assert_eq!(read("*.txt"), "b");
    assert_eq!(read("**/*.txt"), "bc");
    assert_eq!(read("**/*"), "abmarkercx");
    assert_eq!(read("x[1].md"), "x");
    assert_eq!(read(".hidden.txt"), "no");
    assert_eq!(read("./.hid*"), "no");
    assert_eq!(read("sub/../sub//*.txt"), "c");
    let named_twice =
        TextInput::paths(["b.txt", "a.log", "b.txt"].map(|name| folder.path().join(name)));
    assert_eq!(lines(2, named_twice).unwrap(), ["b", "a", "b"]);
}

#[test]
#[cfg(target_os = "linux")]
fn odd_neighbours_do_not_keep_a_folder_or_a_glob_from_being_read() {
    use std::os::unix::ffi::OsStrExt;

    let folder = folder(&[("a.txt", b"a")]);
    fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"caf\xE9.dat")), "b").unwrap();
    std::os::unix::fs::symlink("nowhere", folder.path().join(".#a.txt")).unwrap();
    assert_eq!(lines(2, folder.path()).unwrap(), ["a", "b"]);
    assert_eq!(lines(2, folder.path().join("*.txt")).unwrap(), ["a"]);
    assert_eq!(lines(2, folder.path().join("*")).unwrap(), ["a", "b"]);
}

#[test]
fn a_missing_file_keeps_the_job_from_starting() {
    let folder = folder(&[]);
    let env = env(2);
    env.read_lines(folder.path().join("gone.txt")).print();
    let Err(Error::Failed(failure)) = env.spawn("missing") else { panic!("the job started") };
    assert_eq!((failure.operator.as_str(), failure.subtask), ("Source: Text File Source", None));
    assert_eq!(
        failure.cause.downcast_ref::<std::io::Error>().unwrap().kind(),
        std::io::ErrorKind::NotFound
    );
    assert!(failure.cause.to_string().contains("gone.txt"));
    assert_eq!(
        cause(folder.path(), lines(2, folder.path().join("*.csv"))),
        "no file matches *.csv"
    );
}

#[test]
fn bytes_that_are_not_utf8_are_named_with_their_place_or_replaced() {
    let (folder, path) =
        file(&[&b"fine\r\n".repeat(30_000)[..], b"caf\xE9 au lait\r\nfine"].concat());
    for parallelism in [1, 2, 7] {
        assert_eq!(
            cause(folder.path(), lines(parallelism, &path)),
            "in.txt, line 30001, byte 4: the text is not UTF-8 (found 0xE9)"
        );
        let lossy = lines(parallelism, TextInput::from(&path).lossy()).unwrap();
        assert_eq!(lossy[29_999..], ["fine", "caf\u{fffd} au lait", "fine"]);
    }
}

#[test]
fn a_line_at_the_limit_is_read_and_one_past_it_is_refused() {
    for (limit, parallelism) in [(10, 1), (10, 20), (200_000, 1), (200_000, 5)] {
        let long = "x".repeat(limit);
        let read = |text: String| {
            let (folder, path) = file(text.as_bytes());
            (folder, lines(parallelism, TextInput::from(path).max_line_bytes(limit)))
        };
        assert_eq!(
            read(format!("\u{feff}{long}\r\n{long}")).1.unwrap(),
            [long.clone(), long.clone()]
        );
        for text in [format!("a\nb\n{long}y\nc"), format!("a\nb\n{}", long.repeat(9))] {
            let (folder, result) = read(text);
            assert_eq!(
                cause(folder.path(), result),
                format!("in.txt, line 3: the line is longer than the limit of {limit} bytes")
            );
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_endless_line_is_refused_at_the_default_limit() {
    let cause = cause(Path::new("/dev"), lines(2, "/dev/zero"));
    assert_eq!(cause, "zero, line 1: the line is longer than the limit of 67108864 bytes");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_reports_no_size_is_read_once() {
    assert_eq!(lines(4, "/proc/sys/kernel/ostype").unwrap(), ["Linux"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_pipe_gives_each_line_as_it_is_written() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let ((reader, mut writer), (sink, output)) =
        (std::io::pipe().unwrap(), std::sync::mpsc::channel());
    let env = env(2);
    env.read_lines(format!("/dev/fd/{}", reader.as_raw_fd()))
        .try_for_each(move |line| sink.send(line));
    let job = env.spawn("pipe").unwrap();
    for (written, line) in [("one\r", "one"), ("\ntwo\nth", "two"), ("ree\n", "three")] {
        writer.write_all(written.as_bytes()).unwrap();
        assert_eq!(output.recv_timeout(nutkin_tests::TIMEOUT).unwrap(), line);
    }
    job.cancel();
    assert!(matches!(nutkin_tests::wait(&job), Err(Error::Cancelled)));
}

proptest! {
    #![proptest_config(nutkin_tests::property(150))]

    #[test]
    fn a_parallel_read_equals_a_sequential_one(
        texts in prop::collection::vec("(a|é|語|\n|\r|\r\n|x{90}){0,25}", 1..4),
        parallelism in 1..12usize,
        batch_size in 1..5usize,
    ) {
        let files = Vec::from_iter(["0", "1", "2"].into_iter().zip(texts.iter().map(String::as_bytes)));
        let (folder, env) = (folder(&files), env(parallelism).with_batch_size(batch_size));
        let unified = Vec::from_iter(texts.iter().map(|text| text.replace("\r\n", "\n").replace('\r', "\n")));
        let expected = Vec::from_iter(unified.iter().flat_map(|text| text.lines()));
        prop_assert_eq!(collect(&env, env.read_lines(folder.path())).unwrap(), expected);
    }
}
