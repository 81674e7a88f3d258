//! The one kind of plan node that DataFusion lacks: it repeats each row, with further columns.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion_common::{DFSchema, DFSchemaRef, TableReference};
use datafusion_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};
use itertools::Itertools;

use crate::error::Result;

/// Times are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Window {
    /// Tumbling, if the slide is the size.
    Hop {
        size: i64,
        slide: i64,
        offset: i64,
    },
    Cumulate {
        size: i64,
        step: i64,
        offset: i64,
    },
    Session {
        gap: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extension {
    /// Its expressions are the time, and a session's keys. It adds a window's start, end and time.
    Window(Window),
    /// Its expression is an array or a map. An outer one keeps a row that has no items.
    Unnest { is_outer: bool, is_numbered: bool },
    /// Its expression is how often.
    Repeat,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extend {
    pub(crate) input: LogicalPlan,
    pub(crate) kind: Extension,
    pub(crate) exprs: Vec<Expr>,
    pub(crate) added: Vec<Arc<Field>>,
    qualifier: Option<TableReference>,
    schema: DFSchemaRef,
}

impl Extend {
    pub(super) fn plan(
        input: LogicalPlan,
        kind: Extension,
        exprs: Vec<Expr>,
        added: (Option<TableReference>, Vec<Arc<Field>>),
    ) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(datafusion_expr::Extension {
            node: Arc::new(Self::new(input, kind, exprs, added)?),
        }))
    }

    fn new(
        input: LogicalPlan,
        kind: Extension,
        exprs: Vec<Expr>,
        (qualifier, added): (Option<TableReference>, Vec<Arc<Field>>),
    ) -> Result<Self> {
        let own = input.schema().iter().map(|(table, field)| (table.cloned(), Arc::clone(field)));
        let fields = own.chain(added.iter().map(|it| (qualifier.clone(), Arc::clone(it))));
        let schema = Arc::new(DFSchema::new_with_metadata(
            fields.collect(),
            std::collections::HashMap::<String, String>::new(),
        )?);
        Ok(Self { input, kind, exprs, added, qualifier, schema })
    }

    pub(crate) fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }
}

impl PartialOrd for Extend {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Extend {
    fn name(&self) -> &str {
        "Extend"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.exprs.clone()
    }

    /// A row that is filtered out may still hold a session together.
    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        let fields = if let Extension::Window(Window::Session { .. }) = self.kind {
            &self.schema.fields()[..]
        } else {
            &self.added
        };
        fields.iter().map(|it| it.name().clone()).collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Extension::Window(window) => write!(f, "{window:?}"),
            Extension::Unnest { is_outer, .. } => {
                write!(f, "{}Unnest", if is_outer { "Outer " } else { "" })
            }
            Extension::Repeat => write!(f, "Repeat"),
        }?;
        write!(f, ": {}", self.exprs.iter().join(", "))
    }

    fn with_exprs_and_inputs(
        &self,
        exprs: Vec<Expr>,
        mut inputs: Vec<LogicalPlan>,
    ) -> Result<Self> {
        Self::new(inputs.remove(0), self.kind, exprs, (self.qualifier.clone(), self.added.clone()))
    }

    fn necessary_children_exprs(&self, outputs: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![
            outputs.iter().copied().filter(|&it| it < self.input.schema().fields().len()).collect(),
        ])
    }
}
