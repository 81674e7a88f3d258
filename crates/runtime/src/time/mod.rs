//! Event time and processing time: clocks, watermarks, and what is due when.

mod agenda;
mod assigner;
mod clock;
mod pool;
mod strategy;
mod valve;
mod wheel;

use std::time::Duration;

pub(crate) use agenda::{Agenda, Alarm, Alarmed, AsAlarm, Due};
pub use assigner::Assigner;
pub use clock::{Clock, ManualClock};
pub use pool::WatermarkPool;
pub use strategy::{BoundedDisorder, WatermarkGenerator, WatermarkStrategy};
pub(crate) use valve::Valve;

use crate::Halt;

/// Milliseconds since an origin, which is usually the Unix epoch.
pub type Timestamp = i64;

/// Stands for the timestamp of a record that has none, among records that do.
pub(crate) const NO_TIME: Timestamp = Timestamp::MIN;

/// The processing time of what is not due at all.
pub(crate) const NEVER: Timestamp = Timestamp::MAX;

/// Windows and joins take timestamps up to 146 million years from the origin, so that adding a few
/// spans cannot overflow.
const MAX_TIME: Timestamp = 1 << 62;

/// The longest span of time, in milliseconds. Longer ones are cut short.
pub const MAX_SPAN: i64 = 1 << 59;

/// A span in milliseconds, rounded down. Any that is too long to tell from for ever is cut short.
pub(crate) fn millis(span: Duration) -> i64 {
    span.as_millis().min(MAX_SPAN as u128) as i64
}

/// A watermark that is as good as `watermark` for windows and joins, and safe to compute with.
pub(crate) fn clamped(watermark: Timestamp) -> Timestamp {
    const LIMIT: Timestamp = MAX_TIME + 4 * MAX_SPAN;
    watermark.clamp(-LIMIT, LIMIT)
}

/// Refuses a timestamp that no window or join can place.
#[inline]
pub(crate) fn checked(time: Timestamp) -> Result<Timestamp, Halt> {
    if (-MAX_TIME..=MAX_TIME).contains(&time) { Ok(time) } else { Err(unplaceable(time)) }
}

#[cold]
fn unplaceable(time: Timestamp) -> Halt {
    let cause = match time {
        NO_TIME => "a record has no timestamp".to_owned(),
        Timestamp::MAX => {
            "a record is stamped with the end of time, as those of count windows are".to_owned()
        }
        _ => format!("the timestamp {time} is more than 2^62 milliseconds from 0"),
    };
    Halt::Failed(
        format!("{cause}\nhelp: give it one in milliseconds with `assign_timestamps`").into(),
    )
}
