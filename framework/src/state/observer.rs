//! One system as a reader of the change record: what it has yet to hear, and what that does to its
//! private copy and to its task in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::batch::NO_SLOT;
use super::controller::ValueChange;
use super::events::{AnyReceived, AnySent};
use super::extensions::Extensions;
use super::slots::{self, PAGE, Slot, SlotSet};
use super::{
    Access, ChangeRecord, Columns, Directory, Inbox, KeptInbox, Outbox, Phase, Reach, SlotSets, SystemIndex, TypeIndex,
    Types, UniversalScene, Use, spread,
};
use crate::IdMap;
use crate::error::Result;
use crate::tasks::TaskManager;

/// Where a private copy differs from the committed state.
#[derive(Default)]
pub struct Stale {
    /// Slots whose object came, went or lost its name.
    pub objects: SlotSet,
    pub values: SlotSets,
}

impl Stale {
    pub fn add_all(&mut self, other: &Self) {
        self.objects.add_all(&other.objects);
        other.values.iter().for_each(|(index, slots)| self.values.get_mut(index).add_all(slots));
    }

    pub fn clear(&mut self) {
        self.objects.clear();
        self.values.clear();
    }
}

/// What has happened during a flight that voids some of the task's posts.
#[derive(Clone, Default)]
struct Overtaken {
    removed: SlotSet,
    overwritten: SlotSets,
    /// The objects that were created during the flight, and the ids of those that went again. The task
    /// knew no slot for them.
    created: SlotSet,
    came_and_went: IdMap<()>,
}

impl Overtaken {
    fn clear(&mut self) {
        self.removed.clear();
        self.overwritten.clear();
        self.created.clear();
        self.came_and_went.clear();
    }
}

/// A clock system's observer, in a snapshot.
pub struct KeptObserver {
    pub inbox: KeptInbox,
    flight: Option<Box<Overtaken>>,
}

pub struct Observer {
    pub system: SystemIndex,
    pub access: Arc<Access>,
    /// A system that is switched off hears nothing.
    pub is_active: bool,
    pub inbox: Inbox,
    /// The systems whose posts it read through edges in this clock, in order.
    pub saw: Vec<SystemIndex>,
    /// Kept only while the system has a private copy.
    pub stale: Option<Stale>,
    /// Whether its task has been issued, and lands in a later distribution than the next.
    pub is_in_flight: bool,
    /// Whether it is a frame system of a guest, which is handed the events of clocks apart from their distribution.
    pub is_predicting: bool,
    flight: Overtaken,
    /// For a frame system: the objects that were between two values in its last frame.
    blending: SlotSets,
}

impl Observer {
    pub fn new(system: SystemIndex, access: Arc<Access>) -> Self {
        Self {
            system,
            access,
            is_active: true,
            inbox: Inbox::default(),
            saw: Vec::new(),
            stale: None,
            is_in_flight: false,
            is_predicting: false,
            flight: Overtaken::default(),
            blending: SlotSets::default(),
        }
    }

    pub fn switch_off(&mut self) {
        *self = Self { is_active: false, ..Self::new(self.system, self.access.clone()) };
    }

    #[inline]
    pub fn check_backlog(&mut self, types: &Types) -> Result<()> {
        self.inbox.check_backlog(self.access.name, types)
    }

    /// `more` are columns that the record's manager lacks.
    pub fn read(&mut self, record: &ChangeRecord<'_>, more: Option<&Columns>) {
        let (access, own) = (self.access.clone(), &record.scene.extensions[self.system]);
        own.notices.iter().for_each(|notice| self.inbox.notify(notice.clone()));
        for used in access.uses() {
            record.values_of(used.index).for_each(|change| self.read_values(used, change, record.phase, own));
            if let Some(reach) = used.hears {
                self.read_events(used.index, reach, record);
                // It hears of every value of an object that is new to it.
                let fresh = if reach == Reach::All { record.created() } else { &own.fresh };
                if let Some(column) =
                    record.columns.get(used.index).or_else(|| more?.get(used.index)).filter(|_| !fresh.is_empty())
                {
                    let present = column.slots();
                    self.inbox.changed_mut(used.index).add_masked(fresh, |page| present.word(page));
                }
            }
        }
        if let Some(stale) = &mut self.stale {
            record.changed_objects().for_each(|slots| stale.objects.add_all(slots));
        }
        if !record.removed().is_empty() {
            self.inbox.changed.remove_all(record.removed());
        }
        if self.is_in_flight {
            self.follow_objects(record);
        }
    }

    fn follow_objects(&mut self, record: &ChangeRecord<'_>) {
        let removed = record.removed();
        self.flight.created.add_all(record.created());
        if removed.is_empty() {
            return;
        }
        if !self.flight.created.is_empty() {
            let new = removed.iter().filter(|&slot| self.flight.created.contains(slot));
            self.flight.came_and_went.extend(new.map(|slot| (record.scene.directory.id(slot), ())));
            self.flight.created.remove_all(removed);
        }
        self.flight.removed.add_all(removed);
        // The slots may go to new objects, on which nothing has been posted.
        self.flight.overwritten.remove_all(removed);
    }

    fn read_values(&mut self, used: &Use, change: &ValueChange, phase: Phase, own: &Extensions) {
        if let Some(stale) = self.stale.as_mut().filter(|_| used.reads) {
            stale.values.get_mut(used.index).add_all(&change.slots);
        }
        // What comes from outside the clock has passed through no edge, and overtakes any post in flight.
        let outranks_all = phase == Phase::Intake || change.source.is_none();
        if change.source == Some(self.system) {
            // It hears the winner where it lost, and whatever else it had yet to hear of is its own post now.
            self.hear_as(used, &change.lost, None, own);
            if self.inbox.touched {
                self.inbox.changed.get_mut(used.index).remove_all(&change.slots);
            }
        } else if outranks_all || change.source.is_none_or(|source| self.saw.binary_search(&source).is_err()) {
            // Only a link to the whole object hears what an extension gives it.
            self.hear_as(used, &change.slots, change.source.or(Some(SystemIndex::MAX)), own);
            let can_be_overtaken = used.writes && self.is_in_flight && !self.access.is_frame_system;
            if can_be_overtaken && (outranks_all || change.priority >= self.access.priority) {
                self.flight.overwritten.get_mut(used.index).add_all(&change.slots);
            }
        }
    }

    fn hear_as(&mut self, used: &Use, slots: &SlotSet, poster: Option<SystemIndex>, own: &Extensions) {
        match used.hears.filter(|_| !slots.is_empty()) {
            Some(Reach::All) => self.inbox.changed_mut(used.index).add_all(slots),
            Some(Reach::Own) => self.inbox.changed_mut(used.index).add_masked(slots, |page| own.interest(page, poster)),
            None => {}
        }
    }

    /// Marks those of `slots` as changed that it listens to.
    pub fn hear(&mut self, index: TypeIndex, slots: &SlotSet, poster: Option<SystemIndex>, scene: &UniversalScene) {
        if let Some(used) = self.access.at(index).filter(|_| self.is_active).cloned() {
            self.hear_as(&used, slots, poster, &scene.extensions[self.system]);
        }
    }

    fn read_events(&mut self, index: TypeIndex, reach: Reach, record: &ChangeRecord<'_>) {
        let (own, tasks) = (&record.scene.extensions[self.system], record.tasks);
        let lifecycle = record.scene.lifecycle.as_ref().filter(|events| events.index == index);
        if let Some(events) = lifecycle {
            self.receive(
                index,
                &events.created,
                Audience { reach, own, poster: None, takes_unresolved: true, only: None },
                tasks,
            );
        }
        let hears = match record.phase {
            Phase::Clock => !self.is_predicting,
            Phase::Intake => !self.access.is_frame_system,
            Phase::Frame => self.access.is_frame_system,
        };
        for outbox in record.landing.iter().filter(|_| hears) {
            let Some(sent) = outbox.events.get(index).filter(|_| outbox.source != self.system) else { continue };
            // Through an edge it has had every event but those for objects that it did not know.
            let has_seen = record.phase != Phase::Intake && self.saw.binary_search(&outbox.source).is_ok();
            let only = has_seen.then(|| if reach == Reach::All { record.created() } else { &own.fresh });
            if only.is_none_or(|only| !only.is_empty()) || reach == Reach::All && sent.has_unresolved() {
                self.receive(
                    index,
                    sent,
                    Audience { reach, own, poster: Some(outbox.source), takes_unresolved: true, only },
                    tasks,
                );
            }
        }
        if let Some(events) = lifecycle {
            self.receive(
                index,
                &events.removed,
                Audience { reach, own, poster: None, takes_unresolved: true, only: None },
                tasks,
            );
        }
    }

    fn receive(&mut self, index: TypeIndex, sent: &dyn AnySent, audience: Audience<'_>, tasks: &TaskManager) {
        if sent.len() > 0 {
            let takes_all = audience.reach == Reach::All
                && audience.only.is_none()
                && (audience.takes_unresolved || !sent.has_unresolved());
            let pick = |slots: &[AtomicU32], picks: &mut [u64]| audience.pick(slots, picks, tasks);
            self.inbox.touched = true;
            sent.deliver(self.inbox.events.get_or(index, || sent.new_received()), (!takes_all).then_some(&pick));
        }
    }

    /// Calls `visit` with a copy of each sender's events that a frame system would hear of a clock.
    pub fn overhear(&self, record: &ChangeRecord<'_>, mut visit: impl FnMut(&Use, SystemIndex, Box<dyn AnyReceived>)) {
        let own = &record.scene.extensions[self.system];
        for (outbox, (index, sent)) in record.landing.iter().flat_map(|it| it.sent().map(move |sent| (it, sent))) {
            let Some((used, reach)) = self.access.at(index).and_then(|used| Some((used, used.hears?))) else {
                continue;
            };
            let audience = Audience { reach, own, poster: Some(outbox.source), takes_unresolved: true, only: None };
            let mut received = sent.new_received();
            sent.deliver(&mut *received, Some(&|slots, picks| audience.pick(slots, picks, record.tasks)));
            if received.len() > 0 {
                visit(used, outbox.source, received.duplicate().0);
            }
        }
    }

    /// Takes in what a predecessor has posted in this clock.
    pub fn see_through_edge(&mut self, outbox: &Outbox, scene: &UniversalScene, tasks: &TaskManager) {
        let (access, own, poster) = (self.access.clone(), &scene.extensions[self.system], Some(outbox.source));
        for (used, reach) in access.uses().iter().filter_map(|used| Some((used, used.hears?))) {
            for slots in outbox.posts.get(used.index).into_iter().flat_map(|posts| posts.slots()) {
                self.hear_as(used, slots, poster, own);
            }
            if let Some(sent) = outbox.events.get(used.index) {
                self.receive(
                    used.index,
                    sent,
                    Audience { reach, own, poster, takes_unresolved: false, only: None },
                    tasks,
                );
            }
        }
    }

    /// An object looks different in each frame while it is between two values or is smoothed, and once more after.
    pub fn hear_of_blending(&mut self, previous: &Columns, smoothed: &Columns, scene: &UniversalScene) {
        for (index, previous) in previous.iter() {
            if self.access.at(index).is_some_and(|used| used.blends) {
                let mut slots = std::mem::take(self.blending.get_mut(index));
                let moving = || [previous].into_iter().chain(smoothed.get(index)).map(|column| column.slots());
                moving().for_each(|moving| slots.add_all(moving));
                slots.keep_only(scene.directory.live());
                self.hear(index, &slots, None, scene);
                slots.clear();
                moving().for_each(|moving| slots.add_all(moving));
                *self.blending.get_mut(index) = slots;
            }
        }
    }

    /// Drops the posts that were overtaken while their task was in flight, also those on objects that
    /// were created meanwhile. Doing so early, for a save, changes nothing.
    pub fn drop_overtaken(&mut self, outbox: &mut Outbox, directory: &Directory) {
        for (index, posts) in outbox.posts.iter_mut() {
            posts.drop_all(&self.flight.removed);
            posts.place_late(directory, &self.flight.came_and_went);
            posts.drop_all(self.flight.overwritten.get(index));
        }
        self.flight.clear();
    }

    pub fn keep(&self) -> KeptObserver {
        KeptObserver { inbox: self.inbox.keep(), flight: self.is_in_flight.then(|| Box::new(self.flight.clone())) }
    }

    pub fn restore(&mut self, kept: &KeptObserver) {
        self.inbox.restore(&kept.inbox);
        (self.is_active, self.is_in_flight) = (true, kept.flight.is_some());
        match &kept.flight {
            Some(flight) => self.flight.clone_from(flight),
            None => self.flight.clear(),
        }
    }
}

/// Which of a batch's events are for an observer.
#[derive(Clone, Copy)]
struct Audience<'a> {
    reach: Reach,
    own: &'a Extensions,
    poster: Option<SystemIndex>,
    /// Whether one that listens to all objects gets events for those that do not exist.
    takes_unresolved: bool,
    /// Of the objects that exist, only these.
    only: Option<&'a SlotSet>,
}

impl Audience<'_> {
    fn pick(&self, slots: &[AtomicU32], picks: &mut [u64], tasks: &TaskManager) {
        const WORDS: usize = 16;
        #[inline(always)]
        fn fill(slots: &[AtomicU32], picks: &mut [u64], takes: impl Fn(Slot) -> bool) {
            for (slots, word) in slots.chunks(PAGE).zip(picks) {
                *word = slots.iter().rev().fold(0, |word, slot| word << 1 | u64::from(takes(slot.load(Relaxed))));
            }
        }
        let extended = &self.own.slots;
        let is_plain = self.reach == Reach::Own && self.only.is_none() && !self.own.links.has_subjects();
        spread(tasks, slots.len() / 4, slots.chunks(WORDS * PAGE).zip(picks.chunks_mut(WORDS)), |(slots, picks)| {
            if is_plain {
                fill(slots, picks, |slot| extended.contains(slot) | (slot == super::SCENE_SLOT));
            } else {
                fill(slots, picks, |slot| self.takes(slot));
            }
        });
    }

    #[inline]
    fn takes(&self, slot: Slot) -> bool {
        let (page, bit) = slots::split(slot);
        match self.reach {
            Reach::All if slot == NO_SLOT => self.takes_unresolved,
            _ if self.only.is_some_and(|only| !only.contains(slot)) => false,
            Reach::All => true,
            Reach::Own => self.own.interest(page, self.poster) >> bit & 1 == 1,
        }
    }
}
