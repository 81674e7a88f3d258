//! Counts the pushed records that are in checkpoints, for those who wait for that.

use std::io::ErrorKind;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use event_listener::{Event, EventListener};
use parking_lot::Mutex;

use crate::{BoxError, Context, Error, Snapshot};

const RECORDS: &str = "records";

#[derive(Default)]
pub(super) struct Ledger {
    state: Mutex<State>,
    news: Event,
}

#[derive(Default)]
struct State {
    /// Once the source has opened.
    source: Option<Context>,
    /// The durable records of earlier runs, and of this one.
    earlier: u64,
    stored: u64,
    is_over: bool,
}

impl Ledger {
    pub(super) fn open(&self, context: &Context) -> Result<(), BoxError> {
        let earlier = context.restored(RECORDS)?.pop().unwrap_or(0);
        self.update(|state| (state.source, state.earlier) = (Some(context.clone()), earlier));
        Ok(())
    }

    /// The source has emitted `taken` records in this run.
    pub(super) fn snapshot(
        self: &Arc<Self>,
        taken: u64,
        snapshot: &mut Snapshot,
    ) -> Result<(), BoxError> {
        let (ledger, total) = (Arc::clone(self), self.state.lock().earlier + taken);
        snapshot.when_complete(move || {
            ledger.update(|state| state.stored = taken);
            Ok(())
        });
        snapshot.keep(RECORDS, [&total])
    }

    /// No checkpoint follows.
    pub(super) fn close(&self) {
        self.update(|state| state.is_over = true);
    }

    fn update(&self, update: impl FnOnce(&mut State)) {
        update(&mut self.state.lock());
        self.news.notify(usize::MAX);
    }

    pub(super) fn durable(&self) -> Option<u64> {
        let state = self.state.lock();
        state.source.as_ref().map(|_| state.earlier + state.stored)
    }

    /// The durable records, if they include the first `accepted` of this run. Otherwise it asks for a
    /// checkpoint, and gives what to wait on.
    pub(super) fn check(&self, accepted: u64) -> ControlFlow<Result<u64, Error>, EventListener> {
        let (news, state) = (self.news.listen(), self.state.lock());
        let unstored =
            || Error::checkpoint(ErrorKind::Other, "the job has ended without storing the records");
        match &state.source {
            Some(source) if source.checkpoint_folder().is_none() => {
                Break(Err(Error::without_checkpoints()))
            }
            Some(_) if state.stored >= accepted => Break(Ok(state.earlier + state.stored)),
            source if state.is_over => {
                Break(Err(source.as_ref().and_then(|it| it.job.error()).unwrap_or_else(unstored)))
            }
            source => {
                source.iter().for_each(Context::request_checkpoint);
                Continue(news)
            }
        }
    }
}
