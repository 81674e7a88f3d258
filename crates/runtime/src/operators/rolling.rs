//! Keyed operators that emit a record for each record.

use std::sync::Arc;

use crate::checkpoint::VALUES;
use crate::keyed::Table;
use crate::{
    Batch, BoxError, Context, Halt, KeySelector, Operator, Output, OwnedKey, Record, Snapshot,
    State, StateMeter,
};

/// A value per key, and the function that updates it.
struct Keyed<T, S: KeySelector<T>, V, F> {
    key: Arc<S>,
    function: Arc<F>,
    table: Table<OwnedKey<T, S>, V>,
}

impl<T, S: KeySelector<T>, V, F> Keyed<T, S, V, F> {
    fn new(key: Arc<S>, function: Arc<F>) -> Self {
        Self { key, function, table: Table::new() }
    }

    fn begin(&mut self, batch: &Batch<T>) -> (&S, &F, &mut Table<OwnedKey<T, S>, V>) {
        self.table.begin(batch.records(), &*self.key);
        (&self.key, &self.function, &mut self.table)
    }
}

/// Folds each record into the first record of its key, and emits a copy of the result.
pub struct Reduce<T, S: KeySelector<T>, F>(Keyed<T, S, T, F>);

impl<T, S: KeySelector<T>, F> Reduce<T, S, F> {
    /// Reduces with `function`.
    pub fn new(key: Arc<S>, function: Arc<F>) -> Self {
        Self(Keyed::new(key, function))
    }
}

impl<T, S, F> Operator<T> for Reduce<T, S, F>
where
    T: State + Clone,
    S: KeySelector<T>,
    F: Fn(&mut T, T) -> Result<(), BoxError> + 'static,
{
    type Out = T;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0.table.restore(context)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.0.table.snapshot(snapshot)
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.0.table);
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt> {
        let ((key, reduce, table), copier) = (self.0.begin(batch), out.copier::<T>());
        let (mut records, times) = batch.drain_timed();
        for position in 0..records.rest().len() {
            out.stamp_like(times, position);
            let found = key.with_key(&records.rest()[0], |key| table.find(position, key));
            let total = match found {
                Some((_, total)) => {
                    let original = copier.map(|copy| copy(&records.rest()[0]));
                    if let Err(error) = reduce(total, records.take()) {
                        out.reject(original, position as u64 + 1, error)?;
                        continue;
                    }
                    total
                }
                None => {
                    let key = key.with_key(&records.rest()[0], S::Key::to_owned);
                    table.insert(position, key, records.take()).1
                }
            };
            out.emit(total.clone())?;
        }
        Ok(())
    }
}

/// A number that `sum` can add up: any integer or float.
pub trait Summable: State + Copy + Default {
    /// The sum, or `None` if it overflows.
    fn checked_sum(self, other: Self) -> Option<Self>;

    /// Adds `other`, or gives the error with which a job fails if that overflows.
    #[inline]
    fn add_checked(&mut self, other: Self) -> Result<(), BoxError> {
        self.checked_sum(other).map(|sum| *self = sum).ok_or_else(overflow::<Self>)
    }
}

macro_rules! summable {
    ($sum:expr => $($number:ty)*) => {$(
        impl Summable for $number {
            #[inline]
            fn checked_sum(self, other: Self) -> Option<Self> {
                $sum(self, other)
            }
        }
    )*};
}

summable!(Self::checked_add => u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
summable!(|a, b| Some(a + b) => f32 f64);

/// Overwrites a field of each record with the total of that field for its key. Records stay in
/// their buffer, and none is copied.
pub struct Sum<T, S: KeySelector<T>, N, F>(Keyed<T, S, N, F>);

impl<T, S: KeySelector<T>, N, F> Sum<T, S, N, F> {
    /// Sums the field that `field` points to.
    pub fn new(key: Arc<S>, field: Arc<F>) -> Self {
        Self(Keyed::new(key, field))
    }
}

impl<T: Record, S, N, F> Operator<T> for Sum<T, S, N, F>
where
    S: KeySelector<T>,
    N: Summable,
    F: Fn(&mut T) -> &mut N + 'static,
{
    type Out = T;
    const PASSES_BATCHES: bool = true;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        self.0.table.restore(context)
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        self.0.table.snapshot(snapshot)
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.0.table);
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<T>) -> Result<(), Halt> {
        let (key, field, table) = self.0.begin(batch);
        for (position, record) in batch.records.iter_mut().enumerate() {
            let (_, total) =
                key.with_key(record, |key| table.find_or_insert(position, key, N::default));
            let field = field(record);
            total.add_checked(*field)?;
            *field = *total;
        }
        out.push(batch)
    }
}

#[cold]
fn overflow<N>() -> BoxError {
    format!("the sum overflows {}", std::any::type_name::<N>()).into()
}

/// Maps each record with the state of its key, and forgets a key whose state is left as `None`.
pub struct MapWithState<T, S: KeySelector<T>, V, F> {
    keyed: Keyed<T, S, Option<V>, F>,
    /// The function takes the record before it is known whether its key must be kept. So a new key is
    /// copied into this one, whose memory serves again if it is not kept.
    spare_key: Option<OwnedKey<T, S>>,
}

impl<T, S: KeySelector<T>, V, F> MapWithState<T, S, V, F> {
    /// Maps with `function`.
    pub fn new(key: Arc<S>, function: Arc<F>) -> Self {
        Self { keyed: Keyed::new(key, function), spare_key: None }
    }
}

impl<T: Record, U: Record, S, V, F> Operator<T> for MapWithState<T, S, V, F>
where
    S: KeySelector<T>,
    V: State,
    F: Fn(&mut Option<V>, T) -> Result<U, BoxError> + 'static,
{
    type Out = U;

    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        context.restore_keyed(VALUES, "", |_, entries| {
            self.keyed.table.load(entries, |_, it| Some(it))
        })
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        let entries = self.keyed.table.iter().filter_map(|(key, it)| Some((key, it.as_ref()?)));
        snapshot.keyed::<_, V>(VALUES, "", entries)
    }

    fn measure(&self, meter: &mut StateMeter) {
        meter.rows(&self.keyed.table);
    }

    fn process(&mut self, batch: &mut Batch<T>, out: &mut Output<U>) -> Result<(), Halt> {
        let ((key, map, table), copier) = (self.keyed.begin(batch), out.copier::<T>());
        let (mut records, times) = batch.drain_timed();
        for position in 0..records.rest().len() {
            out.stamp_like(times, position);
            let record = &records.rest()[0];
            let original = copier.map(|copy| copy(record));
            let mapped;
            if let Some((entry, state)) = key.with_key(record, |key| table.find(position, key)) {
                mapped = map(state, records.take());
                if state.is_none() {
                    table.remove(table.hash_at(position), entry);
                }
            } else {
                key.with_key(record, |key| match &mut self.spare_key {
                    Some(spare) => key.clone_into(spare),
                    None => self.spare_key = Some(key.to_owned()),
                });
                let mut state = None;
                mapped = map(&mut state, records.take());
                if let Some(key) = self.spare_key.take_if(|_| state.is_some()) {
                    table.insert(position, key, state);
                }
            }
            match mapped {
                Ok(mapped) => out.emit(mapped)?,
                Err(error) => out.reject(original, position as u64 + 1, error)?,
            }
        }
        Ok(())
    }
}
