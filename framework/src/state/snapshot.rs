//! The state manager's part of a save.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::slots::{Slot, SlotSet};
use super::{Kind, Notice, Observer, SCENE_SLOT, State, Template};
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

impl State {
    pub fn save(&self) -> Result<SavedState> {
        let directory = &self.store.directory;
        let objects = directory.live().iter().filter(|&slot| slot != SCENE_SLOT);
        let values =
            self.store.columns.iter().filter(|(_, column)| !column.slots().is_empty()).map(|(index, column)| {
                let name = self.types[index].name;
                Ok((
                    name.into(),
                    column.save().map_err(|error| error.context(format!("cannot save the value `{name}`")))?,
                ))
            });
        let observers = self.observers.iter().filter(|observer| observer.active);
        Ok(SavedState {
            objects: objects.map(|slot| (slot, directory.id(slot), directory.name(slot).cloned())).collect(),
            values: values.collect::<Result<_>>()?,
            observers: observers
                .map(|observer| Ok((observer.access.name.into(), self.save_observer(observer)?)))
                .collect::<Result<_>>()?,
        })
    }

    fn save_observer(&self, observer: &Observer) -> Result<SavedObserver> {
        let type_name = |index| String::from(self.types[index].name);
        let system_name = |system: usize| String::from(self.observers[system].access.name);
        let notice = |notice: &Notice| match notice {
            Notice::Added(id, slot, template) => SavedNotice::Added(*id, *slot, template.definition.clone()),
            Notice::Removed(id, slot) => SavedNotice::Removed(*id, *slot),
            Notice::LinkLost { owner, subject } => SavedNotice::LinkLost(*owner, *subject),
        };
        let mail = &observer.mail;
        Ok(SavedObserver {
            extends: observer.extends.clone(),
            links: observer
                .links
                .iter()
                .map(|(owner, subject, part)| (owner, subject, part.map(system_name)))
                .collect(),
            notices: mail.notices.iter().map(notice).collect(),
            changed: mail.changed.iter().map(|(index, slots)| (type_name(index), slots.clone())).collect(),
            events: mail
                .events
                .iter()
                .map(|(index, events)| Ok((type_name(index), events.pack()?)))
                .collect::<Result<_>>()?,
        })
    }

    /// Fills a state that is still empty.
    pub fn restore(&mut self, saved: &SavedState, compile: impl Fn(&Data) -> Result<Arc<Template>>) -> Result<()> {
        let directory = &mut self.store.directory;
        for (slot, id, name) in &saved.objects {
            if *slot as usize > super::structure::MAX_OBJECTS
                || directory.live().contains(*slot)
                || !directory.insert_at(*slot, *id)
            {
                return Err(Error::new(format!("object {id} has no place of its own")));
            }
            name.clone().and_then(|name| directory.set_name(*slot, name));
        }
        for (name, bytes) in &saved.values {
            match self.types.named(name).and_then(|(index, _)| self.store.columns.get_mut(index)) {
                Some(column) => column
                    .restore(bytes, directory)
                    .map_err(|error| error.context(format!("cannot read the value `{name}`")))?,
                None => {
                    self.warnings.warn(format!("the save holds the value `{name}`, which nothing in this run uses"))
                }
            }
        }
        let names: Vec<&str> = self.observers.iter().map(|observer| observer.access.name).collect();
        let system = |name: &String| names.iter().position(|known| known == name);
        for (name, saved) in &saved.observers {
            let Some(observer) =
                system(name).map(|system| &mut self.observers[system]).filter(|observer| observer.active)
            else {
                continue;
            };
            let live = |slots: &SlotSet, into: &mut SlotSet| {
                slots.words().for_each(|(page, word)| into.add_word(page, word & directory.live().word(page)))
            };
            live(&saved.extends, &mut observer.extends);
            for (owner, subject, part) in &saved.links {
                if let Some(slot) = directory.slot(*subject) {
                    observer.links.add(*owner, *subject, part.as_ref().and_then(system), slot, directory);
                }
            }
            for notice in &saved.notices {
                observer.mail.notify(match *notice {
                    SavedNotice::Added(id, slot, ref definition) => Notice::Added(id, slot, compile(definition)?),
                    SavedNotice::Removed(id, slot) => Notice::Removed(id, slot),
                    SavedNotice::LinkLost(owner, subject) => Notice::LinkLost { owner, subject },
                });
            }
            for (name, slots) in &saved.changed {
                if let Some((index, _)) = self.types.named(name) {
                    live(slots, observer.mail.changed_mut(index));
                }
            }
            for (name, bytes) in &saved.events {
                if let Some((index, Kind::Event(new))) = self.types.named(name) {
                    observer.mail.touched = true;
                    observer.mail.events.get_or(index, new).unpack(bytes)?;
                }
            }
        }
        // A frame system starts afresh, so to it every value is news.
        for observer in self.observers.iter_mut().filter(|observer| observer.access.is_frame_system) {
            self.store.columns.iter().for_each(|(index, column)| observer.hear(index, column.slots(), None));
        }
        Ok(())
    }
}
