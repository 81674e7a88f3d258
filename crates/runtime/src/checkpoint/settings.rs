//! What a program says about checkpoints and restarts.

use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where and how often a job stores its state, and what it starts from. A path converts into one with
/// the default settings.
///
/// ```
/// # use nutkin_runtime::{Checkpoints, Restarts};
/// # use std::time::Duration;
/// let second = Duration::from_secs(1);
/// let checkpoints = Checkpoints::in_folder("state/orders")
///     .every(second)
///     .keep(5)
///     .restarts(Restarts::fixed_delay(3, second));
///
/// let upgraded = Checkpoints::in_folder("state/orders-2")
///     .start_from("before-the-upgrade.savepoint")
///     .migrate("totals")
///     .drop_state("old-filter");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Checkpoints {
    pub(super) folder: PathBuf,
    pub(super) interval: Duration,
    pub(super) kept: usize,
    pub(super) restarts: Restarts,
    pub(super) savepoint: Option<PathBuf>,
    pub(super) migrated: Vec<String>,
    pub(super) dropped: Vec<String>,
    pub(super) allows_lost_input: bool,
}

impl Checkpoints {
    /// Checkpoints in `folder`, which is made if it is missing, and belongs to this job alone. The job goes on
    /// from the latest one there.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            interval: Duration::from_secs(10),
            kept: 3,
            restarts: Restarts::none(),
            savepoint: None,
            migrated: Vec::new(),
            dropped: Vec::new(),
            allows_lost_input: false,
        }
    }

    /// Sets the time from the end of one checkpoint to the start of the next. The default is 10 s.
    pub fn every(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Sets how many checkpoints (at least 1) stay in the folder. The default is 3.
    pub fn keep(self, checkpoints: usize) -> Self {
        Self { kept: checkpoints.max(1), ..self }
    }

    /// Lets a job that fails go on from its latest checkpoint, in this process. By default it does not.
    pub fn restarts(self, restarts: Restarts) -> Self {
        Self { restarts, ..self }
    }

    /// Starts from a savepoint, or from a checkpoint's file, while the folder has no checkpoint. After that
    /// the job goes on from the folder, so the setting can stay. A folder with another history is refused.
    pub fn start_from(self, savepoint: impl Into<PathBuf>) -> Self {
        Self { savepoint: Some(savepoint.into()), ..self }
    }

    /// Lets the operator with this uid read state that was stored as another type, by serde's rules: fields
    /// go by name, and a number must fit. State that cannot be read so is still refused.
    pub fn migrate(mut self, uid: impl Into<String>) -> Self {
        self.migrated.push(uid.into());
        self
    }

    /// Leaves behind the state stored under this uid that the job has no place for: all of it if the
    /// operator is gone, and otherwise each state that it no longer has, or has with another type or window.
    /// What fits is restored, so the setting can stay.
    pub fn drop_state(mut self, uid: impl Into<String>) -> Self {
        self.dropped.push(uid.into());
        self
    }

    /// Accepts sources that cannot replay, such as a socket. What they have read since the last checkpoint
    /// is lost if the job stops, and an iterator that starts over gives its records again.
    pub fn allow_sources_without_replay(self) -> Self {
        Self { allows_lost_input: true, ..self }
    }
}

impl<P: AsRef<Path>> From<P> for Checkpoints {
    fn from(folder: P) -> Self {
        Self::in_folder(folder.as_ref())
    }
}

/// How often a job restarts after a failure, and how soon. The count starts over once it has run for ten
/// minutes without one. [`Checkpoints`] has an example.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Restarts {
    pub(super) attempts: u32,
    first: Duration,
    longest: Duration,
}

impl Restarts {
    /// The first failure ends the job.
    pub fn none() -> Self {
        Self::fixed_delay(0, Duration::ZERO)
    }

    /// Up to `attempts` restarts, each after `delay`.
    pub fn fixed_delay(attempts: u32, delay: Duration) -> Self {
        Self::backoff(attempts, delay, delay)
    }

    /// Up to `attempts` restarts, after a delay that doubles from `first` to `longest`.
    pub fn backoff(attempts: u32, first: Duration, longest: Duration) -> Self {
        Self { attempts, first, longest }
    }

    /// The delay before a restart that follows this many in a row, if there is to be one.
    pub(super) fn delay_after(self, restarts: u32) -> Option<Duration> {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(restarts));
        (restarts < self.attempts).then_some(doubled.min(self.longest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backoff_doubles_up_to_its_limit_and_then_gives_up() {
        let backoff = Restarts::backoff(100, Duration::from_secs(1), Duration::from_secs(5));
        let seconds = [0, 1, 2, 3, 99, 100].map(|it| Some(backoff.delay_after(it)?.as_secs()));
        assert_eq!(seconds, [Some(1), Some(2), Some(4), Some(5), Some(5), None]);
    }
}
