//! Functions of dates, times and intervals. All are in UTC.

use std::time::SystemTime;

use arrow::array::{
    ArrayRef, AsArray, Int64Array, StringArray, StringBuilder, TimestampMillisecondArray,
};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use arrow::error::ArrowError;
use chrono::{DateTime, Datelike, Days, Months, NaiveDateTime, Timelike};
use chrono_tz::Tz;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, Volatility, lit};
use itertools::Itertools;

use super::strings::by_row;
use super::time_patterns::Pattern;
use super::{Arg, Functions, call, call_with, shared};
use crate::error::{Result, invalid, unknown};
use crate::values::{
    MILLIS, NANOS_A_DAY, TIME, from_integers, integers, nanos_in, parse_timestamp,
};

const INTERVAL: DataType = Interval(IntervalUnit::MonthDayNano);
const STANDARD: &str = "yyyy-MM-dd HH:mm:ss";

#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Nanos(i64),
}

fn unit(name: &str) -> Result<Unit> {
    #[rustfmt::skip]
    const UNITS: [(&str, Unit); 10] = [
        ("YEAR", Unit::Months(12)), ("QUARTER", Unit::Months(3)), ("MONTH", Unit::Months(1)),
        ("WEEK", Unit::Nanos(7 * NANOS_A_DAY)), ("DAY", Unit::Nanos(NANOS_A_DAY)), ("HOUR", Unit::Nanos(NANOS_A_DAY / 24)),
        ("MINUTE", Unit::Nanos(60_000_000_000)), ("SECOND", Unit::Nanos(1_000_000_000)),
        ("MILLISECOND", Unit::Nanos(1_000_000)), ("MICROSECOND", Unit::Nanos(1000)),
    ];
    let found =
        UNITS.iter().find(|it| it.0.eq_ignore_ascii_case(name.trim_end_matches(['s', 'S'])));
    found.map(|it| it.1).ok_or_else(|| unknown("unit of time", name, UNITS.map(|it| it.0)))
}

fn out_of_range() -> ArrowError {
    ArrowError::ComputeError("a date is out of range".to_owned())
}

/// The calendar's view of a value with this many nanoseconds in its unit.
#[inline]
fn moment(value: i64, unit: i64) -> Option<NaiveDateTime> {
    let (seconds, nanos) = match 1_000_000_000 / unit {
        0 => (value.checked_mul(unit / 1_000_000_000)?, 0),
        per_second => (value.div_euclid(per_second), value.rem_euclid(per_second) * unit),
    };
    Some(DateTime::from_timestamp(seconds, nanos as u32)?.naive_utc())
}

fn value_of(moment: NaiveDateTime, unit: i64) -> Option<i64> {
    let nanos =
        i128::from(moment.and_utc().timestamp()) * 1_000_000_000 + i128::from(moment.nanosecond());
    nanos.div_euclid(unit.into()).try_into().ok()
}

fn add_months(moment: NaiveDateTime, months: i64) -> Option<NaiveDateTime> {
    let count = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { moment.checked_sub_months(count) } else { moment.checked_add_months(count) }
}

/// A string stands for a timestamp.
fn temporal(arg: &Arg) -> Result<Option<(Arg, i64)>> {
    let data_type =
        if matches!(arg.data_type, Utf8 | Null) { MILLIS } else { arg.data_type.clone() };
    let Some(unit) = nanos_in(&data_type) else { return Ok(None) };
    Ok(Some((Arg { expr: arg.to(&data_type)?, data_type }, unit)))
}

fn map_values(
    name: &str,
    arg: Expr,
    result: DataType,
    map: impl Fn(i64) -> Option<i64> + Send + Sync + 'static,
) -> Expr {
    call(name, vec![arg], result.clone(), move |it| {
        from_integers(
            &integers(&it[0])?
                .try_unary::<_, Int64Type, _>(|it| map(it).ok_or_else(out_of_range))?,
            &result,
        )
    })
}

pub(super) fn add(all: &mut Functions) {
    all.add("$INTERVAL", |args| {
        interval(args[0].text()?, args[1].text()?, args[2].text()?)
            .map(|it| Some(lit(ScalarValue::IntervalMonthDayNano(Some(it)))))
    });
    all.add("$EXTRACT", |args| extract(args[0].text()?, &args[1]));
    for name in [
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "DAYOFYEAR",
        "DAYOFMONTH",
        "DAYOFWEEK",
        "HOUR",
        "MINUTE",
        "SECOND",
    ] {
        all.add(name, move |args| if let [only] = args { extract(name, only) } else { Ok(None) });
    }
    all.add("TIMESTAMPADD", |args| {
        let [name, count, start] = args else { return Ok(None) };
        let (one, Some((mut start, _))) =
            (interval("1", name.text()?, name.text()?)?, temporal(start)?)
        else {
            return Ok(None);
        };
        if start.data_type == Date32 && one.nanoseconds % NANOS_A_DAY != 0 {
            start = Arg { expr: start.to(&MILLIS)?, data_type: MILLIS };
        }
        let span = arithmetic(
            count,
            '*',
            &Arg { expr: lit(ScalarValue::IntervalMonthDayNano(Some(one))), data_type: INTERVAL },
        )?;
        span.map_or(Ok(None), |expr| arithmetic(&start, '+', &Arg { expr, data_type: INTERVAL }))
    });
    all.add("TIMESTAMPDIFF", |args| {
        let [name, from, to] = args else { return Ok(None) };
        let (unit, Some(((from, u1), (to, u2)))) =
            (unit(name.text()?)?, temporal(from)?.zip(temporal(to)?))
        else {
            return Ok(None);
        };
        Ok(Some(call(
            "TIMESTAMPDIFF",
            vec![name.expr.clone(), from.expr, to.expr],
            Int32,
            move |it| {
                let between = |a, b| difference(unit, (a, u1), (b, u2)).ok_or_else(out_of_range);
                from_integers(
                    &arrow::compute::try_binary(&integers(&it[1])?, &integers(&it[2])?, between)?,
                    &Int32,
                )
            },
        )))
    });
    all.add("LAST_DAY", |args| {
        let [date] = args else { return Ok(None) };
        let last = |day| {
            moment(day, NANOS_A_DAY)
                .map(|it| day + i64::from(it.num_days_in_month()) - i64::from(it.day()))
        };
        Ok(Some(map_values("LAST_DAY", date.to(&Date32)?, Date32, last)))
    });
    let now = |name: &str| {
        call_with(name, Vec::new(), MILLIS, Volatility::Volatile, |it| {
            let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
            shared(TimestampMillisecondArray::from_value(millis, it.number_rows))
        })
    };
    all.add_typed("PROCTIME", &[], 0, move |_| Ok(now("PROCTIME")));
    for (names, to) in [
        ("NOW CURRENT_TIMESTAMP LOCALTIMESTAMP CURRENT_ROW_TIMESTAMP", MILLIS),
        ("CURRENT_DATE", Date32),
        ("CURRENT_TIME LOCALTIME", TIME),
    ] {
        all.add_typed(names, &[], 0, move |_| Arg { expr: now("NOW"), data_type: MILLIS }.to(&to));
    }
    all.add_typed("TO_TIMESTAMP_LTZ", &[Int64, Int32], 1, |args| {
        let precision =
            args.get(1).map_or(Ok(3), |it| Arg { expr: it.clone(), data_type: Int32 }.integer())?;
        let (0 | 3) = precision else {
            return Err(invalid("the precision of an epoch time is 0 or 3"));
        };
        Ok(map_values(
            &format!("TO_TIMESTAMP_LTZ[{precision}]"),
            args[0].clone(),
            MILLIS,
            move |it| it.checked_mul(1000 / 10i64.pow(precision as u32)),
        ))
    });
    all.add_kernel("CONVERT_TZ", (&[Utf8, Utf8, Utf8], 0, Utf8), |it| {
        let standard = Pattern::new(STANDARD)?;
        let zones = it[1..].iter().flat_map(|it| it.as_string::<i32>()).flatten();
        if let Some(name) = zones.dedup().find(|it| it.parse::<Tz>().is_err()) {
            return Err(invalid(format_args!(
                "there is no time zone {name:?}\nhelp: use a name such as 'Asia/Tokyo'"
            )));
        }
        by_row::<StringArray, _>(it, |it| {
            let (local, [from, to]) =
                (standard.parse(it.text(0))?, [1, 2].map(|nth| it.text(nth).parse::<Tz>().ok()));
            // As in Java, a time that the clocks skip has the offset from before they did.
            let offset = |local: NaiveDateTime| {
                Some(local.and_local_timezone(from?).latest()?.fixed_offset().timezone())
            };
            let utc = local.checked_sub_offset(
                offset(local).or_else(|| offset(local.checked_sub_days(Days::new(1))?))?,
            )?;
            Some(standard.format(utc.and_utc().with_timezone(&to?).naive_local()))
        })
    });
    add_text_forms(all, move || now("NOW"));
    let [of_number, of_text] =
        ["TO_TIMESTAMP_LTZ", "TO_TIMESTAMP"].map(|it| std::sync::Arc::clone(&all.0[it]));
    all.add("TO_TIMESTAMP_LTZ", move |args| match args {
        [Arg { data_type: Utf8, .. }]
        | [Arg { data_type: Utf8, .. }, Arg { data_type: Utf8, .. }] => of_text(args),
        _ => of_number(args),
    });
}

fn add_text_forms(all: &mut Functions, now: impl Fn() -> Expr + Send + Sync + 'static) {
    let pattern = |args: &[Expr]| {
        args.get(1)
            .map(|it| Pattern::new(Arg { expr: it.clone(), data_type: Utf8 }.text()?))
            .transpose()
    };
    for (name, from, unit) in
        [("DATE_FORMAT", MILLIS, 1_000_000), ("FROM_UNIXTIME", Int64, 1_000_000_000)]
    {
        all.add(name, move |args| {
            let ([value] | [value, _]) = args else { return Ok(None) };
            let args = Vec::from_iter(
                [value.to(&from)?].into_iter().chain(args.get(1).map(|it| it.expr.clone())),
            );
            let pattern = pattern(&args)?.map_or_else(|| Pattern::new(STANDARD), Ok)?;
            Ok(Some(call(name, args, Utf8, move |it| {
                let (grain, mut texts) = ((pattern.grain / unit).max(1), StringBuilder::new());
                let mut last = (0..0, None);
                for value in &integers(&it[0])? {
                    if let Some(value) = value.filter(|it| !last.0.contains(it)) {
                        let start = value.saturating_sub(value.rem_euclid(grain));
                        last = (
                            start..start.saturating_add(grain),
                            moment(value, unit).map(|it| pattern.format(it)),
                        );
                    }
                    texts.append_option(value.and(last.1.as_ref()));
                }
                shared(texts.finish())
            })))
        });
    }
    for (name, result, unit) in [
        ("TO_TIMESTAMP", MILLIS, 1_000_000),
        ("TO_DATE", Date32, NANOS_A_DAY),
        ("UNIX_TIMESTAMP", Int64, 1_000_000_000),
    ] {
        let now = (result == Int64).then(|| map_values(name, now(), Int64, |it| Some(it / 1000)));
        all.add_typed(name, &[Utf8, Utf8], 1 + usize::from(now.is_some()), move |args| {
            let (pattern, to) = (pattern(&args)?, result.clone());
            let parse = move |text: &str| match &pattern {
                Some(pattern) => value_of(pattern.parse(text)?, unit),
                None => parse_timestamp(text)?.div_euclid(unit.into()).try_into().ok(),
            };
            let kernel = move |it: &[ArrayRef]| {
                from_integers(
                    by_row::<Int64Array, _>(it, |it| parse(it.text(0)))?.as_primitive(),
                    &to,
                )
            };
            Ok(now
                .clone()
                .filter(|_| args.is_empty())
                .unwrap_or_else(|| call(name, args, result.clone(), kernel)))
        });
    }
}

/// Such as `'1 02:30' DAY TO MINUTE`.
pub(crate) fn interval(text: &str, first: &str, last: &str) -> Result<IntervalMonthDayNano> {
    const ORDER: [&str; 6] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"];
    let position = |name: &str| ORDER.iter().position(|it| *it == name);
    let names = position(first)
        .zip(position(last))
        .and_then(|(first, last)| ORDER.get(first..=last))
        .unwrap_or(std::slice::from_ref(&first));
    let (sign, digits) = text.trim().strip_prefix('-').map_or((1, text.trim()), |rest| (-1, rest));
    let parts = Vec::from_iter(digits.split(['-', ' ', ':']));
    let wrong = || invalid(format_args!("{text:?} is not an interval of {}", names.join(", ")));
    let (mut months, mut nanos) = (0, 0);
    for (part, name) in parts.iter().zip(names) {
        let (whole, fraction) =
            part.split_once('.').filter(|_| name.starts_with("SECOND")).unwrap_or((part, "0"));
        let [whole, fraction] =
            [whole, &format!("{fraction:0<9.9}")].map(|it| it.parse::<u64>().map(i128::from));
        match (unit(name)?, whole.map_err(|_| wrong())?) {
            (Unit::Months(each), count) => months += count * i128::from(each),
            (Unit::Nanos(each), count) => {
                nanos += count * i128::from(each) + fraction.map_err(|_| wrong())?
            }
        }
    }
    let fits = i32::try_from(sign * months)
        .ok()
        .zip(i64::try_from(sign * nanos).ok())
        .filter(|_| parts.len() == names.len());
    fits.map(|(months, nanos)| IntervalMonthDayNano::new(months, 0, nanos)).ok_or_else(wrong)
}

/// Adds an interval to a moment, subtracts it, or multiplies it.
pub(super) fn arithmetic(a: &Arg, operator: char, b: &Arg) -> Result<Option<Expr>> {
    let (a, b) = if a.data_type == INTERVAL && operator != '-' { (b, a) } else { (a, b) };
    let (result, sign) = (a.data_type.clone(), if operator == '-' { -1 } else { 1 });
    match (operator, nanos_in(&a.data_type)) {
        _ if b.data_type != INTERVAL => Ok(None),
        ('*', _) if a.data_type.is_integer() => {
            Ok(Some(call("*", vec![a.to(&Int64)?, b.expr.clone()], INTERVAL, |it| {
                let scale = |count: i64, span: IntervalMonthDayNano| {
                    Some(IntervalMonthDayNano::new(
                        count.checked_mul(span.months.into())?.try_into().ok()?,
                        0,
                        span.nanoseconds.checked_mul(count)?,
                    ))
                };
                let (counts, spans) = (
                    it[0].as_primitive::<Int64Type>(),
                    it[1].as_primitive::<IntervalMonthDayNanoType>(),
                );
                shared(arrow::compute::try_binary::<_, _, _, IntervalMonthDayNanoType>(
                    counts,
                    spans,
                    |a, b| scale(a, b).ok_or_else(out_of_range),
                )?)
            })))
        }
        // Every watermark is such a sum.
        ('+' | '-', Some(unit))
            if result != TIME
                && let Some(ScalarValue::IntervalMonthDayNano(Some(
                    span @ IntervalMonthDayNano { months: 0, .. },
                ))) = b.literal() =>
        {
            let (shift, args) =
                (sign * (span.nanoseconds / unit), vec![a.expr.clone(), b.expr.clone()]);
            Ok(Some(call_with(
                &operator.to_string(),
                args,
                result,
                Volatility::Immutable,
                move |it| {
                    let values = integers(&it.args[0].to_array(it.number_rows)?)?;
                    from_integers(
                        &values.try_unary(|it| it.checked_add(shift).ok_or_else(out_of_range))?,
                        it.return_type(),
                    )
                },
            )))
        }
        ('+' | '-', Some(unit)) => Ok(Some(call(
            &operator.to_string(),
            vec![a.expr.clone(), b.expr.clone()],
            result.clone(),
            move |it| {
                let shift = |mut value: i64, span: IntervalMonthDayNano| {
                    if span.months != 0 {
                        value = value_of(
                            add_months(moment(value, unit)?, sign * i64::from(span.months))?,
                            unit,
                        )?;
                    }
                    let value = value.checked_add(sign * (span.nanoseconds / unit))?;
                    Some(if result == TIME { value.rem_euclid(NANOS_A_DAY / unit) } else { value })
                };
                let spans = it[1].as_primitive::<IntervalMonthDayNanoType>();
                from_integers(
                    &arrow::compute::try_binary(&integers(&it[0])?, spans, |a, b| {
                        shift(a, b).ok_or_else(out_of_range)
                    })?,
                    &result,
                )
            },
        ))),
        _ => Ok(None),
    }
}

/// Whole units, towards zero.
fn difference(unit: Unit, from: (i64, i64), to: (i64, i64)) -> Option<i64> {
    match unit {
        Unit::Nanos(each) => {
            let [from, to] = [from, to].map(|(value, unit)| i128::from(value) * i128::from(unit));
            ((to - from) / i128::from(each)).try_into().ok()
        }
        Unit::Months(each) => {
            let (from, to) = (moment(from.0, from.1)?, moment(to.0, to.1)?);
            let (early, late) = (from.min(to), from.max(to));
            let months = i64::from(late.year() - early.year()) * 12 + i64::from(late.month())
                - i64::from(early.month());
            let whole = (months - i64::from(add_months(early, months)? > late)) / each;
            Some(if to < from { -whole } else { whole })
        }
    }
}

fn extract(field: &str, from: &Arg) -> Result<Option<Expr>> {
    let part: fn(NaiveDateTime) -> i64 = match field {
        "MILLENNIUM" => |it| i64::from(it.year() + 999) / 1000,
        "CENTURY" => |it| i64::from(it.year() + 99) / 100,
        "DECADE" => |it| i64::from(it.year()) / 10,
        "YEAR" => |it| it.year().into(),
        "ISOYEAR" => |it| it.iso_week().year().into(),
        "QUARTER" => |it| it.quarter().into(),
        "MONTH" => |it| it.month().into(),
        "WEEK" => |it| it.iso_week().week().into(),
        "DAY" | "DAYOFMONTH" => |it| it.day().into(),
        "DOY" | "DAYOFYEAR" => |it| it.ordinal().into(),
        "DOW" | "DAYOFWEEK" => |it| it.weekday().number_from_sunday().into(),
        "ISODOW" => |it| it.weekday().number_from_monday().into(),
        "HOUR" => |it| it.hour().into(),
        "MINUTE" => |it| it.minute().into(),
        "SECOND" => |it| it.second().into(),
        "MILLISECOND" => |it| (it.nanosecond() / 1_000_000).into(),
        "EPOCH" => |it| it.and_utc().timestamp(),
        _ => return Err(crate::error::unsupported(format_args!("extracting {field}"))),
    };
    Ok(temporal(from)?.map(|(from, unit)| {
        map_values(field, from.expr, Int64, move |it| moment(it, unit).map(part))
    }))
}

/// `FLOOR` or `CEIL` to a unit. A week starts on Sunday.
pub(super) fn round(value: &Arg, to: &str, is_up: bool) -> Result<Option<Expr>> {
    let (step, Some((value, unit))) = (self::unit(to)?, temporal(value)?) else { return Ok(None) };
    let round = move |value: i64| match step {
        Unit::Nanos(each) => {
            let (each, sunday) =
                ((each / unit).max(1), if each > NANOS_A_DAY { 3 * NANOS_A_DAY / unit } else { 0 });
            let past = value.checked_sub(sunday)?.rem_euclid(each);
            value.checked_add(if is_up && past > 0 { each - past } else { -past })
        }
        Unit::Months(each) => {
            let moment = moment(value, unit)?;
            let first = moment.date().checked_sub_days(Days::new(moment.day0().into()))?.into();
            let floor = add_months(first, -(i64::from(moment.month0()) % each))?;
            value_of(add_months(floor, if is_up && floor < moment { each } else { 0 })?, unit)
        }
    };
    Ok(Some(map_values(
        &format!("{}[{to}]", if is_up { "CEIL" } else { "FLOOR" }),
        value.expr,
        value.data_type,
        round,
    )))
}
