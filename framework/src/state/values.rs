//! The typed half of the value controller: committed columns and queued posts, behind traits that
//! let distribution handle any value type.

use std::any::Any;

use super::column::{Column, Page};
use super::slots::{self, Slot, SlotSet};
use super::types::AnyValue;
use super::{Directory, Value, cast, cast_mut};
use crate::data::Data;
use crate::error::Result;
use crate::tasks::TaskManager;
use crate::{ObjectId, codec};

pub trait AnyColumn: Any + Send + Sync {
    fn slots(&self) -> &SlotSet;
    fn put_copy(&mut self, slot: Slot, value: &AnyValue);
    fn remove_all(&mut self, slots: &SlotSet);
    fn clear(&mut self);
    fn copy_from(&mut self, source: &dyn AnyColumn, slots: &SlotSet, tasks: &TaskManager, pages: &mut Vec<u32>);
    /// The sum of the hashes of a page's values, each seeded with its object's id.
    fn hash_page(&self, page: usize, directory: &Directory) -> u64;
    fn to_data(&self, slot: Slot) -> Option<Data>;
    fn save(&self) -> Result<codec::Bytes>;
    fn restore(&mut self, bytes: &[u8], directory: &Directory) -> Result<()>;
}

impl<T: Value> AnyColumn for Column<T> {
    fn slots(&self) -> &SlotSet {
        &self.slots
    }

    fn put_copy(&mut self, slot: Slot, value: &AnyValue) {
        self.put(slot, Some(cast::<T>(value).clone()));
    }

    fn remove_all(&mut self, slots: &SlotSet) {
        self.remove_all(slots);
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn copy_from(&mut self, source: &dyn AnyColumn, slots: &SlotSet, tasks: &TaskManager, pages: &mut Vec<u32>) {
        self.copy_from(cast(source), slots, tasks, pages);
    }

    fn hash_page(&self, page: usize, directory: &Directory) -> u64 {
        let slots = slots::bits(self.slots.word(page)).map(|bit| slots::join(page, bit));
        slots.fold(0, |sum, slot| sum.wrapping_add(codec::hash(directory.id(slot).0, &self.get(slot))))
    }

    fn to_data(&self, slot: Slot) -> Option<Data> {
        Data::of(self.get(slot)?).ok()
    }

    fn save(&self) -> Result<codec::Bytes> {
        codec::encode(&self.iter().collect::<Vec<_>>())
    }

    fn restore(&mut self, bytes: &[u8], directory: &Directory) -> Result<()> {
        let values: Vec<(Slot, T)> = codec::decode(bytes)?;
        values
            .into_iter()
            .filter(|(slot, _)| directory.live().contains(*slot))
            .for_each(|(slot, value)| self.put(slot, Some(value)));
        Ok(())
    }
}

/// One system's posts of one type. A later post to an object replaces an earlier one, so
/// successors read this as they read the committed column, and committing it is mostly a trade of pages.
pub struct Posts<T> {
    pub column: Column<T>,
    /// Posts to objects that the task could not see: those created in the same clock, or gone.
    pub unplaced: Vec<(ObjectId, Option<T>)>,
    /// The slots whose posts clear the value, or did until a later post.
    cleared: SlotSet,
}

impl<T> Default for Posts<T> {
    fn default() -> Self {
        Self { column: Column::default(), unplaced: Vec::new(), cleared: SlotSet::new() }
    }
}

impl<T> Posts<T> {
    #[inline(always)]
    pub fn put(&mut self, id: ObjectId, slot: Option<Slot>, value: Option<T>) {
        let Some(slot) = slot else { return self.unplaced.push((id, value)) };
        if value.is_none() {
            self.cleared.insert(slot);
        }
        self.column.put(slot, value);
    }

    /// Those of a page's posts that leave their object without the value.
    #[inline]
    pub fn cleared(&self, page: usize) -> u64 {
        let candidates = slots::bits(self.cleared.word(page) & self.column.slots.word(page));
        candidates.filter(|&bit| self.column.get(slots::join(page, bit)).is_none()).fold(0, |word, bit| word | 1 << bit)
    }
}

pub trait AnyPosts: Any + Send + Sync {
    fn column(&self) -> &dyn AnyColumn;
    fn unplaced(&self) -> usize;
    fn slots(&self) -> &SlotSet;
    /// Gives unplaced posts their slots, and drops those whose objects do not exist.
    fn place(&mut self, directory: &Directory);
    fn drop_all(&mut self, slots: &SlotSet);
    /// Writes the posts to `column`, and the values that they replace to `previous`.
    fn commit(
        &mut self,
        column: &mut dyn AnyColumn,
        previous: Option<&mut dyn AnyColumn>,
        tasks: &TaskManager,
        pages: &mut Vec<u32>,
    );
    /// Writes copies of the posts to `column`.
    fn lay_over(&self, column: &mut dyn AnyColumn);
    fn clear(&mut self);
    fn clear_unplaced(&mut self);
    /// The posts by id, or `None` if there are none.
    fn pack(&self, directory: &Directory, only_unplaced: bool) -> Result<Option<codec::Bytes>>;
    fn unpack(&mut self, bytes: &[u8], directory: &Directory) -> Result<()>;
}

impl<T: Value> AnyPosts for Posts<T> {
    fn column(&self) -> &dyn AnyColumn {
        &self.column
    }

    fn unplaced(&self) -> usize {
        self.unplaced.len()
    }

    fn slots(&self) -> &SlotSet {
        &self.column.slots
    }

    fn place(&mut self, directory: &Directory) {
        // New objects mostly have consecutive slots, so a page's word is written once.
        let (mut last, mut word) = (0, 0);
        for (id, value) in self.unplaced.drain(..) {
            let Some(slot) = directory.slot_near(id, last) else { continue };
            let (page, bit) = slots::split(slot);
            if page != slots::split(last).0 {
                self.column.slots.add_word(slots::split(last).0, std::mem::take(&mut word));
            }
            if value.is_none() {
                self.cleared.insert(slot);
            }
            self.column.page_mut(page).items_mut()[bit] = value;
            (last, word) = (slot, word | 1 << bit);
        }
        self.column.slots.add_word(slots::split(last).0, word);
    }

    fn drop_all(&mut self, slots: &SlotSet) {
        self.column.remove_all(slots);
    }

    fn commit(
        &mut self,
        column: &mut dyn AnyColumn,
        previous: Option<&mut dyn AnyColumn>,
        tasks: &TaskManager,
        pages: &mut Vec<u32>,
    ) {
        let column: &mut Column<T> = cast_mut(column);
        for slot in self.cleared.iter() {
            if self.column.slots.contains(slot) && self.column.get(slot).is_none() {
                self.column.take(slot);
                column.take(slot);
            }
        }
        column.exchange(&mut self.column, tasks, pages);
        if let Some(previous) = previous {
            cast_mut::<Column<T>>(previous).exchange(&mut self.column, tasks, pages);
        }
        AnyPosts::clear(self);
    }

    fn lay_over(&self, column: &mut dyn AnyColumn) {
        let column: &mut Column<T> = cast_mut(column);
        self.column.slots.iter().for_each(|slot| match self.column.get(slot) {
            Some(value) => column.put(slot, Some(value.clone())),
            None => drop(column.take(slot)),
        });
    }

    fn clear(&mut self) {
        self.column.clear();
        self.unplaced.clear();
        self.cleared.clear();
    }

    fn clear_unplaced(&mut self) {
        self.unplaced.clear();
    }

    fn pack(&self, directory: &Directory, only_unplaced: bool) -> Result<Option<codec::Bytes>> {
        let placed = self
            .column
            .slots
            .iter()
            .take_while(|_| !only_unplaced)
            .map(|slot| (directory.id(slot), self.column.get(slot)));
        let posts: Vec<_> = placed.chain(self.unplaced.iter().map(|(id, value)| (*id, value.as_ref()))).collect();
        // A one-item list stands for a value, since a unit struct and `None` could encode alike.
        let posts: Vec<_> = posts.into_iter().map(|(id, value)| (id, value.map(|value| [value]))).collect();
        (!posts.is_empty()).then(|| codec::encode(&posts)).transpose()
    }

    fn unpack(&mut self, bytes: &[u8], directory: &Directory) -> Result<()> {
        for (id, value) in codec::decode::<Vec<(ObjectId, Option<[T; 1]>)>>(bytes)? {
            self.put(id, directory.slot(id), value.map(|[value]| value));
        }
        Ok(())
    }
}

/// The posts of one type from one piece of a parallel loop.
pub struct LanePosts<T> {
    /// Posts to the page that the piece walks, which is nearly all of them.
    pub page: Page<T>,
    pub word: u64,
    cleared: u64,
    others: Vec<(ObjectId, Option<Slot>, Option<T>)>,
}

impl<T> Default for LanePosts<T> {
    fn default() -> Self {
        Self { page: Page::default(), word: 0, cleared: 0, others: Vec::new() }
    }
}

impl<T> LanePosts<T> {
    #[inline(always)]
    pub fn put(&mut self, own_page: Option<usize>, id: ObjectId, slot: Option<Slot>, value: Option<T>) {
        match slot.map(slots::split) {
            Some((page, bit)) if Some(page) == own_page => {
                self.cleared |= u64::from(value.is_none()) << bit;
                self.word |= 1 << bit;
                self.page.items_mut()[bit] = value;
            }
            _ => self.others.push((id, slot, value)),
        }
    }
}

pub trait AnyLanePosts: Any + Send + Sync {
    fn new_posts(&self) -> Box<dyn AnyPosts>;
    fn is_empty(&self) -> bool;
    /// Takes the outbox's page if that is idle, so that a value has two buffers and not three.
    fn borrow_page(&mut self, page: usize, posts: &mut dyn AnyPosts);
    fn move_to(&mut self, page: usize, posts: &mut dyn AnyPosts);
}

impl<T: Value> AnyLanePosts for LanePosts<T> {
    fn new_posts(&self) -> Box<dyn AnyPosts> {
        Box::new(Posts::<T>::default())
    }

    fn is_empty(&self) -> bool {
        self.word == 0 && self.others.is_empty()
    }

    fn borrow_page(&mut self, page: usize, posts: &mut dyn AnyPosts) {
        let column = &mut cast_mut::<Posts<T>>(posts).column;
        if self.page.items().is_none() && column.slots.word(page) == 0 {
            std::mem::swap(column.page_mut(page), &mut self.page);
        }
    }

    fn move_to(&mut self, page: usize, posts: &mut dyn AnyPosts) {
        let posts: &mut Posts<T> = cast_mut(posts);
        let word = std::mem::take(&mut self.word);
        if word != 0 {
            let earlier = posts.column.slots.word(page);
            match posts.column.page_mut(page) {
                unused if earlier == 0 => std::mem::swap(unused, &mut self.page),
                used => used.exchange(earlier, &mut self.page, word),
            }
            self.page.release(earlier & word);
            posts.column.slots.add_word(page, word);
            posts.cleared.add_word(page, std::mem::take(&mut self.cleared));
        }
        self.others.drain(..).for_each(|(id, slot, value)| posts.put(id, slot, value));
    }
}
