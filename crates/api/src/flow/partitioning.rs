//! How a stream reaches the subtasks of its next operator.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin_plan::ShipStrategy;
use nutkin_runtime::{ByRef, ByValue, Partitioner};

use super::{DataStream, Flow, KeyedStream};
use crate::{ChannelSelector, Key, KeySelector, Keyed, Kind, Mode, Record, Streaming};

/// # Partitioners
///
/// Without one, an edge is FORWARD between operators of equal parallelism, and REBALANCE otherwise.
/// Of several in a row, the last counts. Records from one subtask to another keep their order;
/// those from different subtasks interleave.
impl<T: Record, M: Mode> Flow<T, M> {
    /// FORWARD: each subtask sends to the one with its own index. The job is refused if the two
    /// operators differ in parallelism.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let received = env.from_range(0..4).forward().collect();
    /// env.execute("forward")?;
    /// assert_eq!(received.into_parts()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn forward(self) -> Self {
        self.route("forward", ShipStrategy::Forward, Partitioner::standard::<T>())
    }

    /// REBALANCE: each subtask deals its records to all the subtasks in turn.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let received = env.from_elements(0..4).rebalance().collect();
    /// env.execute("rebalance")?;
    /// assert_eq!(received.into_parts()?, [[0, 2], [1, 3]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn rebalance(self) -> Self {
        self.route("rebalance", ShipStrategy::Rebalance, Partitioner::standard::<T>())
    }

    /// RESCALE: each subtask deals its records in turn to only its own share of the subtasks.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(4);
    /// let received = env.from_range(0..8).parallelism(2).rescale().collect();
    /// env.execute("rescale")?;
    /// assert_eq!(received.into_parts()?[..2], [[0, 2], [1, 3]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn rescale(self) -> Self {
        self.route("rescale", ShipStrategy::Rescale, Partitioner::standard::<T>())
    }

    /// SHUFFLE: sends each record to a random subtask. The seeds are fixed, so runs repeat.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let received = env.from_range(0..1000).shuffle().collect();
    /// env.execute("shuffle")?;
    /// assert!(received.into_parts()?.iter().all(|part| part.len() > 400));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn shuffle(self) -> Self {
        self.route("shuffle", ShipStrategy::Shuffle, Partitioner::standard::<T>())
    }

    /// BROADCAST: sends a copy of each record to every subtask.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let received = env.from_elements(["a", "b"]).broadcast().collect();
    /// env.execute("broadcast")?;
    /// assert_eq!(received.into_parts()?, [["a", "b"], ["a", "b"]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn broadcast(self) -> Self
    where
        T: Clone,
    {
        self.route("broadcast", ShipStrategy::Broadcast, Partitioner::broadcast::<T>())
    }

    /// GLOBAL: sends every record to the first subtask.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let received = env.from_elements(0..3).global().collect();
    /// env.execute("global")?;
    /// assert_eq!(received.into_parts()?, [vec![0, 1, 2], vec![]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn global(self) -> Self {
        self.route("global", ShipStrategy::Global, Partitioner::standard::<T>())
    }

    /// CUSTOM: sends each record to the subtask that `partition` picks, given the number of
    /// subtasks. An index that is not below that number fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// let words = env.from_elements(["a", "to", "be"]);
    /// let received = words.partition_custom(|word, subtasks| word.len() % subtasks).collect();
    /// env.execute("custom")?;
    /// assert_eq!(received.into_parts()?, [vec!["to", "be"], vec!["a"]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn partition_custom(
        self,
        partition: impl Fn(&T, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.route("partition_custom", ShipStrategy::Custom, Partitioner::function(partition))
    }

    /// CUSTOM, with a clone of `selector` for each sending subtask. Records must be `Clone`, because
    /// a selector may say that it broadcasts; the edge is then BROADCAST.
    ///
    /// ```
    /// # use nutkin::{ChannelSelector, ChannelSetup};
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(2);
    /// #[derive(Clone)]
    /// struct Last(usize);
    ///
    /// impl ChannelSelector<i32> for Last {
    ///     fn setup(&mut self, setup: &ChannelSetup) {
    ///         self.0 = setup.channels - 1;
    ///     }
    ///
    ///     fn select_channel(&mut self, _: &i32) -> usize {
    ///         self.0
    ///     }
    /// }
    /// let received = env.from_elements(0..2).partition_with(Last(0)).collect();
    /// env.execute("selector")?;
    /// assert_eq!(received.into_parts()?, [vec![], vec![0, 1]]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn partition_with(self, selector: impl ChannelSelector<T> + Clone) -> Self
    where
        T: Clone,
    {
        let (ship, partitioner) = match selector.is_broadcast() {
            true => (ShipStrategy::Broadcast, Partitioner::broadcast::<T>()),
            false => (ShipStrategy::Custom, Partitioner::selector(selector)),
        };
        self.route("partition_with", ship, partitioner)
    }

    /// Unites two streams. Each keeps its own partitioner, unless another follows the union.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let mut all = env.from_range(0..2).union(env.from_range(7..9)).execute_and_collect()?;
    /// all.sort();
    /// assert_eq!(all, [0, 1, 7, 8]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn union(mut self, other: Flow<T, impl Kind<Plain = M>>) -> Self {
        self.edges.extend(other.edges);
        Self { made_by: Some("union"), ..self }
    }

    fn route(mut self, call: &'static str, ship: ShipStrategy, partitioner: Partitioner) -> Self {
        for edge in self.edges.iter_mut().filter(|edge| edge.carries_records()) {
            (edge.input.ship, edge.partitioner) = (Some(ship), partitioner.clone());
        }
        Self { made_by: Some(call), ..self }
    }
}

/// # Keys
impl<T: Record> DataStream<T> {
    /// HASH: sends records with equal keys to the same subtask, where keyed operators can keep a
    /// state per key.
    ///
    /// `key` is called more than once for a record, so it should be cheap, and must give an equal key
    /// each time. For a key that is in the record and not `Copy`, use [`key_by_ref`](Self::key_by_ref).
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let mut counts = env.from_range(0..5).key_by(|n| n % 2).count().execute_and_collect()?;
    /// counts.sort();
    /// assert_eq!(counts, [(0, 3), (1, 2)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    ///
    /// No other partitioner can follow it:
    ///
    /// ```compile_fail,E0599
    /// # let env = nutkin::StreamEnvironment::new();
    /// env.from_range(0..5).key_by(|n| n % 2).rebalance();
    /// ```
    pub fn key_by<K: Key, F: Fn(&T) -> K + Send + Sync + 'static>(
        self,
        key: F,
    ) -> KeyedStream<T, impl KeySelector<T, Key = K>> {
        self.keyed(ByValue(key))
    }

    /// HASH, with a key that is borrowed from the record. It is copied once per key, and not once
    /// per record.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let visits = env.from_elements([("home".to_owned(), 3), ("home".to_owned(), 4)]);
    /// let counts = visits.key_by_ref(|visit| &visit.0).count();
    /// assert_eq!(counts.execute_and_collect()?, [("home".to_owned(), 2)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn key_by_ref<K: ?Sized + Key, F: Fn(&T) -> &K + Send + Sync + 'static>(
        self,
        key: F,
    ) -> KeyedStream<T, impl KeySelector<T, Key = K>> {
        self.keyed(ByRef(key))
    }

    pub(super) fn keyed<S: KeySelector<T>>(self, key: S) -> KeyedStream<T, S> {
        let key = Arc::new(key);
        let Flow { edges, made_by, .. } =
            self.route("key_by", ShipStrategy::Hash, Partitioner::hash(Arc::clone(&key)));
        Flow { edges, made_by, kind: Keyed(key), record: PhantomData }
    }
}

impl<T: Record, S> KeyedStream<T, S> {
    /// Forgets the key, so that the stream can be stored as a [`DataStream`] or start a union. Its
    /// edge stays HASH.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let routed: nutkin::DataStream<u64> = env.from_range(0..9).key_by(|n| n % 3).unkeyed();
    /// routed.print();
    /// assert!(env.execution_plan()?.to_text().contains("HASH"));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn unkeyed(self) -> DataStream<T> {
        Flow { edges: self.edges, made_by: self.made_by, kind: Streaming, record: PhantomData }
    }
}
