//! Settings before they have a type: a tree that remembers where in which file each part stands.
//!
//! Scene files, scenes built in code, the command line and edits at run time all become [`Data`],
//! so there is one path from any of them to a system's typed settings, with one set of checks.

mod arguments;
mod key;
mod read;
mod survey;
mod toml;
mod write;

use std::collections::HashMap;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::error::Origin;
use crate::root;
pub(crate) use arguments::{Arguments, Encoded, encode as encode_argument, split as split_arguments};
pub(crate) use read::{Found, Reference};

#[derive(Clone, Debug, Default)]
pub(crate) struct Data {
    pub kind: Kind,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Nothing,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(SmolStr),
    /// Only code can give these.
    Bytes(Box<[u8]>),
    List(Vec<Data>),
    Table(Vec<Entry>),
    /// Stands for one of an object's [`Arguments`].
    Argument(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: SmolStr,
    pub origin: Option<Origin>,
    pub value: Data,
}

/// Where the two stand in their files does not count.
impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.value) == (&other.key, &other.value)
    }
}

impl From<Kind> for Data {
    fn from(kind: Kind) -> Self {
        Self { kind, origin: None }
    }
}

impl Data {
    pub fn table() -> Self {
        Kind::Table(Vec::new()).into()
    }

    pub fn text(text: impl Into<SmolStr>) -> Self {
        Kind::Text(text.into()).into()
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self.kind, Kind::Nothing)
    }

    /// Whether it is fit to be shown. Raw bytes may be many, and tell a reader nothing.
    pub fn is_readable(&self) -> bool {
        match &self.kind {
            Kind::Bytes(_) => false,
            Kind::List(items) => items.iter().all(Self::is_readable),
            _ => self.entries().iter().all(|entry| entry.value.is_readable()),
        }
    }

    /// A table's entries. Anything else has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.kind {
            Kind::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn into_entries(self) -> Vec<Entry> {
        match self.kind {
            Kind::Table(entries) => entries,
            _ => Vec::new(),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().map(|entry| &*entry.key)
    }

    pub fn get(&self, key: &str) -> Option<&Data> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    /// The value at a dotted path.
    pub fn at(&self, path: &str) -> Option<&Data> {
        path.split('.').try_fold(self, Data::get)
    }

    /// What a [`Reference`] knows it by, as long as it stays where it is.
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub fn take(&mut self, key: &str) -> Option<Data> {
        let Kind::Table(entries) = &mut self.kind else { return None };
        let at = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(at).value)
    }

    /// The value under `key`, after making this a table that has the key.
    pub fn slot(&mut self, key: &str) -> &mut Data {
        match self.entries().iter().position(|entry| entry.key == key) {
            Some(at) => &mut self.entries_mut()[at].value,
            None => self.append(key),
        }
    }

    /// A new entry, even if it has the key. [Merging](Self::merge) it into a table makes one of them.
    pub fn append(&mut self, key: &str) -> &mut Data {
        &mut self.entries_mut().push_mut(Entry { key: key.into(), origin: None, value: Data::default() }).value
    }

    /// Makes this a table, if it is none.
    pub fn entries_mut(&mut self) -> &mut Vec<Entry> {
        if !matches!(self.kind, Kind::Table(_)) {
            self.kind = Kind::Table(Vec::new());
        }
        let Kind::Table(entries) = &mut self.kind else { unreachable!("it was just made a table") };
        entries
    }

    /// The value at a dotted path, after making the tables that lead to it.
    pub fn slot_at(&mut self, path: &str) -> &mut Data {
        path.split('.').fold(self, Data::slot)
    }

    pub fn take_at(&mut self, path: &str) -> Option<Data> {
        match path.split_once('.') {
            Some((key, rest)) => self.get(key).is_some().then(|| self.slot(key).take_at(rest)).flatten(),
            None => self.take(path),
        }
    }

    /// Lays `over` on top: tables merge key by key, and anything else replaces what was there.
    pub fn merge(&mut self, over: Data) {
        /// With more entries than this to lay, an index of the keys pays.
        const FEW: usize = 16;
        match (&mut self.kind, over.kind) {
            (Kind::Table(own), Kind::Table(entries)) => {
                self.origin = over.origin.or(self.origin.take());
                let keys = own.iter().map(|entry| entry.key.clone());
                let mut index = (entries.len() > FEW).then(|| keys.zip(0..).collect::<HashMap<_, _>>());
                for entry in entries {
                    let at = match &mut index {
                        Some(index) => *index.entry(entry.key.clone()).or_insert(own.len()),
                        None => own.iter().position(|known| known.key == entry.key).unwrap_or(own.len()),
                    };
                    match own.get_mut(at) {
                        Some(known) => {
                            known.origin = entry.origin;
                            known.value.merge(entry.value);
                        }
                        None => own.push(entry),
                    }
                }
            }
            (_, kind) => *self = Data { kind, origin: over.origin },
        }
    }

    /// Calls `visit` with the dotted path and the text of every value that is not a table.
    pub fn flatten(&self, path: &str, visit: &mut impl FnMut(String, String)) {
        match &self.kind {
            Kind::Table(entries) => {
                entries.iter().for_each(|entry| entry.value.flatten(&format!("{path}.{}", entry.key), visit))
            }
            _ => visit(path.into(), self.to_string()),
        }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.kind {
            Kind::Nothing | Kind::Argument(_) => serializer.serialize_unit(),
            Kind::Bool(value) => serializer.serialize_bool(*value),
            Kind::Integer(value) if *value < 0 => serializer.serialize_i64(*value as i64),
            Kind::Integer(value) => serializer.serialize_u64(*value as u64),
            Kind::Float(value) => serializer.serialize_f64(*value),
            Kind::Text(value) => root::serialize_text(value, serializer),
            Kind::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Kind::List(items) => serializer.collect_seq(items),
            Kind::Table(entries) => serializer.collect_map(entries.iter().map(|entry| (&entry.key, &entry.value))),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyKind).map(Data::from)
    }
}

struct AnyKind;

impl<'de> Visitor<'de> for AnyKind {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a setting")
    }

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::Nothing)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Kind, E> {
        Ok(Kind::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Kind, E> {
        Ok(Kind::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Kind, E> {
        Ok(Kind::Integer(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Kind, E> {
        Ok(Kind::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Kind, E> {
        Ok(Kind::Text(root::text_of(value).into()))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Kind, E> {
        Ok(Kind::Bytes(bytes.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Kind, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Kind::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Kind, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry::<Data, _>().transpose());
        entries
            .map(|entry| entry.map(|(key, value)| Entry { key: key.into_key(), origin: None, value }))
            .collect::<Result<_, _>>()
            .map(Kind::Table)
    }
}
