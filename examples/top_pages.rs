//! Every minute, the three most visited pages of the last five minutes.

use std::cmp::Reverse;
use std::time::Duration;

use nutkin::{StreamEnvironment, TimeWindows, Timestamp, WatermarkStrategy};

const PAGES: [&str; 6] = ["/", "/news", "/shop", "/sale", "/help", "/jobs"];
const MINUTE: Duration = Duration::from_mins(1);

/// A page and a time. There are ten visits a second, up to two seconds out of order, and the favourite
/// page changes every three minutes.
fn visit(i: u64) -> (&'static str, Timestamp) {
    let random = i.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    let rank = u64::from(random.trailing_zeros());
    (PAGES[((i / 1800 + rank) % 6) as usize], (i * 100 + (random >> 8) % 2000) as Timestamp)
}

fn main() -> Result<(), nutkin::Error> {
    let env = StreamEnvironment::new();
    let visits_per_page = env
        .generate(5980, visit)
        .assign_timestamps(
            |visit| visit.1,
            WatermarkStrategy::bounded_disorder(Duration::from_secs(2)),
        )
        .key_by_ref(|visit| visit.0)
        .window(TimeWindows::sliding(5 * MINUTE, MINUTE))
        .count();

    // A count is stamped with its window's last millisecond, so those of one window meet here.
    visits_per_page
        .window_all(TimeWindows::tumbling(MINUTE))
        .process(|mut counts, out| {
            counts.value.sort_by_key(|page| (Reverse(page.value), page.key.clone()));
            let top: Vec<_> = counts
                .value
                .iter()
                .take(3)
                .map(|it| format!("{} ({})", it.key, it.value))
                .collect();
            out.collect(format!("minute {:2}: {}", counts.window.end / 60_000, top.join(", ")));
        })
        .print_display()
        .parallelism(1);
    env.execute("Top Pages").map(drop)
}
