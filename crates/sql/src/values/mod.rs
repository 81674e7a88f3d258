//! Flink's types as Arrow's, and their values as text.

mod digits;
mod moments;
mod parse;
mod render;
mod types;

pub(crate) use moments::parse_timestamp;
pub(crate) use parse::{Builder, compact, each_entry, is_identifier};
pub(crate) use render::{Style, render};
pub(crate) use types::{
    MILLIS, NANOS_A_DAY, TIME, common_type, decimal_form, is_number, list_of, map_of, nanos_in,
    native_type, type_name,
};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int64Type};

/// An integer, a date, a time or a timestamp as the number that it is stored as.
pub(crate) fn integers(array: &dyn Array) -> crate::error::Result<Int64Array> {
    Ok(arrow::compute::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// The rows in which any of the columns is null.
pub(crate) fn any_null(columns: &[ArrayRef]) -> Option<NullBuffer> {
    columns
        .iter()
        .fold(None, |all, it| NullBuffer::union(all.as_ref(), it.logical_nulls().as_ref()))
}

/// The reverse of [`integers`]. A number that does not fit is an error.
pub(crate) fn from_integers(array: &Int64Array, to: &DataType) -> crate::error::Result<ArrayRef> {
    let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
    let narrow = if to.primitive_width() == Some(4) { &DataType::Int32 } else { &DataType::Int64 };
    let cast = |array: &dyn Array, to| arrow::compute::cast_with_options(array, to, &strict);
    let result = cast(array, narrow).and_then(|it| cast(&it, to));
    result
        .map_err(|_| crate::error::invalid(format_args!("a result does not fit {}", type_name(to))))
}

/// `dividend / divisor`, with a half rounded away from zero.
pub(crate) fn divide_rounding<N>(dividend: N, divisor: N) -> N
where
    N: arrow::array::ArrowNativeTypeOp,
{
    let abs = |n: N| if n.is_lt(N::ZERO) { n.neg_wrapping() } else { n };
    let (quotient, rest) = (dividend.div_wrapping(divisor), abs(dividend.mod_wrapping(divisor)));
    match rest.is_ge(abs(divisor).sub_wrapping(rest)) {
        false => quotient,
        true if dividend.is_lt(N::ZERO) == divisor.is_lt(N::ZERO) => quotient.add_wrapping(N::ONE),
        true => quotient.sub_wrapping(N::ONE),
    }
}
