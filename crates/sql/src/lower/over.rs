//! `OVER`.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type};
use datafusion_common::{DFSchema, DFSchemaRef, ScalarValue};
use datafusion_expr::expr::{AggregateFunctionParams, WindowFunction};
use datafusion_expr::{Expr, SortExpr, WindowFrameBound, WindowFrameUnits};
use itertools::Itertools;
use nutkin::NamedKey;

use super::aggregate::call;
use super::order::Sorter;
use super::windows::by_timestamp;
use super::{Facts, Lowering, PACK, Relation, Role, Stream, shown};
use crate::error::{Result, invalid, unsupported};
use crate::functions::Arg;
use crate::operators::{
    Bound, Call, Formula, FramedRow, Membership, OverFunction, Partition, StreamOver, next_totals,
};
use crate::rows::Source;
use crate::values::{integers, nanos_in};

/// A function, its name, and the separator of a `LISTAGG`.
pub(super) type Planned = (OverFunction, String, Option<String>);

fn plan(function: &WindowFunction, schema: &DFSchema) -> Result<Planned> {
    let (name, params) = (function.fun.name(), &function.params);
    let number = |nth: usize| match params.args.get(nth).map(Expr::as_literal) {
        None => Ok(1),
        Some(Some(ScalarValue::Int32(Some(number)))) if *number > 0 || name != "ntile" => {
            Ok(i64::from(*number))
        }
        _ => Err(invalid(format_args!(
            "the number in {} must be a positive constant",
            name.to_uppercase()
        ))),
    };
    let of = |args: Vec<Expr>| AggregateFunctionParams {
        args,
        distinct: params.distinct,
        filter: params.filter.clone(),
        order_by: Vec::new(),
        null_treatment: params.null_treatment,
    };
    let mut separator = None;
    let planned = match name {
        "row_number" => OverFunction::RowNumber,
        "rank" => OverFunction::Rank,
        "dense_rank" => OverFunction::DenseRank,
        "percent_rank" => OverFunction::PercentRank,
        "cume_dist" => OverFunction::CumeDist,
        "ntile" => OverFunction::Ntile(number(0)? as u64),
        "lag" | "lead"
            if params.null_treatment == Some(datafusion_expr::expr::NullTreatment::IgnoreNulls) =>
        {
            return Err(unsupported("IGNORE NULLS in LAG and LEAD"));
        }
        "lag" | "lead" => {
            let to = Arg::new(params.args[0].clone(), schema)?.data_type;
            let value = |it: &Expr| {
                Ok(call(
                    "last_value",
                    &of(vec![Arg::new(it.clone(), schema)?.to(&to)?]),
                    schema,
                    false,
                )?
                .0)
            };
            OverFunction::Shift(
                if name == "lag" { -number(1)? } else { number(1)? },
                params.args.iter().step_by(2).map(value).collect::<Result<_>>()?,
            )
        }
        _ => {
            let (frame, by) = (
                &params.window_frame,
                params.order_by.first().map(|it| Arg::new(it.expr.clone(), schema)).transpose()?,
            );
            let bounds = [
                bound(&frame.start_bound, frame.units, by.as_ref())?,
                bound(&frame.end_bound, frame.units, by.as_ref())?,
            ];
            let aggregate;
            (aggregate, separator) =
                call(name, &of(params.args.clone()), schema, bounds[0] != Bound::Unbounded)?;
            OverFunction::Aggregate(aggregate, bounds)
        }
    };
    let frame = if let OverFunction::Aggregate(..) = planned {
        format!(" {}", params.window_frame)
    } else {
        String::new()
    };
    Ok((planned, format!("{name}{frame}"), separator))
}

fn bound(bound: &WindowFrameBound, units: WindowFrameUnits, by: Option<&Arg>) -> Result<Bound> {
    let (offset, sign) = match (bound, units) {
        _ if bound.is_unbounded() => return Ok(Bound::Unbounded),
        (_, WindowFrameUnits::Groups) => return Err(unsupported("a frame of GROUPS")),
        (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => return Ok(Bound::Rows(0)),
        (WindowFrameBound::CurrentRow, _) => return Ok(Bound::Peers),
        (WindowFrameBound::Preceding(offset), _) => (offset, -1),
        (WindowFrameBound::Following(offset), _) => (offset, 1),
    };
    Ok(match (offset, by.and_then(|it| nanos_in(&it.data_type))) {
        (ScalarValue::UInt64(Some(rows)), _) if units == WindowFrameUnits::Rows => {
            Bound::Rows(sign * i64::try_from(*rows).unwrap_or(i64::MAX))
        }
        (ScalarValue::IntervalMonthDayNano(Some(span)), Some(unit)) if span.months == 0 => {
            Bound::Range(
                i128::from(sign)
                    * (i128::from(span.days) * i128::from(crate::values::NANOS_A_DAY)
                        + i128::from(span.nanoseconds))
                    / i128::from(unit),
            )
        }
        (ScalarValue::Decimal128(Some(offset), ..), _) => Bound::Range(i128::from(sign) * offset),
        (offset, _) if offset.data_type().is_integer() => {
            Bound::Range((sign * integers(&offset.to_array()?)?.value(0)).into())
        }
        _ => return Err(unsupported(format_args!("a range of {offset}"))),
    })
}

/// Numbers that rise with the rows' order. Nulls are far from all others.
fn positions(by: &Formula, order: &SortExpr, batch: &RecordBatch) -> Result<Vec<i128>> {
    let (values, null) = (
        by.evaluate(batch)?,
        if order.nulls_first { i128::MIN / 3 * 2 } else { i128::MAX / 3 * 2 },
    );
    let place = |it: Option<i128>| it.map_or(null, |it| if order.asc { it } else { -it });
    Ok(match values.data_type() {
        DataType::Decimal128(..) => {
            values.as_primitive::<Decimal128Type>().iter().map(place).collect()
        }
        _ => integers(&values)?.iter().map(|it| place(it.map(Into::into))).collect(),
    })
}

impl Lowering<'_> {
    pub(super) fn over(&mut self, window: &datafusion_expr::Window) -> Result<Relation> {
        let input = self.lower(&window.input)?;
        self.over_relation(window, input)
    }

    /// Functions in a row that have the same partitions and order share an operator.
    pub(super) fn over_relation(
        &mut self,
        window: &datafusion_expr::Window,
        mut relation: Relation,
    ) -> Result<Relation> {
        let functions =
            window.window_expr.iter().map(|expr| match expr.clone().unalias_nested().data {
                Expr::WindowFunction(function) => Ok(function),
                other => Err(unsupported(format_args!("`{other}` as a window function"))),
            });
        let functions: Vec<_> = functions.try_collect()?;
        for group in functions.chunk_by(|a, b| {
            (&a.params.partition_by, &a.params.order_by)
                == (&b.params.partition_by, &b.params.order_by)
        }) {
            let planned = group.iter().map(|it| plan(it, &relation.facts.schema)).try_collect()?;
            let fields = window
                .schema
                .iter()
                .take(relation.facts.roles.len() + group.len())
                .map(|(table, field)| (table.cloned(), Arc::clone(field)));
            let schema = Arc::new(DFSchema::new_with_metadata(
                fields.collect(),
                std::collections::HashMap::<String, String>::new(),
            )?);
            relation = self.frames(
                relation,
                (&group[0].params.partition_by, &group[0].params.order_by),
                planned,
                &schema,
            )?;
        }
        Ok(relation)
    }

    pub(super) fn frames(
        &mut self,
        input: Relation,
        (keys, order): (&[Expr], &[SortExpr]),
        planned: Vec<Planned>,
        schema: &DFSchemaRef,
    ) -> Result<Relation> {
        let (old, (functions, names, separators)): (_, (Vec<_>, Vec<_>, Vec<_>)) =
            (&input.facts, planned.into_iter().multiunzip());
        let (mut facts, window) =
            (Facts { rows: old.rows, ..Facts::plain(schema, false) }, old.window_among(keys)?);
        let is_windowed = window.is_some();
        let time = match order.first().filter(|it| it.asc).map(|it| (it, old.role_of(&it.expr))) {
            _ if self.env.is_batch() || is_windowed => window,
            _ if old.updates => {
                return Err(invalid(
                    "OVER cannot take rows that are updated, unless it is a ROW_NUMBER with a filter such as `rn <= 10`",
                ));
            }
            _ if !functions.iter().all(OverFunction::looks_only_back) => {
                return Err(unsupported("in a stream, a window function that looks at later rows"));
            }
            Some((by, Role::EventTime { lag })) => Some((old.millis(&by.expr)?, lag)),
            Some((_, Role::ProcessingTime)) => None,
            _ => {
                return Err(invalid(
                    "a streaming OVER must be ordered by a time attribute, ascending, unless it is a ROW_NUMBER with a filter such as `rn <= 10`",
                ));
            }
        };
        let is_kept = |&nth: &usize| match old.roles[nth] {
            Role::EventTime { .. } if is_windowed => old.schema.field(nth).name() == "window_time",
            Role::EventTime { .. } => {
                time.is_none() || order.first().and_then(|it| old.index_of(&it.expr)) == Some(nth)
            }
            _ => true,
        };
        (0..old.roles.len()).filter(is_kept).for_each(|nth| facts.roles[nth] = old.roles[nth]);

        let has_range = functions.iter().any(|it| matches!(it, OverFunction::Aggregate(_, bounds) if bounds.iter().any(|it| matches!(it, Bound::Range(_)))));
        let ranged = order
            .first()
            .filter(|_| has_range)
            .map(|it| Formula::new(&it.expr, &old.schema).map(|by| (by, it.clone())))
            .transpose()?;
        let (is_in_event_time, sorter, functions) =
            (time.is_some(), Sorter::new(old, keys, order, time)?, Arc::<[_]>::from(functions));
        let arguments = Vec::from_iter(
            functions.iter().flat_map(OverFunction::calls).flat_map(|it| it.codec.types().to_vec()),
        );
        let (codec, key_types, packing) = (
            Arc::clone(&sorter.packer.codec),
            sorter.packer.key_codec.types().to_vec(),
            Arc::clone(&functions),
        );
        let rows = input.stream.by_batch(PACK, move |changes, out| {
            let own_groups = Membership::each_alone(changes.len());
            let totals_of = |call: &Call| {
                let mut totals = vec![call.empty(); changes.len()];
                call.accumulate(&changes, &mut totals, &own_groups).map(|()| totals.into_iter())
            };
            let mut columns: Vec<_> =
                packing.iter().flat_map(OverFunction::calls).map(totals_of).try_collect()?;
            let positions = ranged
                .as_ref()
                .map_or(Ok(Vec::new()), |(by, order)| positions(by, order, &changes.batch))?;
            sorter.pack(&changes, out, |row, sorted| FramedRow {
                sorted,
                position: positions.get(row).copied().unwrap_or(0),
                totals: next_totals(&mut columns),
            })
        });
        let details = format!(
            "partitionBy=[{}], orderBy=[{}]",
            shown(keys),
            shown(order.iter().map(|it| &it.expr))
        );
        let (kind, layout) =
            (format!("Over[{}]", names.join(", ")), [&key_types, &arguments, codec.types()]);
        let tuples = match rows.estimated(facts.rows) {
            Stream::Batch(rows) => {
                let keyed = rows.key_by_named(&NamedKey::by_ref(&shown(keys), |it: &FramedRow| {
                    &it.sorted.row.key
                }));
                let tuples = keyed.try_reduce_sorted_group(
                    |it| it.sorted.order.clone(),
                    move |_, group, out| Partition::of_all(&functions, group, out),
                );
                Stream::Batch(tuples.name(format!("{kind}({details})")))
            }
            Stream::Streaming(rows) if is_windowed => {
                let tuples = rows
                    .key_by_ref(|it| &it.sorted.row.key)
                    .window(by_timestamp())
                    .try_process(move |mut all, out| {
                        all.value.sort_by(|a, b| a.sorted.order.cmp(&b.sorted.order));
                        Partition::of_all(&functions, all.value.into_iter(), out)
                    });
                self.stateful(tuples, (&format!("Window{kind}"), details), &shown(keys), &layout)
            }
            Stream::Streaming(rows) => {
                let over = move |states: &mut nutkin::States| StreamOver {
                    functions: Arc::clone(&functions),
                    is_in_event_time,
                    waiting: states.value("waiting"),
                    partition: states.value("partition"),
                };
                self.stateful(
                    rows.key_by_ref(|it| &it.sorted.row.key).keyed_process(over),
                    (&kind, details),
                    &shown(keys),
                    &layout,
                )
            }
        };
        let sources = (0..codec.types().len())
            .map(Source::Column)
            .chain(Source::of_calls(separators))
            .collect();
        Ok(tuples.gather(codec, Some(sources), facts))
    }
}
