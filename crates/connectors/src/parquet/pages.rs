//! Keeps a damaged page header from causing a huge allocation.
//!
//! The `parquet` crate allocates for the bytes and the dictionary entries that a header claims.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

/// A file none of whose pages may claim more than `max_page_bytes`.
pub(super) struct CheckedPages {
    pub(super) file: File,
    pub(super) max_page_bytes: u64,
}

impl Length for CheckedPages {
    fn len(&self) -> u64 {
        Length::len(&self.file)
    }
}

impl ChunkReader for CheckedPages {
    type T = Header;

    fn get_read(&self, start: u64) -> Result<Header> {
        Ok(Header { bytes: self.file.get_read(start)?, limit: Some(self.max_page_bytes) })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.file.get_bytes(start, length)
    }
}

/// It is checked at its first read, because one that is never read may not start at a header.
pub(super) struct Header {
    bytes: BufReader<File>,
    limit: Option<u64>,
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(limit) = self.limit.take()
            && let Some(problem) = false_claim(self.bytes.fill_buf()?, limit)
        {
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        self.bytes.read(buffer)
    }
}

/// In Thrift's compact form, a header starts with the page's type, size, compressed size and perhaps a
/// checksum. Then comes a struct for that type, which starts with the number of values.
fn false_claim(mut header: &[u8], limit: u64) -> Option<String> {
    const DICTIONARY: u64 = 2;
    let (kind, size) = (next_number(&mut header)?, next_number(&mut header)?);
    if size > limit {
        return Some(format!("a page claims {size} bytes, but can have at most {limit}"));
    }
    while next_number(&mut header).is_some() {}
    let values = next_number(&mut header.get(1..)?)?;
    (kind == DICTIONARY && values > size)
        .then(|| format!("a dictionary claims {values} values in {size} bytes"))
}

/// The magnitude of the next field, if that is an `i32`: a tag, and a zigzag varint.
fn next_number(header: &mut &[u8]) -> Option<u64> {
    let [0x15, rest @ ..] = *header else { return None };
    let digits;
    (digits, *header) = rest.split_at(rest.iter().position(|byte| byte & 0x80 == 0)? + 1);
    let digits = digits.iter().rev().map(|byte| u64::from(byte & 0x7f));
    Some(digits.fold(0, |sum: u64, digit| sum.saturating_mul(128) | digit) >> 1)
}
