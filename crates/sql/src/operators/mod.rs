//! What SQL's operators do, as functions for nutkin's own: its keyed state, windows, joins and sorts.

mod aggregate;
mod by_batch;
mod expand;
mod groups;
mod join;
mod local;
mod over;
mod rank;
mod sieve;
mod spread;
mod total;

use std::sync::Arc;

pub(crate) use aggregate::{Aggregates, GroupAggregate, Partial};
use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
pub(crate) use by_batch::{BatchFunction, ByBatch, Emitter, Stateless};
use datafusion_common::DFSchema;
use datafusion_expr::Expr;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
pub(crate) use expand::{assign_windows, repeat, unnest};
pub(crate) use groups::{Groups, Membership};
pub(crate) use join::{JoinSpec, StreamJoin};
pub(crate) use local::{Grouping, Holding, KeySet, LocalAggregate};
pub(crate) use over::{Bound, FramedRow, OverFunction, Partition, StreamOver};
pub(crate) use rank::{FirstRows, RankSpec, SortedRow, TopN};
pub(crate) use sieve::{FillSieve, Sieve};
pub(crate) use total::{Aggregate, Call, Total, next_totals};

use crate::error::Result;
use crate::rows::Codec;

/// An expression that is ready to run.
#[derive(Clone)]
pub(crate) struct Formula {
    expr: Arc<dyn PhysicalExpr>,
    pub(crate) data_type: DataType,
    /// Whether it is a column or a constant, and so cannot fail.
    is_plain: bool,
}

impl Formula {
    pub(crate) fn new(expr: &Expr, schema: &DFSchema) -> Result<Self> {
        let is_subquery = |it: &Expr| {
            Ok(matches!(it, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)))
        };
        if datafusion_common::tree_node::TreeNode::exists(expr, is_subquery)? {
            return Err(crate::error::unsupported(
                "a subquery in this place, or one that is correlated other than by equalities,",
            ));
        }
        let is_plain = matches!(expr, Expr::Column(_) | Expr::Literal(..));
        let expr = create_physical_expr(expr, schema, &Default::default(), &Default::default())?;
        Ok(Self { data_type: expr.data_type(schema.as_arrow())?, expr, is_plain })
    }

    pub(crate) fn all<'a>(
        exprs: impl IntoIterator<Item = &'a Expr>,
        schema: &DFSchema,
    ) -> Result<Vec<Self>> {
        exprs.into_iter().map(|it| Self::new(it, schema)).collect()
    }

    pub(crate) fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        self.expr.evaluate(batch)?.into_array(batch.num_rows())
    }

    pub(crate) fn test(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        Ok(arrow::compute::cast(&self.evaluate(batch)?, &DataType::Boolean)?.as_boolean().clone())
    }
}

pub(crate) fn evaluate_all(formulas: &[Formula], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    formulas.iter().map(|it| it.evaluate(batch)).collect()
}

pub(crate) fn codec_of(formulas: &[Formula]) -> Result<Codec> {
    Codec::new(formulas.iter().map(|it| it.data_type.clone()))
}
