//! How records cross an edge.

use std::fmt;
use std::ops::Range;

/// The partitioner of an edge, under the label that Flink gives it.
///
/// ```
/// # use nutkin_plan::ShipStrategy;
/// assert_eq!(ShipStrategy::Rebalance.to_string(), "REBALANCE");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShipStrategy {
    /// To the subtask with the sender's own index.
    Forward,
    /// To the subtask that owns the key group of the record's key.
    Hash,
    /// To every subtask in turn.
    Rebalance,
    /// To each of the sender's share of the subtasks in turn.
    Rescale,
    /// To a random subtask.
    Shuffle,
    /// A copy to every subtask.
    Broadcast,
    /// To the first subtask.
    Global,
    /// To the subtask whose sampled range holds the record's key.
    Range,
    /// To the subtask that the user's code picks.
    Custom,
}

impl ShipStrategy {
    /// Whether a sender is wired to only some of the receivers.
    pub fn is_pointwise(self) -> bool {
        matches!(self, Self::Forward | Self::Rescale)
    }

    /// The receivers to which `sender`, one of `senders`, has a channel.
    ///
    /// ```
    /// # use nutkin_plan::ShipStrategy;
    /// assert_eq!(ShipStrategy::Rescale.receivers_of(1, 2, 6), 3..6);
    /// assert_eq!(ShipStrategy::Hash.receivers_of(1, 2, 6), 0..6);
    /// ```
    pub fn receivers_of(self, sender: usize, senders: usize, receivers: usize) -> Range<usize> {
        if !self.is_pointwise() {
            return 0..receivers;
        }
        let first_of = |sender: usize| (sender * receivers).div_ceil(senders);
        let end = first_of(sender + 1);
        if senders >= receivers { end - 1..end } else { first_of(sender)..end }
    }
}

impl fmt::Display for ShipStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Forward => "FORWARD",
            Self::Hash => "HASH",
            Self::Rebalance => "REBALANCE",
            Self::Rescale => "RESCALE",
            Self::Shuffle => "SHUFFLE",
            Self::Broadcast => "BROADCAST",
            Self::Global => "GLOBAL",
            Self::Range => "RANGE",
            Self::Custom => "CUSTOM",
        })
    }
}

/// When the receiver of an edge gets its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExchangeMode {
    /// Batch by batch, through channels.
    Pipelined,
    /// All at once, when the sender has finished. The sender leaves a table or a buffer in shared
    /// memory, and no record passes a channel.
    Blocking,
    /// Like `Blocking`, and the receiver reads it again in each superstep.
    Cached,
}
