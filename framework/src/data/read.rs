//! From [`Data`] to any serde type. Unknown keys and numbers that are not finite are refused, and
//! the objects and files that the settings name are collected on the way.

use std::cell::RefCell;
use std::fmt;
use std::path::Path;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use smol_str::SmolStr;

use super::key::Key;
use super::{Data, Entry, Kind};
use crate::error::{Detail, Fault, Origin};
use crate::{AssetPath, ObjectId};

/// What some settings refer to.
#[derive(Default)]
pub(crate) struct Found {
    pub objects: Vec<Reference<ObjectId>>,
    pub files: Vec<Reference<AssetPath>>,
    /// If it is `Some`, it gets every path: those of files to load, and those of locations.
    pub paths: Option<Vec<Reference<AssetPath>>>,
}

#[derive(Clone)]
pub(crate) struct Reference<T> {
    pub target: T,
    /// As the user wrote it. An object given by its id has no such text.
    pub written: SmolStr,
    pub origin: Option<Origin>,
    /// Of the data that it was read from.
    pub address: usize,
}

/// One attempt at reading, which ends at the first fault. Entries are known by their addresses.
#[derive(Default)]
pub(super) struct Attempt<'a> {
    pub arguments: &'a [Data],
    /// Entries to take as absent.
    pub skipped: Vec<&'a Entry>,
    /// A value to replace by one that no setting accepts.
    pub spoiled: Option<&'a Data>,
    /// Entries that a type took without saying which keys it knows.
    pub unchecked: RefCell<Vec<&'a Entry>>,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub fn read<T: DeserializeOwned>(&self, data: &'a Data, found: &mut Found) -> Result<T, Box<Misread>> {
        T::deserialize(Reader { data: data.resolved(self.arguments), attempt: self, found: &RefCell::new(found) })
            .map_err(|error| error.0)
    }

    #[inline]
    fn skips(&self, entry: &Entry) -> bool {
        self.skipped.iter().any(|&skipped| std::ptr::eq(skipped, entry))
    }
}

#[derive(Debug)]
pub(super) struct Misread {
    pub fault: Fault,
    /// The innermost key whose value is at fault.
    pub key: Option<String>,
    /// The address of the innermost entry that is at fault.
    pub entry: Option<usize>,
    /// The setting whose absence is the fault.
    pub missing: Option<&'static str>,
}

#[derive(Debug)]
pub(super) struct ReadError(Box<Misread>);

impl ReadError {
    fn new(fault: Fault) -> Self {
        Self(Box::new(Misread { fault, key: None, entry: None, missing: None }))
    }

    fn within(mut self, entry: &Entry) -> Self {
        self.0.entry.get_or_insert(std::ptr::from_ref(entry).addr());
        self
    }

    #[cold]
    fn at(mut self, origin: &Option<Origin>) -> Self {
        self.0.fault.origin = self.0.fault.origin.take().or_else(|| origin.clone());
        self
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.fault.message)
    }
}

impl std::error::Error for ReadError {}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(Fault::new(message.to_string()))
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {}, found {found}", in_plain_words(&expected.to_string())))
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(found: usize, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {}, found {found}", in_plain_words(&expected.to_string())))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(Fault::unknown("choice", name, "", known.iter().copied()))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(Fault::unknown_setting(name, known.iter().copied()))
    }

    fn missing_field(name: &'static str) -> Self {
        let mut error = Self::custom(format!("missing setting `{name}`"));
        (error.0.missing, error.0.fault.detail) = (Some(name), Detail::MissingSetting);
        error
    }
}

/// Serde names Rust's types, which the author of a scene file need not know.
fn in_plain_words(expected: &str) -> String {
    match expected {
        "f32" | "f64" => "a number".into(),
        "u8" | "u16" | "u32" | "u64" | "usize" => format!("a whole number from 0 that fits in {expected}"),
        "i8" | "i16" | "i32" | "i64" | "isize" => format!("a whole number that fits in {expected}"),
        _ if expected.starts_with("struct ") => "a table".into(),
        _ => expected.replace("a sequence", "a list").replace("f32 values", "numbers").replace("f64 values", "numbers"),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a, 'r, 'f> {
    data: &'a Data,
    attempt: &'r Attempt<'a>,
    found: &'r RefCell<&'f mut Found>,
}

pub(super) type Read<T> = Result<T, ReadError>;

impl<'a> Reader<'a, '_, '_> {
    #[inline]
    fn inner(self, data: &'a Data) -> Self {
        Self { data: data.resolved(self.attempt.arguments), ..self }
    }

    /// Reads data that is no part of the tree, and adds what it names to the same list.
    pub(super) fn read_other<T>(self, data: &Data, read: impl FnOnce(Reader<'_, '_, '_>) -> T) -> T {
        read(Reader { data, attempt: &Attempt::default(), found: self.found })
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.data.kind {
            Kind::Float(value) if value.fract() == 0.0 && value.abs() < 1e15 => {
                visitor.visit_i64(value as i64).map_err(|error: ReadError| error.at(&self.data.origin))
            }
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }

    #[inline(always)]
    fn float<'de, V: Visitor<'de>>(self, visitor: V, fits: impl Fn(f64) -> bool) -> Read<V::Value> {
        match self.data.kind {
            Kind::Float(value) if fits(value) => {
                visitor.visit_f64(value).map_err(|error: ReadError| error.at(&self.data.origin))
            }
            _ => self.other_than_float(visitor),
        }
    }

    #[inline(never)]
    fn other_than_float<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.data.kind {
            Kind::Float(value) if value.is_finite() => self.refuse(format!("{value:e} is too large")),
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }

    #[cold]
    fn refuse<T>(self, message: impl fmt::Display) -> Read<T> {
        Err(<ReadError as de::Error>::custom(message).at(&self.data.origin))
    }

    #[inline]
    fn check_keys(self, known: &'static [&'static str]) -> Read<()> {
        match self.data.entries().iter().find(|entry| !known.contains(&&*entry.key) && !self.attempt.skips(entry)) {
            Some(entry) => {
                Err(<ReadError as de::Error>::unknown_field(&entry.key, known).at(&entry.origin).within(entry))
            }
            None => Ok(()),
        }
    }

    fn reference<T>(self, target: T, written: &str) -> Reference<T> {
        Reference { target, written: written.into(), origin: self.data.origin.clone(), address: self.data.address() }
    }

    fn object<'de, V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let (id, name) = match &self.data.kind {
            Kind::Text(name) => (ObjectId::named(name), &**name),
            // Only code, which has no origin, knows ids.
            Kind::Integer(id) if self.data.origin.is_none() => (ObjectId(*id as u64), ""),
            _ => return self.refuse("expected the name of an object"),
        };
        self.found.borrow_mut().objects.push(self.reference(id, name));
        visitor.visit_newtype_struct(id.0.into_deserializer())
    }

    fn file<'de, V: Visitor<'de>>(self, visitor: V, is_loaded: bool) -> Read<V::Value> {
        let Kind::Text(written) = &self.data.kind else { return self.refuse("expected the path of a file") };
        let source = self.data.origin.as_ref().map(|origin| &origin.source);
        if let Some(Err(why)) = source.is_none().then(|| crate::root::Root::check_setting(written, !is_loaded)) {
            return self.refuse(&why);
        }
        let path = source.and_then(|source| source.path.parent()).unwrap_or(Path::new("")).join(&**written);
        let path = AssetPath::new(match source {
            Some(source) if !is_loaded => source.locator.locate(path, None),
            _ => path,
        });
        let value = visitor.visit_newtype_struct(StrDeserializer::new(&path.to_string()));
        let mut found = self.found.borrow_mut();
        if let Some(paths) = &mut found.paths {
            paths.push(self.reference(path.clone(), written));
        }
        found.files.extend(is_loaded.then(|| self.reference(path, written)));
        value
    }
}

macro_rules! as_integer {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
            self.integer(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'_, '_, '_> {
    type Error = ReadError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        let value = match &self.data.kind {
            Kind::Nothing | Kind::Argument(_) => visitor.visit_unit(),
            Kind::Bool(value) => visitor.visit_bool(*value),
            Kind::Integer(value) if *value < 0 => visitor.visit_i64(*value as i64),
            Kind::Integer(value) => visitor.visit_u64(*value as u64),
            Kind::Float(value) if !value.is_finite() => self.refuse(format!("expected a finite number, found {value}")),
            Kind::Float(value) => visitor.visit_f64(*value),
            Kind::Text(value) => visitor.visit_str(value),
            Kind::Bytes(bytes) => visitor.visit_bytes(bytes),
            Kind::List(items) => {
                let mut list = SeqDeserializer::new(items.iter().map(|item| self.inner(item)));
                visitor.visit_seq(&mut list).and_then(|value| match list.end() {
                    Ok(()) => Ok(value),
                    Err(_) => self.refuse(format!("expected a shorter list, found {} items", items.len())),
                })
            }
            Kind::Table(entries) => visitor.visit_map(Entries { reader: self, entries }),
        };
        value.map_err(|error| error.at(&self.data.origin))
    }

    as_integer!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    as_integer!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    #[inline(always)]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.float(visitor, |value| (value as f32).is_finite())
    }

    #[inline(always)]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.float(visitor, f64::is_finite)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if self.data.is_nothing() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        match self.data.kind {
            Kind::Nothing | Kind::Table(_) => self.check_keys(&[]).and_then(|()| visitor.visit_unit()),
            // This is how a unit struct serialises.
            Kind::List(ref items) if items.is_empty() => visitor.visit_unit(),
            _ => self.refuse("expected `{}`"),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Read<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Read<V::Value> {
        match name {
            ObjectId::MARKER => self.object(visitor),
            AssetPath::MARKER => self.file(visitor, true),
            crate::Location::MARKER => self.file(visitor, false),
            _ => visitor.visit_newtype_struct(self).map_err(|error| error.at(&self.data.origin)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.data.kind {
            Kind::Nothing => visitor.visit_map(Entries { reader: self, entries: &[] }),
            Kind::List(_) => self.refuse("expected a table, found a list"),
            _ => self.check_keys(fields).and_then(|()| self.deserialize_any(visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        let value = match (&self.data.kind, self.data.entries()) {
            (Kind::Text(name), _) => visitor.visit_enum(StrDeserializer::new(name)),
            (_, entries @ [_]) => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(Entries { reader: self, entries }))
            }
            _ => self.refuse(format!("expected one of \"{}\"", known.join("\", \""))),
        };
        value.map_err(|error| error.at(&self.data.origin))
    }

    /// A struct with a flattened field asks for a map, and drops the keys that it does not know.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        if (&visitor as &dyn de::Expected).to_string().starts_with("struct ") {
            self.attempt.unchecked.borrow_mut().extend(self.data.entries());
        }
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool char str string bytes byte_buf seq tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, ReadError> for Reader<'_, '_, '_> {
    type Deserializer = Self;

    #[inline]
    fn into_deserializer(self) -> Self {
        self
    }
}

struct Entries<'a, 'r, 'f> {
    reader: Reader<'a, 'r, 'f>,
    entries: &'a [Entry],
}

impl<'de> de::MapAccess<'de> for Entries<'_, '_, '_> {
    type Error = ReadError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        while self.entries.first().is_some_and(|entry| self.reader.attempt.skips(entry)) {
            self.entries.split_off_first();
        }
        let key =
            |entry| seed.deserialize(Key(self.reader, entry)).map_err(|error| error.at(&entry.origin).within(entry));
        self.entries.first().map(key).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Read<V::Value> {
        let Some(entry) = self.entries.split_off_first() else { return self.reader.refuse("a value has no key") };
        if self.reader.attempt.spoiled.is_some_and(|spoiled| std::ptr::eq(spoiled, &entry.value)) {
            return seed.deserialize(de::value::BytesDeserializer::new(b"\xFF"));
        }
        seed.deserialize(self.reader.inner(&entry.value)).map_err(|mut error| {
            error.0.key.get_or_insert_with(|| entry.key.to_string());
            error.at(&entry.value.origin).within(entry)
        })
    }
}
