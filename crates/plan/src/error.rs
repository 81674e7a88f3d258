//! What can be wrong with a plan.

use crate::MAX_KEY_GROUPS;

/// What is wrong with a program. Operators are named by their labels.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum PlanError {
    /// Nothing reads any source.
    #[error(
        "the job has no operators\n\
         help: end a stream with a sink such as `print`; running a job empties its environment"
    )]
    Empty,

    /// A parallelism or max parallelism is zero or too high.
    #[error("the {setting} of `{operator}` is {value}, but must be from 1 to {MAX_KEY_GROUPS}")]
    OutOfRange { operator: String, setting: &'static str, value: usize },

    /// An operator has more subtasks than key groups.
    #[error(
        "the parallelism of `{operator}` ({parallelism}) is higher than its max parallelism \
         ({max_parallelism})\nhelp: lower the first or raise the second"
    )]
    AboveMaxParallelism { operator: String, parallelism: usize, max_parallelism: usize },

    /// A source that cannot be split is given several subtasks.
    #[error(
        "`{operator}` runs in one subtask, so its parallelism cannot be {parallelism}\n\
         help: set the parallelism on the operator after it"
    )]
    NotParallel { operator: String, parallelism: usize },

    /// An explicit FORWARD edge joins operators of different parallelism.
    #[error(
        "FORWARD cannot change the parallelism, but `{from}` has {from_parallelism} and `{to}` \
         has {to_parallelism}\nhelp: use rebalance, rescale, shuffle, broadcast or global"
    )]
    ForwardChangesParallelism {
        from: String,
        from_parallelism: usize,
        to: String,
        to_parallelism: usize,
    },

    /// Two operators have one uid.
    #[error("`{first}` and `{second}` have the same uid, {uid:?}")]
    DuplicateUid { uid: String, first: String, second: String },

    /// An operator's setting is made on a stream that is not one operator's output.
    #[error(
        "`{setting}` follows `{after}`, which is not an operator\n\
         help: call it straight after the source, transformation or sink that it is meant for"
    )]
    NotAnOperator { setting: &'static str, after: &'static str },

    /// A hint demands a strategy that the operator cannot use.
    #[error("`{operator}` cannot follow the hint {hint:?}: {why}")]
    UnfitHint { operator: String, hint: crate::Hint, why: &'static str },

    /// An iteration or a broadcast set is used in a way that cannot run.
    #[error("`{operator}` {problem}")]
    Unsupported { operator: String, problem: &'static str },

    /// Records must be stored, and the job does not know how.
    #[error(
        "`{operator}` reads `{input}` in every superstep, so its records ({record}) must be stored\n\
         help: call `spillable()` on that data set"
    )]
    NoCodec { operator: String, input: String, record: &'static str },

    /// An operator's setting makes no sense.
    #[error("`{operator}` cannot run: {problem}")]
    InvalidSetting { operator: String, problem: String },

    /// An operator works in event time, and its input has no timestamps.
    #[error(
        "`{operator}` works in event time, but the records of `{input}` have no timestamps\n\
         help: call `assign_timestamps` on that stream"
    )]
    NoTimestamps { operator: String, input: String },

    /// A side output is taken from an operator that cannot emit to it.
    #[error(
        "`{operator}` has no side output {name:?}\n\
         help: call `side_output` straight after the window or function that emits to that tag"
    )]
    NoSuchSideOutput { operator: String, name: &'static str },

    /// A stream is used outside the job in which it was made.
    #[error(
        "`{operator}` uses a stream of another environment, or of a job that has already started"
    )]
    ForeignStream { operator: String },
}
