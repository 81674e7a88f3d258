//! Finds all the fields of a block at once, 64 bytes at a time. Anything unusual is left to the row reader.

use std::borrow::Cow;
use std::ops::Range;

use nutkin_runtime::vectorized;

use super::mask::{mask, write_places};

/// A block of CSV whose rows are all of one width.
pub struct Grid<'a> {
    text: &'a str,
    /// Where each field starts, and where the next block would.
    starts: &'a [u32],
    width: usize,
    /// The bytes that end a row.
    row_end: usize,
    /// Whether it has no quote and no CR, and so a line for each row.
    pub(super) is_plain: bool,
}

impl<'a> Grid<'a> {
    /// `None` unless every row has `width` fields and the same line end, and quotes enclose only whole fields.
    pub(super) fn of(
        block: &'a [u8],
        separator: u8,
        width: usize,
        starts: &'a mut Vec<u32>,
    ) -> Option<Self> {
        let text = simdutf8::basic::from_utf8(block).ok()?;
        u32::try_from(block.len() + 64).ok().filter(|_| width > 0 && text.ends_with('\n'))?;
        let is_plain = memchr::memchr2(b'"', b'\r', block).is_none();
        let Tally { fields, line_feeds, returns } = vectorized::<u8, _, _>(
            starts,
            #[inline(always)]
            |starts| match is_plain {
                true => scan::<true>(block, separator, starts),
                false => scan::<false>(block, separator, starts),
            },
        )?;
        let row_end = if returns == 0 { &b"\n"[..] } else { b"\r\n" };
        let grid =
            Self { text, starts: &starts[..=fields], width, row_end: row_end.len(), is_plain };
        let ends_well = |row: usize| {
            let [start, end] = [row, row + 1].map(|it| grid.starts[it * width] as usize);
            // A row without any text is no row.
            block[end - 1] == b'\n'
                && end - start >= width + row_end.len()
                && block[end - row_end.len()] == row_end[0]
        };
        let is_regular = fields == line_feeds * width
            && (returns == 0 || returns == line_feeds)
            && (0..line_feeds).all(ends_well);
        is_regular.then_some(grid)
    }

    /// The number of its rows.
    pub fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// The whole block.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Where the fields of one column are in the text, with any quotes.
    #[inline]
    pub fn spans(&self, column: usize) -> impl ExactSizeIterator<Item = Range<usize>> + use<'a> {
        let (starts, width) = (&self.starts[column..], self.width);
        let end = if column + 1 == width { self.row_end } else { 1 };
        (0..self.rows())
            .map(move |row| starts[row * width] as usize..starts[row * width + 1] as usize - end)
    }

    /// The field at a span, without its quotes.
    #[inline(always)]
    pub fn field(&self, span: Range<usize>) -> Cow<'a, str> {
        match &self.text[span] {
            field if field.starts_with('"') => unquoted(field),
            field => field.into(),
        }
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = Cow<'a, str>> {
        self.spans(column).map(|it| self.field(it))
    }
}

fn unquoted(field: &str) -> Cow<'_, str> {
    let inner = &field[1..field.len() - 1];
    if inner.as_bytes().contains(&b'"') { inner.replace("\"\"", "\"").into() } else { inner.into() }
}

/// What a block has outside its quotes.
#[derive(Default)]
struct Tally {
    fields: usize,
    line_feeds: usize,
    returns: usize,
}

/// Fills `starts`. A block that `IS_PLAIN` has no quote and no CR.
#[inline(always)]
fn scan<const IS_PLAIN: bool>(block: &[u8], separator: u8, starts: &mut Vec<u32>) -> Option<Tally> {
    let (chunks, rest) = block.as_chunks::<64>();
    let mut last = [0xFF; 64];
    last[..rest.len()].copy_from_slice(rest);
    // Of the byte before the chunk: all ones if it is in quotes, whether a quote may follow it, and whether it closed one.
    let (mut in_quotes, mut may_open, mut has_closed) = (0u64, 1, 0);
    let mut tally = Tally::default();
    for (chunk, base) in chunks.iter().chain([&last]).zip((1u32..).step_by(64)) {
        let line_feeds = mask(chunk, b'\n');
        let mut ends = line_feeds | mask(chunk, separator);
        if IS_PLAIN {
            tally.line_feeds += line_feeds.count_ones() as usize;
        } else {
            let [quotes, returns] = [mask(chunk, b'"'), mask(chunk, b'\r')];
            let inside =
                (0..6).fold(quotes, |parity, step| parity ^ parity << (1 << step)) ^ in_quotes;
            let (opening, closing) = (quotes & inside, quotes & !inside);
            ends &= !inside;
            let (before_field, after_field) = (ends | closing, ends | returns | opening);
            if opening & !(before_field << 1 | may_open)
                | (closing << 1 | has_closed) & !after_field
                != 0
            {
                return None;
            }
            (in_quotes, may_open, has_closed) =
                (((inside as i64) >> 63) as u64, before_field >> 63, closing >> 63);
            tally.returns += (returns & !inside).count_ones() as usize;
            tally.line_feeds += (line_feeds & !inside).count_ones() as usize;
        }
        if starts.len() <= tally.fields + 64 {
            starts.resize(2 * tally.fields + 65, 0);
        }
        write_places(ends, base, &mut starts[tally.fields + 1..][..64]);
        tally.fields += ends.count_ones() as usize;
    }
    (in_quotes == 0).then_some(tally)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_it_takes_it_reads_as_the_row_reader_does() {
        const FIELDS: [&str; 12] = [
            "",
            "a",
            "héllo wörld",
            "0123456789012345678901234567",
            "\"\"",
            "\"a,b\"",
            "\"a\r\nb\"",
            "\"\"\"a\"\"\"",
            "a\"b",
            "\"a\"b",
            "a\rb",
            "a,b",
        ];
        let (mut rng, mut starts, mut taken) = (fastrand::Rng::with_seed(3), Vec::new(), 0);
        for _ in 0..5000 {
            let (width, kinds, mut text) = (rng.usize(1..5), rng.usize(2..=12), String::new());
            let ends = [["\n"; 2], ["\r\n"; 2], ["\n", "\r\n"]][rng.usize(..3)];
            for _ in 0..rng.usize(1..8) {
                text += &Vec::from_iter((0..width).map(|_| FIELDS[rng.usize(..kinds)])).join(",");
                text += ends[rng.usize(..2)];
            }
            let Some(grid) = Grid::of(text.as_bytes(), b',', width, &mut starts) else { continue };
            let reader = super::super::reader_builder(b',').from_reader(text.as_bytes());
            let rows = Vec::from_iter(reader.into_records().map(Result::unwrap));
            assert!(
                rows.len() == grid.rows() && rows.iter().all(|it| it.len() == width),
                "{text:?}"
            );
            for column in 0..width {
                assert!(grid.column(column).eq(rows.iter().map(|it| &it[column])), "{text:?}");
            }
            taken += 1;
        }
        assert!((1000..4000).contains(&taken), "{taken}");
    }
}
