//! `+`, `-`, `*`, `/` and `%`. A result that does not fit its type is an error.

use arrow::array::{ArrayRef, AsArray, Datum, Decimal128Array, Scalar};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, i256};
use arrow::error::ArrowError;
use datafusion_common::ScalarValue;
use datafusion_expr::{ColumnarValue, Expr, Volatility};

use super::{Arg, Functions, call, call_with, shared, time, unified};
use crate::error::{Result, invalid};
use crate::values::{decimal_form, divide_rounding, is_number, type_name};

pub(super) fn add(all: &mut Functions) {
    for (names, operator) in [("$+", '+'), ("$-", '-'), ("$*", '*'), ("$/", '/'), ("$% MOD", '%')] {
        all.add(names, move |args| match args {
            [a, b] if is_number(&a.data_type) && is_number(&b.data_type) => {
                of_numbers(a, operator, b).map(Some)
            }
            [a, b] => time::arithmetic(a, operator, b),
            [only]
                if operator == '-'
                    && (only.data_type.is_numeric() || matches!(only.data_type, Interval(_))) =>
            {
                Ok(Some(call("-", vec![only.expr.clone()], only.data_type.clone(), |it| {
                    Ok(numeric::neg(&it[0])?)
                })))
            }
            _ => Ok(None),
        });
    }
}

fn of_numbers(a: &Arg, operator: char, b: &Arg) -> Result<Expr> {
    let has_decimal = [a, b].iter().any(|it| matches!(it.data_type, Decimal128(..)));
    if has_decimal && let Some(forms) = decimal_form(&a.data_type).zip(decimal_form(&b.data_type)) {
        let exact =
            |arg: &Arg, (precision, scale)| arg.to(&Decimal128(precision as u8, scale as i8));
        let result = decimal_result(forms, operator);
        let (args, to) = (vec![exact(a, forms.0)?, exact(b, forms.1)?], result.clone());
        return Ok(call_with(
            &operator.to_string(),
            args,
            result,
            Volatility::Immutable,
            move |it| of_decimals(&it.args, operator, &to),
        ));
    }
    let (args, result) = unified([a, b])?;
    let name = type_name(&result);
    Ok(call_with(&operator.to_string(), args, result, Volatility::Immutable, move |args| {
        let datum = |value: &ColumnarValue| match value {
            ColumnarValue::Array(array) => Ok(Box::new(array.clone()) as Box<dyn Datum>),
            ColumnarValue::Scalar(constant) => {
                constant.to_array().map(|it| Box::new(Scalar::new(it)) as _)
            }
        };
        let kernel = match operator {
            _ if args.return_type().is_null() => return args.args[0].to_array(args.number_rows),
            '+' => numeric::add,
            '-' => numeric::sub,
            '*' => numeric::mul,
            '/' => numeric::div,
            _ => numeric::rem,
        };
        kernel(&*datum(&args.args[0])?, &*datum(&args.args[1])?).map_err(|error| match error {
            ArrowError::ArithmeticOverflow(sum) => invalid(format_args!(
                "{} does not fit {name}\nhelp: cast to a wider type first",
                sum.trim_start_matches("Overflow happened on: ")
            )),
            error => error.into(),
        })
    }))
}

/// Flink's rules, which give up digits of the fraction, down to six, to stay within 38.
fn decimal_result(((p1, s1), (p2, s2)): ((i32, i32), (i32, i32)), operator: char) -> DataType {
    let (whole, scale) = match operator {
        '+' | '-' => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        '*' => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        '/' => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        _ => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    let scale = scale.min((38 - whole).max(6));
    Decimal128((whole + scale).clamp(1, 38) as u8, scale as i8)
}

fn of_decimals(args: &[ColumnarValue], operator: char, to: &DataType) -> Result<ArrayRef> {
    let (precision, scale) = decimal_form(to).expect("it is a decimal");
    let [s1, s2] = [0, 1].map(|it| decimal_form(&args[it].data_type()).map_or(0, |it| it.1));
    // The powers of ten by which the operands are raised, and by which the result is lowered.
    let powers = match operator {
        '*' => [0, 0, s1 + s2 - scale],
        '/' => [(scale + s2 - s1).max(0), (s1 - s2 - scale).max(0), 0],
        _ => [s1.max(s2) - s1, s1.max(s2) - s2, s1.max(s2) - scale],
    };
    let [up_a, up_b, down] =
        powers.map(|it| i256::from(10).checked_pow(it as u32).unwrap_or(i256::MAX));
    let small = |it: i256| it.to_i128().and_then(|it| i32::try_from(it).ok()).map(i128::from);
    let quick = match (small(up_a).zip(small(up_b)).filter(|_| powers[2] == 0), operator) {
        (Some(_), '*') => narrowly(args, |a, b| a * b),
        (Some((up_a, up_b)), '+') => narrowly(args, |a, b| a * up_a + b * up_b),
        (Some((up_a, up_b)), '-') => narrowly(args, |a, b| a * up_a - b * up_b),
        _ => None,
    };
    if let Some(result) = quick {
        return shared(result.with_data_type(to.clone()));
    }
    let (args, limit) = (ColumnarValue::values_to_arrays(args)?, 10u128.pow(precision as u32));
    let [a, b] = [0, 1].map(|it| args[it].as_primitive::<Decimal128Type>());
    let result: Decimal128Array = arrow::compute::try_binary(a, b, |a, b| {
        if b == 0 && matches!(operator, '/' | '%') {
            return Err(ArrowError::DivideByZero);
        }
        let value = widely(
            i256::from_i128(a).checked_mul(up_a),
            operator,
            i256::from_i128(b).checked_mul(up_b),
            down,
        );
        value.filter(|it| it.unsigned_abs() < limit).ok_or_else(|| {
            ArrowError::ComputeError(format!(
                "a result of `{operator}` does not fit {}",
                type_name(to)
            ))
        })
    })?;
    shared(result.with_data_type(to.clone()))
}

/// Operands of 64 bits are the common case. Their result has under 38 digits, and so fits its type. `None` if one is wider.
#[inline(always)]
fn narrowly(
    args: &[ColumnarValue],
    operate: impl Fn(i128, i128) -> i128,
) -> Option<Decimal128Array> {
    use ColumnarValue::{Array, Scalar};
    let one = |a: i128, b: i128| operate((a as i64).into(), (b as i64).into());
    let excess = |value: i128| (value >> 64) as i64 ^ (value as i64) >> 63;
    let decimals = |it: &ArrayRef| {
        let (_, values, nulls) = it.as_primitive::<Decimal128Type>().clone().into_parts();
        (values.iter().fold(0, |all, &it| all | excess(it)) == 0).then_some((values, nulls))
    };
    let (values, nulls): (Vec<_>, _) = match args {
        [Array(a), Array(b)] => {
            let ((a, a_nulls), (b, b_nulls)) = (decimals(a)?, decimals(b)?);
            (
                a.iter().zip(&b).map(|(&a, &b)| one(a, b)).collect(),
                NullBuffer::union(a_nulls.as_ref(), b_nulls.as_ref()),
            )
        }
        &[Array(ref a), Scalar(ScalarValue::Decimal128(Some(b), ..))] if excess(b) == 0 => {
            decimals(a).map(|(a, nulls)| (a.iter().map(|&a| one(a, b)).collect(), nulls))?
        }
        &[Scalar(ScalarValue::Decimal128(Some(a), ..)), Array(ref b)] if excess(a) == 0 => {
            decimals(b).map(|(b, nulls)| (b.iter().map(|&b| one(a, b)).collect(), nulls))?
        }
        _ => return None,
    };
    Some(Decimal128Array::new(values.into(), nulls))
}

fn widely(a: Option<i256>, operator: char, b: Option<i256>, down: i256) -> Option<i128> {
    let (a, b) = (a?, b?);
    let value = match operator {
        '+' => a.checked_add(b)?,
        '-' => a.checked_sub(b)?,
        '*' => a.checked_mul(b)?,
        '/' => divide_rounding(a, b),
        _ => a.checked_rem(b)?,
    };
    if down == i256::ONE { value } else { divide_rounding(value, down) }.to_i128()
}
