//! Operators that repeat rows: into windows, for the items of an array, or so many times.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, TimestampMillisecondArray};
use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::Emitter;
use crate::error::{Result, invalid};
use crate::planning::Window;
use crate::rows::Changes;
use crate::values::integers;

/// Emits batches of the rows that `copies` names, with the columns that `more` makes of what comes with them.
fn expand<X>(
    (changes, schema, out): (&Changes, &SchemaRef, &mut Emitter<Changes>),
    copies: impl Iterator<Item = (usize, X)>,
    more: impl Fn(Vec<X>) -> Result<Vec<ArrayRef>>,
) -> Result<()> {
    for chunk in &copies.chunks(Changes::ROWS.max(changes.len())) {
        let (rows, extras) = chunk.map(|(row, extra)| (row as u32, extra)).unzip();
        out.emit(changes.extended(schema, rows, more(extras)?)?)?;
    }
    Ok(())
}

/// `times` are in milliseconds. A row without one is in no window.
pub(crate) fn assign_windows(
    window: Window,
    times: &ArrayRef,
    job: (&Changes, &SchemaRef, &mut Emitter<Changes>),
) -> Result<()> {
    let times = integers(times)?;
    if times.iter().flatten().any(|it| it.unsigned_abs() > 1 << 60) {
        return Err(invalid("a timestamp is too far from 1970 for a window"));
    }
    // The first start and end, what is added to each for the next window, and how many there are.
    let series = |time: i64| match window {
        Window::Hop { size, slide, offset } => {
            let past = (time - offset).rem_euclid(slide);
            let count = if size == slide { 1 } else { (size - past + slide - 1) / slide };
            let start = time - past - (count - 1) * slide;
            ([start, start + size], [slide, slide], count)
        }
        Window::Cumulate { size, step, offset } => {
            let past = (time - offset).rem_euclid(size);
            ([time - past, time - past % step + step], [0, step], size / step - past / step)
        }
        Window::Session { .. } => unreachable!("sessions need state"),
    };
    let columns = |windows: Vec<[i64; 2]>| {
        let column = |side: usize, shift: i64| {
            Arc::new(TimestampMillisecondArray::from_iter_values(
                windows.iter().map(|it| it[side] + shift),
            )) as _
        };
        Ok(vec![column(0, 0), column(1, 0), column(1, -1)])
    };
    if times.null_count() == 0 && matches!(window, Window::Hop { size, slide, .. } if size == slide)
    {
        // A row is likely to be in the window of the one before it, which spares a division.
        let mut last = [0, 0];
        let windows = times.values().iter().map(|time| {
            if !(last[0]..last[1]).contains(time) {
                last = series(*time).0;
            }
            last
        });
        let (changes, schema, out) = job;
        return out.emit(changes.extended(
            schema,
            (0..times.len() as u32).collect(),
            columns(windows.collect())?,
        )?);
    }
    let copies = times.iter().enumerate().filter_map(|(row, time)| Some((row, series(time?))));
    let copies = copies.flat_map(|(row, (first, step, count))| {
        (0..count).map(move |nth| (row, [first[0] + nth * step[0], first[1] + nth * step[1]]))
    });
    expand(job, copies, columns)
}

pub(crate) fn unnest(
    lists: &ArrayRef,
    (is_outer, is_numbered): (bool, bool),
    job: (&Changes, &SchemaRef, &mut Emitter<Changes>),
) -> Result<()> {
    let (offsets, items) = match lists.as_map_opt() {
        Some(map) => (map.offsets(), Arc::new(map.entries().clone()) as ArrayRef),
        None => (lists.as_list::<i32>().offsets(), Arc::clone(lists.as_list::<i32>().values())),
    };
    let copies = offsets.windows(2).enumerate().flat_map(|(row, ends)| {
        let places = if lists.is_valid(row) { ends[0]..ends[1] } else { 0..0 };
        let padding = (is_outer && places.is_empty()).then_some((row, None));
        places.zip(1..).map(move |it| (row, Some(it))).chain(padding)
    });
    expand(job, copies, |places| {
        let items = arrow::compute::take(
            &items,
            &Int32Array::from_iter(places.iter().map(|it| it.map(|it| it.0))),
            None,
        )?;
        let mut columns = match items.as_struct_opt() {
            Some(rows) => rows.flatten().1,
            None => vec![items],
        };
        columns.extend(is_numbered.then(|| {
            Arc::new(Int32Array::from_iter(places.iter().map(|it| it.map(|it| it.1)))) as _
        }));
        Ok(columns)
    })
}

pub(crate) fn repeat(
    counts: &ArrayRef,
    job: (&Changes, &SchemaRef, &mut Emitter<Changes>),
) -> Result<()> {
    let counts = integers(counts)?;
    expand(
        job,
        counts
            .iter()
            .enumerate()
            .flat_map(|(row, count)| (0..count.unwrap_or(0)).map(move |_| (row, ()))),
        |_| Ok(Vec::new()),
    )
}
