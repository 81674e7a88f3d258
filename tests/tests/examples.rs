//! The example programs, run as a user would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;

use nutkin_tests::{Exit, eventually, finish, sorted, start};

/// Cargo builds examples for `cargo test`, but not when one test target is picked.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--quiet",
        "--workspace",
        "--examples",
        "--features=nutkin-examples/service,nutkin-examples/parquet",
    ]);
    if !cfg!(debug_assertions) {
        cargo.args(["--release", "--exclude=nutkin-sql", "--exclude=nutkin-cli"]);
    }
    assert!(cargo.status().unwrap().success());
    PathBuf::from(env!("CARGO_BIN_EXE_print_job")).with_file_name("examples")
});

fn example(name: &str, args: &[&str]) -> Child {
    start(Command::new(BUILT.join(name)).args(args))
}

fn wordcount(args: &[&str], input: impl AsRef<[u8]>) -> Exit {
    finish(example("wordcount", args), input.as_ref())
}

#[test]
fn wordcount_has_a_built_in_text() {
    assert_eq!(wordcount(&["--top", "3"], "").stdout, "to\t13\nthe\t6\nand\t4\n");
}

#[test]
fn wordcount_counts_letters_of_any_script() {
    let text =
        "\u{feff}Straße, STRAßE; ΟΔΟΣ οδος\r\nहिन्दी हिन्दी—café cafe\u{301} snake_case 42 東京 Мир";
    let counts = "café\t2\nstraße\t2\nοδος\t2\nहिन्दी\t2\n42\t1\nsnake_case\t1\nмир\t1\n東京\t1\n";
    for parallelism in ["1", "5"] {
        assert_eq!(wordcount(&["-", "--parallelism", parallelism], text).stdout, counts);
    }
}

#[test]
fn wordcount_adds_files_and_standard_input() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "b a b").unwrap();
    let path = file.path().to_str().unwrap();
    assert_eq!(wordcount(&[path, "-", path], "a c").stdout, "b\t4\na\t3\nc\t1\n");
}

#[test]
fn wordcount_reports_bad_input_and_prints_no_counts() {
    for (args, message) in [
        (&["-"][..], "standard input, line 2, byte 2: the text is not UTF-8"),
        (&["no such file"], "cannot read no such file"),
        (&["--parallelism", "0"], "the parallelism of `Tokenize` is 0"),
    ] {
        let exit = wordcount(args, b"a\nb\xFFc");
        assert!(
            !exit.success && exit.stdout.is_empty() && exit.stderr.contains(message),
            "{exit:?}"
        );
    }
    assert_eq!(wordcount(&["--lossy", "-"], b"a\nb\xFFc").stdout, "a\t1\nb\t1\nc\t1\n");
}

#[test]
fn wordcount_shows_its_plan_without_reading() {
    let text = wordcount(&["--plan", "no such file", "--parallelism", "3"], "").stdout;
    assert!(text.ends_with("Count -> Sink: Collect (parallelism 3)\n"), "{text}");
    assert!(wordcount(&["--plan=json"], "").stdout.starts_with('{'));
    assert!(wordcount(&["--plan=mermaid"], "").stdout.starts_with("flowchart"));
}

#[test]
fn wordcount_is_quiet_on_a_closed_pipe() {
    let mut child = example("wordcount", &["-"]);
    drop(child.stdout.take());
    let exit = finish(child, b"a b");
    assert!(exit.success && exit.stderr.is_empty(), "{exit:?}");
}

#[test]
fn flink_wordcount_has_flinks_edges_and_rolling_counts() {
    let stdout = finish(example("flink_wordcount", &[]), b"").stdout;
    let after = |prefix: &str| {
        Vec::from_iter(stdout.lines().filter_map(|line| line.trim().strip_prefix(prefix)))
    };
    assert_eq!(after("ship_strategy : "), ["REBALANCE", "FORWARD", "CUSTOM", "HASH", "SHUFFLE"]);
    let totals = [("hello", 2), ("is", 3), ("li", 3), ("my", 2), ("name", 3)];
    let rolling = totals
        .iter()
        .flat_map(|&(word, total)| (1..=total).map(move |n| format!("{:?}", (word, n))));
    assert_eq!(sorted([after("1> "), after("2> ")].concat()), Vec::from_iter(rolling));
}

#[test]
fn partitioners_shows_who_received_what() {
    insta::assert_snapshot!(finish(example("partitioners", &[]), b"").stdout);
}

#[test]
fn batch_examples_print_their_results() {
    for name in ["batch_wordcount", "pagerank", "connected_components", "kmeans", "tpch_q3"] {
        let exit = finish(example(name, &[]), b"");
        assert!(exit.success, "{exit:?}");
        insta::assert_snapshot!(name, exit.stdout);
    }
}

#[test]
fn batch_wordcount_shows_both_plans() {
    insta::assert_snapshot!(finish(example("batch_wordcount", &["--plan"]), b"").stdout);
}

#[test]
fn fraud_detection_reports_only_the_quick_large_payment() {
    let alerts = finish(example("fraud_detection", &[]), b"").stdout;
    assert_eq!(alerts, "account 3: 87000 cents at 31 s, after a test\n");
}

#[test]
fn top_pages_follows_the_favourite_page() {
    let lines = finish(example("top_pages", &[]), b"").stdout;
    let favourites: Vec<_> =
        lines.lines().map(|line| line[11..].split(' ').next().unwrap()).collect();
    assert_eq!(
        (favourites.len(), favourites[0], favourites[5], favourites[13]),
        (14, "/", "/news", "/sale")
    );
}

#[test]
fn socket_wordcount_counts_what_it_is_sent() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let child = example("socket_wordcount", &[&server.local_addr().unwrap().to_string()]);
    std::thread::spawn(move || server.accept().unwrap().0.write_all(b"ho ho hum\n"));
    let lines = finish(child, b"").stdout;
    let total =
        |word| lines.lines().filter_map(|it| it.strip_prefix(word)?.parse::<u8>().ok()).sum::<u8>();
    assert_eq!(["ho : ", "hum : "].map(total), [2, 1]);
}

#[test]
fn csv_to_parquet_sets_bad_rows_aside_and_replaces_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let convert = || finish(example("csv_to_parquet", &[folder.path().to_str().unwrap()]), b"");
    assert_eq!(convert().stdout, "3 orders written, 2 rows rejected\n");
    let rejected = std::fs::read_to_string(folder.path().join("rejected.jsonl")).unwrap();
    assert!(
        rejected.contains(r#""original":"3;bread;two;2.10""#)
            && rejected.contains("orders.csv, line 7")
    );
    assert!(!convert().success);
}

#[test]
fn the_service_counts_its_requests_and_drains_on_an_interrupt() {
    let mut child = example("service", &["127.0.0.1:0"]);
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = stdout.next().unwrap().replace("listening on http://", "");
    let request = |line: &str| {
        let (mut socket, mut response) = (TcpStream::connect(&address).unwrap(), String::new());
        socket.set_read_timeout(Some(nutkin_tests::TIMEOUT)).unwrap();
        write!(socket, "{line} HTTP/1.0\r\n\r\n")
            .and_then(|()| socket.read_to_string(&mut response))
            .unwrap();
        response
    };
    for page in ["home", "shop", "home"] {
        assert!(request(&format!("POST /visit/{page}")).contains("202"));
    }
    eventually("the counts are served", || {
        request("GET /counts").ends_with(r#"{"home":2,"shop":1}"#)
    });
    assert!(request("GET /metrics").contains(r#""status":"Running""#));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(finish(child, b"").success);
    assert_eq!(stdout.next().unwrap(), "counted 3 visits");
}

#[test]
fn a_killed_job_resumes() {
    let exit = finish(example("kill_and_resume", &[]), b"");
    assert!(exit.stdout.ends_with("3000 lines for 3000 orders, 0 repeated\n"), "{exit:?}");
}
