//! The shortest way from a type to its values.
//!
//! A look-up of a scattered object waits for memory twice. A processor overlaps the waits of as many
//! look-ups as fit in its window of instructions, so each load and branch on the way costs time.

use std::any::TypeId;
use std::mem::MaybeUninit;

use super::Column;
use super::column::LazyBlock;
use crate::state::slots::{self, BLOCK, Slot};

const PLACES: usize = 32;

/// A column's set and blocks.
pub struct Direct<'a, T> {
    /// Invariant: both are of one column, which is borrowed for `'a`.
    words: &'a [u64],
    blocks: *const LazyBlock<T>,
}

impl<'a, T> Direct<'a, T> {
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<&'a T> {
        let ((page, bit), slot) = (slots::split(slot), slot as usize);
        // SAFETY: by the column's invariant, a slot in its set has a block and an item.
        (self.words.get(page)? >> bit & 1 == 1)
            .then(|| unsafe { &*(*self.blocks.add(slot / BLOCK)).0.get().unwrap_unchecked().item(slot) })
    }
}

/// Columns of any types, each in a place that is a constant of its type.
pub struct DirectColumns<'a> {
    /// Invariant: where an id is not that of the private `Vacant`, its place holds a `Direct` of that type.
    ids: [TypeId; PLACES],
    places: [MaybeUninit<Direct<'a, ()>>; PLACES],
}

enum Vacant {}

// SAFETY: it stands for shared references to columns of `Sync` items.
unsafe impl Send for DirectColumns<'_> {}
// SAFETY: as above.
unsafe impl Sync for DirectColumns<'_> {}

impl<'a> DirectColumns<'a> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { ids: [TypeId::of::<Vacant>(); PLACES], places: [const { MaybeUninit::uninit() }; PLACES] }
    }

    /// Replaces whatever had that place. `place` counts modulo the table's size.
    #[inline]
    pub fn enter<T: Sync + 'static>(&mut self, place: usize, column: &'a Column<T>) {
        let direct = Direct { words: column.slots.all_words(), blocks: column.blocks.as_ptr().cast() };
        (self.ids[place % PLACES], self.places[place % PLACES]) = (TypeId::of::<T>(), MaybeUninit::new(direct));
    }

    #[inline(always)]
    pub fn of<T: 'static>(&self, place: usize) -> Option<Direct<'a, T>> {
        (self.ids[place % PLACES] == TypeId::of::<T>()).then(|| {
            // SAFETY: by the invariant.
            let Direct { words, blocks } = *unsafe { self.places[place % PLACES].assume_init_ref() };
            Direct { words, blocks: blocks.cast() }
        })
    }
}
