//! The sink behind a file or a folder: it routes records to parts, and rolls those.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use hashlink::LruCache;
use nutkin_runtime::operators::{SinkWriter, TwoPhaseSink};
use nutkin_runtime::{BoxError, Context, Record};
use parking_lot::Mutex;

use super::destination::{Layout, Target};
use super::staging::{PendingFile, StagedFile, Staging};
use super::{names, publish, roll_out, unwritable};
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

/// A sink.
pub(super) struct Files<T> {
    spec: Arc<Spec<T>>,
    /// Once the job has started.
    staging: Mutex<Option<Arc<Staging>>>,
}

struct Spec<T> {
    target: Target,
    layout: Layout<T>,
    format: Box<dyn FileFormat<T>>,
    ending: String,
}

impl<T: Record> Files<T> {
    pub(super) fn new(
        target: Target,
        layout: Layout<T>,
        format: impl FileFormat<T>,
    ) -> Result<Self, String> {
        let by_name = (!target.is_folder).then(|| Compression::of(&target.path));
        let ending = format.ending(layout.compression, by_name)?;
        let spec = Arc::new(Spec { target, layout, format: Box::new(format), ending });
        Ok(Self { spec, staging: Mutex::default() })
    }

    pub(super) fn is_one_file(&self) -> bool {
        !self.spec.target.is_folder
    }

    pub(super) fn path(&self) -> &Path {
        &self.spec.target.path
    }

    fn staging(&self) -> Arc<Staging> {
        self.staging.lock().clone().expect("the sink has started")
    }
}

impl<T> Spec<T> {
    fn unwritable(&self, cause: impl Into<BoxError>) -> BoxError {
        unwritable(&self.target.path, cause)
    }
}

impl<T: Record> TwoPhaseSink<T> for Files<T> {
    type Transaction = PendingFile;
    type Writer = Subtask<T>;

    fn start(&self, context: &Context) -> Result<(), BoxError> {
        let spec = &self.spec;
        if context.checkpoint_folder().is_some() {
            roll_out::check_target(&spec.target).map_err(|problem| spec.unwritable(problem))?;
        }
        if self.is_one_file() && context.parallelism() > 1 {
            return Err(spec.unwritable(
                "one file takes one subtask\nhelp: write to a folder, or leave the parallelism unset",
            ));
        }
        if !context.is_restored() {
            publish::check_vacant(&spec.target)?;
        }
        let mut staging = self.staging.lock();
        // The one before a restart has the same folder.
        *staging = None;
        *staging = Some(Arc::new(
            Staging::new(&spec.target, context).map_err(|error| spec.unwritable(error))?,
        ));
        Ok(())
    }

    fn writer(&self, context: &Context) -> Result<Subtask<T>, BoxError> {
        let mut subtask = Subtask {
            spec: Arc::clone(&self.spec),
            index: context.subtask_index(),
            parts: LruCache::new_unbounded(),
            started: 0,
            finished: Vec::new(),
            partition: String::new(),
            staging: self.staging(),
        };
        // A single file exists even if no record comes.
        if self.is_one_file() {
            subtask.start_part().map_err(|error| self.spec.unwritable(error))?;
        }
        Ok(subtask)
    }

    fn persist(&self, files: &[PendingFile]) -> Result<(), BoxError> {
        self.staging().sync(files).map_err(|error| self.spec.unwritable(error))
    }

    fn commit(&self, files: Vec<PendingFile>) -> Result<(), BoxError> {
        let staging = self.staging.lock().clone();
        match staging.filter(|it| it.context.checkpoint_folder().is_none()) {
            Some(staging) => publish::publish(&staging, &files),
            None => roll_out::roll_out(&self.spec.target.path, &files),
        }
    }
}

pub(super) struct Subtask<T> {
    spec: Arc<Spec<T>>,
    index: usize,
    /// The unfinished part of each partition.
    parts: LruCache<String, Part<T>>,
    started: usize,
    finished: Vec<PendingFile>,
    /// The subfolder of the record at hand.
    partition: String,
    /// Dropped last, because encoders may write as they are dropped.
    staging: Arc<Staging>,
}

impl<T: Record> SinkWriter<T, PendingFile> for Subtask<T> {
    fn write(&mut self, record: T) -> Result<(), BoxError> {
        self.route(record).map_err(|error| self.spec.unwritable(error))
    }

    fn prepare(&mut self) -> Result<Vec<PendingFile>, BoxError> {
        while let Some((_, part)) = self.parts.remove_lru() {
            self.finish_part(part).map_err(|error| self.spec.unwritable(error))?;
        }
        Ok(std::mem::take(&mut self.finished))
    }
}

struct Part<T> {
    encoder: Box<dyn FileEncoder<T>>,
    names: PendingFile,
    started: Instant,
}

impl<T: Record> Subtask<T> {
    fn route(&mut self, record: T) -> Result<(), BoxError> {
        let Spec { layout, format, .. } = &*self.spec;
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
                >= layout.max_open_files.unwrap_or_else(|| format.max_open_files());
            is_full.then(|| self.parts.remove_lru()).flatten().map(|(_, part)| part)
        });
        making_way.map_or(Ok(()), |part| self.finish_part(part))?;
        self.start_part()?;
        self.parts.get_mut(&self.partition).expect("it was just started").encoder.write(record)
    }

    fn start_part(&mut self) -> Result<(), BoxError> {
        let (Spec { target, layout, format, ending }, staging) = (&*self.spec, &self.staging);
        check_length(&self.partition)?;
        let name = || names::part(&staging.run, self.index, self.started, ending);
        let path =
            if target.is_folder { Path::new(&self.partition).join(name()) } else { PathBuf::new() };
        let names = PendingFile { staged: staging.new_path(), path };
        let encoder = format.start(staging.create(&names.staged)?, layout.compression)?;
        self.parts.insert(self.partition.clone(), Part { encoder, names, started: Instant::now() });
        self.started += 1;
        Ok(())
    }

    fn finish_part(&mut self, part: Part<T>) -> Result<(), BoxError> {
        part.encoder.finish().map(|()| self.finished.push(part.names))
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
