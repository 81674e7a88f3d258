//! Turns a logical plan into nutkin's operators.

mod aggregate;
mod identity;
mod join;
mod order;
mod over;
mod scan;
mod stream;
mod windows;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::{DFSchema, DFSchemaRef};
use datafusion_expr::{Expr, LogicalPlan};
use identity::Identity;
use itertools::Itertools;
use nutkin::{DataStream, Record};
pub(crate) use stream::{Env, Stream, both, each, each_env};

use crate::error::{Result, unsupported};
use crate::functions::{Arg, convert};
use crate::operators::{Formula, codec_of, evaluate_all};
use crate::planning::{Estimates, Extend, unique_name};
use crate::rows::{Changes, Codec, Gather, Key, KeyedRow, Packed, Source, Tuple};
use crate::settings::Settings;
use crate::values::{MILLIS, type_name};

/// What a column says about time. After an interval join, event time trails the watermark by a `lag`.
#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Plain,
    EventTime {
        lag: i64,
    },
    ProcessingTime,
    WindowEnd {
        lag: i64,
    },
}

/// The rows of a plan.
#[derive(Clone)]
pub(crate) struct Relation {
    pub(crate) stream: Stream<Changes>,
    pub(crate) facts: Facts,
}

#[derive(Clone)]
pub(crate) struct Facts {
    pub(crate) schema: DFSchemaRef,
    roles: Vec<Role>,
    /// Whether rows can be taken away again.
    pub(crate) updates: bool,
    /// A guess, in batch mode.
    rows: Option<u64>,
    /// By which columns the final rows of an updating query are to be shown.
    pub(crate) order: Vec<(usize, SortOptions)>,
}

impl Facts {
    fn plain(schema: &DFSchemaRef, updates: bool) -> Self {
        Self {
            schema: Arc::clone(schema),
            roles: vec![Role::Plain; schema.fields().len()],
            updates,
            rows: None,
            order: Vec::new(),
        }
    }

    fn index_of(&self, expr: &Expr) -> Option<usize> {
        match expr {
            Expr::Column(column) => self.schema.maybe_index_of_column(column),
            Expr::Alias(alias) => self.index_of(&alias.expr),
            _ => None,
        }
    }

    fn role_of(&self, expr: &Expr) -> Role {
        match expr {
            Expr::ScalarFunction(call) if call.name() == "PROCTIME" => Role::ProcessingTime,
            Expr::Alias(alias) => self.role_of(&alias.expr),
            expr => self.index_of(expr).map_or(Role::Plain, |it| self.roles[it]),
        }
    }

    /// The timestamp in milliseconds that `expr` gives.
    fn millis(&self, expr: &Expr) -> Result<Formula> {
        Formula::new(&Arg::new(expr.clone(), &self.schema)?.to(&MILLIS)?, &self.schema)
    }

    /// The end of the rows' window, and what makes it their timestamp, if one of `keys` is that.
    fn window_among<'a>(
        &self,
        keys: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Option<(Formula, i64)>> {
        let end = keys.into_iter().find_map(|it| {
            if let Role::WindowEnd { lag } = self.role_of(it) { Some((it, lag - 1)) } else { None }
        });
        end.filter(|_| !self.updates).map(|(it, shift)| Ok((self.millis(it)?, shift))).transpose()
    }

    /// The first column of event time that is not behind the watermark.
    pub(crate) fn event_time(&self) -> Result<Option<Formula>> {
        let index = self.roles.iter().position(|it| *it == Role::EventTime { lag: 0 });
        index
            .map(|it| self.millis(&Expr::Column(self.schema.columns().swap_remove(it))))
            .transpose()
    }

    fn types(&self) -> impl Iterator<Item = DataType> {
        self.schema.fields().iter().map(|it| it.data_type().clone())
    }
}

/// The schema of the batches. DataFusion's own view of what can be null does not always hold.
pub(crate) fn arrow_schema(schema: &DFSchema) -> SchemaRef {
    Arc::new(Schema::new(Vec::from_iter(
        schema.fields().iter().map(|it| Field::new(it.name(), it.data_type().clone(), true)),
    )))
}

/// An expression as plans show it.
fn shown<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> String {
    let text = exprs
        .into_iter()
        .map(|it| {
            it.try_as_col().map_or_else(|| it.human_display().to_string(), |it| it.name.clone())
        })
        .join(", ");
    if text.chars().count() > 200 { format!("{text:.200}...") } else { text }
}

pub(crate) struct Lowering<'a> {
    env: &'a Env,
    settings: &'a Settings,
    uids: HashSet<String>,
    /// The window whose rows are only to be cut into slices, because an aggregate makes the windows.
    sliced: Option<*const Extend>,
    /// How many joins are above the plan that is being lowered.
    joins_above: usize,
    estimates: Estimates,
    /// The plans whose rows can be used again.
    lowered: Option<HashMap<Identity, Relation>>,
}

impl<'a> Lowering<'a> {
    pub(crate) fn new(env: &'a Env, settings: &'a Settings) -> Self {
        Self {
            lowered: (!env.is_batch() && settings.may_share()).then(HashMap::new),
            env,
            settings,
            uids: HashSet::new(),
            sliced: None,
            joins_above: 0,
            estimates: Estimates::default(),
        }
    }

    pub(crate) fn lower(&mut self, plan: &LogicalPlan) -> Result<Relation> {
        let identity = self.lowered.as_ref().and_then(|_| Identity::of(plan, self.joins_above > 0));
        if let Some(relation) = identity.as_ref().and_then(|it| self.lowered.as_ref()?.get(it)) {
            return Ok(relation.clone());
        }
        let relation = self.lower_anew(plan)?;
        if let (Some(lowered), Some(identity)) = (&mut self.lowered, identity) {
            lowered.insert(identity, relation.clone());
        }
        Ok(relation)
    }

    fn lower_anew(&mut self, plan: &LogicalPlan) -> Result<Relation> {
        let mut relation = match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan)?,
            LogicalPlan::Values(values) => self.values(&values.values, &values.schema)?,
            LogicalPlan::EmptyRelation(empty) => {
                self.values(&vec![Vec::new(); empty.produce_one_row.into()], &empty.schema)?
            }
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input)?,
            LogicalPlan::Projection(projection) => {
                match self.top_n(&projection.input, Some(&projection.expr))? {
                    Some(ranked) => ranked,
                    None => self.lower(&projection.input)?,
                }
                .project(&projection.expr, &projection.schema)?
            }
            LogicalPlan::Filter(filter) => match self.top_n(plan, None)? {
                Some(ranked) => ranked,
                None => self.lower(&filter.input)?.filter(&filter.predicate)?,
            },
            LogicalPlan::Union(union) => self.union(union)?,
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate)?,
            LogicalPlan::Join(join) => {
                self.joins_above += 1;
                let joined = self.join(join)?;
                self.joins_above -= 1;
                joined
            }
            LogicalPlan::Window(window) => self.over(window)?,
            LogicalPlan::Sort(sort) => self.sort(sort, 0..sort.fetch.unwrap_or(usize::MAX))?,
            LogicalPlan::Limit(limit) => self.limit(limit)?,
            _ if let Some(extend) = Extend::of(plan) => self.extend(extend, plan.schema())?,
            LogicalPlan::Subquery(_) => return Err(unsupported("this LATERAL subquery")),
            other => {
                return Err(unsupported(format_args!(
                    "`{}`",
                    other.display().to_string().split(':').next().unwrap_or_default()
                )));
            }
        };
        relation.facts.schema = Arc::clone(plan.schema());
        relation.facts.rows =
            self.env.is_batch().then(|| self.estimates.of(plan)).flatten().map(|it| it.rows as u64);
        Ok(relation)
    }

    fn union(&mut self, union: &datafusion_expr::Union) -> Result<Relation> {
        let parts = union.inputs.iter().map(|input| {
            let columns = Vec::from_iter(input.schema().columns().into_iter().map(Expr::Column));
            self.lower(input)?.project(&columns, &union.schema)
        });
        let merged = parts.collect::<Result<Vec<_>>>()?.into_iter().reduce(|a, b| {
            let roles = a
                .facts
                .roles
                .iter()
                .zip(&b.facts.roles)
                .map(|(a, b)| if a == b { *a } else { Role::Plain })
                .collect();
            let facts = Facts::plain(&union.schema, a.facts.updates || b.facts.updates);
            Relation { stream: a.stream.union(b.stream), facts: Facts { roles, ..facts } }
        });
        // Settings need an operator, which a union is not.
        let Relation { stream, facts } = merged.expect("a union has inputs");
        Ok(Relation { stream: stream.by_batch("Union", |it, out| out.emit(it)), facts })
    }

    /// Names a keyed operator. Its uid has the types of its binary rows, so that a changed query cannot misread them.
    fn stateful<T: Record>(
        &mut self,
        stream: DataStream<T>,
        (kind, details): (&str, String),
        key: &str,
        layout: &[&[DataType]],
    ) -> Stream<T> {
        let layout = layout.iter().map(|it| it.iter().map(type_name).join(", ")).join("; ");
        let uid = unique_name(&format!("{kind}({layout})"), &mut self.uids);
        Stream::Streaming(stream.name(format!("{kind}({details})")).name_key(key).uid(uid))
    }
}

impl Relation {
    pub(crate) fn project(self, exprs: &[Expr], schema: &DFSchemaRef) -> Result<Self> {
        let (old, target) = (self.facts, arrow_schema(schema));
        let formulas = Formula::all(exprs, &old.schema)?;
        let order = old.order.iter().map(|&(index, options)| {
            Some((exprs.iter().position(|it| old.index_of(it) == Some(index))?, options))
        });
        let facts = Facts {
            schema: Arc::clone(schema),
            roles: exprs.iter().map(|it| old.role_of(it)).collect(),
            order: order.map_while(|it| it).collect(),
            ..old.clone()
        };
        let stream = self.stream.by_batch(
            &format!("Calc(select=[{}])", shown(exprs)),
            move |changes, out| {
                let columns = formulas.iter().zip(target.fields()).map(|(it, field)| {
                    convert(&it.evaluate(&changes.batch)?, field.data_type(), false)
                });
                out.emit(Changes::new(
                    &target,
                    columns.try_collect()?,
                    changes.len(),
                    changes.kinds,
                )?)
            },
        );
        Ok(Self { stream, facts })
    }

    fn filter(self, predicate: &Expr) -> Result<Self> {
        let test = Formula::new(predicate, &self.facts.schema)?;
        let stream = self.stream.by_batch(
            &format!("Calc(where=[{}])", shown([predicate])),
            move |changes, out| {
                let passes = test.test(&changes.batch)?;
                Some(changes.filter(&passes)?)
                    .filter(|it| it.len() > 0)
                    .map_or(Ok(()), |it| out.emit(it))
            },
        );
        Ok(Self { stream, ..self })
    }
}

/// What makes binary rows of a batch.
struct Packer {
    keys: Vec<Formula>,
    key_codec: Codec,
    /// Of the columns, or of none.
    codec: Arc<Codec>,
    /// The timestamps, and what is added to them.
    time: Option<(Formula, i64)>,
}

impl Packer {
    fn new(facts: &Facts, keys: &[Expr], time: Option<(Formula, i64)>) -> Result<Self> {
        let keys = Formula::all(keys, &facts.schema)?;
        Ok(Self {
            key_codec: codec_of(&keys)?,
            keys,
            codec: Arc::new(Codec::new(facts.types())?),
            time,
        })
    }

    /// Emits what `make` makes of each row, which it is given with its position and whether a key is null.
    #[inline]
    fn pack<T: Record>(
        &self,
        changes: &Changes,
        out: &mut crate::operators::Emitter<T>,
        mut make: impl FnMut(usize, KeyedRow, bool) -> Option<T>,
    ) -> Result<()> {
        let keys = evaluate_all(&self.keys, &changes.batch)?;
        let nulls = crate::values::any_null(&keys);
        let (keys, rows) = (
            self.key_codec.pack(&keys)?,
            self.codec.pack(&changes.batch.columns()[..self.codec.types().len()])?,
        );
        let times = self
            .time
            .as_ref()
            .map(|(it, shift)| {
                crate::values::integers(&it.evaluate(&changes.batch)?).map(|it| (it, *shift))
            })
            .transpose()?;
        for row in 0..changes.len() {
            times
                .iter()
                .for_each(|(times, shift)| out.stamp(times.values()[row].saturating_add(*shift)));
            let keyed = KeyedRow {
                kind: changes.kind(row),
                key: Key::new(keys.get(row)),
                columns: Packed::new(rows.get(row)),
            };
            make(row, keyed, nulls.as_ref().is_some_and(|it| it.is_null(row)))
                .map_or(Ok(()), |it| out.emit(it))?;
        }
        Ok(())
    }
}

const PACK: &str = "To Binary Rows";

impl Stream<Tuple> {
    /// The columns of the result are those of `codec`, and then the cells, unless `sources` says otherwise.
    fn gather(self, codec: Arc<Codec>, sources: Option<Vec<Source>>, facts: Facts) -> Relation {
        let (packed, schema) = (codec.types().len(), arrow_schema(&facts.schema));
        let plain = || {
            (0..packed)
                .map(Source::Column)
                .chain((0..schema.fields().len() - packed).map(Source::Cell))
                .collect()
        };
        let gather = Gather { codec, sources: sources.unwrap_or_else(plain).into(), schema };
        Relation {
            stream: each!(self, it => it.add_operator("To Arrow", move || gather.clone())),
            facts,
        }
    }
}

impl<T: Record> Stream<T> {
    /// Tells the batch optimizer of the rows.
    fn estimated(self, rows: Option<u64>) -> Self {
        match (self, rows) {
            (Self::Batch(set), Some(rows)) => Self::Batch(set.estimated_records(rows)),
            (stream, _) => stream,
        }
    }
}
