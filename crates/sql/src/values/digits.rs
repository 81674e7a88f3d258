//! Reads a short run of digits without a branch on its length.

use std::ops::Range;

/// The number at `span`, if it is 1 to 16 plain digits, and 16 bytes end with it.
#[inline(always)]
pub(crate) fn plain_integer(text: &[u8], span: Range<usize>) -> Option<i64> {
    let [high, low] = text[..span.end].last_chunk::<16>()?.as_chunks().0 else { return None };
    match span.len() {
        count @ 1..=8 => last_digits(low, count),
        count @ 9..=16 => Some(last_digits(high, count - 8)? * 100_000_000 + last_digits(low, 8)?),
        _ => None,
    }
}

#[inline(always)]
fn last_digits(bytes: &[u8; 8], count: usize) -> Option<i64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits =
        (u64::from_le_bytes(*bytes) ^ (EACH * u64::from(b'0'))) & u64::MAX << (64 - 8 * count);
    // Each step joins neighbours into a number of twice as many digits.
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    let are_digits = (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0) == 0;
    are_digits.then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_just_the_digits_and_reads_them_as_parse_does() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let byte = |_| if rng.u8(..20) == 0 { rng.u8(..) } else { rng.u8(b'0'..=b'9') };
            let text = Vec::from_iter((0..20).map(byte));
            let start = rng.usize(2..=20);
            let digits = str::from_utf8(&text[start..])
                .ok()
                .filter(|it| it.len() <= 16 && !it.starts_with(['+', '-']));
            assert_eq!(
                plain_integer(&text, start..20),
                digits.and_then(|it| it.parse().ok()),
                "{text:?}"
            );
        }
    }
}
