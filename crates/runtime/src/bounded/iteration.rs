//! What an iteration carries from one superstep to the next.

use std::collections::HashMap;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::OrderedKey;
use super::buffer::{Spools, replay, store};
use crate::keyed::{Probes, Table};
use crate::storage::{HeapGauge, Reservation};
use crate::{
    Batch, Blueprint, BoxError, Context, Data, Halt, KeySelector, Operator, Output, OwnedKey, Poll,
    Record, Source, SourceReader,
};

/// The records that go round: a partial solution, or a workset.
pub struct Feedback<T>(Spools<T>);

impl<T: Data> Feedback<T> {
    /// A node that stores them: before the first superstep, or for the next.
    pub fn store(&self) -> Blueprint {
        store(&self.0)
    }

    /// A node that emits the oldest that are stored: as the head of the iteration, or as its result.
    pub fn replay(&self) -> Blueprint {
        replay(&self.0)
    }
}

impl<T: Data> Default for Feedback<T> {
    fn default() -> Self {
        Self(Spools::new())
    }
}

impl<T> Clone for Feedback<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The solution set of a delta iteration: a record per key, in memory. A superstep's changes count
/// from the next one on.
pub struct Solution<T, S: KeySelector<T>> {
    key: Arc<S>,
    /// By subtask.
    parts: Mutex<HashMap<usize, SharedPart<T, S>>>,
}

type SharedPart<T, S> = Arc<Mutex<Part<OwnedKey<T, S>, T>>>;

struct Part<K, T> {
    /// Joins share it during a superstep, and have let go of it before the next.
    table: Arc<Table<K, T>>,
    changes: Vec<Batch<T>>,
    /// The superstep that made `changes`.
    changed_in: usize,
    gauge: HeapGauge,
    reservation: Reservation,
}

impl<T: Data, S: KeySelector<T, Key: OrderedKey>> Solution<T, S> {
    /// An empty solution set.
    pub fn new(key: Arc<S>) -> Arc<Self> {
        Arc::new(Self { key, parts: Mutex::default() })
    }

    /// Lends this subtask's part to `then`, with the changes of supersteps before `superstep` made.
    fn with_part<R>(
        &self,
        context: &Context,
        superstep: usize,
        then: impl FnOnce(&mut Part<OwnedKey<T, S>, T>) -> R,
    ) -> R {
        let part = Arc::clone(self.parts.lock().entry(context.subtask).or_insert_with(|| {
            let (table, reservation) = (Arc::new(Table::new()), Reservation::new(context));
            Arc::new(Mutex::new(Part {
                table,
                changes: Vec::new(),
                changed_in: 0,
                gauge: HeapGauge::default(),
                reservation,
            }))
        }));
        let part = &mut *part.lock();
        if part.changed_in < superstep {
            for mut batch in part.changes.drain(..) {
                let table = Arc::get_mut(&mut part.table).expect("no join is reading");
                let count = batch.len();
                table.begin(batch.records(), &*self.key);
                for (position, record) in batch.drain().into_records().enumerate() {
                    match self.key.with_key(&record, |key| table.find(position, key)) {
                        Some((_, old)) => *old = record,
                        None => {
                            _ = table.insert(
                                position,
                                self.key.with_key(&record, S::Key::to_owned),
                                record,
                            )
                        }
                    }
                }
                part.reservation.hold(part.gauge.bytes(table, count));
            }
        }
        then(part)
    }

    /// A node whose input replaces the records with the same keys, or is added.
    pub fn update(self: &Arc<Self>) -> Blueprint {
        let solution = Arc::clone(self);
        Blueprint::one_input(move || Update(Arc::clone(&solution)))
    }

    /// A node that emits the items that `look` gives for each record and the solution for its key.
    pub fn join<P: Record, SP, I, F>(self: &Arc<Self>, key: Arc<SP>, look: F) -> Blueprint
    where
        SP: KeySelector<P, Key = S::Key>,
        I: IntoIterator<Item: Record>,
        F: Fn(P, Option<&T>) -> I + Send + Sync + 'static,
    {
        let (solution, look) = (Arc::clone(self), Arc::new(look));
        Blueprint::with_context(move |context| Lookup {
            table: solution.with_part(context, context.superstep, |part| Arc::clone(&part.table)),
            probes: Probes::default(),
            key: Arc::clone(&key),
            look: Arc::clone(&look),
            record: PhantomData,
        })
    }

    /// A node that emits the records, after the last superstep.
    pub fn result(self: &Arc<Self>) -> Blueprint {
        Blueprint::source(Arc::clone(self))
    }
}

struct Update<T, S: KeySelector<T>>(Arc<Solution<T, S>>);

impl<T: Data, S: KeySelector<T, Key: OrderedKey>> Operator<T> for Update<T, S> {
    type Out = Infallible;

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Infallible>) -> Result<(), Halt> {
        let (changes, context) =
            (Batch::from(Vec::from_iter(batch.drain().into_records())), out.context());
        self.0.with_part(context, context.superstep, |part| {
            part.changes.push(changes);
            part.changed_in = context.superstep;
        });
        Ok(())
    }
}

struct Lookup<P, SP: KeySelector<P>, T, F> {
    table: Arc<Table<OwnedKey<P, SP>, T>>,
    probes: Probes,
    key: Arc<SP>,
    look: Arc<F>,
    record: PhantomData<fn(P)>,
}

impl<P: Record, SP: KeySelector<P>, T: Record, I, F> Operator<P> for Lookup<P, SP, T, F>
where
    I: IntoIterator<Item: Record>,
    F: Fn(P, Option<&T>) -> I + 'static,
{
    type Out = I::Item;

    fn process(&mut self, batch: &mut Batch<P>, out: &mut Output<I::Item>) -> Result<(), Halt> {
        self.table.prepare(&mut self.probes, batch.records(), &*self.key);
        let (context, mut position) = (out.context().clone(), 0);
        batch.drain().try_each(&context, |record| {
            let found =
                self.key.with_key(&record, |key| self.table.get(&self.probes, position, key));
            position += 1;
            (self.look)(record, found.map(|(_, solution)| solution))
                .into_iter()
                .try_for_each(|it| out.emit(it))
        })
    }
}

impl<T: Data, S: KeySelector<T, Key: OrderedKey>> Source for Arc<Solution<T, S>> {
    type Reader = Final<T>;

    fn reader(&self, context: &Context, _: Waker) -> Result<Final<T>, BoxError> {
        let table = self.with_part(context, usize::MAX, |part| {
            std::mem::replace(&mut part.table, Arc::new(Table::new()))
        });
        let records =
            Arc::into_inner(table).expect("no join is reading").drain().map(|(_, record)| record);
        self.parts.lock().remove(&context.subtask);
        Ok(Final(Box::new(records)))
    }
}

/// Reads one subtask's part of a finished solution set.
pub struct Final<T>(Box<dyn Iterator<Item = T>>);

impl<T: Record> SourceReader for Final<T> {
    type Record = T;

    fn poll(&mut self, batch: &mut Batch<T>, room: usize) -> Result<Poll, BoxError> {
        batch.extend(self.0.by_ref().take(room));
        Ok(if batch.is_empty() { Poll::Finished } else { Poll::More })
    }
}
