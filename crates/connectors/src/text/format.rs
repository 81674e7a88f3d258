//! What a text format must do, and the simplest one.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use nutkin_runtime::{Batch, BoxError, Context, Place, Record};

use super::blocks::Blocks;
use super::cutter::{Cutter, LineCounter};
use super::framing::Framing;
use super::{Decoding, Line};

/// How text becomes records.
pub trait Format: Send + Sync + 'static {
    /// What it gives.
    type Record: Record;
    /// What parses one split.
    type Parser: Parser<Record = Self::Record>;

    /// How much of a file it is given at a time.
    const BLOCK_BYTES: usize = 60 << 10;

    /// Reads whatever comes before a file's first record.
    fn open(&self, file: &mut dyn BufRead, decoding: Decoding) -> Result<Head<Self::Parser>, Flaw>;
}

/// What the start of a file has told.
pub struct Head<P> {
    pub(super) parser: P,
    pub(super) framing: Framing,
    /// How many lines were read.
    pub(super) lines: u64,
}

impl<P> Head<P> {
    /// For a format with no header, and a record per line.
    pub(super) fn of_lines(parser: P) -> Self {
        Self { parser, framing: Framing::new(None), lines: 0 }
    }
}

/// Parses blocks of whole records.
pub trait Parser: Send + 'static {
    type Record;

    fn needs_block(&self) -> bool;

    fn load(&mut self, block: Bytes, site: &Site);

    /// Takes up to `room` records of the block, and adds those that are not bad to `batch`.
    fn parse(
        &mut self,
        batch: &mut Batch<Self::Record>,
        room: usize,
        site: &Site,
    ) -> Result<(), Flaw>;

    /// How many lines of the split come before the record that is next, or that has a flaw.
    fn lines(&mut self) -> u64;

    /// The rest of the block, from the start of a record. Decoding may have changed all but its CRs and LFs.
    fn unparsed(&self) -> [&[u8]; 2];
}

/// What keeps the rest of a split from being read, whatever the policy for bad records.
#[derive(Debug)]
pub enum Flaw {
    Io(io::Error),
    TooLong,
    OpenQuote,
    /// What is wrong with the next record, or the header.
    Invalid(String),
    /// A bad record has failed the job.
    Rejected(BoxError),
}

/// The split that a parser reads.
pub struct Site {
    pub(super) context: Context,
    pub(super) locator: Arc<Locator>,
    /// Whether it starts at the first byte of its file.
    pub(super) is_at_start: bool,
}

impl Site {
    /// Reports a bad record in this line of the split, from 0. `detail` follows its position.
    pub(super) fn reject(
        &self,
        line: u64,
        detail: &str,
        original: &[u8],
        error: impl Into<BoxError>,
    ) -> Result<(), Flaw> {
        let original = || String::from_utf8_lossy(original).into_owned();
        let position = || self.locator.describe(line) + detail;
        self.context.bad_record(original, position, error).map_err(Flaw::Rejected)
    }
}

/// Names the lines of a split.
pub(super) struct Locator {
    pub(super) path: PathBuf,
    /// The byte of the file at which the split starts.
    pub(super) start: u64,
    /// The lines before that belong to other splits, so only an error counts them.
    pub(super) lines_before: OnceLock<Option<u64>>,
}

impl Locator {
    pub(super) fn describe(&self, line: u64) -> String {
        match self.lines_before.get_or_init(|| self.count_lines_before()) {
            Some(before) => format!("{}, line {}", self.path.display(), before + line + 1),
            None => format!("{}, after byte {}", self.path.display(), self.start),
        }
    }

    fn count_lines_before(&self) -> Option<u64> {
        let (file, mut counter) =
            (File::open(&self.path).ok()?.take(self.start), LineCounter::default());
        for block in Blocks::new(file, Framing::new(None), Lines::BLOCK_BYTES, usize::MAX) {
            counter.add(&block.ok()?);
        }
        Some(counter.lines)
    }
}

/// A [`Line`] per line.
pub struct Lines;

impl Format for Lines {
    type Record = Line;
    type Parser = LineParser;

    fn open(&self, _: &mut dyn BufRead, decoding: Decoding) -> Result<Head<LineParser>, Flaw> {
        Ok(Head::of_lines(LineParser { cutter: Cutter::new(decoding), split: None }))
    }
}

pub struct LineParser {
    cutter: Cutter,
    /// The number under which the job knows the split.
    split: Option<u32>,
}

impl Parser for LineParser {
    type Record = Line;

    fn needs_block(&self) -> bool {
        self.cutter.needs_block()
    }

    fn load(&mut self, block: Bytes, site: &Site) {
        self.cutter.load(block, site);
    }

    fn parse(&mut self, batch: &mut Batch<Line>, room: usize, site: &Site) -> Result<(), Flaw> {
        let split = *self.split.get_or_insert_with(|| {
            let locator = Arc::clone(&site.locator);
            site.context.register_split(move |line| locator.describe(line))
        });
        self.cutter.cut(room, site, |line, text| {
            let place =
                u32::try_from(line).map_or_else(|_| Place::default(), |line| Place { split, line });
            batch.push_mut(Line::empty(place)).fill(text);
            Ok(())
        })
    }

    fn lines(&mut self) -> u64 {
        self.cutter.lines_cut()
    }

    fn unparsed(&self) -> [&[u8]; 2] {
        self.cutter.unparsed()
    }
}
