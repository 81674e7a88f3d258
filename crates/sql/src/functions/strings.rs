//! Functions of strings.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListBuilder, StringArray, StringBuilder,
};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Int64Type;
use datafusion_expr::{Expr, Like, ScalarUDF, binary_expr, lit};
use datafusion_functions::{crypto, string, unicode};
use itertools::Itertools;
use regex::Regex;

use super::{Arg, Functions, call, shared};
use crate::error::{Result, invalid};
use crate::values::list_of;

/// The longest string that a function makes by padding or repeating.
const MAX_LENGTH: i64 = 1 << 24;

/// The arguments of one row, none of which is null.
#[derive(Clone, Copy)]
pub(super) struct Row<'a>(&'a [ArrayRef], usize);

impl<'a> Row<'a> {
    pub(super) fn text(self, index: usize) -> &'a str {
        self.0[index].as_string::<i32>().value(self.1)
    }

    pub(super) fn number(self, index: usize) -> Option<i64> {
        Some(self.0.get(index)?.as_primitive::<Int64Type>().value(self.1))
    }
}

/// Collects `function` of each row, or null where an argument is null.
pub(super) fn by_row<'a, A: Array + FromIterator<Option<T>> + 'static, T>(
    args: &'a [ArrayRef],
    mut function: impl FnMut(Row<'a>) -> Option<T>,
) -> Result<ArrayRef> {
    let nulls = args
        .iter()
        .fold(None, |all, it| arrow::buffer::NullBuffer::union(all.as_ref(), it.nulls()));
    let is_known = |&row: &usize| nulls.as_ref().is_none_or(|it| it.is_valid(row));
    shared(A::from_iter(
        (0..args[0].len())
            .map(|row| Some(row).filter(is_known).and_then(|row| function(Row(args, row)))),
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
    borrow("MD5", crypto::md5(), &[Utf8], 0, Utf8);
    borrow("UUID", string::uuid(), &[], 0, Utf8);
    for (name, digest) in [
        ("SHA224", crypto::sha224()),
        ("SHA256", crypto::sha256()),
        ("SHA384", crypto::sha384()),
        ("SHA512", crypto::sha512()),
    ] {
        all.add_typed(name, &[Utf8], 0, move |args| {
            let hex = |bytes: &[u8]| bytes.iter().map(|it| format!("{it:02x}")).join("");
            Ok(call("HEX", vec![digest.call(args)], Utf8, move |it| {
                shared(StringArray::from_iter(
                    it[0].as_binary::<i32>().iter().map(|it| it.map(hex)),
                ))
            }))
        });
    }
    let texts = |args: &[Arg]| args.iter().map(|it| it.to(&Utf8)).collect::<Result<Vec<_>>>();
    all.add("CONCAT $||", move |args| {
        Ok(texts(args)?
            .into_iter()
            .reduce(|a, b| binary_expr(a, datafusion_expr::Operator::StringConcat, b)))
    });
    all.add("CONCAT_WS", move |args| {
        Ok((args.len() > 1).then_some(string::concat_ws().call(texts(args)?)))
    });
    all.add("$LIKE", like);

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
        it.text(0)
            .split(it.text(1))
            .nth(it.number(2)?.try_into().ok()?)
            .filter(|_| !it.text(0).is_empty())
            .map(Cow::from)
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
    all.add("HEX", |args| match args {
        [value] if value.data_type.is_integer() => {
            Ok(Some(call("HEX", vec![value.to(&Int64)?], Utf8, |it| {
                by_row::<StringArray, _>(it, |it| Some(format!("{:X}", it.number(0)?)))
            })))
        }
        [value] => Ok(Some(call("HEX", vec![value.to(&Utf8)?], Utf8, |it| {
            by_row::<StringArray, _>(it, |it| {
                Some(it.text(0).bytes().map(|it| format!("{it:02X}")).join(""))
            })
        }))),
        _ => Ok(None),
    });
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
    add_regular_expressions(all);
}

fn check_lengths(name: &str, args: &[ArrayRef], length: impl Fn(Row) -> Option<i64>) -> Result<()> {
    let lengths = by_row::<arrow::array::Int64Array, _>(args, length)?;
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

/// Takes a string, a pattern and maybe an escape character. Without one, a backslash is ordinary.
fn like(args: &[Arg]) -> Result<Option<Expr>> {
    let escape = args
        .get(2)
        .map(|it| {
            it.text()?.chars().exactly_one().map_err(|_| invalid("an escape is one character"))
        })
        .transpose()?;
    let pattern = call(
        &format!("PATTERN[{}]", String::from_iter(escape)),
        vec![args[1].to(&Utf8)?],
        Utf8,
        move |it| {
            by_row::<StringArray, _>(it, |it| {
                let (mut pattern, mut chars) = (String::new(), it.text(0).chars());
                while let Some(char) = chars.next() {
                    let plain = if Some(char) == escape {
                        chars.next()
                    } else {
                        Some(char).filter(|it| *it == '\\')
                    };
                    pattern.extend(plain.map(|_| '\\').into_iter().chain([plain.unwrap_or(char)]));
                }
                Some(pattern)
            })
        },
    );
    Ok(Some(Expr::Like(Like::new(
        false,
        Box::new(args[0].to(&Utf8)?),
        Box::new(pattern),
        None,
        false,
    ))))
}

/// Gives `work` the second argument as a regular expression, which must be a constant.
fn with_regex(
    name: &'static str,
    args: Vec<Expr>,
    result: DataType,
    work: impl Fn(&Regex, &[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Expr> {
    let pattern = Arg { expr: args[1].clone(), data_type: Utf8 };
    let regex = Regex::new(pattern.text()?).map_err(invalid)?;
    Ok(call(name, args, result, move |it| work(&regex.clone(), it)))
}

fn add_regular_expressions(all: &mut Functions) {
    let is_match = |regex: &Regex, args: &[ArrayRef]| {
        by_row::<BooleanArray, _>(args, |it| Some(regex.is_match(it.text(0))))
    };
    all.add_typed("REGEXP", &[Utf8, Utf8], 0, move |args| {
        with_regex("REGEXP", args, Boolean, is_match)
    });
    for (name, pattern) in [
        ("IS_DIGIT", r"^\d+$"),
        ("IS_ALPHA", r"^\pL+$"),
        (
            "IS_DECIMAL",
            r"^\s*[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[dDfF]?|NaN|Infinity)\s*$",
        ),
    ] {
        all.add_typed(name, &[Utf8], 0, move |args| {
            let matches = with_regex(name, [args, vec![lit(pattern)]].concat(), Boolean, is_match);
            Ok(matches?.is_true())
        });
    }
    all.add_typed("REGEXP_EXTRACT_ALL", &[Utf8, Utf8, Int64], 1, |args| {
        with_regex("REGEXP_EXTRACT_ALL", args, list_of(Utf8), |regex, args| {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for row in 0..args[0].len() {
                let is_known = args.iter().all(|it| it.is_valid(row));
                let (row, groups) = (Row(args, row), 0..regex.captures_len() as i64);
                let group =
                    Some(row.number(2).unwrap_or(1)).filter(|it| is_known && groups.contains(it));
                lists.append_option(group.map(|group| {
                    regex
                        .captures_iter(row.text(0))
                        .map(move |it| Some(it.get(group as usize)?.as_str()))
                }));
            }
            shared(lists.finish())
        })
    });
    all.add_typed("REGEXP_EXTRACT REGEXP_SUBSTR", &[Utf8, Utf8, Int64], 1, |args| {
        with_regex("REGEXP_EXTRACT", args, Utf8, |regex, it| {
            let mut groups = regex.capture_locations();
            by_row::<StringArray, _>(it, |it| {
                regex.captures_read(&mut groups, it.text(0))?;
                groups
                    .get(it.number(2).unwrap_or(0).try_into().ok()?)
                    .map(|(start, end)| &it.text(0)[start..end])
            })
        })
    });
    all.add_typed("REGEXP_REPLACE", &[Utf8, Utf8, Utf8], 0, |args| {
        with_regex("REGEXP_REPLACE", args, Utf8, |regex, it| {
            by_row::<StringArray, _>(it, |it| {
                Some(regex.replace_all(it.text(0), regex::NoExpand(it.text(2))))
            })
        })
    });
    all.add_typed("REGEXP_COUNT", &[Utf8, Utf8], 0, |args| {
        with_regex("REGEXP_COUNT", args, Int32, |regex, it| {
            by_row::<arrow::array::Int32Array, _>(it, |it| {
                Some(regex.find_iter(it.text(0)).count() as i32)
            })
        })
    });
}
