//! Finds the new files of a folder.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nutkin_runtime::{BoxError, Context};

use crate::paths::{self, InputFile};
use crate::resume;
use crate::shares::{END, Stretch};

/// The longest that a look blocks its thread, which ends only between two of them.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// All the files that have been taken and are still there, in the order of their paths, and those that are new.
#[derive(Default)]
pub(super) struct Look {
    pub(super) taken: Vec<InputFile>,
    pub(super) unread: Vec<Stretch>,
}

/// Gives a look if files have become ready since the last call.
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

impl Identity {
    #[allow(unused_variables, reason = "it depends on the system")]
    fn of(path: &std::path::Path, metadata: &Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            #[cfg(unix)]
            inode: (metadata.dev(), metadata.ino()),
            #[cfg(not(unix))]
            path: path.to_owned(),
            created: metadata.created().ok(),
        }
    }
}

struct Known {
    path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
    is_taken: bool,
}

impl Watcher {
    /// A watcher that has taken the files which the job's checkpoint knows, and what is unread of those.
    pub(super) fn resume(
        folder: PathBuf,
        interval: Duration,
        context: &Context,
    ) -> Result<(Self, Look), BoxError> {
        let interval = interval.max(Duration::from_millis(1));
        let mut watcher =
            Self { folder, interval, left_to_sleep: Duration::ZERO, known: HashMap::new() };
        let listed = if context.is_restored() { watcher.list()? } else { Vec::new() };
        let files = Vec::from_iter(
            listed.iter().map(|(path, metadata)| InputFile::new(path.clone(), metadata)),
        );
        let (unread, new) = resume::restore(&files, true, context)?;
        let new_before = |index| new.partition_point(|it| it.input < index);
        let mut look = Look::default();
        for (index, (file, (path, metadata))) in files.into_iter().zip(listed).enumerate() {
            if new_before(index) == new_before(index + 1) {
                let (identity, size, modified) =
                    (Identity::of(&path, &metadata), metadata.len(), metadata.modified().ok());
                watcher.known.insert(identity, Known { path, size, modified, is_taken: true });
                look.taken.push(file);
            }
        }
        let unread = unread.0.into_iter().flat_map(|it| it.1);
        look.unread
            .extend(unread.map(|it| Stretch { input: it.input - new_before(it.input), ..it }));
        Ok((watcher, look))
    }

    fn list(&self) -> Result<Vec<(PathBuf, Metadata)>, BoxError> {
        let mut files = Vec::new();
        for file in paths::visible_files(&self.folder) {
            match file {
                // It has been moved or deleted in mid-look, or is a link that leads nowhere.
                Err(error) if is_not_found(&error) && self.folder.exists() => {}
                file => files.push(file?),
            }
        }
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    fn look(&mut self) -> Result<Option<Look>, BoxError> {
        let (mut taken, mut unread, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for (path, metadata) in self.list()? {
            let identity = Identity::of(&path, &metadata);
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
                unread.extend(
                    (is_taken && !was_taken)
                        .then_some(Stretch { input: taken.len(), range: 0..END }),
                );
                taken.extend(is_taken.then(|| (path.clone(), metadata)));
                unseen.insert(Known { path, size, modified, is_taken });
            }
        }
        self.known = known;
        let taken = taken.into_iter().map(|(path, metadata)| InputFile::new(path, &metadata));
        Ok((!unread.is_empty()).then(|| Look { taken: taken.collect(), unread }))
    }
}

fn is_not_found(error: &BoxError) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound)
}

impl Iterator for Watcher {
    type Item = Result<Option<Look>, BoxError>;

    fn next(&mut self) -> Option<Self::Item> {
        let sleep = self.left_to_sleep.min(LONGEST_SLEEP);
        std::thread::sleep(sleep);
        self.left_to_sleep -= sleep;
        if !self.left_to_sleep.is_zero() {
            return Some(Ok(None));
        }
        self.left_to_sleep = self.interval;
        Some(self.look())
    }
}
