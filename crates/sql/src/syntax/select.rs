//! Rewrites the columns, the joins and the groups of a `SELECT`.

use std::ops::ControlFlow::Continue;

use datafusion_sql::sqlparser::ast::*;

use super::dialect::all_of;
use super::rewrite::is_clock;
use super::{TABLE_ARGUMENT, arguments, function};
use crate::error::{Result, at, unsupported};

pub(super) fn rewrite_select(select: &mut Select) -> Result<()> {
    if let Some(Distinct::On(_)) = select.distinct {
        return Err(at(select.select_token.0.span.start, unsupported("DISTINCT ON")));
    }
    name_columns(&mut select.projection);
    attach_unnests(&mut select.from);
    select.selection.iter_mut().for_each(match_rows);
    group_windows(select)
}

/// An unnamed column is `EXPR$` and its position, and a name that is taken gets a number.
fn name_columns(items: &mut [SelectItem]) {
    let mut taken = std::collections::HashSet::new();
    for (position, item) in items.iter_mut().enumerate() {
        let (expr, name) = match &*item {
            SelectItem::UnnamedExpr(Expr::Identifier(name))
                if !is_clock(name) && taken.insert(name.value.clone()) =>
            {
                continue;
            }
            SelectItem::UnnamedExpr(expr @ Expr::Identifier(name))
            | SelectItem::ExprWithAlias { expr, alias: name } => (expr, name.value.clone()),
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(names)) => {
                (expr, names[names.len() - 1].value.clone())
            }
            SelectItem::UnnamedExpr(expr) => (expr, format!("EXPR${position}")),
            _ => continue,
        };
        let alias = Ident::with_quote('`', crate::planning::unique_name(&name, &mut taken));
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
    }
}

pub(super) fn alias(name: Ident) -> TableAlias {
    TableAlias { explicit: true, name, columns: Vec::new(), at: None }
}

/// Where only a match counts, `(a, b) IN (query)` is an `EXISTS`. DataFusion takes only one column.
fn match_rows(condition: &mut Expr) {
    match condition {
        Expr::Nested(inner) => match_rows(inner),
        Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
            [left, right].into_iter().for_each(|it| match_rows(it))
        }
        Expr::InSubquery { expr, subquery, negated: false }
            if let Expr::Tuple(values) = &**expr =>
        {
            let names = || (0..values.len()).map(|nth| Ident::new(format!("$in{nth}")));
            let columns =
                names().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
            let both = |op, left, right| Expr::BinaryOp {
                left: Box::new(left),
                op,
                right: Box::new(right),
            };
            let equalities = names()
                .zip(values)
                .map(|(name, it)| both(BinaryOperator::Eq, Expr::Identifier(name), it.clone()));
            let matching = select_from(
                TableFactor::Derived {
                    lateral: false,
                    subquery: subquery.clone(),
                    alias: Some(TableAlias { columns, ..alias("$in".into()) }),
                    sample: None,
                },
                equalities.reduce(|all, it| both(BinaryOperator::And, all, it)),
            );
            *condition = Expr::Exists { subquery: matching, negated: false };
        }
        _ => {}
    }
}

/// `SELECT * FROM relation WHERE condition`.
pub(super) fn select_from(relation: TableFactor, condition: Option<Expr>) -> Box<Query> {
    let mut query = all_of(&Ident::new("t").into()).expect("it is valid");
    if let SetExpr::Select(select) = &mut *query.body {
        (select.from[0].relation, select.selection) = (relation, condition);
    }
    query
}

/// sqlparser knows `UNNEST` only in its own dialects, and takes it for a table with arguments.
fn find_unnest(factor: &mut TableFactor) {
    if let TableFactor::Table { name, args: Some(args), alias, with_ordinality, .. } = factor
        && name.to_string().eq_ignore_ascii_case("UNNEST")
    {
        *factor = TableFactor::UNNEST {
            alias: alias.take(),
            array_exprs: arguments(&args.args).map(|it| it.1.clone()).collect(),
            with_offset: false,
            with_offset_alias: None,
            with_ordinality: *with_ordinality,
        };
    }
}

/// Nests each `UNNEST` with all that stands before it, so that the relation planner sees both.
fn attach_unnests(from: &mut Vec<TableWithJoins>) {
    for table in &mut *from {
        table
            .joins
            .iter_mut()
            .map(|it| &mut it.relation)
            .chain([&mut table.relation])
            .for_each(find_unnest);
    }
    let is_unnest = |it: &TableFactor| matches!(it, TableFactor::UNNEST { .. });
    let nested = |it| TableFactor::NestedJoin { table_with_joins: Box::new(it), alias: None };
    if !from
        .iter()
        .any(|it| is_unnest(&it.relation) || it.joins.iter().any(|it| is_unnest(&it.relation)))
    {
        return;
    }
    let mut tables = std::mem::take(from).into_iter();
    let Some(mut all) = tables.next() else { return };
    let crossed = |relation| Join {
        relation,
        global: false,
        join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
    };
    for join in std::mem::take(&mut all.joins)
        .into_iter()
        .chain(tables.flat_map(|it| [crossed(it.relation)].into_iter().chain(it.joins)))
    {
        let ends_nest = is_unnest(&join.relation);
        all.joins.push(join);
        if ends_nest {
            all = TableWithJoins { relation: nested(all), joins: Vec::new() };
        }
    }
    from.push(all);
}

/// Makes the older `GROUP BY TUMBLE(ts, ..)` a table function, and `TUMBLE_START(ts, ..)` and the like its columns.
fn group_windows(select: &mut Select) -> Result<()> {
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return Ok(()) };
    let is_window = |it: &Expr| matches!(it, Expr::Function(it) if ["TUMBLE", "HOP", "SESSION"].contains(&&*it.name.to_string().to_uppercase()));
    let Some(Expr::Function(window)) =
        keys.iter().position(is_window).map(|index| keys.remove(index))
    else {
        return Ok(());
    };
    let (kind, span) = (window.name.to_string().to_uppercase(), window.name.span());
    let (FunctionArguments::List(list), [TableWithJoins { relation, joins }]) =
        (&window.args, &mut select.from[..])
    else {
        return Err(at(span.start, unsupported("a group window over a join")));
    };
    let mut args = arguments(&list.args).map(|it| it.1.clone());
    let alias = match &*relation {
        _ if !joins.is_empty() => {
            return Err(at(span.start, unsupported("a group window over a join")));
        }
        TableFactor::Table { alias: None, name, .. } => {
            name.0.last().and_then(|it| it.as_ident()).cloned().map(alias)
        }
        TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. } => alias.clone(),
        _ => return Err(at(span.start, unsupported("a group window over a join"))),
    };
    let input = select_from(relation.clone(), select.selection.take());
    let table = function(
        TABLE_ARGUMENT,
        span,
        [Expr::Subquery(input)]
            .into_iter()
            .chain(keys.iter().filter(|_| kind == "SESSION").cloned()),
    );
    let time = function("DESCRIPTOR", span, args.next());
    *relation = TableFactor::TableFunction {
        expr: function(&kind, span, [table, time].into_iter().chain(args)),
        alias,
    };
    let columns = [("_START", "window_start"), ("_END", "window_end"), ("_ROWTIME", "window_time")];
    keys.extend(columns.map(|it| Expr::Identifier(it.1.into())));
    _ = visit_expressions_mut(select, |expr| {
        if let Expr::Function(call) = expr
            && let Some((_, column)) = columns
                .iter()
                .find(|it| call.name.to_string().eq_ignore_ascii_case(&format!("{kind}{}", it.0)))
        {
            *expr = Expr::Identifier((*column).into());
        }
        Continue::<()>(())
    });
    Ok(())
}
