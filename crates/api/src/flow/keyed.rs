//! Operators that keep a state per key.

use std::sync::Arc;

use nutkin_plan::{OperatorKind, SideOutputs, TimeUse};
use nutkin_runtime::operators::{Combine, MapWithState, Merge, PairKey, Reduce, Sum};
use nutkin_runtime::{Blueprint, Operator, Partitioner};

use super::{DataStream, KeyedStream};
use crate::draft::Edge;
use crate::functions::{Fold, counting, ok};
use crate::glimpse::attempt;
use crate::{AggregateFunction, BoxError, Key, KeySelector, OwnedKey, Record, State, Summable};

/// # Rolling results
///
/// These emit a record for each record, so they suit endless streams.
///
/// A key's records come in the source's order only if they all come through one subtask. Where that
/// order matters, give every operator before `key_by` a parallelism of 1.
impl<T: Record, S: KeySelector<T>> KeyedStream<T, S> {
    /// Folds each record into the first record of its key, and emits a copy of the total so far.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let highest = env
    ///     .from_elements([('a', 3), ('a', 1), ('a', 5)])
    ///     .key_by(|bid| bid.0)
    ///     .reduce(|highest, bid| highest.1 = highest.1.max(bid.1));
    /// assert_eq!(highest.execute_and_collect()?, [('a', 3), ('a', 3), ('a', 5)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn reduce(self, reduce: impl Fn(&mut T, T) + Send + Sync + 'static) -> DataStream<T>
    where
        T: State + Clone,
    {
        self.try_reduce(move |total, record| {
            reduce(total, record);
            ok(())
        })
    }

    /// Like [`reduce`](Self::reduce), but an error fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let products = env.from_elements([16u8, 16]).key_by(|_| ()).try_reduce(|product, n| {
    ///     product.checked_mul(n).map(|next| *product = next).ok_or("too large")
    /// });
    /// assert!(products.execute_and_collect().is_err());
    /// ```
    pub fn try_reduce<E: Into<BoxError>>(
        self,
        reduce: impl Fn(&mut T, T) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataStream<T>
    where
        T: State + Clone,
    {
        let reduce = move |total: &mut T, record| attempt(record, |it| reduce(total, it));
        self.with_keys("Keyed Reduce", reduce, Reduce::new).failing_on::<T>()
    }

    /// Overwrites a field of each record with the total so far of that field for its key. The other
    /// fields stay as they are, and nothing is copied. An integer that overflows fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let totals = env
    ///     .from_elements([("tea", 3), ("tea", 4)])
    ///     .key_by_ref(|sale| sale.0)
    ///     .sum(|sale| &mut sale.1);
    /// assert_eq!(totals.execute_and_collect()?, [("tea", 3), ("tea", 7)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn sum<N: Summable>(
        self,
        field: impl Fn(&mut T) -> &mut N + Send + Sync + 'static,
    ) -> DataStream<T> {
        self.with_keys("Keyed Aggregation", field, Sum::new)
    }

    /// Maps each record with the state of its key. The state starts as `None`, and a key whose state
    /// is left as `None` takes no memory.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let changes = env
    ///     .from_elements([(1, 20), (1, 23), (1, 21)])
    ///     .key_by(|&(sensor, _)| sensor)
    ///     .map_with_state(|last, (_, degrees)| last.replace(degrees).map(|last: i32| degrees - last));
    /// assert_eq!(changes.execute_and_collect()?, [None, Some(3), Some(-2)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn map_with_state<V: State, U: Record>(
        self,
        map: impl Fn(&mut Option<V>, T) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_map_with_state(move |state, record| ok(map(state, record)))
    }

    /// Like [`map_with_state`](Self::map_with_state), but an error fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let unique = env.from_elements([7, 7]).key_by(|id| *id).try_map_with_state(|seen, id| {
    ///     if seen.replace(()).is_some() { Err(format!("{id} again")) } else { Ok(id) }
    /// });
    /// assert!(unique.execute_and_collect().unwrap_err().to_string().ends_with("7 again"));
    /// ```
    pub fn try_map_with_state<V: State, U: Record, E: Into<BoxError>>(
        self,
        map: impl Fn(&mut Option<V>, T) -> Result<U, E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        let map = move |state: &mut Option<V>, record| attempt(record, |it| map(state, it));
        self.with_keys("Keyed Map", map, MapWithState::new).failing_on::<T>()
    }

    fn with_keys<F: Send + Sync + 'static, O: Operator<T>>(
        self,
        name: &str,
        function: F,
        make: fn(Arc<S>, Arc<F>) -> O,
    ) -> DataStream<O::Out> {
        let key = Arc::clone(&self.kind.0);
        self.transform(name, function, move |function| make(Arc::clone(&key), function))
    }
}

/// # Final results
///
/// These emit one `(key, result)` per key when the input ends, and nothing if the job stops before.
///
/// Each sending subtask first combines what it has of each key, so that few records cross the
/// exchange. That combiner holds about 260,000 keys or 24 MiB at most, and steps aside while keys hardly repeat.
impl<T: Record, S: KeySelector<T>> KeyedStream<T, S> {
    /// Counts the records of each key.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let counts = env.from_elements(["ho", "ho"]).key_by_ref(|word| *word).count();
    /// assert_eq!(counts.execute_and_collect()?, [("ho".to_owned(), 2)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn count(self) -> DataStream<(OwnedKey<T, S>, u64)> {
        self.combined("Count", counting())
    }

    /// Adds the records of each key to accumulators that `create` makes, and merges those into one,
    /// in any order.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let totals = env.from_range(0..101).key_by(|_| 'Σ').fold(
    ///     || 0,
    ///     |total, n| *total += n,
    ///     |total, other| *total += other,
    /// );
    /// assert_eq!(totals.execute_and_collect()?, [('Σ', 5050)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn fold<A: State>(
        self,
        create: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> DataStream<(OwnedKey<T, S>, A)> {
        self.combined("Fold", Fold { create, add, merge })
    }

    /// Like [`fold`](Self::fold), with an [`AggregateFunction`], which can fail and has a last step.
    ///
    /// ```
    /// # use nutkin::{AggregateFunction, BoxError};
    /// # use std::collections::HashSet;
    /// # let env = nutkin::StreamEnvironment::new();
    /// struct Distinct;
    ///
    /// impl AggregateFunction<u64> for Distinct {
    ///     type Accumulator = HashSet<u64>;
    ///     type Out = usize;
    ///
    ///     fn create(&self) -> HashSet<u64> {
    ///         HashSet::new()
    ///     }
    ///     fn add(&self, seen: &mut HashSet<u64>, n: u64) -> Result<(), BoxError> {
    ///         Ok(seen.extend([n]))
    ///     }
    ///     fn merge(&self, seen: &mut HashSet<u64>, other: HashSet<u64>) -> Result<(), BoxError> {
    ///         Ok(seen.extend(other))
    ///     }
    ///     fn result(&self, seen: HashSet<u64>) -> Result<usize, BoxError> {
    ///         Ok(seen.len())
    ///     }
    /// }
    /// let distinct = env.generate(100, |i| i % 7).key_by(|_| ()).aggregate(Distinct);
    /// assert_eq!(distinct.execute_and_collect()?, [((), 7)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn aggregate<A: AggregateFunction<T>>(
        self,
        function: A,
    ) -> DataStream<(OwnedKey<T, S>, A::Out)> {
        self.combined("Aggregate", function)
    }

    fn combined<A: AggregateFunction<T>>(
        self,
        name: &str,
        function: A,
    ) -> DataStream<(OwnedKey<T, S>, A::Out)> {
        let function = Arc::new(function);
        let (key, shared) = (Arc::clone(&self.kind.0), Arc::clone(&function));
        let combine = move || Combine::new(Arc::clone(&key), Arc::clone(&shared), true);
        behind_combiners(self.edges, TimeUse::Drops, combine).transform(
            name,
            function,
            |function| Merge::new(Arc::clone(&*function), |key, result| (key, result)),
        )
    }
}

/// The partial results of a combiner per branch of a union, so that each is chained to its sender.
pub(super) fn behind_combiners<
    T: Record,
    K: Key + Record,
    V: Record,
    O: Operator<T, Out = (K, V)>,
>(
    edges: Vec<Edge>,
    time: TimeUse,
    make: impl Fn() -> O + Clone + Send + Sync + 'static,
) -> KeyedStream<(K, V), PairKey> {
    let partials = edges.into_iter().map(|mut edge| {
        (edge.input.ship, edge.partitioner) = (None, Partitioner::standard::<T>());
        let blueprint = Blueprint::one_input(make.clone());
        DataStream::reading(vec![edge], OperatorKind::Combiner, "Combine", blueprint)
            .using(time, SideOutputs::None)
    });
    partials.reduce(DataStream::union).expect("a stream has an edge").keyed(PairKey)
}
