//! Builds the job of a query or of `INSERT`s.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::{Expr, FetchType, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion_sql::sqlparser::ast::Query;
use itertools::Itertools;

use crate::catalog::Catalog;
use crate::error::{Result, at, invalid};
use crate::functions::Arg;
use crate::lower::{Env, Lowering, Relation};
use crate::planning::{Planner, optimize, unique_name};
use crate::settings::Settings;
use crate::syntax::Insert;
use crate::tables::Table;
use crate::values::{common_type, native_type, type_name};

/// A query, and where its rows go.
pub(crate) struct Planned {
    pub(crate) written: LogicalPlan,
    pub(crate) optimized: LogicalPlan,
    /// With whether it is overwritten.
    pub(crate) sink: Option<(Arc<Table>, bool)>,
}

/// A query's plan with Flink's types, and a name of its own for each column.
pub(crate) fn plan_query(
    catalog: &Catalog,
    query: Box<Query>,
    names: &[String],
) -> Result<LogicalPlan> {
    let plan = Planner::new(catalog).query(query)?;
    // A union has its types only once they are coerced.
    let plan = crate::planning::analyze(plan)?;
    let (schema, mut taken) = (Arc::clone(plan.schema()), HashSet::new());
    if ![0, schema.fields().len()].contains(&names.len()) {
        return Err(invalid(format_args!(
            "the query has {} columns, and {} are named",
            schema.fields().len(),
            names.len()
        )));
    }
    let columns = schema.columns().into_iter().enumerate().map(|(nth, column)| {
        let (name, value) = (
            unique_name(names.get(nth).unwrap_or(&column.name), &mut taken),
            Arg::new(Expr::Column(column.clone()), &schema)?,
        );
        let value = if value.data_type.is_null() {
            value.expr
        } else {
            value.to(&native_type(&value.data_type).unwrap_or_else(|_| value.data_type.clone()))?
        };
        Ok(if value.try_as_col().is_some_and(|it| it.name == name) {
            value
        } else {
            value.alias(name)
        })
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    if columns.iter().all(|it| it.try_as_col().is_some()) {
        Ok(plan)
    } else {
        LogicalPlanBuilder::from(plan).project(columns)?.build()
    }
}

impl Planned {
    pub(crate) fn query(catalog: &Catalog, query: Box<Query>, is_batch: bool) -> Result<Self> {
        let written = plan_query(catalog, query, &[])?;
        Ok(Self { optimized: optimize(written.clone(), is_batch)?, written, sink: None })
    }

    pub(crate) fn insert(catalog: &Catalog, insert: Insert, is_batch: bool) -> Result<Self> {
        let (table, mut written) =
            (catalog.sink(&insert.table)?, plan_query(catalog, insert.query, &[])?);
        let stored = table.written();
        if !stored.fields().is_empty() {
            for name in &insert.columns {
                if !table.columns[table.position(name)?].is_written() {
                    return Err(at(
                        name.span.start,
                        invalid(format_args!("the column `{}` cannot be written", name.value)),
                    ));
                }
            }
            let names = match &insert.columns[..] {
                [] => Vec::from_iter(stored.fields().iter().map(|it| it.name())),
                given => given.iter().map(|it| &it.value).collect(),
            };
            let columns = stored.fields().iter().map(|it| column_for(it, &names, written.schema()));
            let columns: Vec<_> =
                columns.try_collect().map_err(|error| at(insert.table.span.start, error))?;
            written = LogicalPlanBuilder::from(written).project(columns)?.build()?;
        }
        Ok(Self {
            optimized: optimize(written.clone(), is_batch)?,
            written,
            sink: Some((table, insert.overwrites)),
        })
    }

    /// The most rows that it can have.
    pub(crate) fn limit(&self) -> Option<usize> {
        let mut plan = &self.optimized;
        loop {
            plan = match plan {
                LogicalPlan::Projection(projection) => &projection.input,
                LogicalPlan::SubqueryAlias(alias) => &alias.input,
                LogicalPlan::Limit(limit)
                    if let Ok(FetchType::Literal(count)) = limit.get_fetch_type() =>
                {
                    return count;
                }
                _ => return None,
            }
        }
    }
}

/// The query's columns are for those called `names`.
fn column_for(field: &Field, names: &[&String], query: &DFSchema) -> Result<Expr> {
    if names.len() != query.fields().len() {
        return Err(invalid(format_args!(
            "the query has {} columns, and the table takes {}",
            query.fields().len(),
            names.len()
        )));
    }
    let value = names
        .iter()
        .position(|it| *it == field.name())
        .map_or(lit(ScalarValue::Null), |nth| Expr::Column(query.columns().swap_remove(nth)));
    let (value, to) = (Arg::new(value, query)?, field.data_type());
    let is_alike = [&value.data_type, to].iter().all(|it| it.is_nested())
        || common_type(&value.data_type, to).is_ok_and(|it| {
            it.is_string() == to.is_string() && it.is_string() == value.data_type.is_string()
        });
    if !is_alike && !value.data_type.is_null() {
        let (given, wanted) = (type_name(&value.data_type), type_name(to));
        return Err(invalid(format_args!(
            "the column `{}` takes {wanted}, and the query gives it {given}\nhelp: add a CAST",
            field.name()
        )));
    }
    Ok(value.to(to)?.alias(field.name()))
}

/// Adds the parts to a job, and gives the rows of one that has no sink.
pub(crate) fn build(parts: &[Planned], env: &Env, settings: &Settings) -> Result<Option<Relation>> {
    let mut lowering = Lowering::new(env, settings);
    for part in parts {
        let relation = lowering.lower(&part.optimized)?;
        let Some((table, overwrites)) = &part.sink else { return Ok(Some(relation)) };
        if relation.facts.updates && !table.takes_updates() {
            return Err(invalid(format_args!(
                "the query updates its rows, and `{}` can only take new ones\nhelp: group by a window, or SET 'execution.runtime-mode' = 'batch'",
                table.name
            )));
        }
        let required = Vec::from_iter(
            table
                .columns
                .iter()
                .filter(|it| it.is_written())
                .enumerate()
                .filter(|it| !it.1.field.is_nullable())
                .map(|it| (it.0, it.1.field.name().clone())),
        );
        let mut rows = relation.stream;
        if !required.is_empty() {
            rows = rows.by_batch("Not Null", move |changes, out| {
                match required.iter().find(|it| changes.batch.column(it.0).logical_null_count() > 0)
                {
                    Some((_, name)) => Err(invalid(format_args!(
                        "the column `{name}` is NOT NULL, and a row has NULL there"
                    ))),
                    None => out.emit(changes),
                }
            });
        }
        table.write(rows, crate::lower::arrow_schema(&relation.facts.schema), *overwrites)?;
    }
    Ok(None)
}
