//! Makes arrays, maps and rows, and takes them apart.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Int64Type};
use datafusion_expr::Expr;
use itertools::Itertools;

use super::{Arg, Functions, call, shared, unified};
use crate::error::{Result, invalid, unknown};
use crate::rows::Codec;
use crate::values::{any_null, list_of, map_of};

/// The values of each row in turn, and where each row's end.
fn row_by_row(columns: &[&ArrayRef]) -> Result<(ArrayRef, OffsetBuffer<i32>)> {
    let (rows, arrays) = (columns[0].len(), Vec::from_iter(columns.iter().map(|it| it.as_ref())));
    let order = Vec::from_iter(
        (0..rows).flat_map(|row| (0..columns.len()).map(move |column| (column, row))),
    );
    Ok((interleave(&arrays, &order)?, OffsetBuffer::from_repeated_length(columns.len(), rows)))
}

fn entry_types(map: &DataType) -> Option<[&DataType; 2]> {
    let Map(entry, _) = map else { return None };
    let Struct(parts) = entry.data_type() else { return None };
    Some([0, 1].map(|it| parts[it].data_type()))
}

pub(super) fn list(
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    shared(ListArray::try_new(
        Arc::new(Field::new_list_field(items.data_type().clone(), true)),
        offsets,
        items,
        nulls,
    )?)
}

pub(super) fn array_of(args: &[Arg]) -> Result<Arg> {
    let (items, item) = unified(args)?;
    let make = |it: &[ArrayRef]| {
        row_by_row(&Vec::from_iter(it)).and_then(|(items, offsets)| list(offsets, items, None))
    };
    Ok(Arg { expr: call("ARRAY", items, list_of(item.clone()), make), data_type: list_of(item) })
}

pub(super) fn add(all: &mut Functions) {
    all.add("$ARRAY", |args| Ok(Some(array_of(args)?.expr)));
    all.add("$MAP", |args| {
        let ((keys, key), (values, value)) =
            (unified(args.iter().step_by(2))?, unified(args.iter().skip(1).step_by(2))?);
        let (result, count) = (map_of(key, value), keys.len());
        if count == 0 || count != values.len() {
            return Ok(None);
        }
        Ok(Some(call("MAP", [keys, values].concat(), result, move |it| {
            let ((keys, offsets), (values, _)) = (
                row_by_row(&Vec::from_iter(&it[..count]))?,
                row_by_row(&Vec::from_iter(&it[count..]))?,
            );
            map(offsets, keys, values, None)
        })))
    });
    all.add("ROW", |args| {
        let fields: arrow::datatypes::Fields = args
            .iter()
            .enumerate()
            .map(|(nth, it)| Field::new(format!("EXPR${nth}"), it.data_type.clone(), true))
            .collect();
        let exprs = args.iter().map(|it| it.expr.clone()).collect();
        Ok((!args.is_empty()).then(|| {
            call("ROW", exprs, Struct(fields.clone()), move |it| {
                shared(StructArray::try_new(fields.clone(), it.to_vec(), None)?)
            })
        }))
    });
    all.add("$ITEM", |args| item(&args[0], &args[1]));
    all.add("CARDINALITY", |args| {
        let [Arg { expr, data_type: List(_) | Map(..) }] = args else { return Ok(None) };
        Ok(Some(call("CARDINALITY", vec![expr.clone()], Int32, |it| {
            let offsets = it[0]
                .as_map_opt()
                .map_or_else(|| it[0].as_list::<i32>().offsets(), MapArray::offsets);
            shared(Int32Array::new(
                offsets.lengths().map(|it| it as i32).collect(),
                it[0].nulls().cloned(),
            ))
        })))
    });
    for (name, part) in [("MAP_KEYS", 0), ("MAP_VALUES", 1)] {
        all.add(name, move |args| {
            let ([map], Some(types)) =
                (args, args.first().and_then(|it| entry_types(&it.data_type)))
            else {
                return Ok(None);
            };
            Ok(Some(call(name, vec![map.expr.clone()], list_of(types[part].clone()), move |it| {
                let map = it[0].as_map();
                list(
                    map.offsets().clone(),
                    Arc::clone(map.entries().column(part)),
                    map.nulls().cloned(),
                )
            })))
        });
    }
    all.add("MAP_ENTRIES", |args| {
        let [Arg { expr, data_type: Map(entry, _) }] = args else { return Ok(None) };
        Ok(Some(call(
            "MAP_ENTRIES",
            vec![expr.clone()],
            list_of(entry.data_type().clone()),
            |it| {
                let (_, offsets, entries, nulls, _) = it[0].as_map().clone().into_parts();
                list(offsets, Arc::new(entries), nulls)
            },
        )))
    });
    all.add("ELEMENT", |args| {
        let [Arg { expr, data_type: data_type @ List(_) }] = args else { return Ok(None) };
        let expr = call("ELEMENT", vec![expr.clone()], data_type.clone(), |it| {
            match it[0].as_list::<i32>().iter().flatten().any(|it| it.len() > 1) {
                true => Err(invalid("ELEMENT takes an array of at most one item")),
                false => Ok(Arc::clone(&it[0])),
            }
        });
        item(
            &Arg { expr, data_type: data_type.clone() },
            &Arg { expr: datafusion_expr::lit(1), data_type: Int32 },
        )
    });
    all.add("MAP_FROM_ARRAYS", |args| {
        let [Arg { data_type: List(key), .. }, Arg { data_type: List(value), .. }] = args else {
            return Ok(None);
        };
        let result = map_of(key.data_type().clone(), value.data_type().clone());
        Ok(Some(call(
            "MAP_FROM_ARRAYS",
            args.iter().map(|it| it.expr.clone()).collect(),
            result,
            zip,
        )))
    });
    all.add("$MULTISET", |args| {
        let List(item) = &args[0].data_type else { return Ok(None) };
        Ok(Some(call(
            "MULTISET",
            vec![args[0].expr.clone()],
            map_of(item.data_type().clone(), Int32),
            count_items,
        )))
    });
}

fn map(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if keys.logical_null_count() > 0 {
        return Err(invalid("a key of a MAP is NULL"));
    }
    let Map(entry, _) = map_of(keys.data_type().clone(), values.data_type().clone()) else {
        unreachable!("it is a map")
    };
    let Struct(fields) = entry.data_type().clone() else { unreachable!("an entry is a row") };
    shared(MapArray::try_new(
        entry,
        offsets,
        StructArray::try_new(fields, vec![keys, values], None)?,
        nulls,
        false,
    )?)
}

/// The items at some places of each list, from 0, and where each row's end.
pub(super) fn pick(
    lists: &ListArray,
    places: impl Iterator<Item = Range<i32>> + Clone,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let indices = places
        .clone()
        .zip(lists.offsets().iter())
        .flat_map(|(range, start)| range.map(move |it| start + it));
    Ok((
        OffsetBuffer::from_lengths(places.map(|it| it.len())),
        take(lists.values(), &Int32Array::from_iter_values(indices), None)?,
    ))
}

fn zip(args: &[ArrayRef]) -> Result<ArrayRef> {
    let ([keys, values], nulls) = ([0, 1].map(|it| args[it].as_list::<i32>()), any_null(args));
    let places = |lists: &ListArray| {
        let is_known = |row| nulls.as_ref().is_none_or(|it| it.is_valid(row));
        Vec::from_iter(
            (0..lists.len()).map(|row| 0..if is_known(row) { lists.value_length(row) } else { 0 }),
        )
    };
    if places(keys) != places(values) {
        return Err(invalid("the arrays of MAP_FROM_ARRAYS differ in length"));
    }
    let ((offsets, keys), (_, values)) =
        (pick(keys, places(keys).into_iter())?, pick(values, places(values).into_iter())?);
    map(offsets, keys, values, nulls)
}

/// How often each item other than null is in each list.
fn count_items(args: &[ArrayRef]) -> Result<ArrayRef> {
    let lists = args[0].as_list::<i32>();
    let (items, codec) = (lists.values(), Codec::new([lists.value_type()])?);
    let (packed, mut entries, mut lengths) =
        (codec.pack(std::slice::from_ref(items))?, Vec::new(), Vec::new());
    for ends in lists.offsets().windows(2) {
        let known = (ends[0] as usize..ends[1] as usize).filter(|&it| items.is_valid(it));
        let before = entries.len();
        entries.extend(known.map(|it| packed.get(it)).sorted().dedup_with_count());
        lengths.push(entries.len() - before);
    }
    let counts = Int32Array::from_iter_values(entries.iter().map(|it| it.0 as i32));
    map(
        OffsetBuffer::from_lengths(lengths),
        codec.unpack(entries.iter().map(|it| it.1))?.remove(0),
        Arc::new(counts),
        None,
    )
}

/// `array[1]`, `map[key]` or `row.field`. What is not there is null.
fn item(whole: &Arg, key: &Arg) -> Result<Option<Expr>> {
    let with = |key: Expr| vec![whole.expr.clone(), key];
    Ok(Some(match &whole.data_type {
        List(item) if key.data_type.is_integer() => {
            call("ITEM", with(key.to(&Int64)?), item.data_type().clone(), |it| {
                let list = it[0].as_list::<i32>();
                let places =
                    it[1].as_primitive::<Int64Type>().iter().enumerate().map(|(row, nth)| {
                        let nth = nth.filter(|nth| {
                            list.is_valid(row) && (1..=list.value_length(row).into()).contains(nth)
                        })?;
                        Some(list.offsets()[row] + nth as i32 - 1)
                    });
                Ok(take(list.values(), &Int32Array::from_iter(places), None)?)
            })
        }
        map if let Some([key_type, value_type]) = entry_types(map) => {
            call("ITEM", with(key.to(key_type)?), value_type.clone(), |it| {
                let (map, compare) = (
                    it[0].as_map(),
                    make_comparator(it[0].as_map().keys(), &it[1], Default::default())?,
                );
                let places = map.offsets().windows(2).enumerate().map(|(row, ends)| {
                    (ends[0]..ends[1])
                        .rfind(|&at| map.is_valid(row) && compare(at as usize, row).is_eq())
                });
                Ok(take(map.values(), &Int32Array::from_iter(places), None)?)
            })
        }
        Struct(fields) => {
            let name = key.text()?;
            let (index, field) = fields
                .find(name)
                .ok_or_else(|| unknown("field", name, fields.iter().map(|it| it.name())))?;
            call("ITEM", with(key.expr.clone()), field.data_type().clone(), move |it| {
                Ok(arrow::compute::nullif(
                    it[0].as_struct().column(index),
                    &arrow::compute::is_null(&it[0])?,
                )?)
            })
        }
        _ => return Ok(None),
    }))
}
