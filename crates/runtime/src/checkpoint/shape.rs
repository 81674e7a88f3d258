//! Describes a type as serde reads it, such as `{count: u64, seen: [String]}`, so that a change is noticed.
//!
//! A type shows itself only by what it asks of a deserializer, and only along one way at a time. So each
//! part is visited by a run of its own, with made-up values for whatever comes before it. A part behind one
//! that refuses those is `?`. Names of types are left out, because renaming one changes nothing.
//!
//! These texts are stored, so they must stay as they are.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::value::{Error, MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};

use crate::State;

/// The most parts that are described, and the deepest made-up value.
const MAX_PARTS: usize = 4096;
const MAX_DEPTH: usize = 48;

type Names = &'static [&'static str];

/// The description of a type, or why it cannot be stored.
pub(crate) type Shape = Result<Arc<str>, String>;

pub(crate) fn shape_of<S: State>() -> Shape {
    static KNOWN: Mutex<BTreeMap<TypeId, Arc<str>>> = Mutex::new(BTreeMap::new());
    let known = KNOWN.lock().get(&TypeId::of::<S>()).cloned();
    let shape = known.unwrap_or_else(|| {
        let visit = |probe: Probe| drop(S::deserialize(probe));
        let shape: Arc<str> =
            Tracer { visit, path: vec![], around: vec![], parts: 0 }.describe().into();
        KNOWN.lock().insert(TypeId::of::<S>(), Arc::clone(&shape));
        shape
    });
    // MessagePack has one nil.
    match ["Option<Option<", "Option<()>"].iter().any(|it| shape.contains(it)) {
        true => Err(format!(
            "`{shape}` has an `Option` of `()` or of another `Option`, whose `Some` would be read back as `None`\n\
             help: use a `bool` or an enum of your own"
        )),
        false => Ok(shape),
    }
}

#[derive(Clone, Copy)]
enum Part {
    Plain(&'static str),
    Option,
    List,
    Map,
    Tuple(usize),
    Struct(Names),
    Enum(Names),
}

/// A part, and the name of its visitor, by which a type that contains itself is known again.
type Found = std::cell::Cell<Option<(Part, &'static str)>>;

struct Tracer {
    visit: fn(Probe),
    path: Vec<usize>,
    around: Vec<&'static str>,
    parts: usize,
}

impl Tracer {
    fn describe(&mut self) -> String {
        let found = Found::new(None);
        self.parts += 1;
        if self.parts <= MAX_PARTS {
            (self.visit)(Probe { path: Some(&self.path), found: &found, depth: 0 });
        }
        let Some((part, visitor)) = found.get() else { return "?".to_owned() };
        if self.around.contains(&visitor) {
            return "..".to_owned();
        }
        self.around.push(visitor);
        let named = |it: &mut Self, names: Names| {
            Vec::from_iter(
                names
                    .iter()
                    .enumerate()
                    .map(|(index, name)| format!("{name}: {}", it.inner(index))),
            )
        };
        let text = match part {
            Part::Plain(name) => name.to_owned(),
            Part::Option => format!("Option<{}>", self.inner(0)),
            Part::List => format!("[{}]", self.inner(0)),
            Part::Map => format!("[{} => {}]", self.inner(0), self.inner(1)),
            Part::Tuple(length) => {
                format!("({})", Vec::from_iter((0..length).map(|it| self.inner(it))).join(", "))
            }
            Part::Struct(fields) => format!("{{{}}}", named(self, fields).join(", ")),
            Part::Enum(variants) => format!("<{}>", named(self, variants).join(" | ")),
        };
        self.around.pop();
        text
    }

    fn inner(&mut self, index: usize) -> String {
        self.path.push(index);
        let text = self.describe();
        self.path.pop();
        text
    }
}

/// Notes the part at the end of `path`, and makes up values off it.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: Option<&'a [usize]>,
    found: &'a Found,
    depth: usize,
}

impl Probe<'_> {
    /// Ends the run if this is the part that is looked for. Otherwise gives the inner part that leads to it.
    fn enter<V>(self, part: Part) -> Result<Option<usize>, Error> {
        match self.path {
            Some([]) => self.found.set(Some((part, type_name::<V>()))),
            path if self.depth < MAX_DEPTH => return Ok(path.map(|it| it[0])),
            _ => {}
        }
        Err(Error::custom(""))
    }

    fn inner(self, index: usize) -> Self {
        let path = self.path.and_then(|path| path.strip_prefix(&[index]));
        Self { path, depth: self.depth + 1, ..self }
    }
}

macro_rules! plain {
    ($($method:ident $name:literal $visit:ident($($value:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.enter::<V>(Part::Plain($name))?;
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    plain! {
        deserialize_bool "bool" visit_bool(true); deserialize_char "char" visit_char('1');
        deserialize_u8 "u8" visit_u8(1); deserialize_u16 "u16" visit_u16(1); deserialize_u32 "u32" visit_u32(1);
        deserialize_u64 "u64" visit_u64(1); deserialize_u128 "u128" visit_u128(1);
        deserialize_i8 "i8" visit_i8(1); deserialize_i16 "i16" visit_i16(1); deserialize_i32 "i32" visit_i32(1);
        deserialize_i64 "i64" visit_i64(1); deserialize_i128 "i128" visit_i128(1);
        deserialize_f32 "f32" visit_f32(1.0); deserialize_f64 "f64" visit_f64(1.0);
        deserialize_str "String" visit_str("1"); deserialize_string "String" visit_str("1");
        deserialize_identifier "String" visit_str("1"); deserialize_unit "()" visit_unit();
        deserialize_bytes "bytes" visit_bytes(&[1; 16]); deserialize_byte_buf "bytes" visit_bytes(&[1; 16]);
        deserialize_any "any" visit_u8(1); deserialize_ignored_any "any" visit_unit();
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.enter::<V>(Part::Option)? {
            Some(_) => visitor.visit_some(self.inner(0)),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.enter::<V>(Part::Struct(&[])).and_then(|_| visitor.visit_unit())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = usize::from(self.enter::<V>(Part::List)?.is_some());
        visitor.visit_seq(Elements(self, 0..items))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.enter::<V>(Part::Tuple(length))
            .and_then(|_| visitor.visit_seq(Elements(self, 0..length)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entry = self.enter::<V>(Part::Map)?.map(|_| (self.inner(0), self.inner(1)));
        visitor.visit_map(MapDeserializer::new(entry.into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.enter::<V>(Part::Struct(fields))? {
            Some(field) => visitor
                .visit_map(MapDeserializer::new([(fields[field], self.inner(field))].into_iter())),
            None => visitor.visit_seq(Elements(self, 0..fields.len())),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let index = self.enter::<V>(Part::Enum(variants))?.unwrap_or(0);
        visitor.visit_enum(Variant(variants.get(index).unwrap_or(&""), self.inner(index)))
    }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Elements<'a>(Probe<'a>, std::ops::Range<usize>);

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.1.next().map(|index| seed.deserialize(self.0.inner(index))).transpose()
    }
}

struct Variant<'a>(&'static str, Probe<'a>);

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.0))?, self.1))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Serialize, Deserialize)]
    enum Tree {
        Fork(Box<Tree>, Box<Tree>),
        Leaf { weight: Meters, tags: HashMap<String, Option<u8>> },
        Empty,
    }

    #[derive(Serialize, Deserialize)]
    struct Meters(f32);

    #[derive(Serialize, Deserialize)]
    #[serde(try_from = "String")]
    struct Picky(String);

    impl TryFrom<String> for Picky {
        type Error = &'static str;

        fn try_from(_: String) -> Result<Self, &'static str> {
            Err("no")
        }
    }

    #[derive(Serialize, Deserialize)]
    struct Order {
        date: Picky,
        lines: Vec<(u64, i8)>,
    }

    #[test]
    fn describes_every_part_that_can_be_reached() {
        assert_eq!(
            &*shape_of::<Tree>().unwrap(),
            "<Fork: (.., ?) | Leaf: {weight: f32, tags: [String => Option<u8>]} | Empty: ()>"
        );
        assert_eq!(&*shape_of::<Order>().unwrap(), "{date: String, lines: [(u64, i8)]}");
        assert_eq!(&*shape_of::<(Picky, u8)>().unwrap(), "(String, ?)");
    }

    #[test]
    fn refuses_options_that_cannot_be_told_apart() {
        assert!(shape_of::<Vec<Option<Option<u8>>>>().is_err());
        assert!(shape_of::<Option<()>>().is_err());
        assert!(shape_of::<Option<(Option<u8>,)>>().is_ok());
    }
}
