//! What a task has queued, until it lands.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::events::{AnyEvents, Events};
use super::types::AnyValue;
use super::values::{AnyLanePosts, AnyPosts, LanePosts, Posts};
use super::{ByType, Directory, Event, Kind, SystemIndex, TypeIndex, Types, Value, cast_mut};
use crate::data::Data;
use crate::environment::{Edit, Request};
use crate::error::{Error, Result};
use crate::{ObjectId, codec};

/// An object's definition, checked and with its prefab folded in. Many objects may share one.
#[derive(Default)]
pub struct Template {
    /// What it was compiled from, for saves and recordings. Authored objects need none.
    pub definition: Data,
    pub name: Option<Arc<str>>,
    /// Each extending system's settings.
    pub parts: Vec<(SystemIndex, Data)>,
    pub values: Vec<(TypeIndex, Box<AnyValue>)>,
    pub links: Vec<(SystemIndex, ObjectId)>,
}

/// A change to what exists. `T` and `S` are a template and a system, live or as they are stored.
#[derive(Clone, Serialize, Deserialize)]
pub enum Command<T = Arc<Template>, S = SystemIndex> {
    Create(ObjectId, Option<T>),
    Remove(ObjectId),
    Extend(ObjectId, T),
    Unextend(ObjectId, S),
    /// From the poster's extension of an object to a subject, or to one extension of it.
    Link(ObjectId, ObjectId, Option<S>),
    Unlink(ObjectId, ObjectId),
    Snap(ObjectId),
}

impl<T, S> Command<T, S> {
    fn convert<T2, S2>(
        &self,
        template: impl Fn(&T) -> Result<T2>,
        system: impl Fn(&S) -> Option<S2>,
    ) -> Result<Option<Command<T2, S2>>> {
        Ok(match self {
            Self::Create(id, from) => Some(Command::Create(*id, from.as_ref().map(template).transpose()?)),
            Self::Remove(id) => Some(Command::Remove(*id)),
            Self::Extend(id, from) => Some(Command::Extend(*id, template(from)?)),
            Self::Unextend(id, by) => system(by).map(|by| Command::Unextend(*id, by)),
            Self::Link(id, subject, by) => Some(Command::Link(*id, *subject, by.as_ref().and_then(system))),
            Self::Unlink(id, subject) => Some(Command::Unlink(*id, *subject)),
            Self::Snap(id) => Some(Command::Snap(*id)),
        })
    }
}

/// The changes that have no type of their own, in the order they were made.
#[derive(Default)]
pub struct Orders {
    pub commands: Vec<Command>,
    pub edits: Vec<Edit>,
    pub requests: Vec<Request>,
    pub services: Vec<(TypeIndex, Arc<AnyValue>)>,
    /// Messages about posts that were refused.
    pub refusals: Vec<String>,
}

impl Orders {
    fn move_to(&mut self, other: &mut Orders) {
        other.commands.append(&mut self.commands);
        other.edits.append(&mut self.edits);
        other.requests.append(&mut self.requests);
        other.services.append(&mut self.services);
        other.refusals.append(&mut self.refusals);
    }
}

#[derive(Default)]
pub struct Outbox {
    pub source: SystemIndex,
    /// Whether anything may be in it. An untouched outbox costs distribution nothing.
    pub touched: bool,
    pub posts: ByType<dyn AnyPosts>,
    pub events: ByType<dyn AnyEvents>,
    pub orders: Orders,
}

/// An outbox as it is stored, with names and ids in place of indices and slots.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Packed {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<(String, codec::Bytes)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<Command<Data, String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requests: Vec<Request>,
}

impl Packed {
    /// The stored posts or events of one type.
    pub fn of(&self, name: &str) -> impl Iterator<Item = &codec::Bytes> {
        self.changes.iter().filter(move |(known, _)| known == name).map(|(_, bytes)| bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.commands.is_empty() && self.edits.is_empty() && self.requests.is_empty()
    }
}

impl Outbox {
    pub fn new(source: SystemIndex) -> Self {
        Self { source, ..Self::default() }
    }

    #[inline(always)]
    pub fn posts_of<T: Value>(&mut self, index: TypeIndex) -> &mut Posts<T> {
        self.touched = true;
        cast_mut(self.posts.get_or(index, || Box::new(Posts::<T>::default())))
    }

    #[inline]
    pub fn events_of<E: Event>(&mut self, index: TypeIndex) -> &mut Events<E> {
        self.touched = true;
        cast_mut(self.events.get_or(index, || Box::new(Events::<E>::default())))
    }

    #[inline]
    pub fn orders(&mut self) -> &mut Orders {
        self.touched = true;
        &mut self.orders
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.touched) {
            self.posts.iter_mut().for_each(|(_, posts)| posts.clear());
            self.events.iter_mut().for_each(|(_, events)| events.clear());
            let Orders { commands, edits, requests, services, refusals } = &mut self.orders;
            commands.clear();
            edits.clear();
            requests.clear();
            services.clear();
            refusals.clear();
        }
    }

    /// Everything in it, for a save.
    pub fn pack(&self, types: &Types, directory: &Directory, names: &[&str]) -> Result<Packed> {
        if let Some((index, _)) = self.orders.services.first() {
            let message = format!("its snapshot of the service `{}` has not landed yet", types[*index].name);
            return Err(Error::new(message).help("give the system a `lag` of 0, or save on a clock when it has landed"));
        }
        let packed = self.pack_changes(types, directory, names, |_| true)?;
        Ok(Packed { edits: self.orders.edits.clone(), requests: self.orders.requests.clone(), ..packed })
    }

    /// Takes out what must pass through the journal, from an outbox of a frame system or the host.
    /// `simulated` says which change types the simulation takes. Events stay as well, for frame systems.
    pub fn take_for_journal(
        &mut self,
        types: &Types,
        directory: &Directory,
        names: &[&str],
        simulated: impl Fn(TypeIndex) -> bool,
    ) -> Result<Packed> {
        let packed = self.pack_changes(types, directory, names, &simulated)?;
        for (index, posts) in self.posts.iter_mut() {
            if simulated(index) { posts.clear() } else { posts.clear_unplaced() }
        }
        self.orders.commands.clear();
        Ok(Packed { edits: std::mem::take(&mut self.orders.edits), ..packed })
    }

    /// Of the types that are not `whole`, only posts to objects that do not exist yet are packed.
    pub fn pack_changes(
        &self,
        types: &Types,
        directory: &Directory,
        names: &[&str],
        whole: impl Fn(TypeIndex) -> bool,
    ) -> Result<Packed> {
        let mut packed = Packed::default();
        for (index, posts) in self.posts.iter() {
            packed.changes.extend(posts.pack(directory, !whole(index))?.map(|bytes| (types[index].name.into(), bytes)));
        }
        for (index, events) in self.events.iter().filter(|(index, events)| events.len() > 0 && whole(*index)) {
            packed.changes.push((types[index].name.into(), events.pack()?));
        }
        for command in &self.orders.commands {
            packed.commands.extend(
                command.convert(|template| Ok(template.definition.clone()), |&system| Some(names[system].into()))?,
            );
        }
        Ok(packed)
    }

    /// Changes of a type that nothing in the scene uses are left out.
    pub fn unpack(
        &mut self,
        packed: &Packed,
        types: &Types,
        directory: &Directory,
        names: &[&str],
        compile: impl Fn(&Data) -> Result<Arc<Template>>,
    ) -> Result<()> {
        self.touched = true;
        for (name, bytes) in &packed.changes {
            let unpacked = match types.named(name) {
                Some((index, Kind::Value(kind))) => self.posts.get_or(index, kind.new_posts).unpack(bytes, directory),
                Some((index, Kind::Event(new))) => self.events.get_or(index, new).unpack(bytes),
                _ => Ok(()),
            };
            unpacked.map_err(|error| error.context(format!("cannot read a stored `{name}`")))?;
        }
        for command in &packed.commands {
            self.orders
                .commands
                .extend(command.convert(&compile, |system| names.iter().position(|name| name == system))?);
        }
        self.orders.edits.extend_from_slice(&packed.edits);
        // What is stored may come from anyone, so it does not get to choose a file to be written.
        self.orders
            .requests
            .extend(packed.requests.iter().filter(|request| !matches!(request, Request::Save(_))).cloned());
        Ok(())
    }
}

/// The outbox of one piece of a parallel loop. Lanes are emptied into the system's outbox in the
/// order of their pieces, so the result does not depend on which thread ran which.
#[derive(Default)]
pub struct Lane {
    touched: bool,
    posts: ByType<dyn AnyLanePosts>,
    events: ByType<dyn AnyEvents>,
    orders: Option<Box<Orders>>,
}

impl Lane {
    #[inline(always)]
    pub fn posts_of<T: Value>(&mut self, index: TypeIndex) -> &mut LanePosts<T> {
        self.touched = true;
        cast_mut(self.posts.get_or(index, || Box::new(LanePosts::<T>::default())))
    }

    #[inline]
    pub fn events_of<E: Event>(&mut self, index: TypeIndex) -> &mut Events<E> {
        self.touched = true;
        cast_mut(self.events.get_or(index, || Box::new(Events::<E>::default())))
    }

    #[inline]
    pub fn orders(&mut self) -> &mut Orders {
        self.touched = true;
        self.orders.get_or_insert_default()
    }

    /// Called before the lane's piece walks `page`.
    pub fn prepare(&mut self, page: usize, outbox: &mut Outbox) {
        for (index, posts) in self.posts.iter_mut() {
            outbox.posts.get_mut(index).into_iter().for_each(|all| posts.borrow_page(page, all));
        }
    }

    /// `page` is the one that the lane's piece walked.
    pub fn move_to(&mut self, page: usize, outbox: &mut Outbox) {
        if !std::mem::take(&mut self.touched) {
            return;
        }
        outbox.touched = true;
        for (index, posts) in self.posts.iter_mut().filter(|(_, posts)| !posts.is_empty()) {
            let all = outbox.posts.get_or(index, || posts.new_posts());
            posts.move_to(page, all);
        }
        for (index, events) in self.events.iter_mut().filter(|(_, events)| events.len() > 0) {
            let all = outbox.events.get_or(index, || events.new_empty());
            events.move_to(all);
        }
        if let Some(orders) = &mut self.orders {
            orders.move_to(&mut outbox.orders);
        }
    }
}
