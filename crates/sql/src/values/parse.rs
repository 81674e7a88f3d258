//! Reads values from text and from JSON, for casts and for files.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cast_utils::Parser;
use arrow::datatypes::{DataType, Float64Type};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::digits::plain_integer;
use super::moments::Moments;
use super::{from_integers, nanos_in, type_name};
use crate::error::Result;

const DECLARE: &str = "help: declare its columns with CREATE TABLE";

/// Builds one column. A value that does not fit adds a null.
pub(crate) struct Builder {
    data_type: DataType,
    values: Values,
    /// Whether it refuses a JSON object with a key that is none of its fields.
    pub(crate) is_closed: bool,
    is_exact: bool,
}

enum Values {
    Text(StringBuilder),
    Bytes(BinaryBuilder),
    Truth(BooleanBuilder),
    /// With the bits that they may have.
    Integer(Int64Builder, u32),
    Moment(Int64Builder, Moments),
    Float(Float64Builder),
    Decimal(Decimal128Builder, u8, i8),
    /// The fields of a row, the items of an array, or the keys and values of a map.
    Nested {
        parts: Vec<Builder>,
        lengths: Vec<usize>,
        nulls: NullBufferBuilder,
    },
}

impl Builder {
    pub(crate) fn new(data_type: &DataType) -> Self {
        Self::with_capacity(data_type, 0, 0)
    }

    /// `bytes` is for the text of all the rows.
    pub(crate) fn with_capacity(data_type: &DataType, rows: usize, bytes: usize) -> Self {
        let nested = |parts: &[arrow::datatypes::FieldRef]| Values::Nested {
            parts: parts.iter().map(|it| Self::new(it.data_type())).collect(),
            lengths: Vec::new(),
            nulls: NullBufferBuilder::new(0),
        };
        let values = match data_type {
            DataType::Boolean => Values::Truth(BooleanBuilder::with_capacity(rows)),
            DataType::Float32 | DataType::Float64 => {
                Values::Float(PrimitiveBuilder::with_capacity(rows))
            }
            DataType::Decimal128(precision, scale) => {
                Values::Decimal(PrimitiveBuilder::with_capacity(rows), *precision, *scale)
            }
            DataType::Struct(fields) => nested(fields),
            DataType::List(item) => nested(std::slice::from_ref(item)),
            DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
                nested(parts)
            }
            DataType::Binary => Values::Bytes(BinaryBuilder::with_capacity(rows, bytes)),
            _ if nanos_in(data_type).is_some() => {
                Values::Moment(PrimitiveBuilder::with_capacity(rows), Moments::new(data_type))
            }
            _ if data_type.is_integer() => Values::Integer(
                PrimitiveBuilder::with_capacity(rows),
                8 * data_type.primitive_width().unwrap_or(8) as u32,
            ),
            _ => Values::Text(StringBuilder::with_capacity(rows, bytes)),
        };
        Self { data_type: data_type.clone(), values, is_closed: false, is_exact: false }
    }

    /// An exact one refuses what it would cut: a part of a time, or the zero in front of an identifier.
    pub(crate) fn exact_if(mut self, is_exact: bool) -> Self {
        if let Values::Nested { parts, .. } = &mut self.values {
            parts.iter_mut().for_each(|it| it.is_exact = is_exact);
        }
        Self { is_exact, ..self }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.values, Values::Text(_) | Values::Bytes(_))
    }

    pub(crate) fn push_null(&mut self) {
        match &mut self.values {
            Values::Text(it) => it.append_null(),
            Values::Truth(it) => it.append_null(),
            Values::Integer(it, _) | Values::Moment(it, _) => it.append_null(),
            Values::Bytes(it) => it.append_null(),
            Values::Float(it) => it.append_null(),
            Values::Decimal(it, ..) => it.append_null(),
            Values::Nested { parts, lengths, nulls } => {
                parts
                    .iter_mut()
                    .filter(|_| matches!(self.data_type, DataType::Struct(_)))
                    .for_each(Self::push_null);
                lengths.push(0);
                nulls.append_null();
            }
        }
    }

    /// A cast also takes a fraction for an integer, and a year or a month for a date.
    #[inline(always)]
    pub(crate) fn push_text(&mut self, text: &str, is_cast: bool) -> Result<(), String> {
        let plain = if self.is_text() { text } else { text.trim_ascii() };
        let pushed = match &mut self.values {
            Values::Integer(..) | Values::Float(_)
                if self.is_exact && plain.starts_with('0') && is_identifier(plain) =>
            {
                None
            }
            Values::Text(it) => {
                it.append_value(text);
                Some(())
            }
            Values::Bytes(it) => {
                it.append_value(text);
                Some(())
            }
            Values::Truth(it) => parse_truth(plain).map(|value| it.append_value(value)),
            Values::Integer(it, bits) => {
                let is_cut = |rest: &str| {
                    rest.bytes().all(|it| it.is_ascii_digit() && (is_cast || it == b'0'))
                };
                let value = plain
                    .parse::<i64>()
                    .ok()
                    .or_else(|| plain.split_once('.').filter(|it| is_cut(it.1))?.0.parse().ok());
                value
                    .filter(|value| matches!(value >> (*bits - 1), 0 | -1))
                    .map(|value| it.append_value(value))
            }
            Values::Moment(it, moments) => {
                moments.parse(plain, is_cast, self.is_exact).map(|value| it.append_value(value))
            }
            Values::Float(it) => Float64Type::parse(plain).map(|value| it.append_value(value)),
            Values::Decimal(it, precision, scale) => {
                parse_decimal(plain, *precision, *scale).map(|value| it.append_value(value))
            }
            Values::Nested { .. } => None,
        };
        pushed.ok_or_else(|| self.refuse(text))
    }

    /// Adds the fields at `spans` of a text, up to the first that needs a closer look, which it gives back.
    #[inline]
    pub(crate) fn push_plain(
        &mut self,
        text: &str,
        spans: &mut impl Iterator<Item = Range<usize>>,
    ) -> Option<Range<usize>> {
        let (bytes, is_exact) = (text.as_bytes(), self.is_exact);
        match &mut self.values {
            Values::Integer(values, bits) => spans.find(|span| {
                let value = plain_integer(bytes, span.clone()).filter(|it| it >> (*bits - 1) == 0);
                value
                    .filter(|_| !is_exact || bytes[span.start] != b'0' || span.len() == 1)
                    .map(|it| values.append_value(it))
                    .is_none()
            }),
            Values::Text(values) => spans.find(|span| {
                let field = Some(&text[span.clone()])
                    .filter(|it| !it.is_empty() && !it.starts_with(['"', '\'']));
                field.map(|it| values.append_value(it)).is_none()
            }),
            Values::Moment(values, moments) => spans.find(|span| {
                moments
                    .parse(&text[span.clone()], false, is_exact)
                    .map(|it| values.append_value(it))
                    .is_none()
            }),
            _ => spans.next(),
        }
    }

    /// Like `push_text`, for a file of text, which has bytes in Base64.
    #[inline(always)]
    pub(crate) fn push_encoded(&mut self, text: &str) -> Result<(), String> {
        let Values::Bytes(bytes) = &mut self.values else { return self.push_text(text, false) };
        BASE64_STANDARD
            .decode(text)
            .map(|it| bytes.append_value(it))
            .map_err(|_| self.refuse(text) + " in Base64")
    }

    #[cold]
    fn refuse(&mut self, text: &str) -> String {
        self.push_null();
        format!(
            "{:?} is not a valid {}{}",
            String::from_iter(text.chars().take(60)),
            type_name(&self.data_type),
            if self.is_exact {
                format!(", as the first rows of the file are\n{DECLARE}")
            } else {
                String::new()
            }
        )
    }

    /// Fields that a row lacks are null, and others are passed over.
    pub(crate) fn push_json(&mut self, json: &str) -> Result<(), String> {
        let json = json.trim_ascii();
        if json == "null" {
            self.push_null();
            return Ok(());
        }
        let Values::Nested { parts, lengths, nulls } = &mut self.values else {
            return match json.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
                Some(text) if !text.contains('\\') => self.push_encoded(text),
                Some(_) => match serde_json::from_str::<String>(json) {
                    Ok(text) => self.push_encoded(&text),
                    Err(_) => Err(self.refuse(json)),
                },
                None if self.is_text() && json.starts_with(['{', '[']) => {
                    self.push_text(&compact(json), false)
                }
                None => self.push_text(json, false),
            };
        };
        let mut problem = None;
        let mut note = |name: &str, pushed: Result<(), String>| {
            problem = problem.take().or(pushed.err().map(|it| format!("{name}: {it}")));
        };
        let parsed = match &self.data_type {
            DataType::Struct(fields) => {
                let mut found = smallvec::SmallVec::<[&str; 16]>::from_elem("null", fields.len());
                let take =
                    |key: Cow<str>, value| match fields.iter().position(|it| *it.name() == key) {
                        Some(index) => found[index] = value,
                        None if self.is_closed && value != "null" => note(
                            &key,
                            Err(format!("the first rows of the file lack this key\n{DECLARE}")),
                        ),
                        None => {}
                    };
                each_entry(json, take).map(|()| {
                    for ((part, value), field) in parts.iter_mut().zip(found).zip(fields) {
                        note(field.name(), part.push_json(value));
                    }
                    1
                })
            }
            DataType::List(_) => serde_json::from_str::<Vec<&RawValue>>(json).map(|items| {
                items.iter().for_each(|item| note("an item", parts[0].push_json(item.get())));
                items.len()
            }),
            _ => {
                let mut entries = Vec::new();
                each_entry(json, |key, value| entries.push((key, value))).map(|()| {
                    for (key, value) in &entries {
                        note("a key", parts[0].push_text(key, false));
                        note(key, parts[1].push_json(value));
                    }
                    entries.len()
                })
            }
        };
        match parsed {
            Ok(length) => {
                lengths.push(length);
                nulls.append_non_null();
                problem.map_or(Ok(()), Err)
            }
            Err(error) if error.is_data() => Err(self.refuse(json)),
            Err(error) => {
                self.push_null();
                Err(format!(
                    "it is not JSON: {}",
                    error.to_string().replace("at line 1 column", "at column")
                ))
            }
        }
    }

    /// Takes the values so far.
    pub(crate) fn finish(&mut self) -> Result<ArrayRef> {
        let to = &self.data_type;
        Ok(match &mut self.values {
            Values::Text(it) => arrow::compute::cast(&it.finish(), to)?,
            Values::Bytes(it) => Arc::new(it.finish()),
            Values::Truth(it) => Arc::new(it.finish()),
            Values::Integer(it, _) | Values::Moment(it, _) => from_integers(&it.finish(), to)?,
            Values::Float(it) => arrow::compute::cast(&it.finish(), to)?,
            Values::Decimal(it, ..) => Arc::new(it.finish().with_data_type(to.clone())),
            Values::Nested { parts, lengths, nulls } => {
                let mut parts = parts.iter_mut().map(Self::finish).collect::<Result<Vec<_>>>()?;
                let (rows, nulls, offsets) =
                    (lengths.len(), nulls.finish(), OffsetBuffer::from_lengths(lengths.drain(..)));
                match to {
                    DataType::Struct(fields) => Arc::new(StructArray::try_new_with_length(
                        fields.clone(),
                        parts,
                        nulls,
                        rows,
                    )?),
                    DataType::List(item) => Arc::new(ListArray::try_new(
                        Arc::clone(item),
                        offsets,
                        parts.remove(0),
                        nulls,
                    )?),
                    DataType::Map(entry, _) if let DataType::Struct(fields) = entry.data_type() => {
                        let entries = StructArray::try_new(fields.clone(), parts, None)?;
                        Arc::new(MapArray::try_new(
                            Arc::clone(entry),
                            offsets,
                            entries,
                            nulls,
                            false,
                        )?)
                    }
                    _ => unreachable!("no other type is nested"),
                }
            }
        })
    }
}

/// Valid JSON without the space between its tokens.
pub(crate) fn compact(json: &str) -> String {
    let (mut is_in_text, mut is_escaped) = (false, false);
    let keep = |&char: &char| {
        is_in_text ^= char == '"' && !is_escaped;
        is_escaped = is_in_text && char == '\\' && !is_escaped;
        is_in_text || !char.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}

/// Gives each key of a JSON object, with the text of its value.
pub(crate) fn each_entry<'a>(
    json: &'a str,
    take: impl FnMut(Cow<'a, str>, &'a str),
) -> serde_json::Result<()> {
    struct Entries<F>(F);

    #[derive(serde::Deserialize)]
    struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

    impl<'a, F: FnMut(Cow<'a, str>, &'a str)> Visitor<'a> for Entries<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((Key(key), value)) = map.next_entry::<_, &RawValue>()? {
                self.0(key, value.get());
            }
            Ok(())
        }
    }
    let mut input = serde_json::Deserializer::from_str(json);
    input.deserialize_map(Entries(take)).and_then(|()| input.end())
}

/// Digits with a zero in front, or too many for a BIGINT.
pub(crate) fn is_identifier(text: &str) -> bool {
    text.len() > 1
        && text.bytes().all(|it| it.is_ascii_digit())
        && (text.starts_with('0') || text.parse::<i64>().is_err())
}

fn parse_truth(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|it| it.eq_ignore_ascii_case(text));
    is_among(["true", "t", "yes", "y", "1"])
        .then_some(true)
        .or(is_among(["false", "f", "no", "n", "0"]).then_some(false))
}

/// Rounds half away from zero.
fn parse_decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let (digits, exponent) = text
        .split_once(['e', 'E'])
        .map_or(Some((text, 0)), |it| Some((it.0, it.1.parse::<i16>().ok()?)))?;
    let (sign, digits) = digits
        .strip_prefix('-')
        .map_or((1, digits.strip_prefix('+').unwrap_or(digits)), |it| (-1, it));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    // How many of the digits stand before the point, once it has been moved by the scale.
    let (mut left, mut value) =
        (whole.len() as i64 + i64::from(exponent) + i64::from(scale), 0i128);
    for byte in whole.bytes().chain(fraction.bytes()) {
        let digit = char::from(byte).to_digit(10)?;
        match left {
            1.. => value = value.checked_mul(10)?.checked_add(digit.into())?,
            0 => value = value.checked_add((digit >= 5).into())?,
            _ => {}
        }
        left -= 1;
    }
    if left > 0 && value != 0 {
        value = value.checked_mul(10i128.checked_pow(left as u32)?)?;
    }
    (whole.len() + fraction.len() > 0 && value < 10i128.pow(precision.into()))
        .then_some(sign * value)
}
