//! A sink that writes to standard output.

use std::fmt;

use nutkin_runtime::operators::Sink;
use nutkin_runtime::{BoxError, Context, Record};

use crate::output::{Displayed, Outlet, StreamSink};

/// Prints a line per record, after Flink's `2> ` if there are several subtasks.
pub struct Print<T>(StreamSink<T>);

impl<T: Record> Print<T> {
    /// Prints with `format`, such as `Debug::fmt`.
    pub fn new(format: fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result) -> Self {
        Self(StreamSink::new(Box::new(Displayed(format)), Outlet::new(None)))
    }
}

impl<T: Record> Sink<T> for Print<T> {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        if context.parallelism() > 1 {
            self.0.prefix = format!("{}> ", context.subtask_index() + 1);
        }
        self.0.open(context)
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.0.write(record)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.0.flush()
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.0.close()
    }
}
