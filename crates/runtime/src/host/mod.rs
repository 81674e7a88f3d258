//! Where records pass between a job and threads or tasks that are not its own.

mod conduit;
mod feed;
mod input;
mod ledger;
mod lookups;
mod output;

pub use feed::Feed;
pub use input::{PushInput, PushSource};
pub use lookups::{AsyncMap, Lookups, Task};
pub use output::{AsyncOutput, JobOutput};
