//! The `nutkin` command.

mod display;
mod prompt;
mod session;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};
use display::Output;
use nutkin::BoxError;
use nutkin_sql::TableEnvironment;
use session::Session;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Flink SQL on all the cores of this machine.
#[derive(Parser)]
#[command(name = "nutkin", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a script, standard input, or what you type at a prompt
    #[command(
        after_help = "Example: nutkin sql -e \"SELECT product, SUM(amount) FROM 'orders.csv' GROUP BY product\""
    )]
    Sql {
        #[command(flatten)]
        script: Script,
        /// How rows are shown
        #[arg(short, long, value_enum, default_value_t)]
        output: Output,
        /// Store checkpoints in this folder, and go on from the latest there
        #[arg(long, value_name = "FOLDER")]
        checkpoints: Option<String>,
        /// The time between checkpoints, such as 500ms or 1min [default: 10s]
        #[arg(long, value_name = "TIME")]
        checkpoint_interval: Option<String>,
        /// Start from this savepoint or checkpoint file, while the folder has no checkpoint
        #[arg(long, value_name = "FILE")]
        restore: Option<String>,
    },
    /// Show the plans of a script's queries, and run none
    Explain {
        #[command(flatten)]
        script: Script,
        /// Show only each job's graph, as Flink's JSON
        #[arg(long)]
        json: bool,
    },
    /// Write the completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Script {
    /// A file of statements, or - for standard input
    file: Option<PathBuf>,
    /// Statements, which follow those of the file
    #[arg(short, long, value_name = "STATEMENT", allow_hyphen_values = true)]
    execute: Vec<String>,
    /// Start in batch mode, which has a plain ORDER BY, and spills to disk
    #[arg(short, long)]
    batch: bool,
    /// The subtasks of each operator [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    parallelism: Option<String>,
    /// What a batch job may hold before it spills, such as 64MB [default: half of the memory]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
}

impl Script {
    fn tables<'a>(
        &self,
        more: impl IntoIterator<Item = (&'a str, Option<String>)>,
    ) -> Result<TableEnvironment, BoxError> {
        let own = [
            ("execution.runtime-mode", self.batch.then(|| "batch".to_owned())),
            ("parallelism.default", self.parallelism.clone()),
            ("taskmanager.memory.managed.size", self.memory.clone()),
        ];
        let mut tables = TableEnvironment::new();
        own.into_iter()
            .chain(more)
            .try_for_each(|(key, value)| value.map_or(Ok(()), |it| tables.set(key, &it)))?;
        Ok(tables)
    }

    /// Each text, with the name that errors give it.
    fn texts(&self) -> Result<Vec<(String, String)>, BoxError> {
        let (name, text) = match &self.file {
            Some(path) if path.as_os_str() != "-" => {
                (path.display().to_string(), Some(std::fs::read_to_string(path)))
            }
            file => (
                "standard input".to_owned(),
                (file.is_some() || self.execute.is_empty())
                    .then(|| io::read_to_string(io::stdin())),
            ),
        };
        let text = text.transpose().map_err(|error| format!("cannot read {name}: {error}"))?;
        Ok(text
            .map(|it| (format!("{name}, "), it))
            .into_iter()
            .chain(self.execute.iter().map(|it| (String::new(), it.clone())))
            .collect())
    }
}

fn run(command: Command) -> Result<(), BoxError> {
    match command {
        Command::Sql { script, output, checkpoints, checkpoint_interval, restore } => {
            let tables = script.tables([
                ("execution.checkpointing.dir", checkpoints),
                ("execution.checkpointing.interval", checkpoint_interval),
                ("execution.state-recovery.path", restore),
            ])?;
            if script.file.is_none() && script.execute.is_empty() && io::stdin().is_terminal() {
                return prompt::run(tables, output);
            }
            let (texts, mut session) = (script.texts()?, Session::new(tables, output)?);
            texts.iter().try_for_each(|(name, text)| {
                session.run(text).map_err(|error| session::explain(error, name, text))
            })
        }
        Command::Explain { script, json } => {
            let mut tables = script.tables([])?;
            script.texts()?.iter().try_for_each(|(name, text)| {
                let plans =
                    if json { tables.explain_sql_as_json(text) } else { tables.explain_sql(text) };
                Ok(io::stdout().write_all(
                    plans.map_err(|error| session::explain(error.into(), name, text))?.as_bytes(),
                )?)
            })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "nutkin", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_none_or(|it| it.kind() != ErrorKind::BrokenPipe) =>
        {
            eprintln!("error: {error}");
            if error.is::<session::Interrupted>() { ExitCode::from(130) } else { ExitCode::FAILURE }
        }
        _ => ExitCode::SUCCESS,
    }
}
