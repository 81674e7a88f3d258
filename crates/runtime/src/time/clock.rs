//! Processing time, and waking a subtask at a time.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::{NEVER, Timestamp, millis};
use crate::Context;
use crate::job::Job;

/// The system's clock can be set, or jump after a suspend, so a subtask looks again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What tells a job's processing time.
#[derive(Clone, Debug)]
pub enum Clock {
    /// The system's wall clock.
    System,
    /// A clock that the program moves.
    Manual(ManualClock),
}

impl Clock {
    fn now(&self) -> Timestamp {
        match self {
            Self::System => millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
            Self::Manual(clock) => clock.now(),
        }
    }

    pub(crate) fn attach(&self, job: &Arc<Job>) {
        if let Self::Manual(clock) = self {
            let mut jobs = clock.0.jobs.lock();
            jobs.retain(|job| job.strong_count() > 0);
            jobs.push(Arc::downgrade(job));
        }
    }
}

/// A clock for tests, which starts at 0 and moves only when told to. Its clones are one clock.
///
/// ```
/// # use std::time::Duration;
/// let clock = nutkin_runtime::ManualClock::new();
/// clock.advance(Duration::from_secs(2));
/// assert_eq!(clock.now(), 2000);
/// ```
#[derive(Clone, Default)]
pub struct ManualClock(Arc<Shared>);

#[derive(Default)]
struct Shared {
    now: AtomicI64,
    jobs: Mutex<Vec<Weak<Job>>>,
}

impl ManualClock {
    /// A clock at 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its time, in milliseconds.
    pub fn now(&self) -> Timestamp {
        self.0.now.load(SeqCst)
    }

    /// Moves it on, and wakes the jobs that use it. It does not wait for them.
    pub fn advance(&self, by: Duration) {
        let jobs = self.0.jobs.lock();
        self.0.now.store(millis(Duration::from_millis((self.now() + millis(by)) as u64)), SeqCst);
        jobs.iter().filter_map(Weak::upgrade).for_each(|job| job.ring_all());
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualClock").field(&self.now()).finish()
    }
}

impl Context {
    /// The time on the job's clock: by default, milliseconds since the Unix epoch.
    pub fn processing_time(&self) -> Timestamp {
        self.config().clock.now()
    }

    /// Asks for a tick of the whole chain at `time` or before. Each tick clears all requests.
    pub(crate) fn wake_at(&self, time: Timestamp) {
        self.worker().alarm.fetch_min(time, Relaxed);
    }

    /// Sends a tick down the chain of each other subtask of this operator.
    pub(crate) fn wake_siblings(&self) {
        let first = self.thread - self.subtask;
        for thread in (first..first + self.parallelism()).filter(|&thread| thread != self.thread) {
            self.job.workers[thread].tick();
        }
    }

    #[inline]
    fn alarm(&self) -> Option<Timestamp> {
        Some(self.worker().alarm.load(Relaxed)).filter(|&alarm| alarm != NEVER)
    }

    pub(crate) fn take_due_alarm(&self) -> bool {
        let is_due = self.alarm().is_some_and(|alarm| alarm <= self.processing_time());
        if is_due {
            self.worker().alarm.swap(NEVER, SeqCst);
        }
        is_due
    }

    /// How long the subtask may sleep, if not until it is woken.
    pub(crate) fn time_to_alarm(&self) -> Option<Duration> {
        let alarm = self.alarm().filter(|_| matches!(self.config().clock, Clock::System))?;
        let left = alarm.saturating_sub(self.processing_time()).max(0);
        Some(LONGEST_SLEEP.min(Duration::from_millis(left as u64)))
    }
}
