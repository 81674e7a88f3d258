//! The command, as a shell runs it.

use std::fs;
use std::path::Path;
use std::process::{Child, Command};

use nutkin_tests::{Exit, eventually, finish, sorted, start};

fn nutkin(folder: &Path, args: &[&str]) -> Child {
    start(Command::new(env!("CARGO_BIN_EXE_nutkin")).current_dir(folder).args(args))
}

fn over_orders(orders: &str, args: &[&str], input: &str) -> Exit {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("orders.csv"), orders).unwrap();
    finish(nutkin(folder.path(), args), input.as_bytes())
}

const ORDERS: &str = "product,amount\ntea,3\n=jam,4\ntea,5\n";
const TOTALS: &str = "SELECT product, SUM(amount) AS total FROM 'orders.csv' GROUP BY product";

#[test]
fn each_output_has_its_form() {
    for (output, expected) in [
        ("csv", "product,total\n'=jam,4\ntea,8\n"),
        ("jsonl", "{\"product\":\"=jam\",\"total\":4}\n{\"product\":\"tea\",\"total\":8}\n"),
        ("changelog", "+I[tea, 3]\n+I[=jam, 4]\n-U[tea, 3]\n+U[tea, 8]\n"),
    ] {
        let exit = over_orders(ORDERS, &["sql", "-p", "1", "-o", output], TOTALS);
        assert_eq!(exit.stdout, expected, "{exit:?}");
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_rows() {
    for orders in [
        format!("\u{feff}{ORDERS}"),
        ORDERS.replace('\n', "\r\n"),
        ORDERS.replace(',', ";"),
        ORDERS.replace('\n', "\n\n"),
    ] {
        let exit = over_orders(&orders, &["sql", "-o", "csv", "-e", TOTALS], "");
        assert_eq!(exit.stdout, "product,total\n'=jam,4\ntea,8\n", "{orders:?} {exit:?}");
    }
}

/// Whole blocks of plain rows are read at once, and the others row by row.
#[test]
fn an_odd_row_deep_in_a_file_is_treated_as_at_its_top() {
    let orders = |odd: &str| format!("product,amount\n{0}{odd}\n{0}", "tea,1\n".repeat(20_000));
    let run = |odd| over_orders(&orders(odd), &["sql", "-p", "1", "-o", "csv", "-e", TOTALS], "");
    for (odd, total) in
        [("", 40_000), (",", 40_000), ("product,amount", 40_000), ("\"tea\", 2\r", 40_002)]
    {
        assert_eq!(run(odd).stdout, format!("product,total\ntea,{total}\n"), "{odd:?}");
    }
    for odd in ["tea,x", "tea", "tea,1,1"] {
        let exit = run(odd);
        assert!(!exit.success && exit.stderr.contains("line 20002"), "{exit:?}");
    }
}

#[test]
fn a_header_with_a_gap_is_no_title() {
    for (orders, expected) in [
        (",name,n\n0,ann,5\n1,bob,6\n", "column0,name,n\n0,ann,5\n1,bob,6\n"),
        (",name\na,ann\nb,bob\n", "column0,name\na,ann\nb,bob\n"),
        ("id,,n\n0,ann,5\n1,bob,6\n", "id,column1,n\n0,ann,5\n1,bob,6\n"),
        ("id,,n\n0,,5\n1,,6\n", "id,n\n0,5\n1,6\n"),
        ("Report,final,\nid,name,n\n0,ann,5\n", "id,name,n\n0,ann,5\n"),
    ] {
        let exit =
            over_orders(orders, &["sql", "-p", "1", "-o", "csv"], "SELECT * FROM 'orders.csv'");
        assert_eq!(exit.stdout, expected, "{exit:?}");
    }
}

#[test]
fn a_late_value_is_not_cut_to_the_type_of_the_first() {
    for (first, late) in [
        ("2024-01-01", "2024-01-01 10:11:12"),
        ("2024-01-01 00:00:00", "2024-01-01 00:00:00.123456"),
        ("1", "007"),
    ] {
        let orders = format!("t\n{}{late}\n", format!("{first}\n").repeat(150_000));
        let exit = over_orders(&orders, &["sql"], "SELECT DISTINCT t FROM 'orders.csv'");
        assert!(
            exit.stderr.contains("line 150002") && exit.stderr.contains("CREATE TABLE"),
            "{exit:?}"
        );
    }
}

#[test]
fn a_table_is_made_of_a_query() {
    let script = "CREATE TABLE copy WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'json')
        AS SELECT product, amount * 2 AS twice FROM 'orders.csv'; SELECT SUM(twice) AS total FROM copy";
    assert_eq!(over_orders(ORDERS, &["sql", "-o", "csv"], script).stdout, "total\n24\n");
    let folder = tempfile::tempdir().unwrap();
    let exit = finish(
        nutkin(folder.path(), &["explain"]),
        script.replace("'orders.csv'", "(VALUES ('a', 1)) AS t(product, amount)").as_bytes(),
    );
    assert!(exit.stdout.contains("Sink: copy") && !folder.path().join("copy").exists(), "{exit:?}");
}

#[test]
fn a_key_that_the_first_rows_of_json_lack_is_not_lost() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("t.jsonl"),
        "{\"a\":1,\"b\":1}\n".repeat(50_000) + "{\"late\":1}\n",
    )
    .unwrap();
    let run = |query| finish(nutkin(folder.path(), &["sql", "-o", "csv", "-e", query]), b"");
    let exit = run("SELECT DISTINCT * FROM 't.jsonl'");
    assert!(!exit.success && exit.stderr.contains("line 50001: late"), "{exit:?}");
    assert_eq!(run("SELECT SUM(a) AS a FROM 't.jsonl'").stdout, "a\n50000\n");
}

#[test]
fn an_error_points_into_the_script() {
    let exit = over_orders(ORDERS, &["sql"], "SELECT\n  prodcut FROM 'orders.csv'");
    assert!(!exit.success && exit.stdout.is_empty(), "{exit:?}");
    assert!(exit.stderr.starts_with("error: standard input, line 2, column 3: "), "{exit:?}");
}

#[test]
fn a_sort_that_spills_keeps_its_order_in_a_sink() {
    let script =
        "CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100000');
        INSERT INTO print SELECT n FROM t ORDER BY n DESC";
    let exit = over_orders("", &["sql", "--batch", "--memory", "1MB", "-p", "3"], script);
    let expected = String::from_iter((1..=100_000).rev().map(|it| format!("+I[{it}]\n")));
    assert!(exit.stdout == expected, "{} {:.200}", exit.stderr, exit.stdout);
}

const KEPT: &str = "CREATE TABLE kept (s STRING) WITH ('connector' = 'filesystem', 'path' = 'kept', 'format' = 'csv');";

fn with_kept(folder: &Path, script: &str) -> Child {
    nutkin(folder, &["sql", "-p", "1", "-o", "changelog", "-e", KEPT, "-e", script])
}

#[test]
fn a_table_guards_formulas_and_reads_back_what_it_was_given() {
    let folder = tempfile::tempdir().unwrap();
    let script = "INSERT INTO kept VALUES ('=1'), ('''=1'), ('''a'); SELECT * FROM kept";
    let exit = finish(with_kept(folder.path(), script), b"");
    assert_eq!(exit.stdout, "+I[=1]\n+I['=1]\n+I['a]\n", "{exit:?}");
    let part = fs::read_dir(folder.path().join("kept")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read_to_string(part.path()).unwrap(), "'=1\n''=1\n'a\n");
}

#[test]
fn an_overwrite_that_would_leave_rows_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("kept")).unwrap();
    fs::write(folder.path().join("kept/old.csv"), "old\n").unwrap();
    let exit = finish(with_kept(folder.path(), "INSERT OVERWRITE kept VALUES ('new')"), b"");
    assert!(!exit.success && exit.stderr.contains("old.csv"), "{exit:?}");
}

#[cfg(unix)]
#[test]
fn an_interrupted_overwrite_keeps_the_old_rows() {
    let folder = tempfile::tempdir().unwrap();
    assert!(finish(with_kept(folder.path(), "INSERT INTO kept VALUES ('old')"), b"").success);
    let script = "CREATE TABLE endless (s STRING) WITH ('connector' = 'datagen');
        INSERT OVERWRITE kept SELECT * FROM endless";
    let job = with_kept(folder.path(), script);
    eventually("it writes", || fs::read_dir(folder.path().join("kept")).unwrap().count() > 1);
    let interrupt = format!("kill -INT {}", job.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert!(!finish(job, b"").success);
    assert_eq!(finish(with_kept(folder.path(), "SELECT * FROM kept"), b"").stdout, "+I[old]\n");
}

/// `script` gives it a terminal.
#[cfg(target_os = "linux")]
#[test]
fn the_prompt_takes_lines_typed_ahead_and_outlives_ctrl_c() {
    use std::io::Write;

    let folder = tempfile::tempdir().unwrap();
    let command = format!("exec '{}' sql -o changelog", env!("CARGO_BIN_EXE_nutkin"));
    let mut terminal = Command::new("script");
    terminal.args(["-qefc", &command, "screen"]).current_dir(&folder);
    let mut prompt = start(terminal.env("HOME", folder.path()).env("TERM", "xterm"));
    let screen = || fs::read_to_string(folder.path().join("screen")).unwrap_or_default();
    let mut press = |keys: &str| prompt.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    eventually("it prompts", || screen().contains("nutkin> "));
    press(
        "CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '50');\rSELECT * FROM t;\r",
    );
    eventually("rows come", || screen().contains("+I["));
    press("\u{3}");
    eventually("it prompts again", || {
        screen().split_once("interrupted").is_some_and(|it| it.1.contains("nutkin> "))
    });
    assert!(finish(prompt, b"exit\r").success);
}

/// Windows, a running total, deduplication and a join, each into a folder of its own.
const STATEFUL: &str = include_str!("stateful.sql");

fn committed(folder: &Path) -> Vec<String> {
    let sinks = ["windows", "totals", "firsts", "pairs"].into_iter();
    let files = sinks.filter_map(|it| fs::read_dir(folder.join(it)).ok()).flatten().flatten();
    let files = files.filter(|it| !it.file_name().to_string_lossy().starts_with(['.', '_']));
    let text = String::from_iter(files.map(|it| fs::read_to_string(it.path()).unwrap()));
    sorted(text.lines().map(str::to_owned).collect())
}

fn run_stateful(folder: &Path, more: &[&str]) -> Vec<String> {
    let exit = finish(nutkin(folder, &[&["sql", "-e", STATEFUL], more].concat()), b"");
    assert!(exit.success, "{exit:?}");
    committed(folder)
}

#[test]
fn a_killed_job_loses_and_repeats_nothing() {
    let [plain, killed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let expected = run_stateful(plain.path(), &[]);
    let checkpoints = ["--checkpoints", "state", "--checkpoint-interval", "50ms"];
    for parallelism in ["2", "3", "1"] {
        let before = committed(killed.path()).len();
        let args = [&["sql", "-p", parallelism, "-e", STATEFUL], &checkpoints[..]].concat();
        let mut job = nutkin(killed.path(), &args);
        eventually("more is committed", || {
            committed(killed.path()).len() > before || job.try_wait().unwrap().is_some()
        });
        job.kill().unwrap();
        assert_eq!(finish(job, b"").stderr, "");
    }
    assert!(committed(killed.path()).len() < expected.len());
    assert_eq!(run_stateful(killed.path(), &checkpoints), expected);
}

/// The folder is what a release left when it was interrupted, and is never written anew.
#[test]
fn a_stored_checkpoint_goes_on() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let [plain, restored] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for folder in fs::read_dir(stored).unwrap().flatten() {
        let copy = restored.path().join(folder.file_name());
        fs::create_dir(&copy).unwrap();
        for file in fs::read_dir(folder.path()).unwrap().flatten() {
            fs::copy(file.path(), copy.join(file.file_name())).unwrap();
        }
    }
    assert!(!committed(restored.path()).is_empty());
    let rows = run_stateful(restored.path(), &["--checkpoints", "state", "-p", "3"]);
    assert_eq!(rows, run_stateful(plain.path(), &[]));
}
