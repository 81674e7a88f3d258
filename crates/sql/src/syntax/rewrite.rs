//! Turns a parsed query into one that DataFusion plans with Flink's meaning.
//!
//! Operators and special forms become calls of nutkin's functions, columns get Flink's names, and what
//! DataFusion would silently drop is refused.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion_common::DataFusionError;
use datafusion_sql::sqlparser::ast::*;
use datafusion_sql::sqlparser::tokenizer::{Location, Span};

use super::select::{rewrite_select, select_from};
use super::using::mark_merges;
use super::{TABLE_ARGUMENT, function, text};
use crate::error::{Result, at, invalid, unknown, unsupported};
use crate::functions::Functions;
use crate::planning::{AGGREGATES, WINDOW_FUNCTIONS};

/// Calls that are a part of the syntax of windows.
const WINDOW_WORDS: [&str; 6] =
    [TABLE_ARGUMENT, "DESCRIPTOR", "TUMBLE", "HOP", "CUMULATE", "SESSION"];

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

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<DataFusionError> {
        flow(mark_merges(&mut query.body, &query.order_by))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        flow(rewrite_select(select))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        for NamedWindowDefinition(_, window) in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = window {
                flow(spell_out_frame(window))?;
            }
        }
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
            TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => "PIVOT or UNPIVOT",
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
        if let Expr::Tuple(items) = expr {
            *expr = self.call("ROW", std::mem::take(items));
        } else if let Expr::Value(_) | Expr::Nested(_) = expr {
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
                let expr = function("$VALUES", self.place, rows);
                *body = *select_from(TableFactor::TableFunction { expr, alias: None }, None).body;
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
                if digits.contains(['e', 'E']) =>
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
                return Err(unsupported("IN with several columns, under NOT or outside WHERE,"));
            }
            Expr::BinaryOp { op: BinaryOperator::Overlaps, .. } => {
                return Err(unsupported("OVERLAPS"));
            }
            Expr::SimilarTo { negated, expr, pattern, escape_char } => not(
                negated,
                self.call("$SIMILAR", present(vec![Some(expr), Some(pattern), escape_char])),
            ),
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
        if let Some(WindowType::WindowSpec(window)) = &mut call.over {
            spell_out_frame(window)?;
        }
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
            let own = match &*name {
                "GROUPING_ID" => "GROUPING",
                "COLLECT" => "ARRAY_AGG",
                name => name,
            };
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
        Ok(if name == "COLLECT" {
            self.call("$MULTISET", [Expr::Function(call)])
        } else {
            Expr::Function(call)
        })
    }
}

/// Whether it is a function that needs no parentheses.
pub(super) fn is_clock(name: &Ident) -> bool {
    const CLOCKS: [&str; 5] =
        ["CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"];
    name.quote_style.is_none() && CLOCKS.iter().any(|it| it.eq_ignore_ascii_case(&name.value))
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
                Expr::value(Value::Number(format!("{} nanoseconds", span.nanoseconds), false));
        }
    }
    Ok(())
}
