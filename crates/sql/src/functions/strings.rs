//! Functions of strings.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListBuilder, StringArray, StringBuilder};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Int64Type;
use datafusion_expr::{ScalarUDF, binary_expr};
use datafusion_functions::{string, unicode};
use itertools::Itertools;

use super::{Arg, Functions, shared};
use crate::error::{Result, invalid};
use crate::values::{any_null, list_of};

/// The longest string that a function makes by padding or repeating.
const MAX_LENGTH: i64 = 1 << 24;

/// The arguments of one row, none of which is null.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    texts: [Option<&'a StringArray>; MAX_ARGUMENTS],
    numbers: [Option<&'a Int64Array>; MAX_ARGUMENTS],
    row: usize,
}

const MAX_ARGUMENTS: usize = 4;

impl<'a> Row<'a> {
    /// What gives each row. The types of the columns are looked up only once.
    pub(super) fn of(args: &'a [ArrayRef]) -> impl Fn(usize) -> Self + Copy {
        let texts = std::array::from_fn(|nth| args.get(nth)?.as_string_opt());
        let numbers = std::array::from_fn(|nth| args.get(nth)?.as_primitive_opt());
        move |row| Self { texts, numbers, row }
    }

    #[inline]
    pub(super) fn text(&self, index: usize) -> &'a str {
        self.optional_text(index).expect("the argument is a string")
    }

    #[inline]
    pub(super) fn optional_text(&self, index: usize) -> Option<&'a str> {
        Some(self.texts[index]?.value(self.row))
    }

    #[inline]
    pub(super) fn number(&self, index: usize) -> Option<i64> {
        Some(self.numbers[index]?.value(self.row))
    }
}

/// Collects `function` of each row, or null where an argument is null.
pub(super) fn by_row<'a, A: Array + FromIterator<Option<T>> + 'static, T>(
    args: &'a [ArrayRef],
    mut function: impl FnMut(Row<'a>) -> Option<T>,
) -> Result<ArrayRef> {
    let (nulls, row_at) = (any_null(args), Row::of(args));
    let is_known = |&row: &usize| nulls.as_ref().is_none_or(|it| it.is_valid(row));
    shared(A::from_iter(
        (0..args[0].len())
            .map(|row| Some(row).filter(is_known).and_then(|row| function(row_at(row)))),
    ))
}

pub(super) fn add(all: &mut Functions) {
    let mut borrow =
        |names, function: Arc<ScalarUDF>, parameters: &[DataType], optional, result: DataType| {
            all.add_typed(names, parameters, optional, move |args| {
                Ok(datafusion_expr::cast(function.call(args), result.clone()))
            });
        };
    borrow("UPPER", string::upper(), &[Utf8], 0, Utf8);
    borrow("LOWER", string::lower(), &[Utf8], 0, Utf8);
    borrow("CHAR_LENGTH CHARACTER_LENGTH", unicode::character_length(), &[Utf8], 0, Int32);
    borrow("BTRIM", string::btrim(), &[Utf8, Utf8], 1, Utf8);
    borrow("LTRIM", string::ltrim(), &[Utf8, Utf8], 1, Utf8);
    borrow("RTRIM", string::rtrim(), &[Utf8, Utf8], 1, Utf8);
    borrow("REPLACE", string::replace(), &[Utf8, Utf8, Utf8], 0, Utf8);
    borrow("TRANSLATE", unicode::translate(), &[Utf8, Utf8, Utf8], 0, Utf8);
    borrow("REVERSE", unicode::reverse(), &[Utf8], 0, Utf8);
    borrow("ASCII", string::ascii(), &[Utf8], 0, Int32);
    borrow("INSTR", unicode::strpos(), &[Utf8, Utf8], 0, Int32);
    borrow("STARTSWITH", string::starts_with(), &[Utf8, Utf8], 0, Boolean);
    borrow("ENDSWITH", string::ends_with(), &[Utf8, Utf8], 0, Boolean);
    borrow("UUID", string::uuid(), &[], 0, Utf8);
    let texts = |args: &[Arg]| args.iter().map(|it| it.to(&Utf8)).collect::<Result<Vec<_>>>();
    all.add("CONCAT $||", move |args| {
        Ok(texts(args)?
            .into_iter()
            .reduce(|a, b| binary_expr(a, datafusion_expr::Operator::StringConcat, b)))
    });
    all.add("CONCAT_WS", move |args| {
        Ok((args.len() > 1).then_some(string::concat_ws().call(texts(args)?)))
    });

    let mut own = |names,
                   parameters: &[DataType],
                   optional,
                   function: for<'a> fn(Row<'a>) -> Option<Cow<'a, str>>| {
        all.add_kernel(names, (parameters, optional, Utf8), move |it| {
            by_row::<StringArray, _>(it, function)
        });
    };
    own("SUBSTRING SUBSTR", &[Utf8, Int64, Int64], 1, |it| {
        substring(it.text(0), it.number(1)?, it.number(2).unwrap_or(i64::MAX)).map(Cow::from)
    });
    own("LEFT", &[Utf8, Int64], 0, |it| {
        substring(it.text(0), 1, it.number(1)?.max(0)).map(Cow::from)
    });
    own("RIGHT", &[Utf8, Int64], 0, |it| {
        let count = it.number(1)?.clamp(0, it.text(0).chars().count() as i64);
        substring(it.text(0), -count, count).map(Cow::from)
    });
    own("SPLIT_INDEX", &[Utf8, Utf8, Int64], 0, |it| {
        let (text, nth) =
            (Some(it.text(0)).filter(|it| !it.is_empty())?, it.number(2)?.try_into().ok()?);
        let part = match it.text(1).as_bytes() {
            // A search for a string takes long to set up.
            &[separator] => {
                let mut ends = text.bytes().positions(|it| it == separator);
                let start = if nth == 0 { 0 } else { ends.nth(nth - 1)? + 1 };
                Some(&text[start..ends.next().unwrap_or(text.len())])
            }
            _ => text.split(it.text(1)).nth(nth),
        };
        part.map(Cow::from)
    });
    own("INITCAP", &[Utf8], 0, |it| {
        let words = it.text(0).split_inclusive(|it: char| !it.is_ascii_alphanumeric());
        let cased = words.flat_map(str::char_indices).map(|(at, char)| {
            if at == 0 { char.to_ascii_uppercase() } else { char.to_ascii_lowercase() }
        });
        Some(cased.collect())
    });
    own("$OVERLAY", &[Utf8, Utf8, Int64, Int64], 1, |it| {
        let (text, from) = (it.text(0), it.number(2)?);
        if !(1..=text.chars().count() as i64).contains(&from) {
            return Some(text.into());
        }
        let rest = match it.number(3).unwrap_or(it.text(1).chars().count() as i64) {
            ..=0 => "",
            length => substring(text, from.saturating_add(length), i64::MAX)?,
        };
        Some([substring(text, 1, from - 1)?, it.text(1), rest].concat().into())
    });
    own("JSON_QUOTE", &[Utf8], 0, |it| {
        let json = serde_json::to_string(it.text(0)).ok()?.replace('/', "\\/");
        let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(byte @ ..128) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        Some(ascii.collect())
    });
    own("CHR", &[Int64], 0, |it| {
        Some(
            String::from_iter(it.number(0).filter(|it| *it >= 0).map(|it| char::from(it as u8)))
                .into(),
        )
    });
    own("BIN", &[Int64], 0, |it| Some(format!("{:b}", it.number(0)?).into()));
    for (name, is_left) in [("LPAD", true), ("RPAD", false)] {
        all.add_kernel(name, (&[Utf8, Int64, Utf8], 0, Utf8), move |it| {
            check_lengths(name, it, |it| it.number(1))?;
            by_row::<StringArray, _>(it, |it| {
                let (text, length) =
                    (substring(it.text(0), 1, it.number(1)?)?, it.number(1)? as usize);
                let padding = String::from_iter(
                    it.text(2).chars().cycle().take(length - text.chars().count()),
                );
                (!it.text(2).is_empty())
                    .then(|| if is_left { padding + text } else { text.to_owned() + &padding })
            })
        });
    }
    all.add_kernel("REPEAT", (&[Utf8, Int64], 0, Utf8), |it| {
        check_lengths("REPEAT", it, |it| {
            Some(it.number(1)?.saturating_mul(it.text(0).len() as i64))
        })?;
        by_row::<StringArray, _>(it, |it| Some(it.text(0).repeat(it.number(1)?.max(0) as usize)))
    });
    all.add_kernel("LOCATE $POSITION", (&[Utf8, Utf8, Int64], 1, Int32), |it| {
        by_row::<arrow::array::Int32Array, _>(it, |it| {
            let from = it.number(2).unwrap_or(1).max(1);
            let rest = substring(it.text(1), from, i64::MAX)?;
            Some(
                rest.find(it.text(0))
                    .map_or(0, |at| from as i32 + rest[..at].chars().count() as i32),
            )
        })
    });
    all.add_kernel("SPLIT", (&[Utf8, Utf8], 0, list_of(Utf8)), |it| {
        let mut lists = ListBuilder::new(StringBuilder::new());
        for (text, separator) in it[0].as_string::<i32>().iter().zip(it[1].as_string::<i32>()) {
            let parts = text.zip(separator).map(|(text, by)| {
                text.split(by).filter(move |it| !(by.is_empty() && it.is_empty())).map(Some)
            });
            lists.append_option(parts.map(|parts| parts.filter(|_| text != Some(""))));
        }
        shared(lists.finish())
    });
}

fn check_lengths(name: &str, args: &[ArrayRef], length: impl Fn(Row) -> Option<i64>) -> Result<()> {
    let lengths = by_row::<Int64Array, _>(args, length)?;
    match lengths.as_primitive::<Int64Type>().iter().flatten().any(|it| it > MAX_LENGTH) {
        true => Err(invalid(format_args!(
            "`{name}` would make a string past the limit of {MAX_LENGTH} characters"
        ))),
        false => Ok(()),
    }
}

/// Position 0 is 1, and a negative one counts from the end.
fn substring(text: &str, position: i64, length: i64) -> Option<&str> {
    let starts = |text: &'_ str, nth: u64| {
        text.char_indices().nth(nth as usize).map_or(text.len(), |it| it.0)
    };
    let from = match position {
        0.. => starts(text, position.max(1) as u64 - 1),
        _ => text
            .char_indices()
            .nth_back(position.unsigned_abs() as usize - 1)
            .map_or(text.len(), |it| it.0),
    };
    Some(&text[from..][..starts(&text[from..], length.try_into().ok()?)])
}
