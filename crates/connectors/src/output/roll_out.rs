//! Brings the files of a checkpoint into view. It only goes forward, and can be repeated.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use nutkin_runtime::{BoxError, sync_folder};

use super::destination::{Existing, Target};
use super::staging::PendingFile;
use super::unwritable;

pub(super) fn check_target(target: &Target) -> Result<(), &'static str> {
    match target {
        Target { is_folder: false, .. } => {
            Err("each checkpoint adds files, so a job with checkpoints cannot write a single one\n\
             help: write to a folder")
        }
        Target { existing: Existing::Overwrite, .. } => Err(
            "a job with checkpoints adds to its output as it runs, and so cannot replace it all at once\n\
             help: choose an empty folder, or `Destination::append`",
        ),
        _ => Ok(()),
    }
}

pub(super) fn roll_out(folder: &Path, files: &[PendingFile]) -> Result<(), BoxError> {
    for file in files {
        let path = folder.join(&file.path);
        move_once(&folder.join(&file.staged), &path).map_err(|error| unwritable(&path, error))?;
    }
    let changed = BTreeSet::from_iter(files.iter().flat_map(|it| it.path.ancestors().skip(1)));
    changed
        .into_iter()
        .map(|it| folder.join(it))
        .try_for_each(|it| sync_folder(&it).map_err(|error| unwritable(&it, error)))
}

/// A part's name is unique, so there is nothing to replace.
fn move_once(staged: &Path, path: &Path) -> io::Result<()> {
    if staged.try_exists()? {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::rename(staged, path);
    }
    // Only a commit takes a file out of a staging folder. A reader may have taken it away since.
    if path.exists() || staged.parent().is_some_and(Path::exists) {
        return Ok(());
    }
    let problem = format!(
        "the checkpoint has its records in {}, which is gone\n\
         help: put that folder back, or accept their loss by making an empty one",
        staged.display()
    );
    Err(io::Error::new(ErrorKind::NotFound, problem))
}
