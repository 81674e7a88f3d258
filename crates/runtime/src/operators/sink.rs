//! Where records leave a job.

use std::convert::Infallible;
use std::marker::PhantomData;

use crate::job::Commit;
use crate::{Batch, BoxError, Context, Halt, Operator, Output, Record, Snapshot, vectorized};

/// Takes the records of one subtask out of the job. An error from any method fails the job.
///
/// The calls come in this order: `open`; `write` and `flush`; `finish` if the subtask's input ends;
/// `commit` if the whole job succeeds; `close`. After [`ReaderGone`], only `close`.
///
/// With checkpoints it is flushed before each, and after a restore it gets the records since the last one
/// again. For each record exactly once, write a [`TwoPhaseSink`](super::TwoPhaseSink).
///
/// ```
/// # use nutkin_runtime::{BoxError, Context, operators::Sink};
/// use std::fs::File;
/// use std::io::{BufWriter, Write};
///
/// /// Writes one file per subtask.
/// #[derive(Default)]
/// struct Parts(Option<BufWriter<File>>);
///
/// impl Sink<String> for Parts {
///     fn open(&mut self, context: &Context) -> Result<(), BoxError> {
///         let file = File::create_new(format!("part-{}", context.subtask_index()))?;
///         self.0 = Some(BufWriter::new(file));
///         Ok(())
///     }
///
///     fn write(&mut self, line: String) -> Result<(), BoxError> {
///         Ok(writeln!(self.0.as_mut().expect("open came first"), "{line}")?)
///     }
///
///     fn flush(&mut self) -> Result<(), BoxError> {
///         Ok(self.0.as_mut().expect("open came first").flush()?)
///     }
/// }
/// ```
pub trait Sink<T>: Send + 'static {
    /// Called before any record.
    fn open(&mut self, _context: &Context) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes one record. While it blocks, the job's sources are held back.
    fn write(&mut self, record: T) -> Result<(), BoxError>;

    /// Passes on buffered records. Called before the subtask waits for input, every flush interval
    /// while it is busy, and before `finish`.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Keeps what it must remember after a restore, as in the example of [`Snapshot`].
    fn snapshot(&mut self, _snapshot: &mut Snapshot) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called when this subtask's input has ended. Other subtasks can still fail the job.
    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called when every subtask of the job has succeeded: the place to make results visible.
    /// Sinks commit one after another, before any of them closes, and none after one that fails.
    fn commit(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called last whenever `open` was called, also after an error or a panic.
    fn close(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// The error with which a [`Sink`]'s `write` or `flush` says that the one reader of all its subtasks
/// has gone away, as when a pipe is closed. If each subtask has a reader of its own, losing one is an
/// ordinary error.
///
/// It does not fail the job. None of the sink's subtasks commits, and when no other sink wants
/// records, the job ends as a success. A job with checkpoints does fail, as they would count the records as delivered.
///
/// ```
/// # use nutkin_runtime::{BoxError, operators::ReaderGone};
/// fn write(to: &std::sync::mpsc::SyncSender<u64>, record: u64) -> Result<(), BoxError> {
///     Ok(to.send(record).map_err(|_| ReaderGone)?)
/// }
/// ```
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the reader of this sink has gone away")]
pub struct ReaderGone;

/// Runs a [`Sink`].
pub struct SinkOperator<S> {
    /// `None` once it is closed, or waits for the end of the job.
    sink: Option<S>,
    context: Option<Context>,
    has_finished: bool,
}

impl<S> SinkOperator<S> {
    /// Writes to `sink`.
    pub fn new(sink: S) -> Self {
        Self { sink: Some(sink), context: None, has_finished: false }
    }

    #[inline]
    fn attempt<T: Record>(
        &mut self,
        step: impl FnOnce(&mut S) -> Result<(), BoxError>,
    ) -> Result<(), BoxError>
    where
        S: Sink<T>,
    {
        match (self.sink.as_mut().map_or(Ok(()), step), &self.context) {
            (Err(error), Some(context))
                if error.is::<ReaderGone>() && context.job.coordinator.is_none() =>
            {
                context.job.reader_gone(context.node);
                self.close()
            }
            (result, _) => result,
        }
    }
}

impl<T: Record, S: Sink<T>> Operator<T> for SinkOperator<S> {
    type Out = Infallible;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.context = Some(context.clone());
        self.attempt(|sink| sink.open(context))
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let (records, context) = (batch.drain(), out.context());
        Ok(self.attempt(|sink| {
            let written = vectorized::<T, _, _>(
                sink,
                #[inline(always)]
                |sink| records.try_each(context, |record| Ok(sink.write(record)?)),
            );
            match written {
                Err(Halt::Failed(error)) => Err(error),
                Ok(()) | Err(Halt::Stopped) => Ok(()),
            }
        })?)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.attempt(S::flush)
    }

    fn finish(&mut self, _: &mut Output<Infallible>) -> Result<(), Halt> {
        self.attempt(|sink| sink.flush().and_then(|()| sink.finish()))?;
        self.has_finished = true;
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.attempt(|sink| sink.snapshot(snapshot))
    }

    fn close(&mut self) -> Result<(), BoxError> {
        match (self.sink.take(), &self.context) {
            (sink @ Some(_), Some(context)) if self.has_finished => {
                let finished = Finished { sink, context: context.clone(), record: PhantomData };
                context.job.defer(context.node, Box::new(finished));
                Ok(())
            }
            (sink, _) => sink.map_or(Ok(()), |mut sink| sink.close()),
        }
    }
}

struct Finished<T, S: Sink<T>> {
    /// `None` only while it is dropped.
    sink: Option<S>,
    context: Context,
    record: PhantomData<fn(T)>,
}

// The guards tell the job of any error.
impl<T, S: Sink<T>> Commit for Finished<T, S> {
    fn commit(&mut self) {
        let _ = self.context.guard(|| Ok(self.sink.as_mut().map_or(Ok(()), S::commit)?));
    }
}

impl<T, S: Sink<T>> Drop for Finished<T, S> {
    fn drop(&mut self) {
        let _ = self.context.guard(|| Ok(self.sink.take().map_or(Ok(()), |mut it| it.close())?));
    }
}
