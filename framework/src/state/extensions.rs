//! One system's side of the universal scene: the objects that it extends, and its links.

use std::ops::Range;
use std::sync::Arc;

use super::creations::Creations;
use super::links::{Links, Part};
use super::slots::{self, Slot, SlotSet};
use super::{Command, Directory, Notice, Ordinal, Outbox, SCENE_SLOT, SystemIndex, Template};
use crate::ObjectId;

pub struct Extensions {
    system: SystemIndex,
    /// A system that is switched off extends nothing.
    pub is_active: bool,
    pub slots: SlotSet,
    pub links: Links,
    /// Of the distribution under way: what the system is to be told, and the objects that it has begun
    /// to extend or link to.
    pub notices: Vec<Notice>,
    pub fresh: SlotSet,
}

impl Extensions {
    pub fn new(system: SystemIndex, is_active: bool) -> Self {
        Self {
            system,
            is_active,
            slots: SlotSet::new(),
            links: Links::default(),
            notices: Vec::new(),
            fresh: SlotSet::new(),
        }
    }

    /// The objects of a page on which it hears what `poster` posts, or with `None` anyone: those that
    /// it extends or links to, and the scene.
    #[inline]
    pub fn interest(&self, page: usize, poster: Option<SystemIndex>) -> u64 {
        self.slots.word(page) | self.links.word(page, poster) | u64::from(page == 0) << SCENE_SLOT
    }

    /// Carries out this system's part of the commands. The directory has the new objects, and still
    /// has the removed ones. The system goes on listening to those until [`finish`](Self::finish).
    pub fn apply(&mut self, landing: &[Outbox], directory: &Directory, created: &SlotSet, removed: &SlotSet) {
        if !self.is_active {
            return;
        }
        let commands =
            || landing.iter().flat_map(|outbox| outbox.commands().iter().map(move |command| (outbox, command)));
        // First of all, so that a link or an extension that ends and returns is no news.
        commands().for_each(|(outbox, command)| self.note_gains(outbox.source, command, directory));
        for (outbox, command) in commands() {
            match *command {
                Command::Create(Some(ref template), ref run) if template.part(self.system).is_some() => {
                    let creations = outbox.orders.as_ref().and_then(|orders| orders.creations.sealed.as_ref());
                    self.extend_new(
                        template,
                        creations.expect("creations are sealed first"),
                        run.clone(),
                        directory,
                        created,
                    );
                }
                Command::Extend(id, ref template) => self.extend(id, template, directory),
                Command::Unextend(id, system) => self.unextend(id, system, directory),
                Command::Link(owner, subject, part) if outbox.source == self.system => {
                    self.link(owner, subject, part, directory)
                }
                Command::Refer(system, owner, subject) if system == self.system => {
                    self.link(owner, subject, None, directory)
                }
                Command::Unlink(owner, subject) if outbox.source == self.system => self.links.remove(owner, subject),
                _ => {}
            }
        }
        self.links.forget_ended(directory);
        // A link may have been void, or have ended again.
        let (slots, links) = (&self.slots, &self.links);
        self.fresh.keep_masked(|page| slots.word(page) | links.word(page, None));
        if !removed.is_empty() {
            self.remove(landing, removed, directory);
        }
    }

    fn note_gains(&mut self, source: SystemIndex, command: &Command, directory: &Directory) {
        match command {
            Command::Create(Some(template), _) => {
                template.links_of(self.system).for_each(|(subject, _)| self.gain(subject, directory))
            }
            Command::Extend(id, template) if template.part(self.system).is_some() && !template.is_amendment => {
                template
                    .links_of(self.system)
                    .map(|(subject, _)| subject)
                    .chain([*id])
                    .for_each(|id| self.gain(id, directory));
            }
            Command::Link(_, subject, _) if source == self.system => self.gain(*subject, directory),
            Command::Refer(system, _, subject) if *system == self.system => self.gain(*subject, directory),
            _ => {}
        }
    }

    fn gain(&mut self, id: ObjectId, directory: &Directory) {
        if let Some((page, bit)) = directory.slot(id).map(slots::split) {
            self.fresh.add_word(page, 1 << bit & !self.interest(page, None));
        }
    }

    /// A run's slots are all the new ones from its first to its last, so they are taken a word at a time.
    fn extend_new(
        &mut self,
        template: &Arc<Template>,
        creations: &Arc<Creations>,
        run: Range<Ordinal>,
        directory: &Directory,
        created: &SlotSet,
    ) {
        // An object may hear of a lost link as soon as it is added.
        let has_links = template.links_of(self.system).next().is_some();
        let step = if has_links { 1 } else { run.len() };
        for run in run.step_by(step).map(|first| first..first + step as Ordinal) {
            let [first, last] = [run.start, run.end - 1].map(|ordinal| creations.slots[ordinal as usize] as usize);
            for page in first / slots::PAGE..=last / slots::PAGE {
                let from_page = |slot: usize| slots::low_bits(slot.saturating_sub(page * slots::PAGE));
                let word = created.word(page) & from_page(last + 1) & !from_page(first);
                // Another task may have extended a named object ahead of its creation.
                for slot in slots::bits(word & self.slots.word(page)).map(|bit| slots::join(page, bit)) {
                    self.end_extension(directory.id(slot), slot);
                }
                self.slots.add_word(page, word);
                self.fresh.add_word(page, word);
            }
            let owner = creations.ids[run.start as usize];
            self.notices.push(Notice::Created(template.clone(), creations.clone(), run));
            template.links_of(self.system).for_each(|(subject, part)| self.link(owner, subject, part, directory));
        }
    }

    fn extend(&mut self, id: ObjectId, template: &Arc<Template>, directory: &Directory) {
        if let Some(slot) = template.part(self.system).and_then(|_| directory.slot(id)) {
            if !template.is_amendment {
                // Extending again replaces the extension.
                self.end_extension(id, slot);
                self.slots.insert(slot);
            }
            self.notices.push(Notice::Extended(id, slot, template.clone()));
            template.links_of(self.system).for_each(|(subject, part)| self.link(id, subject, part, directory));
        }
    }

    fn unextend(&mut self, subject: ObjectId, system: SystemIndex, directory: &Directory) {
        let Some(slot) = directory.slot(subject) else { return };
        self.links
            .remove_subject(subject, Some(system), |owner| self.notices.push(Notice::LinkLost { owner, subject }));
        if system == self.system {
            self.end_extension(subject, slot);
        }
    }

    fn end_extension(&mut self, id: ObjectId, slot: Slot) {
        if self.slots.contains(slot) {
            self.slots.remove(slot);
            self.links.remove_owner(id, slot);
            self.notices.push(Notice::Unextended(id, slot));
        }
    }

    /// The owner is the scene or an object that the system extends; a link from any other is void.
    fn link(&mut self, owner: ObjectId, subject: ObjectId, part: Part, directory: &Directory) {
        let Some(owner_slot) = directory.slot(owner).filter(|&slot| slot == SCENE_SLOT || self.slots.contains(slot))
        else {
            return;
        };
        match directory.slot(subject) {
            Some(slot) => self.links.add((owner, owner_slot), (subject, slot), part),
            None => self.notices.push(Notice::LinkLost { owner, subject }),
        }
    }

    fn remove(&mut self, landing: &[Outbox], removed: &SlotSet, directory: &Directory) {
        let batches = || landing.iter().filter_map(Outbox::removals);
        let mut count = 0;
        for (page, word) in removed.words() {
            count += (word & self.slots.word(page)).count_ones() as usize;
            for slot in slots::bits(word & self.links.owners.word(page)).map(|bit| slots::join(page, bit)) {
                self.links.remove_owner(directory.id(slot), slot);
            }
        }
        if count > 0 {
            self.notices.extend(batches().map(|batch| Notice::Removed(batch.clone(), std::mem::take(&mut count))));
        }
        if self.links.has_subject_among(removed) {
            for (subject, slot) in batches().flat_map(|batch| batch.addresses()) {
                let (page, bit) = slots::split(slot);
                if (removed.word(page) & self.links.word(page, None)) >> bit & 1 == 1 {
                    self.links
                        .remove_subject(subject, None, |owner| self.notices.push(Notice::LinkLost { owner, subject }));
                }
            }
        }
    }

    /// Ends a distribution, once its record has been read.
    pub fn finish(&mut self, removed: &SlotSet, directory: &Directory) {
        self.slots.remove_all(removed);
        self.links.forget_ended(directory);
        self.notices.clear();
        self.fresh.clear();
    }
}
