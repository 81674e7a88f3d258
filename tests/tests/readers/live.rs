//! Inputs that go on: a watched folder and a socket.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use nutkin::{TextInput, TimeWindows, WatermarkStrategy};
use nutkin_tests::{env, run, wait, within_timeout};

use crate::{Event, file};

#[test]
fn a_watched_folder_gives_each_file_once_and_its_windows_fire() {
    within_timeout(|| {
        let ((folder, first), env) = (file("a.csv", "id,note\n1,\n12,\n"), env(2));
        let events =
            env.read_csv::<Event>(TextInput::watch(folder.path(), Duration::from_millis(5)));
        let timed = events.assign_timestamps(|it| it.id.into(), WatermarkStrategy::ascending());
        let mut counts = timed
            .window_all(TimeWindows::tumbling(Duration::from_millis(10)))
            .count()
            .output()
            .map(|it| it.unwrap().value);
        let job = env.spawn("watching").unwrap();
        assert_eq!(counts.next(), Some(1));

        #[cfg(unix)]
        std::os::unix::fs::symlink("nowhere", folder.path().join("latest")).unwrap();
        fs::rename(&first, first.with_extension("done")).unwrap();
        fs::write(folder.path().join(".b.csv"), "note;id\n;13\n;25\n").unwrap();
        fs::rename(folder.path().join(".b.csv"), folder.path().join("b.csv")).unwrap();
        assert_eq!(counts.next(), Some(2));
        job.drain();
        assert_eq!(Vec::from_iter(counts), [1]);
        assert_eq!(wait(&job).unwrap().late_records(), 0);
    });
}

#[test]
fn a_file_that_grows_after_it_was_read_fails_the_job() {
    within_timeout(|| {
        let ((folder, path), env) = (file("log", "one\n"), env(1));
        let mut lines =
            env.read_lines(TextInput::watch(folder.path(), Duration::from_millis(5))).output();
        let _job = env.spawn("watching").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "one");
        fs::OpenOptions::new().append(true).open(&path).unwrap().write_all(b"two\n").unwrap();
        assert!(
            lines
                .find_map(Result::err)
                .unwrap()
                .to_string()
                .contains("log has changed after it was read")
        );

        env.read_lines(TextInput::watch(folder.path().join("missing"), Duration::ZERO))
            .for_each(drop);
        assert!(run(&env).unwrap_err().to_string().contains("cannot start: cannot read"));
    });
}

#[test]
fn a_socket_gives_rows_as_they_come_and_is_hung_up_however_the_job_ends() {
    within_timeout(|| {
        for ending in ["close", "drain", "cancel"] {
            let (server, env) = (TcpListener::bind("127.0.0.1:0").unwrap(), env(2));
            let mut events = env
                .read_csv::<Event>(TextInput::socket(server.local_addr().unwrap().to_string()))
                .output();
            let job = env.spawn("socket").unwrap();
            let (mut client, _) = server.accept().unwrap();
            client.write_all(b"id,note\r\n1,\"a\n").unwrap();
            client.write_all(b"b\"\r\n2,half a ro").unwrap();
            assert_eq!(events.next().unwrap().unwrap(), Event { id: 1, note: Some("a\nb".into()) });
            match ending {
                "close" => client.shutdown(std::net::Shutdown::Write).unwrap(),
                "drain" => job.drain(),
                _ => job.cancel(),
            }
            assert_eq!(events.flatten().count(), usize::from(ending == "close"));
            assert_eq!(
                (wait(&job).is_ok(), client.read(&mut [0]).unwrap_or(0)),
                (ending != "cancel", 0)
            );
        }
    });
}

#[test]
fn a_refused_connection_names_its_address() {
    let (address, env) = (TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap(), env(1));
    env.read_lines(TextInput::socket(address.to_string())).for_each(drop);
    assert!(run(&env).unwrap_err().to_string().contains(&format!("cannot read {address}: ")));
}
