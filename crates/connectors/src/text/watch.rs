//! Finds the new files of a folder.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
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
    known: HashMap<Identity, Known>,
}

/// What stays the same when a file is renamed, where the system tells.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    #[cfg(unix)]
    inode: (u64, u64),
    #[cfg(not(unix))]
    path: PathBuf,
    /// A new file may get the inode of one that was just deleted.
    created: Option<SystemTime>,
}

struct Known {
    path: PathBuf,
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
        let mut files = Vec::new();
        for file in paths::visible_files(&self.folder) {
            match file {
                // It has been moved or deleted in mid-look, or is a link that leads nowhere.
                Err(error) if is_not_found(&error) && self.folder.exists() => {}
                file => files.push(file?),
            }
        }
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (path, metadata) in files {
            let identity = Identity {
                #[cfg(unix)]
                inode: (
                    std::os::unix::fs::MetadataExt::dev(&metadata),
                    std::os::unix::fs::MetadataExt::ino(&metadata),
                ),
                #[cfg(not(unix))]
                path: path.clone(),
                created: metadata.created().ok(),
            };
            let (size, modified, before) =
                (metadata.len(), metadata.modified().ok(), self.known.get(&identity));
            let is_steady = before.is_some_and(|it| (it.size, it.modified) == (size, modified));
            let was_taken = before.is_some_and(|it| {
                it.is_taken && (is_steady || it.path == path || identity.created.is_some())
            });
            if was_taken && !is_steady {
                let help = "help: write a file under a name that starts with `.` or `_`, and then rename it";
                return Err(
                    format!("{} has changed after it was read\n{help}", path.display()).into()
                );
            }
            // An empty file has mostly just been created.
            let is_taken = is_steady && size > 0;
            if let Entry::Vacant(unseen) = known.entry(identity) {
                ready.extend((is_taken && !was_taken).then(|| path.clone()));
                unseen.insert(Known { path, size, modified, is_taken });
            }
        }
        self.known = known;
        Ok(ready)
    }
}

fn is_not_found(error: &BoxError) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound)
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
