//! The graphs of a nutkin job, as data.
//!
//! A program becomes a [`Plan`]: its operators, with only the settings that the user made. The
//! optimizer fills in the rest to give a [`StreamGraph`], and chains its nodes into a [`JobGraph`],
//! which can be run. Both a plan and a job graph render as JSON, Mermaid and text.
//!
//! This crate starts no threads, does no I/O and touches no record.

mod error;
mod job_graph;
mod key_groups;
mod plan;
mod render;
mod role;
mod ship;
mod stream_graph;
mod task;
mod time;
mod uids;
mod visitor;

pub use error::PlanError;
pub use job_graph::{ChainBreak, JobGraph, JobVertex, MAX_CHAIN_LENGTH, OptimizedPlan};
pub use key_groups::{KeyGroups, MAX_KEY_GROUPS};
pub use plan::{
    BadRecords, Chaining, DEAD_LETTERS, Input, InputSide, Operator, OperatorId, OperatorKind, Plan,
    RecordType,
};
pub use role::{Choice, Estimate, Role};
pub use ship::{ExchangeMode, ShipStrategy};
pub use stream_graph::{EdgeId, Loop, NodeId, StreamEdge, StreamGraph, StreamNode};
pub use task::{Hint, Hints, JoinKind, PlanKey, Task};
pub use time::{SideOutputs, TimeUse, Timing};
pub use visitor::Visitor;
