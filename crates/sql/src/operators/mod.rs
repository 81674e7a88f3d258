//! What SQL's operators do, as functions for nutkin's own: its keyed state, windows, joins and sorts.

mod aggregate;
mod expand;
mod join;
mod over;
mod rank;
mod total;

use std::marker::PhantomData;
use std::sync::Arc;

pub(crate) use aggregate::{Aggregates, GroupAggregate, Grouping, Partial};
use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion_common::DFSchema;
use datafusion_expr::Expr;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
pub(crate) use expand::{assign_windows, repeat, unnest};
pub(crate) use join::{JoinSpec, StreamJoin};
use nutkin::{Batch, Halt, Record};
use nutkin_runtime::{Operator, Output};
pub(crate) use over::{Bound, FramedRow, OverFunction, Partition, StreamOver};
pub(crate) use rank::{RankSpec, SortedRow, TopN};
pub(crate) use total::{Aggregate, Call, Total};

use crate::error::{Result, failure};
use crate::rows::{Changes, Codec};

/// An expression that is ready to run.
#[derive(Clone)]
pub(crate) struct Formula {
    expr: Arc<dyn PhysicalExpr>,
    pub(crate) data_type: DataType,
}

impl Formula {
    pub(crate) fn new(expr: &Expr, schema: &DFSchema) -> Result<Self> {
        let is_subquery = |it: &Expr| {
            Ok(matches!(it, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)))
        };
        if datafusion_common::tree_node::TreeNode::exists(expr, is_subquery)? {
            return Err(crate::error::unsupported(
                "a subquery that cannot be made a join by equalities",
            ));
        }
        let expr = create_physical_expr(expr, schema, &Default::default(), &Default::default())?;
        Ok(Self { data_type: expr.data_type(schema.as_arrow())?, expr })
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

/// Takes what a function makes of a batch.
pub(crate) struct Emitter<'a, T> {
    out: &'a mut Output<T>,
    halt: Option<Halt>,
}

impl<T: Record> Emitter<'_, T> {
    #[inline]
    pub(crate) fn emit(&mut self, record: T) -> Result<()> {
        self.out.emit(record).map_err(|halt| {
            self.halt = Some(halt);
            crate::error::invalid("the job has stopped")
        })
    }

    #[inline]
    pub(crate) fn stamp(&mut self, time: i64) {
        self.out.stamp(time);
    }
}

/// Runs a function of batches.
pub(crate) struct ByBatch<F, T>(pub(crate) Arc<F>, pub(crate) PhantomData<fn() -> T>);

impl<T: Record, F: Fn(Changes, &mut Emitter<T>) -> Result<()> + 'static> Operator<Changes>
    for ByBatch<F, T>
{
    type Out = T;

    fn process(&mut self, batch: &mut Batch<Changes>, out: &mut Output<T>) -> Result<(), Halt> {
        for changes in batch.take_all().filter(|it| it.len() > 0) {
            out.context().counter(crate::ROWS_IN).add(changes.len() as u64);
            let mut emitter = Emitter { out, halt: None };
            self.0(changes, &mut emitter)
                .map_err(|error| emitter.halt.unwrap_or_else(|| failure(error).into()))?;
        }
        Ok(())
    }
}
