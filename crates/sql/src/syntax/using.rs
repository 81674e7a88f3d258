//! `USING` and `NATURAL`. DataFusion neither merges the common columns nor puts them first, so such a join is
//! nested under the alias [`MERGED`], for the relation planner. That hides the columns of the two sides.

use std::ops::ControlFlow::{self, Continue};

use datafusion_sql::sqlparser::ast::*;

use super::select::alias;
use crate::error::{Result, at, unsupported};

pub(crate) const MERGED: &str = "$MERGED";

/// How a query names columns.
#[derive(Default)]
struct Names {
    /// Each table and column, also in subqueries.
    qualified: Vec<(String, String)>,
    /// Those without a table, outside subqueries.
    bare: Vec<String>,
    depth: usize,
}

impl Visitor for Names {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(name) if self.depth == 0 => self.bare.push(name.value.clone()),
            Expr::CompoundIdentifier(names) => {
                self.qualified.push((names[0].value.clone(), names[1].value.clone()))
            }
            _ => {}
        }
        Continue(())
    }
}

pub(super) fn mark_merges(body: &mut SetExpr, order: &Option<OrderBy>) -> Result<()> {
    match body {
        SetExpr::SetOperation { left, right, .. } => {
            mark_merges(left, &None).and_then(|()| mark_merges(right, &None))
        }
        SetExpr::Select(select)
            if select.from.iter().any(|it| {
                !it.joins.is_empty() || matches!(it.relation, TableFactor::NestedJoin { .. })
            }) =>
        {
            let mut names = Names::default();
            _ = select.selection.visit(&mut names);
            let in_condition = std::mem::take(&mut names.bare);
            _ = (Visit::visit(&**select, &mut names), order.visit(&mut names));
            let has_star = select.projection.iter().any(|it| matches!(it, SelectItem::Wildcard(_)));
            let all_of = select.projection.iter().filter_map(|it| match it {
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    _,
                ) => last_part(table),
                _ => None,
            });
            names.qualified.extend(all_of.map(|table| (table, "*".to_owned())));
            let uses = Uses { has_star, qualified: names.qualified, in_condition };
            select.from.iter_mut().try_for_each(|it| uses.mark(it).map(drop))
        }
        _ => Ok(()),
    }
}

fn last_part(name: &ObjectName) -> Option<String> {
    Some(name.0.last()?.as_ident()?.value.clone())
}

struct Uses {
    has_star: bool,
    qualified: Vec<(String, String)>,
    /// The columns without a table in `WHERE`.
    in_condition: Vec<String>,
}

impl Uses {
    /// Gives the names of the tables.
    fn mark(&self, table: &mut TableWithJoins) -> Result<Vec<String>> {
        use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
        let mut tables = self.mark_in(&mut table.relation)?;
        for mut join in std::mem::take(&mut table.joins) {
            let (lefts, place) = (tables.len(), join.relation.span().start);
            tables.extend(self.mark_in(&mut join.relation)?);
            let (constraint, hidden, must_merge) = match &join.join_operator {
                Join(on) | Inner(on) | Left(on) | LeftOuter(on) => {
                    (on, &tables[lefts..], self.has_star)
                }
                Right(on) | RightOuter(on) => (on, &tables[..lefts], true),
                FullOuter(on) => (on, &tables[..], true),
                _ => (&JoinConstraint::None, &[][..], false),
            };
            let is_listed = |name: &String| matches!(constraint, JoinConstraint::Using(all) if all.iter().any(|it| last_part(it).as_ref() == Some(name)));
            // Which columns a natural join has in common is not known yet.
            let may_be_common = |name: &String| {
                name == "*"
                    || is_listed(name)
                    || !must_merge && *constraint == JoinConstraint::Natural
            };
            let merges = match self
                .qualified
                .iter()
                .find(|it| hidden.contains(&it.0) && may_be_common(&it.1))
            {
                _ if !matches!(constraint, JoinConstraint::Using(_) | JoinConstraint::Natural) => {
                    false
                }
                None => true,
                Some((table, column)) if must_merge || self.in_condition.iter().any(is_listed) => {
                    return Err(at(
                        place,
                        unsupported(format_args!(
                            "`{table}.{column}` beside the merged columns of this join"
                        )),
                    ));
                }
                Some(_) => false,
            };
            table.joins.push(join);
            if merges {
                let relation = TableFactor::NestedJoin {
                    table_with_joins: Box::new(table.clone()),
                    alias: Some(alias(MERGED.into())),
                };
                *table = TableWithJoins { relation, joins: Vec::new() };
            }
        }
        Ok(tables)
    }

    fn mark_in(&self, factor: &mut TableFactor) -> Result<Vec<String>> {
        let (inner, alias) = match factor {
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.mark(table_with_joins)?, &*alias)
            }
            TableFactor::Table { name, alias, .. } => (Vec::from_iter(last_part(name)), &*alias),
            TableFactor::Derived { alias, .. } | TableFactor::TableFunction { alias, .. } => {
                (Vec::new(), &*alias)
            }
            _ => (Vec::new(), &None),
        };
        Ok(alias.as_ref().map_or(inner, |it| vec![it.name.value.clone()]))
    }
}
