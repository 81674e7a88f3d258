//! Estimates the heap memory of a record by walking it with serde.

use std::fmt;
use std::hash::Hash;

use serde::ser::{self, Serialize, Serializer};

use crate::keyed::Table;

/// What an allocator adds to each allocation, on average.
const OVERHEAD: usize = 16;

/// The bytes that `records` own on the heap. Spare capacity cannot be seen.
pub(crate) fn heap_bytes<T: Serialize>(records: &[T]) -> usize {
    if !std::mem::needs_drop::<T>() {
        return 0;
    }
    let of_record = |record: &T| {
        let mut meter = Meter { bytes: 0, outer_bytes: 0, depth: 0 };
        // A record that fails to serialise is reported when it is written.
        let _ = record.serialize(&mut meter);
        // Serde does not show a `Box`, but what the record has no room for must be in one.
        meter.bytes + meter.outer_bytes.saturating_sub(size_of::<T>())
    };
    records.iter().map(of_record).sum()
}

/// Follows the size of a table whose values change in place, by sampling its entries.
#[derive(Default)]
pub(crate) struct HeapGauge {
    per_entry: usize,
    /// A large sample is taken seldom, so that measuring costs a fixed amount per record.
    records_to_wait: usize,
}

impl HeapGauge {
    /// The size of `table` after `records` more records.
    pub(crate) fn bytes<K: Hash + Eq + Serialize, V: Serialize>(
        &mut self,
        table: &Table<K, V>,
        records: usize,
    ) -> usize {
        self.records_to_wait = self.records_to_wait.saturating_sub(records);
        if self.records_to_wait == 0 && table.len() > 0 && std::mem::needs_drop::<(K, V)>() {
            let sample = table.sample();
            let (count, bytes) = (
                sample.len(),
                sample.map(|it| heap_bytes(std::slice::from_ref(it))).sum::<usize>(),
            );
            (self.per_entry, self.records_to_wait) = (bytes / count, bytes / 1024);
        }
        table.bytes() + table.len() * self.per_entry
    }
}

struct Meter {
    bytes: usize,
    /// The size of the values outside any sequence or map.
    outer_bytes: usize,
    /// How many sequences and maps are open.
    depth: usize,
}

impl Meter {
    fn value(&mut self, bytes: usize) -> Result<(), fmt::Error> {
        *if self.depth > 0 { &mut self.bytes } else { &mut self.outer_bytes } += bytes;
        Ok(())
    }

    fn allocation(&mut self, bytes: usize) -> Result<(), fmt::Error> {
        self.bytes += bytes + OVERHEAD;
        self.value(size_of::<Vec<u8>>())
    }

    fn open(&mut self) -> Result<&mut Self, fmt::Error> {
        self.allocation(0)?;
        self.depth += 1;
        Ok(self)
    }
}

macro_rules! values {
    ($($method:ident($($argument:ty),*) => $size:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<(), fmt::Error> {
            self.value(size_of::<$size>())
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method<T: ?Sized + Serialize>(self, $(_: $argument,)* inner: &T) -> Result<(), fmt::Error> {
            inner.serialize(self)
        }
    )*};
}

macro_rules! compounds {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Self, fmt::Error> {
            Ok(self)
        }
    )*};
}

type Name = &'static str;

impl Serializer for &mut Meter {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    values! {
        serialize_bool(bool) => bool; serialize_char(char) => char;
        serialize_i8(i8) => i8; serialize_i16(i16) => i16; serialize_i32(i32) => i32;
        serialize_i64(i64) => i64; serialize_i128(i128) => i128; serialize_f32(f32) => f32;
        serialize_u8(u8) => u8; serialize_u16(u16) => u16; serialize_u32(u32) => u32;
        serialize_u64(u64) => u64; serialize_u128(u128) => u128; serialize_f64(f64) => f64;
        serialize_none() => usize; serialize_unit() => (); serialize_unit_struct(Name) => ();
        serialize_unit_variant(Name, u32, Name) => u32;
    }

    wrappers! {
        serialize_some(); serialize_newtype_struct(Name); serialize_newtype_variant(Name, u32, Name);
    }

    compounds! {
        serialize_tuple(usize); serialize_tuple_struct(Name, usize); serialize_struct(Name, usize);
        serialize_tuple_variant(Name, u32, Name, usize); serialize_struct_variant(Name, u32, Name, usize);
    }

    fn serialize_str(self, text: &str) -> Result<(), fmt::Error> {
        self.allocation(text.len())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), fmt::Error> {
        self.allocation(bytes.len())
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, fmt::Error> {
        self.open()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, fmt::Error> {
        self.open()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! parts {
    ($($kind:ident closes $levels:literal: $($method:ident($($argument:ty)?))*;)*) => {$(
        impl ser::$kind for &mut Meter {
            type Ok = ();
            type Error = fmt::Error;

            $(fn $method<T: ?Sized + Serialize>(&mut self, $(_: $argument,)? part: &T) -> Result<(), fmt::Error> {
                part.serialize(&mut **self)
            })*

            fn end(self) -> Result<(), fmt::Error> {
                self.depth -= $levels;
                Ok(())
            }
        }
    )*};
}

parts! {
    SerializeSeq closes 1: serialize_element();
    SerializeMap closes 1: serialize_key() serialize_value();
    SerializeTuple closes 0: serialize_element();
    SerializeTupleStruct closes 0: serialize_field();
    SerializeTupleVariant closes 0: serialize_field();
    SerializeStruct closes 0: serialize_field(Name);
    SerializeStructVariant closes 0: serialize_field(Name);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_what_lies_behind_pointers_and_nothing_else() {
        assert_eq!(heap_bytes(&[(1u64, [0u8; 20])]), 0);
        assert_eq!(heap_bytes(&[(1u64, "x".repeat(100))]), 100 + OVERHEAD);
        assert_eq!(heap_bytes(&[(1u64, Box::new([[0u64; 32]; 8]))]), 2048 - size_of::<usize>());
        assert_eq!(heap_bytes(&[vec![0u64; 100]]), 800 + OVERHEAD);
        assert_eq!(
            heap_bytes(&[Some(vec!["abcd".to_owned(); 2])]),
            OVERHEAD + 2 * (24 + 4 + OVERHEAD)
        );
    }
}
