//! Sets of storage slots.
//!
//! Slots come in *pages* of 64, one for each bit of a word, and pages in *blocks* of 64, one for each
//! bit of a summary word. So a set is walked at the cost of what it holds, and two sets are combined
//! a block at a time.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Slots in a page, and pages in a block.
pub const PAGE: usize = 64;
/// Slots in a block.
pub const BLOCK: usize = PAGE * PAGE;
/// With more pages than this in use, a vectorised pass over a whole block is cheaper than picking them.
const DENSE: u32 = 12;

/// Where an object's data lies. Slots are reused, so they never leave the framework.
pub type Slot = u32;

/// The slots of one block, a word for each page.
pub type Words = [u64; PAGE];

/// A slot's page, and its bit in that page's word.
#[inline(always)]
pub fn split(slot: Slot) -> (usize, usize) {
    (slot as usize / PAGE, slot as usize % PAGE)
}

#[inline(always)]
pub fn join(page: usize, bit: usize) -> Slot {
    (page * PAGE + bit) as Slot
}

/// The positions of a word's set bits, rising.
#[inline(always)]
pub fn bits(word: u64) -> Bits {
    Bits(word)
}

#[derive(Clone)]
pub struct Bits(u64);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bit = std::num::NonZero::new(self.0)?.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

/// A word with the lowest `count` bits set.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    !u64::MAX.unbounded_shl(count.min(PAGE) as u32)
}

#[inline]
pub fn is_dense(summary: u64) -> bool {
    summary.count_ones() > DENSE
}

/// One bit for each word that is not zero.
#[inline]
pub fn summarise(words: &Words) -> u64 {
    // A word is zero exactly if neither it nor its negation has the top bit. This form vectorises.
    let none_is_zero = words.iter().fold(u64::MAX, |all, &word| all & (word | word.wrapping_neg())) >> 63 == 1;
    if none_is_zero {
        u64::MAX
    } else {
        words.iter().rev().fold(0, |summary, &word| summary << 1 | u64::from(word != 0))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct SlotSet {
    blocks: Vec<Words>,
    /// For each block, one bit for each word that is not zero.
    summaries: Vec<u64>,
    /// `false` if nothing was added since the set was cleared, which spares a look at the summaries.
    is_used: bool,
}

impl SlotSet {
    pub const fn new() -> Self {
        Self { blocks: Vec::new(), summaries: Vec::new(), is_used: false }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.summaries().iter().all(|&summary| summary == 0)
    }

    pub fn len(&self) -> usize {
        self.words().map(|(_, word)| word.count_ones() as usize).sum()
    }

    /// How many pages hold a slot.
    pub fn page_count(&self) -> usize {
        self.blocks().map(|(_, summary, _)| summary.count_ones() as usize).sum()
    }

    /// No slot is in this block or a later one.
    pub fn block_limit(&self) -> usize {
        self.summaries().iter().rposition(|&summary| summary != 0).map_or(0, |last| last + 1)
    }

    #[inline(always)]
    pub fn word(&self, page: usize) -> u64 {
        self.blocks.as_flattened().get(page).copied().unwrap_or(0)
    }

    /// A word for each page, as far as any may be in use.
    #[inline]
    pub fn all_words(&self) -> &[u64] {
        self.blocks.as_flattened()
    }

    #[inline(always)]
    pub fn contains(&self, slot: Slot) -> bool {
        let (page, bit) = split(slot);
        self.word(page) >> bit & 1 == 1
    }

    #[inline(always)]
    fn summaries(&self) -> &[u64] {
        if self.is_used { &self.summaries } else { &[] }
    }

    /// A block's summary and words.
    #[inline]
    pub fn block(&self, block: usize) -> (u64, &Words) {
        self.summaries.get(block).copied().zip(self.blocks.get(block)).unwrap_or((0, &[0; PAGE]))
    }

    /// Each block that holds a slot, rising, with its summary and its words.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, u64, &Words)> + Clone {
        let all = self.summaries().iter().zip(&self.blocks).enumerate();
        all.filter(|(_, (summary, _))| **summary != 0).map(|(block, (summary, words))| (block, *summary, words))
    }

    /// Each page that holds a slot, rising, with its word.
    #[inline]
    pub fn words(&self) -> Pages<'_> {
        Pages { words: self.blocks.as_flattened(), summaries: self.summaries(), next_block: 0, left: bits(0) }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Slot> + Clone {
        self.words().flat_map(|(page, word)| bits(word).map(move |bit| join(page, bit)))
    }

    /// The first of `slots` that is in the set.
    #[inline]
    pub fn first_in(&self, slots: Range<Slot>) -> Option<Slot> {
        self.find(slots, 0)
    }

    /// The first of `slots` that is not in the set, or else their end. It is never before their start.
    #[inline]
    pub fn run_end(&self, slots: Range<Slot>) -> Slot {
        self.find(slots.clone(), u64::MAX).unwrap_or(slots.end.max(slots.start))
    }

    #[inline]
    fn find(&self, Range { start, end }: Range<Slot>, flip: u64) -> Option<Slot> {
        let (first_page, first_bit) = split(start);
        let mut pages = (first_page..(end as usize).div_ceil(PAGE))
            .map(|page| (page, (self.word(page) ^ flip) & !low_bits(if page == first_page { first_bit } else { 0 })));
        pages.find_map(|(page, word)| bits(word).next().map(|bit| join(page, bit))).filter(|&slot| slot < end)
    }

    /// Whether the two have a slot in common, and if so the first.
    pub fn first_shared(&self, other: &SlotSet) -> Option<Slot> {
        self.blocks().find_map(|(block, summary, words)| {
            let (their_summary, theirs) = other.block(block);
            let page = bits(summary & their_summary).find(|&page| words[page] & theirs[page] != 0)?;
            Some(join(block * PAGE + page, (words[page] & theirs[page]).trailing_zeros() as usize))
        })
    }

    /// Panics unless the summaries agree with the words.
    pub fn validate(&self) {
        assert!(self.blocks.iter().map(summarise).eq(self.summaries.iter().copied()), "a summary is out of date");
        assert!(self.is_used || self.summaries.iter().all(|&summary| summary == 0), "a set in use is marked unused");
    }

    #[cold]
    fn grow(&mut self, blocks: usize) {
        self.blocks.resize(blocks, [0; PAGE]);
        self.summaries.resize(blocks, 0);
    }

    /// A block's summary and words. The caller keeps the two in agreement.
    #[inline(always)]
    pub(super) fn block_mut(&mut self, block: usize) -> (&mut u64, &mut Words) {
        if block >= self.blocks.len() {
            self.grow(block + 1);
        }
        self.is_used = true;
        (&mut self.summaries[block], &mut self.blocks[block])
    }

    /// As [`block_mut`](Self::block_mut), for each block below `limit`.
    pub(super) fn blocks_mut(&mut self, limit: usize) -> impl Iterator<Item = (&mut u64, &mut Words)> {
        if let Some(last) = limit.checked_sub(1) {
            self.block_mut(last);
        }
        self.summaries.iter_mut().zip(&mut self.blocks).take(limit)
    }

    /// Has no branch on the word's old state, which scattered slots would mispredict.
    #[inline(always)]
    pub fn add_word(&mut self, page: usize, word: u64) {
        let (summary, words) = self.block_mut(page / PAGE);
        words[page % PAGE] |= word;
        *summary |= u64::from(word != 0) << (page % PAGE);
    }

    #[inline]
    pub fn remove_word(&mut self, page: usize, word: u64) {
        if let Some(words) = self.blocks.get_mut(page / PAGE) {
            words[page % PAGE] &= !word;
            self.summaries[page / PAGE] &= !(u64::from(words[page % PAGE] == 0) << (page % PAGE));
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, slot: Slot) {
        let (page, bit) = split(slot);
        self.add_word(page, 1 << bit);
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let (page, bit) = split(slot);
        self.remove_word(page, 1 << bit);
    }

    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            for (summary, words) in
                self.summaries.iter_mut().zip(&mut self.blocks).filter(|(summary, _)| **summary != 0)
            {
                match std::mem::take(summary) {
                    pages if is_dense(pages) => *words = [0; PAGE],
                    pages => bits(pages).for_each(|page| words[page] = 0),
                }
            }
        }
    }

    /// As [`clear`](Self::clear), for one who knows all the pages in use. That spares a search with many branches.
    #[inline]
    pub fn clear_pages(&mut self, pages: impl Iterator<Item = usize>) {
        let words = self.blocks.as_flattened_mut();
        pages.for_each(|page| words[page] = 0);
        self.summaries.fill(0);
        self.is_used = false;
    }

    pub fn add_all(&mut self, other: &SlotSet) {
        for (block, pages, theirs) in other.blocks() {
            let (summary, words) = self.block_mut(block);
            if is_dense(pages) {
                words.iter_mut().zip(theirs).for_each(|(word, more)| *word |= more);
            } else {
                bits(pages).for_each(|page| words[page] |= theirs[page]);
            }
            *summary |= pages;
        }
    }

    /// Adds those of `other` that are in `mask` of their page.
    #[inline]
    pub fn add_masked(&mut self, other: &SlotSet, mask: impl Fn(usize) -> u64) {
        for (block, pages, theirs) in other.blocks() {
            let ((summary, words), mut added) = (self.block_mut(block), 0);
            for page in bits(pages) {
                let word = theirs[page] & mask(block * PAGE + page);
                words[page] |= word;
                added |= u64::from(word != 0) << page;
            }
            *summary |= added;
        }
    }

    pub fn remove_all(&mut self, other: &SlotSet) {
        self.combine(other, |mine, theirs| mine & theirs, |word| !word);
    }

    pub fn keep_only(&mut self, other: &SlotSet) {
        self.combine(other, |mine, _| mine, |word| word);
    }

    /// Masks the pages that `pick` chooses from the two summaries with `mask` of the other's words.
    #[inline(always)]
    fn combine(&mut self, other: &SlotSet, pick: impl Fn(u64, u64) -> u64, mask: impl Fn(u64) -> u64) {
        let in_use = self.summaries().len();
        for (block, (summary, words)) in self.summaries.iter_mut().zip(&mut self.blocks).take(in_use).enumerate() {
            let (their_summary, theirs) = other.block(block);
            let pages = pick(*summary, their_summary);
            if pages != 0 && is_dense(pages) {
                words.iter_mut().zip(theirs).for_each(|(word, &other)| *word &= mask(other));
                *summary = summarise(words);
                continue;
            }
            for page in bits(pages) {
                words[page] &= mask(theirs[page]);
                *summary &= !(u64::from(words[page] == 0) << page);
            }
        }
    }

    /// Keeps the slots that are in `mask` of their page.
    #[inline]
    pub fn keep_masked(&mut self, mask: impl Fn(usize) -> u64) {
        for (block, (summary, words)) in self.summaries.iter_mut().zip(&mut self.blocks).enumerate() {
            for page in bits(*summary) {
                words[page] &= mask(block * PAGE + page);
                *summary &= !(u64::from(words[page] == 0) << page);
            }
        }
    }
}

/// See [`SlotSet::words`].
#[derive(Clone)]
pub struct Pages<'a> {
    words: &'a [u64],
    summaries: &'a [u64],
    next_block: usize,
    /// The pages that are left of the block before `next_block`.
    left: Bits,
}

impl Iterator for Pages<'_> {
    type Item = (usize, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, u64)> {
        loop {
            if let Some(page) = self.left.next().map(|page| (self.next_block - 1) * PAGE + page) {
                return Some((page, self.words[page]));
            }
            self.left = bits(*self.summaries.get(self.next_block)?);
            self.next_block += 1;
        }
    }
}

/// Slots that follow each other within a page are gathered in a register, and written once.
impl Extend<Slot> for SlotSet {
    fn extend<I: IntoIterator<Item = Slot>>(&mut self, slots: I) {
        let (mut open, mut word) = (0, 0);
        for (page, bit) in slots.into_iter().map(split) {
            if page != open {
                self.add_word(open, word);
                (open, word) = (page, 0);
            }
            word |= 1 << bit;
        }
        if word != 0 {
            self.add_word(open, word);
        }
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::new();
        set.extend(slots);
        set
    }
}

impl From<Vec<u64>> for SlotSet {
    fn from(words: Vec<u64>) -> Self {
        let mut set = Self::new();
        words.into_iter().enumerate().filter(|(_, word)| *word != 0).for_each(|(page, word)| set.add_word(page, word));
        set
    }
}

impl From<SlotSet> for Vec<u64> {
    fn from(set: SlotSet) -> Self {
        set.blocks.into_flattened()
    }
}
