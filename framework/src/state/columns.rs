//! The committed values: a column for each type, and what is done to whole columns in parallel.

use std::any::Any;
use std::mem::needs_drop;

use super::slots::{self, Slot, SlotSet};
use super::storage::{ByType, Column, DirectColumns, Upcast};
use super::{Access, AnyValue, Directory, Value, spread};
use crate::codec;
use crate::data::Data;
use crate::error::Result;
use crate::tasks::TaskManager;

pub type Columns = ByType<dyn AnyColumn>;

/// What moving the items of one page counts as, for [`spread`].
const PAGE_WORK: usize = 4;

impl<T: Send> Column<T> {
    /// Moves all of `posts` in. With `keeps_replaced`, `posts` is left with the items that they replaced.
    pub fn exchange(&mut self, posts: &mut Self, keeps_replaced: bool, tasks: &TaskManager) {
        let (limit, work) = (posts.slots().block_limit(), posts.slots().page_count() * PAGE_WORK);
        let pairs = self.blocks_mut(limit).zip(posts.blocks_mut(limit)).filter(|(_, posts)| posts.summary() != 0);
        spread(tasks, work, pairs, |(own, posts)| own.exchange(posts, keeps_replaced));
    }

    /// Drops the items of `slots` or, with `None`, all. Those that own something are dropped in parallel.
    pub fn drop_all(&mut self, slots: Option<&SlotSet>, tasks: &TaskManager) {
        if needs_drop::<T>() && !self.slots().is_empty() {
            let doomed = slots.unwrap_or(self.slots());
            let (limit, work) = (self.slots().block_limit(), doomed.page_count() * 64);
            let blocks = self.blocks_mut(limit);
            let blocks = blocks
                .filter(|block| block.summary() & slots.map_or(u64::MAX, |slots| slots.block(block.index).0) != 0);
            spread(tasks, work, blocks, |block| match slots {
                Some(slots) => block.remove_all(slots),
                None => block.clear(),
            });
        }
        match slots {
            Some(slots) => self.remove_all(slots),
            None => self.clear(),
        }
    }
}

impl<T: Clone + Send + Sync> Column<T> {
    /// Makes the given slots what they are in `source`.
    pub fn copy_from(&mut self, source: &Self, slots: &SlotSet, tasks: &TaskManager) {
        let blocks = self.blocks_mut(slots.block_limit()).filter(|block| slots.block(block.index).0 != 0);
        spread(tasks, slots.page_count() * PAGE_WORK, blocks, |block| {
            let ((summary, words), first) = (slots.block(block.index), block.index * slots::PAGE);
            for (page, wanted) in slots::bits(summary).map(|page| (first + page, words[page])) {
                let (items, present) = (source.page(page), source.slots().word(page));
                block.remove_word(page, wanted & !present);
                match (items.full(), wanted & present) {
                    (_, 0) => {}
                    (Some(items), word) => block.put_word(page, word, |bit| items[bit].clone()),
                    (None, word) => block.put_word(page, word, |bit| items.get(bit).expect("it is present").clone()),
                }
            }
        });
    }
}

/// A column of values of any type.
pub trait AnyColumn: Any + Send + Sync {
    fn slots(&self) -> &SlotSet;
    fn item(&self, slot: Slot) -> Option<&AnyValue>;
    fn enter<'a>(&'a self, table: &mut DirectColumns<'a>);
    fn drop_all(&mut self, slots: Option<&SlotSet>, tasks: &TaskManager);
    fn copy_from(&mut self, source: &dyn AnyColumn, slots: &SlotSet, tasks: &TaskManager);
    /// The sum of the hashes of a page's values, each seeded with its object's id.
    fn hash_page(&self, page: usize, directory: &Directory) -> u64;
    fn to_data(&self, slot: Slot) -> Option<Result<Data>>;
    fn encode(&self, slot: Slot) -> Option<Result<codec::Bytes>>;
    fn save(&self) -> Result<codec::Bytes>;
    fn restore(&mut self, bytes: &[u8], directory: &Directory) -> Result<()>;
}

impl Upcast for dyn AnyColumn {
    fn upcast(&self) -> &dyn Any {
        self
    }
}

/// Casts an erased container back. Its type index fixes its type, so this cannot fail.
pub fn cast<T: 'static>(any: &dyn Any) -> &T {
    any.downcast_ref().expect("a type index stands for one type")
}

/// As [`cast`].
pub fn cast_mut<T: 'static>(any: &mut dyn Any) -> &mut T {
    any.downcast_mut().expect("a type index stands for one type")
}

impl<T: Value> AnyColumn for Column<T> {
    fn slots(&self) -> &SlotSet {
        self.slots()
    }

    fn item(&self, slot: Slot) -> Option<&AnyValue> {
        Some(self.get(slot)?)
    }

    fn enter<'a>(&'a self, table: &mut DirectColumns<'a>) {
        table.enter(const { Access::shortcut(T::NAME) }, self);
    }

    fn drop_all(&mut self, slots: Option<&SlotSet>, tasks: &TaskManager) {
        self.drop_all(slots, tasks);
    }

    fn copy_from(&mut self, source: &dyn AnyColumn, slots: &SlotSet, tasks: &TaskManager) {
        self.copy_from(cast(source), slots, tasks);
    }

    fn hash_page(&self, page: usize, directory: &Directory) -> u64 {
        let slots = slots::bits(self.slots().word(page)).map(|bit| slots::join(page, bit));
        slots.fold(0, |sum, slot| sum.wrapping_add(codec::hash(directory.id(slot).0, &self.get(slot))))
    }

    fn to_data(&self, slot: Slot) -> Option<Result<Data>> {
        self.get(slot).map(Data::of)
    }

    fn encode(&self, slot: Slot) -> Option<Result<codec::Bytes>> {
        self.get(slot).map(codec::encode)
    }

    fn save(&self) -> Result<codec::Bytes> {
        codec::encode_for::<Vec<(Slot, T)>>(&self.iter().collect::<Vec<_>>())
    }

    fn restore(&mut self, bytes: &[u8], directory: &Directory) -> Result<()> {
        let values: Vec<(Slot, T)> = codec::decode(bytes)?;
        values
            .into_iter()
            .filter(|(slot, _)| directory.live().contains(*slot))
            .for_each(|(slot, value)| self.put(slot, value));
        Ok(())
    }
}
