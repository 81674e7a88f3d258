//! Functions of numbers.

use std::f64::consts;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::compute::binary;
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Decimal128Type, Float64Type, Int32Type};
use datafusion_expr::{Expr, Volatility, lit};
use datafusion_functions::math;

use super::{Arg, Functions, call, call_with, convert, shared, time};
use crate::error::{Result, invalid};
use crate::values::{decimal_form, divide_rounding};

type OfFloat = fn(f64) -> f64;

#[derive(Clone, Copy, Debug)]
enum Rounding {
    Round,
    Truncate,
    Floor,
    Ceil,
}

fn floats(array: &ArrayRef) -> &Float64Array {
    array.as_primitive()
}

pub(super) fn add(all: &mut Functions) {
    #[rustfmt::skip]
    let of_one: [(&str, OfFloat); 17] = [
        ("SQRT", f64::sqrt), ("EXP", f64::exp), ("LN", f64::ln), ("LOG10", f64::log10), ("LOG2", f64::log2),
        ("SIN", f64::sin), ("COS", f64::cos), ("TAN", f64::tan), ("COT", |it| 1.0 / it.tan()),
        ("ASIN", f64::asin), ("ACOS", f64::acos), ("ATAN", f64::atan), ("SINH", f64::sinh), ("COSH", f64::cosh),
        ("TANH", f64::tanh), ("DEGREES", f64::to_degrees), ("RADIANS", f64::to_radians),
    ];
    for (name, function) in of_one {
        all.add_kernel(name, (&[Float64], 0, Float64), move |it| {
            shared(floats(&it[0]).unary::<_, Float64Type>(function))
        });
    }
    let of_two = |function: fn(f64, f64) -> f64| {
        move |it: &[ArrayRef]| match it {
            [a, b] => shared(binary::<_, _, _, Float64Type>(floats(a), floats(b), function)?),
            _ => shared(floats(&it[0]).unary::<_, Float64Type>(f64::ln)),
        }
    };
    all.add_kernel("POWER POW", (&[Float64, Float64], 0, Float64), of_two(f64::powf));
    all.add_kernel("ATAN2", (&[Float64, Float64], 0, Float64), of_two(f64::atan2));
    all.add_kernel(
        "LOG",
        (&[Float64, Float64], 1, Float64),
        of_two(|base, it| it.ln() / base.ln()),
    );
    all.add_typed("PI", &[], 0, |_| Ok(lit(consts::PI)));
    all.add_typed("E", &[], 0, |_| Ok(lit(consts::E)));
    all.add_typed("RAND", &[], 0, |args| {
        let random = |rows| Float64Array::from_iter_values((0..rows).map(|_| fastrand::f64()));
        Ok(call_with("RAND", args, Float64, Volatility::Volatile, move |it| {
            shared(random(it.number_rows))
        }))
    });
    all.add_typed("RAND_INTEGER", &[Int32], 0, |args| {
        Ok(call_with("RAND_INTEGER", args, Int32, Volatility::Volatile, |it| {
            let draw = |bound: i32| {
                (bound > 0)
                    .then(|| fastrand::i32(0..bound))
                    .ok_or_else(|| invalid("the bound of RAND_INTEGER must be positive"))
            };
            shared(
                it.args[0]
                    .to_array(it.number_rows)?
                    .as_primitive::<Int32Type>()
                    .try_unary::<_, Int32Type, _>(draw)?,
            )
        }))
    });
    all.add("ABS", |args| Ok(only_number(args).map(|it| math::abs().call(vec![it.expr.clone()]))));
    all.add("SIGN", |args| {
        let Some(value) = only_number(args) else { return Ok(None) };
        let sign = call("SIGN", vec![value.to(&Float64)?], Float64, |it| {
            shared(
                floats(&it[0])
                    .unary::<_, Float64Type>(|it| if it == 0.0 { it } else { it.signum() }),
            )
        });
        Arg { expr: sign, data_type: Float64 }.to(&value.data_type).map(Some)
    });
    for (names, rounding) in [
        ("ROUND", Rounding::Round),
        ("TRUNCATE", Rounding::Truncate),
        ("FLOOR", Rounding::Floor),
        ("CEIL CEILING", Rounding::Ceil),
    ] {
        all.add(names, move |args| match (args, rounding) {
            ([value], _) if value.data_type.is_numeric() => round(value, 0, rounding).map(Some),
            ([value, digits], Rounding::Round | Rounding::Truncate)
                if value.data_type.is_numeric() =>
            {
                round(value, digits.integer()?.clamp(-38, 38), rounding).map(Some)
            }
            ([moment, unit], Rounding::Floor | Rounding::Ceil) => {
                time::round(moment, unit.text()?, matches!(rounding, Rounding::Ceil))
            }
            _ => Ok(None),
        });
    }
}

fn only_number(args: &[Arg]) -> Option<&Arg> {
    args.first().filter(|it| args.len() == 1 && it.data_type.is_numeric())
}

fn round(value: &Arg, digits: i32, rounding: Rounding) -> Result<Expr> {
    let name = format!("{rounding:?}[{digits}]").to_uppercase();
    let Some((precision, scale)) = decimal_form(&value.data_type) else {
        let rounded = call(&name, vec![value.to(&Float64)?], Float64, move |it| {
            shared(floats(&it[0]).unary::<_, Float64Type>(|it| round_float(it, digits, rounding)))
        });
        return Arg { expr: rounded, data_type: Float64 }.to(&value.data_type);
    };
    if digits >= scale {
        return Ok(value.expr.clone());
    }
    let result = match rounding {
        _ if value.data_type.is_integer() => value.data_type.clone(),
        Rounding::Floor | Rounding::Ceil => Decimal128(precision as u8, 0),
        _ if digits < 0 => Decimal128((precision + 1).min(38) as u8, 0),
        _ => Decimal128((precision - scale + digits + 1).min(38) as u8, digits as i8),
    };
    let (unit, zeros) =
        (10i128.saturating_pow((scale - digits) as u32), 10i128.pow(-digits.min(0) as u32));
    let to = result.clone();
    Ok(call(&name, vec![value.to(&Decimal128(precision as u8, scale as i8))?], result, move |it| {
        let rounded: Decimal128Array = it[0].as_primitive::<Decimal128Type>().unary(|it| {
            zeros.saturating_mul(match rounding {
                Rounding::Round => divide_rounding(it, unit),
                Rounding::Truncate => it / unit,
                Rounding::Floor => it.div_euclid(unit),
                Rounding::Ceil => -(-it).div_euclid(unit),
            })
        });
        convert(&shared(rounded.with_data_type(Decimal128(38, digits.max(0) as i8)))?, &to, false)
    }))
}

fn round_float(value: f64, digits: i32, rounding: Rounding) -> f64 {
    let whole: OfFloat = match rounding {
        Rounding::Round => f64::round,
        Rounding::Truncate => f64::trunc,
        Rounding::Floor => return value.floor(),
        Rounding::Ceil => return value.ceil(),
    };
    // Java moves the point in the shortest text, where 1.005 is not a little less. It has no negative zero.
    let shift = |value: f64, by: i32| {
        if by == 0 { Some(value) } else { format!("{value}e{by}").parse().ok() }
    };
    let shifted = shift(value, digits).filter(|it| it.abs() < 1e15);
    shifted.and_then(|it| shift(whole(it), -digits)).map_or(value, |it| it + 0.0)
}
