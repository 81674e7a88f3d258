//! A keyed aggregate in two steps: [`Combine`] before the exchange, and [`Merge`] after it.

use std::cmp::Ordering;
use std::hash::Hash;
use std::sync::Arc;

use crate::keyed::Table;
use crate::storage::{HeapGauge, Reservation, Sorter};
use crate::{
    Batch, BoxError, Context, Halt, Key, KeySelector, Operator, Output, OwnedKey, Record, STRIDE,
    Signal, Snapshot, State, StateMeter,
};

/// Sums up the records of a key in an accumulator.
///
/// The records of one key may be added to several accumulators, which are then merged in any order.
/// The result must not depend on how that happens.
///
/// ```
/// # use nutkin_runtime::{BoxError, operators::AggregateFunction};
/// struct Mean;
///
/// impl AggregateFunction<(String, f64)> for Mean {
///     type Accumulator = (f64, u64);
///     type Out = f64;
///
///     fn create(&self) -> (f64, u64) {
///         (0.0, 0)
///     }
///
///     fn add(&self, total: &mut (f64, u64), (_, x): (String, f64)) -> Result<(), BoxError> {
///         self.merge(total, (x, 1))
///     }
///
///     fn merge(&self, total: &mut (f64, u64), other: (f64, u64)) -> Result<(), BoxError> {
///         *total = (total.0 + other.0, total.1 + other.1);
///         Ok(())
///     }
///
///     fn result(&self, (sum, count): (f64, u64)) -> Result<f64, BoxError> {
///         Ok(sum / count as f64)
///     }
/// }
/// ```
pub trait AggregateFunction<In>: Send + Sync + 'static {
    /// What is kept per key.
    type Accumulator: State;
    /// What is emitted per key.
    type Out: Record;

    /// The accumulator of no records.
    fn create(&self) -> Self::Accumulator;

    /// Adds a record.
    fn add(&self, total: &mut Self::Accumulator, record: In) -> Result<(), BoxError>;

    /// Adds all the records of `other`.
    fn merge(
        &self,
        total: &mut Self::Accumulator,
        other: Self::Accumulator,
    ) -> Result<(), BoxError>;

    /// The result for a key.
    fn result(&self, total: Self::Accumulator) -> Result<Self::Out, BoxError>;
}

/// A combiner holds at most this many keys, or this many bytes with their heap memory, plus a batch.
const COMBINER_KEYS: usize = 1 << 18;
const COMBINER_BYTES: usize = 24 << 20;

/// After a table in which keys hardly repeated, this many tables' worth of records pass uncombined.
const BYPASS_TABLES: usize = 16;

/// Aggregates what one sender has of each key, in a table that it empties when it is full.
pub struct Combine<T, S: KeySelector<T>, A: AggregateFunction<T>> {
    key: Arc<S>,
    function: Arc<A>,
    table: Table<OwnedKey<T, S>, A::Accumulator>,
    records_in_table: usize,
    records_to_bypass: usize,
    gauge: HeapGauge,
    reservation: Option<Reservation>,
}

impl<T, S: KeySelector<T>, A: AggregateFunction<T>> Combine<T, S, A> {
    /// Combines with `function`. Unless it `merges`, it makes a partial result of each record.
    pub fn new(key: Arc<S>, function: Arc<A>, merges: bool) -> Self {
        Self {
            key,
            function,
            table: Table::new(),
            records_in_table: 0,
            records_to_bypass: if merges { 0 } else { usize::MAX },
            gauge: HeapGauge::default(),
            reservation: None,
        }
    }
}

impl<T: Record, S: KeySelector<T>, A: AggregateFunction<T>> Operator<T> for Combine<T, S, A> {
    type Out = (OwnedKey<T, S>, A::Accumulator);

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        let (key, function, table) = (&*self.key, &*self.function, &mut self.table);
        if self.records_to_bypass > 0 {
            self.records_to_bypass = self.records_to_bypass.saturating_sub(batch.len());
            return batch.drain().into_records().try_for_each(|record| {
                let (key, mut total) = (key.with_key(&record, S::Key::to_owned), function.create());
                function.add(&mut total, record)?;
                out.emit((key, total))
            });
        }

        let count = batch.len();
        self.records_in_table += count;
        table.begin(batch.records(), key);
        let mut records = batch.drain();
        for position in 0..records.rest().len() {
            let create = || function.create();
            let (_, total) =
                key.with_key(&records.rest()[0], |key| table.find_or_insert(position, key, create));
            function.add(total, records.take())?;
            if position % STRIDE == 0 {
                out.context().check_running()?;
            }
        }
        let bytes = self.gauge.bytes(table, count);
        let reservation = self.reservation.get_or_insert_with(|| Reservation::new(out.context()));
        if reservation.hold(bytes) && bytes < COMBINER_BYTES && table.len() < COMBINER_KEYS {
            return Ok(());
        }
        if self.records_in_table < table.len() + table.len() / 4 {
            self.records_to_bypass = BYPASS_TABLES * table.len();
        }
        self.finish(out)
    }

    /// It keeps nothing for a checkpoint, and sends what it has ahead of the barrier.
    fn observe(&mut self, signal: Signal, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        if signal.takes_snapshot() { self.finish(out) } else { Ok(()) }
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
    }

    fn finish(&mut self, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        self.records_in_table = 0;
        self.table.drain().try_for_each(|partial| out.emit(partial))?;
        self.reservation = None;
        Ok(())
    }
}

/// Keys what a [`Combine`] emits.
pub struct PairKey;

impl<K: Key, V> KeySelector<(K, V)> for PairKey {
    type Key = K;

    #[inline(always)]
    fn with_key<R>(&self, (key, _): &(K, V), then: impl FnOnce(&K) -> R) -> R {
        then(key)
    }
}

type Partial<T, K, A> = (K, <A as AggregateFunction<T>>::Accumulator);
type Compare<P> = fn(&P, &P) -> Ordering;

/// Merges what the combiners send. At the end of input it emits `emit` of each key and its result.
pub struct Merge<T, K, A: AggregateFunction<T>, U> {
    function: Arc<A>,
    emit: fn(K, A::Out) -> U,
    table: Table<K, A::Accumulator>,
    /// How to order keys, if they can be ordered.
    order: Option<Compare<Partial<T, K, A>>>,
    /// Whether to sort all the partial results, and keep no table.
    sorts: bool,
    overflow: Option<Overflow<Partial<T, K, A>>>,
}

/// Takes over the table's entries whenever they outgrow the budget.
struct Overflow<P> {
    sorter: Sorter<P, Compare<P>>,
    gauge: HeapGauge,
    reservation: Reservation,
}

impl<T, K: Hash + Eq, A: AggregateFunction<T>, U> Merge<T, K, A, U> {
    /// Merges with `function`, in memory.
    pub fn new(function: Arc<A>, emit: fn(K, A::Out) -> U) -> Self {
        Self { function, emit, table: Table::new(), order: None, sorts: false, overflow: None }
    }

    /// Stays within the job's memory budget. If it `sorts`, keys are emitted in order.
    pub fn spilling(self, sorts: bool) -> Self
    where
        K: Ord,
    {
        Self { order: Some(|a, b| a.0.cmp(&b.0)), sorts, ..self }
    }
}

impl<T: Record, K, A, U: Record> Operator<Partial<T, K, A>> for Merge<T, K, A, U>
where
    K: State + Clone + Hash + Eq,
    A: AggregateFunction<T>,
{
    type Out = U;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.overflow = self.order.map(|compare| Overflow {
            sorter: Sorter::new(compare, context),
            gauge: HeapGauge::default(),
            reservation: Reservation::new(context),
        });
        self.table.restore(context)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.table.snapshot(snapshot)
    }

    fn process(
        &mut self,
        batch: &mut Batch<Partial<T, K, A>>,
        out: &mut Output<U>,
    ) -> Result<(), Halt> {
        out.weigh_input(batch);
        if self.sorts
            && let Some(overflow) = &mut self.overflow
        {
            return Ok(overflow.sorter.push(batch)?);
        }
        let (function, table, count) = (&*self.function, &mut self.table, batch.len());
        table.begin(batch.records(), &PairKey);
        let mut partials = batch.drain();
        for position in 0..count {
            if let Some((_, total)) = table.find(position, &partials.rest()[0].0) {
                function.merge(total, partials.take().1)?;
            } else {
                let (key, partial) = partials.take();
                table.insert(position, key, partial);
            }
        }
        if let Some(Overflow { sorter, gauge, reservation }) = &mut self.overflow
            && !reservation.hold(gauge.bytes(table, count))
        {
            sorter.spill_all(table.drain())?;
            reservation.hold(0);
        }
        Ok(())
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.table);
    }

    fn finish(&mut self, out: &mut Output<U>) -> Result<(), Halt> {
        let function = &*self.function;
        let mut emit = |(key, total)| out.emit((self.emit)(key, function.result(total)?));
        let sorts = self.sorts;
        let Some(Overflow { mut sorter, .. }) =
            self.overflow.take_if(|it| sorts || it.sorter.has_spilled())
        else {
            return self.table.drain().try_for_each(emit);
        };
        if !sorts {
            sorter.spill_all(self.table.drain())?;
        }
        let mut partials = sorter.into_sorted()?.peekable();
        while let Some((key, mut total)) = partials.next() {
            while let Some((_, more)) = partials.next_if(|next| next.0 == key) {
                function.merge(&mut total, more)?;
            }
            emit((key, total))?;
        }
        Ok(())
    }
}
