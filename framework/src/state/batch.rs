//! Lists that one task writes and many observers read, each at its own pace, without a copy.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::slots::Slot;
use super::{Directory, Finder, spread};
use crate::ObjectId;
use crate::tasks::TaskManager;

/// Stands for the slot of an object that does not exist. It is in no set and no column.
pub const NO_SLOT: Slot = Slot::MAX;

/// Items that one thread looks up at a time.
const CHUNK: usize = 512;

/// How many of its lent lists a task looks at as it lands. Slow readers may hold any number.
const MAX_RECLAIMED: usize = 16;

/// A list that can be emptied and keep its memory.
pub trait Reusable: Default {
    fn clear(&mut self);
}

/// A list that is written, then sealed and shared, and used again when its last reader has let go.
///
/// Which lists are free is decided as their task lands, and not as readers finish. So the number of
/// lists does not depend on timing, and a steady clock allocates none.
#[derive(Default)]
pub struct Recycled<T> {
    pub open: T,
    pub sealed: Option<Arc<T>>,
    lent: VecDeque<Arc<T>>,
    /// Those from `emptied` on still have their items.
    free: Vec<Arc<T>>,
    emptied: usize,
}

impl<T: Reusable> Recycled<T> {
    /// Makes the open list the sealed one.
    pub fn seal(&mut self) -> &mut T {
        self.empty_free();
        self.lent.extend(self.sealed.take());
        let list =
            Arc::get_mut(self.sealed.insert(self.free.pop().unwrap_or_default())).expect("a free list has no reader");
        self.emptied = self.free.len();
        std::mem::swap(list, &mut self.open);
        list
    }

    /// Drops the items that nobody reads any more. The writer's next task does it, apart from distribution.
    pub fn empty_free(&mut self) {
        self.free[self.emptied..].iter_mut().filter_map(Arc::get_mut).for_each(T::clear);
        self.emptied = self.free.len();
    }

    /// Lets go of the lists. Returns whether any has items left to drop, now or later.
    pub fn release(&mut self) -> bool {
        self.open.clear();
        self.lent.extend(self.sealed.take());
        for _ in 0..self.lent.len().min(MAX_RECLAIMED) {
            match self.lent.pop_front() {
                Some(list) if Arc::strong_count(&list) == 1 => self.free.push(list),
                in_use => self.lent.extend(in_use),
            }
        }
        !self.lent.is_empty() || self.emptied < self.free.len()
    }
}

/// Items that are addressed to objects, with those objects' slots.
pub struct Batch<E> {
    pub items: Vec<(ObjectId, E)>,
    /// May be longer than `items`. A reader in the background takes them as hints only, so they can be
    /// looked up again under it.
    slots: Vec<AtomicU32>,
    /// The directory's version when they were looked up.
    version: AtomicU64,
    /// Whether an object was not found.
    has_unresolved: AtomicBool,
}

impl<E> Default for Batch<E> {
    fn default() -> Self {
        Self { items: Vec::new(), slots: Vec::new(), version: AtomicU64::new(0), has_unresolved: false.into() }
    }
}

impl<E> Reusable for Batch<E> {
    fn clear(&mut self) {
        self.items.clear();
    }
}

impl<E> Batch<E> {
    #[inline]
    pub fn slots(&self) -> &[AtomicU32] {
        &self.slots[..self.items.len().min(self.slots.len())]
    }

    /// Whether some item is addressed to an object that did not exist when it was last looked up.
    pub fn has_unresolved(&self) -> bool {
        self.has_unresolved.load(Relaxed)
    }

    /// Each item's object and its slot, or [`NO_SLOT`].
    #[inline]
    pub fn addresses(&self) -> impl Iterator<Item = (ObjectId, Slot)> {
        self.items.iter().zip(&self.slots).map(|((id, _), slot)| (*id, slot.load(Relaxed)))
    }
}

impl<E: Sync> Batch<E> {
    /// Looks the objects up, once for all observers.
    pub fn resolve(&mut self, directory: &Directory, tasks: &TaskManager) {
        self.slots.resize_with(self.slots.len().max(self.items.len()), AtomicU32::default);
        self.look_up(directory, tasks, |_| true);
    }

    /// Brings the slots up to date, after objects have come or gone.
    pub fn refresh(&self, directory: &Directory, tasks: &TaskManager) {
        if self.version.load(Relaxed) != directory.version() {
            self.look_up(directory, tasks, |_| true);
        } else if self.has_unresolved() {
            self.look_up(directory, tasks, |slot| slot.load(Relaxed) == NO_SLOT);
        }
    }

    #[inline]
    fn look_up(&self, directory: &Directory, tasks: &TaskManager, is_wanted: impl Fn(&AtomicU32) -> bool + Sync) {
        self.version.store(directory.version(), Relaxed);
        self.has_unresolved.store(false, Relaxed);
        spread(tasks, self.items.len(), self.items.chunks(CHUNK).zip(self.slots.chunks(CHUNK)), |(items, slots)| {
            let (mut finder, mut has_unresolved) = (Finder::NEW, false);
            for ((id, _), slot) in items.iter().zip(slots.iter()).filter(|(_, slot)| is_wanted(slot)) {
                let found = finder.find(directory, *id);
                has_unresolved |= found.is_none();
                slot.store(found.unwrap_or(NO_SLOT), Relaxed);
            }
            if has_unresolved {
                self.has_unresolved.store(true, Relaxed);
            }
        });
    }
}

/// Appends `from` to `to`, by trading the buffers where that loses no room.
#[inline]
pub fn append<T>(to: &mut Vec<T>, from: &mut Vec<T>) {
    if to.is_empty() && to.capacity() <= from.capacity() { std::mem::swap(to, from) } else { to.append(from) }
}
