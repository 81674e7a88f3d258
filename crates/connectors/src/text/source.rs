//! The source that reads a [`TextInput`], and says where it is flawed.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use either::Either;
use nutkin_runtime::{Batch, BoxError, Context, Feed, Poll, Source, SourceReader, SplitEvent};

use super::format::{Flaw, Format, Locator, Parser, Site};
use super::split::{self, Split};
use super::supply::{Piece, Supply};
use super::watch::Watcher;
use super::{Decoding, Origin, TextInput};
use crate::paths::{self, InputFile};
use crate::sequence::SplitSequence;

/// Reads a [`TextInput`] in the format `F`. Each subtask takes an equal share of the bytes of all the files.
pub struct TextSource<F> {
    input: TextInput,
    format: Arc<F>,
    files: Vec<InputFile>,
}

impl<F> TextSource<F> {
    /// Reads `input`. Its paths are looked at when the job starts.
    pub fn new(input: TextInput, format: F) -> Self {
        Self { input, format: Arc::new(format), files: Vec::new() }
    }

    /// The size of its files now, if all of them have one.
    pub fn bytes(&self) -> Option<u64> {
        let Origin::Paths(names) = &self.input.origin else { return None };
        let files = names.iter().map(|name| paths::expand(name).ok());
        files.map(|files| files?.iter().map(|file| file.size).sum::<Option<u64>>()).sum()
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
                    self.files.extend(paths::expand(name)?);
                }
            }
            Origin::Watched(folder, _) => {
                _ = folder.read_dir().map_err(|error| paths::unreadable(folder, &error))?
            }
            Origin::Stdin | Origin::Socket(_) => {}
        }
        Ok(())
    }

    fn reader(&self, context: &Context, waker: Waker) -> Result<TextReader<F>, BoxError> {
        let total = self.files.iter().filter_map(|file| file.size).sum();
        let is_its_turn = |index| index % context.parallelism() == context.subtask_index();
        let mut splits = VecDeque::from(split::splits(
            &self.files,
            crate::share_of(total, context),
            is_its_turn,
        ));
        let mut watcher = None;
        match self.input.origin.clone() {
            Origin::Paths(_) => {}
            Origin::Watched(folder, interval) => {
                watcher =
                    Some(Feed::start(waker.clone(), move || Ok(Watcher::new(folder, interval)))?);
            }
            Origin::Stdin => splits.push_back(Split::Stdin),
            Origin::Socket(address) => splits.push_back(Split::Socket(address)),
        }
        Ok(TextReader {
            splits,
            watcher,
            current: None,
            sequence: SplitSequence::default(),
            format: Arc::clone(&self.format),
            decoding: self.input.decoding,
            context: context.clone(),
            waker,
        })
    }
}

/// Reads one subtask's splits, one after another.
pub struct TextReader<F: Format> {
    splits: VecDeque<Split>,
    watcher: Option<Feed<Vec<PathBuf>>>,
    current: Option<OpenSplit<F::Parser>>,
    sequence: SplitSequence,
    format: Arc<F>,
    decoding: Decoding,
    context: Context,
    waker: Waker,
}

impl<F: Format> TextReader<F> {
    fn open_next(&mut self) -> Result<Poll, BoxError> {
        if let Some(split) = self.splits.pop_front() {
            let (name, supply) = Supply::open(split, &self.format, self.decoding, &self.waker)?;
            self.current = Some(OpenSplit { name, supply, reading: None });
            self.sequence.begin_next(!self.splits.is_empty());
            return Ok(Poll::More);
        }
        let (Some(watcher), mut found) = (&mut self.watcher, Batch::default()) else {
            return Ok(Poll::Finished);
        };
        let poll = watcher.poll(&mut found, 1)?;
        self.splits.extend(found.pop().into_iter().flatten().filter_map(Split::whole));
        Ok(poll)
    }
}

impl<F: Format> SourceReader for TextReader<F> {
    type Record = F::Record;

    fn poll(&mut self, batch: &mut Batch<F::Record>, room: usize) -> Result<Poll, BoxError> {
        let Some(split) = &mut self.current else { return self.open_next() };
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

    fn drain(&mut self) -> Poll {
        let is_in_a_file =
            self.current.as_ref().is_some_and(|it| matches!(it.supply, Supply::File(_)));
        if self.watcher.take().is_none() && (is_in_a_file || self.splits.iter().any(Split::is_file))
        {
            self.context.leave_files_unread();
        }
        self.splits.clear();
        self.current.as_mut().map_or(Poll::Finished, |split| split.supply.drain())
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.sequence.next_event()
    }
}

struct OpenSplit<P> {
    name: PathBuf,
    supply: Supply<P>,
    /// Once its header has been read.
    reading: Option<(P, Site)>,
}

impl<P: Parser> OpenSplit<P> {
    fn poll(
        &mut self,
        batch: &mut Batch<P::Record>,
        room: usize,
        context: &Context,
    ) -> Result<Poll, Flaw> {
        if self.reading.as_ref().is_none_or(|(parser, _)| parser.needs_block()) {
            match (self.supply.next()?, &mut self.reading) {
                (Either::Left(Piece::Block(block)), Some((parser, site))) => {
                    parser.load(block, site)
                }
                (Either::Left(Piece::Head(parser, start, lines)), reading) => {
                    let lines_before = lines.map_or_else(OnceLock::new, |lines| Some(lines).into());
                    let locator =
                        Arc::new(Locator { path: self.name.clone(), start, lines_before });
                    *reading = Some((
                        parser,
                        Site { context: context.clone(), locator, is_at_start: start == 0 },
                    ));
                    return Ok(Poll::More);
                }
                (Either::Left(Piece::Block(_)), None) => unreachable!("the head comes first"),
                (Either::Right(poll), _) => return Ok(poll),
            }
        }
        self.reading.iter_mut().try_for_each(|(parser, site)| parser.parse(batch, room, site))?;
        Ok(Poll::More)
    }

    #[cold]
    fn explain(&mut self, flaw: Flaw, decoding: Decoding) -> BoxError {
        let problem = match flaw {
            Flaw::Io(error) => return paths::unreadable(&self.name, &error),
            Flaw::Rejected(error) => return error,
            Flaw::Invalid(problem) => problem,
            Flaw::OpenQuote => {
                "a quote in this row is never closed, or its field is too long".to_owned()
            }
            Flaw::TooLong => format!(
                "the line is longer than the limit of {} bytes\n\
                 help: raise the limit with `TextInput::max_line_bytes`",
                decoding.max_line_bytes,
            ),
        };
        let place = match &mut self.reading {
            Some((parser, site)) => site.locator.describe(parser.lines()),
            None => self.name.display().to_string(),
        };
        io::Error::new(io::ErrorKind::InvalidData, format!("{place}: {problem}")).into()
    }
}
