//! Functions of arrays, maps and rows.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Int64Type};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use datafusion_functions_nested as nested;

use super::{Arg, Functions, call, shared, unified};
use crate::error::{Result, unknown};
use crate::values::{list_of, map_of};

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

fn list(
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<arrow::buffer::NullBuffer>,
) -> Result<ArrayRef> {
    shared(ListArray::try_new(
        Arc::new(Field::new_list_field(items.data_type().clone(), true)),
        offsets,
        items,
        nulls,
    )?)
}

pub(super) fn add(all: &mut Functions) {
    all.add("$ARRAY", |args| {
        let (items, item) = unified(args)?;
        let make = |it: &[ArrayRef]| {
            row_by_row(&Vec::from_iter(it)).and_then(|(items, offsets)| list(offsets, items, None))
        };
        Ok((!items.is_empty()).then(|| call("ARRAY", items, list_of(item), make)))
    });
    all.add("$MAP", |args| {
        let ((keys, key), (values, value)) =
            (unified(args.iter().step_by(2))?, unified(args.iter().skip(1).step_by(2))?);
        let (result, count) = (map_of(key, value), keys.len());
        let (Map(entry, _), true) = (result.clone(), count > 0 && count == values.len()) else {
            return Ok(None);
        };
        let Struct(fields) = entry.data_type().clone() else { return Ok(None) };
        Ok(Some(call("MAP", [keys, values].concat(), result, move |it| {
            let ((keys, offsets), (values, _)) = (
                row_by_row(&Vec::from_iter(&it[..count]))?,
                row_by_row(&Vec::from_iter(&it[count..]))?,
            );
            shared(MapArray::try_new(
                Arc::clone(&entry),
                offsets,
                StructArray::try_new(fields.clone(), vec![keys, values], None)?,
                None,
                false,
            )?)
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
    all.add("ARRAY_POSITION", |args| {
        let position = with_item(args, nested::position::array_position_udf())?
            .map(|it| datafusion_expr::cast(it, Int32));
        let are_known =
            || args[0].expr.clone().is_not_null().and(args[1].expr.clone().is_not_null());
        position
            .map(|it| {
                datafusion_expr::when(
                    are_known(),
                    datafusion_functions::core::coalesce().call(vec![it, lit(0)]),
                )
                .end()
            })
            .transpose()
    });
    all.add("ARRAY_CONTAINS", |args| with_item(args, nested::array_has::array_has_udf()));
    all.add("ARRAY_REMOVE", |args| with_item(args, nested::remove::array_remove_all_udf()));
    all.add("ARRAY_SORT", |args| {
        let (Some(Arg { expr, data_type: List(_) }), ..=2) = (args.first(), args.len()) else {
            return Ok(None);
        };
        let order = match args.get(1).map(Arg::literal) {
            None | Some(Some(ScalarValue::Boolean(Some(true)))) => ["ASC", "NULLS FIRST"],
            Some(Some(ScalarValue::Boolean(Some(false)))) => ["DESC", "NULLS LAST"],
            _ => return Ok(None),
        };
        Ok(Some(nested::sort::array_sort(expr.clone(), lit(order[0]), lit(order[1]))))
    });
    let borrowed = [
        ("ARRAY_DISTINCT", nested::set_ops::array_distinct_udf(), 1..=1),
        ("ARRAY_REVERSE", nested::reverse::array_reverse_udf(), 1..=1),
        ("ARRAY_MAX", nested::min_max::array_max_udf(), 1..=1),
        ("ARRAY_MIN", nested::min_max::array_min_udf(), 1..=1),
        ("ARRAY_JOIN", nested::string::array_to_string_udf(), 2..=3),
    ];
    for (name, function, counts) in borrowed {
        all.add(name, move |args| {
            let fits = counts.contains(&args.len()) && matches!(args[0].data_type, List(_));
            Ok(fits.then(|| function.call(args.iter().map(|it| it.expr.clone()).collect())))
        });
    }
}

/// Calls a function of an array and a value of its items' type.
fn with_item(args: &[Arg], function: Arc<datafusion_expr::ScalarUDF>) -> Result<Option<Expr>> {
    let [Arg { expr, data_type: List(item) }, value] = args else { return Ok(None) };
    Ok(Some(function.call(vec![expr.clone(), value.to(item.data_type())?])))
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
