//! What the subtasks of a job share: the order to stop, and the outcome.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;
use event_listener::Event;
use nutkin_plan::{JobGraph, NodeId};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::JobStatus;
use super::restart::Failures;
use super::schedule::Schedule;
use super::worker::Worker;
use crate::accumulator::Accumulators;
use crate::bad_records::Places;
use crate::chain::Signal;
use crate::checkpoint::Coordinator;
use crate::metrics::Counters;
use crate::storage::{Budget, Reservation};
use crate::{Config, Context, Error, Halt};

/// A sink that has finished, and waits for the end of the job. Dropping it closes it.
pub(crate) trait Commit: Send {
    fn commit(&mut self);
}

/// Its name, its records as a `Vec`, and their share of the budget.
type BroadcastSet = (String, Arc<dyn Any + Send + Sync>, Reservation);

/// Why sources stop before the end of their input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Drain,
    Suspend,
}

pub(crate) struct Job {
    pub(crate) name: String,
    pub(crate) graph: JobGraph,
    pub(crate) config: Config,
    pub(crate) span: tracing::Span,
    /// Per node, per subtask.
    pub(crate) counters: Vec<Box<[CachePadded<Counters>]>>,
    pub(crate) budget: Arc<Budget>,
    pub(super) schedule: Schedule,
    pub(crate) accumulators: Mutex<Accumulators>,
    /// Each complete broadcast set, by the node that gathered it.
    pub(crate) broadcast_sets: Mutex<HashMap<NodeId, BroadcastSet>>,
    pub(crate) places: Places,
    pub(crate) started: Instant,
    /// If it has checkpoints.
    pub(crate) coordinator: Option<Coordinator>,
    pub(super) stopping: AtomicBool,
    ending: AtomicCell<Option<Ending>>,
    has_unread_files: AtomicBool,
    /// One per subtask of each chain, in the order of the job graph's vertices.
    pub(crate) workers: Vec<CachePadded<Worker>>,
    pub(super) progress: Mutex<Progress>,
    ended: Condvar,
    /// The same, for those who await the end.
    pub(super) end: Event,
}

pub(super) struct Progress {
    running_subtasks: usize,
    /// Per node that nothing in the job reads, how many of its subtasks still want records.
    wanting: Vec<usize>,
    /// The sinks whose reader has gone away.
    unread: Vec<NodeId>,
    finished_sinks: Vec<(NodeId, Box<dyn Commit>)>,
    /// How often a subtask has passed a marker on.
    markers: usize,
    is_suspended: bool,
    pub(super) error: Option<Error>,
    pub(super) failures: Failures,
    run_time: Option<Duration>,
}

impl Progress {
    pub(super) fn new(graph: &JobGraph, subtasks: usize, failures: Failures) -> Self {
        let graph = graph.stream_graph();
        let wanting = graph
            .nodes()
            .map(|(id, node)| if graph.outputs(id).is_empty() { node.parallelism() } else { 0 });
        Self {
            running_subtasks: subtasks,
            wanting: wanting.collect(),
            unread: Vec::new(),
            finished_sinks: Vec::new(),
            markers: 0,
            is_suspended: false,
            error: None,
            failures,
            run_time: None,
        }
    }
}

impl Job {
    pub(super) fn new(
        name: &str,
        graph: JobGraph,
        config: Config,
        subtasks: usize,
        coordinator: Option<Coordinator>,
    ) -> Self {
        let nodes = || graph.stream_graph().nodes();
        let progress = Progress::new(&graph, subtasks, Failures::new());
        Self {
            name: name.to_owned(),
            span: tracing::info_span!("job", name),
            counters: nodes()
                .map(|(_, node)| (0..node.parallelism()).map(|_| CachePadded::default()).collect())
                .collect(),
            budget: Arc::new(Budget::new(
                config.memory_budget,
                nodes().map(|(_, it)| it.parallelism()).sum(),
            )),
            schedule: Schedule::new(&graph),
            accumulators: Mutex::default(),
            broadcast_sets: Mutex::default(),
            graph,
            config,
            started: Instant::now(),
            stopping: AtomicBool::new(false),
            coordinator,
            ending: AtomicCell::new(None),
            has_unread_files: AtomicBool::new(false),
            places: Places::default(),
            workers: (0..subtasks).map(|_| Worker::new().into()).collect(),
            end: Event::new(),
            progress: Mutex::new(progress),
            ended: Condvar::new(),
        }
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    /// Stops the job. The first error is its outcome; later ones are mostly its consequences.
    pub(crate) fn fail(&self, error: Error) {
        let mut progress = self.progress.lock();
        let is_cancel = matches!(error, Error::Cancelled);
        // Once the sinks commit, a cancel could only leave some of them uncommitted.
        let too_late = is_cancel && progress.running_subtasks == 0;
        if is_cancel && progress.failures.call_off_restart() {
            progress.error = Some(error);
            self.stop();
        } else if progress.error.is_some() {
            tracing::debug!(parent: &self.span, %error, "a further error");
        } else if !too_late {
            self.coordinator.iter().for_each(|it| progress.failures.count(&error, it));
            progress.error = Some(error);
            self.stop();
        }
    }

    fn stop(&self) {
        self.stopping.store(true, Ordering::Release);
        self.ring_all();
    }

    pub(crate) fn ring_all(&self) {
        self.workers.iter().for_each(|worker| worker.doorbell.waker.wake_by_ref());
        self.coordinator.iter().for_each(|it| it.doorbell.waker.wake_by_ref());
    }

    /// Tells the sources to stop. The first call counts.
    pub(super) fn begin_to_end(&self, ending: Ending) {
        self.unless_ending(|| self.ending.store(Some(ending)));
        self.ring_all();
    }

    #[inline]
    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending.load()
    }

    /// Runs `step` before the job begins to end, or not at all. A drained source lets the watermark run ahead
    /// of its unread records, so no checkpoint may have some sources drained and others not.
    pub(crate) fn unless_ending(&self, step: impl FnOnce()) -> bool {
        let _progress = self.progress.lock();
        self.ending().is_none().then(step).is_some()
    }

    pub(super) fn note_suspension(&self) {
        self.progress.lock().is_suspended = true;
    }

    pub(crate) fn error(&self) -> Option<Error> {
        self.progress.lock().error.clone()
    }

    /// Its status, and how long it has run.
    pub(crate) fn status(&self) -> (JobStatus, Duration) {
        let progress = self.progress.lock();
        let status = match (&progress.error, progress.run_time) {
            (None, Some(_)) if progress.is_suspended => JobStatus::Suspended,
            (None, Some(_)) => JobStatus::Finished,
            (Some(Error::Cancelled), Some(_)) => JobStatus::Cancelled,
            (Some(_), Some(_)) => JobStatus::Failed,
            (Some(_), None) if progress.failures.will_restart() => JobStatus::Restarting,
            (Some(_), None) => JobStatus::Stopping,
            (None, None) => match self.ending() {
                Some(Ending::Drain) => JobStatus::Draining,
                Some(Ending::Suspend) => JobStatus::Suspending,
                None => JobStatus::Running,
            },
        };
        (status, progress.run_time.unwrap_or_else(|| self.started.elapsed()))
    }

    /// One subtask of a node that sends no records has had all its input.
    pub(crate) fn leaf_finished(&self, node: NodeId) {
        self.count_finished(node);
        self.update_wanting(|progress| {
            progress.wanting[node.0] = progress.wanting[node.0].saturating_sub(1);
        });
    }

    /// Whoever read the output of a sink has gone away.
    pub(crate) fn reader_gone(&self, sink: NodeId) {
        self.update_wanting(|progress| {
            progress.wanting[sink.0] = 0;
            progress.unread.push(sink);
        });
    }

    /// A job whose records nobody wants any more has done its work, even if its input goes on.
    fn update_wanting(&self, update: impl FnOnce(&mut Progress)) {
        let mut progress = self.progress.lock();
        update(&mut progress);
        if !progress.unread.is_empty() && progress.wanting.iter().all(|&subtasks| subtasks == 0) {
            drop(progress);
            self.stop();
        }
    }

    /// Keeps one subtask's sink until every subtask has ended.
    pub(crate) fn defer(&self, node: NodeId, sink: Box<dyn Commit>) {
        self.progress.lock().finished_sinks.push((node, sink));
    }

    /// Called by each subtask when it has dropped all that it owned. The last one ends the job,
    /// or leaves that to its supervisor.
    pub(super) fn subtask_ended(&self) {
        let mut progress = self.progress.lock();
        progress.running_subtasks -= 1;
        match (progress.running_subtasks, &self.coordinator) {
            (1.., _) => {}
            (0, Some(coordinator)) => coordinator.doorbell.waker.wake_by_ref(),
            (0, None) => {
                drop(progress);
                self.settle_sinks();
                self.end();
            }
        }
    }

    pub(crate) fn has_running_subtasks(&self) -> bool {
        self.progress.lock().running_subtasks > 0
    }

    /// Closes the sinks that have finished, after committing them unless the job has failed.
    pub(crate) fn settle_sinks(&self) {
        let mut progress = self.progress.lock();
        if progress.error.is_none() {
            progress.failures.rule_out_restart();
        }
        let mut sinks = std::mem::take(&mut progress.finished_sinks);
        for (node, sink) in &mut sinks {
            if progress.error.is_none() && !progress.unread.contains(node) {
                MutexGuard::unlocked(&mut progress, || sink.commit());
            }
        }
        drop(progress);
        drop((sinks, std::mem::take(&mut *self.broadcast_sets.lock())));
    }

    pub(crate) fn end(&self) {
        let mut progress = self.progress.lock();
        let run_time = self.started.elapsed();
        match &progress.error {
            None => tracing::debug!(parent: &self.span, ?run_time, "finished"),
            Some(Error::Cancelled) => tracing::debug!(parent: &self.span, ?run_time, "cancelled"),
            Some(error) => tracing::warn!(parent: &self.span, %error, "failed"),
        }
        progress.run_time = Some(run_time);
        drop(progress);
        self.ended.notify_all();
        self.end.notify(usize::MAX);
    }

    /// The run time or the error, unless the job is still running after `timeout`.
    pub(crate) fn wait(&self, timeout: Duration) -> Option<Result<Duration, Error>> {
        let mut progress = self.progress.lock();
        self.ended.wait_while_for(&mut progress, |it| it.run_time.is_none(), timeout);
        progress.run_time.map(|run_time| progress.error.clone().map_or(Ok(run_time), Err))
    }
}

impl Job {
    /// Waits until every subtask has passed a marker on, or the job has ended.
    pub(super) fn settle(&self) {
        let (mut progress, subtasks) = (self.progress.lock(), self.workers.len());
        self.ended.wait_while(&mut progress, |it| it.markers < subtasks && it.run_time.is_none());
        progress.markers = 0;
    }
}

impl Context {
    /// For a source: a drain has stopped it before the end of its files.
    #[doc(hidden)]
    pub fn leave_files_unread(&self) {
        self.job.has_unread_files.store(true, Ordering::Release);
    }

    /// For a sink: whether the job's result stands for only a part of its files.
    #[doc(hidden)]
    pub fn has_unread_files(&self) -> bool {
        self.job.has_unread_files.load(Ordering::Acquire)
    }

    /// Sends a marker down the chain, after all that the clock has made due.
    pub(crate) fn pass_marker(
        &self,
        signal: impl FnMut(Signal) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        [Signal::Tick, Signal::Marker, Signal::Flush].into_iter().try_for_each(signal)?;
        self.job.progress.lock().markers += 1;
        self.job.ended.notify_all();
        Ok(())
    }
}
