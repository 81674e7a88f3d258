//! The thread that starts a job with checkpoints, stores them, commits its sinks and restarts it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nutkin_plan::StreamGraph;

use super::folder::{self, Folder};
use super::format::{Contents, Origin};
use super::restore::Restored;
use super::snapshot::Share;
use super::{Checkpoint, Checkpoints, Coordinator};
use crate::job::{Job, start_subtasks};
use crate::{Blueprint, Error, Replay};

pub(crate) struct Supervisor {
    settings: Checkpoints,
    folder: Folder,
    /// The number of the latest checkpoint, or 0, and its origin.
    number: u64,
    origin: Option<Origin>,
    /// What the subtasks are to start from.
    restored: Restored,
}

impl Supervisor {
    /// Locks the folder, and reads what the job starts from.
    pub(crate) fn new(
        settings: Checkpoints,
        graph: &StreamGraph,
        blueprints: &[Blueprint],
    ) -> Result<(Self, Coordinator), Error> {
        check_sources(&settings, graph, blueprints)?;
        let folder = Folder::lock(&settings.folder)?;
        let coordinator = Coordinator::new(settings.clone(), folder.path());
        let mut supervisor =
            Self { settings, folder, number: 0, origin: None, restored: Restored::default() };
        supervisor.load(graph, &coordinator)?;
        Ok((supervisor, coordinator))
    }

    fn load(&mut self, graph: &StreamGraph, coordinator: &Coordinator) -> Result<(), Error> {
        let latest = self.folder.latest()?;
        let known = latest.as_ref().and_then(|it| it.origin.clone());
        let contents = match &self.settings.savepoint {
            // Once the job has its own checkpoints, the savepoint may be deleted.
            Some(path)
                if !path.exists()
                    && known.as_ref().is_some_and(|it| it.path == path.to_string_lossy()) =>
            {
                latest
            }
            Some(path) => {
                let savepoint = folder::read(path).map_err(Error::Restore)?;
                let origin =
                    Some(Origin { id: savepoint.id, path: path.to_string_lossy().into_owned() });
                match latest {
                    Some(latest)
                        if latest.id != savepoint.id
                            && known.is_none_or(|it| it.id != savepoint.id) =>
                    {
                        return Err(Error::Restore(format!(
                            "{} has checkpoints that do not come from {}\n\
                             help: choose an empty folder, or leave out `start_from` to go on from the latest",
                            self.folder.path().display(),
                            path.display()
                        )));
                    }
                    Some(latest) => Some(Contents { origin, ..latest }),
                    None => Some(Contents { origin, ..savepoint }),
                }
            }
            None => latest,
        };
        let Some(Contents { number, origin, sections, .. }) = contents else { return Ok(()) };
        (self.number, self.origin, self.restored) = (number, origin, Restored::new(sections));
        let uids = Vec::from_iter(graph.nodes().filter_map(|(_, node)| node.uid.as_deref()));
        self.restored.check_operators(&uids, &self.settings)?;
        let mut state = coordinator.state.lock();
        (state.metrics.restored_from, state.begun) = (Some(number), number);
        tracing::info!(checkpoint = number, folder = ?self.folder.path(), "the job goes on from a checkpoint");
        Ok(())
    }

    /// Sees the job to its end.
    pub(crate) fn run(mut self, job: &Arc<Job>, blueprints: Arc<[Blueprint]>) {
        let coordinator = job.coordinator.as_ref().expect("a supervised job has one");
        loop {
            coordinator.reset(Some(std::mem::take(&mut self.restored)), job.workers.len());
            start_subtasks(job, Arc::clone(&blueprints));
            self.take_checkpoints(job, coordinator).unwrap_or_else(|error| job.fail(error));
            while job.has_running_subtasks() {
                coordinator.doorbell.wait(None);
            }
            coordinator.reset(Some(Restored::default()), 0);
            job.settle_sinks();
            let Some(failure) = job.wait_for_restart(&coordinator.doorbell) else { break };
            let mut state = coordinator.state.lock();
            state.metrics.restarts += 1;
            (state.metrics.last_failure, state.begun) = (Some(failure.to_string()), self.number);
            drop(state);
            coordinator.news.notify_all();
            self.load(job.graph.stream_graph(), coordinator)
                .unwrap_or_else(|error| job.fail(error));
        }
        // Whoever sees the end may start the next job in this folder.
        drop((blueprints, self));
        job.end();
        coordinator.state.lock().is_over = true;
        coordinator.news.notify_all();
    }

    /// Returns after the last checkpoint, or when the job stops.
    fn take_checkpoints(&mut self, job: &Job, coordinator: &Coordinator) -> Result<(), Error> {
        let (mut rested_since, mut begun) = (Instant::now(), None);
        while !job.is_stopping() {
            let mut state = coordinator.state.lock();
            let (is_last, left) = (
                state.is_all_at_end(),
                self.settings.interval.saturating_sub(rested_since.elapsed()),
            );
            if let Some(since) = begun.or(is_last.then(Instant::now))
                && let Some(shares) = state.take_shares()
            {
                drop(state);
                self.complete(shares, since, job, coordinator)?;
                if is_last {
                    break;
                }
                (rested_since, begun) = (Instant::now(), None);
                continue;
            }
            let may_begin = begun.is_none() && state.is_open();
            if may_begin && (state.is_wanted || left.is_zero()) {
                (state.is_wanted, state.begun) = (false, self.number + 1);
                drop(state);
                if job.unless_ending(|| coordinator.ask_for_barrier()) {
                    begun = Some(Instant::now());
                    job.ring_all();
                }
                coordinator.doorbell.wait(None);
            } else {
                drop(state);
                coordinator.doorbell.wait(may_begin.then_some(left.min(Duration::from_hours(1))));
            }
        }
        Ok(())
    }

    fn complete(
        &mut self,
        shares: Vec<Share>,
        begun: Instant,
        job: &Job,
        coordinator: &Coordinator,
    ) -> Result<(), Error> {
        let pause = shares.iter().map(|it| it.pause).max().unwrap_or_default();
        let mut all = Share::default();
        shares.into_iter().for_each(|share| all.append(share));
        let Share { sections, mut completions, .. } = all;
        // The guards tell the job of any error.
        if completions
            .iter_mut()
            .try_for_each(|(context, it)| context.guard(|| Ok(it.persist()?)))
            .is_err()
        {
            return Ok(());
        }
        let (number, id) = (self.number + 1, RandomState::new().hash_one(0));
        let bytes =
            self.folder.store(&Contents { number, id, origin: self.origin.clone(), sections })?;
        self.number = number;
        self.folder.note(number, false);
        // Each is told even if another fails, because a restart goes on from this checkpoint.
        let failures = completions
            .into_iter()
            .filter_map(|(context, it)| context.guard(|| Ok(it.commit()?)).err());
        if failures.count() > 0 {
            return Ok(());
        }
        self.folder.note(number, true);

        let checkpoint = Checkpoint {
            number,
            path: self.folder.file(number),
            bytes,
            duration: begun.elapsed(),
            pause,
        };
        tracing::debug!(parent: &job.span, ?checkpoint, "complete");
        let mut state = coordinator.state.lock();
        let metrics = &mut state.metrics;
        (metrics.completed, metrics.longest_pause) =
            (metrics.completed + 1, metrics.longest_pause.max(pause));
        metrics.latest = Some(checkpoint);
        drop(state);
        coordinator.news.notify_all();
        coordinator.pruning.try_lock().map_or(Ok(()), |_held| self.folder.prune(self.settings.kept))
    }
}

fn check_sources(
    settings: &Checkpoints,
    graph: &StreamGraph,
    blueprints: &[Blueprint],
) -> Result<(), Error> {
    for (id, node) in graph.nodes() {
        let problem = match blueprints[id.0].replay() {
            Replay::Never if !settings.allows_lost_input => {
                "cannot replay its input, so a checkpoint would not keep its records from being lost\n\
                 help: read files, Kafka, `generate` or a `push_input`, or choose `allow_sources_without_replay`"
            }
            Replay::Never | Replay::InNewJob if settings.restarts.attempts > 0 => {
                "cannot give its records again while the job runs, so the job cannot restart by itself\n\
                 help: leave out `restarts`, and start the job anew when it fails"
            }
            _ => continue,
        };
        return Err(
            nutkin_plan::PlanError::Unsupported { operator: node.label.clone(), problem }.into()
        );
    }
    Ok(())
}
