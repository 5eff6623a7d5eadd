//! Distribution: the only code that writes the committed state.
//!
//! Creations come first and removals last, so a change may be addressed to an object that is made
//! or unmade in the same clock, a removal always wins, and no slot is reused within a distribution.
//! All bookkeeping is done a word of 64 slots at a time, and the values move in parallel.

use std::sync::Arc;

use smallvec::SmallVec;

use super::events::Events;
use super::hash::Hashes;
use super::slots::SlotSet;
use super::{Directory, Lifecycle, Observer, Outbox, Store, SystemIndex, TypeIndex, Types};
use crate::error::Result;
use crate::random;
use crate::tasks::TaskManager;
use crate::warnings::Warnings;

/// When a distribution takes place, which decides who hears its events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// After a clock's tasks. Everyone hears.
    Clock,
    /// Before a clock, for an entry of the journal. Frame systems have had its events already.
    Intake,
    /// After frame systems, for their view values and for their events to each other.
    Frame,
}

/// That a system posted changes of a type in a clock.
pub struct Posted {
    pub name: &'static str,
    pub source: SystemIndex,
    /// The hash of the events, in order. Values are hashed as committed.
    pub events: Option<u64>,
}

pub struct State {
    pub types: Arc<Types>,
    pub store: Store,
    /// One for each system, and last one for the host.
    pub observers: Vec<Observer>,
    /// Filled by clocks while it is `Some`, so that a divergence can name its authors.
    pub posted: Option<Vec<Posted>>,
    /// While it is `Some`: by type, the values and events that have landed.
    pub traffic: Option<Vec<u64>>,
    pub(super) hashes: Option<Hashes>,
    pub(super) warnings: Warnings,
    pub(super) created: SlotSet,
    pub(super) removed: SlotSet,
    pub(super) scratch: SlotSet,
    pub(super) lifecycle: Option<(TypeIndex, Events<Lifecycle>)>,
    /// As (type, system, system).
    ties: Vec<(TypeIndex, SystemIndex, SystemIndex)>,
    pub(super) pages: Vec<u32>,
}

impl State {
    pub fn new(types: Arc<Types>, observers: Vec<Observer>, warnings: Warnings) -> Self {
        let (posted, traffic, hashes, created, removed, scratch, lifecycle, ties, pages) = Default::default();
        let store = Store::new(Directory::new(), 0);
        let mut state = Self {
            types: types.clone(),
            store,
            observers,
            posted,
            traffic,
            hashes,
            warnings,
            created,
            removed,
            scratch,
            lifecycle,
            ties,
            pages,
        };
        state.provide_for(types);
        state
    }

    /// Makes room for what the observers now declare. `types` starts with the types so far.
    pub fn provide_for(&mut self, types: Arc<Types>) {
        let is_blended = |index| {
            let mut active = self.observers.iter().filter(|observer| observer.active);
            active.any(|observer| observer.access.at(index).is_some_and(|used| used.blends))
        };
        for (index, _, kind) in types.values() {
            self.store.columns.get_or(index, kind.new_column);
            if is_blended(index) {
                self.store.previous.get_or(index, kind.new_column);
            }
        }
        self.store.services.resize(types.len(), None);
        self.lifecycle = types.index_of(std::any::TypeId::of::<Lifecycle>()).map(|index| (index, Events::default()));
        (self.types, self.hashes) = (types, None);
    }

    /// Commits the outboxes, which are in the order of their systems' names, and tells observers.
    /// Edits and requests stay in them, for the caller.
    pub fn distribute(&mut self, landing: &mut [Outbox], phase: Phase, tasks: &TaskManager) -> Result<()> {
        if phase == Phase::Clock {
            self.store.previous.iter_mut().for_each(|(_, previous)| previous.clear());
        }
        if landing.is_empty() {
            return Ok(());
        }
        let _zone = crate::profile::zone("distribution");
        for observer in self.observers.iter().filter(|observer| observer.mail.touched) {
            observer.check_backlog(&self.types)?;
        }
        let has_commands = landing.iter().any(|outbox| !outbox.orders.commands.is_empty());
        if has_commands {
            self.create_and_extend(landing, phase)?;
            self.place_batches(landing, tasks);
        }
        for index in 0..self.types.len() {
            self.commit_values(index, landing, phase, tasks);
        }
        for outbox in landing.iter_mut() {
            self.deliver_events(outbox, phase);
            for (index, service) in outbox.orders.services.drain(..) {
                self.store.services[index] = Some(service);
            }
            outbox.orders.refusals.drain(..).for_each(|refusal| self.warnings.warn(refusal));
        }
        if has_commands {
            self.introduce_fresh();
            self.snap_and_remove(landing);
        }
        Ok(())
    }

    /// Gives the first values of many new objects their slots, with each type on a thread of its own.
    fn place_batches(&self, landing: &mut [Outbox], tasks: &TaskManager) {
        const MANY: usize = 1024;
        let posts = landing.iter_mut().flat_map(|outbox| outbox.posts.iter_mut()).map(|(_, posts)| posts);
        let mut batches: SmallVec<[_; 16]> = posts.filter(|posts| posts.unplaced() >= MANY).collect();
        tasks.for_each(&mut batches, |_, posts| posts.place(&self.store.directory));
    }

    fn commit_values(&mut self, index: TypeIndex, landing: &mut [Outbox], phase: Phase, tasks: &TaskManager) {
        let mut posters = 0;
        for outbox in landing.iter_mut() {
            let Some(posts) = outbox.posts.get_mut(index) else { continue };
            posts.place(&self.store.directory);
            if !posts.slots().is_empty() {
                posters += 1;
                self.note_posted(phase, self.types[index].name, outbox.source, || None);
            }
        }
        if posters > 1 {
            self.settle_conflicts(index, landing);
        }
        for outbox in landing.iter_mut().take_while(|_| posters > 0) {
            let Some(posts) = outbox.posts.get_mut(index).filter(|posts| !posts.slots().is_empty()) else { continue };
            self.count(index, || posts.slots().len());
            self.announce(index, posts.slots(), outbox.source, phase);
            let Some(column) = self.store.columns.get_mut(index) else { continue };
            let mut previous = self.store.previous.get_mut(index);
            // A change from outside the clock is a jump.
            if let Some(previous) = previous.take_if(|_| phase != Phase::Clock) {
                previous.remove_all(posts.slots());
            }
            posts.commit(column, previous, tasks, &mut self.pages);
        }
    }

    /// Of two posts to one value of one object, the system of higher priority wins, and then the
    /// later name. Afterwards no two outboxes have a slot in common.
    fn settle_conflicts(&mut self, index: TypeIndex, landing: &mut [Outbox]) {
        for split in 1..landing.len() {
            let (earlier, [later, ..]) = landing.split_at_mut(split) else { continue };
            for earlier in earlier {
                let priorities = [earlier.source, later.source].map(|source| self.observers[source].access.priority);
                let (winner, loser) =
                    if priorities[0] > priorities[1] { (&*earlier, &mut *later) } else { (&*later, &mut *earlier) };
                let (Some(won), Some(lost)) = (winner.posts.get(index), loser.posts.get_mut(index)) else { continue };
                let Some(slot) = won.slots().first_shared(lost.slots()) else { continue };
                if priorities[0] == priorities[1] {
                    self.warn_of_tie(index, winner.source, loser.source, slot);
                }
                self.scratch.clear();
                lost.slots()
                    .words()
                    .for_each(|(page, word)| self.scratch.set_word(page, word & won.slots().word(page)));
                self.observers[loser.source].hear(index, &self.scratch, None);
                lost.drop_all(&self.scratch);
            }
        }
    }

    fn warn_of_tie(&mut self, index: TypeIndex, winner: SystemIndex, loser: SystemIndex, slot: super::slots::Slot) {
        if !self.ties.contains(&(index, winner, loser)) {
            self.ties.push((index, winner, loser));
            let [winner, loser] = [winner, loser].map(|system| self.observers[system].access.name);
            let (value, object) =
                (self.types[index].name, self.store.directory.describe(self.store.directory.id(slot)));
            self.warnings.warn(format!(
                "systems `{loser}` and `{winner}` both post `{value}` on {object} with the same priority; \
                 `{winner}` wins by its name. Give one of them a higher `priority`"
            ));
        }
    }

    /// Tells everyone who keeps track that `source` is writing these slots.
    pub(super) fn announce(&mut self, index: TypeIndex, slots: &SlotSet, source: SystemIndex, phase: Phase) {
        let priority = self.observers.get(source).map_or(i32::MAX, |observer| observer.access.priority);
        for (system, observer) in self.observers.iter_mut().enumerate() {
            let Some(used) = observer.access.at(index) else { continue };
            let could_be_overtaken = used.writes && observer.flight.aloft && !observer.access.is_frame_system;
            if let Some(stale) = &mut observer.stale {
                stale.mark(index, slots);
            }
            if system == source {
                // Whatever it had yet to hear of is replaced by its own post.
                if let Some(changed) = observer.mail.changed.get_mut(index) {
                    changed.remove_all(slots);
                }
            } else if phase == Phase::Intake || !observer.saw.contains(&source) {
                observer.hear(index, slots, Some(source));
                if could_be_overtaken && (phase == Phase::Intake || priority >= observer.access.priority) {
                    observer.flight.overwritten.get_or(index, Box::default).add_all(slots);
                }
            }
        }
        if let Some(hashes) = &mut self.hashes {
            hashes.values_changed(index, slots);
        }
    }

    fn deliver_events(&mut self, outbox: &Outbox, phase: Phase) {
        let source = outbox.source;
        for (index, events) in outbox.events.iter().filter(|(_, events)| events.len() > 0) {
            self.count(index, || events.len());
            self.note_posted(phase, self.types[index].name, source, || Some(events.hash(0)));
            for (_, observer) in self.observers.iter_mut().enumerate().filter(|(system, _)| *system != source) {
                let hears = match phase {
                    Phase::Clock => true,
                    Phase::Intake => !observer.access.is_frame_system,
                    Phase::Frame => observer.access.is_frame_system,
                };
                let Some(reach) = observer.access.at(index).and_then(|used| used.hears).filter(|_| hears) else {
                    continue;
                };
                // Through the edge it got every event but those for objects that it did not know.
                let seen = phase != Phase::Intake && observer.saw.contains(&source);
                let created = &self.created;
                observer.receive((index, Some(source)), events, &self.store.directory, |slot, fresh| {
                    !seen
                        || slot
                            .is_none_or(|slot| if reach == super::Reach::All { created } else { fresh }.contains(slot))
                });
            }
        }
    }

    fn count(&mut self, index: TypeIndex, changes: impl FnOnce() -> usize) {
        if let Some(traffic) = &mut self.traffic {
            traffic.resize(self.types.len(), 0);
            traffic[index] += changes() as u64;
        }
    }

    pub(super) fn note_posted(
        &mut self,
        phase: Phase,
        name: &'static str,
        source: SystemIndex,
        events: impl FnOnce() -> Option<u64>,
    ) {
        if let Some(posted) = self.posted.as_mut().filter(|_| phase != Phase::Frame) {
            posted.push(Posted { name, source, events: if phase == Phase::Clock { events() } else { None } });
        }
    }

    /// Calls `visit` with the name and hash of the set of objects and of each simulated value type.
    pub fn each_hash(&mut self, tasks: &TaskManager, visit: impl FnMut(&'static str, u64)) {
        let hashes = self.hashes.get_or_insert_with(|| Hashes::new(&self.store, &self.types));
        hashes.each(&self.store, &self.types, tasks, visit);
    }

    /// Types that no object has are left out, so it does not matter which systems declared them.
    pub fn hash(&mut self, tasks: &TaskManager) -> u64 {
        let mut sum = 0_u64;
        self.each_hash(tasks, |name, hash| {
            if hash != 0 {
                sum = sum.wrapping_add(random::derive(random::key_of(name), hash));
            }
        });
        sum
    }
}
