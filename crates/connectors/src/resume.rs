//! Knows the files of a checkpoint again, and refuses those that have changed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::Metadata;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use nutkin_runtime::{BoxError, Context, Snapshot};
use serde::{Deserialize, Serialize};

use crate::paths::InputFile;
use crate::shares::{END, Stretch, Unread};

const FILES: &str = "files";

/// What tells a regular file from others, and from itself after a change. Checkpoints store it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stamp {
    path: String,
    pub(crate) size: u64,
    /// In nanoseconds since the Unix epoch.
    modified: Option<u64>,
    created: Option<u64>,
    inode: Option<u64>,
}

impl Stamp {
    pub(crate) fn of(path: &Path, metadata: &Metadata) -> Option<Self> {
        let nanos = |time: std::io::Result<SystemTime>| {
            Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64)
        };
        metadata.is_file().then(|| Self {
            path: std::path::absolute(path).as_deref().unwrap_or(path).display().to_string(),
            size: metadata.len(),
            modified: nanos(metadata.modified()),
            created: nanos(metadata.created()),
            #[cfg(unix)]
            inode: Some(std::os::unix::fs::MetadataExt::ino(metadata)),
            #[cfg(not(unix))]
            inode: None,
        })
    }

    pub(crate) fn contents(&self) -> (u64, Option<u64>) {
        (self.size, self.modified)
    }

    /// What stays the same when it is moved.
    fn trace(&self) -> Option<(u64, (u64, Option<u64>))> {
        Some((self.inode?, self.contents()))
    }
}

pub(crate) fn keep(
    files: &[InputFile],
    unread: impl Iterator<Item = Stretch>,
    snapshot: &mut Snapshot,
) -> Result<(), BoxError> {
    let is_first = snapshot.context().subtask_index() == 0;
    snapshot.keep(FILES, files.iter().map(|it| &it.stamp).filter(|_| is_first))?;
    Unread::keep("", unread.filter(|it| files[it.input].stamp.is_some()), snapshot)
}

/// What was left to read of `files`, and all of each file that the checkpoint does not know. If they
/// `are_watched`, a new file may take the name of one that has been read.
pub(crate) fn restore(
    files: &[InputFile],
    are_watched: bool,
    context: &Context,
) -> Result<(Unread, Vec<Stretch>), BoxError> {
    let (known, mut unread) =
        (context.restored_by_all::<Option<Stamp>>(FILES)?, Unread::restore("", context)?);
    let unfinished: HashSet<_> = unread.0.iter().flat_map(|it| &it.1).map(|it| it.input).collect();
    let whole = unread.0.iter().flat_map(|it| &it.1).filter(|it| it.range == (0..END));
    let untouched: HashSet<_> = whole.map(|it| it.input).collect();
    // A job that restarts has listed its files long ago.
    let stamps = Vec::from_iter(files.iter().map(|file| {
        let now =
            (context.restarts() > 0).then(|| Stamp::of(&file.path, &file.path.metadata().ok()?));
        now.flatten().or_else(|| file.stamp.clone())
    }));
    let (mut by_path, mut by_trace) =
        (HashMap::<_, VecDeque<_>>::new(), HashMap::<_, VecDeque<_>>::new());
    for (index, stamp) in stamps.iter().enumerate().filter(|_| !known.is_empty()) {
        let Some(stamp) = stamp else { continue };
        by_path.entry(&stamp.path).or_default().push_back((index, stamp));
        stamp
            .trace()
            .inspect(|&trace| by_trace.entry(trace).or_default().push_back((index, stamp)));
    }
    let (mut is_new, mut indices) = (vec![true; files.len()], HashMap::new());
    for (old_index, old) in
        known.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref()?)))
    {
        let lists = [old.trace().and_then(|it| by_trace.get_mut(&it)), by_path.get_mut(&old.path)];
        let mut candidates =
            lists.into_iter().flatten().flat_map(|list| std::iter::from_fn(|| list.pop_front()));
        let is_finished = !unfinished.contains(&old_index);
        let problem = match candidates.find(|&(index, _)| is_new[index]) {
            Some((index, now)) if now.contents() == old.contents() => {
                is_new[index] = false;
                indices.insert(old_index, index);
                continue;
            }
            Some((_, now))
                if are_watched
                    && is_finished
                    && (now.inode, now.created) != (old.inode, old.created) =>
            {
                continue;
            }
            Some(_) if untouched.contains(&old_index) => continue,
            Some(_) => {
                "has changed since the checkpoint, so its position there would skip or repeat records"
            }
            None if is_finished => continue,
            None => "is no longer among the input, but was not read to its end",
        };
        if context.may_drop_state() {
            continue;
        }
        return Err(context.refuse_restore(format_args!(
            "cannot go on: {} {problem}\n\
             help: put the file back as it was, with its time of modification; or forget it with `drop_state({:?})`, \
             after which it is read from its start if it is still there",
            old.path,
            context.uid()
        )));
    }
    for (_, stretches) in &mut unread.0 {
        stretches.retain_mut(|it| indices.get(&it.input).map(|&index| it.input = index).is_some());
    }
    let new = (0..files.len()).filter(|&input| is_new[input]);
    Ok((unread, new.map(|input| Stretch { input, range: 0..END }).collect()))
}
