//! Counts the words of text on all cores: `cargo run --release --example wordcount -- [FILE...]`

mod words;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use nutkin::{BoxError, DataStream, Line, StreamEnvironment, TextInput};

/// Counts words, and prints `word<TAB>count` lines, most frequent first.
///
/// A word is a run of letters, digits and `_` of any script, in lower case.
#[derive(Parser)]
#[command(name = "wordcount")]
struct Args {
    /// Files, folders or globs; `-` is standard input [default: a speech from Hamlet]
    ///
    /// In a folder, names that start with `.` or `_` are skipped.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Print only the N most frequent words
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// The number of subtasks per operator [default: the number of cores]
    #[arg(long, value_name = "N")]
    parallelism: Option<usize>,

    /// Print the plan instead of running it
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    plan: Option<PlanFormat>,

    /// Take bytes that are not UTF-8 as gaps between words, instead of failing
    #[arg(long)]
    lossy: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Mermaid,
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("wordcount: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(args: &Args) -> Result<(), BoxError> {
    let mut env = StreamEnvironment::new();
    if let Some(parallelism) = args.parallelism {
        env = env.with_parallelism(parallelism);
    }
    let counts = lines(&env, args)
        .flat_map_into(words::tokenize)
        .name("Tokenize")
        .key_by_ref(|word| word)
        .count()
        .collect();

    let mut out = BufWriter::new(io::stdout().lock());
    if let Some(format) = args.plan {
        let plan = env.execution_plan()?;
        let text = match format {
            PlanFormat::Text => plan.to_text(),
            PlanFormat::Json => plan.to_json(),
            PlanFormat::Mermaid => plan.to_mermaid(),
        };
        writeln!(out, "{}", text.trim_end())?;
    } else {
        if args.files.is_empty() {
            eprintln!("wordcount: counting a built-in text; name files, or `-` for standard input");
        }
        env.execute("WordCount")?;
        let mut counts = counts.into_vec()?;
        counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        for (word, count) in counts.iter().take(args.top.unwrap_or(usize::MAX)) {
            writeln!(out, "{word}\t{count}")?;
        }
    }
    Ok(out.flush()?)
}

fn lines(env: &StreamEnvironment, args: &Args) -> DataStream<Line> {
    let read = |input: TextInput| env.read_lines(if args.lossy { input.lossy() } else { input });
    let (dashes, paths): (Vec<_>, Vec<_>) = args.files.iter().partition(|&it| it == Path::new("-"));
    let stdin = (!dashes.is_empty()).then(|| read(TextInput::stdin()));
    let files = (!paths.is_empty()).then(|| read(TextInput::paths(paths)));
    let built_in = || env.from_elements(include_str!("hamlet.txt").lines().map(Line::from));
    files.into_iter().chain(stdin).reduce(DataStream::union).unwrap_or_else(built_in)
}

/// As when the output goes to `head`.
fn is_closed_pipe(error: &BoxError) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
