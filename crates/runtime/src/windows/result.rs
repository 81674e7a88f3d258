//! What a window emits.

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// A span of time.
///
/// ```
/// let window = nutkin_runtime::windows::Window { start: 60_000, end: 120_000 };
/// assert_eq!(window.end - window.start, 60_000);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// Its first millisecond.
    pub start: Timestamp,
    /// The first millisecond after it.
    pub end: Timestamp,
}

impl Window {
    /// The span that count windows report.
    pub const ALL_TIME: Self = Self { start: Timestamp::MIN, end: Timestamp::MAX };
}

/// Why a window has emitted a result. Each result covers all the window's records so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Firing {
    /// It is not complete, but early results were asked for.
    Early,
    /// It has just become complete.
    OnTime,
    /// It got a record within its allowed lateness.
    Late,
}

/// The result of one key in one window. Its timestamp is the window's last millisecond.
///
/// ```
/// # use nutkin_runtime::windows::Windowed;
/// fn describe(Windowed { key, window, value, .. }: Windowed<String, u64>) -> String {
///     format!("{key} had {value} visits in the minute from {}", window.start)
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Windowed<K, V> {
    /// The key, or `()` if the stream has none.
    pub key: K,
    /// The window.
    pub window: Window,
    /// What the window's records amount to.
    pub value: V,
    /// Why it was emitted.
    pub firing: Firing,
}

impl<K, V> Windowed<K, V> {
    /// The same key and window, with `map` of the value.
    #[inline]
    pub fn map<U>(self, map: impl FnOnce(V) -> U) -> Windowed<K, U> {
        Windowed { key: self.key, window: self.window, value: map(self.value), firing: self.firing }
    }
}
