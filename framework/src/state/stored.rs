//! The state manager's part of a save.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::batch::NO_SLOT;
use super::slots::{Slot, SlotSet};
use super::{Kind, MAX_OBJECTS, Notice, Observer, SCENE_SLOT, Schema, StateManager, SystemIndex, UniversalScene};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::{ObjectId, codec};

/// Slots are saved too, since they decide the order of every loop.
#[derive(Serialize, Deserialize)]
pub struct SavedState {
    objects: Vec<(Slot, ObjectId, Option<Arc<str>>)>,
    values: Vec<(String, codec::Bytes)>,
    observers: Vec<(String, SavedObserver)>,
}

impl SavedState {
    pub fn objects(&self) -> impl Iterator<Item = (Slot, ObjectId, Option<&str>)> {
        self.objects.iter().map(|(slot, id, name)| (*slot, *id, name.as_deref()))
    }

    /// Drops the events that frame systems and the host have yet to read.
    pub fn drop_local_events(&mut self, is_clock_system: &dyn Fn(&str) -> bool) {
        let local = self.observers.iter_mut().filter(|(name, _)| !is_clock_system(name));
        local.for_each(|(_, observer)| observer.events.clear());
    }

    /// Each type's name, and the list of its slots and values.
    pub fn values(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.values.iter().map(|(name, bytes)| (&**name, &bytes[..]))
    }
}

#[derive(Serialize, Deserialize)]
struct SavedObserver {
    extends: SlotSet,
    links: Vec<(ObjectId, ObjectId, Option<String>)>,
    notices: Vec<SavedNotice>,
    changed: Vec<(String, SlotSet)>,
    events: Vec<(String, codec::Bytes)>,
}

#[derive(Serialize, Deserialize)]
enum SavedNotice {
    Added(ObjectId, Slot, Data),
    Removed(ObjectId, Slot),
    LinkLost(ObjectId, ObjectId),
}

/// The whole shared state of a scene.
pub struct SharedState<'a> {
    pub scene: &'a mut UniversalScene,
    /// That of the simulated values, and that of the view values.
    pub managers: [&'a mut StateManager; 2],
    pub observers: Vec<&'a mut Observer>,
    pub schema: &'a dyn Schema,
}

impl SharedState<'_> {
    pub fn save(&self) -> Result<SavedState> {
        let directory = &self.scene.directory;
        let objects = directory.live().iter().filter(|&slot| slot != SCENE_SLOT);
        let columns = self.managers.iter().flat_map(|manager| manager.columns.iter());
        let values = columns.filter(|(_, column)| !column.slots().is_empty()).map(|(index, column)| {
            let name = self.schema.types()[index].name;
            Ok((name.into(), column.save().map_err(|error| error.context(format!("cannot save the value `{name}`")))?))
        });
        let observers = self.observers.iter().filter(|observer| observer.is_active);
        Ok(SavedState {
            objects: objects.map(|slot| (slot, directory.id(slot), directory.name(slot).cloned())).collect(),
            values: values.collect::<Result<_>>()?,
            observers: observers
                .map(|observer| Ok((observer.access.name.into(), self.save_observer(observer)?)))
                .collect::<Result<_>>()?,
        })
    }

    fn save_observer(&self, observer: &Observer) -> Result<SavedObserver> {
        let type_name = |index| String::from(self.schema.types()[index].name);
        let system_name = |system: SystemIndex| String::from(self.schema.names()[system]);
        let (inbox, own, mut notices) = (&observer.inbox, &self.scene.extensions[observer.system], Vec::new());
        for notice in &inbox.notices {
            match notice {
                Notice::Created(template, creations, run) => {
                    for ordinal in run.clone() {
                        let (id, slot) = (creations.ids[ordinal as usize], creations.slots[ordinal as usize]);
                        notices.push(SavedNotice::Added(
                            id,
                            slot,
                            template.definition_with(creations.arguments(ordinal))?,
                        ));
                    }
                }
                Notice::Extended(id, slot, template) => {
                    notices.push(SavedNotice::Added(*id, *slot, template.definition.clone()))
                }
                Notice::Unextended(id, slot) => notices.push(SavedNotice::Removed(*id, *slot)),
                Notice::Removed(batch, _) => {
                    let objects = batch.addresses().filter(|(_, slot)| *slot != NO_SLOT);
                    notices.extend(objects.map(|(id, slot)| SavedNotice::Removed(id, slot)));
                }
                Notice::LinkLost { owner, subject } => notices.push(SavedNotice::LinkLost(*owner, *subject)),
            }
        }
        Ok(SavedObserver {
            extends: own.slots.clone(),
            links: own.links.iter().map(|(owner, subject, part)| (owner, subject, part.map(system_name))).collect(),
            notices,
            changed: inbox.changed.iter().map(|(index, slots)| (type_name(index), slots.clone())).collect(),
            events: inbox
                .events
                .iter()
                .map(|(index, events)| {
                    let name = type_name(index);
                    let events =
                        events.pack().map_err(|error| error.context(format!("cannot save the event `{name}`")));
                    Ok((name, events?))
                })
                .collect::<Result<_>>()?,
        })
    }

    /// Fills a state that is still empty.
    pub fn restore(&mut self, saved: &SavedState) -> Result<()> {
        let directory = &mut self.scene.directory;
        for (slot, id, name) in &saved.objects {
            if *slot as usize > MAX_OBJECTS || directory.live().contains(*slot) || !directory.insert_at(*slot, *id) {
                return Err(Error::new(format!("object {id} has no place of its own")));
            }
            name.clone().and_then(|name| directory.set_name(*slot, name));
        }
        for (name, bytes) in &saved.values {
            let index = self.schema.types().named(name).map(|(index, _)| index);
            match self.managers.iter_mut().find_map(|manager| manager.columns.get_mut(index?)) {
                Some(column) => column
                    .restore(bytes, directory)
                    .map_err(|error| error.context(format!("cannot read the value `{name}`")))?,
                None => self.managers[0]
                    .warnings
                    .warn(format!("the save holds the value `{name}`, which nothing in this run uses")),
            }
        }
        for (name, saved) in &saved.observers {
            if let Some(observer) =
                self.observers.iter_mut().find(|observer| observer.access.name == name && observer.is_active)
            {
                saved.restore(observer, self.scene, self.schema)?;
            }
        }
        // A frame system starts afresh, so to it every value is news.
        for observer in self.observers.iter_mut().filter(|observer| observer.access.is_frame_system) {
            for (index, column) in self.managers.iter().flat_map(|manager| manager.columns.iter()) {
                observer.hear(index, column.slots(), None, self.scene);
            }
        }
        Ok(())
    }
}

impl SavedObserver {
    fn restore(&self, observer: &mut Observer, scene: &mut UniversalScene, schema: &dyn Schema) -> Result<()> {
        let (directory, own, inbox) = (&scene.directory, &mut scene.extensions[observer.system], &mut observer.inbox);
        let live = |page| directory.live().word(page);
        own.slots.add_masked(&self.extends, live);
        own.slots.remove(SCENE_SLOT);
        for (owner, subject, part) in &self.links {
            let part = part.as_ref().and_then(|name| schema.names().iter().position(|known| known == name));
            if let (Some(owner_slot), Some(subject_slot)) = (directory.slot(*owner), directory.slot(*subject)) {
                own.links.add((*owner, owner_slot), (*subject, subject_slot), part);
            }
        }
        own.links.forget_ended(directory);
        for notice in &self.notices {
            inbox.notify(match *notice {
                SavedNotice::Added(id, slot, _) if slot as usize > MAX_OBJECTS => {
                    return Err(Error::new(format!("object {id} has no place of its own")));
                }
                SavedNotice::Added(id, slot, ref definition) => {
                    Notice::Extended(id, slot, schema.instantiate(definition)?)
                }
                SavedNotice::Removed(id, slot) => Notice::Unextended(id, slot),
                SavedNotice::LinkLost(owner, subject) => Notice::LinkLost { owner, subject },
            });
        }
        for (name, slots) in &self.changed {
            if let Some((index, _)) = schema.types().named(name) {
                inbox.changed_mut(index).add_masked(slots, live);
            }
        }
        for (name, bytes) in &self.events {
            if let Some((index, Kind::Event(kind))) = schema.types().named(name) {
                inbox.touched = true;
                inbox.events.get_or(index, kind.new_received).unpack(bytes)?;
            }
        }
        Ok(())
    }
}
