//! Sinks whose output comes into view with a checkpoint, and so exactly once.

use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::checkpoint::{Completion, Kind};
use crate::job::Commit;
use crate::{Batch, Blueprint, BoxError, Context, Halt, Operator, Output, Record, Snapshot, State};

const TRANSACTIONS: &str = "(transactions)";

/// An output that gets each record exactly once, whenever the job is stopped or killed.
///
/// Each subtask has a [`SinkWriter`], which writes out of sight and *prepares* a transaction at each
/// checkpoint. That is stored, and then *committed*. A job without checkpoints commits all its transactions in one
/// call, when it has succeeded. An error from any method fails the job.
///
/// ```
/// # use nutkin_runtime::{BoxError, Context, operators::{SinkWriter, TwoPhaseSink}};
/// use std::path::PathBuf;
///
/// /// Makes a file of each checkpoint's lines. They wait in the checkpoint, so there is nothing to abort.
/// struct Journal(PathBuf);
/// struct Page(String);
///
/// impl TwoPhaseSink<String> for Journal {
///     /// A name that no other has, and the text.
///     type Transaction = (u64, String);
///     type Writer = Page;
///
///     fn writer(&self, _: &Context) -> Result<Page, BoxError> {
///         Ok(Page(String::new()))
///     }
///
///     fn commit(&self, pages: Vec<(u64, String)>) -> Result<(), BoxError> {
///         Ok(pages.iter().try_for_each(|(name, text)| std::fs::write(self.0.join(name.to_string()), text))?)
///     }
/// }
///
/// impl SinkWriter<String, (u64, String)> for Page {
///     fn write(&mut self, line: String) -> Result<(), BoxError> {
///         Ok(self.0.extend([&line, "\n"]))
///     }
///
///     fn prepare(&mut self) -> Result<Vec<(u64, String)>, BoxError> {
///         Ok(Vec::from_iter((!self.0.is_empty()).then(|| (fastrand::u64(..), std::mem::take(&mut self.0)))))
///     }
/// }
/// ```
pub trait TwoPhaseSink<T>: Send + Sync + 'static {
    /// All that is needed to commit some records, also in another process.
    type Transaction: State;
    /// What takes the records of one subtask.
    type Writer: SinkWriter<T, Self::Transaction>;

    /// Called once each time the job starts or restarts: after the transactions of its checkpoint have been
    /// committed, and before any writer is made. Abort all that is still uncommitted here.
    fn start(&self, _context: &Context) -> Result<(), BoxError> {
        Ok(())
    }

    /// Makes the writer of one subtask.
    fn writer(&self, context: &Context) -> Result<Self::Writer, BoxError>;

    /// Makes sure that prepared transactions can be committed even after a power cut. It is called before their
    /// checkpoint is stored, and does not hold up records.
    fn persist(&self, _transactions: &[Self::Transaction]) -> Result<(), BoxError> {
        Ok(())
    }

    /// Brings transactions into view. Those of one writer come in order. If the job stops before this has returned,
    /// it is called again with the same ones, before `start`, so it must pass over any that are committed.
    fn commit(&self, transactions: Vec<Self::Transaction>) -> Result<(), BoxError>;
}

/// One subtask of a [`TwoPhaseSink`], which has an example. It is dropped when the subtask ends.
pub trait SinkWriter<T, Transaction>: 'static {
    /// Takes one record, which must not come into view yet.
    fn write(&mut self, record: T) -> Result<(), BoxError>;

    /// Ends the transactions of the records since the last call, of which there may be none.
    fn prepare(&mut self) -> Result<Vec<Transaction>, BoxError>;
}

/// The blueprint of `sink`.
pub fn two_phase<T: Record>(sink: impl TwoPhaseSink<T>) -> Blueprint {
    let shared = Arc::new(Shared {
        sink,
        started: Mutex::new(None),
        finished: Mutex::new(Some(Vec::new())),
    });
    Blueprint::one_input(move || TwoPhase { shared: Arc::clone(&shared), writer: None })
}

struct Shared<T, S: TwoPhaseSink<T>> {
    sink: S,
    /// The number of restarts at which it was last started, and what came of it.
    started: Mutex<Option<(u32, Result<(), String>)>>,
    /// Without checkpoints, the transactions of the subtasks that have finished, until they are committed.
    finished: Mutex<Option<Vec<S::Transaction>>>,
}

struct TwoPhase<T, S: TwoPhaseSink<T>> {
    shared: Arc<Shared<T, S>>,
    writer: Option<S::Writer>,
}

impl<T, S: TwoPhaseSink<T>> TwoPhase<T, S> {
    fn writer(&mut self) -> &mut S::Writer {
        self.writer.as_mut().expect("the sink is open")
    }
}

fn recover<T>(sink: &impl TwoPhaseSink<T>, context: &Context) -> Result<(), BoxError> {
    let uncommitted = context.restored_by_all(TRANSACTIONS)?;
    if !uncommitted.is_empty() {
        sink.commit(uncommitted)
            .map_err(|error| format!("it cannot commit the output of its checkpoint: {error}"))?;
    }
    sink.start(context)
}

impl<T: Record, S: TwoPhaseSink<T>> Operator<T> for TwoPhase<T, S> {
    type Out = Infallible;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        let (sink, mut started) = (&self.shared.sink, self.shared.started.lock());
        match &*started {
            // The others do not wait out the same timeout in turn.
            Some((run, outcome)) if *run == context.restarts() => outcome.clone()?,
            _ => {
                let outcome = recover(sink, context);
                let text = outcome.as_ref().map_err(ToString::to_string).copied();
                *started = Some((context.restarts(), text));
                outcome?;
            }
        }
        drop(started);
        self.writer = Some(sink.writer(context)?);
        Ok(())
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let writer = self.writer();
        batch.drain().try_each(out.context(), |record| Ok(writer.write(record)?))
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let transactions = self.writer().prepare()?;
        snapshot.keep_as(Kind::Transactions, TRANSACTIONS, "", transactions.iter())?;
        if !transactions.is_empty() {
            snapshot.complete_with(Prepared(Arc::clone(&self.shared), transactions));
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let context = out.context();
        if context.job.coordinator.is_none() {
            let transactions = self.writer().prepare()?;
            self.shared.sink.persist(&transactions)?;
            self.shared.finished.lock().get_or_insert_default().extend(transactions);
            context
                .job
                .defer(context.node, Box::new(Finished(Arc::clone(&self.shared), context.clone())));
        }
        Ok(())
    }
}

struct Prepared<T, S: TwoPhaseSink<T>>(Arc<Shared<T, S>>, Vec<S::Transaction>);

impl<T, S: TwoPhaseSink<T>> Completion for Prepared<T, S> {
    fn persist(&mut self) -> Result<(), BoxError> {
        self.0.sink.persist(&self.1)
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        self.0.sink.commit(self.1)
    }
}

struct Finished<T, S: TwoPhaseSink<T>>(Arc<Shared<T, S>>, Context);

impl<T, S: TwoPhaseSink<T>> Commit for Finished<T, S> {
    /// The first subtask commits for all. The guard tells the job of any error.
    fn commit(&mut self) {
        let all = self.0.finished.lock().take();
        let _ = self.1.guard(|| Ok(all.map_or(Ok(()), |all| self.0.sink.commit(all))?));
    }
}
