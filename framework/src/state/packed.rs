//! An outbox as it is stored in saves and recordings, with names and ids in place of indices and slots.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Command, Directory, Kind, Orders, Outbox, Template, TypeIndex, Types};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::request::{Edit, Request};
use crate::root::Root;
use crate::tasks::TaskManager;
use crate::{IdMap, ObjectId, codec};

/// What gives indices and stored definitions their meaning in a scene.
pub trait Schema {
    fn types(&self) -> &Types;
    fn root(&self) -> &Root;
    /// The systems' names, by index.
    fn names(&self) -> &[&'static str];
    fn instantiate(&self, definition: &Data) -> Result<Arc<Template>>;
}

#[derive(Clone, Serialize, Deserialize)]
enum StoredCommand {
    Create(ObjectId, Option<Data>),
    Remove(ObjectId),
    Extend(ObjectId, Data),
    Unextend(ObjectId, String),
    Link(ObjectId, ObjectId, Option<String>),
    Unlink(ObjectId, ObjectId),
    Snap(ObjectId),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Packed {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<(String, codec::Bytes)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<StoredCommand>,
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

    /// The objects that it creates.
    pub fn created(&self) -> impl Iterator<Item = ObjectId> {
        self.commands.iter().filter_map(|command| match command {
            StoredCommand::Create(id, _) => Some(*id),
            _ => None,
        })
    }

    /// Keeps the last creation of each object that `is_new`, and no other.
    pub fn retain_creations(&mut self, is_new: impl Fn(ObjectId) -> bool) {
        let mut left = IdMap::<usize>::default();
        self.created().for_each(|id| *left.entry(id).or_default() += 1);
        self.commands.retain(|command| {
            let StoredCommand::Create(id, _) = *command else { return true };
            let left = left.entry(id).and_modify(|left| *left -= 1).or_default();
            *left == 0 && is_new(id)
        });
    }

    /// Calls `visit` with each object that it does anything to, or links another to.
    pub fn each_addressee(&self, schema: &dyn Schema, visit: &mut dyn FnMut(ObjectId)) {
        use StoredCommand::*;
        for command in &self.commands {
            match *command {
                Create(id, _) | Remove(id) | Extend(id, _) | Unextend(id, _) | Snap(id) => visit(id),
                Link(owner, subject, _) | Unlink(owner, subject) => [owner, subject].into_iter().for_each(&mut *visit),
            }
            if let Create(_, Some(definition)) | Extend(_, definition) = command
                && let Ok(template) = schema.instantiate(definition)
            {
                template.links.iter().for_each(|(_, subject)| visit(*subject));
            }
        }
        for (_, bytes) in &self.changes {
            let items: Vec<(ObjectId, IgnoredAny)> = codec::decode(bytes).unwrap_or_default();
            items.into_iter().for_each(|(id, _)| visit(id));
        }
    }

    /// Keeps only what is done to these objects.
    pub fn retain_about(&mut self, objects: &IdMap<()>) -> Result<()> {
        use StoredCommand::*;
        self.edits.clear();
        self.commands.retain(|command| match command {
            Create(id, _) | Remove(id) | Extend(id, _) | Unextend(id, _) | Snap(id) => objects.contains_key(id),
            Link(owner, subject, _) | Unlink(owner, subject) => {
                [owner, subject].iter().any(|id| objects.contains_key(id))
            }
        });
        // Posts and events alike are lists of an id and something else.
        for (name, bytes) in std::mem::take(&mut self.changes) {
            let rmpv::Value::Array(mut items) = rmpv::decode::read_value(&mut &bytes[..])? else { continue };
            items.retain(|item| item[0].as_u64().is_some_and(|id| objects.contains_key(&ObjectId(id))));
            if !items.is_empty() {
                let mut bytes = Vec::new();
                rmpv::encode::write_value(&mut bytes, &items.into())?;
                self.changes.push((name, bytes.into()));
            }
        }
        Ok(())
    }

    /// Takes out each event and post of the types that are wanted, as its type's name and kind, its object and its encoding.
    /// Posts that clear a value are dropped.
    pub fn take_items(
        &mut self,
        types: &Types,
        is_wanted: fn(Kind) -> bool,
    ) -> Result<Vec<(String, Kind, ObjectId, codec::Bytes)>> {
        let kind_of = |name: &str| types.named(name).map(|(_, kind)| kind).filter(|kind| is_wanted(*kind));
        let mut taken = Vec::new();
        for (name, bytes) in self.changes.extract_if(.., |(name, _)| kind_of(name).is_some()) {
            let (Some(kind), rmpv::Value::Array(items)) = (kind_of(&name), rmpv::decode::read_value(&mut &bytes[..])?)
            else {
                continue;
            };
            for item in &items {
                let content = match kind {
                    Kind::Value(_) => item[1].as_array().and_then(|post| post.first()),
                    _ => Some(&item[1]),
                };
                if let Some((id, content)) = item[0].as_u64().zip(content) {
                    let mut bytes = Vec::new();
                    rmpv::encode::write_value(&mut bytes, content)?;
                    taken.push((name.clone(), kind, ObjectId(id), bytes.into()));
                }
            }
        }
        Ok(taken)
    }

    pub fn add_event(&mut self, name: &str, to: ObjectId, event: &[u8]) -> Result<()> {
        let mut bytes = Vec::new();
        rmp::encode::write_array_len(&mut bytes, 1)?;
        rmp::encode::write_array_len(&mut bytes, 2)?;
        rmp::encode::write_uint(&mut bytes, to.0)?;
        bytes.extend_from_slice(event);
        self.changes.push((name.into(), bytes.into()));
        Ok(())
    }

    /// A post is stored as an event is, in a list of its own that tells it from a clearing.
    pub fn add_post(&mut self, name: &str, on: ObjectId, value: &[u8]) -> Result<()> {
        self.add_event(name, on, &[&[rmp::Marker::FixArray(1).to_u8()], value].concat())
    }

    /// The names of its types and settings, and `objects` if it makes or changes any.
    pub fn contents(&self) -> impl Iterator<Item = &str> {
        let names = self.changes.iter().map(|(name, _)| &**name).chain(self.edits.iter().map(|edit| &*edit.name));
        names.chain((!self.commands.is_empty()).then_some(super::OBJECTS))
    }

    /// Drops what another machine has no say in: requests, and edits of any systems but those that run by the clock.
    pub fn drop_local_orders(&mut self, is_clock_system: &dyn Fn(&str) -> bool) {
        self.requests.clear();
        self.edits.retain(|edit| edit.name.split_once('.').is_none_or(|(system, _)| is_clock_system(system)));
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.commands.is_empty() && self.edits.is_empty() && self.requests.is_empty()
    }
}

impl Orders {
    fn pack_commands(&self, names: &[&str]) -> Result<Vec<StoredCommand>> {
        let (mut stored, created) = (Vec::new(), &self.creations.open);
        for command in &self.commands {
            match command {
                Command::Create(template, run) => {
                    for ordinal in run.clone() {
                        let definition = template.as_ref().map(|from| from.definition_with(created.arguments(ordinal)));
                        stored.push(StoredCommand::Create(created.ids[ordinal as usize], definition.transpose()?));
                    }
                }
                Command::Extend(id, template) => stored.push(StoredCommand::Extend(*id, template.definition.clone())),
                Command::Unextend(id, system) => stored.push(StoredCommand::Unextend(*id, names[*system].into())),
                Command::Link(owner, subject, part) => {
                    stored.push(StoredCommand::Link(*owner, *subject, part.map(|system| names[system].into())));
                }
                Command::Unlink(owner, subject) => stored.push(StoredCommand::Unlink(*owner, *subject)),
                // The definition says it.
                Command::Refer(..) => {}
            }
        }
        let removals = self.removals.sealed.iter().flat_map(|batch| &batch.items);
        stored.extend(removals.map(|(id, ())| StoredCommand::Remove(*id)));
        stored.extend(self.snaps.iter().copied().map(StoredCommand::Snap));
        Ok(stored)
    }
}

impl Outbox {
    /// Everything in it but its services, for a save.
    pub fn pack(&self, schema: &dyn Schema, directory: &Directory) -> Result<Packed> {
        let mut packed = self.pack_changes(schema, directory, |_| true, &[])?;
        if let Some(orders) = &self.orders {
            (packed.edits, packed.requests) = (orders.edits.clone(), orders.requests.clone());
        }
        Ok(packed)
    }

    /// Takes out what must pass through the journal, from an outbox of a frame system or the host.
    /// `is_simulated` says which change types the simulation takes, and `is_for_frames` which edits it
    /// does not. Events stay as well, for frame systems.
    pub fn take_for_journal(
        &mut self,
        schema: &dyn Schema,
        directory: &Directory,
        is_simulated: impl Fn(TypeIndex) -> bool,
        is_for_frames: impl Fn(&Edit) -> bool,
    ) -> Result<Packed> {
        let unjournaled = self.orders.as_ref().map_or(&[][..], |orders| &orders.unjournaled);
        let mut packed = self.pack_changes(schema, directory, &is_simulated, unjournaled)?;
        for (index, posts) in self.posts.iter_mut() {
            if is_simulated(index) { posts.clear(None) } else { posts.clear_unplaced() }
        }
        if let Some(orders) = &mut self.orders {
            orders.clear_objects();
            packed.edits.extend(orders.edits.extract_if(.., |edit| !is_for_frames(edit)));
        }
        Ok(packed)
    }

    /// Of the types that are not to be taken whole, only posts to objects that do not exist yet are packed.
    fn pack_changes(
        &self,
        schema: &dyn Schema,
        directory: &Directory,
        takes_all: impl Fn(TypeIndex) -> bool,
        left_out: &[(TypeIndex, usize)],
    ) -> Result<Packed> {
        let (mut packed, types) = (Packed::default(), schema.types());
        let created = self.orders.as_ref().map_or(&[][..], |orders| &orders.creations.open.ids);
        let posts = self.posts.iter().map(|(index, posts)| (index, posts.pack(created, directory, !takes_all(index))));
        let sent = self
            .sent()
            .filter(|(index, _)| takes_all(*index))
            .map(|(index, sent)| (index, sent.pack(&|at| left_out.contains(&(index, at)))));
        schema.root().enter(|| {
            posts.chain(sent).try_for_each(|(index, bytes)| {
                let name = types[index].name;
                let bytes = bytes.map_err(|error| error.context(format!("cannot store a `{name}`")))?;
                packed.changes.extend(bytes.map(|bytes| (name.into(), bytes)));
                Ok::<_, Error>(())
            })
        })?;
        if let Some(orders) = &self.orders {
            packed.commands = orders.pack_commands(schema.names())?;
        }
        Ok(packed)
    }

    /// Fills an empty outbox, and seals it. Changes of a type that nothing in the scene uses are left out.
    pub fn unpack(
        &mut self,
        packed: &Packed,
        schema: &dyn Schema,
        directory: &Directory,
        tasks: &TaskManager,
    ) -> Result<()> {
        self.touched = true;
        for (name, bytes) in &packed.changes {
            let unpacked = schema.root().enter(|| match schema.types().named(name) {
                Some((index, Kind::Value(kind))) => self.posts.get_or(index, kind.new_posts).unpack(bytes, directory),
                Some((index, Kind::Event(kind))) => self.events.get_or(index, kind.new_sent).unpack(bytes),
                _ => Ok(()),
            });
            unpacked.map_err(|error| error.context(format!("cannot read a stored `{name}`")))?;
        }
        let system = |name: &String| schema.names().iter().position(|known| known == name);
        for command in &packed.commands {
            match *command {
                StoredCommand::Create(id, ref definition) => {
                    let template = definition.as_ref().map(|definition| schema.instantiate(definition)).transpose()?;
                    self.create(id, template.as_ref(), schema.types());
                }
                StoredCommand::Remove(id) => self.orders().removals.open.items.push((id, ())),
                StoredCommand::Extend(id, ref definition) => {
                    self.orders().commands.push(Command::Extend(id, schema.instantiate(definition)?));
                }
                StoredCommand::Unextend(id, ref by) => {
                    self.orders().commands.extend(system(by).map(|by| Command::Unextend(id, by)))
                }
                StoredCommand::Link(owner, subject, ref part) => {
                    self.orders().commands.push(Command::Link(owner, subject, part.as_ref().and_then(system)));
                }
                StoredCommand::Unlink(owner, subject) => self.orders().commands.push(Command::Unlink(owner, subject)),
                StoredCommand::Snap(id) => self.orders().snaps.push(id),
            }
        }
        self.orders().edits.extend_from_slice(&packed.edits);
        // What is stored may come from anyone, so it does not get to choose a file to be written.
        let requests = packed.requests.iter().filter(|request| !matches!(request, Request::Save(_)));
        self.orders().requests.extend(requests.cloned());
        self.seal(directory, tasks);
        Ok(())
    }
}
