//! Sorts records that lie in many small buffers, without ever needing one large one.
//!
//! The records are dealt into ranges that fit in the cache, whose buffers take the place of those that
//! were emptied. Rayon then lends idle cores to sorting the ranges.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use rayon::prelude::*;

use crate::Batch;
use crate::keyed::routing_hash;

/// The size of a range, while that needs no more than `MAX_RANGES`.
const RANGE_BYTES: usize = 256 << 10;
const MAX_RANGES: usize = 1024;

/// How many sampled records decide each bound.
const OVERSAMPLING: usize = 64;

/// Returns sorted ranges, lowest first.
pub(super) fn sort<T: Send>(
    mut chunks: Vec<Vec<T>>,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> Vec<Vec<T>> {
    let count: usize = chunks.iter().map(Vec::len).sum();
    let wanted =
        (count * size_of::<T>() / RANGE_BYTES).min(count / OVERSAMPLING / 4).min(MAX_RANGES);
    let bounds = take_bounds(&mut chunks, count, wanted, compare);

    let expected = count.div_ceil(bounds.len() + 1);
    let mut ranges: Vec<Vec<T>> = (0..=bounds.len()).map(|_| Vec::new()).collect();
    let mut choices = Vec::new();
    for records in chunks {
        find_ranges(&records, &bounds, compare, &mut choices);
        for (&choice, record) in choices.iter().zip(Batch::from(records).drain().into_records()) {
            let range = &mut ranges[choice];
            if range.len() == range.capacity() {
                range.reserve_exact(
                    (expected + expected / 8).max(range.len() * 5 / 4) - range.len() + 1,
                );
            }
            range.push(record);
        }
    }
    ranges.iter_mut().zip(bounds).for_each(|(range, highest)| {
        range.reserve_exact(1);
        range.push(highest);
    });
    match &mut ranges[..] {
        [only] => only.sort_unstable_by(compare),
        ranges => ranges.par_iter_mut().for_each(|range| range.sort_unstable_by(compare)),
    }
    ranges
}

/// A binary search for every record, a level at a time, so that no step waits for the one before it.
fn find_ranges<T>(
    records: &[T],
    bounds: &[T],
    compare: impl Fn(&T, &T) -> Ordering,
    ranges: &mut Vec<usize>,
) {
    ranges.clear();
    ranges.resize(records.len(), 0);
    let mut candidates = bounds.len() + 1;
    while candidates > 1 {
        let half = candidates / 2;
        let middles = &bounds[half - 1..];
        for (range, record) in ranges.iter_mut().zip(records) {
            *range += select_unpredictable(compare(&middles[*range], record).is_lt(), half, 0);
        }
        candidates -= half;
    }
}

/// Takes out the highest record of each of about `ranges` ranges. Records cannot be copied, so the
/// sample is moved out, and what is not a bound goes back as a chunk.
fn take_bounds<T>(
    chunks: &mut Vec<Vec<T>>,
    count: usize,
    ranges: usize,
    compare: impl Fn(&T, &T) -> Ordering,
) -> Vec<T> {
    if ranges < 2 {
        return Vec::new();
    }
    let (stride, mut seen, mut sample) = (count / (ranges * OVERSAMPLING), 0, Vec::new());
    for chunk in chunks.iter_mut() {
        seen += chunk.len();
        while sample.len() < seen / stride {
            let random = routing_hash(&sample.len()) as usize;
            sample.push(chunk.swap_remove(random % chunk.len()));
        }
    }
    sample.sort_unstable_by(compare);
    let mut rank = 0;
    let bounds = sample.extract_if(.., |_| {
        rank += 1;
        rank % OVERSAMPLING == 0
    });
    let bounds = bounds.collect();
    chunks.push(sample);
    bounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_scattered_sorted_and_equal_records_in_any_chunks() {
        let patterns: [fn(u64) -> u64; 4] = [|i| routing_hash(&i).into(), |i| i, |_| 7, |i| i % 3];
        for (pattern, chunk) in
            patterns.into_iter().flat_map(|it| [(it, 1), (it, 999), (it, 50_000)])
        {
            let mut records: Vec<_> = (0..20_000).map(|i| [pattern(i); 16]).collect();
            let ranges =
                sort(records.chunks(chunk).map(<[_]>::to_vec).collect(), &|a, b| a[0].cmp(&b[0]));
            records.sort_unstable_by_key(|record| record[0]);
            assert!(ranges.len() > 1 && ranges.concat() == records);
        }
    }
}
