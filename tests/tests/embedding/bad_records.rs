//! One policy for bad records, wherever they arise.

use std::path::Path;

use nutkin::{
    BatchEnvironment, BoxError, Collector, DataStream, Error, KeyContext, KeyedProcessFunction,
    Line, Record, StreamEnvironment, WatermarkStrategy,
};
use nutkin_tests::{collect, env, run, sorted};
use serde::Deserialize;

const BAD: [u32; 3] = [7, 500, 999];

/// A file of `header` and 1,000 lines, of which three are bad.
fn file(folder: &Path, header: &str, line: impl Fn(&str) -> Vec<u8>) -> std::path::PathBuf {
    let text = |n: u32| if BAD.contains(&n) { format!("x{n}") } else { n.to_string() };
    let lines = (0..1000).flat_map(|n| [line(&text(n)), b"\r\n".to_vec()].concat());
    std::fs::write(folder.join("in"), Vec::from_iter(header.bytes().chain(lines))).unwrap();
    folder.join("in")
}

/// Checks the three policies, and gives each dead letter's position and original.
fn check<T: Record, O: Record + Clone + Ord>(
    build: impl Fn(&StreamEnvironment) -> DataStream<T>,
) -> Vec<(O, String)> {
    let env = env(3);
    let failure = collect(&env, build(&env)).err().unwrap().to_string();

    let kept = build(&env).skip_bad_records().collect();
    assert_eq!((run(&env).unwrap().bad_records(), kept.into_vec().unwrap().len()), (3, 997));

    let stream = build(&env);
    let (letters, kept) = (stream.dead_letters::<O>().collect(), stream.collect());
    assert_eq!((run(&env).unwrap().bad_records(), kept.into_vec().unwrap().len()), (3, 997));
    let letters = sorted(letters.into_vec().unwrap());
    assert!(
        letters.iter().any(|it| failure.ends_with(&format!("{}: {}", it.position, it.error))),
        "{failure}"
    );
    let file_name = |position: &str| position.rsplit('/').next().unwrap().to_owned();
    letters.into_iter().map(|it| (it.original, file_name(&it.position))).collect()
}

fn assert_letters<O: PartialEq<&'static str> + std::fmt::Debug>(
    letters: Vec<(O, String)>,
    expected: [(&'static str, &str); 3],
) {
    assert!(
        letters.len() == 3
            && letters.iter().zip(expected).all(|(ours, it)| ours.0 == it.0 && ours.1 == it.1),
        "{letters:?}"
    );
}

#[derive(Deserialize)]
struct Row {
    #[allow(dead_code)]
    n: u32,
}

#[test]
fn three_of_a_thousand_fail_in_a_parser() {
    let folder = tempfile::tempdir().unwrap();
    let path = file(folder.path(), "n\r\n", |text| text.into());
    let column = |line| format!("in, line {line}, column \"n\"");
    assert_letters::<String>(
        check(|env| env.read_csv::<Row>(&path)),
        [("x500", &column(502)), ("x7", &column(9)), ("x999", &column(1001))],
    );

    let path = file(folder.path(), "", |text| format!("{{\"n\":{text}}}").into());
    let expected = [
        ("{\"n\":x500}", "in, line 501, column 6"),
        ("{\"n\":x7}", "in, line 8, column 6"),
        ("{\"n\":x999}", "in, line 1000, column 6"),
    ];
    assert_letters::<String>(check(|env| env.read_json_lines::<Row>(&path)), expected);

    let path = file(folder.path(), "", |text| {
        text.bytes().map(|byte| if byte == b'x' { 0xFF } else { byte }).collect()
    });
    let expected = [
        ("\u{fffd}500", "in, line 501, byte 1"),
        ("\u{fffd}7", "in, line 8, byte 1"),
        ("\u{fffd}999", "in, line 1000, byte 1"),
    ];
    assert_letters::<String>(check(|env| env.read_lines(&path)), expected);
}

#[test]
fn three_of_a_thousand_fail_in_a_function_which_names_their_lines_even_after_a_shuffle() {
    let folder = tempfile::tempdir().unwrap();
    let path = file(folder.path(), "", |text| text.into());
    let parse = |line: Line| line.parse::<u32>();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let functions: [&dyn Fn(DataStream<Line>) -> DataStream<u32>; 5] = [
        &|lines| lines.try_map(parse),
        &|lines| lines.try_flat_map(move |line| parse(line).map(Some)),
        &|lines| lines.try_filter_map(move |line| parse(line).map(Some)),
        &|lines| lines.try_flat_map_into(move |line, out| parse(line).map(|n| out.collect(n))),
        &|lines| {
            let handle = runtime.handle().clone();
            lines.try_map_async(
                nutkin::Lookups::on(move |task| handle.spawn(task)),
                move |line| async move { parse(line) },
            )
        },
    ];
    for function in functions {
        let letters = check::<_, Line>(|env| function(env.read_lines(&path).shuffle()));
        assert_letters(
            letters,
            [("x500", "in, line 501"), ("x7", "in, line 8"), ("x999", "in, line 1000")],
        );
    }
}

#[test]
fn keyed_functions_and_timestamps_follow_the_policy_too() {
    struct Parse;

    impl KeyedProcessFunction<(), Line> for Parse {
        type Out = u32;

        fn process(
            &mut self,
            line: Line,
            _: &mut KeyContext<()>,
            out: &mut Collector<u32>,
        ) -> Result<(), BoxError> {
            Ok(line.parse().map(|n| out.collect(n))?)
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = file(folder.path(), "", |text| text.into());
    let keyed = |env: &StreamEnvironment| env.read_lines(&path).parallelism(1).key_by(|_| ());
    let placed = [
        check::<_, Line>(|env| {
            keyed(env).try_map_with_state(|_: &mut Option<()>, line| line.parse::<u32>())
        }),
        check(|env| keyed(env).try_reduce(|_, line| line.parse::<u32>().map(drop))),
        check(|env| {
            env.read_lines(&path)
                .try_assign_timestamps(|line| line.parse(), WatermarkStrategy::ascending())
        }),
    ];
    for letters in placed {
        assert_letters(
            letters,
            [("x500", "in, line 501"), ("x7", "in, line 8"), ("x999", "in, line 1000")],
        );
    }
    let letters = check::<_, Line>(|env| keyed(env).keyed_process(|_| Parse));
    assert_letters(letters, [("x500", "record 501"), ("x7", "record 8"), ("x999", "record 1000")]);
}

#[test]
fn other_records_are_named_by_their_number_and_the_cause_can_be_downcast() {
    let env = env(1);
    let texts = env.from_elements(["1".to_owned(), "é".repeat(30)]);
    let Err(Error::Failed(failure)) = collect(&env, texts.try_map(|text| text.parse::<u8>()))
    else {
        panic!()
    };
    assert_eq!(failure.position, Some(format!("record 2 ({:?}…)", "é".repeat(20))));
    assert!(failure.cause.is::<std::num::ParseIntError>());

    let pairs = env
        .generate(20_000, |i| (i, i))
        .try_filter(|it| if it.0 < 12_344 { Ok(true) } else { Err("no") });
    assert!(collect(&env, pairs).unwrap_err().to_string().ends_with("at record 12345: no"));
}

#[test]
fn a_dead_letter_keeps_its_timestamp() {
    let env = env(1);
    let timed = env
        .from_elements([1, 300, 2, 400])
        .assign_timestamps(|it| *it, WatermarkStrategy::ascending());
    let narrow = timed.try_filter_map(|it| u8::try_from(it).map(Some));
    let letters = narrow.dead_letters::<i64>().map(|it| it.original).with_timestamps().collect();
    assert_eq!(collect(&env, narrow.with_timestamps()).unwrap(), [(1, Some(1)), (2, Some(2))]);
    assert_eq!(letters.into_vec().unwrap(), [(300, Some(300)), (400, Some(400))]);
}

#[test]
fn a_batch_job_can_skip_them() {
    let env = BatchEnvironment::new();
    let numbers =
        env.from_elements(["7", "x"]).try_map(str::parse::<u8>).skip_bad_records().collect();
    assert_eq!((run(&env).unwrap().bad_records(), numbers.into_vec().unwrap()), (1, vec![7]));
}

#[test]
fn a_policy_that_cannot_apply_is_refused() {
    let error = |build: fn(DataStream<u64>)| {
        let env = env(1);
        build(env.from_range(0..1));
        run(&env).unwrap_err().to_string()
    };
    let errors = [
        error(|it| drop(it.map(|n| n).skip_bad_records())),
        error(|it| drop(it.try_map(u8::try_from).dead_letters::<String>())),
        error(|it| drop(it.try_map(u8::try_from).skip_bad_records().dead_letters::<u64>())),
        error(|it| drop(it.try_map(u8::try_from).shuffle().skip_bad_records())),
    ];
    insta::assert_snapshot!(errors.join("\n\n"));
}
