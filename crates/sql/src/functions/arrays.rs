//! The functions whose names begin with `ARRAY_`.

use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;
use arrow::datatypes::DataType::*;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, ScalarUDF, lit};
use datafusion_functions_nested as nested;
use itertools::Itertools;

use super::collections::{array_of, list, pick};
use super::strings::Row;
use super::{Arg, Functions, call, shared, unified};
use crate::error::Result;
use crate::rows::Codec;
use crate::values::{any_null, common_type, list_of};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Combination {
    Concat,
    Union,
    Intersect,
    Except,
}

pub(super) fn add(all: &mut Functions) {
    use Combination::*;
    for (name, kind) in [
        ("ARRAY_CONCAT", Concat),
        ("ARRAY_UNION", Union),
        ("ARRAY_INTERSECT", Intersect),
        ("ARRAY_EXCEPT", Except),
    ] {
        all.add(name, move |args| {
            if kind == Concat || args.len() == 2 { combined(kind, args) } else { Ok(None) }
        });
    }
    for (name, place) in [("ARRAY_PREPEND", 0), ("ARRAY_APPEND", 1)] {
        all.add(name, move |args| {
            let [array, _] = args else { return Ok(None) };
            let mut parts = vec![array.clone()];
            parts.insert(place, array_of(&args[1..])?);
            combined(Concat, &parts)
        });
    }
    all.add("ARRAY_POSITION", |args| {
        Ok(array_and_item(args)?.map(|it| call("ARRAY_POSITION", it, Int32, position)))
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
    all.add("ARRAY_SLICE", |args| {
        let [array @ Arg { data_type: List(_), .. }, ends @ ..] = args else { return Ok(None) };
        if !(1..=2).contains(&ends.len()) || !ends.iter().all(|it| it.data_type.is_integer()) {
            return Ok(None);
        }
        let exprs = [Ok(array.expr.clone())].into_iter().chain(ends.iter().map(|it| it.to(&Int64)));
        Ok(Some(call("ARRAY_SLICE", exprs.collect::<Result<_>>()?, array.data_type.clone(), slice)))
    });
}

/// An array and a value, cast to items of one type.
fn array_and_item(args: &[Arg]) -> Result<Option<Vec<Expr>>> {
    let [array @ Arg { data_type: List(item), .. }, value] = args else { return Ok(None) };
    let common = if value.data_type == Utf8 {
        item.data_type().clone()
    } else {
        common_type(item.data_type(), &value.data_type)?
    };
    Ok(Some(vec![array.to(&list_of(common.clone()))?, value.to(&common)?]))
}

fn with_item(args: &[Arg], function: Arc<ScalarUDF>) -> Result<Option<Expr>> {
    Ok(array_and_item(args)?.map(|it| function.call(it)))
}

fn position(args: &[ArrayRef]) -> Result<ArrayRef> {
    let lists = args[0].as_list::<i32>();
    let compare = make_comparator(lists.values(), &args[1], Default::default())?;
    let places = lists.offsets().windows(2).enumerate().map(|(row, ends)| {
        (ends[0]..ends[1])
            .find(|&at| compare(at as usize, row).is_eq())
            .map_or(0, |at| at - ends[0] + 1)
    });
    shared(Int32Array::new(places.collect(), any_null(args)))
}

fn combined(kind: Combination, args: &[Arg]) -> Result<Option<Expr>> {
    let (arrays, result @ List(_)) = unified(args)? else { return Ok(None) };
    Ok(Some(call(&format!("ARRAY_{kind:?}").to_uppercase(), arrays, result, move |it| {
        combine(kind, it)
    })))
}

/// Items keep their order. All but a concatenation have each only once.
fn combine(kind: Combination, args: &[ArrayRef]) -> Result<ArrayRef> {
    let lists = Vec::from_iter(args.iter().map(|it| it.as_list::<i32>()));
    let codec = Codec::new([lists[0].value_type()])?;
    let compared = lists.iter().filter(|_| kind != Combination::Concat);
    let packed: Vec<_> =
        compared.map(|it| codec.pack(std::slice::from_ref(it.values()))).try_collect()?;
    let (mut items, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..args[0].len() {
        let of = |nth: usize| {
            (lists[nth].offsets()[row]..lists[nth].offsets()[row + 1])
                .map(move |at| (nth, at as usize))
        };
        let (value, before) = (|&(nth, at): &(usize, usize)| packed[nth].get(at), items.len());
        match kind {
            Combination::Concat => items.extend((0..lists.len()).flat_map(of)),
            Combination::Union => items.extend(of(0).chain(of(1)).unique_by(value)),
            _ => {
                let others = AHashSet::from_iter(of(1).map(|it| value(&it)));
                items.extend(
                    of(0)
                        .filter(|it| others.contains(value(it)) == (kind == Combination::Intersect))
                        .unique_by(value),
                );
            }
        }
        lengths.push(items.len() - before);
    }
    let items = interleave(&Vec::from_iter(lists.iter().map(|it| it.values().as_ref())), &items)?;
    list(OffsetBuffer::from_lengths(lengths), items, any_null(args))
}

/// Both ends are included. 0 is 1, and a negative one counts from the end.
fn slice(args: &[ArrayRef]) -> Result<ArrayRef> {
    let (lists, row_at) = (args[0].as_list::<i32>(), Row::of(args));
    let places = (0..lists.len()).map(|row| {
        let length = i64::from(lists.value_length(row));
        let end = |nth| match row_at(row)
            .number(nth)
            .map_or(length, |it| if it < 0 { it + length + 1 } else { it })
        {
            0 => 1,
            place => place,
        };
        (end(1) - 1).clamp(0, length) as i32..end(2).clamp(0, length) as i32
    });
    let (offsets, items) = pick(lists, places)?;
    list(offsets, items, any_null(args))
}
