//! How watermarks follow from records.

use std::time::Duration;

use nutkin_plan::TimeUse;

use super::{Timestamp, millis};
use crate::Record;

/// How often a generator of the user's is asked while its split is quiet, as in Flink.
const CUSTOM_PROBE: Duration = Duration::from_millis(200);

/// Works out the watermark of one split. Each split gets a clone.
///
/// ```
/// # use nutkin_runtime::{Timestamp, WatermarkGenerator};
/// /// Trusts only heartbeats, which are the records without a reading.
/// #[derive(Clone)]
/// struct Heartbeats(Timestamp);
///
/// impl WatermarkGenerator<Option<f64>> for Heartbeats {
///     fn on_record(&mut self, reading: &Option<f64>, timestamp: Timestamp) {
///         if reading.is_none() {
///             self.0 = timestamp;
///         }
///     }
///
///     fn watermark(&mut self, _processing_time: Timestamp) -> Timestamp {
///         self.0
///     }
/// }
/// ```
pub trait WatermarkGenerator<T>: Clone + Record + Sync {
    /// Sees each record of the split.
    fn on_record(&mut self, record: &T, timestamp: Timestamp);

    /// The latest timestamp of which no more records are expected, or `i64::MIN` if there is none
    /// yet. A value that does not advance is ignored. It is also asked every 200 ms while the split
    /// is quiet.
    fn watermark(&mut self, processing_time: Timestamp) -> Timestamp;
}

/// The generator behind [`WatermarkStrategy::bounded_disorder`].
#[derive(Clone, Debug)]
pub struct BoundedDisorder {
    latest: Timestamp,
    bound: i64,
}

impl<T> WatermarkGenerator<T> for BoundedDisorder {
    #[inline(always)]
    fn on_record(&mut self, _: &T, timestamp: Timestamp) {
        self.latest = self.latest.max(timestamp);
    }

    fn watermark(&mut self, _: Timestamp) -> Timestamp {
        self.latest.saturating_sub(self.bound + 1)
    }
}

/// Says how far out of order records can be, and so when a window is complete.
///
/// Each split of a source, such as a file, has a watermark of its own, and the lowest counts.
///
/// ```
/// # use nutkin_runtime::WatermarkStrategy;
/// # use std::time::Duration;
/// let strategy = WatermarkStrategy::bounded_disorder(Duration::from_secs(5))
///     .with_idleness(Duration::from_secs(60));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WatermarkStrategy<G = BoundedDisorder> {
    pub(super) generator: G,
    pub(super) idleness: Option<Duration>,
    pub(super) spacing: Option<u64>,
    probe: Option<Duration>,
}

impl WatermarkStrategy {
    /// In each split, no timestamp is lower than one before it.
    pub fn ascending() -> Self {
        Self::bounded_disorder(Duration::ZERO)
    }

    /// In each split, no timestamp is more than `bound` lower than one before it.
    pub fn bounded_disorder(bound: Duration) -> Self {
        let generator = BoundedDisorder { latest: Timestamp::MIN, bound: millis(bound) };
        Self { generator, idleness: None, spacing: None, probe: None }
    }
}

impl<G> WatermarkStrategy<G> {
    /// The watermarks of a [`WatermarkGenerator`].
    pub fn custom(generator: G) -> Self {
        Self { generator, idleness: None, spacing: None, probe: Some(CUSTOM_PROBE) }
    }

    /// A split that has had no record for `timeout` holds the others back no longer, until its next
    /// record. Time in which the source was held back by its consumers does not count.
    pub fn with_idleness(self, timeout: Duration) -> Self {
        Self { idleness: Some(timeout), ..self }
    }

    /// Makes a watermark after every so many records (at least 1), and whenever the source is quiet.
    ///
    /// By default there is one after each of a subtask's first 128 records, and then ever more seldom,
    /// down to one in 8,192. Each costs about as much as a thousand records.
    pub fn every(self, records: u64) -> Self {
        Self { spacing: Some(records.max(1)), ..self }
    }

    #[doc(hidden)]
    pub fn time_use(&self) -> TimeUse {
        let for_idleness = self.idleness.map(|it| (it / 4).max(Duration::from_millis(1)));
        TimeUse::Assigns { probe: self.probe.into_iter().chain(for_idleness).min() }
    }
}
