use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use arrayvec::ArrayString;
use nutkin_runtime::Place;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const INLINE_BYTES: usize = 88;

/// A line of text without its line end. It derefs to `str`, and can be a key or state.
///
/// It owns its text, so keeping one keeps nothing else of the file alive. Lines of up to 88 bytes
/// need no allocation.
///
/// ```
/// # use nutkin_connectors::Line;
/// let line = Line::from("to be or not");
/// assert_eq!(line.split(' ').count(), 4);
/// assert_eq!(String::from(line), "to be or not");
/// ```
#[derive(Clone)]
pub struct Line(Text, Place);

#[derive(Clone)]
enum Text {
    Short(ArrayString<INLINE_BYTES>),
    Long(Box<str>),
}

impl Line {
    #[inline]
    pub(super) fn empty(place: Place) -> Self {
        Self(Text::Short(ArrayString::new_const()), place)
    }

    /// Where it was read, so that an error about it can say so.
    #[doc(hidden)]
    pub fn place(&self) -> Place {
        self.1
    }

    /// Fills an empty line where it lies. Moving one just after its bytes were copied is slow.
    #[inline]
    pub(super) fn fill(&mut self, text: &str) {
        match &mut self.0 {
            Text::Short(short) if text.len() <= INLINE_BYTES => short.push_str(text),
            other => *other = Text::Long(text.into()),
        }
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Short(text) => text,
            Text::Long(text) => text,
        }
    }
}

impl From<&str> for Line {
    #[inline]
    fn from(text: &str) -> Self {
        let mut line = Self::empty(Place::default());
        line.fill(text);
        line
    }
}

impl From<Line> for String {
    fn from(line: Line) -> Self {
        match line.0 {
            Text::Short(text) => text.as_str().to_owned(),
            Text::Long(text) => text.into(),
        }
    }
}

impl Deref for Line {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Line {
    #[inline]
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Line {
    fn borrow(&self) -> &str {
        self
    }
}

impl<S: AsRef<str> + ?Sized> PartialEq<S> for Line {
    fn eq(&self, other: &S) -> bool {
        self.as_str() == other.as_ref()
    }
}

impl Eq for Line {}

impl PartialOrd for Line {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Line {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Line {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(String::deserialize(deserializer)?.as_str().into())
    }
}
