//! The `print` sink, seen from outside its process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use nutkin_tests::{Exit, finish, start};

fn print_job(args: &[u64]) -> Child {
    start(Command::new(env!("CARGO_BIN_EXE_print_job")).args(args.iter().map(u64::to_string)))
}

fn line(n: u64) -> String {
    format!("({n}, \"{}\")", "x".repeat(100))
}

/// Reads one line, and closes the pipe as `head -1` would.
fn head(mut child: Child) -> Exit {
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().is_some());
    finish(child, b"")
}

#[test]
fn one_subtask_prints_no_prefix() {
    assert_eq!(finish(print_job(&[1, 2]), b"").stdout, format!("{}\n{}\n", line(0), line(1)));
}

#[test]
fn several_subtasks_print_whole_lines_after_their_number() {
    let stdout = finish(print_job(&[4, 20_000]), b"").stdout;
    let mut lines: Vec<_> = stdout.lines().collect();
    lines.sort_by_key(|line| &line[..1]);
    assert_eq!(
        lines,
        Vec::from_iter((0..20_000).map(|n| format!("{}> {}", n / 5000 + 1, line(n))))
    );
}

#[test]
fn a_closed_pipe_ends_an_endless_job_quietly() {
    let exit = head(print_job(&[2, u64::MAX]));
    assert!(exit.success && exit.stderr.is_empty(), "{exit:?}");
}

#[test]
fn a_closed_pipe_does_not_cut_another_sink_short() {
    let exit = head(print_job(&[2, u64::MAX, 500_000]));
    assert_eq!((exit.success, exit.stderr.as_str()), (true, "counted 500000\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_print_job"));
    command.args(["1", "1"]).stdout(std::fs::File::create("/dev/full").unwrap());
    let exit = finish(command.stderr(std::process::Stdio::piped()).spawn().unwrap(), b"");
    assert!(!exit.success && exit.stderr.contains("cannot write to standard output"), "{exit:?}");
}
