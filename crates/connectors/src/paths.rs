//! From what a user names to the files that it means.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use nutkin_runtime::BoxError;
use walkdir::{DirEntry, WalkDir};

use crate::resume::Stamp;

/// A file to read.
#[derive(Clone)]
pub(crate) struct InputFile {
    pub(crate) path: PathBuf,
    /// `None` for a pipe or a device, which cannot be split and may block.
    pub(crate) stamp: Option<Stamp>,
}

impl InputFile {
    pub(crate) fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { stamp: Stamp::of(&path, metadata), path }
    }

    pub(crate) fn size(&self) -> Option<u64> {
        self.stamp.as_ref().map(|it| it.size)
    }
}

/// The file `name`, the files under the folder `name`, or those of the matches of the glob `name`,
/// in the order of their paths.
pub(crate) fn expand(name: &Path) -> Result<Vec<InputFile>, BoxError> {
    // A map, because `**` matches both a folder and the files in it.
    let mut files = BTreeMap::new();
    match (fs::metadata(name), name.to_str()) {
        (Ok(metadata), _) => add(name, &metadata, &mut files)?,
        (Err(_), Some(pattern)) if pattern.contains(WILDCARDS) => {
            for path in matches(pattern)? {
                let metadata = fs::metadata(&path).map_err(|error| unreadable(&path, &error))?;
                add(&path, &metadata, &mut files)?;
            }
        }
        (Err(error), _) => return Err(unreadable(name, &error)),
    }
    Ok(files.into_iter().map(|(path, metadata)| InputFile::new(path, &metadata)).collect())
}

#[cfg(any(feature = "csv", feature = "parquet"))]
pub(crate) fn first_file(name: &Path) -> Result<PathBuf, BoxError> {
    let first = expand(name)?.into_iter().find(|it| it.stamp.is_some());
    Ok(first.ok_or_else(|| format!("{} is no regular file, and holds none", name.display()))?.path)
}

/// An error that names `path`, and can be downcast to an `io::Error` of the same kind.
pub(crate) fn unreadable(path: &Path, error: &io::Error) -> BoxError {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())).into()
}

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The paths that match a glob. The `glob` crate's own walk would silently pass over names that are
/// not UTF-8.
fn matches(glob: &str) -> Result<Vec<PathBuf>, BoxError> {
    let parts: Vec<_> = Path::new(glob).iter().map(|part| part.to_string_lossy()).collect();
    let (base, parts) =
        parts.split_at(parts.iter().take_while(|it| !it.contains(WILDCARDS)).count());
    let base: PathBuf =
        if base.is_empty() { ".".into() } else { base.iter().map(|it| &**it).collect() };
    let compile = |parts: &[Cow<str>]| {
        Pattern::new(&parts.join("/"))
            .map_err(|error| format!("{glob} is neither a file nor a valid glob: {error}"))
    };
    // As in a shell, `*` matches neither a `/` nor a leading dot.
    let options = MatchOptions {
        require_literal_separator: true,
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let fits = |pattern: &Pattern, path: &Path| {
        pattern.matches_with(&path.strip_prefix(&base).unwrap_or(path).to_string_lossy(), options)
    };
    let whole = compile(parts)?;
    // Up to a `**`, a folder is entered only if the glob so far matches it.
    let fixed_depth = parts.iter().take_while(|&part| part != "**").count();
    let by_depth =
        (1..=fixed_depth).map(|depth| compile(&parts[..depth])).collect::<Result<Vec<_>, _>>()?;
    let walk = WalkDir::new(&base).follow_links(true).min_depth(1);
    let walk = if fixed_depth == parts.len() { walk.max_depth(fixed_depth) } else { walk };

    let mut paths = Vec::new();
    let may_match =
        |entry: &DirEntry| by_depth.get(entry.depth() - 1).is_none_or(|it| fits(it, entry.path()));
    for entry in walk.into_iter().filter_entry(may_match) {
        match entry {
            Ok(entry) => paths.extend(fits(&whole, entry.path()).then(|| entry.into_path())),
            Err(error) if error.path().is_some_and(|it| !it.exists() && !fits(&whole, it)) => {}
            Err(error) => return Err(unwalkable(error)),
        }
    }
    if paths.is_empty() { Err(format!("no file matches {glob}").into()) } else { Ok(paths) }
}

fn unwalkable(error: walkdir::Error) -> BoxError {
    match (error.path(), error.io_error()) {
        (Some(path), Some(cause)) => unreadable(path, cause),
        _ => error.into(),
    }
}

fn add(
    path: &Path,
    metadata: &Metadata,
    files: &mut BTreeMap<PathBuf, Metadata>,
) -> Result<(), BoxError> {
    if !metadata.is_dir() {
        files.insert(path.to_owned(), metadata.clone());
        return Ok(());
    }
    for file in visible_files(path) {
        let (path, metadata) = file?;
        files.insert(path, metadata);
    }
    Ok(())
}

/// The regular files under a folder, in any order.
pub(crate) fn visible_files(
    folder: &Path,
) -> impl Iterator<Item = Result<(PathBuf, Metadata), BoxError>> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())).filter_map(|entry| {
        match entry {
            // Such as an editor's lock file, which is a link that leads nowhere.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => None,
            Err(error) => Some(Err(unwalkable(error))),
            Ok(entry) => entry.file_type().is_file().then(|| {
                let metadata =
                    fs::metadata(entry.path()).map_err(|error| unreadable(entry.path(), &error))?;
                Ok((entry.into_path(), metadata))
            }),
        }
    })
}

/// Flink's rule, which passes over markers and unfinished output such as `_SUCCESS`.
pub(crate) fn is_hidden(path: &Path) -> bool {
    matches!(path.file_name().unwrap_or_default().as_encoded_bytes().first(), Some(b'.' | b'_'))
}
