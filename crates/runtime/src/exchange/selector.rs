//! The trait behind every partitioner.

use crate::{Batch, Channels, Halt, Record};

/// Picks the channel for each record on an edge. Every partitioner is one.
///
/// Each sending subtask has a selector of its own. Records that one sender puts on one channel
/// arrive in order.
///
/// ```
/// # use nutkin_runtime::{ChannelSelector, ChannelSetup};
/// /// Keeps channel 0 for urgent records, and deals the others over the rest.
/// #[derive(Clone, Default)]
/// struct ExpressLane { channels: usize, turn: usize }
///
/// impl ChannelSelector<(bool, String)> for ExpressLane {
///     fn setup(&mut self, setup: &ChannelSetup) {
///         self.channels = setup.channels;
///     }
///
///     fn select_channel(&mut self, (urgent, _): &(bool, String)) -> usize {
///         if *urgent || self.channels == 1 {
///             return 0;
///         }
///         self.turn += 1;
///         1 + self.turn % (self.channels - 1)
///     }
/// }
///
/// let mut selector = ExpressLane::default();
/// selector.setup(&ChannelSetup::new(4));
/// assert_eq!(selector.select_channel(&(true, "fire".into())), 0);
/// ```
pub trait ChannelSelector<T: Record>: Send + 'static {
    /// Called once, before any record.
    fn setup(&mut self, setup: &ChannelSetup);

    /// The channel for `record`, below [`ChannelSetup::channels`]. Any other fails the job.
    fn select_channel(&mut self, record: &T) -> usize;

    /// Whether every record goes to every channel. It is asked when
    /// the edge is added to the plan, and a selector that says yes is not set up or
    /// asked anything more.
    fn is_broadcast(&self) -> bool {
        false
    }

    /// Routes all the records of `batch`. This is the method that the exchange calls; override it
    /// to reach the result of [`select_channel`](Self::select_channel) faster.
    fn route(&mut self, batch: &mut Batch<T>, channels: &mut Channels<T>) -> Result<(), Halt> {
        channels.scatter(batch, |record| self.select_channel(record))
    }
}

/// What a [`ChannelSelector`] is told about its edge.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChannelSetup {
    /// The number of channels to choose from.
    pub channels: usize,
    /// The index of the sending subtask.
    pub sender: usize,
    /// The max parallelism of the receiving operator.
    pub max_parallelism: usize,
}

impl ChannelSetup {
    /// The setup of the first sender on an edge with default settings, for testing a selector.
    pub fn new(channels: usize) -> Self {
        let max_parallelism = nutkin_plan::KeyGroups::default_count(channels);
        Self { channels, sender: 0, max_parallelism }
    }
}
