//! Windows of one stream, and of two.

use std::sync::Arc;

use either::Either;
use itertools::Itertools;
use nutkin_plan::{OperatorKind, SideOutputs, TimeUse};
use nutkin_runtime::windows::{
    Aggregating, Listing, MergingPartials, Reducing, WindowCombine, WindowFunction, WindowSpec,
};
use nutkin_runtime::{ByValue, Inputs};

use super::keyed::behind_combiners;
use super::{ConnectedStreams, DataStream, KeyedStream};
use crate::draft::Edge;
use crate::functions::{Fold, Summing, counting, ok};
use crate::{
    AggregateFunction, BoxError, Collector, KeySelector, Keyed, OutputTag, OwnedKey, Record, State,
    Summable, TimeWindows, Windowed, Windowing,
};

/// A stream that is cut into windows per key. One of its methods says what a window emits.
///
/// A window has a result only for the keys of which it has a record.
///
/// ```
/// # use nutkin::{TimeWindows, WatermarkStrategy};
/// # use std::time::Duration;
/// # let env = nutkin::StreamEnvironment::new();
/// let per_second = env
///     .from_elements([("home", 100), ("home", 900), ("home", 1200)])
///     .assign_timestamps(|click| click.1, WatermarkStrategy::ascending())
///     .key_by_ref(|click| click.0)
///     .window(TimeWindows::tumbling(Duration::from_secs(1)))
///     .count()
///     .map(|result| (result.window.start, result.value));
/// assert_eq!(per_second.execute_and_collect()?, [(0, 2), (1000, 1)]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a stream does nothing until an operator or a sink reads it"]
pub struct WindowedStream<T, S, W = TimeWindows> {
    edges: Vec<Edge>,
    inputs: Inputs<T>,
    key: Arc<S>,
    windows: W,
    late: Option<OutputTag<T>>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Keyed,
    All,
    Connected,
}

/// # Windows
impl<T: Record, S: KeySelector<T>> KeyedStream<T, S> {
    /// Cuts each key's records into [`TimeWindows`] or [`CountWindows`](crate::CountWindows). See
    /// [`WindowedStream`].
    pub fn window<W: Windowing<T>>(self, windows: W) -> WindowedStream<T, S, W> {
        let (edges, key) = (self.edges, self.kind.0);
        WindowedStream { edges, inputs: Inputs::one(), key, windows, late: None, form: Form::Keyed }
    }
}

impl<T: Record> DataStream<T> {
    /// Cuts all the records into windows, in one subtask and under the key `()`.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// let pairs = env.from_range(0..4).window_all(nutkin::CountWindows::tumbling(2)).sum(|n| *n);
    /// assert_eq!(pairs.map(|pair| pair.value).execute_and_collect()?, [1, 5]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn window_all<W: Windowing<T>>(
        self,
        windows: W,
    ) -> WindowedStream<T, impl KeySelector<T, Key = ()>, W> {
        WindowedStream { form: Form::All, ..self.keyed(ByValue(|_: &T| ())).window(windows) }
    }
}

impl<A: Record, B: Record, SA, SB> ConnectedStreams<A, B, Keyed<SA>, Keyed<SB>>
where
    SA: KeySelector<A>,
    SB: KeySelector<B, Key = SA::Key>,
{
    /// Puts the records of both inputs into the same windows, to [`join`](WindowedStream::join) or
    /// [`co_group`](WindowedStream::co_group) them.
    pub fn window<W: Windowing<Either<A, B>>>(
        self,
        windows: W,
    ) -> WindowedStream<Either<A, B>, impl KeySelector<Either<A, B>, Key = SA::Key>, W> {
        let (key, edges) = (Arc::new(self.key()), self.edges);
        WindowedStream {
            edges,
            inputs: Inputs::two(),
            key,
            windows,
            late: None,
            form: Form::Connected,
        }
    }
}

type Results<T, S, V> = DataStream<Windowed<OwnedKey<T, S>, V>>;

/// # Results that are kept up to date
///
/// These keep one value per key and window, and not the records. Sliding windows and sessions merge such
/// values, so the result must not depend on how the records are grouped.
///
/// All but `reduce` may also see records in any order, because each sending subtask first combines what
/// it has of a window, where no record can be needed on its own.
impl<T: Record, S: KeySelector<T>, W: Windowing<T>> WindowedStream<T, S, W> {
    /// Sends the records that are left out to the side output `tag`: those that come too late for all
    /// their windows, or are in an unfinished count window when the input ends.
    ///
    /// ```
    /// # use nutkin::{OutputTag, TimeWindows, WatermarkStrategy};
    /// # use std::time::Duration;
    /// # let env = nutkin::StreamEnvironment::new();
    /// const LATE: OutputTag<i64> = OutputTag::new("late");
    ///
    /// let counts = env
    ///     .from_elements([100, 1200, 900])
    ///     .assign_timestamps(|time| *time, WatermarkStrategy::ascending())
    ///     .window_all(TimeWindows::tumbling(Duration::from_secs(1)))
    ///     .side_output_late_data(LATE)
    ///     .count();
    /// let late = counts.side_output(LATE).collect();
    /// assert_eq!(env.execute("late")?.late_records(), 1);
    /// assert_eq!(late.into_vec()?, [900]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn side_output_late_data(self, tag: OutputTag<T>) -> Self {
        Self { late: Some(tag), ..self }
    }

    /// Counts the records. The type's docs have an example.
    pub fn count(self) -> Results<T, S, u64> {
        self.aggregate(counting())
    }

    /// Adds up `number` of each record. An integer that overflows fails the job.
    /// [`window_all`](DataStream::window_all) has an example.
    pub fn sum<N: Summable>(
        self,
        number: impl Fn(&T) -> N + Send + Sync + 'static,
    ) -> Results<T, S, N> {
        self.aggregate(Summing(number))
    }

    /// Adds the records to accumulators that `create` makes, and merges those into one.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let words = env.from_elements(["to", "sleep"].map(String::from)).window_all(nutkin::CountWindows::tumbling(2));
    /// let longest = words.fold(|| 0, |max, word| *max = word.len().max(*max), |max, it| *max = it.max(*max));
    /// assert_eq!(longest.execute_and_collect()?[0].value, 5);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn fold<A: State + Clone>(
        self,
        create: impl Fn() -> A + Send + Sync + 'static,
        add: impl Fn(&mut A, T) + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) + Send + Sync + 'static,
    ) -> Results<T, S, A> {
        self.aggregate(Fold { create, add, merge })
    }

    /// Like [`fold`](Self::fold), with an [`AggregateFunction`], which can fail and has a last step.
    pub fn aggregate<A: AggregateFunction<T, Accumulator: Clone>>(
        self,
        function: A,
    ) -> Results<T, S, A::Out> {
        let (function, may_combine) =
            (Arc::new(function), self.late.is_none() && self.form != Form::Connected);
        let Some(windows) = self.windows.combinable().filter(|_| may_combine) else {
            return self.apply(Aggregating(function));
        };
        let (key, shared) = (self.key, Arc::clone(&function));
        let combine = move || WindowCombine::new(Arc::clone(&key), Arc::clone(&shared), windows);
        let partials = behind_combiners(self.edges, TimeUse::Passes, combine).window(windows);
        WindowedStream { form: self.form, ..partials }.apply(MergingPartials::<T, A>::new(function))
    }

    /// Folds each record into the first.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let bids = env.from_elements([3, 8, 5]).window_all(nutkin::CountWindows::tumbling(3));
    /// assert_eq!(bids.reduce(|highest, bid| *highest = bid.max(*highest)).execute_and_collect()?[0].value, 8);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn reduce(self, reduce: impl Fn(&mut T, T) + Send + Sync + 'static) -> Results<T, S, T>
    where
        T: State + Clone,
    {
        self.try_reduce(move |total, record| {
            reduce(total, record);
            ok(())
        })
    }

    /// Like [`reduce`](Self::reduce), but an error fails the job.
    pub fn try_reduce<E: Into<BoxError>>(
        self,
        reduce: impl Fn(&mut T, T) -> Result<(), E> + Send + Sync + 'static,
    ) -> Results<T, S, T>
    where
        T: State + Clone,
    {
        self.apply(Reducing(move |total: &mut T, record| reduce(total, record).map_err(Into::into)))
    }

    fn apply<F: WindowFunction<OwnedKey<T, S>, T>>(self, function: F) -> DataStream<F::Out> {
        let Self { edges, inputs, key, windows, late, form } = self;
        let blueprint = windows.blueprint(inputs, WindowSpec { key, function, late });
        let side_outputs = match late {
            _ if !F::SUMS_UP => SideOutputs::Any,
            Some(tag) => SideOutputs::Only(tag.name()),
            None => SideOutputs::None,
        };
        let results = DataStream::reading(edges, OperatorKind::Transformation, "Window", blueprint)
            .using(windows.time_use(), side_outputs)
            .unless("Window", windows.check().err());
        if form == Form::All { results.parallelism(1) } else { results }
    }
}

/// # Functions of the whole window
impl<T: State + Clone, S: KeySelector<T>, W: Windowing<T>> WindowedStream<T, S, W> {
    /// Keeps the records, and gives each window's to a function. They are not sorted.
    ///
    /// ```
    /// # let env = nutkin::StreamEnvironment::new();
    /// let triples = env.from_elements([3, 8, 5]).window_all(nutkin::CountWindows::tumbling(3));
    /// let medians = triples.process(|mut triple, out| {
    ///     triple.value.sort();
    ///     out.collect(triple.value[1]);
    /// });
    /// assert_eq!(medians.execute_and_collect()?, [5]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn process<U: Record>(
        self,
        process: impl Fn(Windowed<OwnedKey<T, S>, Vec<T>>, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_process(move |window, out| {
            process(window, out);
            ok(())
        })
    }

    /// Like [`process`](Self::process), but an error fails the job.
    pub fn try_process<U: Record, E: Into<BoxError>>(
        self,
        process: impl Fn(Windowed<OwnedKey<T, S>, Vec<T>>, &mut Collector<U>) -> Result<(), E>
        + Send
        + Sync
        + 'static,
    ) -> DataStream<U> {
        self.apply(Listing::new(move |window, out: &mut Collector<U>| {
            process(window, out).map_err(Into::into)
        }))
    }
}

/// The records of both inputs in one window of the key `K`.
type Groups<K, A, B> = Windowed<K, (Vec<A>, Vec<B>)>;

/// # Windows of two inputs
impl<A: State + Clone, B: State + Clone, S, W> WindowedStream<Either<A, B>, S, W>
where
    S: KeySelector<Either<A, B>>,
    W: Windowing<Either<A, B>>,
{
    /// Emits `join` of each pair of records, one from each input, that share a key and a window.
    ///
    /// ```
    /// # use nutkin::{TimeWindows, WatermarkStrategy};
    /// # use std::time::Duration;
    /// # let env = nutkin::StreamEnvironment::new();
    /// let timed = |times: [i64; 2]| {
    ///     env.from_elements(times).assign_timestamps(|it| *it, WatermarkStrategy::ascending()).key_by(|_| ())
    /// };
    /// let seconds = timed([100, 1100]).connect(timed([900, 2000])).window(TimeWindows::tumbling(Duration::from_secs(1)));
    /// assert_eq!(seconds.join(|a, b| (*a, *b)).execute_and_collect()?, [(100, 900)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn join<U: Record>(
        self,
        join: impl Fn(&A, &B) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_join(move |a, b| ok(join(a, b)))
    }

    /// Like [`join`](Self::join), but an error fails the job.
    pub fn try_join<U: Record, E: Into<BoxError>>(
        self,
        join: impl Fn(&A, &B) -> Result<U, E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_co_group(move |Windowed { value: (first, second), .. }, out| {
            first
                .iter()
                .cartesian_product(&second)
                .try_for_each(|(a, b)| join(a, b).map(|it| out.collect(it)))
        })
    }

    /// Gives a function the records of both inputs in each window of a key. One of the two may be empty.
    ///
    /// ```
    /// # use nutkin::{TimeWindows, WatermarkStrategy};
    /// # use std::time::Duration;
    /// # let env = nutkin::StreamEnvironment::new();
    /// # let timed = |times: [i64; 2]| {
    /// #     env.from_elements(times).assign_timestamps(|it| *it, WatermarkStrategy::ascending()).key_by(|_| ())
    /// # };
    /// let seconds = timed([100, 1100]).connect(timed([800, 900])).window(TimeWindows::tumbling(Duration::from_secs(1)));
    /// let sizes = seconds.co_group(|both, out| out.collect((both.value.0.len(), both.value.1.len())));
    /// assert_eq!(sizes.execute_and_collect()?, [(1, 2), (1, 0)]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn co_group<U: Record>(
        self,
        co_group: impl Fn(Groups<OwnedKey<Either<A, B>, S>, A, B>, &mut Collector<U>)
        + Send
        + Sync
        + 'static,
    ) -> DataStream<U> {
        self.try_co_group(move |groups, out| {
            co_group(groups, out);
            ok(())
        })
    }

    /// Like [`co_group`](Self::co_group), but an error fails the job.
    pub fn try_co_group<U: Record, E: Into<BoxError>>(
        self,
        co_group: impl Fn(Groups<OwnedKey<Either<A, B>, S>, A, B>, &mut Collector<U>) -> Result<(), E>
        + Send
        + Sync
        + 'static,
    ) -> DataStream<U> {
        self.try_process(move |all, out| {
            co_group(all.map(|it| it.into_iter().partition_map(|it| it)), out)
        })
    }
}
