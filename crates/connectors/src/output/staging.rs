//! The hidden folder in which a sink's files wait for a checkpoint, or for the end of the job.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use nutkin_runtime::{Context, sync_folder};
use serde::{Deserialize, Serialize};

use super::destination::Target;
use super::names;

/// A file that is complete, but not yet in view. Checkpoints store it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PendingFile {
    /// From the folder that the staging folder is in.
    pub(super) staged: PathBuf,
    /// From the target, and so empty for a single file.
    pub(super) path: PathBuf,
}

/// Dropping it deletes all that has not been published, unless a checkpoint may need that.
pub(super) struct Staging {
    /// With an absolute path that does not end in a link.
    pub(super) target: Target,
    pub(super) run: String,
    pub(super) context: Context,
    /// The folder that it is in, and its name.
    pub(super) base: PathBuf,
    name: PathBuf,
    files: AtomicU64,
    is_kept: AtomicBool,
}

impl Staging {
    /// Stages in the nearest folder that exists: a rename from there stays in one file system, and
    /// no visible folder is made before the commit. With checkpoints it stages in the target, under a name that
    /// each run of the job has, and so clears away what the last one left.
    pub(super) fn new(target: &Target, context: &Context) -> io::Result<Self> {
        let run = names::new_run();
        let mut name = format!(".nutkin-{run}");
        if let Some(checkpoints) = context.checkpoint_folder() {
            let [folder, uid] =
                [checkpoints.as_os_str().as_encoded_bytes(), context.uid().as_bytes()]
                    .map(crc32fast::hash);
            name = format!(".nutkin-{folder:08x}{uid:08x}");
            fs::create_dir_all(&target.path)?;
            if target.path.join(&name).try_exists()? {
                fs::remove_dir_all(target.path.join(&name))?;
            }
        }
        let path = match fs::canonicalize(&target.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(&target.path),
            resolved => resolved,
        }?;
        let base = path.ancestors().find(|it| it.is_dir()).ok_or(ErrorKind::NotFound)?.to_owned();
        let mut builder = DirBuilder::new();
        // The file that is to be replaced may be private.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.create(base.join(&name))?;
        if context.checkpoint_folder().is_some() {
            base.ancestors().take(2).try_for_each(sync_folder)?;
        }
        let (target, context) = (Target { path, ..target.clone() }, context.clone());
        Ok(Self {
            target,
            run,
            context,
            base,
            name: name.into(),
            files: 0.into(),
            is_kept: false.into(),
        })
    }

    /// A name from `base` that no reader takes for data, even if its glob enters hidden folders.
    pub(super) fn new_path(&self) -> PathBuf {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        self.name.join(format!(".{}-{number}.tmp", self.run))
    }

    pub(super) fn create(&self, staged: &Path) -> io::Result<StagedFile> {
        let path = self.base.join(staged);
        File::create_new(&path).map(|_| StagedFile(path))
    }

    pub(super) fn sync(&self, files: &[PendingFile]) -> io::Result<()> {
        files
            .iter()
            .try_for_each(|it| StagedFile(self.base.join(&it.staged)).open()?.sync_all())?;
        self.context
            .checkpoint_folder()
            .map_or(Ok(()), |_| sync_folder(&self.base.join(&self.name)))
    }

    /// Leaves the folder on disk, and gives its path.
    pub(super) fn keep(&self) -> PathBuf {
        self.is_kept.store(true, Ordering::Relaxed);
        self.base.join(&self.name)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let may_be_needed =
            self.context.checkpoint_folder().is_some() && self.context.is_stopping();
        if !may_be_needed && !*self.is_kept.get_mut() {
            let _ = fs::remove_dir_all(self.base.join(&self.name));
        }
    }
}

/// A staged file that is open only during each write, so that a subtask holds at most one file
/// descriptor however many partitions it has. Write to it in large pieces.
#[derive(Clone)]
pub(super) struct StagedFile(PathBuf);

impl StagedFile {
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
