//! Turns a parsed query into one that DataFusion plans with Flink's meaning.
//!
//! Operators and special forms become calls of nutkin's functions, columns get Flink's names, and what
//! DataFusion would silently drop is refused.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion_common::DataFusionError;
use datafusion_sql::sqlparser::ast::*;
use datafusion_sql::sqlparser::tokenizer::{Location, Span};

use super::dialect::all_of;
use super::{TABLE_ARGUMENT, function, text};
use crate::error::{Result, at, invalid, unknown, unsupported};
use crate::functions::Functions;
use crate::planning::{AGGREGATES, WINDOW_FUNCTIONS};

/// Calls that are a part of the syntax of windows.
const WINDOW_WORDS: [&str; 6] =
    [TABLE_ARGUMENT, "DESCRIPTOR", "TUMBLE", "HOP", "CUMULATE", "SESSION"];

const FRAME_UNIT: &str = "nanoseconds";

pub(crate) fn rewrite(syntax: &mut impl VisitMut, functions: &Functions) -> Result<()> {
    syntax
        .visit(&mut Rewriter { functions, place: Span::empty() })
        .break_value()
        .map_or(Ok(()), Err)
}

/// A scalar function's name carries its place through the planner, which tells a function nothing else.
pub(crate) fn split_place(name: &str) -> Option<(&str, Location)> {
    let (name, place) = name.rsplit_once('@')?;
    let (line, column) = place.split_once(':')?;
    Some((name, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

/// The plain arguments of a call.
pub(crate) fn arguments(args: &[FunctionArg]) -> impl Iterator<Item = (Option<&Ident>, &Expr)> {
    args.iter().filter_map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some((None, expr)),
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => {
            Some((Some(name), expr))
        }
        _ => None,
    })
}

struct Rewriter<'a> {
    functions: &'a Functions,
    /// Of the last name or value. sqlparser keeps none for operators.
    place: Span,
}

fn flow(result: Result<()>) -> ControlFlow<DataFusionError> {
    result.map_or_else(Break, Continue)
}

impl VisitorMut for Rewriter<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        if let Some(Distinct::On(_)) = select.distinct {
            return Break(at(select.select_token.0.span.start, unsupported("DISTINCT ON")));
        }
        let has_star = select.projection.iter().any(|it| matches!(it, SelectItem::Wildcard(_)));
        flow(select.from.iter().try_for_each(|it| check_using(it, has_star)))?;
        name_columns(&mut select.projection);
        attach_unnests(&mut select.from);
        for NamedWindowDefinition(_, window) in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = window {
                flow(spell_out_frame(window))?;
            }
        }
        flow(group_windows(select))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        match expr {
            Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), .. }) => {
                flow(spell_out_frame(window))
            }
            _ => Continue(()),
        }
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        for item in &mut select.projection {
            if let SelectItem::ExprWithAlias { expr, .. } = item {
                self.type_literal(expr);
            }
        }
        Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        // DataFusion takes `FETCH` only as `LIMIT`.
        if let Some(fetch) = query.fetch.take_if(|it| !it.with_ties && !it.percent) {
            let offset = match query.limit_clause.take() {
                Some(LimitClause::LimitOffset { offset, .. }) => offset,
                _ => None,
            };
            let limit =
                fetch.quantity.or_else(|| Some(Expr::value(Value::Number("1".into(), false))));
            query.limit_clause =
                Some(LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
        }
        self.rewrite_values(&mut query.body);
        Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<DataFusionError> {
        let what = match factor {
            TableFactor::Table { version: Some(_), .. } => "FOR SYSTEM_TIME AS OF",
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => "TABLESAMPLE",
            TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => "a table's WITH",
            TableFactor::MatchRecognize { .. } => "MATCH_RECOGNIZE",
            TableFactor::Function { .. } => "LATERAL TABLE",
            _ => return Continue(()),
        };
        Break(at(factor.span().start, unsupported(what)))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        if let Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) = expr {
            self.place = Some(expr.span()).filter(|it| *it != Span::empty()).unwrap_or(self.place);
        }
        flow(
            self.lower(std::mem::replace(expr, Expr::value(Value::Null)))
                .map(|lowered| *expr = lowered)
                .map_err(|it| at(self.place.start, it)),
        )
    }
}

impl Rewriter<'_> {
    fn call(&self, name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
        function(
            &format!("{name}@{}:{}", self.place.start.line, self.place.start.column),
            self.place,
            args,
        )
    }

    /// Elsewhere the function that takes a literal gives it its type.
    fn type_literal(&self, expr: &mut Expr) {
        if let Expr::Value(_) | Expr::Nested(_) = expr {
            *expr = self.call("$LITERAL", [std::mem::replace(expr, Expr::value(Value::Null))]);
        }
    }

    /// Makes `VALUES` a call for the relation planner, because DataFusion would choose other types.
    fn rewrite_values(&self, body: &mut SetExpr) {
        match body {
            SetExpr::SetOperation { left, right, .. } => {
                [left, right].into_iter().for_each(|it| self.rewrite_values(it))
            }
            SetExpr::Values(values) => {
                let rows = values.rows.drain(..).map(|row| Expr::Tuple(row.content));
                let (mut query, expr) = (
                    all_of(&Ident::new("t").into()).expect("it is valid"),
                    function("$VALUES", self.place, rows),
                );
                if let SetExpr::Select(select) = &mut *query.body {
                    select.from[0].relation = TableFactor::TableFunction { expr, alias: None };
                }
                *body = *query.body;
            }
            _ => {}
        }
    }

    fn lower(&mut self, expr: Expr) -> Result<Expr> {
        use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus, StringConcat};
        let not = |negated, expr| {
            if negated {
                Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(expr) }
            } else {
                expr
            }
        };
        let present = |args: Vec<Option<Box<Expr>>>| args.into_iter().flatten().map(|it| *it);
        let rounded = |field| match field {
            CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => None,
            CeilFloorKind::DateTimeField(unit) => Some(text(unit)),
            CeilFloorKind::Scale(digits) => Some(Expr::Value(digits)),
        };
        Ok(match expr {
            Expr::Function(call) => return self.resolve(call),
            Expr::Identifier(name) if is_clock(&name) => self.call(&name.value.to_uppercase(), []),
            Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. })
                if digits.contains(['e', 'E']) && !digits.ends_with(FRAME_UNIT) =>
            {
                self.call("$CAST", [text(digits), text("DOUBLE")])
            }
            Expr::Value(ValueWithSpan { value: Value::UnicodeStringLiteral(string), .. }) => {
                text(string)
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match *expr {
                Expr::Value(ValueWithSpan { value: Value::Number(digits, long), span })
                    if !digits.starts_with('-') =>
                {
                    Expr::Value(Value::Number(format!("-{digits}"), long).with_span(span))
                }
                expr => self.call("$-", [expr]),
            },
            Expr::BinaryOp {
                left,
                op: op @ (Plus | Minus | Multiply | Divide | Modulo | StringConcat),
                right,
            } => self.call(&format!("${op}"), [*left, *right]),
            Expr::Case { operand, conditions, else_result, .. } => {
                let test = |right| match &operand {
                    Some(left) => Expr::BinaryOp {
                        left: left.clone(),
                        op: BinaryOperator::Eq,
                        right: Box::new(right),
                    },
                    None => right,
                };
                let branches =
                    conditions.into_iter().flat_map(|it| [test(it.condition), it.result]);
                self.call(
                    "$CASE",
                    branches.chain([else_result.map_or(Expr::value(Value::Null), |it| *it)]),
                )
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char } => not(
                negated,
                self.call("$LIKE", present(vec![Some(expr), Some(pattern), escape_char])),
            ),
            Expr::IsJson { expr, kind, unique_keys: None, negated } => not(
                negated,
                self.call(
                    "$IS_JSON",
                    [*expr, text(kind.map_or(String::new(), |it| it.to_string()))],
                ),
            ),
            Expr::Extract { field, expr, .. } => {
                self.call("$EXTRACT", [text(field.to_string().to_uppercase()), *expr])
            }
            Expr::Floor { expr, field } => {
                self.call("FLOOR", [*expr].into_iter().chain(rounded(field)))
            }
            Expr::Ceil { expr, field } => {
                self.call("CEIL", [*expr].into_iter().chain(rounded(field)))
            }
            Expr::Position { expr, r#in } => self.call("$POSITION", [*expr, *r#in]),
            Expr::Substring { expr, substring_from: from @ Some(_), substring_for, .. } => {
                self.call("SUBSTRING", present(vec![Some(expr), from, substring_for]))
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => self.call(
                "$OVERLAY",
                present(vec![Some(expr), Some(overlay_what), Some(overlay_from), overlay_for]),
            ),
            Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    Some(TrimWhereField::Both) | None => "BTRIM",
                };
                self.call(name, present(vec![Some(expr), trim_what]))
            }
            Expr::CompoundFieldAccess { root, access_chain } => {
                return self.access(*root, access_chain);
            }
            Expr::InSubquery { expr, .. } if matches!(*expr, Expr::Tuple(_)) => {
                return Err(unsupported("IN with several columns"));
            }
            Expr::SimilarTo { .. } => return Err(unsupported("SIMILAR TO")),
            Expr::Cast { .. }
            | Expr::Convert { .. }
            | Expr::TypedString(_)
            | Expr::Interval(_)
            | Expr::AtTimeZone { .. }
            | Expr::Array(_)
            | Expr::Collate { .. } => {
                return Err(unsupported(format_args!("the form of `{expr}`")));
            }
            expr => expr,
        })
    }

    fn access(&self, mut whole: Expr, chain: Vec<AccessExpr>) -> Result<Expr> {
        for step in chain {
            whole = match (whole, step) {
                (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) => {
                    Expr::CompoundIdentifier(vec![first, name])
                }
                (Expr::CompoundIdentifier(names), AccessExpr::Dot(Expr::Identifier(name))) => {
                    Expr::CompoundIdentifier([names, vec![name]].concat())
                }
                (whole, AccessExpr::Dot(Expr::Identifier(name))) => {
                    self.call("$ITEM", [whole, text(name.value)])
                }
                (whole, AccessExpr::Subscript(Subscript::Index { index })) => {
                    self.call("$ITEM", [whole, index])
                }
                (_, step) => return Err(unsupported(format_args!("`{step}`"))),
            };
        }
        Ok(whole)
    }

    fn resolve(&mut self, mut call: Function) -> Result<Expr> {
        let [ObjectNamePart::Identifier(ident)] = &mut call.name.0[..] else {
            return Err(unknown::<&str>("function", &call.name.to_string(), []));
        };
        let name = ident.value.to_uppercase();
        self.place = ident.span;
        let known = || AGGREGATES.iter().chain(&WINDOW_FUNCTIONS).copied();
        if self.functions.0.contains_key(&name) {
            let has_clauses = matches!(&call.args, FunctionArguments::List(it) if it.duplicate_treatment.is_some() || !it.clauses.is_empty());
            if has_clauses || call.over.is_some() || call.filter.is_some() {
                return Err(invalid(format_args!(
                    "`{name}` is no aggregate, and takes no DISTINCT, FILTER, OVER or other clause"
                )));
            }
            *ident = Ident::with_span(
                ident.span,
                format!("{name}@{}:{}", ident.span.start.line, ident.span.start.column),
            );
        } else if known().any(|it| it == name) {
            let own = if name == "GROUPING_ID" { "GROUPING" } else { &name };
            *ident = Ident::with_span(ident.span, own.to_lowercase());
            if let FunctionArguments::List(list) = &mut call.args {
                for arg in &mut list.args {
                    if let FunctionArg::Unnamed(star @ FunctionArgExpr::Wildcard) = arg
                        && name == "COUNT"
                        && call.over.is_some()
                    {
                        *star = FunctionArgExpr::Expr(Expr::value(Value::Boolean(true)));
                    }
                    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = arg {
                        self.type_literal(expr);
                    }
                }
            }
        } else if !WINDOW_WORDS.contains(&&*name) {
            let scalar =
                self.functions.0.keys().map(String::as_str).filter(|it| !it.starts_with('$'));
            return Err(unknown("function", &ident.value, scalar.chain(known())));
        }
        Ok(Expr::Function(call))
    }
}

/// Whether it is a function that needs no parentheses.
fn is_clock(name: &Ident) -> bool {
    const CLOCKS: [&str; 5] =
        ["CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"];
    name.quote_style.is_none() && CLOCKS.iter().any(|it| it.eq_ignore_ascii_case(&name.value))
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

/// DataFusion neither merges the two sides' common columns nor puts them first.
fn check_using(table: &TableWithJoins, has_star: bool) -> Result<()> {
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    for factor in table.joins.iter().map(|it| &it.relation).chain([&table.relation]) {
        if let TableFactor::NestedJoin { table_with_joins, .. } = factor {
            check_using(table_with_joins, has_star)?;
        }
    }
    let would_differ = table.joins.iter().find(|join| {
        let on = match &join.join_operator {
            Right(on) | RightOuter(on) | FullOuter(on) => on,
            Join(on) | Inner(on) | Left(on) | LeftOuter(on) if has_star => on,
            _ => return false,
        };
        matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural)
    });
    would_differ.map_or(Ok(()), |it| {
        let what = "USING or NATURAL, with `SELECT *` or in a RIGHT or FULL JOIN,";
        Err(at(it.relation.span().start, unsupported(what)))
    })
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
    let (mut input, alias) = (
        all_of(&Ident::new("t").into())?,
        match &*relation {
            TableFactor::Table { alias: None, name, .. } => {
                name.0.last().and_then(|it| it.as_ident()).map(|it| TableAlias {
                    explicit: true,
                    name: it.clone(),
                    columns: Vec::new(),
                    at: None,
                })
            }
            TableFactor::Table { alias, .. } | TableFactor::Derived { alias, .. }
                if joins.is_empty() =>
            {
                alias.clone()
            }
            _ => return Err(at(span.start, unsupported("a group window over a join"))),
        },
    );
    if let SetExpr::Select(inner) = &mut *input.body {
        (inner.from[0].relation, inner.selection) = (relation.clone(), select.selection.take());
    }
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

/// DataFusion takes no call for the bound of a frame, and reads a number's text by the type that is sorted.
fn spell_out_frame(window: &mut WindowSpec) -> Result<()> {
    for bound in window
        .window_frame
        .iter_mut()
        .flat_map(|it| [Some(&mut it.start_bound), it.end_bound.as_mut()])
        .flatten()
    {
        if let WindowFrameBound::Preceding(Some(offset)) | WindowFrameBound::Following(Some(offset)) =
            bound
            && let Expr::Function(Function { args: FunctionArguments::List(list), .. }) = &**offset
            && let [Some(value), Some(first), Some(last)] =
                &Vec::from_iter(arguments(&list.args).map(|it| match it.1 {
                    Expr::Value(it) => it.clone().into_string(),
                    _ => None,
                }))[..]
        {
            let span = crate::functions::interval(value, first, last)?;
            if span.months != 0 {
                return Err(unsupported("a frame of months or years"));
            }
            **offset =
                Expr::value(Value::Number(format!("{} {FRAME_UNIT}", span.nanoseconds), false));
        }
    }
    Ok(())
}
