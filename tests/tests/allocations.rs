//! The data path allocates per batch at most, never per record. This is the only test in its
//! process, because it counts the allocations of all threads.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nutkin_tests::{env, run};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract of `dealloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn reading_keying_and_summing_lines_allocates_nothing_per_record() {
    const LINES: usize = 300_000;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "red\ngreen\nblue\n".repeat(LINES / 3)).unwrap();
    let env = env(2);
    let pairs = env.read_lines(file.path()).map(|line| (line, 1u64));
    pairs.key_by_ref(|pair| pair.0.as_str()).sum(|pair| &mut pair.1).shuffle().for_each(drop);

    let before = ALLOCATIONS.load(Relaxed);
    assert_eq!(run(&env).unwrap().operators[3].records_in(), LINES as u64);
    let allocations = ALLOCATIONS.load(Relaxed) - before;
    assert!(allocations < LINES / 20, "{allocations} allocations");
}
