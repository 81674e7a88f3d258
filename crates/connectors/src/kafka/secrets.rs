//! Keeps the values of secret properties out of all text that comes from librdkafka.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Debug};

/// Properties for librdkafka. Their `Debug` form has only the names, since a misspelt name can have a secret too.
#[derive(Clone, Default)]
pub(super) struct Properties(pub(super) BTreeMap<String, String>);

impl Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

pub(super) fn is_secret(name: &str) -> bool {
    let marks = ["pass", "secret", "token", "key", "pem", "config", "credential"];
    marks.iter().any(|mark| name.contains(mark)) && !name.ends_with(".location")
}

impl Properties {
    /// `text` without any word of a secret, because librdkafka also quotes the part of a value that it cannot parse.
    pub(super) fn hide_in(&self, text: &str) -> String {
        let secrets = self.0.iter().filter(|(name, _)| is_secret(name));
        let mut words = Vec::from_iter(secrets.flat_map(|(_, value)| value.split_whitespace()));
        // One may be part of another.
        words.sort_by_key(|word| Reverse(word.len()));
        words.iter().fold(text.to_owned(), |text, word| text.replace(word, "***"))
    }
}
