//! Joins.

use std::sync::Arc;

use datafusion_common::JoinType::{self, *};
use datafusion_common::{DFSchema, NullEquality, ScalarValue};
use datafusion_expr::utils::{conjunction, split_conjunction};
use datafusion_expr::{BinaryExpr, Expr, Join, Operator};
use nutkin::{BoxError, DataSet, Hint, NamedKey};

use super::windows::by_timestamp;
use super::{Facts, Lowering, PACK, Packer, Relation, Role, Stream, arrow_schema, shown};
use crate::error::{Result, unsupported};
use crate::operators::{FillSieve, Formula, JoinSpec, Sieve, StreamJoin};
use crate::rows::{Codec, Key, KeyedRow, Tuple};

/// How rows meet.
enum Method {
    /// All rows are kept for ever.
    Regular,
    /// Within the same window.
    Windowed,
    /// With how much later than the left one the right row may be.
    Interval(std::ops::RangeInclusive<i64>),
}

/// An event-time column of either side, and the milliseconds that `expr` adds to it.
fn shifted_time(expr: &Expr, sides: [&Facts; 2]) -> Option<(usize, Expr, i64)> {
    match expr {
        Expr::ScalarFunction(call)
            if let (
                [time, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(span)), _)],
                "+" | "-",
            ) = (&call.args[..], call.name()) =>
        {
            let (side, column, shift) = shifted_time(time, sides)
                .filter(|_| span.months == 0 && span.nanoseconds % 1_000_000 == 0)?;
            Some((
                side,
                column,
                shift + span.nanoseconds / if call.name() == "+" { 1_000_000 } else { -1_000_000 },
            ))
        }
        _ => {
            let is_millis = |facts: &Facts| {
                facts
                    .index_of(expr)
                    .is_some_and(|it| *facts.schema.field(it).data_type() == crate::values::MILLIS)
            };
            sides
                .iter()
                .position(|it| matches!(it.role_of(expr), Role::EventTime { .. }) && is_millis(it))
                .map(|side| (side, expr.clone(), 0))
        }
    }
}

/// The bounds that `conditions` set on the right time less the left, the two columns, and the other conditions.
fn interval<'a>(
    conditions: &[&'a Expr],
    sides: [&Facts; 2],
) -> Option<([i64; 2], [Expr; 2], Vec<&'a Expr>)> {
    let (mut bounds, mut columns, mut rest) = ([None, None], None, Vec::new());
    for &condition in conditions {
        let bound = || {
            let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
            let (a, b) = (shifted_time(left, sides)?, shifted_time(right, sides)?);
            let (later, op, earlier) = if a.0 > b.0 { (a, *op, b) } else { (b, op.swap()?, a) };
            let (is_upper, inward) = [
                (Operator::GtEq, (false, 0)),
                (Operator::Gt, (false, 1)),
                (Operator::LtEq, (true, 0)),
                (Operator::Lt, (true, -1)),
            ]
            .into_iter()
            .find(|it| it.0 == op)?
            .1;
            (later.0 > earlier.0).then(|| {
                (usize::from(is_upper), earlier.2 - later.2 + inward, [earlier.1, later.1])
            })
        };
        match bound() {
            Some((end, millis, pair))
                if bounds[end].is_none()
                    && *columns.get_or_insert_with(|| pair.clone()) == pair =>
            {
                bounds[end] = Some(millis)
            }
            _ => rest.push(condition),
        }
    }
    Some(([bounds[0]?, bounds[1]?], columns?, rest)).filter(|it| it.0[0] <= it.0[1])
}

impl Lowering<'_> {
    pub(super) fn join(&mut self, join: &Join) -> Result<Relation> {
        let (mut inputs, mut keys, mut kind) = (
            [self.lower(&join.left)?, self.lower(&join.right)?],
            <[Vec<Expr>; 2]>::from(join.on.iter().cloned().unzip()),
            join.join_type,
        );
        if matches!(kind, RightSemi | RightAnti | RightMark) {
            inputs.reverse();
            keys.reverse();
            kind = kind.swap();
        }
        let [left, right] = [0, 1].map(|side| inputs[side].facts.clone());
        let (sides, has_pairs) = ([&left, &right], matches!(kind, Inner | Left | Right | Full));
        let mut conditions = join.filter.as_ref().map_or(Vec::new(), split_conjunction);
        let mut facts = Facts::plain(&join.schema, false);

        let ends = keys[0].iter().zip(&keys[1]).find(|(a, b)| {
            matches!(left.role_of(a), Role::WindowEnd { .. }) && left.role_of(a) == right.role_of(b)
        });
        let (method, times) = if left.updates || right.updates || self.env.is_batch() {
            (Method::Regular, [None, None])
        } else if let Some((a, b)) = ends {
            let is_of_window = |side: &Facts, nth: usize| {
                matches!(side.roles[nth], Role::WindowEnd { .. })
                    || side.schema.field(nth).name() == "window_time"
            };
            let roles = sides.iter().flat_map(|side| {
                (0..side.roles.len())
                    .map(|nth| if is_of_window(side, nth) { side.roles[nth] } else { Role::Plain })
            });
            if kind == Inner {
                facts.roles = roles.collect();
            }
            (Method::Windowed, [left.window_among([a])?, right.window_among([b])?])
        } else if let Some(([lower, upper], columns, rest)) =
            interval(&conditions, sides).filter(|it| kind == Inner || has_pairs && it.2.is_empty())
        {
            let lags = [0, 1].map(|side| {
                if let Role::EventTime { lag } = sides[side].role_of(&columns[side]) {
                    lag
                } else {
                    0
                }
            });
            // A row is emitted as late as its last partner may come. The padded side of an outer join has no time.
            for side in
                (0..2).filter(|side| matches!((kind, side), (Inner, _) | (Left, 0) | (Right, 1)))
            {
                let wait = [upper + lags[1], lags[0] - lower][side].max(lags[side]) + 1;
                facts.roles[side * left.roles.len()
                    + sides[side].index_of(&columns[side]).unwrap_or_default()] =
                    Role::EventTime { lag: wait };
            }
            conditions = rest;
            let shift = lags[1] - lags[0];
            (
                Method::Interval(lower + shift..=upper + shift),
                [
                    Some((left.millis(&columns[0])?, lags[0])),
                    Some((right.millis(&columns[1])?, lags[1])),
                ],
            )
        } else {
            (Method::Regular, [None, None])
        };
        if matches!(method, Method::Regular) && !self.env.is_batch() {
            facts.updates = left.updates || right.updates || !matches!(kind, Inner | LeftSemi);
        }

        // An inner join's further conditions are tested a batch at a time, after it.
        let (condition, both) =
            (conjunction(conditions.into_iter().cloned()), left.schema.join(&right.schema));
        let inside = condition.as_ref().filter(|_| kind != Inner);
        let mut packers = Vec::new();
        for (side, time) in times.into_iter().enumerate() {
            packers.push(Packer::new(sides[side], &keys[side], time)?);
        }
        if packers[0].key_codec.types() != packers[1].key_codec.types() {
            return Err(unsupported(format_args!(
                "a join of `{}` with `{}`, whose types differ,",
                shown(&keys[0]),
                shown(&keys[1])
            )));
        }
        if !has_pairs && inside.is_none() {
            packers[1].codec = Arc::new(Codec::new([])?);
        }
        let pair_codec = || Codec::new(left.types().chain(right.types()));
        let test = |it: &Expr, both: DFSchema| {
            Ok::<_, datafusion_common::DataFusionError>((
                Formula::new(it, &both)?,
                pair_codec()?,
                arrow_schema(&both),
            ))
        };
        let spec = Arc::new(JoinSpec {
            kind,
            condition: inside.map(|it| test(it, both?)).transpose()?,
            nulls: [packers[0].codec.nulls()?, packers[1].codec.nulls()?],
        });
        let layout =
            [packers[0].key_codec.types(), packers[0].codec.types(), packers[1].codec.types()]
                .map(<[_]>::to_vec);

        let is_sievable =
            matches!(kind, Inner | LeftSemi) && inside.is_none() && !keys[0].is_empty();
        let shared = left
            .rows
            .zip(right.rows)
            .filter(|_| is_sievable)
            .and_then(|it| side_to_share(it.into()));
        if let Some(side) = shared {
            inputs = sieved(inputs, side, [&packers[0].keys, &packers[1].keys]);
        }
        let nulls_match = join.null_equality == NullEquality::NullEqualsNull;
        let mut rows =
            inputs.into_iter().zip(packers).enumerate().map(|(side, (input, packer))| {
                let is_kept = spec.keeps_unmatched(side);
                let packed = input.stream.by_batch(PACK, move |changes, out| {
                    packer.pack(&changes, out, |_, row, has_null| match has_null && !nulls_match {
                        false => Some(row),
                        // No key of the other side ends like this.
                        true => is_kept
                            .then(|| KeyedRow { key: Key::joined(&row.key, &[side as u8]), ..row }),
                    })
                });
                packed.estimated(input.facts.rows)
            });
        let (key_names, details) =
            (shown(&keys[0]), format!("on=[{}] = [{}]", shown(&keys[0]), shown(&keys[1])));
        let tuples = match (rows.next(), rows.next()) {
            (Some(Stream::Batch(left)), Some(Stream::Batch(right))) => Stream::Batch(batch_join(
                [left, right],
                &spec,
                &keys,
                shared,
                format!("{kind}Join({details})"),
            )),
            (Some(Stream::Streaming(left)), Some(Stream::Streaming(right))) => {
                let (left, right, spec) = (
                    left.key_by_ref(|it| &it.key),
                    right.key_by_ref(|it| &it.key),
                    Arc::clone(&spec),
                );
                let (name, tuples) = match method {
                    Method::Regular => (
                        "Join",
                        left.connect(right).keyed_process(move |states| StreamJoin {
                            spec: Arc::clone(&spec),
                            sides: states.value("rows"),
                        }),
                    ),
                    Method::Windowed => {
                        let windows = left.connect(right).window(by_timestamp());
                        (
                            "WindowJoin",
                            windows.try_co_group(move |all, out| {
                                spec.of_groups(
                                    all.value.0.into_iter(),
                                    all.value.1.into_iter(),
                                    out,
                                )
                            }),
                        )
                    }
                    Method::Interval(bounds) => (
                        "IntervalJoin",
                        left.interval_join(right, bounds)
                            .try_filter_map(move |a, b| Ok::<_, BoxError>(spec.of_match(a, b))),
                    ),
                };
                self.stateful(
                    tuples,
                    (&format!("{kind}{name}"), details),
                    &key_names,
                    &layout.each_ref().map(Vec::as_slice),
                )
            }
            _ => unreachable!("a job has one mode"),
        };
        let joined = tuples.gather(
            Arc::new(if has_pairs { pair_codec()? } else { Codec::new(left.types())? }),
            None,
            facts,
        );
        condition.iter().filter(|_| kind == Inner).try_fold(joined, Relation::filter)
    }
}

/// If one side is shared, the other is read only after it, and can be sifted. The optimizer does not know of that gain.
fn side_to_share(rows: [u64; 2]) -> Option<usize> {
    /// One thread builds the table.
    const MOST_ROWS: u64 = 1 << 20;
    (0..2).find(|&side| rows[side] <= MOST_ROWS.min(rows[1 - side] / 2))
}

fn sieved(inputs: [Relation; 2], shared: usize, keys: [&Vec<Formula>; 2]) -> [Relation; 2] {
    let (sieve, mut sides) = (Arc::new(Sieve::new(inputs[shared].facts.rows.unwrap_or(0))), 0..);
    inputs.map(|input| {
        let (side, sieve) = (sides.next().unwrap_or_default(), Arc::clone(&sieve));
        let keys = keys[side].clone();
        let stream = match side == shared {
            true => input
                .stream
                .by_function("Fill Sieve", move || FillSieve(Arc::clone(&sieve), keys.clone())),
            false => {
                input.stream.by_batch("Sieve", move |it, out| out.emit(sieve.sift(&keys, it)?))
            }
        };
        Relation { stream, ..input }
    })
}

fn batch_join(
    [left, right]: [DataSet<KeyedRow>; 2],
    spec: &Arc<JoinSpec>,
    keys: &[Vec<Expr>; 2],
    shared: Option<usize>,
    name: String,
) -> DataSet<Tuple> {
    let [left_key, right_key] =
        [0, 1].map(|side| NamedKey::by_ref(&shown(&keys[side]), |it: &KeyedRow| &it.key));
    let (kind, has_condition, spec): (JoinType, _, _) =
        (spec.kind, spec.condition.is_some(), Arc::clone(spec));
    if has_condition {
        let groups =
            move |_: &Key,
                  left: nutkin::Group<KeyedRow>,
                  right: nutkin::Group<KeyedRow>,
                  out: &mut nutkin::Collector<Tuple>| spec.of_groups(left, right, out);
        return left
            .key_by_named(&left_key)
            .try_co_group(right.key_by_named(&right_key), groups)
            .name(name);
    }
    let pair = |spec: &JoinSpec, a: Option<&KeyedRow>, b: Option<&KeyedRow>| {
        spec.of_match(a, b).expect("this kind of join emits these")
    };
    if kind == Inner && keys[0].is_empty() {
        return left.cross(right, move |a, b| pair(&spec, Some(a), Some(b))).name(name);
    }
    let right = if spec.emits_pairs() { right } else { right.key_by_named(&right_key).distinct() };
    let (left, right) = (left.key_by_named(&left_key), right.key_by_named(&right_key));
    match kind {
        Inner | LeftSemi => shared
            .map(|side| [Hint::BroadcastFirst, Hint::BroadcastSecond][side])
            .into_iter()
            .fold(left.join(right, move |a, b| pair(&spec, Some(a), Some(b))), DataSet::hint),
        Right => left.right_outer_join(right, move |a, b| pair(&spec, a, Some(b))),
        Full => left.full_outer_join(right, move |a, b| pair(&spec, a, b)),
        LeftAnti => {
            return left
                .left_outer_join(right, move |a, b| spec.of_match(Some(a), b))
                .name(name)
                .filter_map(|it| it);
        }
        _ => left.left_outer_join(right, move |a, b| pair(&spec, Some(a), b)),
    }
    .name(name)
}
