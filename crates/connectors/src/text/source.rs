//! The source that reads a [`TextInput`], and says where it is flawed.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Take};
use std::path::{Path, PathBuf};
use std::task::Waker;

use bytes::Bytes;
use nutkin_runtime::{Batch, BoxError, Context, Feed, Poll, Source, SourceReader, SplitEvent};

use super::blocks::Blocks;
use super::cutter::{Cutter, Flaw};
use super::split::{self, Split};
use super::{Decoding, Line, TextInput};
use crate::paths::{self, InputFile};

/// Reads a [`TextInput`]. Each subtask takes an equal share of the bytes of all the files.
pub struct TextSource {
    input: TextInput,
    files: Vec<InputFile>,
}

impl TextSource {
    /// Reads `input`. Its paths are looked at when the job starts.
    pub fn new(input: TextInput) -> Self {
        Self { input, files: Vec::new() }
    }

    /// The size of its files now, if all of them have one.
    pub fn bytes(&self) -> Option<u64> {
        let files = self.input.paths.as_ref()?.iter().map(|name| paths::expand(name).ok());
        files.map(|files| files?.iter().map(|file| file.size).sum::<Option<u64>>()).sum()
    }

    /// Whether it reads standard input, which cannot be split.
    pub fn is_stdin(&self) -> bool {
        self.input.paths.is_none()
    }
}

impl Source for TextSource {
    type Reader = TextReader;

    fn prepare(&mut self) -> Result<(), BoxError> {
        for name in self.input.paths.iter().flatten() {
            self.files.extend(paths::expand(name)?);
        }
        Ok(())
    }

    fn reader(&self, context: &Context, waker: Waker) -> Result<TextReader, BoxError> {
        let total = self.files.iter().filter_map(|file| file.size).sum();
        let is_its_turn = |index| index % context.parallelism() == context.subtask_index();
        let mut splits = split::splits(&self.files, crate::share_of(total, context), is_its_turn);
        splits.extend(self.is_stdin().then_some(Split::Stdin));
        let decoding = self.input.decoding;
        let events = (splits.len() > 1).then_some(SplitEvent::Open(1)).into_iter().collect();
        let splits = splits.into_iter();
        Ok(TextReader { splits, current: None, finished: 0, events, decoding, waker })
    }
}

/// Reads one subtask's splits, one after another.
pub struct TextReader {
    splits: std::vec::IntoIter<Split>,
    current: Option<OpenSplit>,
    finished: u64,
    events: VecDeque<SplitEvent>,
    decoding: Decoding,
    waker: Waker,
}

impl SourceReader for TextReader {
    type Record = Line;

    fn poll(&mut self, batch: &mut Batch<Line>, room: usize) -> Result<Poll, BoxError> {
        let split = match &mut self.current {
            Some(split) => split,
            None => match self.splits.next() {
                Some(next) => {
                    self.current.insert(OpenSplit::new(next, self.decoding, &self.waker)?)
                }
                None => return Ok(Poll::Finished),
            },
        };
        match split.poll(batch, room).map_err(|flaw| split.explain(flaw, self.decoding))? {
            Poll::Finished => {
                self.next_split();
                Ok(Poll::More)
            }
            poll => Ok(poll),
        }
    }

    fn split_event(&mut self) -> Option<SplitEvent> {
        self.events.pop_front()
    }
}

impl TextReader {
    /// Any unread split may hold the earliest records. Keeping one open holds the watermark back for all.
    fn next_split(&mut self) {
        (self.current, self.finished) = (None, self.finished + 1);
        let (next, unread) = (self.finished, self.splits.len());
        self.events.extend((unread > 1).then_some(SplitEvent::Open(next + 1)));
        if unread > 0 {
            self.events.extend([SplitEvent::Read(next), SplitEvent::Close(next - 1)]);
        }
    }
}

struct OpenSplit {
    path: PathBuf,
    /// The byte of the file at which the split starts.
    start: u64,
    supply: Supply,
    cutter: Cutter,
}

enum Supply {
    File(Blocks<Take<File>>),
    Blocking(Feed<Result<Bytes, Flaw>>),
}

impl OpenSplit {
    fn new(split: Split, decoding: Decoding, waker: &Waker) -> Result<Self, BoxError> {
        let limit = decoding.max_line_bytes;
        let (path, start, supply) = match split {
            Split::File { path, bytes } => {
                let opened = split::open(&path, &bytes, limit);
                let (file, start) = opened.map_err(|error| paths::unreadable(&path, &error))?;
                (path, start, Supply::File(Blocks::new(file, limit)))
            }
            Split::Pipe(path) => (path.clone(), 0, blocking(|| File::open(path), limit, waker)?),
            Split::Stdin => {
                ("standard input".into(), 0, blocking(|| Ok(io::stdin()), limit, waker)?)
            }
        };
        Ok(Self { path, start, supply, cutter: Cutter::new(decoding, start == 0) })
    }

    fn poll(&mut self, batch: &mut Batch<Line>, room: usize) -> Result<Poll, Flaw> {
        if self.cutter.needs_block() {
            let (block, otherwise) = match &mut self.supply {
                Supply::File(blocks) => (blocks.next(), Poll::Finished),
                Supply::Blocking(feed) => {
                    let mut one = Batch::default();
                    let poll = feed.poll(&mut one, 1).map_err(|e| Flaw::Io(io::Error::other(e)))?;
                    (one.pop(), poll)
                }
            };
            let Some(block) = block else { return Ok(otherwise) };
            self.cutter.load(block?)?;
        }
        self.cutter.cut(room, |line| batch.push_mut(Line::EMPTY).fill(line))?;
        Ok(Poll::More)
    }

    #[cold]
    fn explain(&self, flaw: Flaw, decoding: Decoding) -> BoxError {
        let place = || match lines_before(&self.path, self.start) {
            Ok(lines) => {
                format!("{}, line {}", self.path.display(), lines + self.cutter.lines_cut() + 1)
            }
            Err(_) => format!("{}, after byte {}", self.path.display(), self.start),
        };
        let message = match flaw {
            Flaw::Io(error) => return paths::unreadable(&self.path, &error),
            Flaw::TooLong => format!(
                "{}: the line is longer than the limit of {} bytes\n\
                 help: raise the limit with `TextInput::max_line_bytes`",
                place(),
                decoding.max_line_bytes,
            ),
            Flaw::NotUtf8 { column, byte } => format!(
                "{}, byte {column}: the text is not UTF-8 (found 0x{byte:02X})\n\
                 help: save it as UTF-8, or choose lossy decoding to replace such bytes",
                place(),
            ),
        };
        io::Error::new(io::ErrorKind::InvalidData, message).into()
    }
}

/// Opens and reads on another thread: opening a pipe blocks too, until it has a writer.
fn blocking<R: Read>(
    open: impl FnOnce() -> io::Result<R> + Send + 'static,
    max_line_bytes: usize,
    waker: &Waker,
) -> Result<Supply, BoxError> {
    let blocks = move || Ok(Blocks::new(open()?, max_line_bytes).map(Ok));
    Feed::start(waker.clone(), blocks).map(Supply::Blocking)
}

/// The lines of a file before byte `end`. They belong to other splits, so only an error counts them.
fn lines_before(path: &Path, end: u64) -> Result<u64, Flaw> {
    let decoding = Decoding { lossy: true, max_line_bytes: usize::MAX };
    let mut cutter = Cutter::new(decoding, true);
    if end > 0 {
        for block in Blocks::new(File::open(path).map_err(Flaw::Io)?.take(end), usize::MAX) {
            cutter.load(block?)?;
            cutter.cut(usize::MAX, |_| ())?;
        }
    }
    Ok(cutter.lines_cut())
}
