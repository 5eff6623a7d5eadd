//! Sets of storage slots.

use serde::{Deserialize, Serialize};

/// Slots in a page: one for each bit of a word.
pub const PAGE: usize = 64;

/// Where an object's data lies. Slots are reused, so they never leave the framework.
pub type Slot = u32;

#[inline]
pub fn split(slot: Slot) -> (usize, usize) {
    (slot as usize / PAGE, slot as usize % PAGE)
}

#[inline]
pub fn join(page: usize, bit: usize) -> Slot {
    (page * PAGE + bit) as Slot
}

/// The positions of a word's set bits, rising.
#[inline]
pub fn bits(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// Folds over [`bits`]. A full word is a counted loop, which unrolls.
#[inline(always)]
pub fn fold_bits<B>(word: u64, start: B, f: impl FnMut(B, usize) -> B) -> B {
    if word == u64::MAX { (0..PAGE).fold(start, f) } else { bits(word).fold(start, f) }
}

/// A bit set with a summary, so that walking and clearing it cost what it holds, and next to
/// nothing for what it might.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct SlotSet {
    words: Vec<u64>,
    /// One bit for each word that is not zero.
    summary: Vec<u64>,
    filled: usize,
}

impl SlotSet {
    pub const fn new() -> Self {
        Self { words: Vec::new(), summary: Vec::new(), filled: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.filled == 0
    }

    pub fn len(&self) -> usize {
        self.words().map(|(_, word)| word.count_ones() as usize).sum()
    }

    /// No slot is in this page or a later one.
    pub fn page_limit(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn word(&self, page: usize) -> u64 {
        self.words.get(page).copied().unwrap_or(0)
    }

    #[inline]
    pub fn set_word(&mut self, page: usize, word: u64) {
        if page >= self.words.len() {
            if word == 0 {
                return;
            }
            self.grow(page + 1);
        }
        let old = std::mem::replace(&mut self.words[page], word);
        if (old == 0) != (word == 0) {
            self.summary[page / 64] ^= 1 << (page % 64);
            self.filled = if word == 0 { self.filled - 1 } else { self.filled + 1 };
        }
    }

    #[cold]
    fn grow(&mut self, pages: usize) {
        self.words.resize(pages.next_multiple_of(64), 0);
        self.summary.resize(pages.div_ceil(64), 0);
    }

    #[inline(always)]
    pub fn add_word(&mut self, page: usize, word: u64) {
        match self.words.get_mut(page) {
            Some(old) if *old != 0 => *old |= word,
            _ => self.set_word(page, word),
        }
    }

    #[inline]
    pub fn remove_word(&mut self, page: usize, word: u64) {
        self.set_word(page, self.word(page) & !word);
    }

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        let (page, bit) = split(slot);
        self.word(page) >> bit & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        let (page, bit) = split(slot);
        self.add_word(page, 1 << bit);
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let (page, bit) = split(slot);
        self.remove_word(page, 1 << bit);
    }

    /// Each page that holds a slot, rising, with its word.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = (usize, u64)> + Clone {
        let (mut left, mut at, mut pages) = (self.filled, 0, 0_u64);
        std::iter::from_fn(move || {
            left = left.checked_sub(1)?;
            while pages == 0 {
                (pages, at) = (self.summary[at], at + 1);
            }
            let page = (at - 1) * 64 + pages.trailing_zeros() as usize;
            pages &= pages - 1;
            Some((page, self.words[page]))
        })
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Slot> + Clone {
        self.words().flat_map(|(page, word)| bits(word).map(move |bit| join(page, bit)))
    }

    /// Replaces the contents of `list` with the pages that hold a slot.
    pub fn list_pages(&self, list: &mut Vec<u32>) {
        list.clear();
        list.reserve(self.words.len());
        self.words().for_each(|(page, _)| list.push(page as u32));
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.is_empty() {
            for (pages, words) in self.summary.iter_mut().zip(self.words.chunks_exact_mut(64)) {
                match std::mem::take(pages) {
                    pages if pages.count_ones() > 8 => words.fill(0),
                    pages => bits(pages).for_each(|bit| words[bit] = 0),
                }
            }
            self.filled = 0;
        }
    }

    pub fn add_all(&mut self, other: &SlotSet) {
        if other.filled * 16 < other.words.len() {
            return other.words().for_each(|(page, word)| self.add_word(page, word));
        }
        // With this many pages in use, a vectorised pass over all of them is the cheaper way.
        self.grow(self.words.len().max(other.words.len()));
        self.words.iter_mut().zip(&other.words).for_each(|(word, more)| *word |= more);
        self.summary.iter_mut().zip(&other.summary).for_each(|(pages, more)| *pages |= more);
        self.filled = self.summary.iter().map(|pages| pages.count_ones() as usize).sum();
    }

    pub fn remove_all(&mut self, other: &SlotSet) {
        if !self.is_empty() {
            other.words().for_each(|(page, word)| self.remove_word(page, word));
        }
    }

    pub fn keep_only(&mut self, other: &SlotSet) {
        for at in 0..self.summary.len() {
            bits(self.summary[at]).map(|bit| at * 64 + bit).for_each(|page| self.remove_word(page, !other.word(page)));
        }
    }

    pub fn first_shared(&self, other: &SlotSet) -> Option<Slot> {
        let (few, many) = if self.filled < other.filled { (self, other) } else { (other, self) };
        few.words().find_map(|(page, word)| bits(word & many.word(page)).next().map(|bit| join(page, bit)))
    }
}

impl From<Vec<u64>> for SlotSet {
    fn from(words: Vec<u64>) -> Self {
        let mut set = Self::new();
        words.into_iter().enumerate().for_each(|(page, word)| set.set_word(page, word));
        set
    }
}

impl From<SlotSet> for Vec<u64> {
    fn from(set: SlotSet) -> Self {
        set.words
    }
}
