//! `ORDER BY`, `LIMIT` and Top-N.

use std::ops::Range;
use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion_common::DFSchemaRef;
use datafusion_expr::utils::{conjunction, split_conjunction};
use datafusion_expr::{
    BinaryExpr, Expr, FetchType, Limit, LogicalPlan, Operator, SkipType, Sort, SortExpr,
};
use nutkin::{BoxError, Collector, NamedKey, ProcessFunction};

use super::{Facts, Lowering, PACK, Packer, Relation, Role, Stream, shown};
use crate::error::{Result, invalid};
use crate::operators::{
    Emitter, FirstRows, Formula, Groups, RankSpec, SortedRow, TopN, evaluate_all,
};
use crate::rows::{Cell, Changes, Codec, Key, RowKind, Tuple};

/// A batch job sorts whole partitions for a longer Top-N.
const MAX_BATCH_TOP: usize = 1000;

pub(super) fn options(by: &SortExpr) -> SortOptions {
    SortOptions { descending: !by.asc, nulls_first: by.nulls_first }
}

/// What makes sortable binary rows of a batch.
pub(super) struct Sorter {
    pub(super) packer: Packer,
    by: Vec<Formula>,
    pub(super) codec: Codec,
    /// Whether a row's key or place can differ each time it is worked out.
    is_volatile: bool,
}

impl Sorter {
    pub(super) fn new(
        facts: &Facts,
        keys: &[Expr],
        order: &[SortExpr],
        time: Option<(Formula, i64)>,
    ) -> Result<Self> {
        let by = Formula::all(order.iter().map(|it| &it.expr), &facts.schema)?;
        let codec = Codec::sorting(
            by.iter().zip(order).map(|(it, by)| (it.data_type.clone(), options(by))),
        )?;
        let is_volatile = keys.iter().chain(order.iter().map(|it| &it.expr)).any(Expr::is_volatile);
        Ok(Self { packer: Packer::new(facts, keys, time)?, by, codec, is_volatile })
    }

    pub(super) fn pack<T: nutkin::Record>(
        &self,
        changes: &Changes,
        out: &mut Emitter<T>,
        mut make: impl FnMut(usize, SortedRow) -> T,
    ) -> Result<()> {
        let orders = self.codec.pack(&evaluate_all(&self.by, &changes.batch)?)?;
        self.packer.pack(changes, out, |position, row, _| {
            Some(make(position, SortedRow { row, order: Key::new(orders.get(position)) }))
        })
    }

    /// Keeps of each key only the rows that can be among its first, in order, so that none displaces another.
    fn first(&self, changes: Changes, Cut { count, prefers_newer }: Cut) -> Result<Changes> {
        if count == usize::MAX || self.is_volatile {
            return Ok(changes);
        }
        let (mut groups, keys) =
            (Groups::default(), evaluate_all(&self.packer.keys, &changes.batch)?);
        let group_of = groups.of(&keys, None, changes.len(), &self.packer.key_codec)?;
        if groups.len() > changes.len() / 8 * 7 {
            return Ok(changes);
        }
        let (orders, mut kept) =
            (self.codec.pack(&evaluate_all(&self.by, &changes.batch)?)?, Vec::new());
        let order = |&row: &u32| (orders.get(row as usize), if prefers_newer { !row } else { row });
        let mut rows = Vec::from_iter(0..changes.len() as u32);
        rows.sort_unstable_by_key(|&row| group_of[row as usize]);
        for group in rows.chunk_by_mut(|a, b| group_of[*a as usize] == group_of[*b as usize]) {
            let first = if group.len() > count {
                group.select_nth_unstable_by_key(count, order).0
            } else {
                group
            };
            first.sort_unstable_by_key(order);
            kept.extend_from_slice(first);
        }
        changes.extended(changes.batch.schema_ref(), kept, [])
    }
}

/// How many rows of a key can matter, and whether the newer of two that tie is first.
#[derive(Clone, Copy)]
struct Cut {
    count: usize,
    prefers_newer: bool,
}

/// Lets the rows at these places pass.
struct Places(Range<usize>, usize);

impl ProcessFunction<Changes> for Places {
    type Out = Changes;

    fn process(&mut self, changes: Changes, out: &mut Collector<Changes>) -> Result<(), BoxError> {
        let [start, end] =
            [self.0.start, self.0.end].map(|it| it.saturating_sub(self.1).min(changes.len()));
        self.1 += changes.len();
        if start < end {
            out.collect(Changes { batch: changes.batch.slice(start, end - start), ..changes });
        }
        Ok(())
    }
}

/// The highest rank that `condition` lets pass, and whether it lets all up to that.
fn highest_rank(condition: &Expr, rank: &Expr) -> Option<(usize, bool)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (op, limit) = if **left == *rank {
        (*op, right)
    } else {
        (op.swap().filter(|_| **right == *rank)?, left)
    };
    let datafusion_common::ScalarValue::Int64(Some(limit)) = limit.as_literal()? else {
        return None;
    };
    let limit = usize::try_from(*limit).unwrap_or(0);
    match op {
        Operator::LtEq => Some((limit, true)),
        Operator::Lt => Some((limit.saturating_sub(1), true)),
        Operator::Eq => Some((limit, limit == 1)),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn limit(&mut self, limit: &Limit) -> Result<Relation> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return Err(invalid("LIMIT and OFFSET must be constants"));
        };
        let places = skip..fetch.map_or(usize::MAX, |it| it.saturating_add(skip));
        if let LogicalPlan::Sort(sort) = &*limit.input {
            return self.sort(sort, skip..places.end.min(sort.fetch.unwrap_or(usize::MAX)));
        }
        match self.lower(&limit.input)? {
            input if self.env.is_batch() => Ok(input.places(places)),
            input => self.rank(input, (&[], &[]), places, None),
        }
    }

    pub(super) fn sort(&mut self, sort: &Sort, places: Range<usize>) -> Result<Relation> {
        let input = self.lower(&sort.input)?;
        let is_by_time = sort.expr[0].asc
            && !input.facts.updates
            && matches!(
                input.facts.role_of(&sort.expr[0].expr),
                Role::EventTime { .. } | Role::ProcessingTime
            );
        let Stream::Batch(_) = input.stream else {
            return match places {
                Range { start: 0, end: usize::MAX } if is_by_time => {
                    let schema = Arc::clone(&input.facts.schema);
                    self.frames(input, (&[], &sort.expr), Vec::new(), &schema)
                }
                Range { end: usize::MAX, .. } => Err(invalid(
                    "a streaming ORDER BY without LIMIT must begin with a time attribute, ascending\nhelp: add a LIMIT, or use batch mode: --batch, or SET 'execution.runtime-mode' = 'batch'",
                )),
                places => self.rank(input, (&[], &sort.expr), places, None),
            };
        };
        let (sorter, count) = (Sorter::new(&input.facts, &[], &sort.expr, None)?, places.end);
        let (codec, by) =
            (Arc::clone(&sorter.packer.codec), shown(sort.expr.iter().map(|it| &it.expr)));
        let rows = input
            .stream
            .by_batch(PACK, move |changes, out| {
                sorter.pack(
                    &sorter.first(changes, Cut { count, prefers_newer: false })?,
                    out,
                    |_, row| row,
                )
            })
            .estimated(input.facts.rows);
        let Stream::Batch(rows) = rows else { unreachable!("a job has one mode") };
        let sorted = rows
            .key_by_named(&NamedKey::by_ref(&by, |it: &SortedRow| &it.order))
            .sort()
            .name(format!("Sort(orderBy=[{by}])"))
            .parallelism(1);
        let sorted =
            Stream::Batch(sorted.map(|it| Tuple::new(it.row.kind, it.row.columns)).name("Result"))
                .gather(codec, None, input.facts);
        Ok(if places == (0..usize::MAX) { sorted } else { sorted.places(places) })
    }

    /// Lowers a filter on `ROW_NUMBER`. `read` is all that reads its result, if that is known.
    pub(super) fn top_n(
        &mut self,
        plan: &LogicalPlan,
        read: Option<&[Expr]>,
    ) -> Result<Option<Relation>> {
        let LogicalPlan::Filter(filter) = plan else { return Ok(None) };
        let LogicalPlan::Window(window) = &*filter.input else { return Ok(None) };
        let [Expr::WindowFunction(function)] =
            &Vec::from_iter(window.window_expr.iter().map(|it| it.clone().unalias()))[..]
        else {
            return Ok(None);
        };
        let rank = window.schema.columns().pop().expect("a window adds a column");
        let mut conditions = split_conjunction(&filter.predicate);
        let limit = conditions
            .iter()
            .enumerate()
            .find_map(|(nth, it)| Some((nth, highest_rank(it, &Expr::Column(rank.clone()))?)));
        let (Some((nth, (count, is_all))), "row_number") = (limit, function.fun.name()) else {
            return Ok(None);
        };
        if self.env.is_batch() && count > MAX_BATCH_TOP {
            return Ok(None);
        }

        let (input, params) = (self.lower(&window.input)?, &function.params);
        if input.facts.window_among(&params.partition_by)?.is_some() {
            return self.over_relation(window, input)?.filter(&filter.predicate).map(Some);
        }
        if is_all {
            conditions.remove(nth);
        }
        let is_read = read.is_none_or(|it| {
            it.iter().chain(conditions.iter().copied()).any(|it| it.column_refs().contains(&rank))
        });
        let ranked = self.rank(
            input,
            (&params.partition_by, &params.order_by),
            0..count,
            Some((&window.schema, is_read)),
        )?;
        conjunction(conditions.into_iter().cloned())
            .iter()
            .try_fold(ranked, Relation::filter)
            .map(Some)
    }

    /// `numbered` is the schema with a rank, and whether anything reads that.
    fn rank(
        &mut self,
        input: Relation,
        (keys, order): (&[Expr], &[SortExpr]),
        places: Range<usize>,
        numbered: Option<(&DFSchemaRef, bool)>,
    ) -> Result<Relation> {
        let (old, sorter) = (&input.facts, Sorter::new(&input.facts, keys, order, None)?);
        let time = order.first().map(|it| (old.role_of(&it.expr), it.asc));
        let prefers_newer = order.len() == 1
            && matches!(time, Some((Role::EventTime { .. } | Role::ProcessingTime, false)));
        let is_by_arrival =
            order.is_empty() || order.len() == 1 && time == Some((Role::ProcessingTime, true));
        let mut facts = Facts::plain(
            numbered.map_or(&old.schema, |it| it.0),
            !self.env.is_batch() && (old.updates || !is_by_arrival),
        );
        if !facts.updates {
            facts.roles[..old.roles.len()].copy_from_slice(&old.roles);
        }
        if numbered.is_none() {
            facts.order =
                order.iter().map_while(|it| Some((old.index_of(&it.expr)?, options(it)))).collect();
        }
        let spec = RankSpec {
            places: places.clone(),
            emits_rank: numbered.is_some_and(|it| it.1),
            retracts: old.updates,
            prefers_newer,
        };
        let (codec, layout) = (
            Arc::clone(&sorter.packer.codec),
            [sorter.packer.key_codec.types(), sorter.codec.types()].map(<[_]>::to_vec),
        );
        let may_skip =
            !old.updates && (self.env.is_batch() || self.settings.mini_batch().is_some());
        // Rows that tie would be put in the wrong order by coming in the right one. By arrival, there is no order to put them in.
        let cuts = may_skip
            && (!prefers_newer || places.end == 1)
            && (!is_by_arrival || order.is_empty() && keys.is_empty());
        let kept = Cut { count: if cuts { places.end } else { usize::MAX }, prefers_newer };
        let rows = input.stream.by_batch(PACK, move |changes, out| {
            // Clocks can go back, and subtasks read theirs at different times.
            sorter.pack(&sorter.first(changes, kept)?, out, |_, row| {
                if is_by_arrival { SortedRow { order: Key::default(), ..row } } else { row }
            })
        });
        let directions =
            String::from_iter(order.iter().map(|it| if it.asc { " asc" } else { " desc" }));
        let details = format!(
            "partitionBy=[{}], orderBy=[{}]",
            shown(keys),
            shown(order.iter().map(|it| &it.expr))
        );
        let kind = format!("Rank[{}..{}{directions}]", places.start + 1, places.end);
        let tuples = match rows {
            Stream::Streaming(rows) => {
                let top_n = move |states: &mut nutkin::States| TopN {
                    spec: spec.clone(),
                    ranking: states.value("ranking"),
                };
                let tuples = rows.key_by_ref(|it| &it.row.key).keyed_process(top_n);
                self.stateful(
                    tuples,
                    (&kind, details),
                    &shown(keys),
                    &[&layout[0], &layout[1], codec.types()],
                )
            }
            Stream::Batch(rows) => {
                let keyed = rows
                    .key_by_named(&NamedKey::by_ref(&shown(keys), |it: &SortedRow| &it.row.key));
                let tops = keyed
                    .aggregate(FirstRows { count: places.end, prefers_newer })
                    .name(format!("{kind}({details})"));
                let numbered =
                    |((_, row), rank)| Tuple::new(RowKind::Insert, row).with_one(Cell::Exact(rank));
                Stream::Batch(
                    tops.flat_map(move |(_, top)| top.into_iter().zip(1..).map(numbered))
                        .name("Result"),
                )
            }
        };
        Ok(tuples.gather(codec, None, facts))
    }
}

impl Relation {
    fn places(self, places: Range<usize>) -> Self {
        let name = format!("Limit(places=[{places:?}])");
        let stream = super::each!(self.stream, it => it.process(move || Places(places.clone(), 0)).name(name).parallelism(1));
        Self { stream, ..self }
    }
}
