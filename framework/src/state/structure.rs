//! The part of distribution that changes what exists: objects, extensions and links.

use std::sync::Arc;

use super::hash::OBJECTS;
use super::links::Part;
use super::slots::{self, Slot};
use super::{Command, Lifecycle, Notice, Outbox, Phase, Reach, State, SystemIndex, Template};
use crate::ObjectId;
use crate::error::{Error, Result};

/// The most objects in a scene.
pub const MAX_OBJECTS: usize = 1 << 26;

/// A source that is no system, so that everyone hears of its values.
const NOBODY: SystemIndex = SystemIndex::MAX;

fn commands(landing: &[Outbox]) -> impl Iterator<Item = (SystemIndex, &Command)> {
    landing.iter().flat_map(|outbox| outbox.orders.commands.iter().map(|command| (outbox.source, command)))
}

impl State {
    /// Objects come first, so that one may link to another that is created later in the same clock.
    pub(super) fn create_and_extend(&mut self, landing: &[Outbox], phase: Phase) -> Result<()> {
        let mut only_bare = true;
        for outbox in landing.iter().filter(|outbox| !outbox.orders.commands.is_empty()) {
            self.note_posted(phase, OBJECTS, outbox.source, || None);
            let mut rest = &outbox.orders.commands[..];
            while let [command, ..] = rest {
                only_bare &= matches!(command, Command::Create(_, None) | Command::Remove(_));
                let done = match command {
                    Command::Create(..) => self.create(rest, outbox.source)?,
                    _ => 1,
                };
                rest = &rest[done..];
            }
        }
        commands(landing).take_while(|_| !only_bare).for_each(|(source, command)| self.note_gains(source, command));
        for (source, command) in commands(landing).take_while(|_| !only_bare) {
            match command {
                Command::Create(id, Some(template)) | Command::Extend(id, template) => self.extend(*id, template),
                Command::Unextend(id, system) => self.unextend(*id, *system),
                Command::Link(owner, subject, part) => self.link(source, *owner, *subject, *part),
                Command::Unlink(owner, subject) => {
                    self.observers[source].links.remove(*owner, *subject, &self.store.directory)
                }
                _ => {}
            }
        }
        self.send_lifecycle();
        Ok(())
    }

    /// Carries out the leading creations, as many as fit into one page. Returns how many those were.
    fn create(&mut self, commands: &[Command], source: SystemIndex) -> Result<usize> {
        let directory = &mut self.store.directory;
        let creations = commands.iter().map_while(|command| match command {
            Command::Create(id, template) => Some((*id, template.as_deref())),
            _ => None,
        });
        let room = MAX_OBJECTS - directory.object_count();
        let (page, word) = directory.insert_into_page(creations.clone().take(room).map(|(id, _)| id));
        if let (0, Some((id, _))) = (word, creations.clone().next()) {
            let why = if room > 0 {
                format!("the id {id} is taken")
            } else {
                format!("a scene holds at most {MAX_OBJECTS} objects")
            };
            return Err(Error::new(format!("`{}` cannot create an object: {why}", self.observers[source].access.name)));
        }
        self.created.add_word(page, word);
        for (bit, (id, template)) in slots::bits(word).zip(creations) {
            let slot = slots::join(page, bit);
            if let Some(loser) = template.and_then(|template| directory.set_name(slot, template.name.clone()?)) {
                self.scratch.clear();
                self.scratch.insert(loser);
                objects_changed(&mut self.observers, &mut self.hashes, &self.scratch);
            }
            if let Some((_, events)) = &mut self.lifecycle {
                events.0.push((id, Lifecycle::Created));
            }
        }
        Ok(word.count_ones() as usize)
    }

    /// Runs before any link or extension ends, so that one that ends and returns is no news.
    fn note_gains(&mut self, source: SystemIndex, command: &Command) {
        let mut gain =
            |system: SystemIndex, id| self.store.directory.slot(id).map(|slot| self.observers[system].gain(slot));
        match command {
            Command::Create(id, Some(template)) | Command::Extend(id, template) => {
                let parts = template.parts.iter().map(|(system, _)| (*system, *id));
                parts.chain(template.links.iter().copied()).for_each(|(system, id)| _ = gain(system, id));
            }
            Command::Link(_, subject, _) => _ = gain(source, *subject),
            _ => {}
        }
    }

    fn extend(&mut self, id: ObjectId, template: &Arc<Template>) {
        let Some(slot) = self.store.directory.slot(id) else { return };
        for (index, value) in &template.values {
            if !self.created.contains(slot) {
                let mut one = std::mem::take(&mut self.scratch);
                one.clear();
                one.insert(slot);
                self.announce(*index, &one, NOBODY, Phase::Intake);
                self.scratch = one;
            }
            if let Some(column) = self.store.columns.get_mut(*index) {
                column.put_copy(slot, &**value);
            }
        }
        for &(system, _) in &template.parts {
            // Extending again replaces the extension.
            self.end_extension(id, slot, system);
            let observer = &mut self.observers[system];
            if observer.active {
                observer.extends.insert(slot);
                observer.mail.notify(Notice::Added(id, slot, template.clone()));
            }
        }
        for &(system, subject) in &template.links {
            self.link(system, id, subject, None);
        }
    }

    fn unextend(&mut self, id: ObjectId, system: SystemIndex) {
        let directory = &self.store.directory;
        let Some(slot) = directory.slot(id) else { return };
        for observer in &mut self.observers {
            let mail = &mut observer.mail;
            observer.links.remove_subject(id, Some(system), directory, |owner| {
                mail.notify(Notice::LinkLost { owner, subject: id })
            });
        }
        self.end_extension(id, slot, system);
    }

    #[inline]
    fn end_extension(&mut self, id: ObjectId, slot: Slot, system: SystemIndex) {
        let observer = &mut self.observers[system];
        if observer.extends.contains(slot) {
            observer.extends.remove(slot);
            observer.links.remove_owner(id, &self.store.directory);
            observer.mail.notify(Notice::Removed(id, slot));
        }
    }

    /// The owner is the scene or an object that `system` extends; a link from any other is void.
    fn link(&mut self, system: SystemIndex, owner: ObjectId, subject: ObjectId, part: Part) {
        let (directory, observer) = (&self.store.directory, &mut self.observers[system]);
        let owns =
            owner == ObjectId::SCENE || directory.slot(owner).is_some_and(|slot| observer.extends.contains(slot));
        match directory.slot(subject) {
            _ if !owns || !observer.active => {}
            Some(slot) => observer.links.add(owner, subject, part, slot, directory),
            None => observer.mail.notify(Notice::LinkLost { owner, subject }),
        }
    }

    fn send_lifecycle(&mut self) {
        if let Some((index, events)) = &mut self.lifecycle {
            for observer in &mut self.observers {
                observer.receive((*index, None), events, &self.store.directory, |_, _| true);
            }
            events.0.clear();
        }
    }

    /// An observer hears of every value of an object that is new to it.
    pub(super) fn introduce_fresh(&mut self) {
        for observer in self.observers.iter_mut().filter(|observer| observer.active) {
            // A link may have been void, or have ended again.
            self.scratch.clear();
            let kept = |page| observer.extends.word(page) | observer.links.word(page, None);
            observer.fresh.words().for_each(|(page, word)| self.scratch.set_word(page, word & kept(page)));
            for used in &observer.access.uses {
                let (Some(reach), Some(column)) = (used.hears, self.store.columns.get(used.index)) else { continue };
                let fresh = if reach == Reach::All { &self.created } else { &self.scratch };
                if !fresh.is_empty() {
                    let changed = observer.mail.changed_mut(used.index);
                    fresh.words().for_each(|(page, word)| changed.add_word(page, word & column.slots().word(page)));
                }
            }
            observer.fresh.clear();
        }
        objects_changed(&mut self.observers, &mut self.hashes, &self.created);
        self.created.clear();
    }

    pub(super) fn snap_and_remove(&mut self, landing: &[Outbox]) {
        let mut order = std::mem::take(&mut self.pages);
        order.clear();
        self.scratch.clear();
        let mut last = 0;
        for (_, command) in commands(landing) {
            let (Command::Remove(id) | Command::Snap(id)) = *command else { continue };
            let Some(slot) = self.store.directory.slot_near(id, last).filter(|_| id != ObjectId::SCENE) else {
                continue;
            };
            last = slot;
            if matches!(command, Command::Snap(_)) {
                self.scratch.insert(slot);
            } else if !self.removed.contains(slot) {
                self.removed.insert(slot);
                order.push(slot);
            }
        }
        self.scratch.add_all(&self.removed);
        self.store.previous.iter_mut().for_each(|(_, previous)| previous.remove_all(&self.scratch));
        if !order.is_empty() {
            self.remove(&order);
        }
        self.pages = order;
    }

    /// `order` holds the slots of `self.removed`, in the order in which they were removed.
    fn remove(&mut self, order: &[Slot]) {
        if let Some((_, events)) = &mut self.lifecycle {
            events.0.extend(order.iter().map(|&slot| (self.store.directory.id(slot), Lifecycle::Removed)));
            self.send_lifecycle();
        }
        for system in 0..self.observers.len() {
            if self.observers[system].extends.first_shared(&self.removed).is_some() {
                order.iter().for_each(|&slot| self.end_extension(self.store.directory.id(slot), slot, system));
            }
            let (directory, observer) = (&self.store.directory, &mut self.observers[system]);
            if !observer.links.is_empty() {
                for subject in order.iter().map(|&slot| directory.id(slot)) {
                    observer.links.remove_subject(subject, None, directory, |owner| {
                        observer.mail.notify(Notice::LinkLost { owner, subject })
                    });
                }
            }
            observer.mail.changed.iter_mut().for_each(|(_, changed)| changed.remove_all(&self.removed));
            if observer.flight.aloft {
                observer.flight.removed.add_all(&self.removed);
            }
        }
        self.store.columns.iter_mut().for_each(|(_, column)| column.remove_all(&self.removed));
        self.store.directory.remove_all(&self.removed);
        objects_changed(&mut self.observers, &mut self.hashes, &self.removed);
        self.removed.clear();
    }
}

fn objects_changed(
    observers: &mut [super::Observer],
    hashes: &mut Option<super::hash::Hashes>,
    slots: &super::slots::SlotSet,
) {
    observers.iter_mut().filter_map(|observer| observer.stale.as_mut()).for_each(|stale| stale.objects.add_all(slots));
    if let Some(hashes) = hashes {
        hashes.objects_changed(slots);
    }
}
