//! The source that reads a [`TextInput`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use nutkin_runtime::{
    Batch, BoxError, Context, Feed, Poll, Replay, Snapshot, Source, SourceReader, SplitEvent,
};

use super::format::Format;
use super::open_split::OpenSplit;
use super::split::{self, Split};
use super::supply::Supply;
use super::watch::{Look, Watcher};
use super::{Decoding, Origin, TextInput};
use crate::paths::{self, InputFile};
use crate::resume;
use crate::sequence::SplitSequence;
use crate::shares::Stretch;

/// Reads a [`TextInput`] in the format `F`. Each subtask takes an equal share of the bytes of all the files.
pub struct TextSource<F> {
    input: TextInput,
    format: Arc<F>,
    files: Arc<Vec<InputFile>>,
}

impl<F> TextSource<F> {
    /// Reads `input`. Its paths are looked at when the job starts.
    pub fn new(input: TextInput, format: F) -> Self {
        Self { input, format: Arc::new(format), files: Arc::default() }
    }

    /// The size of its files now, if all of them have one.
    pub fn bytes(&self) -> Option<u64> {
        let Origin::Paths(names) = &self.input.origin else { return None };
        let files = names.iter().map(|name| paths::expand(name).ok());
        files.map(|files| files?.iter().map(InputFile::size).sum::<Option<u64>>()).sum()
    }

    /// Its name in plans, if only one subtask can read it.
    pub fn serial_name(&self) -> Option<&'static str> {
        match self.input.origin {
            Origin::Paths(_) => None,
            Origin::Watched(..) => Some("Watched Folder"),
            Origin::Stdin => Some("Standard Input"),
            Origin::Socket(_) => Some("Socket Stream"),
        }
    }
}

impl<F: Format> Source for TextSource<F> {
    type Reader = TextReader<F>;

    fn prepare(&mut self) -> Result<(), BoxError> {
        match &self.input.origin {
            Origin::Paths(names) => {
                for name in names {
                    Arc::make_mut(&mut self.files).extend(paths::expand(name)?);
                }
            }
            Origin::Watched(folder, _) => {
                _ = folder.read_dir().map_err(|error| paths::unreadable(folder, &error))?
            }
            Origin::Stdin | Origin::Socket(_) => {}
        }
        Ok(())
    }

    fn replay(&self) -> Replay {
        let is_on_disk = matches!(self.input.origin, Origin::Paths(_) | Origin::Watched(..));
        if is_on_disk && self.files.iter().all(|it| it.stamp.is_some()) {
            Replay::Always
        } else {
            Replay::Never
        }
    }

    fn reader(&self, context: &Context, waker: Waker) -> Result<TextReader<F>, BoxError> {
        let mut reader = TextReader {
            files: Arc::clone(&self.files),
            waiting: VecDeque::new(),
            watcher: None,
            current: None,
            is_drained: false,
            sequence: SplitSequence::default(),
            format: Arc::clone(&self.format),
            decoding: self.input.decoding,
            context: context.clone(),
            waker,
        };
        match self.input.origin.clone() {
            Origin::Paths(_) => {
                let (unread, new) = resume::restore(&self.files, false, context)?;
                reader.waiting =
                    unread.deal(new, |it| [split::lot(&self.files[it.input], it)], context);
            }
            Origin::Watched(folder, interval) => {
                let (watcher, look) = Watcher::resume(folder, interval, context)?;
                reader.watcher = Some(Feed::start(reader.waker.clone(), move || Ok(watcher))?);
                reader.follow(look);
            }
            Origin::Stdin => reader.open(Split::Stdin, None)?,
            Origin::Socket(address) => reader.open(Split::Socket(address), None)?,
        }
        Ok(reader)
    }
}

/// Reads one subtask's splits, one after another.
pub struct TextReader<F: Format> {
    files: Arc<Vec<InputFile>>,
    waiting: VecDeque<Stretch>,
    watcher: Option<Feed<Option<Look>>>,
    /// With its stretch, if it is of a file.
    current: Option<(OpenSplit<F::Parser>, Option<Stretch>)>,
    is_drained: bool,
    sequence: SplitSequence,
    format: Arc<F>,
    decoding: Decoding,
    context: Context,
    waker: Waker,
}

impl<F: Format> TextReader<F> {
    fn open(&mut self, split: Split, stretch: Option<Stretch>) -> Result<(), BoxError> {
        let (name, supply) = Supply::open(split, &self.format, self.decoding, &self.waker)?;
        self.current = Some((OpenSplit::new(name, supply), stretch));
        self.sequence.begin_next(!self.waiting.is_empty());
        Ok(())
    }

    fn follow(&mut self, look: Look) {
        (self.files, self.waiting) = (Arc::new(look.taken), look.unread.into());
    }

    fn open_next(&mut self) -> Result<Poll, BoxError> {
        if let Some(next) = self.waiting.pop_front_if(|_| !self.is_drained) {
            return self
                .open(Split::of(&self.files[next.input], next.range.clone()), Some(next))
                .map(|()| Poll::More);
        }
        let (Some(watcher), mut found) = (&mut self.watcher, Batch::default()) else {
            return Ok(Poll::Finished);
        };
        let poll = watcher.poll(&mut found, 1)?;
        found.pop().flatten().into_iter().for_each(|look| self.follow(look));
        Ok(poll)
    }

    fn unread(&self) -> impl Iterator<Item = Stretch> {
        let current = self.current.iter().filter_map(|(split, stretch)| {
            let Stretch { input, range } = stretch.clone()?;
            Some(Stretch { input, range: split.position().unwrap_or(range.start)..range.end })
        });
        current.filter(|it| !it.range.is_empty()).chain(self.waiting.iter().cloned())
    }
}

impl<F: Format> SourceReader for TextReader<F> {
    type Record = F::Record;

    fn poll(&mut self, batch: &mut Batch<F::Record>, room: usize) -> Result<Poll, BoxError> {
        let Some((split, _)) = &mut self.current else { return self.open_next() };
        match split
            .poll(batch, room, &self.context)
            .map_err(|flaw| split.explain(flaw, self.decoding))?
        {
            Poll::Finished => {
                self.current = None;
                Ok(Poll::More)
            }
            poll => Ok(poll),
        }
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), BoxError> {
        resume::keep(&self.files, self.unread(), snapshot)
    }

    fn drain(&mut self) -> Poll {
        if self.watcher.take().is_none()
            && self.unread().any(|it| self.files[it.input].stamp.is_some())
        {
            self.context.leave_files_unread();
        }
        self.is_drained = true;
        self.current.as_mut().map_or(Poll::Finished, |(split, _)| split.supply.drain())
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.sequence.next_event()
    }
}
