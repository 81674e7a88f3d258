//! Apache Flink's programming model as a library, on all the cores of one machine.
//!
//! ```
//! use nutkin::StreamEnvironment;
//!
//! let env = StreamEnvironment::new();
//! let counts = env
//!     .from_elements(["to be or", "not to be"])
//!     .flat_map(|line| line.split(' '))
//!     .key_by_ref(|word| *word)
//!     .count()
//!     .collect();
//!
//! println!("{}", env.execution_plan()?);
//! env.execute("WordCount")?;
//!
//! let mut counts = counts.into_vec()?;
//! counts.sort();
//! assert_eq!(counts[..2], [("be".to_owned(), 2), ("not".to_owned(), 1)]);
//! # Ok::<(), nutkin::Error>(())
//! ```
//!
//! A program starts at a [`StreamEnvironment`], which makes sources. Each method of a
//! [`DataStream`] adds an operator to the plan, and nothing runs until
//! [`execute`](StreamEnvironment::execute) or [`spawn`](StreamEnvironment::spawn). Then each
//! operator runs as parallel subtasks, and partitioners route the records between them.
//!
//! A [`KeyedStream`] adds windows, joins, state and timers, in event or processing time, and a
//! [`Harness`] tests them.
//!
//! With [`Checkpoints`], a job survives a restart of its process, and its results are the same.
//!
//! A [`BatchEnvironment`] and its [`DataSet`]s do the same for input that ends, and add joins, sorts,
//! iterations and an optimizer.
//!
//! By default, a function that panics or returns an error stops the whole job, and its [`Error`]
//! names the cause, the operator and the subtask.

mod batch;
mod draft;
mod environment;
mod extension;
mod flow;
mod functions;
mod glimpse;
mod harness;
#[cfg(feature = "kafka")]
mod kafka;
mod mode;
#[cfg(feature = "parquet")]
mod parquet;
mod sources;

pub use batch::{BatchEnvironment, DataSet, KeyedSet, NamedKey, SolutionSet};
#[doc(no_inline)]
pub use either::Either;
pub use environment::{Environment, StreamEnvironment};
pub use flow::{
    BroadcastConnected, Collected, ConnectedStreams, DataSink, DataStream, Flow, IntervalJoined,
    KeyedStream, WindowedStream,
};
pub use harness::{Harness, HarnessInput, HarnessOutput};
pub use mode::{Bounded, Keyed, Kind, Mode, Streaming};
#[cfg(feature = "csv")]
pub use nutkin_connectors::CsvInput;
pub use nutkin_connectors::{Compression, Destination};
#[cfg(feature = "kafka")]
pub use nutkin_connectors::{KafkaInput, KafkaMessage, KafkaOutput, KafkaRecord, KafkaStart};
pub use nutkin_connectors::{Line, TextInput};
pub use nutkin_plan::Hint;
pub use nutkin_runtime::bounded::{Group, OrderedKey};
pub use nutkin_runtime::operators::{
    AggregateFunction, ProcessFunction, ReaderGone, Sink, SinkWriter, Summable, TwoPhaseSink,
};
pub use nutkin_runtime::state::{
    BroadcastState, KeyContext, KeyedProcessFunction, ListState, MapState, ReducingState, States,
    TimeDomain, TimeToLive, Timer, ValueState,
};
pub use nutkin_runtime::windows::{CountWindows, Firing, TimeWindows, Window, Windowed, Windowing};
pub use nutkin_runtime::{
    Accumulator, AsyncOutput, Batch, BoundedDisorder, BoxError, ChannelSelector, ChannelSetup,
    Channels, Checkpoint, CheckpointMetrics, Checkpoints, Collector, Context, Counter, Data,
    DeadLetter, Error, Failure, Feed, Halt, JobHandle, JobMetrics, JobOutput, JobResult, JobStatus,
    Key, KeySelector, LocalAccumulator, Lookups, ManualClock, OperatorResult, OutputTag, OwnedKey,
    Poll, PushInput, Record, Replay, Restarts, Snapshot, Source, SourceReader, SplitEvent, State,
    SubtaskResult, Task, Timestamp, WatermarkGenerator, WatermarkHolder, WatermarkStrategy,
};

/// The graphs of a job, as data: what [`StreamEnvironment::execution_plan`] returns.
pub mod plan {
    pub use nutkin_optimizer::Optimizer;
    pub use nutkin_plan::*;
}
