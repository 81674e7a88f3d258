//! A map whose function is async, and runs on the host's runtime.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, Abortable};

use crate::error::describe;
use crate::job::Activity;
use crate::time::{NO_TIME, millis};
use crate::{Batch, BoxError, Context, Halt, Operator, Output, Record, Signal, Timestamp};

/// A future for the host's runtime to run to its end.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Where an async function runs, how many of its calls may be under way, and for how long.
///
/// ```
/// # use nutkin_runtime::{Lookups, Task};
/// # use std::time::Duration;
/// # struct Handle; impl Handle { fn spawn(&self, _: Task) {} }
/// # let runtime = Handle;
/// // With Tokio: `let runtime = tokio::runtime::Handle::current();`
/// let lookups = Lookups::on(move |task| runtime.spawn(task)).limit(20).timeout(Duration::from_secs(2));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Lookups {
    spawn: Arc<dyn Fn(Task) + Send + Sync>,
    limit: usize,
    timeout: Duration,
    is_ordered: bool,
}

impl Lookups {
    /// Calls run as tasks that `spawn` starts. What it returns is dropped, which must not stop the task.
    ///
    /// By default each subtask has up to 100 under way, for up to 30 s each, and keeps their order.
    pub fn on<R>(spawn: impl Fn(Task) -> R + Send + Sync + 'static) -> Self {
        let spawn = Arc::new(move |task| drop(spawn(task)));
        Self { spawn, limit: 100, timeout: Duration::from_secs(30), is_ordered: true }
    }

    /// Sets how many calls (at least 1) each subtask may have under way, or waiting for their turn.
    pub fn limit(self, calls: usize) -> Self {
        Self { limit: calls.max(1), ..self }
    }

    /// Sets how long a call may take. One that takes longer is dropped, and its record is a bad record.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Emits each result as soon as it is there. A watermark still waits for the records before it.
    pub fn unordered(self) -> Self {
        Self { is_ordered: false, ..self }
    }
}

impl fmt::Debug for Lookups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { limit, timeout, is_ordered, .. } = self;
        f.debug_struct("Lookups")
            .field("limit", limit)
            .field("timeout", timeout)
            .field("is_ordered", is_ordered)
            .finish_non_exhaustive()
    }
}

/// The number of a call's record, and its result, or why the job must fail whatever its policy.
type Answer<U> = (u64, Result<Result<U, BoxError>, BoxError>);

/// Answers for a task when it is dropped, so that a runtime that shuts down cannot make the job wait.
struct Reply<U> {
    nth: u64,
    result: Option<Result<Result<U, BoxError>, BoxError>>,
    answers: Sender<Answer<U>>,
    context: Context,
}

impl<U> Drop for Reply<U> {
    fn drop(&mut self) {
        let result =
            self.result.take().unwrap_or_else(|| Err("its runtime has dropped a call".into()));
        if self.answers.send((self.nth, result)).is_ok() {
            self.context.worker().tick();
        }
    }
}

/// A call whose result has not been emitted. Dropping it drops the future.
struct Call<T, U> {
    original: Option<T>,
    time: Timestamp,
    started: Instant,
    result: Option<Result<U, BoxError>>,
    abort: Abort,
}

struct Abort(AbortHandle);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Runs an async function on each record, as [`Lookups`] says.
pub struct AsyncMap<T, U, F> {
    function: Arc<F>,
    lookups: Lookups,
    /// By the numbers of their records, from 1.
    calls: BTreeMap<u64, Call<T, U>>,
    /// Signals that wait, each with the number of the last record before it.
    signals: std::collections::VecDeque<(u64, Signal)>,
    records: u64,
    answers: (Sender<Answer<U>>, Receiver<Answer<U>>),
}

impl<T: Record, U: Record, F, Fut> AsyncMap<T, U, F>
where
    F: Fn(T) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<U, BoxError>> + Send + 'static,
{
    /// Maps with `function`.
    pub fn new(function: Arc<F>, lookups: Lookups) -> Self {
        let (calls, signals) = Default::default();
        Self {
            function,
            lookups,
            calls,
            signals,
            records: 0,
            answers: crossbeam_channel::unbounded(),
        }
    }

    fn start(&mut self, record: T, time: Timestamp, out: &Output<U>) {
        self.records += 1;
        let (abort, registration) = AbortHandle::new_pair();
        let original = out.copier::<T>().map(|copy| copy(&record));
        let call =
            Call { original, time, started: Instant::now(), result: None, abort: Abort(abort) };
        self.calls.insert(self.records, call);

        let (answers, context) = (self.answers.0.clone(), out.context().clone());
        let (reply, function) = (
            Reply { nth: self.records, result: None, answers, context },
            Arc::clone(&self.function),
        );
        // The function itself is called in the task, because making a future may need the runtime.
        let call = AssertUnwindSafe(async move { function(record).await }).catch_unwind();
        let task = async move {
            let mut reply = reply;
            reply.result = Some(call.await.map_err(|panic| describe(&*panic)));
        };
        (self.lookups.spawn)(Box::pin(Abortable::new(task, registration).map(drop)));
    }

    /// Emits what is ready. Gives how long the oldest call that is under way may still take.
    fn collect(&mut self, out: &mut Output<U>) -> Result<Option<Duration>, Halt> {
        while let Ok((nth, result)) = self.answers.1.try_recv() {
            if let Some(call) = self.calls.get_mut(&nth) {
                call.result = Some(result?);
                if !self.lookups.is_ordered {
                    self.emit(nth, out)?;
                }
            }
        }
        loop {
            let oldest = self.calls.first_key_value();
            let is_free = |(after, _): &mut (u64, _)| oldest.is_none_or(|(nth, _)| nth > after);
            while let Some((_, signal)) = self.signals.pop_front_if(is_free) {
                out.signal(signal)?;
            }
            let Some((&nth, call)) = oldest else { return Ok(None) };
            match self.lookups.timeout.checked_sub(call.started.elapsed()) {
                Some(left) if call.result.is_none() => return Ok(Some(left)),
                // Its answer may have come while earlier results were being sent.
                None if call.result.is_none() && !self.answers.1.is_empty() => {
                    return Ok(Some(Duration::ZERO));
                }
                _ => self.emit(nth, out)?,
            }
        }
    }

    fn emit(&mut self, nth: u64, out: &mut Output<U>) -> Result<(), Halt> {
        let Call { original, time, result, abort, .. } =
            self.calls.remove(&nth).expect("it is listed");
        drop(abort);
        out.stamp(time);
        match result
            .unwrap_or_else(|| Err(format!("it timed out after {:?}", self.lookups.timeout).into()))
        {
            Ok(result) => out.emit(result),
            Err(error) => out.reject_nth(original, nth, error),
        }
    }

    fn wait_until_fewer_than(&mut self, calls: usize, out: &mut Output<U>) -> Result<(), Halt> {
        while let Some(left) = self.collect(out)?.filter(|_| self.calls.len() >= calls) {
            // Flushing may wait for credit and use up a ring, so it looks for answers again after it.
            out.signal(Signal::Flush)?;
            out.context().check_running()?;
            if self.answers.1.is_empty() {
                out.context().wait(Activity::Backpressured, Some(left));
            }
        }
        Ok(())
    }

    fn collect_and_set_alarm(&mut self, out: &mut Output<U>) -> Result<(), Halt> {
        if let Some(left) = self.collect(out)? {
            out.context().wake_at(out.context().processing_time() + millis(left) + 1);
        }
        Ok(())
    }
}

impl<T: Record, U: Record, F, Fut> Operator<T> for AsyncMap<T, U, F>
where
    F: Fn(T) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<U, BoxError>> + Send + 'static,
{
    type Out = U;
    const DELAYS_SIGNALS: bool = true;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<U>) -> Result<(), Halt> {
        let (records, times) = batch.drain_timed();
        for (position, record) in records.into_records().enumerate() {
            if self.calls.len() >= self.lookups.limit {
                self.wait_until_fewer_than(self.lookups.limit, out)?;
            }
            self.start(record, times.get(position).copied().unwrap_or(NO_TIME), out);
        }
        self.collect_and_set_alarm(out)
    }

    fn observe(&mut self, signal: Signal, out: &mut Output<U>) -> Result<(), Halt> {
        let timing = out.context().timing();
        match signal {
            Signal::Marker | Signal::Barrier | Signal::Suspend => return self.finish(out),
            Signal::Split(_) | Signal::Progress(_) if !timing.emits_splits => {}
            _ if signal.follows_records() => self.signals.push_back((self.records, signal)),
            _ => {}
        }
        self.collect_and_set_alarm(out)
    }

    fn finish(&mut self, out: &mut Output<U>) -> Result<(), Halt> {
        self.wait_until_fewer_than(1, out)
    }
}
