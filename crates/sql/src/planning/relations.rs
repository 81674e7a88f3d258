//! Plans window table functions, `UNNEST`, `VALUES` and joins with `USING`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Values};
use datafusion_sql::sqlparser::ast::{
    self, FunctionArg, FunctionArguments, JoinConstraint, JoinOperator, Spanned, TableFactor,
};
use itertools::Itertools;

use super::rewrites::merge_common_columns;
use super::{Extend, Extension, Window};
use crate::error::{Result, at, invalid, unknown, unsupported};
use crate::functions::Arg;
use crate::syntax::{MERGED, TABLE_ARGUMENT, arguments};
use crate::values::{MILLIS, common_type, type_name};

/// The most windows that one row may be in.
const MAX_WINDOWS: i64 = 1_000_000;

type Context<'a> = &'a mut dyn RelationPlannerContext;

#[derive(Debug)]
pub(super) struct Relations;

impl RelationPlanner for Relations {
    fn plan_relation(&self, relation: TableFactor, context: Context) -> Result<RelationPlanning> {
        let call = |name: &ast::ObjectName, args: &[FunctionArg], context: Context| match &*name
            .to_string()
            .to_uppercase()
        {
            "$VALUES" => values(args, context),
            kind => window(kind, args, context).map_err(|error| at(name.span().start, error)),
        };
        let (plan, alias) = match relation {
            TableFactor::Table { name, args: Some(args), alias, .. } => {
                (call(&name, &args.args, context)?, alias)
            }
            TableFactor::TableFunction {
                expr:
                    ast::Expr::Function(ast::Function {
                        name, args: FunctionArguments::List(list), ..
                    }),
                alias,
            } => (call(&name, &list.args, context)?, alias),
            TableFactor::UNNEST { .. } => {
                (unnest(LogicalPlanBuilder::empty(true).build()?, relation, false, context)?, None)
            }
            TableFactor::NestedJoin { table_with_joins, alias: Some(alias) }
                if alias.name.value == MERGED =>
            {
                (
                    merge_common_columns(
                        context.plan(TableFactor::NestedJoin { table_with_joins, alias: None })?,
                    )?,
                    None,
                )
            }
            TableFactor::NestedJoin { mut table_with_joins, alias }
                if matches!(
                    table_with_joins.joins.last(),
                    Some(ast::Join { relation: TableFactor::UNNEST { .. }, .. })
                ) =>
            {
                let ast::Join { relation, join_operator, .. } =
                    table_with_joins.joins.pop().expect("it has one");
                let is_true = |it: &ast::Expr| matches!(it, ast::Expr::Value(it) if it.value == ast::Value::Boolean(true));
                let is_outer = match &join_operator {
                    JoinOperator::CrossJoin(_) => false,
                    JoinOperator::Join(JoinConstraint::On(on))
                    | JoinOperator::Inner(JoinConstraint::On(on))
                        if is_true(on) =>
                    {
                        false
                    }
                    JoinOperator::Left(JoinConstraint::On(on))
                    | JoinOperator::LeftOuter(JoinConstraint::On(on))
                        if is_true(on) =>
                    {
                        true
                    }
                    _ => {
                        return Err(at(
                            relation.span().start,
                            unsupported(
                                "a join with UNNEST other than CROSS JOIN or LEFT JOIN .. ON TRUE",
                            ),
                        ));
                    }
                };
                let input =
                    context.plan(TableFactor::NestedJoin { table_with_joins, alias: None })?;
                (unnest(input, relation, is_outer, context)?, alias)
            }
            other => return Ok(RelationPlanning::Original(Box::new(other))),
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation { plan, alias })))
    }
}

fn typed(expr: &ast::Expr, schema: &DFSchema, context: Context) -> Result<Arg> {
    Arg::new(context.sql_to_expr(expr.clone(), schema)?, schema)
}

/// The arguments of `expr`, if it is a call of `name`.
fn inside<'a>(expr: &'a ast::Expr, name: &str) -> Option<Vec<&'a ast::Expr>> {
    let ast::Expr::Function(ast::Function {
        name: own, args: FunctionArguments::List(list), ..
    }) = expr
    else {
        return None;
    };
    own.to_string()
        .eq_ignore_ascii_case(name)
        .then(|| arguments(&list.args).map(|it| it.1).collect())
}

fn window(kind: &str, args: &[FunctionArg], context: Context) -> Result<LogicalPlan> {
    let parameters: &[&str] = match kind {
        "TUMBLE" => &["DATA", "TIMECOL", "SIZE", "OFFSET"],
        "HOP" => &["DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"],
        "CUMULATE" => &["DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"],
        "SESSION" => &["DATA", "TIMECOL", "GAP"],
        _ => return Err(unknown("table function", kind, ["TUMBLE", "HOP", "CUMULATE", "SESSION"])),
    };
    let usage = || {
        invalid(format_args!(
            "{kind} takes (TABLE t, DESCRIPTOR(column), {})",
            parameters[2..].join(", ").to_lowercase().replace(", offset", " [, offset]")
        ))
    };
    let mut given = vec![None; parameters.len()];
    for (position, (name, value)) in arguments(args).enumerate() {
        let position = name.map_or(Some(position), |name| {
            parameters.iter().position(|it| it.eq_ignore_ascii_case(&name.value))
        });
        *position.and_then(|it| given.get_mut(it)).ok_or_else(usage)? = Some(value);
    }
    let table =
        given[0].and_then(|it| inside(it, TABLE_ARGUMENT).or(Some(vec![it]))).ok_or_else(usage)?;
    let ([ast::Expr::Subquery(query), keys @ ..], Some([time])) = (
        &table[..],
        given[1]
            .and_then(|it| inside(it, "DESCRIPTOR"))
            .as_deref()
            .and_then(|it| <[_; 1]>::try_from(it).ok()),
    ) else {
        return Err(usage());
    };
    let input = context.plan(TableFactor::Derived {
        lateral: false,
        subquery: query.clone(),
        alias: None,
        sample: None,
    })?;
    let exprs: Vec<_> = [&time]
        .into_iter()
        .chain(keys)
        .map(|it| typed(it, input.schema(), context))
        .try_collect()?;
    if !matches!(exprs[0].data_type, DataType::Timestamp(..)) {
        return Err(invalid(format_args!(
            "a window needs a TIMESTAMP, and `{time}` is a {}",
            type_name(&exprs[0].data_type)
        )));
    }
    let mut millis = |position: usize| match given
        .get(position)
        .copied()
        .flatten()
        .map(|it| typed(it, input.schema(), context))
        .transpose()?
    {
        None if parameters.get(position).is_none_or(|it| *it == "OFFSET") => Ok(0),
        Some(Arg {
            expr: Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(span)), _), ..
        }) if span.months == 0
            && span.nanoseconds % 1_000_000 == 0
            && (span.nanoseconds > 0 || parameters[position] == "OFFSET") =>
        {
            Ok(span.nanoseconds / 1_000_000)
        }
        _ => Err(invalid(format_args!(
            "the {} of {kind} must be a constant interval of days or less, in whole milliseconds",
            parameters[position].to_lowercase()
        ))),
    };
    let window = match (kind, millis(2)?, millis(3)?, millis(4)?) {
        ("TUMBLE", size, offset, _) => Window::Hop { size, slide: size, offset },
        ("SESSION", gap, ..) => Window::Session { gap },
        (_, step, size, _) if size / step > MAX_WINDOWS => {
            return Err(invalid(format_args!(
                "a row would be in more than the limit of {MAX_WINDOWS} windows"
            )));
        }
        ("HOP", slide, size, offset) => Window::Hop { size, slide, offset },
        (_, step, size, offset) if size % step == 0 => Window::Cumulate { size, step, offset },
        _ => return Err(invalid("the size of CUMULATE must be a multiple of its step")),
    };
    if !keys.is_empty() && kind != "SESSION" {
        return Err(unsupported(format_args!("PARTITION BY in {kind}")));
    }
    let added = ["window_start", "window_end", "window_time"]
        .map(|it| Arc::new(Field::new(it, MILLIS, true)));
    Extend::plan(
        input,
        Extension::Window(window),
        exprs.into_iter().map(|it| it.expr).collect(),
        (None, added.into()),
    )
}

fn unnest(
    input: LogicalPlan,
    relation: TableFactor,
    is_outer: bool,
    context: Context,
) -> Result<LogicalPlan> {
    let refuse = |problem| Err(at(relation.span().start, problem));
    let TableFactor::UNNEST { alias, array_exprs, with_offset: false, with_ordinality, .. } =
        &relation
    else {
        return refuse(unsupported("WITH OFFSET"));
    };
    let [expr] = &array_exprs[..] else { return refuse(unsupported("UNNEST of several arrays")) };
    let Arg { expr, data_type } = typed(expr, input.schema(), context)?;
    let (DataType::List(item) | DataType::Map(item, _)) = &data_type else {
        return refuse(invalid(format_args!(
            "UNNEST needs an ARRAY or a MAP, and not {}",
            type_name(&data_type)
        )));
    };
    let mut columns = match item.data_type() {
        DataType::Struct(fields) => {
            Vec::from_iter(fields.iter().map(|it| (it.name().clone(), it.data_type().clone())))
        }
        other => {
            vec![(alias.as_ref().map_or("EXPR$0", |it| &it.name.value).to_owned(), other.clone())]
        }
    };
    columns.extend(with_ordinality.then(|| ("ORDINALITY".to_owned(), DataType::Int32)));
    let names = alias.as_ref().map_or(&[][..], |it| &it.columns);
    if ![0, columns.len()].contains(&names.len()) {
        return refuse(invalid(format_args!(
            "UNNEST gives {} columns here, and {} are named",
            columns.len(),
            names.len()
        )));
    }
    columns.iter_mut().zip(names).for_each(|(column, name)| column.0.clone_from(&name.name.value));
    let added = columns
        .into_iter()
        .map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)))
        .collect();
    let qualifier =
        alias.as_ref().map(|it| datafusion_common::TableReference::bare(&*it.name.value));
    Extend::plan(
        input,
        Extension::Unnest { is_outer, is_numbered: *with_ordinality },
        vec![expr],
        (qualifier, added),
    )
}

fn values(rows: &[FunctionArg], context: Context) -> Result<LogicalPlan> {
    let (mut typed_rows, mut types) = (Vec::new(), Vec::new());
    for (_, row) in arguments(rows) {
        let ast::Expr::Tuple(cells) = row else { unreachable!("the rewrite makes tuples") };
        let cells: Vec<_> =
            cells.iter().map(|it| typed(it, &DFSchema::empty(), context)).try_collect()?;
        if typed_rows.is_empty() {
            types = vec![DataType::Null; cells.len()];
        } else if cells.len() != types.len() {
            return Err(at(row.span().start, invalid("the rows of VALUES differ in length")));
        }
        types = types
            .iter()
            .zip(&cells)
            .map(|(common, it)| common_type(common, &it.data_type))
            .try_collect()?;
        typed_rows.push(cells);
    }
    let values = typed_rows
        .iter()
        .map(|row| row.iter().zip(&types).map(|(cell, to)| cell.to(to)).try_collect())
        .try_collect()?;
    let fields =
        types.into_iter().enumerate().map(|(nth, it)| Field::new(format!("EXPR${nth}"), it, true));
    Ok(LogicalPlan::Values(Values {
        schema: Arc::new(DFSchema::from_unqualified_fields(
            fields.collect(),
            std::collections::HashMap::<String, String>::new(),
        )?),
        values,
    }))
}
