//! Where subtasks, the supervisor's thread and the job's handle meet about checkpoints.
//!
//! One checkpoint is under way at a time, and only a job that stops gives one up. So a barrier needs no number.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::format::forget_transactions;
use super::restore::Restored;
use super::snapshot::Share;
use super::{Checkpoint, CheckpointMetrics, Checkpoints, folder};
use crate::job::{Doorbell, Job};
use crate::{Context, Error};

pub(crate) struct Coordinator {
    pub(super) settings: Checkpoints,
    folder: PathBuf,
    /// The supervisor's.
    pub(crate) doorbell: Doorbell,
    /// How many barriers the sources have been asked for since they started.
    barriers: AtomicU64,
    pub(super) state: Mutex<State>,
    /// A checkpoint has completed, or the job has restarted or ended.
    pub(super) news: Condvar,
    /// Keeps old checkpoints while one is copied.
    pub(super) pruning: Mutex<()>,
}

#[derive(Default)]
pub(super) struct State {
    /// Until every subtask has opened its operators. No record flows before that.
    restored: Option<Arc<Restored>>,
    opened: usize,
    /// Per thread.
    slots: Vec<Slot>,
    /// Whether the next checkpoint is not to wait for the interval.
    pub(super) is_wanted: bool,
    /// The number of the last checkpoint that was begun.
    pub(super) begun: u64,
    pub(super) is_over: bool,
    pub(super) metrics: CheckpointMetrics,
}

#[derive(Default)]
struct Slot {
    /// What the thread's operators have added while a barrier or the end passes them.
    draft: Share,
    at_barrier: Option<Share>,
    /// It stands for the thread in every checkpoint whose barrier it has not passed.
    at_end: Option<Share>,
}

impl State {
    pub(super) fn is_open(&self) -> bool {
        self.restored.is_none()
    }

    pub(super) fn is_all_at_end(&self) -> bool {
        self.slots.iter().all(|slot| slot.at_end.is_some() && slot.at_barrier.is_none())
    }

    /// Takes each thread's share, if all are in.
    pub(super) fn take_shares(&mut self) -> Option<Vec<Share>> {
        if !self.slots.iter().all(|slot| slot.at_barrier.is_some() || slot.at_end.is_some()) {
            return None;
        }
        let shares = self.slots.iter_mut().map(|slot| {
            slot.at_barrier.take().or_else(|| {
                let mut sections = slot.at_end.as_ref()?.sections.clone();
                forget_transactions(&mut sections);
                slot.at_end.replace(Share { sections, ..Share::default() })
            })
        });
        shares.collect()
    }
}

impl Coordinator {
    pub(super) fn new(settings: Checkpoints, folder: &Path) -> Self {
        Self {
            settings,
            folder: folder.to_owned(),
            doorbell: Doorbell::new(),
            barriers: 0.into(),
            state: Mutex::default(),
            news: Condvar::new(),
            pruning: Mutex::default(),
        }
    }

    /// Prepares for subtasks that start, or start again.
    pub(super) fn reset(&self, restored: Option<Restored>, threads: usize) {
        let mut state = self.state.lock();
        (state.restored, state.opened) = (restored.map(Arc::new), 0);
        let old =
            std::mem::replace(&mut state.slots, (0..threads).map(|_| Slot::default()).collect());
        self.barriers.store(0, SeqCst);
        // Users' closures are dropped outside the lock.
        drop((state, old));
    }

    pub(super) fn restored(&self) -> Option<Arc<Restored>> {
        self.state.lock().restored.clone()
    }

    pub(super) fn ask_for_barrier(&self) {
        self.barriers.fetch_add(1, SeqCst);
    }

    #[inline]
    pub(crate) fn barriers(&self) -> u64 {
        self.barriers.load(SeqCst)
    }

    /// A thread has opened its operators. The last one lets all go on, unless state is left over.
    pub(crate) fn opened(&self, job: &Job) {
        let mut state = self.state.lock();
        state.opened += 1;
        let Some(restored) = state.restored.clone().filter(|_| state.opened == state.slots.len())
        else {
            return;
        };
        drop(state);
        match restored.check_claims(&self.settings) {
            Ok(()) => self.state.lock().restored = None,
            Err(error) => job.fail(error),
        }
        job.ring_all();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state.lock().is_open()
    }

    pub(super) fn add_to_share(&self, thread: usize, more: Share) {
        self.state.lock().slots[thread].draft.append(more);
    }

    /// A barrier, or the end of its input, has passed all the operators of a thread.
    pub(crate) fn hand_in(&self, thread: usize, is_end: bool) {
        let slot = &mut self.state.lock().slots[thread];
        *if is_end { &mut slot.at_end } else { &mut slot.at_barrier } =
            Some(std::mem::take(&mut slot.draft));
        self.doorbell.waker.wake_by_ref();
    }

    pub(crate) fn metrics(&self) -> CheckpointMetrics {
        self.state.lock().metrics.clone()
    }

    /// How soon the job restarts if it fails now, after this many restarts in a row.
    pub(crate) fn restart_delay(&self, restarts: u32) -> Option<Duration> {
        self.settings.restarts.delay_after(restarts)
    }

    /// Waits for a checkpoint that begins after this call, or for the last one of a job that succeeds.
    pub(crate) fn checkpoint(&self, job: &Job) -> Result<Checkpoint, Error> {
        let mut state = self.state.lock();
        let begun = state.begun;
        let fresh = |state: &State| state.metrics.latest.clone().filter(|it| it.number > begun);
        while !state.is_over && fresh(&state).is_none() {
            state.is_wanted |= state.begun <= begun;
            self.doorbell.waker.wake_by_ref();
            self.news.wait(&mut state);
        }
        let (fresh, latest) = (fresh(&state), state.metrics.latest.clone());
        drop(state);
        fresh.map_or_else(
            || job.error().map_or_else(|| Ok(latest.expect("success takes a checkpoint")), Err),
            Ok,
        )
    }

    pub(crate) fn savepoint(&self, job: &Job, path: &Path) -> Result<Checkpoint, Error> {
        let taken = self.checkpoint(job)?;
        let pruning = self.pruning.lock();
        let latest = self.metrics().latest.unwrap_or(taken);
        let mut contents = folder::read(&latest.path)
            .map_err(|it| Error::checkpoint(ErrorKind::InvalidData, it))?;
        drop(pruning);
        forget_transactions(&mut contents.sections);
        Ok(Checkpoint { bytes: folder::export(&contents, path)?, path: path.to_owned(), ..latest })
    }
}

impl Context {
    /// The absolute path of the job's folder of checkpoints, if it has one.
    pub fn checkpoint_folder(&self) -> Option<&Path> {
        Some(&self.job.coordinator.as_ref()?.folder)
    }

    /// Asks for the next checkpoint to begin as soon as it can, as a sink may that holds much uncommitted.
    pub fn request_checkpoint(&self) {
        if let Some(coordinator) = &self.job.coordinator {
            coordinator.state.lock().is_wanted = true;
            coordinator.doorbell.waker.wake_by_ref();
        }
    }

    /// How often the job has restarted in this process.
    pub fn restarts(&self) -> u32 {
        self.job.coordinator.as_ref().map_or(0, |it| it.state.lock().metrics.restarts)
    }

    /// The identity under which the operator's state is stored. In a job without checkpoints it is empty,
    /// unless the program has set one.
    pub fn uid(&self) -> &str {
        self.stream_node().uid.as_deref().unwrap_or_default()
    }
}
