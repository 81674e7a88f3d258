//! The folder of a job's checkpoints.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::format::{Contents, forget_transactions};
use crate::{Error, sync_folder};

const PREFIX: &str = "checkpoint-";
const UNFINISHED: &str = ".unfinished";
const LOCK: &str = "lock";

pub(super) struct Folder {
    path: PathBuf,
    /// It also notes the latest checkpoint and whether that is committed, so that its loss is noticed. The
    /// note is not synced: an older one only makes sinks commit again.
    lock: File,
}

impl Folder {
    pub(super) fn lock(path: &Path) -> Result<Self, Error> {
        let open = || {
            fs::create_dir_all(path)?;
            let path = path.canonicalize()?;
            path.parent().map_or(Ok(()), sync_folder)?;
            Ok((
                File::options().write(true).create(true).truncate(false).open(path.join(LOCK))?,
                path,
            ))
        };
        let (lock, absolute) = open().map_err(|cause| unwritable(path, &cause))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: absolute, lock }),
            Err(TryLockError::Error(cause)) => Err(unwritable(path, &cause)),
            Err(TryLockError::WouldBlock) => Err(Error::Restore(format!(
                "another job is using {}\nhelp: stop it, or give this job a folder of its own",
                path.display()
            ))),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&self, number: u64) -> PathBuf {
        self.path.join(format!("{PREFIX}{number:08}"))
    }

    fn numbers(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in self.path.read_dir()? {
            let entry = entry?;
            let number =
                entry.file_name().to_str().and_then(|it| it.strip_prefix(PREFIX)?.parse().ok());
            numbers.extend(
                number.filter(|&it| self.file(it) == entry.path() && !entry.path().is_dir()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn latest(&self) -> Result<Option<Contents>, Error> {
        let numbers =
            self.numbers().map_err(|cause| Error::Restore(unreadable(&self.path, &cause)))?;
        let noted = read_note(&self.path).map(|it| it.0);
        let Some(number) = numbers.last().copied().max(noted) else { return Ok(None) };
        read(&self.file(number)).map(Some).map_err(|problem| {
            let older = numbers.iter().rfind(|&&it| it < number).map(|&it| self.file(it));
            let way_back = older.map_or(String::new(), |older| {
                format!("choose an empty folder and `start_from({older:?})`, which repeats the output since then, or ")
            });
            Error::Restore(format!("{problem}\nhelp: {way_back}delete the folder to start afresh"))
        })
    }

    /// Gives the size of the file. After an error there is none.
    pub(super) fn store(&self, contents: &Contents) -> Result<u64, Error> {
        let path = self.file(contents.number);
        let store = || {
            let unfinished = TempPath::try_from_path(self.path.join(UNFINISHED))?;
            let bytes = write(contents, &File::create(&unfinished)?)?;
            unfinished.persist(&path)?;
            sync_folder(&self.path).inspect_err(|_| _ = fs::remove_file(&path)).map(|()| bytes)
        };
        store().map_err(|cause| unwritable(&path, &cause))
    }

    pub(super) fn note(&self, number: u64, is_committed: bool) {
        let note =
            format!("{number:020} {:9}\n", if is_committed { "committed" } else { "stored" });
        // The checkpoint stands without it.
        let _ = (&self.lock).rewind().and_then(|()| (&self.lock).write_all(note.as_bytes()));
    }

    pub(super) fn prune(&self, kept: usize) -> Result<(), Error> {
        let numbers = self.numbers().map_err(|cause| unwritable(&self.path, &cause))?;
        let mut old = numbers.iter().rev().skip(kept).map(|&number| self.file(number));
        old.try_for_each(|path| fs::remove_file(&path).map_err(|cause| unwritable(&path, &cause)))
    }
}

/// Closing is not enough while a child process that is being started shares the descriptor.
impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// The number of a folder's latest checkpoint, and whether that is committed.
fn read_note(folder: &Path) -> Option<(u64, bool)> {
    let note = fs::read_to_string(folder.join(LOCK)).ok()?;
    let (number, state) = note.trim().split_once(' ')?;
    Some((number.parse().ok()?, state == "committed"))
}

/// Reads a file, without the transactions that its folder knows to be committed.
pub(super) fn read(path: &Path) -> Result<Contents, String> {
    if path.is_dir() {
        return Err(format!(
            "{} is a folder\nhelp: name a savepoint, or one of a folder's `{PREFIX}*` files",
            path.display()
        ));
    }
    let file = fs::read(path).map_err(|cause| unreadable(path, &cause))?;
    let mut contents =
        Contents::read(file.into()).map_err(|problem| format!("{} {problem}", path.display()))?;
    if path.parent().and_then(read_note) >= Some((contents.number, true)) {
        forget_transactions(&mut contents.sections);
    }
    Ok(contents)
}

/// Writes a savepoint, which replaces no file, and gives its size.
pub(super) fn export(contents: &Contents, path: &Path) -> Result<u64, Error> {
    let export = || {
        if path.exists() {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "a savepoint replaces no file\nhelp: choose a new name",
            ));
        }
        let path = std::path::absolute(path)?;
        let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let unfinished = tempfile::Builder::new()
            .prefix(".nutkin-")
            .make_in(folder, |it| File::create_new(it))?;
        let bytes = write(contents, unfinished.as_file())?;
        unfinished.persist_noclobber(&path)?;
        sync_folder(folder).map(|()| bytes)
    };
    export().map_err(|cause| unwritable(path, &cause))
}

fn write(contents: &Contents, mut file: &File) -> io::Result<u64> {
    let mut out = BufWriter::new(file);
    contents.write(&mut out)?;
    out.flush()?;
    file.sync_all().and_then(|()| file.stream_position())
}

fn unreadable(path: &Path, cause: &io::Error) -> String {
    format!("{} cannot be read: {cause}", path.display())
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::checkpoint(cause.kind(), format!("cannot write {}: {cause}", path.display()))
}
