//! Parses one split, knows how far it has got, and says where it is flawed.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use either::Either;
use memchr::memchr2_iter;
use nutkin_runtime::{Batch, BoxError, Context, Poll};

use super::Decoding;
use super::format::{Flaw, Locator, Parser, Site};
use super::supply::{Piece, Supply};
use crate::paths;

pub(super) struct OpenSplit<P> {
    name: PathBuf,
    pub(super) supply: Supply<P>,
    /// Once its header has been read.
    reading: Option<(P, Site)>,
    /// The block that is being parsed, and the byte at which it ends.
    block: Bytes,
    block_end: u64,
}

impl<P: Parser> OpenSplit<P> {
    pub(super) fn new(name: PathBuf, supply: Supply<P>) -> Self {
        Self { name, supply, reading: None, block: Bytes::new(), block_end: 0 }
    }

    /// The byte before which every record has been read, if the header has been.
    pub(super) fn position(&self) -> Option<u64> {
        let unparsed = self.reading.as_ref()?.0.unparsed();
        if unparsed.iter().all(|it| it.is_empty()) {
            return Some(self.block_end);
        }
        let line_ends = unparsed.iter().map(|it| memchr2_iter(b'\n', b'\r', it).count()).sum();
        let parsed =
            memchr2_iter(b'\n', b'\r', &self.block).nth_back(line_ends).map_or(0, |end| end + 1);
        Some(self.block_end - (self.block.len() - parsed) as u64)
    }

    pub(super) fn poll(
        &mut self,
        batch: &mut Batch<P::Record>,
        room: usize,
        context: &Context,
    ) -> Result<Poll, Flaw> {
        if self.reading.as_ref().is_none_or(|(parser, _)| parser.needs_block()) {
            // Letting go of the block lets its buffer be read into again.
            self.block = Bytes::new();
            match (self.supply.next()?, &mut self.reading) {
                (Either::Left(Piece::Block(block)), Some((parser, site))) => {
                    (self.block, self.block_end) =
                        (block.clone(), self.block_end + block.len() as u64);
                    parser.load(block, site)
                }
                (Either::Left(Piece::Head(parser, start, lines)), reading) => {
                    self.block_end = start;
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
    pub(super) fn explain(&mut self, flaw: Flaw, decoding: Decoding) -> BoxError {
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
