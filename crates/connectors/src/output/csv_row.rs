//! Takes a serde value apart into the names and the texts of its fields.
//!
//! The `csv` crate's serializer cannot name a nested field, shifts the columns after a skipped one,
//! and knows neither maps nor `#[serde(flatten)]`.

use std::fmt::Write as _;

use csv::ByteRecord;
use serde::ser::{self, Error as _, Impossible, Serialize, Serializer};

use super::lines::Utf8;

/// Serde's error that is only a message.
type Error = serde::de::value::Error;
type Done = Result<(), Error>;

#[derive(Clone, Default)]
pub(super) struct Row {
    /// Empty unless the record is a struct or a map.
    pub(super) names: ByteRecord,
    pub(super) values: ByteRecord,
    /// Whether the record itself has been opened, so that any further container is nested.
    is_open: bool,
    is_at_key: bool,
    scratch: Vec<u8>,
}

impl Row {
    pub(super) fn fill(&mut self, record: &impl Serialize) -> Done {
        self.names.clear();
        self.values.clear();
        (self.is_open, self.is_at_key) = (false, false);
        record.serialize(self)
    }

    fn push(&mut self, text: &[u8]) -> Done {
        if self.is_at_key { &mut self.names } else { &mut self.values }.push_field(text);
        Ok(())
    }

    fn push_formatted(&mut self, value: std::fmt::Arguments<'_>) -> Done {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        Utf8(&mut text).write_fmt(value).map_err(Error::custom)?;
        self.push(&text)?;
        self.scratch = text;
        Ok(())
    }

    fn open(&mut self, what: &str) -> Result<&mut Self, Error> {
        if std::mem::replace(&mut self.is_open, true) { Err(self.nested(what)) } else { Ok(self) }
    }

    fn nested(&self, what: &str) -> Error {
        let index = self.values.len();
        let field = match self.names.get(index) {
            Some(name) => format!("`{}`", String::from_utf8_lossy(name)),
            None => index.to_string(),
        };
        Error::custom(format!(
            "the field {field} is {what}, which CSV cannot hold\n\
             help: map it to text, use `#[serde(flatten)]`, or write JSON Lines or Parquet"
        ))
    }
}

macro_rules! formatted {
    ($format:literal: $($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Done {
            self.push_formatted(format_args!($format, value))
        }
    )*};
}

const VARIANT: &str = "an enum variant with data";

impl Serializer for &mut Row {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    formatted!("{}": serialize_bool(bool), serialize_char(char));
    formatted!("{}": serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    formatted!("{}": serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    formatted!("{}": serialize_i128(i128), serialize_u128(u128));
    // `Debug` gives the shortest text that reads back exactly, with an exponent where that helps.
    formatted!("{:?}": serialize_f32(f32), serialize_f64(f64));

    fn serialize_str(self, text: &str) -> Done {
        self.push(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.push(bytes)
    }

    fn serialize_none(self) -> Done {
        self.push(b"")
    }

    fn serialize_some<V: Serialize + ?Sized>(self, value: &V) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.push(b"")
    }

    fn serialize_unit_struct(self, _: &str) -> Done {
        self.push(b"")
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Done {
        self.push(variant.as_bytes())
    }

    fn serialize_newtype_struct<V: Serialize + ?Sized>(self, _: &str, value: &V) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<V: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &V,
    ) -> Done {
        Err(self.nested(VARIANT))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Error> {
        self.open("a list")
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        self.open("a tuple")
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        self.open("a tuple")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        self.open("a map")
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        self.open("a struct")
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        Err(self.nested(VARIANT))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Impossible<(), Error>, Error> {
        Err(self.nested(VARIANT))
    }
}

macro_rules! unnamed_fields {
    ($($container:ident::$method:ident),*) => {$(
        impl ser::$container for &mut Row {
            type Ok = ();
            type Error = Error;

            fn $method<V: Serialize + ?Sized>(&mut self, value: &V) -> Done {
                value.serialize(&mut **self)
            }

            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}

unnamed_fields!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field
);

impl ser::SerializeStruct for &mut Row {
    type Ok = ();
    type Error = Error;

    fn serialize_field<V: Serialize + ?Sized>(&mut self, name: &'static str, value: &V) -> Done {
        self.names.push_field(name.as_bytes());
        value.serialize(&mut **self)
    }

    fn skip_field(&mut self, name: &'static str) -> Done {
        self.serialize_field(name, &())
    }

    fn end(self) -> Done {
        Ok(())
    }
}

impl ser::SerializeMap for &mut Row {
    type Ok = ();
    type Error = Error;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Done {
        self.is_at_key = true;
        key.serialize(&mut **self)
    }

    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Done {
        self.is_at_key = false;
        value.serialize(&mut **self)
    }

    fn end(self) -> Done {
        Ok(())
    }
}
