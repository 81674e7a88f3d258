//! Writes values as text.

use std::fmt::{UpperExp, Write};

use arrow::array::{Array, AsArray};
use arrow::datatypes::*;
use chrono::{DateTime, Timelike};

use super::nanos_in;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// As `CAST` to `STRING`.
    Cast,
    /// In a field of CSV or a table: the same, with `true` and `false`.
    Field,
    /// As Flink's print connector, which uses Java's `toString`.
    Print,
    Json,
}

/// Appends one value.
pub(crate) fn render(out: &mut String, array: &dyn Array, row: usize, style: Style) {
    let is_json = style == Style::Json;
    let quote = if is_json { "\"" } else { "" };
    if array.is_null(row) || array.data_type().is_null() {
        return out.push_str(if is_json || style == Style::Print { "null" } else { "NULL" });
    }
    // Writing to a string cannot fail.
    _ = match array.data_type() {
        DataType::Utf8 => return text(out, array.as_string::<i32>().value(row), style),
        DataType::Int8 => write!(out, "{}", array.as_primitive::<Int8Type>().value(row)),
        DataType::Int16 => write!(out, "{}", array.as_primitive::<Int16Type>().value(row)),
        DataType::Int32 => write!(out, "{}", array.as_primitive::<Int32Type>().value(row)),
        DataType::Int64 => write!(out, "{}", array.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => float(out, array.as_primitive::<Float32Type>().value(row), quote),
        DataType::Float64 => float(out, array.as_primitive::<Float64Type>().value(row), quote),
        DataType::Boolean if style == Style::Cast => {
            out.write_str(if array.as_boolean().value(row) { "TRUE" } else { "FALSE" })
        }
        DataType::Boolean => write!(out, "{}", array.as_boolean().value(row)),
        DataType::Decimal128(..) => {
            out.write_str(&array.as_primitive::<Decimal128Type>().value_as_string(row))
        }
        DataType::Binary if style == Style::Cast => {
            out.write_str(&String::from_utf8_lossy(array.as_binary::<i32>().value(row)))
        }
        DataType::Date32 | DataType::Time32(_) | DataType::Timestamp(..) => {
            out.push_str(quote);
            moment(out, array, row, style).and_then(|()| out.write_str(quote))
        }
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            sequence(out, ["[", "]"], items.len(), style, |out, index| {
                render(out, &items, index, style)
            })
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            sequence(out, ["{", "}"], entries.len(), style, |out, index| {
                let mut key = String::new();
                render(
                    &mut key,
                    entries.column(0),
                    index,
                    if is_json { Style::Field } else { style },
                );
                text(out, &key, style);
                out.push(if is_json { ':' } else { '=' });
                render(out, entries.column(1), index, style);
            })
        }
        DataType::Struct(fields) => {
            let brackets = match style {
                Style::Json => ["{", "}"],
                Style::Print => ["+I[", "]"],
                Style::Cast | Style::Field => ["(", ")"],
            };
            sequence(out, brackets, fields.len(), style, |out, index| {
                if is_json {
                    text(out, fields[index].name(), style);
                    out.push(':');
                }
                render(out, array.as_struct().column(index), row, style);
            })
        }
        _ => {
            return text(
                out,
                &arrow::util::display::array_value_to_string(array, row).unwrap_or_default(),
                style,
            );
        }
    };
}

fn text(out: &mut String, text: &str, style: Style) {
    match style {
        Style::Json if text.bytes().any(|it| it < b' ' || it == b'"' || it == b'\\') => {
            out.push_str(&serde_json::Value::from(text).to_string());
        }
        Style::Json => out.extend(["\"", text, "\""]),
        _ => out.push_str(text),
    }
}

fn sequence(
    out: &mut String,
    [open, close]: [&str; 2],
    count: usize,
    style: Style,
    item: impl Fn(&mut String, usize),
) -> std::fmt::Result {
    out.push_str(open);
    for index in 0..count {
        if index > 0 {
            out.push_str(if style == Style::Json { "," } else { ", " });
        }
        item(out, index);
    }
    out.write_str(close)
}

/// As Java writes it.
fn float<F: Copy + Into<f64> + std::fmt::Debug + UpperExp>(
    out: &mut String,
    value: F,
    quote: &str,
) -> std::fmt::Result {
    match value.into() {
        wide if wide.is_nan() => write!(out, "{quote}NaN{quote}"),
        wide if wide.is_infinite() => {
            write!(out, "{quote}{}Infinity{quote}", if wide < 0.0 { "-" } else { "" })
        }
        wide if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) => write!(out, "{value:?}"),
        _ => {
            let text = format!("{value:E}");
            out.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
        }
    }
}

fn moment(out: &mut String, array: &dyn Array, row: usize, style: Style) -> std::fmt::Result {
    let data_type = array.data_type();
    let value = match data_type {
        DataType::Date32 => array.as_primitive::<Date32Type>().value(row).into(),
        DataType::Time32(_) => array.as_primitive::<Time32MillisecondType>().value(row).into(),
        DataType::Timestamp(TimeUnit::Second, _) => {
            array.as_primitive::<TimestampSecondType>().value(row)
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            array.as_primitive::<TimestampMillisecondType>().value(row)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            array.as_primitive::<TimestampMicrosecondType>().value(row)
        }
        _ => array.as_primitive::<TimestampNanosecondType>().value(row),
    };
    let nanos = i128::from(value) * i128::from(nanos_in(data_type).unwrap_or(1));
    let (seconds, nanos) =
        (nanos.div_euclid(1_000_000_000) as i64, nanos.rem_euclid(1_000_000_000) as u32);
    let Some(time) = DateTime::from_timestamp(seconds, nanos) else {
        return write!(out, "{value}");
    };
    let needed = (0..3).find(|it| nanos % 1000u32.pow(3 - it) == 0).unwrap_or(3);
    let thousands = match data_type {
        DataType::Date32 => return write!(out, "{}", time.date_naive()),
        DataType::Timestamp(unit, _) => {
            write!(out, "{}{}", time.date_naive(), if style == Style::Print { 'T' } else { ' ' })?;
            if style == Style::Print { needed } else { *unit as u32 }
        }
        _ => needed,
    };
    write!(out, "{:02}:{:02}", time.hour(), time.minute())?;
    if style != Style::Print || time.second() > 0 || nanos > 0 {
        write!(out, ":{:02}", time.second())?;
    }
    match thousands {
        0 => Ok(()),
        _ => write!(out, ".{:01$}", nanos / 1000u32.pow(3 - thousands), 3 * thousands as usize),
    }
}
