//! Hands the sections of a checkpoint to the operators of a job, and refuses those that do not fit.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Checkpoints;
use super::codec::decode;
use super::format::{Kind, Section};
use super::keyed::Dealer;
use super::shape::{Shape, shape_of};
use crate::{BoxError, Context, Error, State};

/// The checkpoint from which a job starts, until all its operators have opened.
#[derive(Default)]
pub(super) struct Restored(BTreeMap<String, BTreeMap<String, Arc<Stored>>>);

/// One state of one operator.
pub(super) struct Stored {
    /// By subtask.
    pub(super) sections: Vec<Section>,
    is_claimed: AtomicBool,
    pub(super) dealer: OnceLock<Dealer>,
}

impl Stored {
    fn matters(&self) -> bool {
        self.sections.iter().any(|it| it.kind != Kind::Hint && !it.chunks.is_empty())
    }
}

impl Restored {
    pub(super) fn new(sections: Vec<Section>) -> Self {
        let mut restored = Self::default();
        for section in sections {
            let states = restored.0.entry(section.uid.clone()).or_default();
            let new = || Stored {
                sections: Vec::new(),
                is_claimed: false.into(),
                dealer: OnceLock::new(),
            };
            let stored = states.entry(section.name.clone()).or_insert_with(|| Arc::new(new()));
            Arc::get_mut(stored).expect("it is not shared yet").sections.push(section);
        }
        restored
    }

    /// Refuses state whose uid is none of `uids`.
    pub(super) fn check_operators(
        &self,
        uids: &[&str],
        settings: &Checkpoints,
    ) -> Result<(), Error> {
        self.check_transactions(|it| !uids.contains(&&*it.uid), settings)?;
        let orphans = self.unclaimed(settings).filter(|it| !uids.contains(&&*it.uid));
        let orphans = BTreeMap::from_iter(orphans.map(|it| (&it.uid, &it.operator)));
        let Some((uid, _)) = orphans.first_key_value() else { return Ok(()) };
        let listed = orphans.iter().map(|(uid, operator)| format!("`{operator}` (uid {uid:?})"));
        Err(Error::Restore(format!(
            "the checkpoint has state for {}, which the job lacks\n\
             help: call `uid({uid:?})` on the operator that is to have it, or leave it behind with `drop_state({uid:?})`",
            itertools::join(listed, " and ")
        )))
    }

    /// They are output, so dropping a sink's state must not lose them unasked.
    fn check_transactions(
        &self,
        is_left: impl Fn(&Section) -> bool,
        settings: &Checkpoints,
    ) -> Result<(), Error> {
        let states = self
            .0
            .values()
            .flat_map(|it| it.values())
            .filter(|it| it.matters() && !it.is_claimed.load(Relaxed));
        let mut left = states
            .map(|it| &it.sections[0])
            .filter(|it| it.kind == Kind::Transactions && is_left(it));
        left.find(|it| !settings.drops(it)).map_or(Ok(()), |Section { operator, uid, .. }| {
            Err(Error::Restore(format!(
                "the checkpoint has output that `{operator}` has yet to commit, and the job lacks that sink\n\
                 help: run it once with `uid({uid:?})` on that sink, or lose the output with `drop_state(\"{uid}{UNCOMMITTED}\")`"
            )))
        })
    }

    /// Refuses state that its operator has not asked for.
    pub(super) fn check_claims(&self, settings: &Checkpoints) -> Result<(), Error> {
        self.check_transactions(|_| true, settings)?;
        self.unclaimed(settings).next().map_or(Ok(()), |Section { operator, name, uid, .. }| {
            Err(Error::Restore(format!(
                "`{operator}` has stored the state {name:?}, and does not restore it\n\
                 help: declare or read it under that name, or leave it behind with `drop_state({uid:?})`"
            )))
        })
    }

    fn unclaimed(&self, settings: &Checkpoints) -> impl Iterator<Item = &Section> {
        let states = self.0.values().flat_map(|it| it.values());
        let unclaimed = states.filter(|it| it.matters() && !it.is_claimed.load(Relaxed));
        unclaimed.map(|it| &it.sections[0]).filter(|it| !settings.drops(it))
    }
}

const UNCOMMITTED: &str = "/uncommitted";

impl Checkpoints {
    fn drops(&self, section: &Section) -> bool {
        let suffix = if section.kind == Kind::Transactions { UNCOMMITTED } else { "" };
        self.dropped.iter().any(|it| it.strip_suffix(suffix) == Some(&section.uid))
    }
}

/// The names of the fields and variants in a shape.
fn names(shape: &str) -> impl Iterator<Item = &str> {
    shape.rsplit(": ").skip(1).filter_map(|before| before.rsplit(['{', '<', ' ']).next())
}

/// # Checkpoints
impl Context {
    /// This subtask's share of the items that its operator has [kept](crate::Snapshot::keep) as `name`: its
    /// own, or every nth if the parallelism has changed. Without a checkpoint there are none.
    /// [`Snapshot`](crate::Snapshot) has an example.
    ///
    /// # Errors
    /// If they were stored as another type, or it is called after `open`.
    pub fn restored<S: State>(&self, name: &str) -> Result<Vec<S>, BoxError> {
        let (all, is_rescaled) =
            (self.restored_for(name, "")?.into_iter().enumerate(), self.is_rescaled());
        let own = all.filter(|(index, (subtask, _))| {
            self.subtask == if is_rescaled { index % self.parallelism() } else { *subtask }
        });
        Ok(own.map(|(_, (_, item))| item).collect())
    }

    /// Like [`restored`](Self::restored), with the items of all subtasks, for each to pick from.
    ///
    /// ```
    /// # use nutkin_runtime::{BoxError, Context};
    /// fn offset_of(partition: u32, context: &Context) -> Result<u64, BoxError> {
    ///     let offsets: Vec<(u32, u64)> = context.restored_by_all("offsets")?;
    ///     Ok(offsets.iter().find(|it| it.0 == partition).map_or(0, |it| it.1))
    /// }
    /// ```
    pub fn restored_by_all<S: State>(&self, name: &str) -> Result<Vec<S>, BoxError> {
        Ok(self.restored_for(name, "")?.into_iter().map(|(_, item)| item).collect())
    }

    /// All the items that were kept for these `settings`, each with the subtask that had it.
    #[doc(hidden)]
    pub fn restored_for<S: State>(
        &self,
        name: &str,
        settings: &str,
    ) -> Result<Vec<(usize, S)>, BoxError> {
        let (stored, mut items) = (self.claim(name, settings, shape_of::<S>())?, Vec::new());
        for section in stored.iter().flat_map(|it| &it.sections) {
            for chunk in &section.chunks {
                let decoded = decode(chunk, |item| items.push((section.subtask, item)));
                decoded.map_err(|error| self.unreadable(name, error))?;
            }
        }
        Ok(items)
    }

    /// While the operator opens: whether it is in the checkpoint from which the job starts.
    pub fn is_restored(&self) -> bool {
        self.stored_parallelism().is_some()
    }

    /// While the operator opens: whether it is in that checkpoint with another parallelism.
    pub fn is_rescaled(&self) -> bool {
        self.stored_parallelism().is_some_and(|it| it != self.parallelism())
    }

    fn stored_parallelism(&self) -> Option<usize> {
        let restored = self.job.coordinator.as_ref()?.restored()?;
        Some(restored.0.get(self.uid())?.values().next()?.sections[0].parallelism)
    }

    /// The state `name`, if it is stored and fits.
    pub(super) fn claim(
        &self,
        name: &str,
        settings: &str,
        shape: Shape,
    ) -> Result<Option<Arc<Stored>>, BoxError> {
        let Some(coordinator) = &self.job.coordinator else { return Ok(None) };
        let shape =
            shape.map_err(|cause| self.refuse(name, format_args!("cannot be stored: {cause}")))?;
        let restored =
            coordinator.restored().ok_or("state can be restored only while an operator opens")?;
        let uid = self.uid().to_owned();
        let Some(stored) = restored.0.get(&uid).and_then(|it| it.get(name)) else {
            return Ok(None);
        };
        stored.is_claimed.store(true, Relaxed);
        let (old, options) = (&stored.sections[0], &coordinator.settings);
        let problem = if old.settings != settings {
            format!("was stored for {}, and is now for {settings}\nhelp:", old.settings)
        } else if *old.shape != *shape && !options.migrated.contains(&uid) {
            format!(
                "was stored as `{}`, and is now `{shape}`\nhelp: read it as the new type with `migrate({uid:?})`, or",
                old.shape
            )
        } else if let Some(lost) = names(&old.shape).find(|&it| names(&shape).all(|new| new != it))
            && !options.drops(old)
        {
            format!(
                "has `{lost}`, which its new type lacks\nhelp: keep that with `#[serde(alias = {lost:?})]`, or"
            )
        } else {
            return Ok(Some(Arc::clone(stored)));
        };
        if !stored.matters() || options.drops(old) {
            return Ok(None);
        }
        let uid = if old.kind == Kind::Transactions { uid + UNCOMMITTED } else { uid };
        Err(self.refuse(name, format_args!("{problem} leave it behind with `drop_state({uid:?})`")))
    }

    pub(super) fn unreadable(&self, name: &str, cause: impl Display) -> BoxError {
        let (cause, mut help) = (cause.to_string(), "");
        if cause.contains("missing field") {
            help = "\nhelp: a new field needs `#[serde(default)]`, and a renamed one `#[serde(alias)]`";
        }
        self.refuse(name, format_args!("cannot be read as its present type: {cause}{help}"))
    }

    /// Whether the program lets the operator leave behind state that does not fit.
    #[doc(hidden)]
    pub fn may_drop_state(&self) -> bool {
        self.job
            .coordinator
            .as_ref()
            .is_some_and(|it| it.settings.dropped.iter().any(|it| it == self.uid()))
    }

    fn refuse(&self, name: &str, problem: impl Display) -> BoxError {
        self.stop_for_good(format!("the state {name:?} of `{}` {problem}", self.operator_name()))
    }

    /// For a source whose input no longer fits its state. `problem` completes a sentence about the operator.
    #[doc(hidden)]
    pub fn refuse_restore(&self, problem: impl Display) -> BoxError {
        self.stop_for_good(format!("`{}` {problem}", self.operator_name()))
    }

    /// Even if the caller goes on: a restart would meet the same state.
    fn stop_for_good(&self, message: String) -> BoxError {
        let error = Error::Restore(message);
        self.job.fail(error.clone());
        error.into()
    }
}
