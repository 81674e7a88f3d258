//! From what a user names to the files that it means.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use nutkin_runtime::BoxError;
use walkdir::{DirEntry, WalkDir};

/// A file to read.
pub(crate) struct InputFile {
    pub(crate) path: PathBuf,
    /// `None` for a pipe or a device, which cannot be split and may block.
    pub(crate) size: Option<u64>,
}

/// The file `name`, the files under the folder `name`, or those of the matches of the glob `name`,
/// in the order of their paths.
pub(crate) fn expand(name: &Path) -> Result<Vec<InputFile>, BoxError> {
    // A map, because `**` matches both a folder and the files in it.
    let mut sizes = BTreeMap::new();
    match (fs::metadata(name), name.to_str()) {
        (Ok(metadata), _) => add(name, &metadata, &mut sizes)?,
        (Err(_), Some(pattern)) if pattern.contains(['*', '?', '[']) => {
            for path in matches(pattern)? {
                let metadata = fs::metadata(&path).map_err(|error| unreadable(&path, &error))?;
                add(&path, &metadata, &mut sizes)?;
            }
        }
        (Err(error), _) => return Err(unreadable(name, &error)),
    }
    Ok(sizes.into_iter().map(|(path, size)| InputFile { path, size }).collect())
}

/// An error that names `path`, and can be downcast to an `io::Error` of the same kind.
pub(crate) fn unreadable(path: &Path, error: &io::Error) -> BoxError {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())).into()
}

fn matches(pattern: &str) -> Result<Vec<PathBuf>, BoxError> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(pattern, options)
        .map_err(|error| format!("{pattern} is neither a file nor a valid glob: {error}"))?
        .collect::<Result<Vec<_>, _>>()?;
    if paths.is_empty() { Err(format!("no file matches {pattern}").into()) } else { Ok(paths) }
}

fn add(
    path: &Path,
    metadata: &Metadata,
    sizes: &mut BTreeMap<PathBuf, Option<u64>>,
) -> Result<(), BoxError> {
    if !metadata.is_dir() {
        sizes.insert(path.to_owned(), metadata.is_file().then_some(metadata.len()));
        return Ok(());
    }
    let walk = WalkDir::new(path).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
        let entry = entry?;
        if entry.file_type().is_file() {
            sizes.insert(entry.path().to_owned(), Some(entry.metadata()?.len()));
        }
    }
    Ok(())
}

/// Flink's rule, which passes over markers and unfinished output such as `_SUCCESS`.
fn is_hidden(entry: &DirEntry) -> bool {
    matches!(entry.file_name().as_encoded_bytes().first(), Some(b'.' | b'_'))
}
