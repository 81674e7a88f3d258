//! The trait form of a transformation.

use crate::{Batch, BoxError, Collector, Context, Halt, Operator, Output, Record};

/// A transformation that knows its subtask and can hold resources, such as a connection.
///
/// Each subtask has an instance of its own. What it remembers in its fields is not the job's state:
/// for that, key the stream.
///
/// ```
/// # use nutkin_runtime::{BoxError, Collector, Context, operators::ProcessFunction};
/// /// Tags each record with the subtask that saw it.
/// #[derive(Default)]
/// struct Tag { subtask: usize }
///
/// impl ProcessFunction<u64> for Tag {
///     type Out = (usize, u64);
///
///     fn open(&mut self, context: &Context) -> Result<(), BoxError> {
///         self.subtask = context.subtask_index();
///         Ok(())
///     }
///
///     fn process(&mut self, n: u64, out: &mut Collector<Self::Out>) -> Result<(), BoxError> {
///         out.collect((self.subtask, n));
///         Ok(())
///     }
/// }
/// ```
pub trait ProcessFunction<In>: Send + 'static {
    /// What it emits.
    type Out: Record;

    /// Called before any record.
    fn open(&mut self, _context: &Context) -> Result<(), BoxError> {
        Ok(())
    }

    /// Handles one record. An error fails the job.
    fn process(&mut self, record: In, out: &mut Collector<Self::Out>) -> Result<(), BoxError>;

    /// Called when the input has ended, and not when the job fails or is cancelled before that.
    fn finish(&mut self, _out: &mut Collector<Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called last whenever `open` was called, also after an error or a panic.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Runs a [`ProcessFunction`].
pub struct Process<P>(pub P);

impl<T: Record, P: ProcessFunction<T>> Operator<T> for Process<P> {
    type Out = P::Out;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0.open(context)
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<P::Out>) -> Result<(), Halt> {
        Collector::for_each(batch, out, |record, out| self.0.process(record, out))
    }

    fn finish(&mut self, out: &mut Output<P::Out>) -> Result<(), Halt> {
        Ok(self.0.finish(&mut Collector::new(out))?)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.0.close()
    }
}
