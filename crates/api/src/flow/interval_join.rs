//! Joins of records that are near each other in time.

use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::Arc;

use either::Either;
use nutkin_plan::{SideOutputs, TimeUse};
use nutkin_runtime::MAX_SPAN;
use nutkin_runtime::operators::{IntervalJoin, IntervalJoinSpec};

use super::{ConnectedStreams, DataStream, KeyedStream};
use crate::functions::ok;
use crate::{BoxError, KeySelector, Keyed, OutputTag, Record, State};

/// Two keyed streams whose records pair up if their keys are equal and their timestamps near.
///
/// A pair is emitted as soon as both its records have come, with the later timestamp. In an outer join,
/// a record without a partner is emitted when the watermark has passed the last one that it could have
/// had. A record whose timestamp is below the watermark is late, and left out.
///
/// ```
/// # use nutkin::WatermarkStrategy;
/// # let env = nutkin::StreamEnvironment::new();
/// let timed = |events: Vec<(char, i64)>| {
///     env.from_elements(events).assign_timestamps(|it| it.1, WatermarkStrategy::ascending()).key_by(|it| it.0)
/// };
/// let (orders, payments) = (timed(vec![('a', 0), ('b', 10)]), timed(vec![('a', 900), ('b', 5000)]));
///
/// let mut waits = orders
///     .interval_join(payments, 0..=1000)
///     .left_outer(|order, payment| (order.0, payment.map(|payment| payment.1 - order.1)))
///     .execute_and_collect()?;
/// waits.sort();
/// assert_eq!(waits, [('a', Some(900)), ('b', None)]);
/// # Ok::<(), nutkin::Error>(())
/// ```
#[must_use = "a stream does nothing until an operator or a sink reads it"]
pub struct IntervalJoined<A, B, SA, SB> {
    streams: ConnectedStreams<A, B, Keyed<SA>, Keyed<SB>>,
    /// Or what is wrong with them.
    bounds: Result<RangeInclusive<i64>, String>,
    late: Option<OutputTag<Either<A, B>>>,
}

impl<A: State, SA: KeySelector<A>> KeyedStream<A, SA> {
    /// Pairs each record with those of `other` whose timestamps are later by `millis`, such as
    /// `-5000..=5000`. See [`IntervalJoined`].
    pub fn interval_join<B: State, SB: KeySelector<B, Key = SA::Key>>(
        self,
        other: KeyedStream<B, SB>,
        millis: impl RangeBounds<i64>,
    ) -> IntervalJoined<A, B, SA, SB> {
        let inclusive = |bound: Bound<&i64>, inward: i64| match bound
            .map(|it| *it.clamp(&-MAX_SPAN, &MAX_SPAN))
        {
            Bound::Included(millis) => Some(millis),
            Bound::Excluded(millis) => Some(millis + inward),
            Bound::Unbounded => None,
        };
        let bounds = match (inclusive(millis.start_bound(), 1), inclusive(millis.end_bound(), -1)) {
            (Some(lower), Some(upper)) if lower <= upper => Ok(lower..=upper),
            (Some(lower), Some(upper)) => {
                Err(format!("no time is from {lower} to {upper} ms later"))
            }
            _ => {
                Err("its interval needs both bounds, or it would keep records for ever".to_owned())
            }
        };
        IntervalJoined { streams: self.connect(other), bounds, late: None }
    }
}

impl<A: State, B: State, SA, SB> IntervalJoined<A, B, SA, SB>
where
    SA: KeySelector<A>,
    SB: KeySelector<B, Key = SA::Key>,
{
    /// Sends the late records of both inputs to the side output `tag`.
    pub fn side_output_late_data(self, tag: OutputTag<Either<A, B>>) -> Self {
        Self { late: Some(tag), ..self }
    }

    /// Emits `join` of each pair.
    pub fn inner<U: Record>(
        self,
        join: impl Fn(&A, &B) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_filter_map(move |a, b| ok(a.zip(b).map(|(a, b)| join(a, b))))
    }

    /// Emits `join` of each pair, and of each record of the first input that has no partner.
    pub fn left_outer<U: Record>(
        self,
        join: impl Fn(&A, Option<&B>) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_filter_map(move |a, b| ok(a.map(|a| join(a, b))))
    }

    /// Emits `join` of each pair, and of each record of the second input that has no partner.
    pub fn right_outer<U: Record>(
        self,
        join: impl Fn(Option<&A>, &B) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_filter_map(move |a, b| ok(b.map(|b| join(a, b))))
    }

    /// Emits `join` of each pair, and of each record that has no partner.
    pub fn full_outer<U: Record>(
        self,
        join: impl Fn(Option<&A>, Option<&B>) -> U + Send + Sync + 'static,
    ) -> DataStream<U> {
        self.try_filter_map(move |a, b| ok(Some(join(a, b))))
    }

    /// Like [`full_outer`](Self::full_outer), but `join` may give no result, or fail the job.
    pub fn try_filter_map<U: Record, E: Into<BoxError>>(
        self,
        join: impl Fn(Option<&A>, Option<&B>) -> Result<Option<U>, E> + Send + Sync + 'static,
    ) -> DataStream<U> {
        const NAME: &str = "Interval Join";
        let Self { streams, bounds, late } = self;
        let join = move |a: Option<&A>, b: Option<&B>| join(a, b).map_err(Into::into);
        let spec = IntervalJoinSpec {
            key: streams.key(),
            bounds: bounds.clone().unwrap_or(0..=0),
            join,
            late,
        };
        let spec = Arc::new(spec);
        streams
            .transform(NAME, move || IntervalJoin::new(Arc::clone(&spec)))
            .using(
                TimeUse::Needs,
                late.map_or(SideOutputs::None, |tag| SideOutputs::Only(tag.name())),
            )
            .unless(NAME, bounds.err())
    }
}
