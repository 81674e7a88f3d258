//! Operators with two inputs.

use std::marker::PhantomData;
use std::sync::Arc;

use either::Either;
use nutkin_plan::{InputSide, OperatorKind};
use nutkin_runtime::operators::{FlatMap, Map, MapWithState, Process};
use nutkin_runtime::{Blueprint, Inputs, Operator};

use super::{DataStream, Flow};
use crate::draft::Edge;
use crate::functions::ok;
use crate::{BoxError, KeySelector, Keyed, Kind, ProcessFunction, Record, State, Streaming};

/// Two streams, perhaps of different types, that one operator will read. Each keeps its own
/// partitioner, and their records interleave as they arrive.
///
/// ```
/// # let env = nutkin::StreamEnvironment::new();
/// let (numbers, words) = (env.from_elements([1]), env.from_elements(["two"]));
/// let mut all = numbers.connect(words).map(|n| n.to_string(), String::from).execute_and_collect()?;
/// all.sort();
/// assert_eq!(all, ["1", "two"]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a stream does nothing until an operator or a sink reads it"]
pub struct ConnectedStreams<A, B, KindA = Streaming, KindB = Streaming> {
    pub(super) edges: Vec<Edge>,
    pub(super) kinds: (KindA, KindB),
    records: PhantomData<fn() -> (A, B)>,
}

impl<A: Record, KindA: Kind<Plain = Streaming>> Flow<A, KindA> {
    /// Pairs this stream with another, for an operator that reads both. See [`ConnectedStreams`].
    pub fn connect<B: Record, KindB: Kind<Plain = Streaming>>(
        self,
        second: Flow<B, KindB>,
    ) -> ConnectedStreams<A, B, KindA, KindB> {
        let mut edges = Vec::new();
        for (side, side_edges) in
            [(InputSide::First, self.edges), (InputSide::Second, second.edges)]
        {
            for mut edge in side_edges {
                edge.input.side = side;
                edges.push(edge);
            }
        }
        ConnectedStreams { edges, kinds: (self.kind, second.kind), records: PhantomData }
    }
}

impl<A: Record, B: Record, KindA, KindB> ConnectedStreams<A, B, KindA, KindB> {
    /// Maps each input with its own function. The type's docs have an example.
    pub fn map<U: Record>(
        self,
        first: impl Fn(A) -> U + Send + Sync + 'static,
        second: impl Fn(B) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        let map = Arc::new(move |record: Either<A, B>| record.either(&first, &second));
        self.transform("Co-Map", move || Map::new(Arc::clone(&map)))
    }

    /// Turns the records of each input into the items of an iterator.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let (words, letters) = (env.from_elements(["ab"]), env.from_elements(['c']));
    /// let mut all = words.connect(letters).flat_map(str::chars, Some).execute_and_collect()?;
    /// all.sort();
    /// assert_eq!(all, ['a', 'b', 'c']);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn flat_map<U: Record, I: IntoIterator<Item = U>, J: IntoIterator<Item = U>>(
        self,
        first: impl Fn(A) -> I + Send + Sync + 'static,
        second: impl Fn(B) -> J + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_flat_map(move |a| ok(first(a)), move |b| ok(second(b)))
    }

    /// Like [`map`](Self::map), but an error fails the job.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let both = env.from_elements(["1"]).connect(env.from_elements([String::from("x")]));
    /// assert!(both.try_map(str::parse::<u8>, |text| text.parse()).execute_and_collect().is_err());
    /// ```
    pub fn try_map<U: Record, E: Into<BoxError>>(
        self,
        first: impl Fn(A) -> Result<U, E> + Send + Sync + 'static,
        second: impl Fn(B) -> Result<U, E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_flat_map(move |a| first(a).map(Some), move |b| second(b).map(Some)).name("Co-Map")
    }

    /// Like [`flat_map`](Self::flat_map), but an error fails the job.
    pub fn try_flat_map<U: Record, I, J, E: Into<BoxError>>(
        self,
        first: impl Fn(A) -> Result<I, E> + Send + Sync + 'static,
        second: impl Fn(B) -> Result<J, E> + Send + Sync + 'static,
    ) -> DataStream<U>
    where
        I: IntoIterator<Item = U>,
        J: IntoIterator<Item = U>,
    {
        let expand = Arc::new(move |record| match record {
            Either::Left(a) => first(a).map(|it| Either::Left(it.into_iter())).map_err(Into::into),
            Either::Right(b) => {
                second(b).map(|it| Either::Right(it.into_iter())).map_err(Into::into)
            }
        });
        self.transform("Co-Flat Map", move || FlatMap(Arc::clone(&expand)))
            .failing_on::<Either<A, B>>()
    }

    /// Runs a [`ProcessFunction`], which can fail, and which `make` makes for each subtask. It sees
    /// the first input as `Left` and the second as `Right`.
    ///
    /// ```
    /// # use nutkin::{BoxError, Collector, Either, ProcessFunction};
    /// # let env = nutkin::StreamEnvironment::new();
    /// struct Lengths;
    ///
    /// impl ProcessFunction<Either<String, Vec<u8>>> for Lengths {
    ///     type Out = usize;
    ///
    ///     fn process(
    ///         &mut self,
    ///         record: Either<String, Vec<u8>>,
    ///         out: &mut Collector<usize>,
    ///     ) -> Result<(), BoxError> {
    ///         Ok(out.collect(record.either(|text| text.len(), |bytes| bytes.len())))
    ///     }
    /// }
    /// let (texts, blobs) = (env.from_elements([String::from("ab")]), env.from_elements([vec![0, 0]]));
    /// assert_eq!(texts.connect(blobs).process(|| Lengths).execute_and_collect()?, [2, 2]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn process<P: ProcessFunction<Either<A, B>>>(
        self,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> DataStream<P::Out> {
        self.transform("Co-Process", move || Process::new(make()))
            .in_family_of::<P>()
            .collecting()
            .failing_on::<Either<A, B>>()
    }

    pub(super) fn transform<O: Operator<Either<A, B>>>(
        self,
        name: &str,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> DataStream<O::Out> {
        DataStream::reading(
            self.edges,
            OperatorKind::Transformation,
            name,
            Blueprint::operator(Inputs::two(), move |_| make()),
        )
    }
}

/// # Both inputs keyed by one type
impl<A: Record, B: Record, SA, SB> ConnectedStreams<A, B, Keyed<SA>, Keyed<SB>>
where
    SA: KeySelector<A>,
    SB: KeySelector<B, Key = SA::Key>,
{
    /// Maps each record with the state of its key, which the two inputs share. The state starts as
    /// `None`, and a key whose state is left as `None` takes no memory.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let orders = env.from_elements([7, 8]).key_by(|id| *id);
    /// let payments = env.from_elements([(7, 9.99)]).key_by(|payment| payment.0);
    ///
    /// // Whichever comes first waits for the other.
    /// let meet = |waiting: &mut Option<()>, id| match waiting.take() {
    ///     Some(()) => Some(id),
    ///     None => waiting.replace(()).and(None),
    /// };
    /// let paid = orders.connect(payments).map_with_state(meet, move |it, (id, _)| meet(it, id));
    /// assert_eq!(paid.filter_map(|id| id).execute_and_collect()?, [7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn map_with_state<V: State, U: Record>(
        self,
        first: impl Fn(&mut Option<V>, A) -> U + Send + Sync + 'static,
        second: impl Fn(&mut Option<V>, B) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_map_with_state(move |it, a| ok(first(it, a)), move |it, b| ok(second(it, b)))
    }

    /// Like [`map_with_state`](Self::map_with_state), but an error fails the job.
    pub fn try_map_with_state<V: State, U: Record, E: Into<BoxError>>(
        self,
        first: impl Fn(&mut Option<V>, A) -> Result<U, E> + Send + Sync + 'static,
        second: impl Fn(&mut Option<V>, B) -> Result<U, E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        let key = Arc::new(self.key());
        let map = Arc::new(move |state: &mut Option<V>, record: Either<A, B>| {
            record.either_with(state, &first, &second).map_err(Into::into)
        });
        self.transform("Co-Keyed Map", move || {
            MapWithState::new(Arc::clone(&key), Arc::clone(&map))
        })
        .failing_on::<Either<A, B>>()
    }

    pub(super) fn key(&self) -> EitherKey<SA, SB> {
        EitherKey(self.kinds.0.clone(), self.kinds.1.clone())
    }
}

pub(super) struct EitherKey<SA, SB>(Keyed<SA>, Keyed<SB>);

impl<A, B, SA, SB> KeySelector<Either<A, B>> for EitherKey<SA, SB>
where
    SA: KeySelector<A>,
    SB: KeySelector<B, Key = SA::Key>,
{
    type Key = SA::Key;

    #[inline]
    fn with_key<R>(&self, record: &Either<A, B>, then: impl FnOnce(&SA::Key) -> R) -> R {
        let Self(Keyed(first), Keyed(second)) = self;
        match record {
            Either::Left(record) => first.with_key(record, then),
            Either::Right(record) => second.with_key(record, then),
        }
    }
}
