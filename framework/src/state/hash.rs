//! State hashes, for each type.
//!
//! A type's hash is the sum of its values' hashes, each seeded with its object's id, so it depends
//! on neither slots nor order. Sums are kept for each page, from the first time anyone asks, and
//! only pages that changed are hashed again.

use super::slots::{self, SlotSet};
use super::{ByType, Store, TypeIndex, Types};
use crate::random;
use crate::tasks::TaskManager;

/// The name under which the set of objects is hashed.
pub const OBJECTS: &str = "objects";

#[derive(Default)]
struct Sums {
    pages: Vec<u64>,
    total: u64,
    stale: SlotSet,
}

impl Sums {
    fn refresh(&mut self, tasks: &TaskManager, list: &mut Vec<u32>, hash: impl Fn(usize) -> u64 + Sync) -> u64 {
        self.stale.list_pages(list);
        self.stale.clear();
        self.pages.resize(self.pages.len().max(list.last().map_or(0, |&last| last as usize + 1)), 0);
        let sum = |pages: &[u64]| list.iter().fold(0_u64, |sum, &page| sum.wrapping_add(pages[page as usize]));
        let before = sum(&self.pages);
        let mut nothing = vec![(); self.pages.len()];
        tasks.for_picked(list, &mut self.pages, &mut nothing, |page, sum, ()| *sum = hash(page));
        self.total = self.total.wrapping_sub(before).wrapping_add(sum(&self.pages));
        self.total
    }
}

pub struct Hashes {
    objects: Sums,
    values: ByType<Sums>,
    list: Vec<u32>,
}

impl Hashes {
    pub fn new(store: &Store, types: &Types) -> Self {
        let mut hashes = Self { objects: Sums::default(), values: ByType::default(), list: Vec::new() };
        for (index, ..) in types.values().filter(|(.., kind)| !kind.view) {
            hashes.values.get_or(index, Box::default);
        }
        hashes.objects_changed(store.directory.live());
        hashes
    }

    pub fn values_changed(&mut self, index: TypeIndex, slots: &SlotSet) {
        if let Some(sums) = self.values.get_mut(index) {
            sums.stale.add_all(slots);
        }
    }

    pub fn objects_changed(&mut self, slots: &SlotSet) {
        self.objects.stale.add_all(slots);
        self.values.iter_mut().for_each(|(_, sums)| sums.stale.add_all(slots));
    }

    /// Calls `visit` with the name and hash of the objects and of each simulated value type. A type
    /// that no object has hashes to zero.
    pub fn each(
        &mut self,
        store: &Store,
        types: &Types,
        tasks: &TaskManager,
        mut visit: impl FnMut(&'static str, u64),
    ) {
        let directory = &store.directory;
        let hash_objects = |page| {
            let slots = slots::bits(directory.live().word(page)).map(|bit| slots::join(page, bit));
            let hashes = slots.map(|slot| {
                random::derive(directory.id(slot).0, directory.name(slot).map_or(0, |name| random::key_of(name)))
            });
            hashes.fold(0, u64::wrapping_add)
        };
        visit(OBJECTS, self.objects.refresh(tasks, &mut self.list, hash_objects));
        for (index, sums) in self.values.iter_mut() {
            if let Some(column) = store.columns.get(index) {
                visit(types[index].name, sums.refresh(tasks, &mut self.list, |page| column.hash_page(page, directory)));
            }
        }
    }
}
