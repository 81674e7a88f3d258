//! Keys of data sets, and what the optimizer is told about them.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin_plan::{InputSide, PlanKey, ShipStrategy};
use nutkin_runtime::{ByRef, ByValue, Partitioner};

use crate::draft::Edge;
use crate::{Data, DataSet, KeySelector, OrderedKey, Record};

/// A key function with an identity. When two operators use the same one, the optimizer can see that
/// the second needs no shuffle or sort of its own.
///
/// ```
/// # use nutkin::{BatchEnvironment, NamedKey};
/// # let env = BatchEnvironment::new().with_parallelism(2);
/// let user = NamedKey::new("user", |visit: &(u64, u64)| visit.0);
/// env.generate(100, |i| (i % 7, i))
///     .key_by_named(&user)
///     .first(3)
///     .map(|(user, page)| (user, page * 2))
///     .forwards(&user, &user)
///     .key_by_named(&user)
///     .count()
///     .print();
/// assert_eq!(env.execution_plan()?.to_text().matches("HASH[user]").count(), 1);
/// # Ok::<(), nutkin::Error>(())
/// ```
pub struct NamedKey<T, S> {
    selector: Arc<S>,
    identity: PlanKey,
    record: PhantomData<fn(&T)>,
}

impl<T> NamedKey<T, ()> {
    /// A key that `key` computes. The name is for plans only: two keys with one name are not the same.
    pub fn new<K: OrderedKey, F: Fn(&T) -> K + Send + Sync + 'static>(
        name: &str,
        key: F,
    ) -> NamedKey<T, impl KeySelector<T, Key = K> + use<T, K, F>> {
        NamedKey::of(name, ByValue(key))
    }

    /// A key that `key` borrows from the record.
    pub fn by_ref<K: ?Sized + OrderedKey, F: Fn(&T) -> &K + Send + Sync + 'static>(
        name: &str,
        key: F,
    ) -> NamedKey<T, impl KeySelector<T, Key = K> + use<T, K, F>> {
        NamedKey::of(name, ByRef(key))
    }
}

impl<T, S> NamedKey<T, S> {
    /// Declares that records which agree in this key also agree in `coarser`, as they do when it is one
    /// of this key's fields. Records that are partitioned by `coarser` then need no shuffle to be grouped
    /// by this key. It is taken on trust.
    #[must_use]
    pub fn refines<C>(self, coarser: &NamedKey<T, C>) -> Self {
        Self { identity: self.identity.refining(&coarser.identity), ..self }
    }

    fn of(name: &str, selector: S) -> Self {
        Self { selector: Arc::new(selector), identity: PlanKey::new(name), record: PhantomData }
    }
}

/// A data set with a key, ready to be aggregated, grouped, joined, partitioned or sorted by it.
///
/// ```
/// # let env = nutkin::BatchEnvironment::new();
/// let by_parity = env.from_range(0..5).key_by(|n| n % 2 == 0);
/// let mut counts = by_parity.count().execute_and_collect()?;
/// counts.sort();
/// assert_eq!(counts, [(false, 2), (true, 3)]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a key does nothing until an operator uses it"]
pub struct KeyedSet<T, S> {
    pub(super) set: DataSet<T>,
    pub(super) key: Arc<S>,
    pub(super) identity: PlanKey,
}

/// # Keys
impl<T: Record> DataSet<T> {
    /// Gives each record a key: Flink's `groupBy`, and `where` and `equalTo` of a join. For a
    /// descending order, wrap the key in [`Reverse`](std::cmp::Reverse).
    #[doc(alias = "group_by")]
    pub fn key_by<K: OrderedKey, F: Fn(&T) -> K + Send + Sync + 'static>(
        self,
        key: F,
    ) -> KeyedSet<T, impl KeySelector<T, Key = K>> {
        self.key_by_named(&NamedKey::new("key", key))
    }

    /// Like [`key_by`](Self::key_by), with a key that is borrowed from the record.
    pub fn key_by_ref<K: ?Sized + OrderedKey, F: Fn(&T) -> &K + Send + Sync + 'static>(
        self,
        key: F,
    ) -> KeyedSet<T, impl KeySelector<T, Key = K>> {
        self.key_by_named(&NamedKey::by_ref("key", key))
    }

    /// Like [`key_by`](Self::key_by), with a [`NamedKey`].
    pub fn key_by_named<S>(self, key: &NamedKey<T, S>) -> KeyedSet<T, S> {
        KeyedSet { set: self, key: Arc::clone(&key.selector), identity: key.identity.clone() }
    }

    /// Declares that the operator that was just added leaves a key unchanged: for each record that it
    /// emits, `output` equals `input` of the record, or first input, that it came from. The records then
    /// still count as partitioned and sorted by it. [`NamedKey`] has an example.
    ///
    /// It is taken on trust, as in Flink: if it is false, records with equal keys can miss each other.
    pub fn forwards<I, SI: KeySelector<I>, SO: KeySelector<T, Key = SI::Key>>(
        self,
        input: &NamedKey<I, SI>,
        output: &NamedKey<T, SO>,
    ) -> Self {
        self.forwarding(InputSide::First, &input.identity, &output.identity)
    }

    /// Like [`forwards`](Self::forwards), for the second input of a join or a co-group.
    pub fn forwards_second<I, SI: KeySelector<I>, SO: KeySelector<T, Key = SI::Key>>(
        self,
        input: &NamedKey<I, SI>,
        output: &NamedKey<T, SO>,
    ) -> Self {
        self.forwarding(InputSide::Second, &input.identity, &output.identity)
    }

    pub(super) fn forwarding(self, side: InputSide, input: &PlanKey, output: &PlanKey) -> Self {
        self.configure("forwards", |it| {
            it.hints.forwarded.push((side, input.clone(), output.clone()))
        })
    }
}

impl<T: Data, S: KeySelector<T>> KeyedSet<T, S> {
    /// Its edges, as an input that the optimizer may partition by the key.
    pub(super) fn into_input(self, side: InputSide) -> Vec<Edge> {
        let partitioner = Partitioner::hash(self.key);
        routed(self.set.into_input(side), &partitioner)
    }
}

/// `edges` with `partitioner`, for the optimizer to use or not. It replaces one that the user chose, but
/// a plain way of spreading records still serves an input that needs no partitioning by key.
pub(super) fn routed(mut edges: Vec<Edge>, partitioner: &Partitioner) -> Vec<Edge> {
    for edge in &mut edges {
        edge.input
            .ship
            .take_if(|ship| matches!(ship, ShipStrategy::Custom | ShipStrategy::Broadcast));
        edge.partitioner = partitioner.clone();
    }
    edges
}
