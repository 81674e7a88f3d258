//! Mends the plans whose results would not be SQL's, or that nutkin's joins could run only slowly.

use std::sync::Arc;

use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, JoinType, NullEquality, ScalarValue};
use datafusion_expr::expr_rewriter::NamePreserver;
use datafusion_expr::{
    Expr, ExprSchemable, Join, JoinConstraint, LogicalPlan, LogicalPlanBuilder, Subquery, col, lit,
    when,
};

use super::aggregates::aggregate;
use super::{Extend, Extension};
use crate::error::{Result, invalid, unsupported};
use crate::syntax::MERGED;

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> + use<> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

pub(super) fn before_analysis(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mended = plan.transform_up_with_subqueries(|plan| match plan {
        // Only a set operation makes such a join, and without ALL it has removed duplicates.
        LogicalPlan::Join(join)
            if join.null_equality == NullEquality::NullEqualsNull
                && !matches!(*join.left, LogicalPlan::Distinct(_)) =>
        {
            count_duplicates(&join).map(Transformed::yes)
        }
        plan => {
            let names = NamePreserver::new(&plan);
            plan.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_up(guard_scalar_subquery)?.update_data(|it| name.restore(it)))
            })
        }
    });
    Ok(mended?.data.transform_up_with_subqueries(lift_subqueries)?.data)
}

/// DataFusion makes joins of the subqueries of a projection, and not of those in an aggregate's arguments.
fn lift_subqueries(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = &plan else { return Ok(Transformed::no(plan)) };
    let (names, mut lifted) = (NamePreserver::new(&plan), Vec::new());
    let mut lift = |expr: Expr| match expr {
        Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) => {
            let name = format!("$subquery{}", lifted.len());
            lifted.push(expr.alias(&name));
            Ok(Transformed::yes(col(Column::from_name(name))))
        }
        expr => Ok(Transformed::no(expr)),
    };
    let calls = aggregate
        .aggr_expr
        .iter()
        .map(|it| Ok(names.save(it).restore(it.clone().transform_down(&mut lift)?.data)));
    let calls = calls.collect::<Result<Vec<_>>>()?;
    if lifted.is_empty() {
        return Ok(Transformed::no(plan));
    }
    let input = LogicalPlanBuilder::from(Arc::clone(&aggregate.input))
        .project(columns(&aggregate.input).chain(lifted))?;
    input.aggregate(aggregate.group_expr.clone(), calls)?.build().map(Transformed::yes)
}

/// Puts the columns of a join's `USING` first, and only once. Each keeps the table of the side that always has it.
pub(super) fn merge_common_columns(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Join(join @ Join { filter: None, .. }) = plan else {
        return Err(unsupported("USING on columns of this type"));
    };
    let merged = |(left, right): &(Expr, Expr)| match (join.join_type, left) {
        (JoinType::Right, _) => right.clone(),
        (JoinType::Full, Expr::Column(column)) => datafusion_functions::core::coalesce()
            .call(vec![left.clone(), right.clone()])
            .alias_qualified(Some(MERGED), &column.name),
        _ => left.clone(),
    };
    let others = join.schema.columns().into_iter().map(Expr::Column);
    let others =
        others.filter(|column| !join.on.iter().any(|it| it.0 == *column || it.1 == *column));
    let columns = Vec::from_iter(join.on.iter().map(merged).chain(others));
    let plain = LogicalPlan::Join(Join { join_constraint: JoinConstraint::On, ..join });
    LogicalPlanBuilder::from(plain).project(columns)?.build()
}

/// `INTERSECT ALL` and `EXCEPT ALL`, which DataFusion makes joins that count nothing.
fn count_duplicates(join: &Join) -> Result<LogicalPlan> {
    let keys = || (0..join.left.schema().fields().len()).map(|nth| format!("${nth}"));
    let tagged = |side: &Arc<LogicalPlan>, is_left: bool| {
        let tags = [("$left", is_left), ("$right", !is_left)]
            .map(|(name, is_own)| lit(i64::from(is_own)).alias(name));
        LogicalPlanBuilder::from(Arc::clone(side))
            .project(columns(side).zip(keys()).map(|(it, name)| it.alias(name)).chain(tags))
    };
    let sum = aggregate("sum").expect("it is declared");
    let sums = ["$left", "$right"]
        .map(|name| sum.call(vec![col(Column::from_name(name))]).alias(format!("{name}s")));
    let key_columns = || keys().map(|it| col(Column::from_name(it)));
    let counted = tagged(&join.left, true)?
        .union(tagged(&join.right, false)?.build()?)?
        .aggregate(key_columns(), sums)?
        .build()?;
    let [left, right] = ["$lefts", "$rights"].map(|it| col(Column::from_name(it)));
    let times = if join.join_type == JoinType::LeftSemi {
        when(left.clone().lt(right.clone()), left).otherwise(right)?
    } else {
        left - right
    };
    let named = key_columns()
        .zip(join.schema.columns())
        .map(|(it, column)| it.alias_qualified(column.relation, column.name));
    LogicalPlanBuilder::from(Extend::plan(
        counted,
        Extension::Repeat,
        vec![times],
        (None, Vec::new()),
    )?)
    .project(named)?
    .build()
}

/// The join that it becomes would repeat a row for each of the subquery's.
fn guard_scalar_subquery(expr: Expr) -> Result<Transformed<Expr>> {
    match expr {
        Expr::ScalarSubquery(inner)
            if inner.outer_ref_columns.is_empty()
                && inner.subquery.max_rows().is_none_or(|it| it > 1) =>
        {
            let value = aggregate("single_value")
                .expect("it is declared")
                .call(columns(&inner.subquery).collect());
            let single = LogicalPlanBuilder::from(inner.subquery)
                .aggregate(None::<Expr>, [value])?
                .build()?;
            Ok(Transformed::yes(Expr::ScalarSubquery(Subquery {
                subquery: Arc::new(single),
                ..inner
            })))
        }
        expr => Ok(Transformed::no(expr)),
    }
}

/// DataFusion compares a string with a decimal by rounding it to that one's scale. Casts that users write are calls.
pub(super) fn refuse_rounded_strings(plan: &LogicalPlan) -> Result<()> {
    let checked = plan.apply_with_subqueries(|plan| {
        let schema = datafusion_expr::utils::merge_schema(&plan.inputs());
        let rounds = |it: &Expr| {
            Ok(matches!(it, Expr::Cast(cast) if cast.field.data_type().is_decimal()
                && cast.expr.get_type(&schema).is_ok_and(|it| it.is_string())))
        };
        plan.apply_expressions(|expr| match expr.exists(rounds)? {
            true => Err(invalid("a STRING cannot be compared with a DECIMAL\nhelp: add a CAST")),
            false => Ok(TreeNodeRecursion::Continue),
        })
    });
    checked.map(drop)
}

pub(super) fn after_optimizing(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mended = plan.transform_up(|plan| match plan {
        LogicalPlan::Join(join) if join.null_aware => three_valued_in(join).map(Transformed::yes),
        // A Top-N is a filter straight on its window.
        LogicalPlan::Filter(ref filter)
            if let LogicalPlan::Projection(pruning) = &*filter.input
                && matches!(*pruning.input, LogicalPlan::Window(_))
                && pruning.expr.iter().all(|it| it.try_as_col().is_some()) =>
        {
            let window = LogicalPlanBuilder::from(Arc::clone(&pruning.input));
            let filtered = window.filter(filter.predicate.clone())?;
            filtered.project(pruning.expr.clone())?.build().map(Transformed::yes)
        }
        plan => Ok(Transformed::no(plan)),
    });
    Ok(mended?.data)
}

/// `IN` is true of a row that has an equal, and otherwise unknown if either value is null. The second join needs
/// only to know whether there are values and nulls, so neither compares all pairs.
fn three_valued_in(join: Join) -> Result<LogicalPlan> {
    let ([(left, right), correlated @ ..], JoinType::LeftAnti | JoinType::LeftMark, 1) =
        (&join.on[..], join.join_type, join.null_aware_value_keys)
    else {
        return Err(unsupported("this form of an IN subquery"));
    };
    let unequal = Arc::new(LogicalPlan::Join(Join { null_aware: false, ..join.clone() }));
    let (mut others, mut on, mut is_null) =
        (Arc::clone(&join.right), correlated.to_vec(), right.clone().is_null());
    if join.filter.is_none() {
        let keys = on
            .iter()
            .map(|it| it.1.clone())
            .chain([is_null])
            .enumerate()
            .map(|(nth, it)| it.alias(format!("$key{nth}")));
        let summary = LogicalPlanBuilder::from(others).project(keys)?.build()?;
        others = Arc::new(
            LogicalPlanBuilder::from(summary.clone())
                .aggregate(columns(&summary), None::<Expr>)?
                .alias("$summary")?
                .build()?,
        );
        on.iter_mut().zip(columns(&others)).for_each(|(pair, column)| pair.1 = column);
        is_null = columns(&others).last().expect("it was added");
    }
    let filter = join.filter.iter().cloned().fold(left.clone().is_null().or(is_null), Expr::and);
    let second = |left| {
        Join::try_new(
            left,
            others,
            on,
            Some(filter),
            join.join_type,
            join.join_constraint,
            join.null_equality,
            false,
        )
        .map(LogicalPlan::Join)
    };
    if join.join_type == JoinType::LeftAnti {
        return second(unequal);
    }
    let mark = |plan: &LogicalPlan| plan.schema().columns().pop().expect("the join adds it");
    let (name, first) = (mark(&unequal), LogicalPlanBuilder::from(unequal));
    let second = second(
        first
            .project(columns(&join.left).chain([col(name.clone()).alias("$equal")]))?
            .build()?
            .into(),
    )?;
    let is_in = when(col(Column::from_name("$equal")), lit(true))
        .when(col(mark(&second)), lit(ScalarValue::Boolean(None)))
        .otherwise(lit(false))?;
    LogicalPlanBuilder::from(second)
        .project(columns(&join.left).chain([is_in.alias_qualified(name.relation, name.name)]))?
        .build()
}
