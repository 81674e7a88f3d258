//! How keys are hashed: by ahash, with short cuts for the two commonest kinds of key.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;

use ahash::RandomState;

/// 2^64 divided by the golden ratio: odd, and with no pattern in its bits.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// The hash that decides a key's group. Its seeds are fixed, so that runs repeat.
///
/// Tables must not use it: the keys of one subtask agree in its top bits, and would crowd into a
/// part of the table.
#[inline(always)]
pub(crate) fn routing_hash<K: ?Sized + Hash>(key: &K) -> u32 {
    const ROUTING: KeyHasher = KeyHasher {
        general: RandomState::with_seeds(0x6e75, 0x746b, 0x696e, 1),
        offset: 0x2545_F491_4F6C_DD1D,
        multiplier: 0xD6E8_FEB8_6659_FD93,
    };
    ROUTING.hash(key)
}

#[derive(Clone)]
pub(crate) struct KeyHasher {
    general: RandomState,
    offset: u64,
    /// Odd. Multiplying by a random odd number and keeping the top bits is a universal hash, so
    /// nobody who does not know it can choose keys that collide.
    multiplier: u64,
}

impl KeyHasher {
    pub(crate) fn random() -> Self {
        let general = RandomState::new();
        Self { offset: general.hash_one(0), multiplier: general.hash_one(1) | 1, general }
    }

    #[inline(always)]
    pub(crate) fn hash<K: ?Sized + Hash>(&self, key: &K) -> u32 {
        let mut parts = Parts { integer: None, digest: 0, after_bytes: false, seeds: self };
        key.hash(&mut parts);
        (parts.finish() >> 32) as u32
    }

    /// Most strings in keys are short, and of a length that cannot be predicted. Up to 8 bytes are
    /// read as overlapping pieces with no branch on the length, and up to 16 need one product.
    #[inline(always)]
    fn digest(&self, before: u64, bytes: &[u8]) -> u64 {
        let length = bytes.len();
        let (low, high) = if (1..=8).contains(&length) {
            let wide = select_unpredictable(length >= 4, bytes, &[0; 4]);
            let [first, last] = [wide.first_chunk(), wide.last_chunk()]
                .map(|piece| u64::from(u32::from_le_bytes(*piece.unwrap_or(&[0; 4]))));
            let [a, b, c] = [0, length / 2, length - 1].map(|at| u64::from(bytes[at]));
            (first << 32 | last, a << 16 | b << 8 | c)
        } else if let (..=16, Some(first), Some(last)) =
            (length, bytes.first_chunk(), bytes.last_chunk())
        {
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last))
        } else {
            return self.digest_long(before, bytes);
        };
        let product = u128::from(low ^ before ^ self.offset) * u128::from(high ^ self.multiplier);
        (product as u64 ^ (product >> 64) as u64).wrapping_add(length as u64)
    }

    #[inline(never)]
    fn digest_long(&self, before: u64, bytes: &[u8]) -> u64 {
        let mut hasher = self.general.build_hasher();
        hasher.write_u64(before);
        hasher.write(bytes);
        hasher.finish()
    }
}

/// Keeps the first integer of a key apart, and digests all the rest. A key that is one
/// integer then needs no 128-bit product, so a loop over such keys can be vectorised.
struct Parts<'a> {
    integer: Option<u64>,
    digest: u64,
    after_bytes: bool,
    seeds: &'a KeyHasher,
}

impl Hasher for Parts<'_> {
    #[inline(always)]
    fn finish(&self) -> u64 {
        let mixed = self.integer.map_or(self.digest, |integer| {
            let product = (integer ^ self.digest ^ self.seeds.offset).wrapping_mul(GOLDEN);
            product ^ product >> 32
        });
        mixed.wrapping_mul(self.seeds.multiplier)
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        (self.digest, self.after_bytes) = (self.seeds.digest(self.digest, bytes), true);
    }

    #[inline(always)]
    fn write_u64(&mut self, integer: u64) {
        match self.integer {
            None => self.integer = Some(integer),
            Some(_) => self.digest = self.seeds.general.hash_one((self.digest, integer)),
        }
    }

    #[inline(always)]
    fn write_u8(&mut self, integer: u8) {
        // Every `str` ends with one, which needs no mixing of its own.
        match std::mem::take(&mut self.after_bytes) {
            true => self.digest ^= u64::from(integer),
            false => self.write_u64(integer.into()),
        }
    }

    #[inline(always)]
    fn write_u16(&mut self, integer: u16) {
        self.write_u64(integer.into());
    }

    #[inline(always)]
    fn write_u32(&mut self, integer: u32) {
        self.write_u64(integer.into());
    }

    #[inline(always)]
    fn write_usize(&mut self, integer: usize) {
        self.write_u64(integer as u64);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Each of 16 subtasks gets within a fifth of an even share of 16,000 keys.
    fn assert_even<K: Hash>(what: &str, key: impl Fn(u64) -> K) {
        let mut counts = [0; 16];
        (0..16_000).for_each(|i| counts[routing_hash(&key(i)) as usize >> 28] += 1);
        assert!(counts.iter().all(|count| (800..1200).contains(count)), "{what}: {counts:?}");
    }

    #[test]
    fn patterned_keys_spread_evenly() {
        for stride in (0..50).map(|bits| 1 << bits).chain([3, 10, 1000, 86_400_000, 832_040]) {
            assert_even(&format!("stride {stride}"), |i| i * stride);
            assert_even(&format!("pairs at stride {stride}"), |i| (i % 100 * stride, i / 100));
        }
        assert_even("negative", |i| -(i as i32));
        assert_even("digits", |i| i.to_string());
        assert_even("long prefix", |i| format!("https://example.com/{i}"));
    }

    #[test]
    fn every_byte_and_the_length_of_a_string_count() {
        let mut hashes = HashSet::new();
        for length in 0..40 {
            assert!(hashes.insert(routing_hash(&"a".repeat(length))));
            for changed in 0..length {
                let text = "a".repeat(changed) + "b" + &"a".repeat(length - changed - 1);
                assert!(hashes.insert(routing_hash(&text)), "{text}");
            }
        }
    }
}
