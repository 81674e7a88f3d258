//! Brings staged files into view: all of them, or none.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nutkin_runtime::{BoxError, sync_folder};
use tempfile::TempPath;
use walkdir::{DirEntry, WalkDir};

use super::destination::{Existing, Target};
use super::staging::{PendingFile, Staging};
use super::{names, unwritable};
use crate::paths;

/// How long a commit waits for another to release the folder.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Fails if writing to `target` would replace, or mix with, what may not be.
pub(super) fn check_vacant(target: &Target) -> Result<(), BoxError> {
    let Target { path, is_folder, existing } = target;
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(()),
        metadata => metadata.map_err(|error| unwritable(path, error))?,
    };
    let problem = match (is_folder, existing) {
        (false, _) if !metadata.is_file() => io::Error::other("it is not a regular file"),
        (true, _) if !metadata.is_dir() => io::Error::other("it is not a folder"),
        (false, Existing::Refuse) => file_exists(),
        (true, Existing::Refuse) => match paths::expand(path)?.first() {
            Some(file) => folder_has(file.path.strip_prefix(path).unwrap_or(&file.path)),
            None => return Ok(()),
        },
        (_, Existing::Overwrite | Existing::Append) => return Ok(()),
    };
    Err(unwritable(path, problem))
}

fn file_exists() -> io::Error {
    let message = "it already exists\nhelp: replace it with `Destination::overwrite`";
    io::Error::new(ErrorKind::AlreadyExists, message)
}

fn folder_has(file: &Path) -> io::Error {
    let message = format!(
        "it already has files, such as {}\n\
         help: choose `Destination::overwrite` or `Destination::append`",
        file.display()
    );
    io::Error::new(ErrorKind::AlreadyExists, message)
}

pub(super) fn publish(staging: &Staging, files: &[PendingFile]) -> Result<(), BoxError> {
    let Staging { target, context, .. } = staging;
    let refusing = || Target { existing: Existing::Refuse, ..target.clone() };
    if target.existing == Existing::Overwrite
        && context.has_unread_files()
        && check_vacant(&refusing()).is_err()
    {
        let problem = "the job was drained before the end of its input files, so its result is partial and replaces nothing";
        return Err(unwritable(&target.path, problem));
    }
    let mut commit = Commit { staging, changes: Vec::new(), lock: None };
    let published = if staging.target.is_folder {
        commit.fill_folder(files)
    } else {
        files.iter().try_for_each(|file| commit.place_file(file))
    };
    match published.and_then(|()| commit.sync()) {
        Ok(()) => {
            commit.remove_emptied_partitions();
            Ok(())
        }
        Err(error) => Err(match commit.undo() {
            Ok(()) => error,
            Err(further) => {
                let kept = staging.keep();
                let kept = kept.display();
                format!("{error}\nundoing it failed too: {further}\nreplaced files are in {kept}")
                    .into()
            }
        }),
    }
}

struct Commit<'a> {
    staging: &'a Staging,
    changes: Vec<(PathBuf, Change)>,
    /// Held until the changes stand or are undone.
    lock: Option<File>,
}

enum Change {
    MadeFolder,
    Added,
    /// In one rename, after which the old file is gone and the new one is whole.
    Replaced,
    MovedTo(PathBuf),
}

impl Commit<'_> {
    fn paths_of(&self, PendingFile { staged, path }: &PendingFile) -> (PathBuf, PathBuf) {
        (self.staging.base.join(staged), self.staging.target.path.iter().chain(path).collect())
    }

    fn place_file(&mut self, file: &PendingFile) -> Result<(), BoxError> {
        check_vacant(&self.staging.target)?;
        if self.staging.target.existing != Existing::Overwrite {
            return self.add(file);
        }
        let (staged, path) = &self.paths_of(file);
        path.parent().map_or(Ok(()), |folder| self.make_folder(folder))?;
        let old = fs::metadata(path).ok();
        let change = if old.is_some() { Change::Replaced } else { Change::Added };
        // A private file stays private.
        old.map_or(Ok(()), |old| fs::set_permissions(staged, old.permissions()))
            .and_then(|()| fs::rename(staged, path))
            .map_err(|error| unwritable(path, error))?;
        self.changes.push((path.clone(), change));
        Ok(())
    }

    fn fill_folder(&mut self, files: &[PendingFile]) -> Result<(), BoxError> {
        let target = &self.staging.target;
        self.make_folder(&target.path)?;
        self.lock = lock(&target.path).map_err(|error| unwritable(&target.path, error))?;
        check_vacant(target)?;
        let old = match target.existing {
            Existing::Overwrite => parts_in(&target.path),
            Existing::Refuse | Existing::Append => Ok(Vec::new()),
        };
        let old = old.map_err(|error| unwritable(&target.path, error))?;
        files.iter().try_for_each(|file| self.add(file))?;
        // Old parts go last, and only into the staging folder, from which they can come back.
        for part in old {
            let aside = self.staging.base.join(self.staging.new_path());
            fs::rename(&part, &aside).map_err(|error| unwritable(&part, error))?;
            self.changes.push((part, Change::MovedTo(aside)));
        }
        Ok(())
    }

    fn add(&mut self, file: &PendingFile) -> Result<(), BoxError> {
        let (staged, path) = &self.paths_of(file);
        path.parent().map_or(Ok(()), |folder| self.make_folder(folder))?;
        // The file system itself refuses a name that is taken, so there is no race.
        match TempPath::try_from_path(staged).and_then(|it| Ok(it.persist_noclobber(path)?)) {
            Ok(()) => self.changes.push((path.clone(), Change::Added)),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(unwritable(path, error))?,
            Err(_) => Err(unwritable(path, file_exists()))?,
        }
        Ok(())
    }

    fn make_folder(&mut self, path: &Path) -> Result<(), BoxError> {
        let missing: Vec<_> = path.ancestors().take_while(|it| !it.is_dir()).collect();
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Ok(()) => self.changes.push((folder.to_owned(), Change::MadeFolder)),
                // Another job has just made it.
                Err(_) if folder.is_dir() => {}
                Err(error) => return Err(unwritable(folder, error)),
            }
        }
        Ok(())
    }

    /// A new name survives a power cut only once its folder is synced.
    fn sync(&self) -> Result<(), BoxError> {
        let folders: BTreeSet<_> = self.changes.iter().filter_map(|(it, _)| it.parent()).collect();
        folders
            .into_iter()
            .try_for_each(|it| sync_folder(it).map_err(|error| unwritable(it, error)))
    }

    fn remove_emptied_partitions(&self) {
        for (part, _) in self.changes.iter().filter(|(_, it)| matches!(it, Change::MovedTo(_))) {
            let partitions = part.ancestors().skip(1);
            // This stops at the first that is not empty.
            let _ = (partitions.take_while(|&it| it != self.staging.target.path))
                .try_for_each(fs::remove_dir);
        }
    }

    /// Takes back as much as it can, and gives the first error.
    fn undo(&self) -> Result<(), BoxError> {
        let mut outcome = Ok(());
        for (path, change) in self.changes.iter().rev() {
            let undone = match change {
                // Another job may have put files in it.
                Change::MadeFolder => fs::remove_dir(path).or(Ok(())),
                Change::Added => fs::remove_file(path),
                Change::Replaced => Ok(()),
                Change::MovedTo(aside) => fs::rename(aside, path),
            };
            outcome = outcome.and(undone.map_err(|error| unwritable(path, error)));
        }
        outcome
    }
}

/// Makes commits to one folder take turns, across processes, if the system can lock a folder.
fn lock(folder: &Path) -> io::Result<Option<File>> {
    let Ok(handle) = File::open(folder) else { return Ok(None) };
    let start = Instant::now();
    loop {
        match handle.try_lock() {
            Ok(()) => return Ok(Some(handle)),
            Err(TryLockError::Error(_)) => return Ok(None),
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_TIMEOUT => {
                return Err(io::Error::new(ErrorKind::TimedOut, "another program keeps it locked"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

/// The part files in a folder and its partitions. Links are not followed.
fn parts_in(folder: &Path) -> Result<Vec<PathBuf>, walkdir::Error> {
    let entries = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_ours);
    let entries = entries.collect::<Result<Vec<_>, _>>()?.into_iter();
    Ok(entries.filter(|it| it.file_type().is_file()).map(DirEntry::into_path).collect())
}

fn is_ours(entry: &DirEntry) -> bool {
    match entry.file_type() {
        kind if kind.is_dir() => names::is_partition(entry.file_name()),
        kind => kind.is_file() && names::is_part(entry.file_name()),
    }
}

/// Something that readers of `folder` would read, and that overwriting it would leave.
pub fn foreign_file(folder: &Path) -> Option<PathBuf> {
    let is_read = |it: &DirEntry| !crate::paths::is_hidden(it.path());
    let entries = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_read);
    entries.flatten().find(|it| !is_ours(it)).map(DirEntry::into_path)
}
