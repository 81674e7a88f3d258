//! Between 64 bytes and 64 bits. Compilers make slow code of the plain loops.
#![allow(unsafe_code)]

/// A bit for each place in `chunk` that has `byte`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn mask(chunk: &[u8; 64], byte: u8) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    let mut all = 0;
    for (nth, bytes) in chunk.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every x86-64 processor has SSE2, and this load of 16 bytes needs no alignment.
        let bits = unsafe {
            let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
            _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8)))
        };
        all |= u64::from(bits as u16) << (16 * nth);
    }
    all
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable_mask as mask;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
pub(super) fn portable_mask(chunk: &[u8; 64], byte: u8) -> u64 {
    let flags = chunk.map(|it| u8::from(it == byte));
    // The product has the lowest bit of each of eight bytes in its highest byte.
    let gathered =
        |eight| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(std::array::from_fn(|nth| gathered(flags.as_chunks().0[nth])))
}

/// Writes the places of the bits of `mask`, counted from `base`, and up to eight numbers too many.
#[inline(always)]
pub(super) fn write_places(mut mask: u64, base: u32, places: &mut [u32]) {
    // Eight at a time, because the length of this loop cannot be predicted.
    for eight in places.as_chunks_mut::<8>().0 {
        for place in eight {
            // SAFETY: it is a reference. Plain writes would be gathered in a vector, which is slower.
            unsafe { std::ptr::write_volatile(place, base + mask.trailing_zeros()) };
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_find_each_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (bits, byte, other) = (rng.u64(..), rng.u8(..), rng.u8(1..));
            let chunk =
                std::array::from_fn(|at| if bits >> at & 1 == 1 { byte } else { byte ^ other });
            assert_eq!([mask(&chunk, byte), portable_mask(&chunk, byte)], [bits; 2]);
        }
    }
}
