//! Asks the processor for memory ahead of its use. Stable Rust has no safe way to.
#![allow(unsafe_code)]

const LINE: usize = 64;

/// Starts loading the value at `address` into the cache, or its first few lines. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    let (first, size) = (address.cast::<u8>(), size_of::<T>().min(4 * LINE));
    (0..size).step_by(LINE).for_each(|offset| prefetch_line(first.wrapping_add(offset)));
    // Smaller values seldom lie across two lines.
    if size > 16 {
        prefetch_line(first.wrapping_add(size - 1));
    }
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults or changes memory, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
