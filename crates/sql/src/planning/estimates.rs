//! Guesses how many rows the parts of a batch plan have.

use std::collections::HashMap;

use datafusion_common::JoinType;
use datafusion_expr::{BinaryExpr, Expr, FetchType, LogicalPlan, Operator};

use crate::tables::Table;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) rows: f64,
    /// The rows that it would have without filters, and so the most values that a key of it can have.
    pub(super) unfiltered: f64,
}

impl Size {
    fn of(rows: f64) -> Self {
        Self { rows, unfiltered: rows }
    }

    fn filtered(self, condition: Option<&Expr>) -> Self {
        Self { rows: (self.rows * condition.map_or(1.0, share)).max(1.0), ..self }
    }
}

/// It knows plans by their addresses, so it must not outlive them.
#[derive(Default)]
pub(crate) struct Estimates(HashMap<*const LogicalPlan, Option<Size>>);

impl Estimates {
    pub(crate) fn of(&mut self, plan: &LogicalPlan) -> Option<Size> {
        if let Some(known) = self.0.get(&std::ptr::from_ref(plan)) {
            return *known;
        }
        let size = self.derive(plan);
        self.0.insert(plan, size);
        size
    }

    fn derive(&mut self, plan: &LogicalPlan) -> Option<Size> {
        let inputs = plan.inputs().into_iter().map(|it| self.of(it)).collect::<Option<Vec<_>>>()?;
        Some(match (plan, &inputs[..]) {
            (LogicalPlan::TableScan(scan), _) => Size::of(Table::of(scan).rows()?.max(1) as f64),
            (LogicalPlan::Values(values), _) => Size::of(values.values.len() as f64),
            (_, []) => Size::of(1.0),
            (LogicalPlan::Filter(filter), [input]) => input.filtered(Some(&filter.predicate)),
            (LogicalPlan::Aggregate(it), _) if it.group_expr.is_empty() => Size::of(1.0),
            (LogicalPlan::Aggregate(_), [input]) => {
                Size { rows: (input.rows / 4.0).ceil(), ..*input }
            }
            (LogicalPlan::Limit(limit), [input])
                if let Ok(FetchType::Literal(Some(most))) = limit.get_fetch_type() =>
            {
                Size { rows: input.rows.min(most as f64), ..*input }
            }
            (LogicalPlan::Join(join), &[left, right]) => {
                // The keys are taken to be those of the smaller table.
                let keys =
                    if join.on.is_empty() { 1.0 } else { left.unfiltered.min(right.unfiltered) };
                let pairs = Size {
                    rows: left.rows * right.rows / keys,
                    unfiltered: left.unfiltered * right.unfiltered / keys,
                }
                .filtered(join.filter.as_ref());
                match join.join_type {
                    JoinType::Inner => pairs,
                    JoinType::Left => Size { rows: pairs.rows.max(left.rows), ..pairs },
                    JoinType::Right => Size { rows: pairs.rows.max(right.rows), ..pairs },
                    JoinType::Full => {
                        Size { rows: pairs.rows.max(left.rows).max(right.rows), ..pairs }
                    }
                    JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left,
                    _ => right,
                }
            }
            (_, all) => Size {
                rows: all.iter().map(|it| it.rows).sum(),
                unfiltered: all.iter().map(|it| it.unfiltered).sum(),
            },
        })
    }
}

/// The share of rows that are taken to meet a condition.
fn share(condition: &Expr) -> f64 {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            (share(left) * share(right)).max(0.01)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            (share(left) + share(right)).min(1.0)
        }
        Expr::BinaryExpr(BinaryExpr { op: Operator::Eq, .. }) => 0.1,
        Expr::BinaryExpr(BinaryExpr { op: Operator::NotEq, .. }) | Expr::IsNotNull(_) => 0.9,
        _ => 1.0 / 3.0,
    }
}
