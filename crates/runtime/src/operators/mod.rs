//! The built-in operators. Each shares its user's function with the other subtasks by an `Arc`.

mod aggregate;
mod element_wise;
mod interval_join;
mod process;
mod rolling;
mod sink;
mod two_phase;

pub use aggregate::{AggregateFunction, Combine, Merge, PairKey};
pub use element_wise::{Filter, FilterMap, FlatMap, Map};
pub use interval_join::{IntervalJoin, IntervalJoinSpec};
pub use process::{Process, ProcessFunction};
pub use rolling::{MapWithState, Reduce, Sum, Summable};
pub use sink::{ReaderGone, Sink, SinkOperator};
pub use two_phase::{SinkWriter, TwoPhaseSink, two_phase};
