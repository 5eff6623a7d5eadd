//! One type's data for any number of objects, in pages of 64 slots.

use super::slots::{self, PAGE, Slot, SlotSet};
use crate::tasks::TaskManager;

pub type Items<T> = [Option<T>; PAGE];

/// Allocated on first use and then kept. An item counts only where its owner's set has its bit:
/// plain data is left lying when the bit goes, since nothing is gained by wiping it.
pub struct Page<T>(Option<Box<Items<T>>>);

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Page<T> {
    #[inline]
    pub fn items(&self) -> Option<&Items<T>> {
        self.0.as_deref()
    }

    #[inline]
    pub fn items_mut(&mut self) -> &mut Items<T> {
        #[cold]
        fn empty<T>() -> Box<Items<T>> {
            let items: Box<[Option<T>]> = (0..PAGE).map(|_| None).collect();
            items.try_into().unwrap_or_else(|_| unreachable!("it has a page's length"))
        }
        self.0.get_or_insert_with(empty)
    }

    /// Drops the items in `word`, if they own anything.
    #[inline]
    pub fn release(&mut self, word: u64) {
        if std::mem::needs_drop::<T>()
            && let Some(items) = &mut self.0
        {
            slots::bits(word).for_each(|bit| items[bit] = None);
        }
    }

    /// Swaps the items in `word` with another page's. Where that leaves nothing of this page's
    /// `own` items, and is most of a page, the pages trade places and nothing is copied.
    #[inline]
    pub fn exchange(&mut self, own: u64, other: &mut Self, word: u64) {
        if own & !word == 0 && word.count_ones() > 8 {
            std::mem::swap(self, other);
        } else {
            let (mine, theirs) = (self.items_mut(), other.items_mut());
            slots::bits(word).for_each(|bit| std::mem::swap(&mut mine[bit], &mut theirs[bit]));
        }
    }
}

/// In a column of posts, a slot that is in the set with no item stands for clearing the value.
pub struct Column<T> {
    pub slots: SlotSet,
    pub pages: Vec<Page<T>>,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self { slots: SlotSet::new(), pages: Vec::new() }
    }
}

impl<T> Column<T> {
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&T> {
        let (page, bit) = slots::split(slot);
        if self.slots.contains(slot) { self.items(page)?[bit].as_ref() } else { None }
    }

    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        let (page, bit) = slots::split(slot);
        if self.slots.contains(slot) { self.pages[page].items_mut()[bit].as_mut() } else { None }
    }

    #[inline]
    pub fn items(&self, page: usize) -> Option<&Items<T>> {
        self.pages.get(page)?.items()
    }

    #[inline]
    pub fn page_mut(&mut self, page: usize) -> &mut Page<T> {
        if page >= self.pages.len() {
            self.pages.resize_with(page + 1, Page::default);
        }
        &mut self.pages[page]
    }

    #[inline(always)]
    pub fn put(&mut self, slot: Slot, item: Option<T>) {
        let (page, bit) = slots::split(slot);
        self.page_mut(page).items_mut()[bit] = item;
        self.slots.add_word(page, 1 << bit);
    }

    pub fn take(&mut self, slot: Slot) -> Option<T> {
        let (page, bit) = slots::split(slot);
        let item = if self.slots.contains(slot) { self.pages[page].items_mut()[bit].take() } else { None };
        self.slots.remove(slot);
        item
    }

    pub fn iter(&self) -> impl Iterator<Item = (Slot, &T)> {
        self.slots.iter().filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    pub fn remove_all(&mut self, slots: &SlotSet) {
        if !self.slots.is_empty() {
            slots.words().for_each(|(page, word)| self.remove_word(page, word));
        }
    }

    fn remove_word(&mut self, page: usize, word: u64) {
        let word = word & self.slots.word(page);
        if word != 0 {
            self.pages[page].release(word);
            self.slots.remove_word(page, word);
        }
    }

    pub fn clear(&mut self) {
        if std::mem::needs_drop::<T>() {
            self.slots.words().for_each(|(page, word)| self.pages[page].release(word));
        }
        self.slots.clear();
    }

    /// Makes room for the last of the rising `pages`.
    fn cover(&mut self, pages: &[u32]) {
        if let Some(&last) = pages.last() {
            self.page_mut(last as usize);
        }
    }
}

impl<T: Send> Column<T> {
    /// Moves all of `posts` in, in parallel. `posts` is left with the values that they replaced.
    pub fn exchange(&mut self, posts: &mut Column<T>, tasks: &TaskManager, pages: &mut Vec<u32>) {
        posts.slots.list_pages(pages);
        self.cover(pages);
        let (own, posted) = (&self.slots, &posts.slots);
        tasks.for_picked(pages, &mut self.pages, &mut posts.pages, |page, mine, theirs| {
            mine.exchange(own.word(page), theirs, posted.word(page));
        });
        for page in pages.iter().map(|&page| page as usize) {
            let (own, posted) = (self.slots.word(page), posts.slots.word(page));
            self.slots.set_word(page, own | posted);
            posts.slots.set_word(page, own & posted);
        }
    }
}

impl<T: Clone + Send + Sync> Column<T> {
    /// Makes the given slots what they are in `source`, in parallel.
    pub fn copy_from(&mut self, source: &Column<T>, slots: &SlotSet, tasks: &TaskManager, pages: &mut Vec<u32>) {
        slots.list_pages(pages);
        self.cover(pages);
        let mut nothing = vec![(); self.pages.len()];
        tasks.for_picked(pages, &mut self.pages, &mut nothing, |page, mine, ()| {
            let (wanted, present) = (slots.word(page), source.slots.word(page));
            mine.release(wanted & !present);
            match source.items(page) {
                Some(items) if wanted & present == u64::MAX => mine.items_mut().clone_from_slice(items),
                Some(items) if wanted & present != 0 => {
                    let mine = mine.items_mut();
                    slots::bits(wanted & present).for_each(|bit| mine[bit].clone_from(&items[bit]));
                }
                _ => {}
            }
        });
        for (page, wanted) in slots.words() {
            self.slots.set_word(page, self.slots.word(page) & !wanted | source.slots.word(page) & wanted);
        }
    }
}
