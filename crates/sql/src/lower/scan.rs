//! Tables and `VALUES`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion_common::{Column, DFSchema, DFSchemaRef};
use datafusion_expr::{Expr, TableScan};
use itertools::Itertools;
use nutkin::WatermarkStrategy;

use super::{Facts, Lowering, Relation, Role, Stream, arrow_schema, each_env};
use crate::error::{Result, failure, invalid};
use crate::functions::convert;
use crate::operators::Formula;
use crate::planning::unique_name;
use crate::rows::Changes;
use crate::tables::{Connector, Table};
use crate::values::integers;

impl Lowering<'_> {
    pub(super) fn scan(&mut self, scan: &TableScan) -> Result<Relation> {
        let table = Table::of(scan);
        let wanted = scan.projection.clone().unwrap_or_else(|| (0..table.columns.len()).collect());
        let value = |index: usize| {
            table.columns[index].computed.clone().unwrap_or_else(|| {
                Expr::Column(Column::from_name(table.columns[index].field.name()))
            })
        };
        let exprs = Vec::from_iter(wanted.iter().map(|&it| value(it)));
        let watermark =
            table.watermark.as_ref().filter(|it| wanted.contains(&it.0) && !self.env.is_batch());

        let stored = table.stored();
        let is_used = |name: &String| {
            exprs
                .iter()
                .chain(watermark.map(|it| &it.1))
                .any(|it| it.column_refs().iter().any(|it| it.name == *name))
        };
        let needed = Vec::from_iter(stored.fields().iter().positions(|it| is_used(it.name())));
        let stream = table.read(self.env, &needed)?;
        let facts = Facts::plain(&Arc::new(DFSchema::try_from(stored.project(&needed)?)?), false);
        let stream = match (stream, watermark, &table.connector) {
            (stream, _, Connector::Stream(_)) => stream,
            (Stream::Streaming(rows), Some((index, watermark)), _) => {
                let formulas = Formula::all([&value(*index), watermark], &facts.schema)?;
                let strategy = self.settings.idleness().into_iter().fold(
                    WatermarkStrategy::ascending().every(1),
                    WatermarkStrategy::with_idleness,
                );
                let name = table.columns[*index].field.name().clone();
                // The strategy's watermark is one less than the timestamp.
                let after_watermark = move |changes: &Changes| match formulas[0]
                    .evaluate(&changes.batch)?
                    .logical_null_count()
                {
                    0 => {
                        Ok(arrow::compute::max(&integers(&formulas[1].evaluate(&changes.batch)?)?)
                            .map_or(i64::MIN, |it| it.saturating_add(1)))
                    }
                    _ => Err(invalid(format_args!("the event time `{name}` of a row is NULL"))),
                };
                let timed = rows.try_assign_timestamps(
                    move |it| after_watermark(it).map_err(failure),
                    strategy,
                );
                Stream::Streaming(
                    timed
                        .name("Watermarks")
                        .uid(unique_name(&format!("watermarks of {}", table.name), &mut self.uids)),
                )
            }
            (stream, ..) => stream,
        };
        let mut relation = Relation { stream, facts };
        if !exprs.iter().map(|it| relation.facts.index_of(it)).eq((0..needed.len()).map(Some)) {
            relation = relation.project(&exprs, &scan.projected_schema)?;
        }
        if let Some(position) =
            watermark.and_then(|(index, _)| wanted.iter().position(|it| it == index))
        {
            relation.facts.roles[position] = Role::EventTime { lag: 0 };
        }
        Ok(relation)
    }

    pub(super) fn values(&mut self, rows: &[Vec<Expr>], schema: &DFSchemaRef) -> Result<Relation> {
        let (target, nothing) = (
            arrow_schema(schema),
            Changes::new(&Arc::new(Schema::empty()), Vec::new(), 1, Vec::new())?,
        );
        let row = |cells: &Vec<Expr>| {
            let value = |nth: usize, to| match cells.get(nth) {
                Some(cell) => convert(
                    &Formula::new(cell, &DFSchema::empty())?.evaluate(&nothing.batch)?,
                    to,
                    false,
                ),
                None => Ok(arrow::array::new_null_array(to, 1)),
            };
            let columns =
                target.fields().iter().enumerate().map(|(nth, it)| value(nth, it.data_type()));
            Ok(Changes::new(&target, columns.try_collect()?, 1, Vec::new())?.batch)
        };
        let batches = rows.iter().map(row).collect::<Result<Vec<RecordBatch>>>()?;
        let all = Changes {
            batch: arrow::compute::concat_batches(&target, &batches)?,
            kinds: Vec::new(),
        };
        let stream = each_env!(self.env, env => env.from_elements((all.len() > 0).then_some(all)).name("Values"));
        Ok(Relation { stream, facts: Facts::plain(schema, false) })
    }
}
