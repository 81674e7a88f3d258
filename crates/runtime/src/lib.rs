//! Runs a [`JobGraph`](nutkin_plan::JobGraph): a thread per chain and subtask, joined by channels.
//!
//! Beside the graph, [`launch`] takes a [`Blueprint`] per node, which knows the record types
//! and builds the operator for each subtask. `docs/architecture.md` follows a record through it.
//!
//! This crate knows nothing of the optimizer or of file formats.

mod accumulator;
mod bad_records;
mod batch;
mod blueprint;
pub mod bounded;
mod chain;
mod checkpoint;
mod config;
mod context;
mod drain;
mod durability;
mod error;
mod exchange;
mod host;
mod job;
mod keyed;
mod metrics;
pub mod operators;
mod source;
pub mod state;
mod storage;
mod time;
mod vectorize;
pub mod windows;

pub use accumulator::{Accumulator, LocalAccumulator};
pub use bad_records::{AboutRecord, DeadLetter, Place};
pub use batch::Batch;
pub use blueprint::{Blueprint, Inputs};
pub use chain::{Collector, Cue, Operator, Output, OutputTag, Recorder, Recording, Script, Signal};
pub use checkpoint::{Checkpoint, CheckpointMetrics, Checkpoints, Restarts, Snapshot};
pub use config::Config;
pub use context::Context;
pub use durability::sync_folder;
pub use error::{BoxError, Error, Failure, Halt};
pub use exchange::{ChannelSelector, ChannelSetup, Channels, Partitioner};
pub use host::{AsyncMap, AsyncOutput, Feed, JobOutput, Lookups, PushInput, PushSource, Task};
pub use job::{JobHandle, JobStatus, MAX_CHANNELS, MAX_SUBTASKS, launch};
pub use keyed::{ByRef, ByValue, Data, Key, KeySelector, OwnedKey, State};
pub use metrics::{
    Counter, JobMetrics, JobResult, OperatorResult, StateMeter, SubtaskResult, WatermarkHolder,
};
pub use source::{Poll, Replay, Source, SourceReader, SplitEvent};
pub use time::{
    Assigner, BoundedDisorder, Clock, MAX_SPAN, ManualClock, Timestamp, WatermarkGenerator,
    WatermarkPool, WatermarkStrategy,
};
pub use vectorize::vectorized;

/// A loop that calls a user's function looks at the job after this many records. Batches are sized
/// by what records have cost so far, so this is what stops a function that suddenly turns slow.
pub const STRIDE: usize = 128;

/// What a stream can carry: any value that can move to another thread.
///
/// Records are moved, never serialised. They need `Clone` only where a stream is forked or
/// broadcast.
pub trait Record: Send + 'static {}

impl<T: Send + 'static> Record for T {}
