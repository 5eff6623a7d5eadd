//! One type's data for any number of objects, in blocks of 4096 slots.
//!
//! Invariant: if a slot is in the column's set, its block is allocated and its item is initialised.
//! So code here sets a bit only after it has written the item, and clears it before it moves or drops
//! the item. A panic in a user's `clone` or `drop` may then leak an item, and no more.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use crate::state::slots::{self, BLOCK, PAGE, Slot, SlotSet, Words};

/// What a [sweep](super::Sweep) has done to a block, a word for each page. All zero outside of one.
pub(super) struct Marks {
    pub written: [AtomicU64; PAGE],
    pub cleared: [AtomicU64; PAGE],
}

#[repr(C, align(64))]
pub(super) struct Block<T> {
    pub marks: Marks,
    items: UnsafeCell<MaybeUninit<[T; BLOCK]>>,
}

impl<T> Block<T> {
    /// The items are left untouched, so the operating system backs only those that are used.
    #[cold]
    fn new() -> Box<Self> {
        let mut block = Box::<Self>::new_uninit();
        let zero = || [const { AtomicU64::new(0) }; PAGE];
        // SAFETY: the marks are written here, and the items may be uninitialised.
        unsafe {
            (&raw mut (*block.as_mut_ptr()).marks).write(Marks { written: zero(), cleared: zero() });
            block.assume_init()
        }
    }

    /// The address of the item of a slot, which counts modulo the block's size.
    #[inline(always)]
    pub fn item(&self, slot: usize) -> *mut T {
        // SAFETY: the offset is within the array.
        unsafe { self.items.get().cast::<T>().add(slot % BLOCK) }
    }
}

/// Allocated on first use, by whichever thread comes first, and then kept.
pub(super) struct LazyBlock<T>(pub OnceLock<Box<Block<T>>>);

impl<T> LazyBlock<T> {
    #[inline(always)]
    pub fn force(&self) -> &Block<T> {
        self.0.get_or_init(Block::new)
    }
}

// SAFETY: through a shared reference items are only read, which needs `T: Sync`. A sweep writes through
// one, but it has borrowed the column exclusively, and asks for `T: Send` itself.
unsafe impl<T: Sync> Sync for LazyBlock<T> {}

pub struct Column<T> {
    pub(super) slots: SlotSet,
    pub(super) blocks: Vec<LazyBlock<T>>,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self { slots: SlotSet::new(), blocks: Vec::new() }
    }
}

impl<T> Drop for Column<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<T> Column<T> {
    /// The slots that have an item.
    #[inline(always)]
    pub fn slots(&self) -> &SlotSet {
        &self.slots
    }

    /// The address of a slot's item, if it has one.
    #[inline(always)]
    pub(super) fn present(&self, slot: Slot) -> Option<*mut T> {
        let slot_at = slot as usize;
        // SAFETY: by the invariant, the block of a slot in the set is there.
        self.slots
            .contains(slot)
            .then(|| unsafe { self.blocks.get_unchecked(slot_at / BLOCK).0.get().unwrap_unchecked() }.item(slot_at))
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<&T> {
        // SAFETY: the item is initialised, and borrowed along with the column.
        self.present(slot).map(|item| unsafe { &*item })
    }

    /// A slot's item if it passes `test`, and otherwise the column again.
    #[inline(always)]
    pub fn get_mut_if(&mut self, slot: Slot, test: impl FnOnce(&T) -> bool) -> Result<&mut T, &mut Self> {
        // SAFETY: as above, exclusively.
        self.present(slot).map(|item| unsafe { &mut *item }).filter(|item| test(item)).ok_or(self)
    }

    #[inline(always)]
    pub fn page(&self, page: usize) -> Page<'_, T> {
        match self.blocks.get(page / PAGE).and_then(|block| block.0.get()) {
            Some(block) => Page { word: self.slots.word(page), items: block.item(page * PAGE), borrow: PhantomData },
            None => Page::EMPTY,
        }
    }

    /// The items from the start of `slots` up to the first slot that has none, or the end of the block.
    #[inline]
    pub fn run(&self, slots: Range<Slot>) -> &[T] {
        let Some(first) = self.present(slots.start) else { return &[] };
        let end = self.slots.run_end(slots.start..slots.end.min((slots.start / BLOCK as Slot + 1) * BLOCK as Slot));
        // SAFETY: all these slots are in the set and in one block.
        unsafe { std::slice::from_raw_parts(first, (end - slots.start) as usize) }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Slot, &T)> {
        self.slots.iter().filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    /// Makes room for the blocks below `limit`, without allocating them.
    #[inline(always)]
    pub(super) fn cover(&mut self, limit: usize) {
        #[cold]
        fn grow<T>(blocks: &mut Vec<LazyBlock<T>>, limit: usize) {
            blocks.resize_with(limit, || LazyBlock(OnceLock::new()));
        }
        if limit > self.blocks.len() {
            grow(&mut self.blocks, limit);
        }
    }

    #[inline(always)]
    pub fn block_mut(&mut self, index: usize) -> BlockMut<'_, T> {
        self.cover(index + 1);
        let (summary, words) = self.slots.block_mut(index);
        BlockMut { index, block: &mut self.blocks[index], summary, words }
    }

    /// Each block below `limit`, for a thread of its own.
    pub fn blocks_mut(&mut self, limit: usize) -> impl Iterator<Item = BlockMut<'_, T>> {
        self.cover(limit);
        let parts = self.blocks.iter_mut().zip(self.slots.blocks_mut(limit)).enumerate();
        parts.map(|(index, (block, (summary, words)))| BlockMut { index, block, summary, words })
    }

    #[inline(always)]
    pub fn put(&mut self, slot: Slot, item: T) {
        self.block_mut(slot as usize / BLOCK).put(slot, item);
    }

    #[inline]
    pub fn take(&mut self, slot: Slot) -> Option<T> {
        let item = self.present(slot)?;
        self.slots.remove(slot);
        // SAFETY: it was initialised, and no longer counts as such.
        Some(unsafe { item.read() })
    }

    pub fn remove_all(&mut self, slots: &SlotSet) {
        if !needs_drop::<T>() {
            return self.slots.remove_all(slots);
        }
        let limit = self.slots.block_limit();
        self.blocks_mut(limit).for_each(|mut block| block.remove_all(slots));
    }

    #[inline]
    pub fn clear(&mut self) {
        if needs_drop::<T>() {
            let limit = self.slots.block_limit();
            self.blocks_mut(limit).for_each(|mut block| block.clear());
        }
        self.slots.clear();
    }
}

/// The items of one page.
pub struct Page<'a, T> {
    /// Invariant: the items of these bits are in `items`, and initialised.
    word: u64,
    items: *const T,
    borrow: PhantomData<&'a T>,
}

impl<T> Clone for Page<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Page<'_, T> {}

// SAFETY: it stands for shared references to the items.
unsafe impl<T: Sync> Send for Page<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Page<'_, T> {}

impl<'a, T> Page<'a, T> {
    pub const EMPTY: Self = Self { word: 0, items: std::ptr::null(), borrow: PhantomData };

    #[inline(always)]
    pub fn get(&self, bit: usize) -> Option<&'a T> {
        // SAFETY: by the invariant.
        (self.word >> (bit % PAGE) & 1 == 1).then(|| unsafe { &*self.items.add(bit % PAGE) })
    }

    /// The slots that have an item.
    #[inline(always)]
    pub fn word(&self) -> u64 {
        self.word
    }

    #[inline(always)]
    pub fn without(self, word: u64) -> Self {
        Self { word: self.word & !word, ..self }
    }

    /// All the items, if no slot lacks one.
    #[inline(always)]
    pub fn full(&self) -> Option<&'a [T; PAGE]> {
        // SAFETY: by the invariant.
        (self.word == u64::MAX).then(|| unsafe { &*self.items.cast() })
    }
}

/// One block of a column, with its part of the column's set. Slots count modulo the block's size.
pub struct BlockMut<'a, T> {
    pub index: usize,
    block: &'a mut LazyBlock<T>,
    summary: &'a mut u64,
    words: &'a mut Words,
}

impl<T> BlockMut<'_, T> {
    /// The pages that hold an item.
    #[inline]
    pub fn summary(&self) -> u64 {
        *self.summary
    }

    #[inline(always)]
    pub fn put(&mut self, slot: Slot, item: T) {
        let (place, (page, bit)) = (self.block.force().item(slot as usize), slots::split(slot % BLOCK as Slot));
        if needs_drop::<T>() && self.words[page] >> bit & 1 == 1 {
            // SAFETY: there is an item, and the block is borrowed exclusively.
            return drop(unsafe { place.replace(item) });
        }
        // SAFETY: the block is borrowed exclusively.
        unsafe { place.write(item) };
        self.words[page] |= 1 << bit;
        *self.summary |= 1 << page;
    }

    /// Puts `item(bit)` in each slot of `word`, in one page.
    #[inline]
    pub fn put_word(&mut self, page: usize, word: u64, mut item: impl FnMut(usize) -> T) {
        let page = page % PAGE;
        if needs_drop::<T>() {
            self.remove_word(page, word);
        }
        let first = self.block.force().item(page * PAGE);
        // SAFETY: the bit is within the page, and the block is borrowed exclusively.
        let write = |bit: usize| unsafe { first.add(bit).write(item(bit)) };
        if word == u64::MAX {
            (0..PAGE).for_each(write)
        } else {
            slots::bits(word).for_each(write)
        }
        self.words[page] |= word;
        *self.summary |= u64::from(word != 0) << page;
    }

    #[inline]
    pub fn remove_word(&mut self, page: usize, word: u64) {
        let page = page % PAGE;
        let word = word & self.words[page];
        self.words[page] &= !word;
        *self.summary &= !(u64::from(self.words[page] == 0) << page);
        for bit in slots::bits(if needs_drop::<T>() { word } else { 0 }) {
            // SAFETY: it was initialised, and no longer counts as such.
            unsafe { self.block.force().item(page * PAGE + bit).drop_in_place() };
        }
    }

    pub fn remove_all(&mut self, slots: &SlotSet) {
        let (pages, words) = slots.block(self.index);
        slots::bits(pages & self.summary()).for_each(|page| self.remove_word(page, words[page]));
    }

    pub fn clear(&mut self) {
        slots::bits(self.summary()).for_each(|page| self.remove_word(page, u64::MAX));
    }

    /// Whether `posts` has an item for each of this block's, so that an exchange copies nothing.
    #[inline]
    pub fn is_covered_by(&self, posts: &Self) -> bool {
        self.summary() & !posts.summary() == 0
            && self.words.iter().zip(&*posts.words).fold(0, |left, (own, posted)| left | own & !posted) == 0
    }

    /// Moves the items of `posts` in. With `keeps_replaced`, `posts` is left with the items that they
    /// replaced, and else with none.
    ///
    /// If most of the items are replaced, the others join the posts and the two blocks trade places.
    pub fn exchange(&mut self, posts: &mut Self, keeps_replaced: bool) {
        let (keeps, pages) = (keeps_replaced || needs_drop::<T>(), posts.summary());
        if pages == 0 {
            return;
        }
        let is_covered = slots::is_dense(pages) && self.is_covered_by(posts);
        // A sample of the pages tells whether fewer items stay than arrive.
        let count = |word: &dyn Fn(usize) -> u64| (0..PAGE).step_by(7).map(|page| word(page).count_ones()).sum::<u32>();
        let trades = is_covered
            || (self.summary() & !pages).count_ones() < pages.count_ones()
                && slots::is_dense(pages)
                && count(&|page| self.words[page] & !posts.words[page]) < count(&|page| posts.words[page]);
        if !is_covered {
            let (mine, theirs) = (self.block.force(), posts.block.force());
            for page in slots::bits(if trades { self.summary() } else { pages }) {
                let (own, posted) = (self.words[page], posts.words[page]);
                let (mine, theirs) = (mine.item(page * PAGE), theirs.item(page * PAGE));
                // SAFETY: both blocks are borrowed exclusively, these are moves of bytes within them,
                // and the sets below say where the items are afterwards. No user's code runs meanwhile.
                unsafe {
                    match (trades, keeps) {
                        (true, _) => copy_items(mine, theirs, own & !posted),
                        (false, false) => copy_items(theirs, mine, posted),
                        (false, true) => slots::bits(posted).for_each(|bit| {
                            std::ptr::swap_nonoverlapping(
                                mine.add(bit).cast::<MaybeUninit<T>>(),
                                theirs.add(bit).cast(),
                                1,
                            )
                        }),
                    }
                }
            }
        }
        if trades {
            std::mem::swap(self.block, posts.block);
        }
        *self.summary |= pages;
        let kept = if keeps { u64::MAX } else { 0 };
        let settle = |own: &mut u64, posted: &mut u64| (*own, *posted) = (*own | *posted, *own & *posted & kept);
        if slots::is_dense(pages) {
            self.words.iter_mut().zip(&mut *posts.words).for_each(|(own, posted)| settle(own, posted));
            *posts.summary = if keeps { slots::summarise(posts.words) } else { 0 };
        } else {
            for page in slots::bits(pages) {
                settle(&mut self.words[page], &mut posts.words[page]);
                *posts.summary &= !(u64::from(posts.words[page] == 0) << page);
            }
        }
        if !keeps_replaced {
            posts.clear();
        }
    }
}

/// Copies the bytes of some items from one page to another.
///
/// # Safety
/// Both point to the start of a page, not the same one, and `to` may be written.
#[inline(always)]
unsafe fn copy_items<T>(from: *const T, to: *mut T, word: u64) {
    // SAFETY: all of it is within the two pages.
    unsafe {
        if word == u64::MAX {
            to.copy_from_nonoverlapping(from, PAGE);
        } else {
            slots::bits(word).for_each(|bit| to.add(bit).copy_from_nonoverlapping(from.add(bit), 1));
        }
    }
}
