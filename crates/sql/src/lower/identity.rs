//! Which parts of a query are so alike that they can run once.

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Expr, LogicalPlan};

use crate::tables::Table;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Identity {
    plan: LogicalPlan,
    /// Plans compare tables by name, but a view keeps a table that has since been replaced.
    declared_tables: Vec<Option<*const Table>>,
    is_below_join: bool,
}

impl Identity {
    /// `None` if it is cheap to run again, or would then give other rows.
    pub(super) fn of(plan: &LogicalPlan, is_below_join: bool) -> Option<Self> {
        if !matches!(plan, LogicalPlan::TableScan(_) | LogicalPlan::Aggregate(_)) {
            return None;
        }
        let (mut declared_tables, mut is_volatile) = (Vec::new(), false);
        let visit = |part: &LogicalPlan| {
            if let LogicalPlan::TableScan(scan) = part {
                let table = Table::of(scan);
                declared_tables.push(table.definition.is_some().then_some(&raw const *table));
            }
            is_volatile |= part.expressions().iter().any(Expr::is_volatile);
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply(visit).ok().filter(|_| !is_volatile)?;
        Some(Self { plan: plan.clone(), declared_tables, is_below_join })
    }
}
