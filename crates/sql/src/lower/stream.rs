//! A job and its flows in either mode.

use std::marker::PhantomData;
use std::sync::Arc;

use nutkin::plan::JobGraph;
use nutkin::{
    BatchEnvironment, DataSet, DataStream, JobHandle, Record, StreamEnvironment, WatermarkStrategy,
};

use crate::error::Result;
use crate::operators::{BatchFunction, ByBatch, Emitter, Stateless};
use crate::rows::Changes;

pub(crate) enum Env {
    /// A trial only shows or checks the plan, and leaves the host's streams alone.
    Streaming {
        env: StreamEnvironment,
        is_trial: bool,
    },
    Batch(BatchEnvironment),
}

pub(crate) enum Stream<T> {
    Streaming(DataStream<T>),
    Batch(DataSet<T>),
}

impl Clone for Stream<Changes> {
    fn clone(&self) -> Self {
        match self {
            Self::Streaming(it) => Self::Streaming(it.clone()),
            Self::Batch(it) => Self::Batch(it.clone()),
        }
    }
}

/// Evaluates an expression of a stream's flow.
macro_rules! both {
    ($stream:expr, $flow:ident => $result:expr) => {
        match $stream {
            $crate::lower::Stream::Streaming($flow) => $result,
            $crate::lower::Stream::Batch($flow) => $result,
        }
    };
}

/// Makes a stream of a stream.
macro_rules! each {
    ($stream:expr, $flow:ident => $result:expr) => {
        match $stream {
            $crate::lower::Stream::Streaming($flow) => $crate::lower::Stream::Streaming($result),
            $crate::lower::Stream::Batch($flow) => $crate::lower::Stream::Batch($result),
        }
    };
}

/// Makes a stream in an environment.
macro_rules! each_env {
    ($environment:expr, $env:ident => $result:expr) => {
        match $environment {
            $crate::lower::Env::Streaming { env: $env, .. } => {
                $crate::lower::Stream::Streaming($result)
            }
            $crate::lower::Env::Batch($env) => $crate::lower::Stream::Batch($result),
        }
    };
}

pub(crate) use {both, each, each_env};

impl Env {
    pub(crate) fn is_batch(&self) -> bool {
        matches!(self, Self::Batch(_))
    }

    pub(crate) fn parallelism(&self) -> usize {
        match self {
            Self::Streaming { env, .. } => env.parallelism(),
            Self::Batch(env) => env.parallelism(),
        }
    }

    /// For a host's stream.
    pub(crate) fn stand_in(&self, has_time: bool) -> Stream<Changes> {
        match each_env!(self, env => env.from_elements([]).name("Stream")) {
            Stream::Streaming(rows) if has_time => {
                Stream::Streaming(rows.assign_timestamps(|_| 0, WatermarkStrategy::ascending()))
            }
            rows => rows,
        }
    }

    pub(crate) fn plan(&self) -> Result<JobGraph, nutkin::Error> {
        match self {
            Self::Streaming { env, .. } => env.execution_plan(),
            Self::Batch(env) => env.execution_plan(),
        }
    }

    pub(crate) fn spawn(&self, name: &str) -> Result<JobHandle, nutkin::Error> {
        match self {
            Self::Streaming { env, .. } => env.spawn(name),
            Self::Batch(env) => env.spawn(name),
        }
    }
}

impl<T: Record> Stream<T> {
    pub(crate) fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Streaming(first), Self::Streaming(second)) => {
                Self::Streaming(first.union(second))
            }
            (Self::Batch(first), Self::Batch(second)) => Self::Batch(first.union(second)),
            _ => unreachable!("a job has one mode"),
        }
    }
}

impl Stream<Changes> {
    /// Adds an operator that gets each batch that has rows. It keeps their order, which a changelog needs.
    pub(crate) fn by_batch<T: Record>(
        self,
        name: &str,
        function: impl Fn(Changes, &mut Emitter<T>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<T> {
        let function = Arc::new(function);
        self.by_function(name, move || Stateless(Arc::clone(&function), PhantomData))
    }

    /// Like `by_batch`, with a function of its own in each subtask.
    pub(crate) fn by_function<F: BatchFunction>(
        self,
        name: &str,
        make: impl Fn() -> F + Send + Sync + 'static,
    ) -> Stream<F::Out> {
        each!(self, it => it.add_operator(name, move || ByBatch(make())))
    }
}
