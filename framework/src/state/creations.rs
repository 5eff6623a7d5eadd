//! The objects that a task creates, and its other changes to what exists.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batch::Reusable;
use super::links::Part;
use super::slots::Slot;
use super::{AnyValue, SystemIndex, TypeIndex};
use crate::ObjectId;
use crate::codec::Bytes;
use crate::data::{Arguments, Data};
use crate::error::Result;

/// An object's place among those that one task creates.
pub type Ordinal = u32;

/// An object's definition, checked and with its prefab folded in. Many objects may share one. If it has
/// [arguments](Arguments), each of them brings its own.
#[derive(Default)]
pub struct Template {
    /// What it was compiled from, for saves and recordings. Authored objects need none.
    pub definition: Data,
    pub name: Option<Arc<str>>,
    /// Each extending system's settings.
    pub parts: Vec<(SystemIndex, Data)>,
    pub values: Vec<(TypeIndex, Box<AnyValue>)>,
    pub links: Vec<(SystemIndex, ObjectId)>,
    /// For each argument, the prefab's table that it is laid over, if there is one.
    pub inherited: Vec<Option<Data>>,
    /// Only for an object that was stowed: what each extending system had, and its links to one system's
    /// extension of a subject.
    pub returning: Vec<(SystemIndex, Returning)>,
    pub links_to_extensions: Vec<(SystemIndex, ObjectId, SystemIndex)>,
    /// Whether its `parts` change some keys of extensions that are there, and make none.
    pub is_amendment: bool,
}

/// What a system had for an object that was stowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Returning {
    /// Its `System::Object`, or `None` for what the settings make.
    pub object: Option<Bytes>,
    /// What its `stow` kept, and whether that is a change in itself.
    pub state: Option<Bytes>,
    pub is_news: bool,
    /// Whether the system had yet to be told of the object.
    pub is_new: bool,
}

impl Template {
    #[inline]
    pub fn part(&self, system: SystemIndex) -> Option<&Data> {
        self.parts.iter().find(|(of, _)| *of == system).map(|(_, settings)| settings)
    }

    #[inline]
    pub fn returning(&self, system: SystemIndex) -> Option<&Returning> {
        self.returning.iter().find(|(of, _)| *of == system).map(|(_, returning)| returning)
    }

    /// The subjects that it gives one system links to.
    pub fn links_of(&self, system: SystemIndex) -> impl Iterator<Item = (ObjectId, Part)> {
        let whole = self.links.iter().map(|&(of, subject)| (of, subject, None));
        let confined = self.links_to_extensions.iter().map(|&(of, subject, part)| (of, subject, Some(part)));
        whole.chain(confined).filter(move |(of, ..)| *of == system).map(|(_, subject, part)| (subject, part))
    }

    /// The definition of an object that was made from it with these arguments.
    pub fn definition_with(&self, encoded: &[u8]) -> Result<Data> {
        Ok(self.definition.filled(Arguments::default().decode(encoded, &[])?))
    }
}

/// A change to what exists, other than a removal.
#[derive(Clone)]
pub enum Command {
    /// Objects that were created one after the other from the same template, or with nothing.
    Create(Option<Arc<Template>>, Range<Ordinal>),
    Extend(ObjectId, Arc<Template>),
    Unextend(ObjectId, SystemIndex),
    /// From the poster's extension of an object to a subject, or to one extension of it.
    Link(ObjectId, ObjectId, Part),
    Unlink(ObjectId, ObjectId),
    /// A link of a system that follows from a new object's arguments.
    Refer(SystemIndex, ObjectId, ObjectId),
}

#[derive(Clone, Default)]
pub struct Creations {
    pub ids: Vec<ObjectId>,
    /// Rising. They are given out as the task lands.
    pub slots: Vec<Slot>,
    pub names: Vec<(Ordinal, Arc<str>)>,
    /// The arguments of all objects, and where those of each end. The last objects may have no entry.
    arguments: Vec<u8>,
    argument_ends: Vec<usize>,
}

impl Creations {
    #[inline]
    pub fn push(&mut self, id: ObjectId, arguments: &[u8]) -> Ordinal {
        if !arguments.is_empty() {
            self.argument_ends.resize(self.ids.len(), self.arguments.len());
            self.arguments.extend_from_slice(arguments);
            self.argument_ends.push(self.arguments.len());
        }
        self.ids.push(id);
        self.ids.len() as Ordinal - 1
    }

    #[inline]
    pub fn arguments(&self, ordinal: Ordinal) -> &[u8] {
        let Some(&end) = self.argument_ends.get(ordinal as usize) else { return &[] };
        &self.arguments[ordinal.checked_sub(1).map_or(0, |before| self.argument_ends[before as usize])..end]
    }

    /// Moves all of `other` to the end of this.
    pub fn absorb(&mut self, other: &mut Self) {
        let (first, offset) = (self.ids.len(), self.arguments.len());
        if !other.argument_ends.is_empty() {
            self.argument_ends.resize(first, offset);
            self.argument_ends.extend(other.argument_ends.drain(..).map(|end| offset + end));
            self.arguments.append(&mut other.arguments);
        }
        self.names.extend(other.names.drain(..).map(|(ordinal, name)| (first as Ordinal + ordinal, name)));
        self.ids.append(&mut other.ids);
    }
}

impl Reusable for Creations {
    fn clear(&mut self) {
        self.ids.clear();
        self.names.clear();
        self.arguments.clear();
        self.argument_ends.clear();
    }
}
