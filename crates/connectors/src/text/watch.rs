//! Finds the new files of a folder.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nutkin_runtime::BoxError;

use crate::paths;

/// The longest that a look blocks its thread, which ends only between two of them.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// Gives the files that have become ready since the last call, which may be none, in the order of their paths.
pub(super) struct Watcher {
    folder: PathBuf,
    interval: Duration,
    left_to_sleep: Duration,
    /// The files of the last look. One that is deleted is forgotten.
    known: HashMap<PathBuf, Known>,
}

#[derive(Clone, Copy)]
struct Known {
    size: u64,
    modified: Option<SystemTime>,
    is_taken: bool,
}

impl Watcher {
    pub(super) fn new(folder: PathBuf, interval: Duration) -> Self {
        let interval = interval.max(Duration::from_millis(1));
        Self { folder, interval, left_to_sleep: Duration::ZERO, known: HashMap::new() }
    }

    fn look(&mut self) -> Result<Vec<PathBuf>, BoxError> {
        let (mut ready, mut known) = (Vec::new(), HashMap::new());
        let files = match paths::expand(&self.folder) {
            // A file has been moved or deleted in mid-look.
            Err(error) if is_not_found(&error) && self.folder.exists() => return Ok(ready),
            files => files?,
        };
        for path in files.into_iter().map(|file| file.path) {
            let Ok(metadata) = path.metadata() else { continue };
            let (size, modified, before) =
                (metadata.len(), metadata.modified().ok(), self.known.get(&path));
            let is_steady = before.is_some_and(|it| (it.size, it.modified) == (size, modified));
            let was_taken = before.is_some_and(|it| it.is_taken);
            if was_taken && !is_steady {
                let help = "help: write a file under a name that starts with `.` or `_`, and then rename it";
                return Err(
                    format!("{} has changed after it was read\n{help}", path.display()).into()
                );
            }
            // An empty file has mostly just been created.
            let is_taken = is_steady && size > 0;
            ready.extend((is_taken && !was_taken).then(|| path.clone()));
            known.insert(path, Known { size, modified, is_taken });
        }
        self.known = known;
        Ok(ready)
    }
}

fn is_not_found(error: &BoxError) -> bool {
    let walked = || error.downcast_ref::<walkdir::Error>()?.io_error();
    error
        .downcast_ref::<std::io::Error>()
        .or_else(walked)
        .is_some_and(|it| it.kind() == ErrorKind::NotFound)
}

impl Iterator for Watcher {
    type Item = Result<Vec<PathBuf>, BoxError>;

    fn next(&mut self) -> Option<Self::Item> {
        let sleep = self.left_to_sleep.min(LONGEST_SLEEP);
        std::thread::sleep(sleep);
        self.left_to_sleep -= sleep;
        if !self.left_to_sleep.is_zero() {
            return Some(Ok(Vec::new()));
        }
        self.left_to_sleep = self.interval;
        Some(self.look())
    }
}
