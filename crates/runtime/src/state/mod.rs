//! Keyed process functions: their state, which expires, and their timers.
//!
//! The operator keeps a table of keys with their timers. Each state is a [`column`] beside that table,
//! and the user's handle reaches the cell of whichever key is at hand.

mod broadcast;
mod collections;
mod column;
mod function;
mod operator;
mod stored;
mod values;

pub use broadcast::{BroadcastFlatMap, BroadcastState, WithBroadcast};
pub use collections::{ListState, MapState};
pub use column::{States, TimeToLive};
pub use function::{KeyContext, KeyedProcessFunction, TimeDomain, Timer};
pub use operator::KeyedProcess;
pub use values::{ReducingState, ValueState};
