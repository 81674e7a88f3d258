//! Notes what a record is before a function takes it, so that the function's error can name it.
//!
//! A record need not be `Debug` or `Clone`, so only the types that input mostly has can be noted.

use std::any::Any;

use arrayvec::ArrayString;
use nutkin_runtime::{AboutRecord, Place};

use crate::{BoxError, Line};

const EXCERPT_BYTES: usize = 40;

pub(crate) enum Glimpse {
    Unknown,
    Line(Place),
    Integer(i128),
    /// The start of a text, and whether it goes on.
    Text(ArrayString<EXCERPT_BYTES>, bool),
}

impl Glimpse {
    /// Which type it is gets decided when this is compiled.
    #[inline(always)]
    pub(crate) fn of<T: 'static>(record: &T) -> Self {
        let record = record as &dyn Any;
        if let Some(line) = record.downcast_ref::<Line>() {
            return Self::Line(line.place());
        }
        if let Some(text) = record
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(record.downcast_ref::<&str>().copied())
        {
            let start = &text[..text.floor_char_boundary(EXCERPT_BYTES)];
            return Self::Text(
                ArrayString::from(start).unwrap_or_default(),
                start.len() < text.len(),
            );
        }
        macro_rules! integers {
            ($($integer:ty)*) => { None$(.or(record.downcast_ref::<$integer>().map(|&it| it as i128)))* };
        }
        integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize).map_or(Self::Unknown, Self::Integer)
    }

    #[cold]
    pub(crate) fn blame(self, error: impl Into<BoxError>) -> BoxError {
        let (place, excerpt) = match self {
            Self::Unknown => return error.into(),
            Self::Line(place) => (place, None),
            Self::Integer(integer) => (Place::default(), Some(integer.to_string())),
            Self::Text(start, goes_on) => {
                (Place::default(), Some(format!("{start:?}{}", if goes_on { "…" } else { "" })))
            }
        };
        Box::new(AboutRecord { place, excerpt, cause: error.into() })
    }
}

/// Calls a function of the user's that can fail for one record.
#[inline(always)]
pub(crate) fn attempt<T: 'static, R, E: Into<BoxError>>(
    record: T,
    function: impl FnOnce(T) -> Result<R, E>,
) -> Result<R, BoxError> {
    let glimpse = Glimpse::of(&record);
    function(record).map_err(|error| glimpse.blame(error))
}
