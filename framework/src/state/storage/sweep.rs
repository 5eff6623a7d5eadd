//! A loop over a set of slots, in which each thread changes a system's objects and writes its posts
//! in place.
//!
//! The slots are cut into *shares*, which have no slot in common, and a share is walked a *piece* at a
//! time: its slots of one page. A piece may touch its own slots and no others. The sweep has borrowed
//! the objects and the posts exclusively, so nobody else touches any.
//!
//! A column's set cannot grow on many threads at once. So a piece notes what it has written in the
//! block's marks, and the sweep moves those into the sets when it ends, by a panic too.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::writers::Claim;
use super::{ByType, Column};
use crate::state::posts::{AnyPosts, Posts};
use crate::state::slots::{self, Bits, PAGE, SlotSet};
use crate::tasks::TaskManager;

/// Up to this many objects, each is a share of its own, since they may be heavy.
const FEW: usize = 256;
/// Shares grow, up to a block, so that there are about this many at most.
const MAX_SHARES: usize = 1024;

/// Some slots of one block: those of the plan in `pages`, masked with `mask`.
#[derive(Clone, Copy)]
struct Share {
    block: usize,
    pages: u64,
    mask: u64,
}

/// How a plan is cut. That follows from the plan alone, so a loop's buffers reach a steady size.
///
/// Invariant: no two shares have a slot in common, whatever the plan.
#[derive(Default)]
pub struct Shares(Vec<Share>);

impl Shares {
    /// Each share spans at least `min_pages`, which is 0 or a power of two. Returns how many there are.
    pub fn cut(&mut self, plan: &SlotSet, min_pages: usize) -> usize {
        self.0.clear();
        let pages = plan.page_count();
        if min_pages == 0
            && pages <= FEW
            && plan.words().try_fold(FEW, |room, (_, word)| room.checked_sub(word.count_ones() as usize)).is_some()
        {
            let alone =
                |(page, bit): (usize, usize)| Share { block: page / PAGE, pages: 1 << (page % PAGE), mask: 1 << bit };
            self.0.extend(plan.iter().map(slots::split).map(alone));
            return self.0.len();
        }
        let size = pages.div_ceil(MAX_SHARES).max(min_pages).next_power_of_two().min(PAGE);
        for (block, mut left, _) in plan.blocks() {
            while left != 0 {
                let pages = left & slots::low_bits(size) << (left.trailing_zeros() as usize & !(size - 1));
                self.0.push(Share { block, pages, mask: u64::MAX });
                left &= !pages;
            }
        }
        self.0.len()
    }

    /// How many of the plan's slots each share has, in order.
    pub fn lens<'a>(&'a self, plan: &'a SlotSet) -> impl Iterator<Item = usize> + 'a {
        self.0.iter().map(move |share| {
            let words = plan.block(share.block).1;
            slots::bits(share.pages).map(|page| (words[page] & share.mask).count_ones() as usize).sum()
        })
    }
}

pub struct Sweep<'s, O> {
    plan: &'s SlotSet,
    objects: &'s mut Column<O>,
    posts: &'s mut ByType<dyn AnyPosts>,
}

impl<'s, O: Send> Sweep<'s, O> {
    pub fn new(plan: &'s SlotSet, objects: &'s mut Column<O>, posts: &'s mut ByType<dyn AnyPosts>) -> Self {
        let limit = plan.block_limit();
        posts.iter_mut().for_each(|(_, posts)| posts.begin_sweep(limit));
        Self { plan, objects, posts }
    }

    #[inline(always)]
    fn pieces<'p>(&'p self, shares: &'p [Share]) -> Pieces<'p, O> {
        let (plan, objects, posts) = (self.plan, &*self.objects, &*self.posts);
        let (block, pages, mask) = (0, slots::bits(0), 0);
        Pieces { plan, objects, posts, shares: shares.iter(), block, pages, mask, borrow: PhantomData }
    }

    /// Walks all the shares on this thread.
    #[inline]
    pub fn serial(self, shares: &Shares, visit: impl FnOnce(Pieces<'_, O>)) {
        visit(self.pieces(&shares.0));
    }

    /// Walks the shares in parallel, as many at a time as suits their cost.
    #[inline]
    #[track_caller]
    pub fn parallel(self, shares: &mut Shares, tasks: &TaskManager, visit: impl Fn(Pieces<'_, O>) + Sync) {
        let shared = &Shared(&self);
        tasks.for_chunks(&mut shares.0, move |_, shares| visit({ shared }.0.pieces(shares)));
    }

    /// Walks the shares in parallel, each with the next of `lanes`.
    #[inline]
    #[track_caller]
    pub fn parallel_in<L: Send>(
        self,
        shares: &Shares,
        tasks: &TaskManager,
        lanes: impl Iterator<Item = L>,
        visit: impl Fn(Pieces<'_, O>, &mut L) + Sync,
    ) {
        let shared = &Shared(&self);
        tasks.for_each_of(shares.0.chunks(1).zip(lanes), move |(share, lane)| visit({ shared }.0.pieces(share), lane));
    }
}

struct Shared<'a, 's, O>(&'a Sweep<'s, O>);

// SAFETY: each object is reached by one share, so by one thread, which is a move of a `&mut O`.
unsafe impl<O: Send> Sync for Shared<'_, '_, O> {}

impl<O> Drop for Sweep<'_, O> {
    fn drop(&mut self) {
        self.posts.iter_mut().for_each(|(_, posts)| posts.end_sweep(self.plan));
        // A user's `drop` may panic, so it comes when no mark of any type is left.
        self.posts.iter_mut().for_each(|(_, posts)| posts.drop_swept_away());
    }
}

/// The pieces of some shares, rising.
pub struct Pieces<'s, O> {
    plan: &'s SlotSet,
    objects: &'s Column<O>,
    posts: &'s ByType<dyn AnyPosts>,
    shares: std::slice::Iter<'s, Share>,
    /// What is left of the current share.
    block: usize,
    pages: Bits,
    mask: u64,
    borrow: PhantomData<&'s mut O>,
}

impl<'s, O> Iterator for Pieces<'s, O> {
    type Item = (Piece<'s, O>, Claim<'s>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let page = loop {
            if let Some(page) = self.pages.next() {
                break self.block * PAGE + page;
            }
            let &Share { block, pages, mask } = self.shares.next()?;
            // Marks outside the plan would never be taken up.
            (self.block, self.pages, self.mask) = (block, slots::bits(pages & self.plan.block(block).0), mask);
        };
        let word = self.plan.word(page) & self.mask;
        let present = word & self.objects.slots.word(page);
        let objects =
            if present == 0 { std::ptr::null_mut() } else { self.objects.blocks[self.block].force().item(page * PAGE) };
        // SAFETY: no other share has these slots, and this one yields each page once.
        let claim = unsafe { Claim::new(self.posts, page, self.mask) };
        Some((Piece { page, word, present, objects, borrow: PhantomData }, claim))
    }
}

/// The planned slots of one page, and the system's objects in them.
pub struct Piece<'s, O> {
    pub page: usize,
    pub word: u64,
    /// Invariant: the objects of these bits are initialised, and are this piece's alone.
    present: u64,
    objects: *mut O,
    borrow: PhantomData<&'s mut O>,
}

impl<O> Piece<'_, O> {
    #[inline(always)]
    pub fn object(&mut self, bit: usize) -> Option<&mut O> {
        // SAFETY: by the invariant.
        (self.present >> (bit % PAGE) & 1 == 1).then(|| unsafe { &mut *self.objects.add(bit % PAGE) })
    }

    /// All the objects, if the piece has one in each slot.
    #[inline(always)]
    pub fn full(&mut self) -> Option<&mut [O; PAGE]> {
        // SAFETY: by the invariant.
        (self.present == u64::MAX).then(|| unsafe { &mut *self.objects.cast() })
    }
}

/// Posts, as a sweep sees them.
pub trait SweepTarget {
    /// The sweep's slots are in the blocks below `limit`.
    fn begin_sweep(&mut self, limit: usize);
    /// Moves the marks into the sets.
    fn end_sweep(&mut self, plan: &SlotSet);
    /// Drops the posts that the sweep has cleared.
    fn drop_swept_away(&mut self);
}

impl<T> SweepTarget for Posts<T> {
    fn begin_sweep(&mut self, limit: usize) {
        self.values.cover(limit);
        self.swept.clear();
        self.swept_away.clear();
    }

    fn end_sweep(&mut self, plan: &SlotSet) {
        if !std::mem::take(self.is_written.get_mut()) {
            return;
        }
        let any_cleared = std::mem::take(self.is_cleared.get_mut());
        let take = |mark: &mut AtomicU64| std::mem::take(mark.get_mut());
        for (block, pages, _) in plan.blocks() {
            let Some(marks) = self.values.blocks[block].0.get_mut().map(|block| &mut block.marks) else { continue };
            let (summary, words) = self.swept.block_mut(block);
            if slots::is_dense(pages) {
                words.iter_mut().zip(&mut marks.written).for_each(|(word, mark)| *word = take(mark));
                *summary = slots::summarise(words);
            } else {
                for page in slots::bits(pages) {
                    words[page] = take(&mut marks.written[page]);
                    *summary |= u64::from(words[page] != 0) << page;
                }
            }
        }
        self.values.slots.add_all(&self.swept);
        for (page, _) in plan.words().take_while(|_| any_cleared) {
            let Some(block) = self.values.blocks[page / PAGE].0.get() else { continue };
            let word = block.marks.cleared[page % PAGE].swap(0, Relaxed);
            self.swept.add_word(page, word);
            self.cleared.add_word(page, word);
            self.swept_away.add_word(page, word);
        }
    }

    fn drop_swept_away(&mut self) {
        if !self.swept_away.is_empty() {
            self.values.remove_all(&self.swept_away);
        }
    }
}
