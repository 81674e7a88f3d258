//! Reads dates, times and timestamps.

use arrow::datatypes::DataType;
use chrono::NaiveDate;

use super::{NANOS_A_DAY, nanos_in};

const TENS: [i64; 10] =
    [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

/// Reads values of one type. It remembers the last minute, which the next line of a log is likely to have too.
pub(super) struct Moments {
    data_type: DataType,
    /// The nanoseconds in the type's unit.
    unit: i64,
    /// How many digits of a second a timestamp keeps.
    digits: usize,
    /// Such as `2024-02-29 10:11:`, and its seconds since 1970.
    minute: Option<([u8; 17], i64)>,
}

impl Moments {
    pub(super) fn new(data_type: &DataType) -> Self {
        let unit = nanos_in(data_type).expect("it is a type of time");
        let digits = 9usize.saturating_sub(unit.ilog10() as usize);
        Self { data_type: data_type.clone(), unit, digits, minute: None }
    }

    /// A cast also takes a year or a month for a date. Unless it `is_exact`, what is finer than the unit is cut.
    #[inline]
    pub(super) fn parse(&mut self, text: &str, is_cast: bool, is_exact: bool) -> Option<i64> {
        let nanos = match self.data_type {
            DataType::Time32(_) => parse_time(text)?.into(),
            DataType::Date32 if is_cast => return parse_date(text.split(' ').next()?, 1),
            DataType::Date32
                if text.len() <= 10
                    && let Some(day) = parse_date(text, 3) =>
            {
                return Some(day);
            }
            DataType::Timestamp(..) => match self.usual_timestamp(text) {
                None => parse_timestamp(text)?,
                value => return value,
            },
            _ => parse_timestamp(text)?,
        };
        let value = nanos.div_euclid(self.unit.into());
        value.try_into().ok().filter(|_| !is_exact || value * i128::from(self.unit) == nanos)
    }

    /// One with all its digits in their usual places, and no offset.
    #[inline]
    fn usual_timestamp(&mut self, text: &str) -> Option<i64> {
        let (minute, [tens, ones, rest @ ..]) = text.as_bytes().split_first_chunk::<17>()? else {
            return None;
        };
        let start = match self.minute {
            Some((known, start)) if known == *minute => start,
            _ => {
                let [.., b' ' | b'T', h1, h2, b':', m1, m2, b':'] = *minute else { return None };
                let (hour @ ..24, minutes @ ..60) = (number(&[h1, h2])?, number(&[m1, m2])?) else {
                    return None;
                };
                self.minute
                    .insert((
                        *minute,
                        (parse_date(text.get(..10)?, 3)? * 24 + hour) * 3600 + minutes * 60,
                    ))
                    .1
            }
        };
        let fraction = match rest.strip_suffix(b"Z").unwrap_or(rest) {
            [] => &[],
            [b'.', fraction @ ..] if fraction.len() <= self.digits => fraction,
            _ => return None,
        };
        let second = start + number(&[*tens, *ones]).filter(|it| *it < 60)?;
        let fraction = number(fraction)? * TENS[self.digits - fraction.len()];
        second.checked_mul(TENS[self.digits])?.checked_add(fraction)
    }
}

#[inline]
fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |number, digit| {
        digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
    })
}

/// Nanoseconds since 1970, of a date with or without a time. A time may end in `Z` or an offset, and is then made UTC.
pub(crate) fn parse_timestamp(text: &str) -> Option<i128> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let (time, offset) = match time
        .find(['Z', '+', '-'])
        .map(|at| (&time[..at], &time[at..at + 1], &time[at + 1..]))
    {
        None => (time, 0),
        Some((time, "Z", "")) => (time, 0),
        Some((time, "+", offset)) => (time, parse_time(offset)?),
        Some((time, "-", offset)) => (time, -parse_time(offset)?),
        Some(_) => return None,
    };
    Some(
        i128::from(parse_date(date, 3)?) * i128::from(NANOS_A_DAY)
            + i128::from(parse_time(time)? - offset),
    )
}

/// From `at_least` to three numbers between `separator`s.
fn three_numbers(text: &str, separator: u8, at_least: usize) -> Option<[u32; 3]> {
    let (mut numbers, mut index, mut digits) = ([u32::from(separator == b'-'); 3], 0, 0);
    for byte in text.bytes() {
        match byte {
            b'0'..=b'9' if digits < 4 => {
                numbers[index] =
                    if digits == 0 { 0 } else { 10 * numbers[index] } + u32::from(byte - b'0');
                digits += 1;
            }
            _ if byte == separator && digits > 0 && index < 2 => (index, digits) = (index + 1, 0),
            _ => return None,
        }
    }
    (digits > 0 && index + 1 >= at_least).then_some(numbers)
}

/// Days since 1970. A year of two digits could be a day, so a whole date needs four.
fn parse_date(text: &str, parts: usize) -> Option<i64> {
    let [year, month, day] =
        three_numbers(text, b'-', parts).filter(|_| parts < 3 || text.find('-') == Some(4))?;
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days().into())
}

/// Nanoseconds since midnight.
fn parse_time(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [hour @ ..24, minute @ ..60, second @ ..60] = three_numbers(whole, b':', 2)? else {
        return None;
    };
    let mut nanos = 0;
    for (byte, place) in
        fraction.bytes().zip((0..9).rev().map(|it| 10i64.pow(it)).chain(std::iter::repeat(0)))
    {
        nanos += i64::from(char::from(byte).to_digit(10)?) * place;
    }
    Some(i64::from((hour * 60 + minute) * 60 + second) * 1_000_000_000 + nanos)
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::TimeUnit::*;

    use super::*;

    #[test]
    fn the_usual_spelling_is_read_like_any_other() {
        let mut rng = fastrand::Rng::with_seed(5);
        for unit in [Second, Millisecond, Microsecond, Nanosecond] {
            let mut moments = Moments::new(&DataType::Timestamp(unit, None));
            for _ in 0..5000 {
                let mut text = b"1969-12-31 23:59:59.123456789"[..rng.usize(17..=29)].to_vec();
                let place = rng.usize(..text.len());
                text[place] = b"0123456789TZ:-+. "[rng.usize(..17)];
                let text = str::from_utf8(&text).unwrap();
                let expected = parse_timestamp(text)
                    .and_then(|it| it.div_euclid(moments.unit.into()).try_into().ok());
                assert_eq!(moments.parse(text, false, false), expected, "{text}");
            }
        }
    }
}
