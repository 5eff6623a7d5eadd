//! The shared state: which objects exist and who extends them, their values, and the change
//! controllers that alone write them.
//!
//! During a clock, each task reads the [`Directory`], the [`Columns`] and its own [`Inbox`], and writes
//! its own [`Outbox`]. Between clocks, the [`StateManager`] commits the outboxes that land and leaves
//! one [`ChangeRecord`], from which each [`Observer`] fills its inbox. No two tasks ever touch the same
//! memory, so none of this needs a lock.

mod access;
mod batch;
mod change;
mod columns;
mod controller;
pub(crate) mod corrections;
mod creations;
mod directory;
pub(crate) mod events;
mod extensions;
mod families;
mod hash;
mod inbox;
mod links;
mod manager;
mod observer;
mod outbox;
mod packed;
mod player;
pub(crate) mod posts;
mod record;
pub(crate) mod slots;
pub(crate) mod storage;
mod stored;
mod tenants;
#[cfg(test)]
mod tests;
pub(crate) mod track;
mod types;
mod undo;
mod universal_scene;

pub(crate) use access::{Access, Reach, Use};
pub use change::{Children, Event, Lifecycle, PlainValues, Service, Tags, Value};
pub(crate) use columns::{AnyColumn, Columns, cast};
pub(crate) use creations::{Command, Creations, Ordinal, Returning, Template};
pub(crate) use directory::{Directory, Finder, MAX_OBJECTS, SCENE_SLOT};
pub(crate) use hash::OBJECTS;
pub(crate) use inbox::{Inbox, KeptInbox, Notice, Unread};
pub(crate) use manager::StateManager;
pub(crate) use observer::{KeptObserver, Observer, Stale};
pub(crate) use outbox::{Orders, Outbox};
pub(crate) use packed::{Packed, Schema};
pub use player::{InputValue, Owner, Presence};
pub(crate) use record::{ChangeRecord, Phase};
pub(crate) use storage::ByType;
pub(crate) use stored::{SavedState, SharedState};
pub(crate) use tenants::Tenants;
pub(crate) use types::{AnyValue, Kind, Types, ValueKind, share_change};
pub(crate) use universal_scene::UniversalScene;

use crate::tasks::TaskManager;

/// A system's place in its scene, where systems are in the order of their names. The host comes last.
pub(crate) type SystemIndex = usize;
/// A change type's place in its scene's [`Types`].
pub(crate) type TypeIndex = usize;

/// Calls `f` with each item, in parallel if they add up to enough `work`, counted in slots or pages
/// that are touched. Below that, timing the loop would cost as much as running it.
#[inline]
#[track_caller]
fn spread<T: Send>(tasks: &TaskManager, work: usize, items: impl Iterator<Item = T>, f: impl Fn(&mut T) + Sync) {
    const WORTH_SPREADING: usize = 1024;
    if work < WORTH_SPREADING { items.for_each(|mut item| f(&mut item)) } else { tasks.for_each_of(items, f) }
}

/// A set of slots for each change type.
#[derive(Clone, Default)]
pub(crate) struct SlotSets(Vec<slots::SlotSet>);

impl SlotSets {
    #[inline]
    pub fn get(&self, index: TypeIndex) -> &slots::SlotSet {
        static NONE: slots::SlotSet = slots::SlotSet::new();
        self.0.get(index).unwrap_or(&NONE)
    }

    #[inline]
    pub fn get_mut(&mut self, index: TypeIndex) -> &mut slots::SlotSet {
        if index >= self.0.len() {
            self.0.resize_with(index + 1, Default::default);
        }
        &mut self.0[index]
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeIndex, &slots::SlotSet)> {
        self.0.iter().enumerate().filter(|(_, slots)| !slots.is_empty())
    }

    pub fn remove_all(&mut self, removed: &slots::SlotSet) {
        self.0.iter_mut().for_each(|slots| slots.remove_all(removed));
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(slots::SlotSet::clear);
    }
}
