//! The data path allocates per batch at most, never per record. This is the only test in its
//! process, because it counts the allocations of all threads.

use nutkin_tests::{Weighing, env, run};

#[global_allocator]
static HEAP: Weighing = Weighing::new();

#[test]
fn reading_keying_and_summing_lines_allocates_nothing_per_record() {
    const LINES: usize = 300_000;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "red\ngreen\nblue\n".repeat(LINES / 3)).unwrap();
    let env = env(2);
    let pairs = env.read_lines(file.path()).map(|line| (line, 1u64));
    pairs.key_by_ref(|pair| pair.0.as_str()).sum(|pair| &mut pair.1).shuffle().for_each(drop);

    let before = HEAP.allocations();
    assert_eq!(run(&env).unwrap().operators[3].records_in(), LINES as u64);
    let allocations = HEAP.allocations() - before;
    assert!(allocations < LINES / 20, "{allocations} allocations");
}
