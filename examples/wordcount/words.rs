//! What counts as a word.

use compact_str::CompactString;
use nutkin::{Collector, Line};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Emits the runs of letters, marks, digits and `_` of any script (a regex's `\w+`), in lower case.
///
/// A `CompactString` holds up to 24 bytes without allocating.
pub fn tokenize(line: Line, out: &mut Collector<CompactString>) {
    let mut text = line.to_lowercase();
    // `é` can be stored as one character or as two.
    if !text.is_ascii() && !is_nfc(&text) {
        text = text.nfc().collect();
    }
    for word in text.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()) {
        out.collect(word.into());
    }
}

fn is_word_character(c: char) -> bool {
    /// Whether each ASCII character is one, because comparing ranges would branch.
    const ASCII: [bool; 128] = {
        let (mut table, mut c) = ([false; 128], 0u8);
        while c < 128 {
            table[c as usize] = c.is_ascii_alphanumeric() || c == b'_';
            c += 1;
        }
        table
    };
    ASCII.get(c as usize).copied().unwrap_or_else(|| regex_syntax::is_word_character(c))
}
