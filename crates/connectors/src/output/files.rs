//! The sink behind a file or a folder: it routes records to parts, and rolls those.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use hashlink::LruCache;
use nutkin_runtime::operators::Sink;
use nutkin_runtime::{BoxError, Context, Record};

use super::destination::{Existing, Layout, Target};
use super::staging::{PendingFile, StagedFile, Staging};
use super::{Shared, names, publish, unwritable};
use crate::Compression;

/// A way to fill files.
pub(super) trait FileFormat<T>: Send + Sync + 'static {
    /// What follows the dot in a part's name, or why this compression cannot be had. `by_name` is
    /// given for a single file, and is the compression that its name promises.
    fn ending(
        &self,
        compression: Option<Compression>,
        by_name: Option<Option<Compression>>,
    ) -> Result<String, String>;

    /// How many unfinished parts a subtask can afford, by default.
    fn max_open_files(&self) -> usize {
        100
    }

    fn start(
        &self,
        file: StagedFile,
        compression: Option<Compression>,
    ) -> Result<Box<dyn FileEncoder<T>>, BoxError>;
}

/// Fills one file.
pub(super) trait FileEncoder<T>: Send {
    fn write(&mut self, record: T) -> Result<(), BoxError>;

    /// The size that rolling goes by.
    fn bytes(&self) -> u64;

    fn finish(self: Box<Self>) -> Result<(), BoxError>;
}

/// What the subtasks of a sink share.
pub(super) struct Files<T> {
    target: Target,
    layout: Layout<T>,
    format: Box<dyn FileFormat<T>>,
    ending: String,
    staging: Shared<Staging>,
}

impl<T: Record> Files<T> {
    pub(super) fn new(
        target: Target,
        layout: Layout<T>,
        format: impl FileFormat<T>,
    ) -> Result<Self, String> {
        let by_name = (!target.is_folder).then(|| Compression::of(&target.path));
        let ending = format.ending(layout.compression, by_name)?;
        Ok(Self { target, layout, format: Box::new(format), ending, staging: Shared::new() })
    }

    pub(super) fn is_one_file(&self) -> bool {
        !self.target.is_folder
    }

    fn unwritable(&self, cause: impl Into<BoxError>) -> BoxError {
        unwritable(&self.target.path, cause)
    }
}

pub(super) struct FileSink<T> {
    files: Arc<Files<T>>,
    /// From `open` to `close`.
    subtask: Option<Subtask<T>>,
}

impl<T: Record> FileSink<T> {
    pub(super) fn new(files: Arc<Files<T>>) -> Self {
        Self { files, subtask: None }
    }

    fn with_subtask(
        &mut self,
        step: impl FnOnce(&mut Subtask<T>, &Files<T>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let subtask = self.subtask.as_mut().expect("the sink is open");
        step(subtask, &self.files).map_err(|error| self.files.unwritable(error))
    }
}

impl<T: Record> Sink<T> for FileSink<T> {
    fn open(&mut self, context: &Context) -> Result<(), BoxError> {
        let files = &self.files;
        if files.is_one_file() && context.parallelism() > 1 {
            return Err(files.unwritable(
                "one file takes one subtask\nhelp: write to a folder, or leave the parallelism unset",
            ));
        }
        let staging = files.staging.get(|| {
            publish::check_vacant(&files.target)?;
            Staging::new(&files.target).map_err(|error| files.unwritable(error))
        })?;
        self.subtask = Some(Subtask {
            context: context.clone(),
            parts: LruCache::new_unbounded(),
            started: 0,
            finished: Vec::new(),
            partition: String::new(),
            staging,
        });
        // A single file exists even if no record comes.
        self.with_subtask(
            |it, files| if files.is_one_file() { it.start_part(files) } else { Ok(()) },
        )
    }

    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.with_subtask(|subtask, files| subtask.write(record, files))
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.with_subtask(|subtask, _| subtask.finish())
    }

    /// The first subtask to commit publishes the files of all, so that it can take all of them back.
    fn commit(&mut self) -> Result<(), BoxError> {
        let Subtask { staging, context, .. } = self.subtask.as_ref().expect("the sink is open");
        let (pending, target) = (staging.pending.lock().take(), &staging.target);
        let refusing =
            || Target { existing: Existing::Refuse, path: target.path.clone(), ..*target };
        let would_replace = || {
            target.existing == Existing::Overwrite && publish::check_vacant(&refusing()).is_err()
        };
        if pending.is_some() && context.has_unread_files() && would_replace() {
            let problem = "the job was drained before the end of its input files, so its result is partial and replaces nothing";
            return Err(self.files.unwritable(problem));
        }
        pending.map_or(Ok(()), |files| publish::publish(staging, &files))
    }

    fn close(&mut self) -> Result<(), BoxError> {
        self.subtask = None;
        Ok(())
    }
}

struct Subtask<T> {
    context: Context,
    /// The unfinished part of each partition.
    parts: LruCache<String, Part<T>>,
    started: usize,
    finished: Vec<PendingFile>,
    /// The subfolder of the record at hand.
    partition: String,
    /// Dropped last, because encoders may write as they are dropped.
    staging: Arc<Staging>,
}

struct Part<T> {
    encoder: Box<dyn FileEncoder<T>>,
    file: StagedFile,
    names: PendingFile,
    started: Instant,
}

impl<T: Record> Subtask<T> {
    fn write(&mut self, record: T, files: &Files<T>) -> Result<(), BoxError> {
        let layout = &files.layout;
        self.partition.clear();
        for push_folder in &layout.partitions {
            push_folder(&record, &mut self.partition);
            self.partition.push('/');
        }
        if let Some(part) = self.parts.get_mut(&self.partition)
            && part.encoder.bytes() < layout.roll_bytes
            && layout.roll_age.is_none_or(|age| part.started.elapsed() < age)
        {
            return part.encoder.write(record);
        }
        let making_way = self.parts.remove(&self.partition).or_else(|| {
            let is_full = self.parts.len()
                >= layout.max_open_files.unwrap_or_else(|| files.format.max_open_files());
            is_full.then(|| self.parts.remove_lru()).flatten().map(|(_, part)| part)
        });
        making_way.map_or(Ok(()), |part| self.finish_part(part))?;
        self.start_part(files)?;
        self.parts.get_mut(&self.partition).expect("it was just started").encoder.write(record)
    }

    fn start_part(&mut self, files: &Files<T>) -> Result<(), BoxError> {
        let Staging { target, run, .. } = &*self.staging;
        let mut path = target.path.clone();
        if target.is_folder {
            check_length(&self.partition)?;
            let name = names::part(run, self.context.subtask_index(), self.started, &files.ending);
            path.extend([Path::new(&self.partition), Path::new(&name)]);
        }
        let names = PendingFile { staged: self.staging.new_path(), path };
        let file = StagedFile::create(&names.staged)?;
        let encoder = files.format.start(file.clone(), files.layout.compression)?;
        let part = Part { encoder, file, names, started: Instant::now() };
        self.parts.insert(self.partition.clone(), part);
        self.started += 1;
        Ok(())
    }

    fn finish_part(&mut self, part: Part<T>) -> Result<(), BoxError> {
        part.encoder.finish()?;
        part.file.sync()?;
        self.finished.push(part.names);
        Ok(())
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        while let Some((_, part)) = self.parts.remove_lru() {
            self.finish_part(part)?;
        }
        self.staging.pending.lock().get_or_insert_default().append(&mut self.finished);
        Ok(())
    }
}

/// Folders are made only by the commit, which is late to learn that a name is too long.
fn check_length(partition: &str) -> Result<(), BoxError> {
    const LIMIT: usize = 255;
    match partition.split('/').find(|name| name.len() > LIMIT) {
        Some(name) => {
            Err(format!("the partition {name:.40}... is longer than {LIMIT} bytes").into())
        }
        None => Ok(()),
    }
}
