//! Starts a job, and sees it to its end.

mod handle;
mod restart;
mod schedule;
mod state;
mod subtask;
mod threads;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::Receiver;
use nutkin_plan::{ExchangeMode, JobGraph};

pub use handle::{JobHandle, JobStatus};
pub(crate) use state::{Commit, Ending, Job};
use subtask::{Subtask, Wiring};
pub(crate) use threads::run_on_cached_thread;
pub(crate) use worker::{Activity, Doorbell};

use crate::checkpoint::Supervisor;
use crate::{Blueprint, Config, Error, Failure};

/// The most subtasks in a job. Each is a thread.
pub const MAX_SUBTASKS: usize = 8192;

/// The most channels in a job: as many as one all-to-all edge has at parallelism 2,048.
pub const MAX_CHANNELS: usize = 1 << 22;

/// Starts `graph`, with one blueprint for each of its nodes.
pub fn launch(
    name: &str,
    graph: JobGraph,
    mut blueprints: Vec<Blueprint>,
    mut config: Config,
) -> Result<JobHandle, Error> {
    let subtasks = graph.vertices().iter().map(|vertex| vertex.parallelism).sum();
    for (what, count, limit) in
        [("subtasks", subtasks, MAX_SUBTASKS), ("channels", channel_count(&graph), MAX_CHANNELS)]
    {
        if count > limit {
            return Err(Error::TooLarge { what, count, limit });
        }
    }
    for (name, path) in &mut config.cached_files {
        *path = path.canonicalize().map_err(|cause| Error::CachedFile {
            name: name.clone(),
            path: path.clone(),
            cause: cause.into(),
        })?;
    }
    for (id, _) in graph.stream_graph().nodes() {
        let prepared = blueprints[id.0].prepare();
        prepared.map_err(|cause| Failure::of(graph.stream_graph(), id, None, cause))?;
    }

    let supervise = |settings| Supervisor::new(settings, graph.stream_graph(), &blueprints);
    let (supervisor, coordinator) = config.checkpoints.take().map(supervise).transpose()?.unzip();
    let job = Arc::new(Job::new(name, graph, config, subtasks, coordinator));
    job.config.clock.attach(&job);
    let handle = JobHandle::new(Arc::clone(&job));
    match supervisor {
        None => start_subtasks(&job, blueprints.into()),
        Some(supervisor) => {
            run_on_cached_thread(Box::new(move || supervisor.run(&job, blueprints.into())))
                .map_err(|cause| Error::checkpoint(std::io::ErrorKind::Other, cause))?
        }
    }
    Ok(handle)
}

pub(crate) fn start_subtasks(job: &Arc<Job>, blueprints: Arc<[Blueprint]>) {
    let (queue, unstarted) = crossbeam_channel::unbounded();
    for subtask in Wiring::subtasks(job, blueprints) {
        queue.send(subtask).expect("the receiver is alive");
    }
    let starter = Arc::new(Starter { unstarted, thread_is_coming: false.into() });
    if !starter.call_thread() {
        starter.run_subtasks();
    }
}

fn channel_count(job: &JobGraph) -> usize {
    let graph = job.stream_graph();
    let channels = graph
        .edges()
        .filter(|&(id, edge)| !job.is_chained(id) && edge.mode == ExchangeMode::Pipelined)
        .map(|(_, edge)| {
            let (senders, receivers) =
                (graph[edge.from].parallelism(), graph[edge.to].parallelism());
            if edge.ship.is_pointwise() { senders.max(receivers) } else { senders * receivers }
        });
    channels.sum()
}

/// Hands subtasks to threads. While any is unstarted, one more thread is on its way, so each gets a
/// thread however long the others block. A thread whose subtask ends takes the next, so a short job
/// is over before most of its threads would have woken.
struct Starter {
    unstarted: Receiver<Subtask>,
    thread_is_coming: AtomicBool,
}

impl Starter {
    /// Returns false if the system has no thread to give, after failing the job.
    fn call_thread(self: &Arc<Self>) -> bool {
        if self.unstarted.is_empty() || self.thread_is_coming.swap(true, Ordering::SeqCst) {
            return true;
        }
        let starter = Arc::clone(self);
        let started = run_on_cached_thread(Box::new(move || {
            starter.thread_is_coming.store(false, Ordering::SeqCst);
            starter.run_subtasks();
        }));
        if let Err(cause) = started
            && let Ok(subtask) = self.unstarted.try_recv()
        {
            subtask.fail(cause);
            return false;
        }
        true
    }

    fn run_subtasks(self: &Arc<Self>) {
        for subtask in self.unstarted.try_iter() {
            self.call_thread();
            subtask.run();
        }
    }
}
