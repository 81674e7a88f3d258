//! An external merge sort. Sorts, groupings and joins all spill through it.

use std::cmp::Ordering;
use std::sync::Arc;

use either::Either;
use itertools::Itertools;

use super::spill_file::SpillFile;
use super::{Reader, Spool, sample_sort};
use crate::{Batch, BoxError, Context, State};

/// The most runs that are merged at once.
const FAN_IN: usize = 64;

/// Sorted runs, which [`merge`](Self::merge) makes into one. If any is on disk, all are.
pub(crate) struct Runs<T>(Vec<Arc<Spool<T>>>);

pub(crate) struct Sorter<T, C> {
    compare: C,
    /// The records that are not in a run yet. It never spills by itself.
    unsorted: Spool<T>,
    file: Option<Arc<SpillFile>>,
    runs: Vec<Spool<T>>,
    context: Context,
}

impl<T: State, C: Fn(&T, &T) -> Ordering + Clone + Sync> Sorter<T, C> {
    pub(crate) fn new(compare: C, context: &Context) -> Self {
        let unsorted = Spool::new(context);
        Self { compare, unsorted, file: None, runs: Vec::new(), context: context.clone() }
    }

    /// Takes the records out of `batch`.
    pub(crate) fn push(&mut self, batch: &mut Batch<T>) -> Result<(), BoxError> {
        if self.unsorted.hold(batch) { Ok(()) } else { self.spill() }
    }

    /// Writes records that another structure had no memory for as a run of their own.
    pub(crate) fn spill_all(
        &mut self,
        mut records: impl Iterator<Item = T>,
    ) -> Result<(), BoxError> {
        let size = self.context.config().capacity::<T>();
        let chunks = std::iter::repeat_with(|| Vec::from_iter(records.by_ref().take(size)));
        self.unsorted.chunks.extend(chunks.take_while(|chunk| !chunk.is_empty()));
        self.spill()
    }

    pub(crate) fn has_spilled(&self) -> bool {
        !self.runs.is_empty()
    }

    fn take_sorted(&mut self) -> Vec<Vec<T>> {
        sample_sort::sort(std::mem::take(&mut self.unsorted.chunks), &self.compare)
    }

    fn spill(&mut self) -> Result<(), BoxError> {
        if !self.unsorted.chunks.is_empty() {
            let sorted = self.take_sorted();
            self.write_run(sorted.into_iter().flatten())?;
            self.unsorted.reservation.hold(0);
        }
        Ok(())
    }

    fn write_run(&mut self, records: impl Iterator<Item = T>) -> Result<(), BoxError> {
        let file = self.file.take().map_or_else(|| SpillFile::create(&self.context), Ok)?;
        let mut run = Spool::new(&self.context);
        run.file.insert(Arc::clone(self.file.insert(file))).write(records, &mut run.blocks)?;
        self.runs.push(run);
        Ok(())
    }

    fn into_spools(mut self) -> Result<Vec<Spool<T>>, BoxError> {
        if !self.has_spilled() {
            self.unsorted.chunks = self.take_sorted();
            return Ok(vec![self.unsorted]);
        }
        self.spill()?;
        while self.runs.len() > FAN_IN {
            let count = FAN_IN.min(self.runs.len() - FAN_IN + 1);
            let oldest =
                self.runs.drain(..count).map(|run| run.into_reader(&self.context)).collect();
            self.write_run(merge(oldest, self.compare.clone()))?;
        }
        Ok(self.runs)
    }

    /// The records in order.
    pub(crate) fn into_sorted(self) -> Result<impl Iterator<Item = T>, BoxError> {
        let (compare, context) = (self.compare.clone(), self.context.clone());
        Ok(merge(
            self.into_spools()?.into_iter().map(|run| run.into_reader(&context)).collect(),
            compare,
        ))
    }

    /// The records in a form that other subtasks can read, more than once.
    pub(crate) fn into_runs(self) -> Result<Runs<T>, BoxError> {
        Ok(Runs(self.into_spools()?.into_iter().map(Arc::new).collect()))
    }
}

impl<T> Clone for Runs<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: State + Clone> Runs<T> {
    /// The records in the order of `compare`, by which they were sorted.
    pub(crate) fn merge<C: Fn(&T, &T) -> Ordering>(
        self,
        compare: C,
        context: &Context,
    ) -> impl Iterator<Item = T> + use<T, C> {
        merge(self.0.into_iter().map(|run| run.reader(context)).collect(), compare)
    }
}

fn merge<T>(runs: Vec<Reader<T>>, compare: impl Fn(&T, &T) -> Ordering) -> impl Iterator<Item = T> {
    match <[_; 1]>::try_from(runs) {
        Ok([only]) => Either::Left(only),
        Err(runs) => Either::Right(runs.into_iter().kmerge_by(move |a, b| compare(a, b).is_lt())),
    }
}
