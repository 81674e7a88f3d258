//! A keyed aggregate in two steps: [`Combine`] before the exchange, and [`Merge`] after it.

use std::hash::Hash;
use std::sync::Arc;

use crate::keyed::Table;
use crate::{
    Batch, BoxError, Halt, Key, KeySelector, Operator, Output, OwnedKey, Record, STRIDE, State,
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

/// A combiner holds at most this many keys plus a batch, and fewer if its entries are this large.
const COMBINER_KEYS: usize = 1 << 18;
const COMBINER_BYTES: usize = 16 << 20;

/// After a table in which keys hardly repeated, this many tables' worth of records pass uncombined.
const BYPASS_TABLES: usize = 16;

/// Aggregates what one sender has of each key, in a table that it empties when it is full.
pub struct Combine<T, S: KeySelector<T>, A: AggregateFunction<T>> {
    key: Arc<S>,
    function: Arc<A>,
    table: Table<OwnedKey<T, S>, A::Accumulator>,
    records_in_table: usize,
    records_to_bypass: usize,
}

impl<T, S: KeySelector<T>, A: AggregateFunction<T>> Combine<T, S, A> {
    const KEYS: usize = {
        let by_size = COMBINER_BYTES / (size_of::<(OwnedKey<T, S>, A::Accumulator)>() + 1);
        if by_size < COMBINER_KEYS { by_size } else { COMBINER_KEYS }
    };

    /// Combines with `function`.
    pub fn new(key: Arc<S>, function: Arc<A>) -> Self {
        Self { key, function, table: Table::new(), records_in_table: 0, records_to_bypass: 0 }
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

        self.records_in_table += batch.len();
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
        if table.len() < Self::KEYS {
            return Ok(());
        }
        if self.records_in_table < table.len() + table.len() / 4 {
            self.records_to_bypass = BYPASS_TABLES * table.len();
        }
        self.finish(out)
    }

    fn finish(&mut self, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        self.records_in_table = 0;
        self.table.drain().try_for_each(|partial| out.emit(partial))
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

/// Merges what the combiners send, and emits each key with its result at the end of input.
pub struct Merge<T, K, A: AggregateFunction<T>> {
    function: Arc<A>,
    table: Table<K, A::Accumulator>,
}

impl<T, K: Hash + Eq, A: AggregateFunction<T>> Merge<T, K, A> {
    /// Merges with `function`.
    pub fn new(function: Arc<A>) -> Self {
        Self { function, table: Table::new() }
    }
}

impl<T: Record, K, A> Operator<(K, A::Accumulator)> for Merge<T, K, A>
where
    K: State + Clone + Hash + Eq,
    A: AggregateFunction<T>,
{
    type Out = (K, A::Out);

    fn process(
        &mut self,
        batch: &mut Batch<(K, A::Accumulator)>,
        _: &mut Output<Self::Out>,
    ) -> Result<(), Halt> {
        self.table.begin(batch.records(), &PairKey);
        for (position, (key, partial)) in batch.drain().into_records().enumerate() {
            match self.table.find(position, &key) {
                Some((_, total)) => self.function.merge(total, partial)?,
                None => _ = self.table.insert(position, key, partial),
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Self::Out>) -> Result<(), Halt> {
        self.table
            .drain()
            .try_for_each(|(key, total)| out.emit((key, self.function.result(total)?)))
    }
}
