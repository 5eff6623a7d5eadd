//! How a piece of a [sweep](super::Sweep) writes its posts in place.

use std::any::TypeId;
use std::mem::needs_drop;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use arrayvec::ArrayVec;

use super::ByType;
use super::column::Marks;
use crate::state::posts::{AnyPosts, Posts};
use crate::state::slots::{self, PAGE};
use crate::state::{TypeIndex, Value};

/// The most types that a loop's closure posts in place. Posts of further ones are queued.
const MAX_OPEN: usize = 8;

/// The sole right to some slots of one page, in each of a system's columns of posts.
pub struct Claim<'s> {
    posts: &'s ByType<dyn AnyPosts>,
    page: usize,
    mask: u64,
}

/// Where one type's items of a claimed page lie.
struct Target<'s, T> {
    items: *mut T,
    marks: &'s Marks,
    /// The slots that had an item before the sweep, or before the page was opened.
    earlier: u64,
    is_cleared: &'s AtomicBool,
}

/// Tests first, so that the flag's cache line stays shared among the threads.
#[inline]
fn raise(flag: &AtomicBool) {
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

impl<'s> Claim<'s> {
    /// # Safety
    /// For `'s`, nobody else reads or writes the items of `mask` in this page of any of `posts`.
    #[inline(always)]
    pub(super) unsafe fn new(posts: &'s ByType<dyn AnyPosts>, page: usize, mask: u64) -> Self {
        Self { posts, page, mask }
    }

    #[inline(always)]
    pub fn page(&self) -> usize {
        self.page
    }

    #[inline(always)]
    pub fn is_whole_page(&self) -> bool {
        self.mask == u64::MAX
    }

    #[inline(always)]
    fn target<T: Value>(&self, index: TypeIndex) -> Target<'s, T> {
        let posts: &Posts<T> = self.posts.typed(index).expect("a sweep has posts of each declared type");
        raise(&posts.is_written);
        let block = posts.values.blocks[self.page / PAGE].force();
        let earlier = posts.values.slots.word(self.page);
        Target { items: block.item(self.page * PAGE), marks: &block.marks, earlier, is_cleared: &posts.is_cleared }
    }

    /// With the whole page claimed, nobody else writes its marks, and no locked instruction is needed.
    #[inline(always)]
    fn mark(&self, marks: &[AtomicU64; PAGE], word: u64) {
        let mark = &marks[self.page % PAGE];
        if self.is_whole_page() {
            mark.store(mark.load(Relaxed) | word, Relaxed)
        } else {
            _ = mark.fetch_or(word, Relaxed)
        }
    }

    #[inline(always)]
    pub fn writer<T: Value>(&self, index: TypeIndex) -> PageWriter<'_, T> {
        PageWriter { claim: self, target: self.target(index), written: 0, pushed: 0, skipped: 0 }
    }
}

/// Writes posts of one type to a claimed page. They count once it is dropped.
pub struct PageWriter<'c, T> {
    claim: &'c Claim<'c>,
    target: Target<'c, T>,
    written: u64,
    /// For [`push`](Self::push): how far it has come, and the bits that it has left out.
    pushed: usize,
    skipped: u64,
}

impl<T> PageWriter<'_, T> {
    /// # Safety
    /// `bit` is in the claim's mask.
    #[inline(always)]
    unsafe fn write(&mut self, bit: usize, item: T) {
        let marks = &self.target.marks.written;
        let has_item = || (self.target.earlier | marks[self.claim.page % PAGE].load(Relaxed)) >> bit & 1 == 1;
        // SAFETY: the slot is claimed, and has an item if it had one before the sweep or is marked.
        unsafe {
            if needs_drop::<T>() && has_item() {
                return drop(self.target.items.add(bit).replace(item));
            }
            self.target.items.add(bit).write(item);
        }
        if needs_drop::<T>() {
            self.claim.mark(marks, 1 << bit);
        }
    }

    #[inline(always)]
    pub fn put(&mut self, bit: usize, item: T) {
        assert!(self.claim.mask >> (bit % PAGE) & 1 == 1, "a piece writes only its own slots");
        // SAFETY: just checked.
        unsafe { self.write(bit % PAGE, item) };
        self.written |= 1 << (bit % PAGE);
    }

    /// Writes the page's slots one after the other. Only the gaps are noted, so a loop that has none
    /// keeps no account and vectorises.
    #[inline(always)]
    pub fn push(&mut self, item: Option<T>) {
        let bit = self.pushed;
        assert!(bit < PAGE && self.claim.is_whole_page(), "a piece writes only its own slots");
        match item {
            // SAFETY: just checked.
            Some(item) => unsafe { self.write(bit, item) },
            None => self.skipped |= 1 << bit,
        }
        self.pushed = bit + 1;
    }
}

impl<T> Drop for PageWriter<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.claim.mark(&self.target.marks.written, self.written | slots::low_bits(self.pushed) & !self.skipped);
    }
}

const WRITTEN: u8 = 1;
/// With `WRITTEN`, the item is there and is to be dropped.
const CLEARED: u8 = 2;

struct OpenPage<'s> {
    id: &'static TypeId,
    /// The items are of the type that `id` names.
    target: Target<'s, ()>,
    /// A byte for each slot, since setting a bit would make each post wait for the one before.
    flags: [u8; PAGE],
}

/// The pages that a loop's closure posts to, for types that are known only as it does so.
#[derive(Default)]
pub struct OpenPages<'s> {
    /// Invariant: it is for a whole page, and is the one that the open pages were opened with.
    claim: Option<Claim<'s>>,
    open: ArrayVec<OpenPage<'s>, MAX_OPEN>,
}

// SAFETY: the pointers lead to values, which are `Send`, and are used only through `&mut self`.
unsafe impl Send for OpenPages<'_> {}
// SAFETY: nothing is done through `&self`.
unsafe impl Sync for OpenPages<'_> {}

/// A type's id at an address that stays the same, so that one comparison tells it.
#[inline(always)]
fn tag<T: 'static>() -> &'static TypeId {
    const { &TypeId::of::<T>() }
}

impl<'s> OpenPages<'s> {
    /// Ends the posts to the last page, and goes on to the page of `claim` if that is whole.
    #[inline]
    pub fn turn_to(&mut self, claim: Option<Claim<'s>>) {
        if !self.open.is_empty() {
            self.close();
        }
        self.claim = claim.filter(Claim::is_whole_page);
    }

    fn close(&mut self) {
        // Gathers the lowest bit of each of eight bytes.
        let gather = |bytes: u64| (bytes & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        for (OpenPage { target, flags, .. }, claim) in self.open.iter().zip(self.claim.iter().cycle()) {
            let eights = || flags.as_chunks::<8>().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
            let word = |flag: u8| eights().rev().fold(0, |word, bytes| word << 8 | gather(bytes >> flag.ilog2()));
            claim.mark(&target.marks.written, word(WRITTEN));
            if eights().fold(0, |any, bytes| any | bytes) & u64::from_le_bytes([CLEARED; 8]) != 0 {
                raise(target.is_cleared);
                claim.mark(&target.marks.cleared, word(CLEARED));
            }
        }
        self.open.clear();
    }

    #[inline(always)]
    fn page_of<T: Value>(&mut self) -> Option<&mut OpenPage<'s>> {
        let is_ours = |page: &&mut OpenPage<'_>| std::ptr::eq(page.id, tag::<T>());
        // Most loops post one type, whose page then has a fixed address.
        let (first, rest) = self.open.split_first_mut()?;
        if is_ours(&first) { Some(first) } else { rest.iter_mut().find(is_ours) }
    }

    /// Posts an item. It is given back if the type's page is not open.
    #[inline(always)]
    pub fn put<T: Value>(&mut self, bit: usize, item: T) -> Result<(), T> {
        let Some(page) = self.page_of::<T>() else { return Err(item) };
        // SAFETY: the page's id is that of `T`.
        unsafe { page.put(bit, item) };
        Ok(())
    }

    /// Returns `false` if the type's page is not open.
    #[inline(always)]
    pub fn clear<T: Value>(&mut self, bit: usize) -> bool {
        self.page_of::<T>().map(|page| page.flags[bit % PAGE] |= CLEARED).is_some()
    }

    /// Posts an item or, with `None`, clears it. It is given back if the type's page cannot be opened.
    #[inline]
    pub fn open_and_put<T: Value>(&mut self, index: TypeIndex, bit: usize, item: Option<T>) -> Result<(), Option<T>> {
        let Some(claim) = &self.claim else { return Err(item) };
        // A type's tag may have another address in another part of the program.
        let at = self.open.iter().position(|page| page.id == tag::<T>()).unwrap_or(self.open.len());
        if at == MAX_OPEN {
            return Err(item);
        } else if at == self.open.len() {
            let Target { items, marks, earlier, is_cleared } = claim.target::<T>(index);
            let earlier = earlier | marks.written[claim.page % PAGE].load(Relaxed);
            let target = Target { items: items.cast(), marks, earlier, is_cleared };
            self.open.push(OpenPage { id: tag::<T>(), target, flags: [0; PAGE] });
        }
        match item {
            // SAFETY: the page's id is that of `T`.
            Some(item) => unsafe { self.open[at].put(bit, item) },
            None => self.open[at].flags[bit % PAGE] |= CLEARED,
        }
        Ok(())
    }
}

impl OpenPage<'_> {
    /// # Safety
    /// The page was opened for `T`.
    #[inline(always)]
    unsafe fn put<T>(&mut self, bit: usize, item: T) {
        let (bit, flag) = (bit % PAGE, &mut self.flags[bit % PAGE]);
        let has_item = needs_drop::<T>() && (*flag & WRITTEN != 0 || self.target.earlier >> bit & 1 == 1);
        *flag = WRITTEN;
        // SAFETY: the whole page is claimed, and a slot has an item if it had one before or was written.
        unsafe {
            let place = self.target.items.cast::<T>().add(bit);
            if has_item { drop(place.replace(item)) } else { place.write(item) }
        }
    }
}
