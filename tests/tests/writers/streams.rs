//! Standard output and sockets.

use std::io::{BufRead, BufReader, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use nutkin::{DataStream, Destination, Error, JobHandle, StreamEnvironment};
use nutkin_tests::{env, eventually, finish, sorted, start, wait, within_timeout};

use crate::{assert_fails, write};

fn write_job(records: u64) -> Child {
    start(Command::new(env!("CARGO_BIN_EXE_write_job")).arg(records.to_string()))
}

#[test]
fn standard_output_has_one_header_and_whole_rows() {
    let stdout = finish(write_job(50_000), b"").stdout;
    let rows = stdout.strip_prefix("id,text\n").unwrap().split_terminator(",\"two\nlines\"\n");
    assert!(sorted(rows.map(|id| id.parse::<u64>().unwrap()).collect()).into_iter().eq(0..50_000));
}

#[test]
fn a_closed_pipe_ends_an_endless_job_quietly() {
    let mut child = write_job(u64::MAX);
    drop(child.stdout.take());
    let exit = finish(child, b"");
    assert!(exit.success && exit.stderr.is_empty(), "{exit:?}");
}

/// Starts a job that writes to a server, and gives the server's end of the connection.
fn serve(source: impl FnOnce(&StreamEnvironment) -> DataStream<u64>) -> (JobHandle, TcpStream) {
    let (server, env) = (TcpListener::bind("127.0.0.1:0").unwrap(), env(3));
    source(&env).write_lines(Destination::socket(server.local_addr().unwrap()));
    (env.spawn("client").unwrap(), server.accept().unwrap().0)
}

#[test]
fn one_connection_carries_all_lines_and_closes_with_the_job() {
    within_timeout(|| {
        let (job, socket) = serve(|env| env.from_range(0..100_000));
        let lines = read_to_string(socket).unwrap();
        let numbers = sorted(lines.lines().map(|it| it.parse::<u64>().unwrap()).collect());
        assert!(numbers.into_iter().eq(0..100_000));
        wait(&job).unwrap();
    });
}

#[test]
fn a_line_goes_out_while_the_input_stays_open() {
    within_timeout(|| {
        let (input, source) = std::sync::mpsc::channel();
        let (_job, socket) = serve(|env| env.from_iter(source));
        input.send(7).unwrap();
        assert_eq!(BufReader::new(socket).lines().next().unwrap().unwrap(), "7");
    });
}

#[test]
fn a_server_that_hangs_up_ends_the_job_quietly() {
    within_timeout(|| {
        let (job, socket) = serve(|env| env.from_range(0..u64::MAX));
        drop(socket);
        wait(&job).unwrap();
    });
}

#[test]
fn a_server_that_does_not_read_does_not_delay_a_cancel() {
    within_timeout(|| {
        let made = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&made);
        let (job, _socket) =
            serve(|env| env.generate(u64::MAX, move |_| count.fetch_add(1, Relaxed)));
        eventually("the job is held back", || {
            let before = made.load(Relaxed);
            std::thread::sleep(Duration::from_millis(200));
            before > 0 && made.load(Relaxed) == before
        });
        job.cancel();
        assert!(matches!(wait(&job), Err(Error::Cancelled)));
    });
}

#[test]
fn an_address_that_cannot_be_used_is_named() {
    assert_fails(write(0..1, Destination::socket("no port")), &["cannot write to no port"]);
}
