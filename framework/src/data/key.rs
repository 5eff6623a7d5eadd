//! The keys of maps. A table's keys are text, so any other key is written as its JSON: `-3`, `[1,2]`.

use serde::de::value::StrDeserializer;
use serde::de::{Deserializer, Visitor};
use smol_str::SmolStr;

use super::read::{Read, ReadError, Reader};
use super::{Data, Entry, Kind};
use crate::{AssetPath, Location, ObjectId};

impl Data {
    pub(super) fn into_key(self) -> SmolStr {
        match self.kind {
            Kind::Text(text) => text,
            _ => self.to_string().into(),
        }
    }
}

/// Reads an entry's key as the type asks.
pub(super) struct Key<'a, 'r, 'f>(pub Reader<'a, 'r, 'f>, pub &'a Entry);

impl Key<'_, '_, '_> {
    fn text(&self) -> Data {
        Data { origin: self.1.origin.clone(), ..Data::text(self.1.key.clone()) }
    }

    /// What is no JSON stays text, for the type to take or refuse.
    fn parsed(&self) -> Data {
        serde_json::from_str(&self.1.key).unwrap_or_else(|_| self.text())
    }
}

macro_rules! parsed {
    ($($method:ident($($argument:ident: $kind:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* visitor: V) -> Read<V::Value> {
            self.0.read_other(&self.parsed(), |reader| reader.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'_, '_, '_> {
    type Error = ReadError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_str(&self.1.key)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.1.key == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Read<V::Value> {
        let key = match name {
            // A file knows objects by their names, and code by their ids.
            ObjectId::MARKER if self.1.origin.is_none() => self.parsed(),
            ObjectId::MARKER | AssetPath::MARKER | Location::MARKER => self.text(),
            _ => return visitor.visit_newtype_struct(self),
        };
        self.0.read_other(&key, |reader| reader.deserialize_newtype_struct(name, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        if self.1.key.starts_with('{') {
            self.0.read_other(&self.parsed(), |reader| reader.deserialize_enum(name, known, visitor))
        } else {
            visitor.visit_enum(StrDeserializer::new(&self.1.key))
        }
    }

    parsed! {
        deserialize_bool() deserialize_f32() deserialize_f64() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf identifier ignored_any
    }
}
