//! Further outputs of an operator, each with a record type of its own.

use std::any::{Any, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::time::Instant;

use super::{Output, Signal};
use crate::{Halt, Record};

/// Names a side output, and gives the type of its records.
///
/// ```
/// # use nutkin_runtime::{Collector, OutputTag};
/// const REJECTED: OutputTag<String> = OutputTag::new("rejected");
///
/// fn parse(text: String, out: &mut Collector<u32>) {
///     match text.parse() {
///         Ok(number) => out.collect(number),
///         Err(_) => out.side_output(REJECTED, text),
///     }
/// }
/// ```
pub struct OutputTag<T> {
    name: &'static str,
    record: PhantomData<fn(T) -> T>,
}

impl<T> OutputTag<T> {
    /// The side output of this name.
    pub const fn new(name: &'static str) -> Self {
        Self { name, record: PhantomData }
    }

    /// Its name.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

impl<T> Clone for OutputTag<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for OutputTag<T> {}

impl<T> fmt::Debug for OutputTag<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OutputTag").field(&self.name).finish()
    }
}

/// A side output that something reads.
pub(crate) struct SideOutput {
    pub(crate) name: &'static str,
    pub(crate) output: Box<dyn AnyOutput>,
    /// For dead letters, the `fn(&T) -> T` that copies a record before a function takes it.
    pub(crate) copier: Option<Box<dyn Any>>,
}

impl SideOutput {
    pub(crate) fn new<T: Record>(name: &'static str, output: Output<T>) -> Self {
        Self { name, output: Box::new(output), copier: None }
    }

    pub(super) fn typed<T: Record>(&mut self) -> Result<&mut Output<T>, Halt> {
        (&mut *self.output as &mut dyn Any).downcast_mut().ok_or_else(|| {
            let (name, emitted) = (self.name, type_name::<T>());
            let cause = format!("it emits `{emitted}` to {name:?}, which is read as another type");
            Halt::Failed(cause.into())
        })
    }
}

/// What an [`Output`] does for its side outputs, whatever their types.
pub(crate) trait AnyOutput: Any {
    fn begin(&mut self, now: Instant);
    fn send_pending(&mut self) -> Result<(), Halt>;
    fn signal(&mut self, signal: Signal) -> Result<(), Halt>;
    fn take_sent(&mut self) -> usize;
}

impl<T: Record> AnyOutput for Output<T> {
    fn begin(&mut self, now: Instant) {
        self.begin(now);
    }

    fn send_pending(&mut self) -> Result<(), Halt> {
        self.send_pending()
    }

    fn signal(&mut self, signal: Signal) -> Result<(), Halt> {
        self.signal(signal)
    }

    fn take_sent(&mut self) -> usize {
        self.take_sent()
    }
}
