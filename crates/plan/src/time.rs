//! What a plan knows of timestamps, watermarks and side outputs.

use std::time::Duration;

/// What an [`Operator`](crate::Operator) does with event time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeUse {
    /// Its output has timestamps if its input does.
    #[default]
    Passes,
    /// It gives records their timestamps, and makes watermarks.
    Assigns {
        /// How often it must hear that a source is still quiet, if its watermarks follow the clock.
        probe: Option<Duration>,
    },
    /// Every record of its input must have a timestamp.
    Needs,
    /// Its output has no timestamps.
    Drops,
}

/// What travels beside the records of a [`StreamNode`](crate::StreamNode). In a job that uses no
/// time, nothing does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// Whether an input has timestamps and watermarks.
    pub reads_time: bool,
    /// Whether its output has timestamps and watermarks.
    pub emits_time: bool,
    /// Whether they are its own, and not those of its input.
    pub assigns_time: bool,
    /// Whether its output tells which split of a source each record is from, because timestamps
    /// are assigned further on.
    pub emits_splits: bool,
    /// Whether it is one split of its own, because it holds records back and so mixes its input's.
    pub is_own_split: bool,
    /// How often it repeats that its splits are quiet.
    pub probe: Option<Duration>,
}

/// The side outputs to which an [`Operator`](crate::Operator) can emit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SideOutputs {
    /// None.
    #[default]
    None,
    /// The one of this name.
    Only(&'static str),
    /// Any that its function names.
    Any,
}
