//! State hashes, for each type.
//!
//! A type's hash is the sum of its values' hashes, each seeded with its object's id, so it depends
//! on neither slots nor order. Sums are kept for each page, from the first time anyone asks, and
//! only pages that changed are hashed again.

use super::slots::{self, PAGE, SlotSet};
use super::{ChangeRecord, Columns, Directory, TypeIndex, Types, spread};
use crate::random;
use crate::root::Root;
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
    fn refresh(&mut self, tasks: &TaskManager, hash: impl Fn(usize) -> u64 + Sync) -> u64 {
        /// Pages for one thread at a time.
        const RUN: usize = 4;
        let stale = &self.stale;
        self.pages.resize(self.pages.len().max(stale.block_limit() * PAGE), 0);
        let sum = |pages: &[u64]| stale.words().fold(0_u64, |sum, (page, _)| sum.wrapping_add(pages[page]));
        let before = sum(&self.pages);
        let blocks = self.pages.chunks_mut(PAGE).enumerate().filter(|(block, _)| stale.block(*block).0 != 0);
        let runs = blocks.flat_map(|(block, sums)| (block * PAGE..).step_by(RUN).zip(sums.chunks_mut(RUN)));
        let runs = runs.filter(|(first, _)| stale.block(first / PAGE).0 >> (first % PAGE) & slots::low_bits(RUN) != 0);
        spread(tasks, stale.page_count() * 256, runs, |(first, sums)| {
            (*first..)
                .zip(sums.iter_mut())
                .filter(|(page, _)| stale.word(*page) != 0)
                .for_each(|(page, sum)| *sum = hash(page));
        });
        self.total = self.total.wrapping_sub(before).wrapping_add(sum(&self.pages));
        self.stale.clear();
        self.total
    }
}

pub struct Hashes {
    objects: Sums,
    values: Vec<(TypeIndex, Sums)>,
    root: Root,
}

impl Hashes {
    pub fn new(directory: &Directory, columns: &Columns, root: Root) -> Self {
        let all = || Sums { stale: directory.live().clone(), ..Sums::default() };
        Self { objects: all(), values: columns.iter().map(|(index, _)| (index, all())).collect(), root }
    }

    pub fn read(&mut self, record: &ChangeRecord<'_>) {
        record.changed_objects().for_each(|slots| self.objects.stale.add_all(slots));
        for (index, sums) in &mut self.values {
            let values = record.values_of(*index).map(|change| &change.slots);
            values.chain(record.changed_objects()).for_each(|slots| sums.stale.add_all(slots));
        }
    }

    /// For changes that no record tells of: to the values of a type or, with `None`, to the objects.
    pub fn mark_stale(&mut self, of: Option<TypeIndex>, slots: &SlotSet) {
        let values = self.values.iter_mut().filter(|(index, _)| of.is_none_or(|of| of == *index));
        let all = values.map(|(_, sums)| sums).chain(of.is_none().then_some(&mut self.objects));
        all.for_each(|sums| sums.stale.add_all(slots));
    }

    /// Calls `visit` with the name and hash of the objects and of each simulated value type. A type
    /// that no object has hashes to zero.
    pub fn each(
        &mut self,
        directory: &Directory,
        columns: &Columns,
        types: &Types,
        tasks: &TaskManager,
        mut visit: impl FnMut(&'static str, u64),
    ) {
        let hash_objects = |page| {
            let slots = slots::bits(directory.live().word(page)).map(|bit| slots::join(page, bit));
            let hashes = slots.map(|slot| {
                random::derive(directory.id(slot).0, directory.name(slot).map_or(0, |name| random::key_of(name)))
            });
            hashes.fold(0, u64::wrapping_add)
        };
        visit(OBJECTS, self.objects.refresh(tasks, hash_objects));
        for (index, sums) in &mut self.values {
            if let Some(column) = columns.get(*index) {
                let hash = |page| self.root.enter(|| column.hash_page(page, directory));
                visit(types[*index].name, sums.refresh(tasks, hash));
            }
        }
    }
}
