//! A sink that writes to standard output.

use std::fmt::{self, Write as _};
use std::io::{self, ErrorKind, Write as _};

use nutkin_runtime::operators::{ReaderGone, Sink};
use nutkin_runtime::{BoxError, Context, Record};

/// Lines are gathered up to about this size, and written under one lock.
const BUFFER_BYTES: usize = 64 << 10;

/// Prints a line per record, after Flink's `2> ` if there are several subtasks.
pub struct Print<T> {
    format: fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result,
    prefix: String,
    lines: String,
}

impl<T> Print<T> {
    /// Prints with `format`, such as `Debug::fmt`.
    pub fn new(format: fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result) -> Self {
        Self { format, prefix: String::new(), lines: String::new() }
    }
}

impl<T: Record> Sink<T> for Print<T> {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        if context.parallelism() > 1 {
            self.prefix = format!("{}> ", context.subtask_index() + 1);
        }
        Ok(())
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.lines.push_str(&self.prefix);
        writeln!(self.lines, "{}", fmt::from_fn(|f| (self.format)(&record, f)))?;
        if self.lines.len() < BUFFER_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        // Only the lines of earlier records are whole after `format` has failed or panicked.
        let whole = self.lines.rfind('\n').map_or(0, |end| end + 1);
        let mut stdout = io::stdout().lock();
        let written =
            stdout.write_all(&self.lines.as_bytes()[..whole]).and_then(|()| stdout.flush());
        self.lines.clear();
        written.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => ReaderGone.into(),
            _ => format!("cannot write to standard output: {error}").into(),
        })
    }

    /// What was printed before a failure often explains it.
    fn close(&mut self) -> Result<(), BoxError> {
        if !self.lines.is_empty() {
            // The job is stopping for another reason, which is the one to report.
            let _ = self.flush();
        }
        Ok(())
    }
}
