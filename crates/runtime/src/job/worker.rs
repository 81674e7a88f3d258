//! What belongs to the thread of one subtask of a chain: how it waits, and what it spends its time on.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::{Parker, Unparker};
use nutkin_plan::NodeId;
use parking_lot::Mutex;

use crate::metrics::Tally;
use crate::time::NEVER;
use crate::{Context, Timestamp};

/// The one thing on which a thread waits. Mail, credit, its source and a stop all ring it, so
/// whoever wakes looks again at what it was waiting for.
pub(crate) struct Doorbell {
    /// Only the thread that waits takes this lock.
    parker: Mutex<Parker>,
    pub(crate) waker: Waker,
}

struct Ring(Unparker);

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

impl Doorbell {
    pub(crate) fn new() -> Self {
        let parker = Parker::new();
        Self { waker: Arc::new(Ring(parker.unparker().clone())).into(), parker: Mutex::new(parker) }
    }

    /// Returns at once if it has rung since the last wait.
    pub(crate) fn wait(&self, timeout: Option<Duration>) {
        match timeout {
            Some(timeout) => self.parker.lock().park_timeout(timeout),
            None => self.parker.lock().park(),
        }
    }
}

/// What a thread is doing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    /// It has not started, or has ended.
    Absent,
    /// It waits for input.
    Idle,
    /// It waits for a consumer.
    Backpressured,
    /// It runs this operator.
    Busy(NodeId),
}

impl Activity {
    const OTHERS: [Self; 3] = [Self::Absent, Self::Idle, Self::Backpressured];

    fn code(self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Idle => 1,
            Self::Backpressured => 2,
            Self::Busy(node) => Self::OTHERS.len() + node.0,
        }
    }

    fn of(code: usize) -> Self {
        let busy = || Self::Busy(NodeId(code - Self::OTHERS.len()));
        Self::OTHERS.get(code).copied().unwrap_or_else(busy)
    }
}

pub(crate) struct Worker {
    pub(crate) doorbell: Doorbell,
    /// The processing time at which it wants a tick.
    pub(crate) alarm: AtomicI64,
    activity: AtomicUsize,
    /// In nanoseconds from the start of the job, as the tallies are.
    since: AtomicU64,
    pub(crate) idle: Tally,
    pub(crate) backpressured: Tally,
}

impl Worker {
    pub(super) fn new() -> Self {
        Self {
            doorbell: Doorbell::new(),
            alarm: NEVER.into(),
            activity: Activity::Absent.code().into(),
            since: 0.into(),
            idle: Tally::default(),
            backpressured: Tally::default(),
        }
    }

    /// Sends a tick down its chain soon.
    pub(crate) fn tick(&self) {
        self.alarm.store(Timestamp::MIN, SeqCst);
        self.doorbell.waker.wake_by_ref();
    }

    /// How long it has been at `activity` at the job's age `now`, which no tally shows yet.
    pub(crate) fn untallied(&self, activity: Activity, now: Duration) -> Duration {
        let since = Duration::from_nanos(self.since.load(Relaxed));
        let is_at_it = self.activity.load(Relaxed) == activity.code();
        if is_at_it { now.saturating_sub(since) } else { Duration::ZERO }
    }
}

impl Context {
    pub(crate) fn worker(&self) -> &Worker {
        &self.job.workers[self.thread]
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.worker().doorbell.waker
    }

    /// Books the time up to `now` on the thread's last activity, which it returns.
    pub(crate) fn turn_to(&self, activity: Activity, now: Instant) -> Activity {
        let (worker, now) = (self.worker(), (now - self.job.started).as_nanos() as u64);
        let (last, since) =
            (Activity::of(worker.activity.load(Relaxed)), worker.since.load(Relaxed));
        worker.activity.store(activity.code(), Relaxed);
        worker.since.store(now, Relaxed);
        let tally = match last {
            Activity::Absent => return last,
            Activity::Idle => &worker.idle,
            Activity::Backpressured => &worker.backpressured,
            Activity::Busy(node) => &self.job.counters[node.0][self.subtask].busy,
        };
        tally.add(now.saturating_sub(since));
        last
    }

    /// Waits until the doorbell rings.
    pub(crate) fn wait(&self, activity: Activity, timeout: Option<Duration>) {
        let before = self.turn_to(activity, Instant::now());
        self.worker().doorbell.wait(timeout);
        self.turn_to(before, Instant::now());
    }
}
