//! One record per key, with a combiner where that pays.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin_plan::{InputSide, Role, Task};
use nutkin_runtime::bounded::ByRole;
use nutkin_runtime::operators::{Combine, Merge, PairKey};
use nutkin_runtime::{Blueprint, Partitioner};

use super::keys::routed;
use crate::functions::{Fold, ok};
use crate::{
    AggregateFunction, BoxError, DataSet, KeySelector, KeyedSet, OrderedKey, OwnedKey, Record,
    State, Summable,
};

/// # Reductions
///
/// Each emits one of the records of each key, into which the others are folded in no fixed order.
impl<T: State, S: KeySelector<T, Key: OrderedKey>> KeyedSet<T, S> {
    /// Folds the records of each key into one of them.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let product = env.from_range(1..5).key_by(|_| ()).reduce(|product, n| *product *= n);
    /// assert_eq!(product.execute_and_collect()?, [24]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn reduce(self, reduce: impl Fn(&mut T, T) + Send + Sync + 'static) -> DataSet<T> {
        self.try_reduce(move |total, record| {
            reduce(total, record);
            ok(())
        })
    }

    /// Like [`reduce`](Self::reduce), but an error fails the job.
    pub fn try_reduce<E: Into<BoxError>>(
        self,
        reduce: impl Fn(&mut T, T) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataSet<T> {
        let reduce = move |total: &mut T, record| reduce(total, record).map_err(Into::into);
        self.aggregated("Reduce", Reducing(reduce, PhantomData), |_, record| record)
    }

    /// Adds up a field. The other fields are those of any record of the key. An integer that
    /// overflows fails the job.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let sales = env.from_elements([('a', 3), ('a', 4)]).key_by(|sale| sale.0);
    /// assert_eq!(sales.sum(|sale| &mut sale.1).execute_and_collect()?, [('a', 7)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn sum<N: Summable>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataSet<T> {
        self.try_reduce(move |total, mut record| field(total).add_checked(*field(&mut record)))
            .name("Sum")
    }

    /// Keeps a record with the lowest `value` for each key. A NaN is never the lowest, unless all are.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let prices = env.from_elements([('a', f64::NAN), ('a', 2.5), ('a', 1.5)]).key_by(|it| it.0);
    /// assert_eq!(prices.min(|it| it.1).execute_and_collect()?, [('a', 1.5)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn min<V: PartialOrd>(self, value: impl Fn(&T) -> V + Send + Sync + 'static) -> DataSet<T> {
        self.best("Min", value, |new, best| new < best)
    }

    /// Like [`min`](Self::min), for the highest `value`.
    pub fn max<V: PartialOrd>(self, value: impl Fn(&T) -> V + Send + Sync + 'static) -> DataSet<T> {
        self.best("Max", value, |new, best| new > best)
    }

    /// Keeps any one record of each key.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let letters = env.from_elements("banana".chars()).key_by(|c| *c).distinct();
    /// assert_eq!(letters.execute_and_collect()?.len(), 3);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn distinct(self) -> DataSet<T> {
        self.selecting("Distinct", |_, _| ())
    }

    fn best<V: PartialOrd>(
        self,
        name: &str,
        value: impl Fn(&T) -> V + Send + Sync + 'static,
        is_better: impl Fn(&V, &V) -> bool + Send + Sync + 'static,
    ) -> DataSet<T> {
        self.selecting(name, move |best, record| {
            let old = value(best);
            if is_better(&value(&record), &old) || old.partial_cmp(&old).is_none() {
                *best = record;
            }
        })
    }

    /// A reduce that keeps one of the records as it is, and so its key.
    fn selecting(
        self,
        name: &str,
        select: impl Fn(&mut T, T) + Send + Sync + 'static,
    ) -> DataSet<T> {
        let key = self.identity.clone();
        self.reduce(select).name(name).forwarding(InputSide::First, &key, &key)
    }
}

/// # Aggregates
///
/// Each emits one `(key, result)` per key. Like the reductions, they are partly done before the
/// shuffle, and spill the keys that do not fit in memory.
impl<T: Record, S: KeySelector<T, Key: OrderedKey>> KeyedSet<T, S> {
    /// Counts the records of each key. The type's docs have an example.
    pub fn count(self) -> DataSet<(OwnedKey<T, S>, u64)> {
        self.fold(|| 0, |count, _| *count += 1, |count, more| *count += more).name("Count")
    }

    /// Adds the records of each key to accumulators that `create` makes, and merges those into one.
    ///
    /// ```
    /// # let env = nutkin::BatchEnvironment::new();
    /// let add = |total: &mut u64, n| *total += n;
    /// let total = env.from_range(0..101).key_by(|_| 'Σ').fold(|| 0, add, add);
    /// assert_eq!(total.execute_and_collect()?, [('Σ', 5050)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn fold<A: State>(
        self,
        create: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> DataSet<(OwnedKey<T, S>, A)> {
        self.aggregate(Fold { create, add, merge }).name("Fold")
    }

    /// Like [`fold`](Self::fold), with an [`AggregateFunction`]: Flink's combinable group reduce.
    pub fn aggregate<A: AggregateFunction<T>>(
        self,
        function: A,
    ) -> DataSet<(OwnedKey<T, S>, A::Out)> {
        self.aggregated("Aggregate", function, |key, result| (key, result))
    }

    fn aggregated<A: AggregateFunction<T>, U: Record>(
        self,
        name: &str,
        function: A,
        emit: fn(OwnedKey<T, S>, A::Out) -> U,
    ) -> DataSet<U> {
        let (key, function) = (self.key, Arc::new(function));
        let by_role: ByRole = Box::new(move |role| {
            let (key, function) = (Arc::clone(&key), Arc::clone(&function));
            if let Role::Combine { merges } = role {
                return Blueprint::one_input(move || {
                    Combine::new(Arc::clone(&key), Arc::clone(&function), merges)
                });
            }
            let sorts = role == Role::Group { sorts: true };
            Blueprint::one_input(move || Merge::new(Arc::clone(&function), emit).spilling(sorts))
                .or_partitioners(&[Partitioner::hash::<(OwnedKey<T, S>, A::Accumulator)>(
                    Arc::new(PairKey),
                )])
        });
        let edges = routed(self.set.edges, &Partitioner::standard::<T>());
        DataSet::of(name, Task::Aggregate(self.identity), edges, by_role)
    }
}

/// An aggregate whose accumulator is a record.
struct Reducing<F, T>(F, PhantomData<fn(T)>);

impl<T: State, F> AggregateFunction<T> for Reducing<F, T>
where
    F: Fn(&mut T, T) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Accumulator = Option<T>;
    type Out = T;

    fn create(&self) -> Option<T> {
        None
    }

    #[inline]
    fn add(&self, total: &mut Option<T>, record: T) -> Result<(), BoxError> {
        match total {
            Some(total) => self.0(total, record)?,
            None => *total = Some(record),
        }
        Ok(())
    }

    #[inline]
    fn merge(&self, total: &mut Option<T>, other: Option<T>) -> Result<(), BoxError> {
        other.map_or(Ok(()), |other| self.add(total, other))
    }

    fn result(&self, total: Option<T>) -> Result<T, BoxError> {
        Ok(total.expect("a key has a record"))
    }
}
