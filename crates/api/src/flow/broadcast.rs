//! Broadcast state.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin_runtime::Operator;
use nutkin_runtime::state::{BroadcastFlatMap, KeyedProcess, WithBroadcast};

use super::{ConnectedStreams, DataStream, Flow};
use crate::functions::ok;
use crate::{
    BoxError, BroadcastState, Collector, KeySelector, Keyed, KeyedProcessFunction, Kind, Record,
    State, States, Streaming,
};

type Update<B, R> = Box<dyn Fn(&mut B, R) -> Result<(), BoxError> + Send + Sync>;

/// A stream of `T`, and a stream of `R` from which each subtask of the next operator builds a state `B`.
///
/// The two interleave as they arrive, so a record may come before the changes that are meant for it.
///
/// ```
/// # use nutkin::Harness;
/// # use std::collections::HashSet;
/// let mut harness = Harness::new();
/// let ((blocks, block_list), (posts, all_posts)) = (harness.input(), harness.input());
/// let shown = harness.output(
///     all_posts
///         .with_broadcast_state(block_list, |blocked: &mut HashSet<u32>, user| _ = blocked.insert(user))
///         .flat_map_into(|blocked, (user, text), out| {
///             if !blocked.contains(&user) {
///                 out.collect(text);
///             }
///         }),
/// );
/// harness.push(&posts, (7, "hello"), 0)?;
/// harness.push(&blocks, 7, 0)?;
/// harness.push(&posts, (7, "spam"), 0)?;
/// assert_eq!(shown.take(), ["hello"]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a stream does nothing until an operator or a sink reads it"]
pub struct BroadcastConnected<T, K, R, B> {
    streams: ConnectedStreams<T, R, K>,
    update: Update<B, R>,
}

/// # Broadcast state
impl<T: Record, K: Kind<Plain = Streaming>> Flow<T, K> {
    /// Sends `changes` to every subtask of the next operator, where `update` folds them into a state
    /// that starts as the default. See [`BroadcastConnected`].
    ///
    /// If `changes` has no timestamps, it does not hold the watermark back.
    pub fn with_broadcast_state<R: Record + Clone, B: State + Default>(
        self,
        changes: DataStream<R>,
        update: impl Fn(&mut B, R) + Send + Sync + 'static,
    ) -> BroadcastConnected<T, K, R, B> {
        self.try_with_broadcast_state(changes, move |state, change| {
            update(state, change);
            ok(())
        })
    }

    /// Like [`with_broadcast_state`](Self::with_broadcast_state), but an error fails the job.
    pub fn try_with_broadcast_state<R: Record + Clone, B: State + Default, E: Into<BoxError>>(
        self,
        changes: DataStream<R>,
        update: impl Fn(&mut B, R) -> Result<(), E> + Send + Sync + 'static,
    ) -> BroadcastConnected<T, K, R, B> {
        let update =
            Box::new(move |state: &mut B, change| update(state, change).map_err(Into::into));
        BroadcastConnected { streams: self.connect(changes.broadcast()), update }
    }
}

impl<T: Record, K, R: Record, B: State + Default> BroadcastConnected<T, K, R, B> {
    /// Turns each record into those that the function collects. The type's docs have an example.
    pub fn flat_map_into<U: Record>(
        self,
        expand: impl Fn(&B, T, &mut Collector<U>) + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_flat_map_into(move |state, record, out| {
            expand(state, record, out);
            ok(())
        })
    }

    /// Like [`flat_map_into`](Self::flat_map_into), but an error fails the job.
    pub fn try_flat_map_into<U: Record, E: Into<BoxError>>(
        self,
        expand: impl Fn(&B, T, &mut Collector<U>) -> Result<(), E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        let expand = Arc::new(move |state: &B, record, out: &mut Collector<U>| {
            expand(state, record, out).map_err(Into::into)
        });
        self.transform("Co-Process-Broadcast", move |state| {
            BroadcastFlatMap(state, Arc::clone(&expand), PhantomData)
        })
    }

    fn transform<O: Operator<T>>(
        self,
        name: &str,
        make: impl Fn(BroadcastState<B>) -> O + Send + Sync + 'static,
    ) -> DataStream<O::Out> {
        let update = Arc::new(self.update);
        self.streams
            .transform(name, move || WithBroadcast::new(Arc::clone(&update), &make))
            .collecting()
            .failing_on::<T>()
    }
}

impl<T: Record, S: KeySelector<T>, R: Record, B: State + Default>
    BroadcastConnected<T, Keyed<S>, R, B>
{
    /// Runs a [`KeyedProcessFunction`] on the keyed stream. `make` gives it the [`BroadcastState`].
    ///
    /// ```
    /// # use nutkin::{BoxError, BroadcastState, Collector, KeyContext, KeyedProcessFunction, ValueState};
    /// # let env = nutkin::StreamEnvironment::new();
    /// struct Quota { limit: BroadcastState<Option<u32>>, used: ValueState<u32> }
    ///
    /// impl KeyedProcessFunction<u64, u64> for Quota {
    ///     type Out = u64;
    ///
    ///     fn process(&mut self, user: u64, _: &mut KeyContext<u64>, out: &mut Collector<u64>) -> Result<(), BoxError> {
    ///         self.used.update(|used| *used += 1);
    ///         if self.limit.get().is_none_or(|limit| self.used.get() <= Some(limit)) {
    ///             out.collect(user);
    ///         }
    ///         Ok(())
    ///     }
    /// }
    /// let allowed = env
    ///     .from_elements([7, 7])
    ///     .key_by(|user| *user)
    ///     .with_broadcast_state(env.from_elements([5]), |limit, new| *limit = Some(new))
    ///     .keyed_process(|states, limit| Quota { limit, used: states.value("used") });
    /// assert_eq!(allowed.execute_and_collect()?, [7, 7]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn keyed_process<P: KeyedProcessFunction<S::Key, T>>(
        self,
        make: impl Fn(&mut States, BroadcastState<B>) -> P + Send + Sync + 'static,
    ) -> DataStream<P::Out> {
        let key = Arc::clone(&self.streams.kinds.0.0);
        self.transform("Co-Process-Broadcast-Keyed", move |state| {
            KeyedProcess::new(Arc::clone(&key), |states| make(states, state))
        })
    }
}
