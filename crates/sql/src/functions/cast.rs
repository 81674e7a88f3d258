//! `CAST`, and the expressions that choose among values.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, nullif};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, Float64Type};
use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{Case, Expr, lit};
use datafusion_functions::core;
use itertools::Itertools;

use super::{Arg, Functions, call, shared, unified};
use crate::error::{Result, invalid};
use crate::syntax::parse_type_name;
use crate::values::{
    Builder, NANOS_A_DAY, Style, common_type, decimal_form, from_integers, integers, nanos_in,
    render, type_name,
};

pub(super) fn add(all: &mut Functions) {
    for (name, is_try) in [("$CAST", false), ("$TRY_CAST", true)] {
        all.add(name, move |args| {
            cast(&args[0], &parse_type_name(args[1].text()?)?, is_try).map(Some)
        });
    }
    all.add("$LITERAL", |args| Ok(Some(args[0].expr.clone())));
    all.add("$CASE", case);
    all.add("IF", |args| if args.len() == 3 { case(args) } else { Ok(None) });
    all.add("COALESCE IFNULL", coalesce);
    all.add("NULLIF", |args| {
        let [value, other] = args else { return Ok(None) };
        let common = match (&value.data_type, &other.data_type) {
            (Utf8, to) | (to, Utf8) if !to.is_null() => to.clone(),
            (own, other) => common_type(own, other)?,
        };
        let args = vec![value.expr.clone(), other.to(&common)?];
        Ok(Some(call("NULLIF", args, value.data_type.clone(), move |it| {
            let matches = are_equal(&convert(&it[0], &common, false)?, &it[1])?;
            Ok(nullif(&it[0], &matches)?)
        })))
    });
    for (name, wanted) in [("GREATEST", Ordering::Greater), ("LEAST", Ordering::Less)] {
        all.add(name, move |args| {
            let (values, result) = unified(args)?;
            let better = move |best: ArrayRef, next: &ArrayRef| {
                let compare = make_comparator(next, &best, Default::default())?;
                let wins =
                    |row| next.is_null(row) || best.is_valid(row) && compare(row, row) == wanted;
                zip(&BooleanBuffer::collect_bool(best.len(), wins).into(), next, &best)
            };
            let pick =
                move |it: &[ArrayRef]| Ok(it[1..].iter().try_fold(Arc::clone(&it[0]), better)?);
            Ok((!values.is_empty()).then(|| call(name, values, result, pick)))
        });
    }
}

/// DataFusion makes it a `CASE` that has each argument but the last twice, so nesting doubles the work.
fn coalesce(args: &[Arg]) -> Result<Option<Expr>> {
    const MAX_DEPTH: usize = 10;
    fn arguments(expr: &Expr) -> Option<&[Expr]> {
        if let Expr::ScalarFunction(call) = expr
            && call.name() == "coalesce"
        {
            Some(&call.args)
        } else {
            None
        }
    }
    fn depth(expr: &Expr) -> usize {
        let mut deepest = 0;
        _ = expr.apply_children(|it| {
            deepest = deepest.max(depth(it));
            Ok(TreeNodeRecursion::Continue)
        });
        deepest + usize::from(arguments(expr).is_some())
    }
    let values = unified(args)?.0;
    let flat = Vec::from_iter(
        values.iter().flat_map(|it| arguments(it).unwrap_or(std::slice::from_ref(it))).cloned(),
    );
    if flat.iter().rev().skip(1).any(|it| depth(it) >= MAX_DEPTH) {
        return Err(invalid(format_args!(
            "it is past the limit of {MAX_DEPTH} levels of COALESCE inside other functions"
        )));
    }
    Ok((!flat.is_empty()).then(|| core::coalesce().call(flat)))
}

/// As `=` has it, where the two zeros of a float are equal.
fn are_equal(a: &ArrayRef, b: &ArrayRef) -> Result<BooleanArray> {
    if a.data_type().is_floating() {
        let (a, b) = (convert(a, &Float64, false)?, convert(b, &Float64, false)?);
        return Ok(BooleanArray::from_binary(
            a.as_primitive::<Float64Type>(),
            b.as_primitive::<Float64Type>(),
            |a, b| a == b,
        ));
    }
    let compare = make_comparator(a, b, Default::default())?;
    Ok(BooleanBuffer::collect_bool(a.len(), |row| compare(row, row).is_eq()).into())
}

/// Takes conditions and their values in turn, and then the value for none of them.
fn case(args: &[Arg]) -> Result<Option<Expr>> {
    let conditions = args[..args.len() - 1].iter().step_by(2);
    if conditions.clone().any(|it| !matches!(it.data_type, Boolean | Null)) {
        return Ok(None);
    }
    let (mut values, _) = unified(args.iter().skip(1).step_by(2).chain(args.last()))?;
    let otherwise = values.pop().map(Box::new);
    let branches = conditions
        .zip(values)
        .map(|(condition, value)| (Box::new(condition.expr.clone()), Box::new(value)));
    Ok(Some(Expr::Case(Case::new(None, branches.collect(), otherwise))))
}

/// If it `is_try`, a value that does not fit gives null.
pub(crate) fn cast(value: &Arg, to: &DataType, is_try: bool) -> Result<Expr> {
    if value.data_type == *to {
        return Ok(value.expr.clone());
    }
    if !can_convert(&value.data_type, to) {
        return Err(invalid(format_args!(
            "{} cannot be cast to {}",
            type_name(&value.data_type),
            type_name(to)
        )));
    }
    // A literal of BIGINT would be taken for an INT again.
    if let Some(constant) = value.literal().filter(|it| it.is_null() || *to != Int64)
        && let Ok(converted) = convert(&constant.to_array()?, to, is_try)
    {
        return Ok(lit(ScalarValue::try_from_array(&converted, 0)?));
    }
    let (name, target) =
        (format!("{}CAST[{}]", if is_try { "TRY_" } else { "" }, type_name(to)), to.clone());
    Ok(call(&name, vec![value.expr.clone()], to.clone(), move |it| {
        convert(&it[0], &target, is_try)
    }))
}

fn can_convert(from: &DataType, to: &DataType) -> bool {
    let all_fit = |a: &arrow::datatypes::Fields, b: &arrow::datatypes::Fields| {
        a.len() == b.len()
            && a.iter().zip(b).all(|(a, b)| can_convert(a.data_type(), b.data_type()))
    };
    match (from, to) {
        (Null, _) | (_, Utf8) | (Binary, Binary) => true,
        (Utf8, to) => !to.is_nested(),
        (List(a), List(b)) | (Map(a, _), Map(b, _)) => can_convert(a.data_type(), b.data_type()),
        (Struct(a), Struct(b)) => all_fit(a, b),
        (Date32, Time32(_)) | (Time32(_), Date32) => false,
        _ if nanos_in(from).is_some() => nanos_in(to).is_some(),
        _ => [from, to].iter().all(|it| it.is_numeric() || **it == Boolean),
    }
}

/// It also takes the types of Parquet and of Rust.
pub(crate) fn convert(array: &ArrayRef, to: &DataType, is_try: bool) -> Result<ArrayRef> {
    let from = array.data_type();
    let by_arrow = |array: &dyn Array, to| {
        let options = CastOptions { safe: is_try, ..CastOptions::default() };
        arrow::compute::cast_with_options(array, to, &options)
    };
    let misfit = |error| {
        invalid(format_args!(
            "a value of {} does not fit {}: {error}\nhelp: `TRY_CAST` gives NULL instead",
            type_name(from),
            type_name(to)
        ))
    };
    match (from, to) {
        _ if from == to => Ok(Arc::clone(array)),
        (Null, _) => Ok(new_null_array(to, array.len())),
        (Utf8, _) => {
            let mut builder = Builder::new(to);
            for text in array.as_string::<i32>() {
                match text.map(|text| builder.push_text(text, true)) {
                    None => builder.push_null(),
                    Some(Err(problem)) if !is_try => return Err(invalid(problem)),
                    Some(_) => {}
                }
            }
            builder.finish()
        }
        (LargeUtf8 | Utf8View | Dictionary(..), _) => {
            convert(&by_arrow(array, &crate::values::native_type(from)?)?, to, is_try)
        }
        (_, Utf8) => {
            let (mut builder, mut text) = (StringBuilder::new(), String::new());
            for row in 0..array.len() {
                text.clear();
                render(&mut text, array, row, Style::Cast);
                builder.append_option(array.is_valid(row).then_some(&text));
            }
            shared(builder.finish())
        }
        (LargeList(item) | FixedSizeList(item, _), List(_)) => {
            convert(&by_arrow(array, &List(Arc::clone(item)))?, to, is_try)
        }
        (List(_), List(item)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            shared(ListArray::try_new(
                Arc::clone(item),
                offsets,
                convert(&values, item.data_type(), is_try)?,
                nulls,
            )?)
        }
        (Map(..), Map(entry, _)) => {
            let (_, offsets, entries, nulls, _) = array.as_map().clone().into_parts();
            let entries = convert(&shared(entries)?, entry.data_type(), is_try)?;
            shared(MapArray::try_new(
                Arc::clone(entry),
                offsets,
                entries.as_struct().clone(),
                nulls,
                false,
            )?)
        }
        (Struct(_), Struct(fields)) => {
            let parts = array
                .as_struct()
                .columns()
                .iter()
                .zip(fields)
                .map(|(it, field)| convert(it, field.data_type(), is_try));
            shared(StructArray::try_new(
                fields.clone(),
                parts.try_collect()?,
                array.nulls().cloned(),
            )?)
        }
        _ if let Some((old, new)) = nanos_in(from).zip(nanos_in(to)) => {
            let rescale = |value: i64| {
                let value = if matches!(to, Time32(_)) {
                    value.rem_euclid(NANOS_A_DAY / old)
                } else {
                    value
                };
                if old < new {
                    Some(value.div_euclid(new / old))
                } else {
                    value.checked_mul(old / new)
                }
            };
            let result: Int64Array = integers(array)?.unary_opt(rescale);
            if result.null_count() > array.null_count() && !is_try {
                return Err(misfit("it is out of range".to_owned()));
            }
            from_integers(&result, to)
        }
        // Java goes by the shortest text of a float, where 1.005 is not a little less.
        (Float32 | Float64, Decimal128(..)) => convert(&convert(array, &Utf8, false)?, to, is_try),
        (Decimal128(_, scale), Float64) if *scale > 0 => {
            let unit = 10f64.powi((*scale).into());
            shared(
                array
                    .as_primitive::<Decimal128Type>()
                    .unary::<_, Float64Type>(|it| it as f64 / unit),
            )
        }
        (Int32 | Int64, Decimal128(precision, 0))
            if decimal_form(from).is_some_and(|it| it.0 <= (*precision).into()) =>
        {
            shared(
                integers(array)?.unary::<_, Decimal128Type>(i128::from).with_data_type(to.clone()),
            )
        }
        (Boolean, Decimal128(..)) => convert(&by_arrow(array, &Int8)?, to, is_try),
        (Decimal128(..), Boolean) => convert(&by_arrow(array, &Float64)?, to, is_try),
        _ => by_arrow(array, to).map_err(|error| misfit(error.to_string())),
    }
}
