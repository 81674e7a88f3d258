//! What counts as a word.

use compact_str::CompactString;
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The runs of letters, marks, digits and `_` of any script (a regex's `\w+`), in lower case.
pub fn words(line: &str) -> impl Iterator<Item = CompactString> {
    line.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).map(normalized)
}

fn is_word_character(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric() || c == '_'
    } else {
        regex_syntax::is_word_character(c)
    }
}

fn normalized(word: &str) -> CompactString {
    if word.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return word.into();
    }
    // `é` can be stored as one character or as two.
    let lower = CompactString::from_str_to_lowercase(word);
    if lower.is_ascii() || is_nfc(&lower) { lower } else { lower.nfc().collect() }
}
