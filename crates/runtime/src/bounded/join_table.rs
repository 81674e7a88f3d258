//! The built side of a join: a table while it fits in memory, and sorted runs if not.

use std::cmp::Ordering;
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;

use super::handoff::Handoff;
use super::{OrderedKey, compare_keys};
use crate::keyed::{Probes, Table, prefetch};
use crate::storage::{Reservation, Runs, Sorter, heap_bytes};
use crate::{Batch, Blueprint, Data, Halt, KeySelector, Operator, Output, OwnedKey};

pub(super) enum Built<K, T> {
    Table(Arc<JoinTable<K, T>>),
    Sorted(Runs<T>),
}

impl<K, T> Clone for Built<K, T> {
    fn clone(&self) -> Self {
        match self {
            Self::Table(table) => Self::Table(Arc::clone(table)),
            Self::Sorted(runs) => Self::Sorted(runs.clone()),
        }
    }
}

/// The first record of a key lies in its entry, so a join on a unique key looks nowhere else.
pub(super) struct JoinTable<K, T> {
    pub(super) table: Table<K, Matches<T>>,
    /// The further records, each with the number of its key's entry. They are in that order once the
    /// table is complete.
    further: Vec<(u32, T)>,
    reservation: Reservation,
}

pub(super) struct Matches<T> {
    first: T,
    start: u32,
    count: u32,
}

impl<K: Hash + Eq, T> JoinTable<K, T> {
    /// Shows `visit` each record of a key, up to its first error.
    #[inline(always)]
    pub(super) fn each(
        &self,
        matches: &Matches<T>,
        mut visit: impl FnMut(&T) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        visit(&matches.first)?;
        if matches.count == 0 {
            return Ok(());
        }
        self.further[matches.start as usize..][..matches.count as usize]
            .iter()
            .try_for_each(|it| visit(&it.1))
    }

    /// Fetches the further records that a later record of the batch will be paired with.
    #[inline(always)]
    pub(super) fn look_ahead(&self, probes: &Probes, position: usize) {
        if !self.further.is_empty()
            && let Some(matches) = self.table.upcoming(probes, position)
        {
            let start = self.further.as_ptr().wrapping_add(matches.start as usize);
            prefetch(start);
            prefetch(start.wrapping_add(matches.count as usize));
        }
    }

    fn complete(&mut self) {
        self.further.sort_unstable_by_key(|&(entry, _)| entry);
        let mut start = 0;
        for run in self.further.chunk_by(|a, b| a.0 == b.0) {
            let matches = self.table.value_mut(run[0].0 as usize);
            (matches.start, matches.count) = (start, run.len() as u32);
            start += matches.count;
        }
    }
}

/// A node that builds its input by `key`, and leaves it in `handoff`.
pub(super) fn build<T: Data, S: KeySelector<T, Key: OrderedKey>>(
    key: &Arc<S>,
    sorts: bool,
    handoff: &Handoff<Built<OwnedKey<T, S>, T>>,
) -> Blueprint {
    let (key, handoff) = (Arc::clone(key), handoff.clone());
    Blueprint::with_context(move |context| {
        let table = JoinTable {
            table: Table::new(),
            further: Vec::new(),
            reservation: Reservation::new(context),
        };
        Build {
            table: (!sorts).then_some(table),
            heap_bytes: 0,
            sorter: Some(Sorter::new(by_key(&key), context)),
            key: Arc::clone(&key),
            handoff: handoff.clone(),
        }
    })
}

pub(super) fn by_key<T, S: KeySelector<T, Key: Ord>>(
    key: &Arc<S>,
) -> impl Fn(&T, &T) -> Ordering + Clone + Sync + use<T, S> {
    let key = Arc::clone(key);
    move |a, b| compare_keys(&*key, a, b)
}

struct Build<T, S: KeySelector<T>, C> {
    key: Arc<S>,
    /// `None` once the records go to the sorter.
    table: Option<JoinTable<OwnedKey<T, S>, T>>,
    heap_bytes: usize,
    sorter: Option<Sorter<T, C>>,
    handoff: Handoff<Built<OwnedKey<T, S>, T>>,
}

impl<T: Data, S: KeySelector<T>, C> Operator<T> for Build<T, S, C>
where
    C: Fn(&T, &T) -> Ordering + Clone + Sync + 'static,
{
    type Out = Infallible;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        out.weigh_input(batch);
        let sorter = self.sorter.as_mut().expect("it has not finished");
        let Some(JoinTable { table, further, reservation }) = &mut self.table else {
            return Ok(sorter.push(batch)?);
        };
        let key = &*self.key;
        self.heap_bytes += heap_bytes(batch.records());
        table.begin(batch.records(), key);
        let mut records = batch.drain();
        for position in 0..records.rest().len() {
            if let Some((entry, _)) =
                key.with_key(&records.rest()[0], |key| table.find(position, key))
            {
                further.push((entry as u32, records.take()));
            } else {
                let key = key.with_key(&records.rest()[0], S::Key::to_owned);
                self.heap_bytes += heap_bytes(std::slice::from_ref(&key));
                table.insert(position, key, Matches { first: records.take(), start: 0, count: 0 });
            }
        }
        let bytes = table.bytes() + further.capacity() * size_of::<(u32, T)>() + self.heap_bytes;
        if !reservation.hold(bytes) || further.len() > i32::MAX as usize {
            sorter.spill_all(table.drain().map(|(_, matches)| matches.first))?;
            sorter.spill_all(std::mem::take(further).into_iter().map(|(_, record)| record))?;
            self.table = None;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let built = match self.table.take() {
            Some(mut table) => {
                table.complete();
                Built::Table(Arc::new(table))
            }
            None => Built::Sorted(self.sorter.take().expect("it finishes once").into_runs()?),
        };
        self.handoff.put(out.context(), built);
        Ok(())
    }
}
