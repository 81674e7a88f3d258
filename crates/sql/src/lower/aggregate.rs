//! `GROUP BY`.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::AggregateFunctionParams;
use datafusion_expr::{Expr, GroupingSet, LogicalPlan, lit};
use itertools::Itertools;
use nutkin::{NamedKey, TimeWindows};

use super::windows::{bounds, by_timestamp, millis};
use super::{Facts, Lowering, Relation, Role, Stream, each_env, shown};
use crate::error::{Result, invalid, unsupported};
use crate::operators::{
    Aggregate, Aggregates, Call, Formula, GroupAggregate, Grouping, Holding, KeySet,
    LocalAggregate, Partial, codec_of,
};
use crate::planning::{Extend, Extension, Window};
use crate::rows::{Codec, Packed, RowKind, Source, Tuple};

/// The call, and the separator of a `LISTAGG`.
pub(super) fn call(
    name: &str,
    params: &AggregateFunctionParams,
    schema: &DFSchema,
    retracts: bool,
) -> Result<(Call, Option<String>)> {
    let function = match name {
        "count" => Aggregate::Count,
        "sum" => Aggregate::Sum,
        "avg" => Aggregate::Avg,
        "min" => Aggregate::Min,
        "max" => Aggregate::Max,
        "first_value" => Aggregate::First,
        "last_value" => Aggregate::Last,
        "listagg" | "array_agg" => Aggregate::List,
        "single_value" => Aggregate::Single,
        _ if name.starts_with("stddev") || name.starts_with("var") => Aggregate::Spread {
            of_sample: !name.ends_with("pop"),
            is_root: name.starts_with("stddev"),
        },
        _ => return Err(unsupported(format_args!("`{}` here", name.to_uppercase()))),
    };
    if !params.order_by.is_empty() {
        return Err(unsupported("ORDER BY in an aggregate"));
    }
    let (args, separator) = match (name, &params.args[..]) {
        ("listagg", [_]) => (&params.args[..], Some(",".to_owned())),
        ("listagg", [_, separator]) => {
            let text = separator
                .as_literal()
                .and_then(|it| it.try_as_str()?)
                .ok_or_else(|| invalid("the separator of LISTAGG must be a constant"))?;
            (&params.args[..1], Some(text.to_owned()))
        }
        (_, []) => (&[lit(1)][..], None),
        (_, args) => (args, None),
    };
    let (arguments, ignores_nulls) = (
        Formula::all(args, schema)?,
        params.null_treatment == Some(datafusion_expr::expr::NullTreatment::IgnoreNulls),
    );
    let filter = params.filter.as_ref().map(|it| Formula::new(it, schema)).transpose()?;
    let keeps_nulls = matches!(name, "array_agg" | "single_value") && !ignores_nulls;
    Ok((
        Call {
            function,
            codec: codec_of(&arguments)?,
            arguments,
            filter,
            is_distinct: params.distinct,
            keeps_nulls,
            retracts,
        },
        separator,
    ))
}

/// A window table function that is read only by an aggregate, which can then make the windows itself.
struct Sliced<'a> {
    node: &'a Extend,
    window: Window,
    /// For each key of the aggregate, which of a window's start, end and time it is.
    parts: Vec<Option<usize>>,
}

/// The column of `plan`'s window table function that each of its own is, if nothing else has used the windows' columns.
fn window_columns(plan: &LogicalPlan) -> Option<(&Extend, Vec<Option<usize>>)> {
    if let Some(node) = Extend::of(plan) {
        return matches!(node.kind, Extension::Window(_))
            .then(|| (node, (0..plan.schema().fields().len()).map(Some).collect()));
    }
    let input = *plan.inputs().first().filter(|_| {
        matches!(
            plan,
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_) | LogicalPlan::Filter(_)
        )
    })?;
    let (node, columns) = window_columns(input)?;
    match plan {
        LogicalPlan::Projection(it) => Some((
            node,
            it.expr.iter().map(|it| origin(it, input, node, &columns)).collect::<Option<_>>()?,
        )),
        LogicalPlan::Filter(_)
            if matches!(node.kind, Extension::Window(Window::Session { .. })) =>
        {
            None
        }
        LogicalPlan::Filter(it) => {
            origin(&it.predicate, input, node, &columns).map(|_| (node, columns))
        }
        _ => Some((node, columns)),
    }
}

/// The column that `expr` is, if any. `None` if it computes with a window's.
fn origin(
    expr: &Expr,
    input: &LogicalPlan,
    node: &Extend,
    columns: &[Option<usize>],
) -> Option<Option<usize>> {
    let of = |column| columns[input.schema().maybe_index_of_column(column)?];
    match expr {
        Expr::Alias(alias) => origin(&alias.expr, input, node, columns),
        Expr::Column(column) => Some(of(column)),
        expr => expr
            .column_refs()
            .into_iter()
            .all(|it| of(it) < Some(node.input.schema().fields().len()))
            .then_some(None),
    }
}

fn sliced(aggregate: &datafusion_expr::Aggregate) -> Option<Sliced<'_>> {
    let (node, columns) = window_columns(&aggregate.input)?;
    let (Extension::Window(window), first) = (node.kind, node.input.schema().fields().len()) else {
        return None;
    };
    let origins = |exprs: &[Expr]| {
        exprs
            .iter()
            .map(|it| origin(it, &aggregate.input, node, &columns))
            .collect::<Option<Vec<_>>>()
    };
    let keys = origins(&aggregate.aggr_expr).and(origins(&aggregate.group_expr))?;
    let fits = match window {
        Window::Hop { size, slide, .. } => size >= slide,
        Window::Cumulate { .. } => false,
        Window::Session { .. } => {
            let partition = node.exprs[1..]
                .iter()
                .map(|it| node.input.schema().maybe_index_of_column(it.try_as_col()?));
            keys.iter().all(Option::is_some)
                && partition.sorted().eq(keys
                    .iter()
                    .copied()
                    .filter(|&it| it < Some(first))
                    .sorted())
        }
    };
    let parts = Vec::from_iter(keys.iter().map(|it| (*it)?.checked_sub(first)));
    (fits && parts.contains(&Some(1))).then_some(Sliced { node, window, parts })
}

/// All the keys, and the sets of them.
fn grouping_sets(aggregate: &datafusion_expr::Aggregate) -> Result<(Vec<Expr>, Vec<KeySet>)> {
    let [Expr::GroupingSet(all @ GroupingSet::GroupingSets(sets))] =
        &datafusion_expr::utils::enumerate_grouping_sets(aggregate.group_expr.clone())?[..]
    else {
        return match &aggregate.group_expr[..] {
            [Expr::GroupingSet(_)] => {
                let group_expr = [
                    aggregate.group_expr.clone(),
                    vec![Expr::GroupingSet(GroupingSet::GroupingSets(vec![vec![]]))],
                ]
                .concat();
                let mut crossed = aggregate.clone();
                crossed.group_expr = group_expr;
                grouping_sets(&crossed)
            }
            keys => Ok((keys.to_vec(), Vec::new())),
        };
    };
    let (keys, id_type) = match &aggregate.group_expr[..] {
        [Expr::GroupingSet(original)] => (
            original.distinct_expr(),
            aggregate.schema.field(original.distinct_expr().len()).data_type(),
        ),
        _ => (all.distinct_expr(), aggregate.schema.field(all.distinct_expr().len()).data_type()),
    };
    let masks = Vec::from_iter(
        sets.iter().map(|set| Vec::from_iter(keys.iter().map(|it| set.contains(it)))),
    );
    let with_id = |(nth, has): (usize, &Vec<bool>)| {
        let repeats = masks[..nth].iter().filter(|it| *it == has).count() as u64;
        let id = has.iter().fold(repeats, |id, has| id << 1 | u64::from(!has));
        Ok(KeySet { has: has.clone(), id: ScalarValue::from(id).cast_to(id_type)? })
    };
    Ok((
        keys.into_iter().cloned().collect(),
        masks.iter().enumerate().map(with_id).collect::<Result<_>>()?,
    ))
}

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &datafusion_expr::Aggregate) -> Result<Relation> {
        let (all_keys, sets) = grouping_sets(aggregate)?;
        let sliced = sliced(aggregate).filter(|_| !self.env.is_batch() && sets.is_empty());
        self.sliced = sliced.as_ref().map(|it| std::ptr::from_ref(it.node));
        let Relation { stream, facts: input } = self.lower(&aggregate.input)?;
        let (mut calls, mut separators, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for expr in &aggregate.aggr_expr {
            let Expr::AggregateFunction(function) = expr.clone().unalias_nested().data else {
                return Err(unsupported(format_args!("`{expr}` as an aggregate")));
            };
            let (call, separator) =
                call(function.func.name(), &function.params, &input.schema, input.updates)?;
            names.push(format!(
                "{}{}",
                function.func.name(),
                if call.is_distinct { " distinct" } else { "" }
            ));
            calls.push(call);
            separators.push(separator);
        }

        let part = |nth: usize| sliced.as_ref().and_then(|it| it.parts[nth]);
        let keys = Vec::from_iter(
            all_keys.iter().enumerate().filter(|it| part(it.0).is_none()).map(|it| it.1.clone()),
        );
        let in_all_sets = all_keys
            .iter()
            .enumerate()
            .filter(|it| sets.iter().all(|set| set.has[it.0]))
            .map(|it| it.1);
        let (time, formulas) =
            (input.window_among(in_all_sets)?, Formula::all(&keys, &input.schema)?);
        let lag = time.as_ref().map_or(0, |it| it.1 + 1);
        let windows = match sliced.as_ref().map(|it| it.window) {
            Some(Window::Hop { size, slide, offset }) => Some(
                TimeWindows::sliding(millis(size), millis(slide)).with_offset_millis(offset + lag),
            ),
            Some(Window::Session { gap }) => Some(TimeWindows::session(millis(gap))),
            _ => time.as_ref().map(|_| by_timestamp()),
        };
        let windows = windows.map(|it| if time.is_none() { it.in_processing_time() } else { it });

        let key_types = Vec::from_iter(
            formulas
                .iter()
                .map(|it| it.data_type.clone())
                .chain(sets.first().map(|it| it.id.data_type())),
        );
        let argument_types = Vec::from_iter(calls.iter().flat_map(|it| it.codec.types().to_vec()));
        let mut packed = 0..;
        let sources =
            (0..all_keys.len() + usize::from(!sets.is_empty())).map(|nth| match part(nth) {
                Some(part) => Source::Cell(calls.len() + part),
                None => Source::Column(packed.next().unwrap_or_default()),
            });
        let sources = sources.chain(Source::of_calls(separators)).collect();
        let mut facts = Facts::plain(&aggregate.schema, windows.is_none() && !self.env.is_batch());
        if windows.is_some() {
            // Other times among the keys have waited for the window, and are behind the watermark.
            let is_of_window = |nth: usize, key: &Expr| {
                part(nth).is_some()
                    || matches!(input.role_of(key), Role::WindowEnd { .. })
                    || shown([key]) == "window_time"
            };
            all_keys
                .iter()
                .enumerate()
                .filter(|it| is_of_window(it.0, it.1))
                .for_each(|(nth, key)| facts.roles[nth] = input.role_of(key));
        }

        let (aggregates, is_session) = (
            Aggregates(calls.into()),
            matches!(sliced, Some(Sliced { window: Window::Session { .. }, .. })),
        );
        let holding = match &windows {
            _ if is_session => None,
            _ if self.env.is_batch() => Some(Holding { rows: usize::MAX, time: Duration::MAX }),
            // The next watermark follows each batch, and must not overtake its rows.
            Some(_) => Some(Holding { rows: 1, time: Duration::ZERO }),
            None => self.settings.mini_batch(),
        };
        let grouping = Arc::new(Grouping {
            keys: formulas,
            sets,
            codec: Codec::new(key_types.clone())?,
            time,
            aggregates: aggregates.clone(),
            holding,
        });
        let (seeds, key_names, details) = (
            grouping.seeds()?,
            shown(&keys),
            format!("groupBy=[{}], select=[{}]", shown(&all_keys), shown(&aggregate.aggr_expr)),
        );
        let mut partials = stream
            .by_function("LocalAggregate", move || LocalAggregate::new(Arc::clone(&grouping)))
            .estimated(input.rows);
        // In a stream, Flink gives no total of no rows. A subquery that counts must still give 0.
        let keeps_empty = all_keys.is_empty() && self.joins_above > 0;
        if (self.env.is_batch() || keeps_empty) && !seeds.is_empty() {
            partials = partials
                .union(each_env!(self.env, env => env.from_elements(seeds).name("Empty Groups")));
        }
        let layout: [&[DataType]; 2] = [&key_types, &argument_types];
        let tuples = match (partials, windows) {
            (Stream::Batch(partials), _) => {
                let totals = partials
                    .key_by_named(&NamedKey::by_ref(&key_names, |it: &Partial| &it.key))
                    .aggregate(aggregates);
                let totals = totals.name(format!("HashAggregate({details})"));
                Stream::Batch(
                    totals
                        .map(|(key, cells)| Tuple {
                            kind: RowKind::Insert,
                            columns: Packed::new(&key),
                            cells,
                        })
                        .name("Result"),
                )
            }
            (Stream::Streaming(partials), Some(windows)) => {
                let results =
                    partials.key_by_ref(|it| &it.key).window(windows).aggregate(aggregates);
                let results = self.stateful(
                    results,
                    (&format!("WindowAggregate[{}]", names.join(", ")), details),
                    &key_names,
                    &layout,
                );
                super::each!(results, it => it.map(move |it| {
                    let tuple = Tuple { kind: RowKind::Insert, columns: Packed::new(&it.key), cells: it.value };
                    tuple.with(bounds(it.window.start - lag, it.window.end - lag))
                }).name("Result"))
            }
            (Stream::Streaming(partials), None) => {
                let tuples =
                    partials.key_by_ref(|it| &it.key).keyed_process(move |states| GroupAggregate {
                        aggregates: aggregates.clone(),
                        keeps_empty,
                        totals: states.value("totals"),
                    });
                let kind = format!(
                    "GroupAggregate[{}{}]",
                    names.join(", "),
                    if input.updates { ", retracting" } else { "" }
                );
                self.stateful(tuples, (&kind, details), &key_names, &layout)
            }
        };
        Ok(tuples.gather(Arc::new(Codec::new(key_types)?), Some(sources), facts))
    }
}
