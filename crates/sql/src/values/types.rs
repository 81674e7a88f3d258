//! Each of Flink's types is one of Arrow's, and all their parts can be null.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, TimeUnit};
use itertools::Itertools;

use crate::error::{Result, invalid, unsupported};

/// `TIMESTAMP(3)`.
pub(crate) const MILLIS: DataType = Timestamp(TimeUnit::Millisecond, None);
pub(crate) const TIME: DataType = Time32(TimeUnit::Millisecond);
pub(crate) const NANOS_A_DAY: i64 = 86_400_000_000_000;

pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub(crate) fn map_of(key: DataType, value: DataType) -> DataType {
    let entry =
        Struct(vec![Field::new("key", key, false), Field::new("value", value, true)].into());
    Map(Arc::new(Field::new("entries", entry, false)), false)
}

/// The nanoseconds in one unit of a date, a time or a timestamp.
pub(crate) fn nanos_in(data_type: &DataType) -> Option<i64> {
    match data_type {
        Date32 => Some(NANOS_A_DAY),
        Timestamp(unit, _) | Time32(unit) => Some(1000i64.pow(3 - *unit as u32)),
        _ => None,
    }
}

pub(crate) fn type_name(data_type: &DataType) -> String {
    let name = match data_type {
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INT",
        Int64 => "BIGINT",
        Float32 => "FLOAT",
        Float64 => "DOUBLE",
        Utf8 => "STRING",
        Binary => "BYTES",
        Date32 => "DATE",
        Time32(_) => "TIME",
        Interval(_) => "INTERVAL",
        Decimal128(precision, scale) => &format!("DECIMAL({precision}, {scale})"),
        Timestamp(unit, _) => &format!("TIMESTAMP({})", 3 * *unit as u8),
        List(item) => &format!("ARRAY<{}>", type_name(item.data_type())),
        Map(entry, _) if let Struct(parts) = entry.data_type() => {
            &format!("MAP<{}>", parts.iter().map(|it| type_name(it.data_type())).join(", "))
        }
        Struct(fields) => {
            let field = |it: &Arc<Field>| {
                format!("`{}` {}", it.name().replace('`', "``"), type_name(it.data_type()))
            };
            &format!("ROW<{}>", fields.iter().map(field).join(", "))
        }
        other => &other.to_string().to_uppercase(),
    };
    name.to_owned()
}

/// The type as which a column of Parquet or a field of a Rust type is seen.
pub(crate) fn native_type(foreign: &DataType) -> Result<DataType> {
    Ok(match foreign {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(_, 0..) => {
            foreign.clone()
        }
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date32 | Date64 => Date32,
        Time32(_) | Time64(_) => TIME,
        Timestamp(unit, _) => Timestamp(*unit, None),
        Dictionary(_, value) => native_type(value)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            list_of(native_type(item.data_type())?)
        }
        Map(entry, _) if let Struct(parts) = entry.data_type() => {
            map_of(native_type(parts[0].data_type())?, native_type(parts[1].data_type())?)
        }
        Struct(fields) => Struct(
            fields
                .iter()
                .map(|it| Ok(Field::new(it.name(), native_type(it.data_type())?, true)))
                .collect::<Result<_>>()?,
        ),
        other => return Err(unsupported(format_args!("the type {other}"))),
    })
}

pub(crate) fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_null()
}

/// The precision and the scale that hold an integer or a decimal.
pub(crate) fn decimal_form(data_type: &DataType) -> Option<(i32, i32)> {
    Some(match data_type {
        Int8 => (3, 0),
        Int16 => (5, 0),
        Int32 => (10, 0),
        Int64 => (19, 0),
        Decimal128(precision, scale) => ((*precision).into(), (*scale).into()),
        _ => return None,
    })
}

/// The type that holds the values of both.
pub(crate) fn common_type(a: &DataType, b: &DataType) -> Result<DataType> {
    let wider = || if a.primitive_width() >= b.primitive_width() { a.clone() } else { b.clone() };
    Ok(match (a, b) {
        (a, b) if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if a.is_integer() && b.is_integer() => wider(),
        _ if let Some(((p1, s1), (p2, s2))) = decimal_form(a).zip(decimal_form(b)) => {
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(38 - whole);
            Decimal128((whole + scale) as u8, scale as i8)
        }
        (Float32, other) | (other, Float32) if other.is_integer() => Float32,
        _ if a.is_numeric() && b.is_numeric() => Float64,
        (Date32 | Timestamp(..), Date32 | Timestamp(..)) => {
            if nanos_in(a) < nanos_in(b) { a } else { b }.clone()
        }
        (Utf8, other) | (other, Utf8) if other.is_primitive() || other == &Boolean => Utf8,
        (List(a), List(b)) => list_of(common_type(a.data_type(), b.data_type())?),
        _ => {
            return Err(invalid(format_args!(
                "{} and {} have no type in common",
                type_name(a),
                type_name(b)
            )));
        }
    })
}
