//! Window table functions, `UNNEST`, and the rest that repeats rows.

use std::sync::Arc;
use std::time::Duration;

use datafusion_common::DFSchemaRef;
use nutkin::{Collector, NamedKey, TimeWindows};

use super::{Facts, Lowering, PACK, Packer, Relation, Role, Stream, arrow_schema, shown};
use crate::error::{Result, invalid, unsupported};
use crate::operators::{Formula, assign_windows, repeat, unnest};
use crate::planning::{Extend, Extension, Window};
use crate::rows::{Cell, KeyedRow, Tuple};
use crate::values::integers;

pub(super) fn millis(span: i64) -> Duration {
    Duration::from_millis(span as u64)
}

/// The windows of rows that all have the timestamp of their own window, which is among their keys.
pub(super) fn by_timestamp() -> TimeWindows {
    TimeWindows::tumbling(millis(1))
}

pub(super) fn bounds(start: i64, end: i64) -> [Cell; 3] {
    [start, end, end - 1].map(|it| Cell::Exact(it.into()))
}

/// The longest span of time whose moments are all in the same windows.
fn slice_of(window: Window) -> Window {
    fn common_divisor(a: i64, b: i64) -> i64 {
        if b == 0 { a } else { common_divisor(b, a % b) }
    }
    match window {
        Window::Hop { size, slide, offset } => Window::Hop {
            size: common_divisor(size, slide),
            slide: common_divisor(size, slide),
            offset,
        },
        _ => Window::Hop { size: 1, slide: 1, offset: 0 },
    }
}

impl Lowering<'_> {
    pub(super) fn extend(&mut self, node: &Extend, schema: &DFSchemaRef) -> Result<Relation> {
        let is_sliced = self.sliced.take_if(|it| std::ptr::eq(*it, node)).is_some();
        let (Relation { stream, facts: old }, target) =
            (self.lower(&node.input)?, arrow_schema(schema));
        let mut facts = Facts { schema: Arc::clone(schema), order: Vec::new(), ..old.clone() };
        facts.roles.resize(schema.fields().len(), Role::Plain);
        let (argument, name) = (Formula::new(&node.exprs[0], &old.schema)?, shown(&node.exprs));
        let stream = match node.kind {
            Extension::Repeat => stream.by_batch("Repeat", move |it, out| {
                repeat(&argument.evaluate(&it.batch)?, (&it, &target, out))
            }),
            Extension::Unnest { is_outer, is_numbered } => {
                stream.by_batch(&format!("Unnest({name})"), move |it, out| {
                    unnest(
                        &argument.evaluate(&it.batch)?,
                        (is_outer, is_numbered),
                        (&it, &target, out),
                    )
                })
            }
            Extension::Window(window) => {
                let (time, first) = (old.millis(&node.exprs[0])?, old.roles.len());
                match old.role_of(&node.exprs[0]) {
                    _ if self.env.is_batch() => {}
                    _ if old.updates => {
                        return Err(invalid(
                            "a window cannot take rows that are updated, such as those of a GROUP BY or an outer join",
                        ));
                    }
                    Role::EventTime { lag } => facts.roles[first + 1..]
                        .copy_from_slice(&[Role::WindowEnd { lag }, Role::EventTime { lag }]),
                    Role::ProcessingTime if is_sliced => {
                        facts.roles[first + 1..].fill(Role::ProcessingTime)
                    }
                    Role::ProcessingTime => {
                        return Err(unsupported(
                            "a window in processing time, other than TUMBLE, HOP or SESSION straight into a GROUP BY,",
                        ));
                    }
                    _ => {
                        let column = shown(&node.exprs[..1]);
                        return Err(invalid(format_args!(
                            "cannot window on `{column}`: the column has no watermark\n\
                             help: add WATERMARK FOR {column} AS {column} - INTERVAL '5' SECOND to its CREATE TABLE"
                        )));
                    }
                }
                let window = match window {
                    _ if is_sliced => slice_of(window),
                    Window::Session { gap } => {
                        return self.sessions(node, gap, Relation { stream, facts: old }, facts);
                    }
                    window => window,
                };
                stream.by_batch(&format!("Window({window:?}, time=[{name}])"), move |it, out| {
                    assign_windows(window, &time.evaluate(&it.batch)?, (&it, &target, out))
                })
            }
        };
        Ok(Relation { stream, facts })
    }

    /// Gives each row its session, once that is over.
    fn sessions(
        &mut self,
        node: &Extend,
        gap: i64,
        input: Relation,
        mut facts: Facts,
    ) -> Result<Relation> {
        let (time, keys) = (input.facts.millis(&node.exprs[0])?, &node.exprs[1..]);
        let lag =
            if let Role::EventTime { lag } = input.facts.role_of(&node.exprs[0]) { lag } else { 0 };
        let packer = Arc::new(Packer::new(&input.facts, keys, Some((time.clone(), lag)))?);
        let (codec, key_types) = (Arc::clone(&packer.codec), packer.key_codec.types().to_vec());
        let timed = input.stream.by_batch(PACK, move |changes, out| {
            let times = integers(&time.evaluate(&changes.batch)?)?;
            packer.pack(&changes, out, |row, keyed, _| {
                arrow::array::Array::is_valid(&times, row).then(|| (times.value(row), keyed))
            })
        });
        let emit = |rows: &mut Vec<(i64, KeyedRow)>, (start, end), out: &mut Collector<Tuple>| {
            rows.drain(..).for_each(|(_, row)| {
                out.collect(Tuple::new(row.kind, row.columns).with(bounds(start, end)))
            });
        };
        let tuples = match timed {
            Stream::Streaming(rows) => {
                let windows =
                    rows.key_by_ref(|it| &it.1.key).window(TimeWindows::session(millis(gap)));
                let tuples = windows.process(move |mut all, out| {
                    emit(&mut all.value, (all.window.start - lag, all.window.end - lag), out)
                });
                self.stateful(
                    tuples,
                    ("Sessions", format!("gap=[{gap} ms]")),
                    &shown(keys),
                    &[&key_types, codec.types()],
                )
            }
            Stream::Batch(rows) => {
                let keyed = rows
                    .key_by_named(&NamedKey::by_ref(&shown(keys), |it: &(i64, KeyedRow)| {
                        &it.1.key
                    }));
                Stream::Batch(
                    keyed
                        .reduce_sorted_group(
                            |it| it.0,
                            move |_, group, out| {
                                let (mut session, mut group) = (Vec::new(), group.peekable());
                                while let Some(row) = group.next() {
                                    let end = row.0.saturating_add(gap);
                                    session.push(row);
                                    if group.peek().is_none_or(|next| next.0 > end) {
                                        let start = session[0].0;
                                        emit(&mut session, (start, end), out);
                                    }
                                }
                            },
                        )
                        .name("Sessions"),
                )
            }
        };
        // Rows have waited for their sessions, so their own times are behind the watermark.
        facts.roles[..codec.types().len()].fill(Role::Plain);
        Ok(tuples.gather(codec, None, facts))
    }
}
