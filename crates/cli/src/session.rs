//! Runs statements, shows their progress, and stops them on Ctrl-C.

use std::fmt;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use nutkin::{BoxError, JobHandle};
use nutkin_sql::{Error, SqlStatement, TableEnvironment};

use crate::display::Output;

/// A job that ends sooner shows no progress.
const LOOK: Duration = Duration::from_millis(200);

pub struct Session {
    tables: TableEnvironment,
    output: Output,
    running: Arc<Mutex<Running>>,
}

#[derive(Default)]
struct Running {
    job: Option<Arc<JobHandle>>,
    needs_all_input: bool,
    interrupts: u32,
}

#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the job was interrupted, and has not read all its input")
    }
}

impl std::error::Error for Interrupted {}

impl Session {
    pub fn new(mut tables: TableEnvironment, output: Output) -> Result<Self, BoxError> {
        if output != Output::Changelog {
            tables.skip_passing_updates();
        }
        let running = Arc::new(Mutex::new(Running::default()));
        let shared = Arc::clone(&running);
        ctrlc::set_handler(move || {
            let mut running = shared.lock().expect("no holder panics");
            running.interrupts += 1;
            match (&running.job, running.interrupts) {
                (Some(job), 1) if running.needs_all_input => job.cancel(),
                // A job with checkpoints is to go on later, so none of its windows may fire early.
                (Some(job), 1) => job.suspend().unwrap_or_else(|_| job.drain()),
                (Some(job), 2) => job.cancel(),
                _ => std::process::exit(130),
            }
        })?;
        Ok(Self { tables, output, running })
    }

    pub fn run(&mut self, script: &str) -> Result<(), BoxError> {
        SqlStatement::split(script)?.iter().try_for_each(|it| self.run_one(it))
    }

    fn watch(&self, running: Running) -> Running {
        std::mem::replace(&mut self.running.lock().expect("no holder panics"), running)
    }

    fn run_one(&mut self, statement: &SqlStatement) -> Result<(), BoxError> {
        let result = self.tables.execute(statement)?;
        let job = result.job().cloned();
        self.watch(Running {
            job: job.clone(),
            needs_all_input: result.needs_all_input(),
            interrupts: 0,
        });
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{spinner} {elapsed} {msg}")?);
        let shown = std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if let Some(job) = job.as_deref().filter(|_| !bar.is_hidden()) {
                let bar = &bar;
                scope.spawn(move || {
                    while ended.recv_timeout(LOOK) == Err(RecvTimeoutError::Timeout) {
                        let rows = job
                            .metrics()
                            .operators
                            .iter()
                            .map(|it| it.counter(nutkin_sql::ROWS_IN))
                            .max()
                            .unwrap_or(0);
                        let rate = HumanCount((rows as f64 / bar.elapsed().as_secs_f64()) as u64);
                        bar.set_message(format!("{} rows, {rate} a second", HumanCount(rows)));
                        bar.tick();
                    }
                });
            }
            self.output
                .show(result, &mut |text| bar.suspend(|| io::stdout().write_all(text.as_bytes())))
        });
        bar.finish_and_clear();
        let was_interrupted = self.watch(Running::default()).interrupts > 0;
        if let Some(Ok(result)) = job.and_then(|it| it.wait_timeout(Duration::ZERO)) {
            let counts = [
                (result.bad_records(), "rows could not be parsed in full"),
                (result.late_records(), "late records were left out"),
            ];
            counts
                .iter()
                .filter(|it| it.0 > 0)
                .for_each(|(count, what)| eprintln!("warning: {count} {what}"));
        }
        match shown {
            Err(error)
                if !matches!(error.downcast_ref(), Some(Error::Job(nutkin::Error::Cancelled))) =>
            {
                Err(error)
            }
            _ if was_interrupted => Err(Interrupted.into()),
            shown => shown,
        }
    }
}

/// Adds the line of the script that an error is about.
pub fn explain(error: BoxError, name: &str, script: &str) -> BoxError {
    const WIDTH: usize = 100;
    let Some(Error::Sql { line, column, message }) = error.downcast_ref() else { return error };
    let (text, before) =
        (script.lines().nth(*line as usize - 1).unwrap_or_default(), *column as usize - 1);
    let hidden = before.saturating_sub(WIDTH * 3 / 4);
    let excerpt = String::from_iter(
        text.trim_start_matches('\u{feff}')
            .chars()
            .skip(hidden)
            .take(WIDTH)
            .map(|it| if it.is_control() { ' ' } else { it }),
    );
    let (cause, help) = message
        .split_once('\n')
        .map_or((&**message, String::new()), |it| (it.0, format!("\n{}", it.1)));
    format!(
        "{name}line {line}, column {column}: {cause}\n  {excerpt}\n  {:>1$}{help}",
        "^",
        before - hidden + 1
    )
    .into()
}
