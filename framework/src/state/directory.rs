//! Which objects exist, where their data lies, and what they are called.

use std::collections::HashMap;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::slots::{self, Slot, SlotSet};
use crate::ObjectId;

/// The slot of [`ObjectId::SCENE`]. The scene is stored as an object that every system extends,
/// which is how the scene's change controller and the objects' share one implementation.
pub const SCENE_SLOT: Slot = 0;

#[derive(Clone)]
pub struct Directory {
    ids: Vec<ObjectId>,
    live: SlotSet,
    /// Ids are hashes already.
    index: HashTable<Slot>,
    by_name: HashMap<Arc<str>, ObjectId>,
    names: HashMap<Slot, Arc<str>>,
    /// No page before this one has a free slot.
    first_gap: usize,
}

impl Directory {
    pub fn new() -> Self {
        let (by_name, names) = Default::default();
        let mut directory =
            Self { ids: Vec::new(), live: SlotSet::new(), index: HashTable::new(), by_name, names, first_gap: 0 };
        directory.insert_at(SCENE_SLOT, ObjectId::SCENE);
        directory
    }

    /// The slots in use, the scene's included.
    #[inline]
    pub fn live(&self) -> &SlotSet {
        &self.live
    }

    pub fn object_count(&self) -> usize {
        self.index.len() - 1
    }

    #[inline]
    pub fn slot(&self, id: ObjectId) -> Option<Slot> {
        self.index.find(id.0, |&slot| self.ids[slot as usize] == id).copied()
    }

    /// As [`Self::slot`], for callers that mostly ask for the same object again or for the next.
    #[inline]
    pub fn slot_near(&self, id: ObjectId, last: Slot) -> Option<Slot> {
        // A free slot holds the scene's id, which no other object has.
        let is_at = |slot: Slot| self.ids.get(slot as usize) == Some(&id);
        match id {
            ObjectId::SCENE => Some(SCENE_SLOT),
            _ if is_at(last) => Some(last),
            _ if is_at(last + 1) => Some(last + 1),
            _ => self.slot(id),
        }
    }

    #[inline]
    pub fn id(&self, slot: Slot) -> ObjectId {
        self.ids[slot as usize]
    }

    pub fn find(&self, name: &str) -> Option<ObjectId> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub fn name(&self, slot: Slot) -> Option<&Arc<str>> {
        if self.names.is_empty() { None } else { self.names.get(&slot) }
    }

    /// An object as a message speaks of it.
    pub fn describe(&self, id: ObjectId) -> String {
        match self.slot(id).and_then(|slot| self.name(slot)) {
            Some(name) => format!("object `{name}`"),
            None if id == ObjectId::SCENE => "the scene".into(),
            None => format!("object {id}"),
        }
    }

    /// Gives ids the lowest free slots, which keeps data dense and follows from the live slots alone,
    /// so that a restored scene goes on as the saved one would have. It stops at the end of a page
    /// and at an id that is taken, and returns the page and the slots given out.
    #[inline]
    pub fn insert_into_page(&mut self, ids: impl Iterator<Item = ObjectId>) -> (usize, u64) {
        while self.live.word(self.first_gap) == u64::MAX {
            self.first_gap += 1;
        }
        let (page, mut word) = (self.first_gap, 0);
        for (bit, id) in slots::bits(!self.live.word(page)).zip(ids) {
            if !self.index_at(slots::join(page, bit), id) {
                break;
            }
            word |= 1 << bit;
        }
        self.live.add_word(page, word);
        (page, word)
    }

    /// `slot` must be free. Returns `false` if the id is taken.
    pub fn insert_at(&mut self, slot: Slot, id: ObjectId) -> bool {
        let is_new = self.index_at(slot, id);
        if is_new {
            self.live.insert(slot);
        }
        is_new
    }

    #[inline(always)]
    fn index_at(&mut self, slot: Slot, id: ObjectId) -> bool {
        let ids = &self.ids;
        let Entry::Vacant(entry) =
            self.index.entry(id.0, |&slot| ids[slot as usize] == id, |&slot| ids[slot as usize].0)
        else {
            return false;
        };
        entry.insert(slot);
        if slot as usize >= self.ids.len() {
            self.ids.resize((slot as usize + 1).next_multiple_of(slots::PAGE), ObjectId::SCENE);
        }
        self.ids[slot as usize] = id;
        true
    }

    /// Names an object. Returns the slot of the object that loses the name to it, if there is one.
    pub fn set_name(&mut self, slot: Slot, name: Arc<str>) -> Option<Slot> {
        let loser = self.by_name.insert(name.clone(), self.id(slot)).and_then(|id| self.slot(id));
        loser.and_then(|loser| self.names.remove(&loser));
        self.names.insert(slot, name);
        loser
    }

    /// Frees those of `slots` that are in use.
    pub fn remove_all(&mut self, slots: &SlotSet) {
        // When most of the index goes, filling it anew costs less than picking it apart.
        let rebuilds = slots.len() > self.index.len() * 3 / 4 && slots.len() > self.index.capacity() / 8;
        for (page, word) in slots.words() {
            for slot in slots::bits(word & self.live.word(page)).map(|bit| slots::join(page, bit)) {
                let id = std::mem::replace(&mut self.ids[slot as usize], ObjectId::SCENE);
                if !rebuilds && let Ok(entry) = self.index.find_entry(id.0, |&found| found == slot) {
                    entry.remove();
                }
                if !self.names.is_empty()
                    && let Some(name) = self.names.remove(&slot)
                {
                    self.by_name.remove(&name);
                }
            }
            self.live.remove_word(page, word);
            self.first_gap = self.first_gap.min(page);
        }
        if rebuilds {
            let hash = |&slot: &Slot| self.ids[slot as usize].0;
            self.index.clear();
            self.live.iter().for_each(|slot| _ = self.index.insert_unique(hash(&slot), slot, hash));
        }
    }

    /// Makes the given slots what they are in `source`.
    pub fn copy_from(&mut self, source: &Directory, slots: &SlotSet) {
        self.remove_all(slots);
        for slot in slots.iter().filter(|&slot| source.live.contains(slot)) {
            self.insert_at(slot, source.id(slot));
            if let Some(name) = source.name(slot) {
                self.set_name(slot, name.clone());
            }
        }
    }
}
