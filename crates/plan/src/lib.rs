//! The graphs of a nutkin job, as data.
//!
//! A program becomes a [`Plan`]: its operators, with only the settings that the user made. The
//! optimizer fills in the rest to give a [`StreamGraph`], and chains its nodes into a [`JobGraph`],
//! which can be run, or rendered as JSON, Mermaid and text.
//!
//! This crate starts no threads, does no I/O and knows no record type.

mod error;
mod job_graph;
mod key_groups;
mod plan;
mod render;
mod ship;
mod stream_graph;

pub use error::PlanError;
pub use job_graph::{ChainBreak, JobGraph, JobVertex, MAX_CHAIN_LENGTH};
pub use key_groups::{KeyGroups, MAX_KEY_GROUPS};
pub use plan::{Chaining, Input, InputSide, Operator, OperatorId, OperatorKind, Plan};
pub use ship::ShipStrategy;
pub use stream_graph::{EdgeId, NodeId, StreamEdge, StreamGraph, StreamNode};
