//! What a job counts while it runs, and how that is shown.

mod counters;
mod figures;
mod holder;
mod state_size;

pub use counters::Counter;
pub(crate) use counters::{Counters, Tally};
pub use figures::{JobMetrics, JobResult, OperatorResult, SubtaskResult};
pub use holder::WatermarkHolder;
pub(crate) use state_size::StateGauge;
pub use state_size::StateMeter;
