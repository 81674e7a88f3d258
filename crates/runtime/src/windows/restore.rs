//! Brings windows back from a checkpoint.

use std::collections::BTreeMap;
use std::hash::Hash;

use crate::{BoxError, Context, State, Timestamp};

/// The time of each subtask, unless time has ended.
pub(super) const TIME: &str = "(time)";

type Load<W> = Box<dyn FnOnce(&mut W) -> Result<(), BoxError>>;

/// What is to be added to a store once its time is that of the subtask that kept it. Subtasks' times can
/// differ, and which windows have fired goes by the time.
pub(super) type Lots<W> = BTreeMap<Timestamp, Vec<Load<W>>>;

pub(super) struct Restore<'a, W> {
    context: &'a Context,
    settings: String,
    times: BTreeMap<usize, Timestamp>,
    pub(super) lots: Lots<W>,
}

impl<'a, W: 'static> Restore<'a, W> {
    pub(super) fn new(context: &'a Context, settings: String) -> Result<Self, BoxError> {
        let times = BTreeMap::from_iter(context.restored_for(TIME, &settings)?);
        let lots = times.values().map(|&time| (time, Vec::new())).collect();
        Ok(Self { context, settings, times, lots })
    }

    pub(super) fn keyed<K: State + Hash, V: State>(
        &mut self,
        name: &str,
        load: impl Fn(&mut W, Vec<(K, V)>) -> Result<(), BoxError> + Copy + 'static,
    ) -> Result<(), BoxError> {
        self.context.restore_keyed(name, &self.settings, |from, entries| {
            let time = self.times.get(&from).ok_or("its time is not stored")?;
            self.lots.entry(*time).or_default().push(Box::new(move |store| load(store, entries)));
            Ok(())
        })
    }
}
