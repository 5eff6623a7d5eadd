//! The controllers' record of one system: what it listens to, and what it has yet to hear.

use std::sync::Arc;

use super::events::AnyEvents;
use super::links::Links;
use super::slots::{self, Slot, SlotSet};
use super::{Access, ByType, Directory, Outbox, Reach, SCENE_SLOT, SystemIndex, Template, TypeIndex, Types};
use crate::ObjectId;
use crate::error::{Error, Result};

/// The most events of one type, or notices, that may pile up for an observer over several clocks.
pub const BACKLOG_CAP: usize = 1 << 20;

/// News of a system's own objects, delivered in order before its update.
pub enum Notice {
    Added(ObjectId, Slot, Arc<Template>),
    Removed(ObjectId, Slot),
    LinkLost { owner: ObjectId, subject: ObjectId },
}

/// All that has happened since a system's last issue. Values merge into sets of slots, so only
/// events and notices grow with time.
#[derive(Default)]
pub struct Mail {
    pub touched: bool,
    pub notices: Vec<Notice>,
    pub changed: ByType<SlotSet>,
    pub events: ByType<dyn AnyEvents>,
}

impl Mail {
    pub fn changed_mut(&mut self, index: TypeIndex) -> &mut SlotSet {
        self.touched = true;
        self.changed.get_or(index, Box::default)
    }

    pub fn notify(&mut self, notice: Notice) {
        self.touched = true;
        self.notices.push(notice);
    }

    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.touched) {
            self.notices.clear();
            self.changed.iter_mut().for_each(|(_, slots)| slots.clear());
            self.events.iter_mut().for_each(|(_, events)| events.clear());
        }
    }
}

/// Where a private copy differs from the committed state.
#[derive(Default)]
pub struct Stale {
    /// Slots whose object came, went or lost its name.
    pub objects: SlotSet,
    pub values: ByType<SlotSet>,
}

/// What happened while a task was in flight that voids some of its posts.
#[derive(Default)]
pub struct Flight {
    pub aloft: bool,
    pub removed: SlotSet,
    pub overwritten: ByType<SlotSet>,
}

pub struct Observer {
    pub access: Arc<Access>,
    /// A system that is switched off gets no mail.
    pub active: bool,
    pub extends: SlotSet,
    pub links: Links,
    pub mail: Mail,
    /// Objects that it began to extend or link to in the distribution under way.
    pub fresh: SlotSet,
    /// The systems whose posts it read through edges in this clock, the strongest first.
    pub saw: Vec<SystemIndex>,
    /// Kept only while the system has a private copy.
    pub stale: Option<Stale>,
    pub flight: Flight,
}

/// The objects that an observer listens to.
#[derive(Clone, Copy)]
pub struct Interest<'a> {
    reach: Reach,
    extends: &'a SlotSet,
    links: &'a Links,
    poster: Option<SystemIndex>,
}

impl Interest<'_> {
    #[inline]
    pub fn word(&self, page: usize) -> u64 {
        match self.reach {
            Reach::All => u64::MAX,
            Reach::Own => {
                self.extends.word(page) | self.links.word(page, self.poster) | u64::from(page == 0) << SCENE_SLOT
            }
        }
    }

    pub fn contains(&self, slot: Slot) -> bool {
        let (page, bit) = slots::split(slot);
        self.word(page) >> bit & 1 == 1
    }
}

impl Observer {
    pub fn new(access: Arc<Access>) -> Self {
        let (extends, links, mail, fresh, saw, flight) = Default::default();
        Self { access, active: true, extends, links, mail, fresh, saw, stale: None, flight }
    }

    pub fn switch_off(&mut self) {
        *self = Self { active: false, ..Self::new(self.access.clone()) };
    }

    /// Its interest in what `poster` posts of a type, and its mail, if it observes the type.
    #[inline]
    pub fn listening(&mut self, index: TypeIndex, poster: Option<SystemIndex>) -> Option<(Interest<'_>, &mut Mail)> {
        let reach = self.access.at(index).filter(|_| self.active)?.hears?;
        Some((Interest { reach, extends: &self.extends, links: &self.links, poster }, &mut self.mail))
    }

    /// Called just before it extends or links to an object.
    #[inline]
    pub fn gain(&mut self, slot: Slot) {
        let known = Interest { reach: Reach::Own, extends: &self.extends, links: &self.links, poster: None };
        if self.active && !known.contains(slot) {
            self.fresh.insert(slot);
        }
    }

    /// Marks those of `slots` as changed that it listens to.
    pub fn hear(&mut self, index: TypeIndex, slots: &SlotSet, poster: Option<SystemIndex>) {
        if !slots.is_empty()
            && let Some((interest, mail)) = self.listening(index, poster)
        {
            let changed = mail.changed_mut(index);
            match interest.reach {
                Reach::All => changed.add_all(slots),
                Reach::Own => slots.words().for_each(|(page, word)| changed.add_word(page, word & interest.word(page))),
            }
        }
    }

    /// Adds the events whose addressees it listens to, if `wanted` accepts their slot given the
    /// fresh ones. An event for an object that does not exist reaches only those who listen to all.
    pub fn receive(
        &mut self,
        (index, poster): (TypeIndex, Option<SystemIndex>),
        events: &dyn AnyEvents,
        directory: &Directory,
        wanted: impl Fn(Option<Slot>, &SlotSet) -> bool,
    ) {
        let fresh = std::mem::take(&mut self.fresh);
        if events.len() > 0
            && let Some((interest, mail)) = self.listening(index, poster)
        {
            mail.touched = true;
            events.copy_to(mail.events.get_or(index, || events.new_empty()), &|to| {
                let slot = directory.slot(to);
                slot.map_or(interest.reach == Reach::All, |slot| interest.contains(slot)) && wanted(slot, &fresh)
            });
        }
        self.fresh = fresh;
    }

    /// Takes in what a predecessor has posted in this clock.
    pub fn see_through_edge(&mut self, outbox: &Outbox, directory: &Directory) {
        for (index, posts) in outbox.posts.iter() {
            self.hear(index, posts.slots(), Some(outbox.source));
        }
        for (index, events) in outbox.events.iter() {
            self.receive((index, Some(outbox.source)), events, directory, |slot, _| slot.is_some());
        }
    }

    /// Drops the posts that were overtaken while their task was in flight.
    pub fn drop_overtaken(&mut self, outbox: &mut Outbox) {
        let Flight { removed, overwritten, .. } = &mut self.flight;
        for (index, posts) in outbox.posts.iter_mut() {
            posts.drop_all(removed);
            if let Some(slots) = overwritten.get(index) {
                posts.drop_all(slots);
            }
        }
        removed.clear();
        overwritten.iter_mut().for_each(|(_, slots)| slots.clear());
    }

    /// Called before a distribution adds to the mail, so that one busy clock is never an error.
    pub fn check_backlog(&self, types: &Types) -> Result<()> {
        let events = self.mail.events.iter().map(|(index, events)| (types[index].name, events.len()));
        let mut lists = events.chain([("object", self.mail.notices.len())]);
        let Some((kind, _)) = lists.find(|&(_, len)| len > BACKLOG_CAP) else { return Ok(()) };
        let message = format!("system `{}` has a backlog of more than {BACKLOG_CAP} `{kind}` events", self.access.name);
        Err(Error::new(message)
            .help("its task is stalled or issued too seldom; run it more often, or have it observe less"))
    }
}
