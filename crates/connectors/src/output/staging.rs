//! The hidden folder in which a sink's files wait for the end of the job.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::destination::Target;
use super::names;

/// A file that is complete and synced, but not yet in view.
#[derive(Clone, Debug)]
pub(super) struct PendingFile {
    pub(super) staged: PathBuf,
    pub(super) path: PathBuf,
}

/// Dropping it deletes all that has not been published.
pub(super) struct Staging {
    /// With an absolute path that does not end in a link.
    pub(super) target: Target,
    pub(super) run: String,
    /// The files of the subtasks that have finished, until they are published.
    pub(super) pending: Mutex<Option<Vec<PendingFile>>>,
    folder: Mutex<TempDir>,
    files: AtomicU64,
}

impl Staging {
    /// Stages in the nearest folder that exists: a rename from there stays in one file system, and
    /// no visible folder is made before the commit.
    pub(super) fn new(target: &Target) -> io::Result<Self> {
        let path = match fs::canonicalize(&target.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                std::path::absolute(&target.path)
            }
            resolved => resolved,
        }?;
        let nearest = path.ancestors().find(|it| it.is_dir()).ok_or(io::ErrorKind::NotFound)?;
        let mut builder = tempfile::Builder::new();
        // The file that is to be replaced may be private.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(".nutkin-").tempdir_in(nearest)?;
        Ok(Self {
            target: Target { path, ..target.clone() },
            run: names::new_run(),
            pending: Mutex::new(Some(Vec::new())),
            folder: Mutex::new(folder),
            files: AtomicU64::new(0),
        })
    }

    /// A name that no reader takes for data, even if its glob enters hidden folders.
    pub(super) fn new_path(&self) -> PathBuf {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        self.folder.lock().path().join(format!(".{number}.tmp"))
    }

    /// Leaves the folder on disk, and gives its path.
    pub(super) fn keep(&self) -> PathBuf {
        let mut folder = self.folder.lock();
        folder.disable_cleanup(true);
        folder.path().to_owned()
    }
}

/// A staged file that is open only during each write, so that a subtask holds at most one file
/// descriptor however many partitions it has. Write to it in large pieces.
#[derive(Clone)]
pub(super) struct StagedFile(PathBuf);

impl StagedFile {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        File::create_new(path).map(|_| Self(path.to_owned()))
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.open()?.sync_all()
    }

    fn open(&self) -> io::Result<File> {
        File::options().append(true).open(&self.0)
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
