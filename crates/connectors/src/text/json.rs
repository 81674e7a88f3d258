//! JSON Lines.

use std::io::BufRead;
use std::marker::PhantomData;

use bytes::Bytes;
use nutkin_runtime::{Batch, Record};
use serde::de::DeserializeOwned;

use super::Decoding;
use super::cutter::Cutter;
use super::format::{Flaw, Format, Head, Parser, Site};

/// A `T` per line that is not blank.
pub struct JsonLines<T>(PhantomData<fn() -> T>);

impl<T> Default for JsonLines<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: DeserializeOwned + Record> Format for JsonLines<T> {
    type Record = T;
    type Parser = JsonParser<T>;

    fn open(&self, _: &mut dyn BufRead, decoding: Decoding) -> Result<Head<JsonParser<T>>, Flaw> {
        Ok(Head::of_lines(JsonParser(Cutter::new(decoding), PhantomData)))
    }
}

pub struct JsonParser<T>(Cutter, PhantomData<fn() -> T>);

impl<T: DeserializeOwned + Record> Parser for JsonParser<T> {
    type Record = T;

    fn needs_block(&self) -> bool {
        self.0.needs_block()
    }

    fn load(&mut self, block: Bytes, site: &Site) {
        self.0.load(block, site);
    }

    fn parse(&mut self, batch: &mut Batch<T>, room: usize, site: &Site) -> Result<(), Flaw> {
        self.0.cut(room, site, |line, text| {
            serde_json::from_str(text)
                .map(|it| batch.push(it))
                .or_else(|error| reject(site, line, text, &error))
        })
    }

    fn lines(&mut self) -> u64 {
        self.0.lines_cut()
    }

    fn unparsed(&self) -> [&[u8]; 2] {
        self.0.unparsed()
    }
}

#[cold]
fn reject(site: &Site, line: u64, text: &str, error: &serde_json::Error) -> Result<(), Flaw> {
    if text.trim().is_empty() {
        return Ok(());
    }
    // serde_json sees each line as its line 1.
    let message = error.to_string();
    let mut message = message
        .rsplit_once(" at line ")
        .filter(|_| error.line() > 0)
        .map_or(&*message, |it| it.0)
        .to_owned();
    if error.is_syntax() {
        let rest = &text[text.floor_char_boundary(error.column().saturating_sub(1))..];
        message += &format!(" at {:?}", String::from_iter(rest.chars().take(20)));
    }
    if line == 0 && site.is_at_start && (error.is_eof() || text.trim_start().starts_with('[')) {
        message += "\nhelp: JSON Lines has one whole value on each line, and no array around them";
    }
    site.reject(line, &format!(", column {}", error.column().max(1)), text.as_bytes(), message)
}
