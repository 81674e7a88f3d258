//! Opens a split, and gives its header and then its blocks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use bytes::Bytes;
use either::Either;
use nutkin_runtime::{Batch, BoxError, Feed, Poll, SourceReader};

use super::Decoding;
use super::blocks::Blocks;
use super::cutter::LineCounter;
use super::format::{Flaw, Format};
use super::split::{self, Split};

pub(super) enum Piece<P> {
    /// The parser, the byte at which the split starts, and the lines before it if they are known.
    Head(P, u64, Option<u64>),
    Block(Bytes),
}

type Open = Box<dyn FnOnce() -> io::Result<Box<dyn Read>> + Send>;

type Next<P> = Result<Piece<P>, Flaw>;

pub(super) enum Supply<P> {
    File(Box<dyn Iterator<Item = Next<P>>>),
    Blocking(Feed<Next<P>>, #[allow(dead_code, reason = "dropping it hangs up")] Arc<Connection>),
}

/// Shuts its socket when it is dropped, which ends a read that is waiting.
#[derive(Default)]
pub(super) struct Connection(OnceLock<TcpStream>);

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.get().map(|socket| socket.shutdown(Shutdown::Both));
    }
}

impl<P: Send + 'static> Supply<P> {
    /// The split's name, and its supply.
    pub(super) fn open<F: Format<Parser = P>>(
        split: Split,
        format: &Arc<F>,
        decoding: Decoding,
        waker: &Waker,
    ) -> Result<(PathBuf, Self), BoxError> {
        let (format, connection) = (Arc::clone(format), Arc::<Connection>::default());
        let (name, open): (_, Open) = match split {
            Split::File { path, bytes } => {
                let pieces = pieces(of_range(&*format, &path, &bytes, decoding));
                return Ok((path, Self::File(Box::new(pieces))));
            }
            Split::Compressed(path, compression, from) => {
                let file = File::open(&path).and_then(|file| compression.decoder(file));
                return Ok((
                    path,
                    Self::File(Box::new(pieces(of_stream(&*format, file, from, decoding)))),
                ));
            }
            Split::Pipe(path) => (path.clone(), Box::new(|| Ok(Box::new(File::open(path)?)))),
            Split::Stdin => ("standard input".into(), Box::new(|| Ok(Box::new(io::stdin())))),
            Split::Socket(address) => {
                let connection = Arc::downgrade(&connection);
                (
                    address.clone().into(),
                    Box::new(move || {
                        let (socket, connection) =
                            (TcpStream::connect(address)?, connection.upgrade());
                        _ = connection
                            .ok_or(io::ErrorKind::Interrupted)?
                            .0
                            .set(socket.try_clone()?);
                        Ok(Box::new(socket))
                    }),
                )
            }
        };
        // It is opened on the other thread too: opening a pipe blocks until it has a writer.
        let read = move || Ok(pieces(of_stream(&*format, open(), 0, decoding)).map(Ok));
        Ok((name, Self::Blocking(Feed::start(waker.clone(), read)?, connection)))
    }

    /// The next piece, or else whether one may come later.
    pub(super) fn next(&mut self) -> Result<Either<Piece<P>, Poll>, Flaw> {
        let (piece, otherwise) = match self {
            Self::File(pieces) => (pieces.next(), Poll::Finished),
            Self::Blocking(feed, _) => {
                let mut one = Batch::default();
                let poll =
                    feed.poll(&mut one, 1).map_err(|error| Flaw::Io(io::Error::other(error)))?;
                (one.pop(), poll)
            }
        };
        Ok(piece.transpose()?.map_or(Either::Right(otherwise), Either::Left))
    }

    /// What was taken from a pipe or a socket cannot be read again, so it is still given.
    pub(super) fn drain(&mut self) -> Poll {
        match self {
            Self::File(_) => Poll::Finished,
            Self::Blocking(feed, _) => feed.drain(),
        }
    }
}

type Opened<P, R> = Result<(Piece<P>, Blocks<R>), Flaw>;

fn pieces<P, R: Read>(opened: Opened<P, R>) -> impl Iterator<Item = Next<P>> {
    let (head, blocks) = opened.map_or_else(|flaw| (Err(flaw), None), |it| (Ok(it.0), Some(it.1)));
    std::iter::once(head).chain(blocks.into_iter().flatten().map(|block| block.map(Piece::Block)))
}

fn of_stream<F: Format>(
    format: &F,
    input: io::Result<Box<dyn Read>>,
    from: u64,
    decoding: Decoding,
) -> Opened<F::Parser, BufReader<Box<dyn Read>>> {
    let mut input = BufReader::new(input.map_err(Flaw::Io)?);
    let head = format.open(&mut input, decoding)?;
    let (start, lines) = skip(&mut input, from).map_err(Flaw::Io)?;
    Ok((
        Piece::Head(head.parser, start, Some(head.lines + lines)),
        Blocks::new(input, head.framing, F::BLOCK_BYTES, decoding.max_line_bytes),
    ))
}

/// Passes over some whole lines, and the LF of a CRLF that is cut. Gives the bytes and the lines of that.
fn skip(input: &mut impl BufRead, bytes: u64) -> io::Result<(u64, u64)> {
    let mut counter = LineCounter::default();
    io::copy(&mut input.take(bytes), &mut counter)?;
    let has_lf = counter.after_cr && input.fill_buf()?.starts_with(b"\n");
    input.consume(usize::from(has_lf));
    Ok((bytes + u64::from(has_lf), counter.lines))
}

fn of_range<F: Format>(
    format: &F,
    path: &Path,
    bytes: &std::ops::Range<u64>,
    decoding: Decoding,
) -> Opened<F::Parser, io::Take<File>> {
    let mut file = BufReader::new(File::open(path).map_err(Flaw::Io)?);
    let head = format.open(&mut file, decoding)?;
    let (first, limit) = (file.stream_position().map_err(Flaw::Io)?, decoding.max_line_bytes);
    let (part, start) =
        split::narrow(file.into_inner(), (bytes, first), head.framing, limit).map_err(Flaw::Io)?;
    let lines_before = (start == first).then_some(head.lines);
    Ok((
        Piece::Head(head.parser, start, lines_before),
        Blocks::new(part, head.framing, F::BLOCK_BYTES, limit),
    ))
}
