//! What nutkin-sql builds on beyond the public API. It changes freely.

use std::sync::Arc;

use nutkin_plan::{OperatorKind, PlanKey};
use nutkin_runtime::{Blueprint, Operator};

use crate::{DataSink, Environment, Flow, Mode, Record, Source, SourceReader};

#[doc(hidden)]
impl<M: Mode> Environment<M> {
    /// Another handle to the same job.
    pub fn share(&self) -> Self {
        Self { draft: Arc::clone(&self.draft), mode: self.mode }
    }

    pub fn add_named_source<S: Source>(
        &self,
        name: &str,
        is_serial: bool,
        source: S,
    ) -> Flow<<S::Reader as SourceReader>::Record, M> {
        let kind = if is_serial { OperatorKind::SerialSource } else { OperatorKind::Source };
        self.source(kind, name, source).failing_on::<String>()
    }
}

#[doc(hidden)]
impl<T: Record, M: Mode> Flow<T, M> {
    /// Adds an operator that is chained to its input.
    pub fn add_operator<O: Operator<T>>(
        self,
        name: &str,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> Flow<O::Out, M> {
        Flow::reading(self.edges, OperatorKind::Transformation, name, Blueprint::one_input(make))
            .following_input()
            .failing_on::<String>()
    }

    pub fn name_key(self, key: &str) -> Self {
        self.configure("name_key", |operator| operator.key = Some(PlanKey::new(key)))
    }
}

#[doc(hidden)]
impl DataSink {
    /// Keeps the order of its input's records, by taking the input's parallelism.
    pub fn in_order(self) -> Self {
        self.configure("in_order", |operator| operator.follows_input = true)
    }
}
