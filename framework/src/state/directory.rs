//! Which objects exist, where their data lies, and what they are called.

use std::cell::Cell;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::batch::NO_SLOT;
use super::slots::{self, PAGE, Slot, SlotSet};
use super::spread;
use super::storage::Column;
use crate::tasks::TaskManager;
use crate::{ObjectId, random};

/// The most objects in a scene.
pub const MAX_OBJECTS: usize = 1 << 26;

/// The slot of [`ObjectId::SCENE`]. The scene is stored as an object that every system extends,
/// which is how the scene's change controller and the objects' share one implementation.
pub const SCENE_SLOT: Slot = 0;

/// What a free slot holds. Ids are hashes, so an object is as likely to have it as another object's id.
const VACANT: ObjectId = ObjectId(0xD1B5_4A32_D192_ED03);

/// The index is in this many parts, so that many threads can change it.
const SHARDS: usize = 16;
/// Fewer changes to the index than this are not worth a second thread.
const MANY: usize = 4096;

/// The id is beside the slot, so a look-up needs no third load to confirm it.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Indexed {
    id: u64,
    slot: Slot,
}

/// Ids are hashes already. A table uses their lowest and highest bits, so the shard is from the middle.
#[inline(always)]
fn shard_of(id: ObjectId) -> usize {
    (id.0 >> 40) as usize % SHARDS
}

pub struct Directory {
    ids: Vec<[ObjectId; PAGE]>,
    live: SlotSet,
    index: [HashTable<Indexed>; SHARDS],
    names: Column<Arc<str>>,
    by_name: HashTable<Slot>,
    /// No page before this one has a free slot.
    first_gap: usize,
    /// How often slots have been freed. While it stays the same, a slot that was looked up is still right.
    version: u64,
}

impl Directory {
    pub fn new() -> Self {
        let mut directory = Self {
            ids: Vec::new(),
            live: SlotSet::new(),
            index: Default::default(),
            names: Column::default(),
            by_name: HashTable::new(),
            first_gap: 0,
            version: 0,
        };
        directory.insert_at(SCENE_SLOT, ObjectId::SCENE);
        directory
    }

    /// The slots in use, the scene's included.
    #[inline]
    pub fn live(&self) -> &SlotSet {
        &self.live
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn object_count(&self) -> usize {
        self.index.iter().map(HashTable::len).sum::<usize>() - 1
    }

    #[inline(always)]
    pub fn slot(&self, id: ObjectId) -> Option<Slot> {
        self.index[shard_of(id)].find(id.0, |entry| { entry.id } == id.0).map(|entry| entry.slot)
    }

    /// The object's slot, if that is `near` or the one after it.
    #[inline(always)]
    fn slot_near(&self, id: ObjectId, near: Slot) -> Option<Slot> {
        let is_at = |slot: Slot| self.ids.as_flattened().get(slot as usize) == Some(&id);
        [near, near.wrapping_add(1)].into_iter().find(|&slot| is_at(slot))
    }

    #[inline(always)]
    pub fn id(&self, slot: Slot) -> ObjectId {
        self.ids.as_flattened()[slot as usize]
    }

    #[inline(always)]
    pub fn page(&self, page: usize) -> &[ObjectId; PAGE] {
        &self.ids[page]
    }

    pub fn find(&self, name: &str) -> Option<ObjectId> {
        let slot =
            self.by_name.find(random::key_of(name), |&slot| self.name(slot).is_some_and(|known| **known == *name));
        slot.map(|&slot| self.id(slot))
    }

    #[inline]
    pub fn name(&self, slot: Slot) -> Option<&Arc<str>> {
        self.names.get(slot)
    }

    /// An object as a message speaks of it.
    pub fn describe(&self, id: ObjectId) -> String {
        match self.slot(id).and_then(|slot| self.name(slot)) {
            Some(name) => format!("object `{name}`"),
            None if id == ObjectId::SCENE => "the scene".into(),
            None => format!("object {id}"),
        }
    }

    /// Gives ids the lowest free slots, in order. That keeps data dense and follows from the live slots
    /// alone, so a restored scene goes on as the saved one would have. The slots are left both in
    /// `slots` and in `given`. The error is the first id that was taken.
    pub fn insert_all(
        &mut self,
        ids: &[ObjectId],
        slots: &mut Vec<Slot>,
        given: &mut SlotSet,
        tasks: &TaskManager,
    ) -> Result<(), ObjectId> {
        given.clear();
        // Free slots are taken a word at a time.
        let mut wanted = ids.len();
        while wanted > 0 {
            let free = !self.live.word(self.first_gap);
            let word = match (wanted < PAGE).then(|| slots::bits(free).nth(wanted)).flatten() {
                Some(first_unused) => free & slots::low_bits(first_unused),
                None => free,
            };
            given.add_word(self.first_gap, word);
            wanted -= word.count_ones() as usize;
            self.first_gap += usize::from(word == free);
        }
        self.live.add_all(given);
        self.cover(self.first_gap + 1);

        // Each block then takes its stretch of the ids.
        slots.resize(ids.len(), 0);
        let (mut new_ids, mut new_slots) = (ids, &mut slots[..]);
        let blocks = self.ids.chunks_mut(PAGE).enumerate().filter(|(block, _)| given.block(*block).0 != 0);
        let blocks = blocks.map(|(block, pages)| {
            let count = given.block(block).1.iter().map(|word| word.count_ones() as usize).sum();
            (
                block,
                pages,
                new_ids.split_off(..count).unwrap_or_default(),
                new_slots.split_off_mut(..count).unwrap_or_default(),
            )
        });
        spread(tasks, ids.len() / 8, blocks, |(block, pages, ids, slots)| {
            let ((summary, words), mut new) = (given.block(*block), ids.iter().zip(slots.iter_mut()));
            for page in slots::bits(summary) {
                for (bit, (id, slot)) in slots::bits(words[page]).zip(&mut new) {
                    (pages[page][bit], *slot) = (*id, slots::join(*block * PAGE + page, bit));
                }
            }
        });
        self.index_all(given, ids.len(), tasks).map_or(Ok(()), |slot| Err(self.id(slot)))
    }

    fn cover(&mut self, pages: usize) {
        self.ids.resize(self.ids.len().max(pages), [VACANT; PAGE]);
    }

    /// Enters the ids of `count` slots in the index. Returns the first slot whose id was there already.
    fn index_all(&mut self, slots: &SlotSet, count: usize, tasks: &TaskManager) -> Option<Slot> {
        if count >= MANY {
            self.index.iter_mut().for_each(|table| table.reserve(count / SHARDS, |entry| entry.id));
        }
        self.edit_index(slots, count, tasks, |table, new| {
            match table.entry(new.id, |entry| { entry.id } == { new.id }, |entry| entry.id) {
                Entry::Vacant(place) => _ = place.insert(new),
                Entry::Occupied(_) => return false,
            }
            true
        })
    }

    /// Calls `edit` for the id in each of `count` slots, and returns the first slot for which it fails.
    /// Each thread has some of the shards, and picks their ids out of all the pages.
    #[inline]
    fn edit_index(
        &mut self,
        slots: &SlotSet,
        count: usize,
        tasks: &TaskManager,
        edit: impl Fn(&mut HashTable<Indexed>, Indexed) -> bool + Sync,
    ) -> Option<Slot> {
        let groups = if count < MANY { 1 } else { tasks.threads().next_power_of_two().min(SHARDS) };
        let (size, ids, mut failures) = (SHARDS / groups, &self.ids, [None; SHARDS]);
        let parts = self.index.chunks_mut(size).zip(&mut failures).enumerate();
        spread(tasks, count * (groups - 1), parts, |(group, (tables, failure))| {
            for (page, mut word) in slots.words() {
                let ids = &ids[page];
                if groups > 1 {
                    let is_ours = |id| shard_of(id) >> size.ilog2() == *group;
                    word &= ids.iter().rev().fold(0, |ours, &id| ours << 1 | u64::from(is_ours(id)));
                }
                for bit in slots::bits(word) {
                    let (id, slot) = (ids[bit], slots::join(page, bit));
                    if !edit(&mut tables[shard_of(id) & (size - 1)], Indexed { id: id.0, slot }) {
                        failure.get_or_insert(slot);
                    }
                }
            }
        });
        failures.into_iter().flatten().min()
    }

    /// `slot` must be free. Returns `false` if the id is taken.
    pub fn insert_at(&mut self, slot: Slot, id: ObjectId) -> bool {
        if self.slot(id).is_some() {
            return false;
        }
        self.index[shard_of(id)].insert_unique(id.0, Indexed { id: id.0, slot }, |entry| entry.id);
        self.cover(slot as usize / PAGE + 1);
        self.ids.as_flattened_mut()[slot as usize] = id;
        self.live.insert(slot);
        true
    }

    /// Names an object that has no name. Returns the slot of the object that loses the name to it.
    pub fn set_name(&mut self, slot: Slot, name: Arc<str>) -> Option<Slot> {
        let names = &self.names;
        let hash = |&slot: &Slot| names.get(slot).map_or(0, |name| random::key_of(name));
        let loser = match self.by_name.entry(random::key_of(&name), |&slot| names.get(slot) == Some(&name), hash) {
            Entry::Occupied(mut entry) => Some(std::mem::replace(entry.get_mut(), slot)),
            Entry::Vacant(entry) => {
                entry.insert(slot);
                None
            }
        };
        loser.and_then(|loser| self.names.take(loser));
        self.names.put(slot, name);
        loser
    }

    /// Frees slots that are in use.
    pub fn remove_all(&mut self, slots: &SlotSet, tasks: &TaskManager) {
        let Some((first_page, _)) = slots.words().next() else { return };
        let (count, before) = (slots.len(), self.object_count() + 1);
        self.live.remove_all(slots);
        // When most of the index goes, filling it anew costs less than picking it apart.
        if count > before * 3 / 4 && count > self.index.iter().map(HashTable::capacity).sum::<usize>() / 8 {
            self.index.iter_mut().for_each(HashTable::clear);
            let live = std::mem::take(&mut self.live);
            self.index_all(&live, before.saturating_sub(count), tasks);
            self.live = live;
        } else {
            self.edit_index(slots, count, tasks, |table, old| {
                table.find_entry(old.id, |entry| entry.slot == old.slot).map(|entry| entry.remove()).is_ok()
            });
        }
        let blocks = self.ids.chunks_mut(PAGE).enumerate().filter(|(block, _)| slots.block(*block).0 != 0);
        spread(tasks, count / 16, blocks, |(block, pages)| {
            let (summary, words) = slots.block(*block);
            slots::bits(summary).for_each(|page| slots::bits(words[page]).for_each(|bit| pages[page][bit] = VACANT));
        });
        for (page, word) in slots.words() {
            for slot in slots::bits(word & self.names.slots().word(page)).map(|bit| slots::join(page, bit)) {
                let hash = self.names.take(slot).map_or(0, |name| random::key_of(&name));
                _ = self.by_name.find_entry(hash, |&named| named == slot).map(|entry| entry.remove());
            }
        }
        self.first_gap = self.first_gap.min(first_page);
        self.version += 1;
    }

    /// Makes the slots of `stale` what they are in `source`. `scratch` is any set.
    pub fn copy_from(&mut self, source: &Directory, stale: &SlotSet, scratch: &mut SlotSet, tasks: &TaskManager) {
        let select = |scratch: &mut SlotSet, live: &SlotSet| {
            scratch.clear();
            scratch.add_all(stale);
            scratch.keep_only(live);
            scratch.remove(SCENE_SLOT);
        };
        select(scratch, &self.live);
        self.remove_all(scratch, tasks);
        select(scratch, &source.live);
        let new = &*scratch;
        self.cover(source.ids.len());
        // The other ids of these pages are the same on both sides.
        new.words().for_each(|(page, _)| self.ids[page] = source.ids[page]);
        self.live.add_all(new);
        self.index_all(new, new.len(), tasks);
        for (page, word) in new.words() {
            for slot in slots::bits(word & source.names.slots().word(page)).map(|bit| slots::join(page, bit)) {
                source.name(slot).and_then(|name| self.set_name(slot, name.clone()));
            }
        }
        self.version = source.version;
    }

    /// Panics unless the ids, the index and the names agree.
    pub fn validate(&self) {
        self.live.validate();
        assert_eq!(self.object_count() + 1, self.live.len(), "the index has an entry for each live slot");
        for (slot, &id) in (0..).zip(self.ids.as_flattened()) {
            assert_eq!(self.slot(id), self.live.contains(slot).then_some(slot), "slot {slot} and its id disagree");
        }
        assert!(
            (0..self.first_gap).all(|page| self.live.word(page) == u64::MAX),
            "a free slot lies before the first gap"
        );
        assert_eq!(self.by_name.len(), self.names.slots().len(), "each name is in the index of names");
        assert!(
            self.names.iter().all(|(slot, name)| self.live.contains(slot) && self.find(name) == Some(self.id(slot)))
        );
    }
}

/// Looks up a series of ids. Where they follow the order of their slots, as they do in a walk over
/// objects, it guesses each slot from the last and spares the index. It checks each guess, so it may be
/// used with any directory.
#[derive(Clone, Copy)]
pub struct Finder {
    /// [`NO_SLOT`] while the slots are scattered, since a wrong guess then costs a cache miss.
    near: Slot,
    /// Where the index last led.
    last: Slot,
}

thread_local! {
    /// For tasks, which look objects up through a reference that threads may share.
    static FINDER: Cell<Finder> = const { Cell::new(Finder::NEW) };
}

impl Finder {
    pub const NEW: Self = Self { near: NO_SLOT, last: NO_SLOT };

    #[inline(always)]
    pub fn find(&mut self, directory: &Directory, id: ObjectId) -> Option<Slot> {
        if self.near != NO_SLOT
            && let Some(slot) = directory.slot_near(id, self.near)
        {
            self.near = slot;
            return Some(slot);
        }
        let slot = directory.slot(id)?;
        let is_close = slot.wrapping_sub(self.last).wrapping_sub(1) < PAGE as Slot;
        *self = Self { near: if is_close { slot } else { NO_SLOT }, last: slot };
        Some(slot)
    }

    /// [Finds](Self::find) with the calling thread's own finder.
    #[inline(always)]
    pub fn find_here(directory: &Directory, id: ObjectId) -> Option<Slot> {
        let mut finder = FINDER.get();
        finder.find(directory, id).inspect(|_| FINDER.set(finder))
    }

    /// Tells the calling thread's finder which slot is likely to be asked for next.
    #[inline(always)]
    pub fn expect(slot: Slot) {
        FINDER.set(Self { near: slot, last: slot });
    }

    #[inline(always)]
    pub fn expected() -> Slot {
        FINDER.get().near
    }
}
