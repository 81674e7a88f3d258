//! Numbers the groups that rows belong to.

use std::hash::{Hash, Hasher};

use ahash::RandomState;
use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use hashbrown::HashTable;
use indexmap::{Equivalent, IndexSet};

use crate::error::Result;
use crate::rows::{Codec, Key};

/// The key of each group, with the timestamp that all its rows have.
#[derive(Default)]
pub(crate) struct Groups {
    known: IndexSet<(Key, i64), RandomState>,
    /// Whether the last batch had so many groups that looking for repeats in it would not have paid.
    is_varied: bool,
}

/// Which group each row of a batch is in.
pub(crate) struct Membership {
    pub(super) groups: Vec<u32>,
    /// The rows of each group, if the groups are few. Summing those is quicker than adding each row to its total.
    pub(super) members: Option<Vec<Vec<u32>>>,
}

impl Membership {
    pub(crate) fn each_alone(rows: usize) -> Self {
        Self { groups: (0..rows as u32).collect(), members: None }
    }

    pub(super) fn new(groups: Vec<u32>, count: usize) -> Self {
        let members = (count <= groups.len() / 32).then(|| {
            let mut members =
                Vec::from_iter((0..count).map(|_| Vec::with_capacity(2 * groups.len() / count)));
            groups.iter().zip(0..).for_each(|(&group, row)| members[group as usize].push(row));
            members
        });
        Self { groups, members }
    }
}

struct Borrowed<'a>(&'a [u8], i64);

impl Hash for Borrowed<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
        self.1.hash(state);
    }
}

impl Equivalent<(Key, i64)> for Borrowed<'_> {
    #[inline]
    fn equivalent(&self, (key, time): &(Key, i64)) -> bool {
        self.1 == *time && *self.0 == **key
    }
}

impl Groups {
    pub(crate) fn len(&self) -> usize {
        self.known.len()
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = (Key, i64)> {
        self.known.drain(..)
    }

    /// The group of each row.
    pub(crate) fn of(
        &mut self,
        keys: &[ArrayRef],
        times: Option<&[i64]>,
        rows: usize,
        codec: &Codec,
    ) -> Result<Vec<u32>> {
        // Making binary rows costs the most, so it is done for only one row of each short key.
        let codes = (!self.is_varied).then(|| short_codes(keys, times, rows)).flatten();
        let repeats = codes.map(|it| repeats(&it, self.known.hasher()));
        let packed = match &repeats {
            Some((firsts, _)) => codec.pack(&arrow::compute::take_arrays(
                keys,
                &UInt32Array::from(firsts.clone()),
                None,
            )?)?,
            None => codec.pack(keys)?,
        };
        let before = self.len();
        let mut number = |nth: usize, row: usize| {
            let (key, time) = (packed.get(nth), times.map_or(0, |it| it[row]));
            let known = self.known.get_index_of(&Borrowed(key, time));
            known.unwrap_or_else(|| self.known.insert_full((Key::new(key), time)).0) as u32
        };
        let Some((firsts, mut groups)) = repeats else {
            let groups = (0..rows).map(|row| number(row, row)).collect();
            self.is_varied &= self.len() - before > rows / 16;
            return Ok(groups);
        };
        let numbers =
            Vec::from_iter(firsts.iter().enumerate().map(|(nth, &row)| number(nth, row as usize)));
        groups.iter_mut().for_each(|it| *it = numbers[*it as usize]);
        self.is_varied = firsts.len() > rows / 4 * 3;
        Ok(groups)
    }
}

/// A number for each row that only rows with its key and time have, if those are short and never null.
fn short_codes(keys: &[ArrayRef], times: Option<&[i64]>, rows: usize) -> Option<Vec<u128>> {
    let (mut codes, mut used) = (vec![0; rows], 0);
    let mut room = |bits: u32| {
        used += bits;
        (used <= u128::BITS).then_some(used - bits)
    };
    fn add(codes: &mut [u128], shift: u32, values: impl Iterator<Item = u64>) {
        let codes = codes.iter_mut().zip(values);
        match shift {
            ..64 => codes
                .for_each(|(code, value)| *code |= u128::from(value) * u128::from(1u64 << shift)),
            _ => codes.for_each(|(code, value)| *code |= u128::from(value << (shift - 64)) << 64),
        }
    }
    if let Some(times) = times.filter(|all| all.iter().any(|it| *it != all[0])) {
        add(&mut codes, room(64)?, times.iter().map(|&it| it as u64));
    }
    for key in keys {
        let data = Some(key).filter(|it| it.null_count() == 0)?.to_data();
        match (key.as_string_opt::<i32>(), key.data_type().primitive_width()) {
            (Some(texts), _) => {
                let (offsets, bytes) = (texts.value_offsets(), texts.value_data());
                let longest = offsets.windows(2).map(|it| it[1] - it[0]).max()?;
                for skip in (0..longest).step_by(7) {
                    let code = |ends: &[i32]| {
                        let start = (ends[0] + skip).min(ends[1]);
                        let (rest, length) = (&bytes[start as usize..], (ends[1] - start).min(7));
                        let word = rest.first_chunk().map_or_else(
                            || rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
                            |it| u64::from_le_bytes(*it),
                        );
                        // A bit after the last byte tells the length.
                        word & ((1 << (8 * length)) - 1) | 1 << (8 * length)
                    };
                    add(
                        &mut codes,
                        room(8 * (longest - skip).min(7) as u32 + 1)?,
                        offsets.windows(2).map(code),
                    );
                }
            }
            (_, Some(1)) => {
                add(&mut codes, room(8)?, data.buffer::<u8>(0).iter().map(|&it| it.into()))
            }
            (_, Some(4)) => {
                add(&mut codes, room(32)?, data.buffer::<u32>(0).iter().map(|&it| it.into()))
            }
            (_, Some(8)) => add(&mut codes, room(64)?, data.buffer::<u64>(0).iter().copied()),
            _ => return None,
        }
    }
    Some(codes)
}

/// The first row with each code, and for each row, which of those it is like.
fn repeats(codes: &[u128], hasher: &RandomState) -> (Vec<u32>, Vec<u32>) {
    if codes.iter().all(|it| *it == codes[0]) {
        return (vec![0], vec![0; codes.len()]);
    }
    let (mut table, mut firsts) =
        (HashTable::<(u128, u32)>::with_capacity(codes.len() / 4), Vec::new());
    let number = |(row, &code): (usize, &u128)| {
        let hash = hasher.hash_one(code);
        table.find(hash, |it| it.0 == code).map(|it| it.1).unwrap_or_else(|| {
            firsts.push(row as u32);
            table
                .insert_unique(hash, (code, firsts.len() as u32 - 1), |it| hasher.hash_one(it.0))
                .get()
                .1
        })
    };
    let numbers = codes.iter().enumerate().map(number).collect();
    (firsts, numbers)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int32Array, StringArray};

    use super::*;

    #[test]
    fn rows_share_a_group_just_if_their_keys_and_times_are_equal() {
        const TEXTS: [&str; 9] = [
            "",
            "\0",
            "\u{1}",
            "a",
            "a\0",
            "é1234",
            "1234567",
            "1234567\0",
            "a longer text than fits",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let (mut groups, mut model) = (Groups::default(), IndexSet::new());
            for _ in 0..3 {
                let (texts, nulls, times) = (rng.usize(1..=9), rng.u8(..2), rng.i64(1..3));
                let rows = Vec::from_iter((0..rng.usize(2..200)).map(|_| {
                    let number = Some(rng.i32(-1..1)).filter(|_| rng.u8(..9) >= nulls);
                    (TEXTS[rng.usize(..texts)], number, rng.i64(0..times))
                }));
                let keys: [ArrayRef; 2] = [
                    Arc::new(
                        StringArray::from_iter_values(rows.iter().map(|it| it.0))
                            .slice(1, rows.len() - 1),
                    ),
                    Arc::new(
                        Int32Array::from_iter(rows.iter().map(|it| it.1)).slice(1, rows.len() - 1),
                    ),
                ];
                let (rows, codec) =
                    (&rows[1..], Codec::new(keys.iter().map(|it| it.data_type().clone())).unwrap());
                let times = Vec::from_iter(rows.iter().map(|it| it.2));
                let expected =
                    Vec::from_iter(rows.iter().map(|it| model.insert_full(*it).0 as u32));
                assert_eq!(groups.of(&keys, Some(&times), rows.len(), &codec).unwrap(), expected);
            }
        }
    }
}
