//! Timestamps and side outputs.

use std::sync::Arc;

use nutkin_plan::{OperatorKind, SideOutputs};
use nutkin_runtime::{Assigner, Blueprint};

use super::DataStream;
use crate::draft::Edge;
use crate::functions::ok;
use crate::glimpse::Glimpse;
use crate::{
    BoxError, Collector, OutputTag, Record, Timestamp, WatermarkGenerator, WatermarkStrategy,
};

/// # Event time and side outputs
impl<T: Record> DataStream<T> {
    /// Gives each record a timestamp in milliseconds, and makes watermarks as `strategy` says.
    ///
    /// Each split of the source, such as a file, has a watermark of its own, also if other operators
    /// stand in between. What an operator emits for a record inherits that record's timestamp.
    ///
    /// ```
    /// # use nutkin::WatermarkStrategy;
    /// # let env = nutkin::StreamEnvironment::new().with_parallelism(1);
    /// let clicks = env
    ///     .from_elements([("home", 1000), ("cart", 1500)])
    ///     .assign_timestamps(|click| click.1, WatermarkStrategy::ascending())
    ///     .map(|click| click.0);
    /// assert_eq!(clicks.with_timestamps().execute_and_collect()?[1], ("cart", Some(1500)));
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn assign_timestamps(
        self,
        timestamp: impl Fn(&T) -> Timestamp + Send + Sync + 'static,
        strategy: WatermarkStrategy<impl WatermarkGenerator<T>>,
    ) -> Self {
        self.try_assign_timestamps(move |record| ok(timestamp(record)), strategy)
    }

    /// Like [`assign_timestamps`](Self::assign_timestamps), but an error makes a [bad record](Self::skip_bad_records).
    ///
    /// ```
    /// # use nutkin::WatermarkStrategy;
    /// # let env = nutkin::StreamEnvironment::new();
    /// let times = env.from_elements(["noon"]).try_assign_timestamps(|it| it.parse(), WatermarkStrategy::ascending());
    /// assert!(times.execute_and_collect().is_err());
    /// ```
    pub fn try_assign_timestamps<E: Into<BoxError>>(
        self,
        timestamp: impl Fn(&T) -> Result<Timestamp, E> + Send + Sync + 'static,
        strategy: WatermarkStrategy<impl WatermarkGenerator<T>>,
    ) -> Self {
        let timestamp = Arc::new(move |record: &T| {
            timestamp(record).map_err(|error| Glimpse::of(record).blame(error))
        });
        let time = strategy.time_use();
        let pool = Arc::default();
        let blueprint = Blueprint::one_input(move || {
            Assigner::new(Arc::clone(&timestamp), strategy.clone(), Arc::clone(&pool))
        });
        Self::reading(self.edges, OperatorKind::Transformation, "Timestamps/Watermarks", blueprint)
            .using(time, SideOutputs::None)
            .following_input()
            .failing_on::<T>()
    }

    /// Pairs each record with its timestamp, if it has one.
    /// [`assign_timestamps`](Self::assign_timestamps) has an example.
    pub fn with_timestamps(self) -> DataStream<(T, Option<Timestamp>)> {
        self.flat_map_into(|record, out: &mut Collector<_>| out.collect((record, out.timestamp())))
            .name("With Timestamps")
    }

    /// The records that the operator which was just added emits to `tag`: a function's through its
    /// [`Collector`], or the late records of a window or a join.
    ///
    /// ```
    /// # use nutkin::OutputTag;
    /// # let env = nutkin::StreamEnvironment::new();
    /// const REJECTED: OutputTag<&str> = OutputTag::new("rejected");
    ///
    /// let numbers = env.from_elements(["7", "x"]).flat_map_into(|text, out| match text.parse::<u8>() {
    ///     Ok(number) => out.collect(number),
    ///     Err(_) => out.side_output(REJECTED, text),
    /// });
    /// let rejected = numbers.side_output(REJECTED).collect();
    /// assert_eq!(numbers.execute_and_collect()?, [7]);
    /// assert_eq!(rejected.into_vec()?, ["x"]);
    /// # Ok::<(), nutkin::Error>(())
    /// ```
    pub fn side_output<U: Record + Clone>(&self, tag: OutputTag<U>) -> DataStream<U> {
        let sides = self.edges.iter().map(|edge| {
            edge.job.allow_side_output::<U>(edge.input.from, tag.name(), |blueprint, name| {
                blueprint.allow_side_output(OutputTag::<U>::new(name));
            });
            DataStream::side_output_of(edge, tag.name())
        });
        sides.reduce(DataStream::union).expect("a stream has an edge")
    }

    /// The side output `name` of the operator that `edge` comes from.
    pub(super) fn side_output_of(edge: &Edge, name: &'static str) -> Self {
        let mut side = Self::output_of(edge.job.clone(), edge.input.from);
        (side.edges[0].input.side_output, side.made_by) = (Some(name), Some("side_output"));
        side
    }
}
