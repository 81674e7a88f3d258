//! The trait form of a transformation.

use crate::{Batch, BoxError, Collector, Context, Halt, Operator, Output, Record, Snapshot};

/// A transformation that knows its subtask and can hold resources, such as a connection.
///
/// Each subtask has an instance of its own. What it remembers in its fields is not the job's state:
/// for that, key the stream, or keep it in a [`Snapshot`].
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

    /// Keeps what it must remember after a restore. [`Snapshot`] has an example.
    fn snapshot(&mut self, _snapshot: &mut Snapshot) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called when the input has ended, and not when the job stops before that. A job that goes on from a
    /// checkpoint calls it again after further records or a change of parallelism, so take what it emits out of the state.
    fn finish(&mut self, _out: &mut Collector<Self::Out>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called last whenever `open` was called, also after an error or a panic.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Runs a [`ProcessFunction`].
pub struct Process<P> {
    function: P,
    has_finished: bool,
}

const FINISHED: &str = "(finished)";

impl<P> Process<P> {
    /// Runs `function`.
    pub fn new(function: P) -> Self {
        Self { function, has_finished: false }
    }
}

impl<T: Record, P: ProcessFunction<T>> Operator<T> for Process<P> {
    type Out = P::Out;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        let flags: Vec<bool> = if context.is_rescaled() {
            context.restored_by_all(FINISHED)?
        } else {
            context.restored(FINISHED)?
        };
        self.has_finished = !flags.is_empty() && !flags.contains(&false);
        self.function.open(context)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.function.snapshot(snapshot)?;
        snapshot.hint(FINISHED, Some(self.has_finished))
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<P::Out>) -> Result<(), Halt> {
        self.has_finished = false;
        Collector::for_each(batch, out, |record, out| self.function.process(record, out))
    }

    fn finish(&mut self, out: &mut Output<P::Out>) -> Result<(), Halt> {
        if std::mem::replace(&mut self.has_finished, true) {
            return Ok(());
        }
        Ok(self.function.finish(&mut Collector::new(out))?)
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.function.close()
    }
}
