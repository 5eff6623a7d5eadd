//! The undo log of one column, by which it can be put back as it was at any *mark*.
//!
//! Marks are numbered in the order in which they are made. A mark's [`Delta`] has the items, as they were at
//! that mark, of the slots that changed before the next one. So a slot's item at a mark is in the first delta
//! from there on that covers the slot, or else still in the column.
//!
//! Going back is logged as any other change is. So the marks stay in one line however time branches, and each of
//! them can be returned to, the later ones too.

use std::any::Any;
use std::collections::VecDeque;

use super::AnyValue;
use super::columns::{cast, cast_mut};
use super::slots::{self, PAGE, Slot, SlotSet};
use super::storage::Column;

/// A mark's number.
pub type Serial = u64;

/// A way back, or forward.
#[derive(Clone, Copy)]
pub struct Route {
    /// The mark that was last made or returned to.
    pub from: Serial,
    pub to: Serial,
    pub newest: Serial,
}

/// Some slots of one page.
#[derive(Clone, Copy)]
pub struct Run {
    page: u32,
    /// Where its items start in the delta's list.
    first: u32,
    covered: u64,
    /// The slots that have an item in the list.
    present: u64,
}

impl Run {
    /// Its slot, if it has just one and that has an item. Most do, where few of many objects change.
    #[inline(always)]
    fn single(&self) -> Option<Slot> {
        let is_single = self.present == self.covered && self.present & self.present.wrapping_sub(1) == 0;
        is_single.then(|| slots::join(self.page as usize, self.present.trailing_zeros() as usize))
    }

    #[inline(always)]
    fn place_of(&self, bit: usize) -> usize {
        self.first as usize + (self.present & slots::low_bits(bit)).count_ones() as usize
    }
}

/// A list of items, of the type of the column that it is used with.
pub trait Items: Any + Send + Sync {
    fn take_from(&mut self, column: &dyn Any, runs: &[Run]);
    fn give_to(&self, column: &mut dyn Any, runs: &[Run]);
    fn copy_one(&mut self, other: &dyn Items, place: usize);
    fn get(&self, place: usize) -> &AnyValue;
    fn clear(&mut self);
    fn shrink(&mut self);
    fn bytes(&self) -> usize;
}

impl<T: Clone + Send + Sync + 'static> Items for Vec<T> {
    fn take_from(&mut self, column: &dyn Any, runs: &[Run]) {
        let column: &Column<T> = cast(column);
        self.reserve(runs.len());
        for run in runs {
            if let Some(item) = run.single().and_then(|slot| column.get(slot)) {
                self.push(item.clone());
                continue;
            }
            let page = column.page(run.page as usize);
            match page.full() {
                Some(items) if run.present == u64::MAX => self.extend_from_slice(items),
                _ => slots::bits(run.present).filter_map(|bit| page.get(bit)).for_each(|item| self.push(item.clone())),
            }
        }
    }

    fn give_to(&self, column: &mut dyn Any, runs: &[Run]) {
        let column: &mut Column<T> = cast_mut(column);
        for run in runs {
            if let Some(Ok(item)) = run.single().map(|slot| column.get_mut_if(slot, |_| true)) {
                item.clone_from(&self[run.first as usize]);
                continue;
            }
            let (page, word) = (run.page as usize, run.covered & run.present);
            let (mut block, items) = (column.block_mut(page / PAGE), &self[run.first as usize..]);
            if word != run.covered {
                block.remove_word(page, run.covered & !word);
            }
            match items.first_chunk::<PAGE>() {
                Some(items) if word == u64::MAX => block.put_word(page, u64::MAX, |bit| items[bit].clone()),
                _ => slots::bits(run.present)
                    .zip(items)
                    .filter(|(bit, _)| word >> bit & 1 == 1)
                    .for_each(|(bit, item)| block.put(slots::join(page, bit), item.clone())),
            }
        }
    }

    fn copy_one(&mut self, other: &dyn Items, place: usize) {
        self.push(cast::<Self>(other)[place].clone());
    }

    fn get(&self, place: usize) -> &AnyValue {
        &self[place]
    }

    fn clear(&mut self) {
        self.clear();
    }

    fn shrink(&mut self) {
        self.shrink_to(self.len() + self.len() / 4);
    }

    fn bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

/// What a track needs to know of its column's type.
#[derive(Clone, Copy)]
pub struct ItemKind {
    pub new_items: fn() -> Box<dyn Items>,
    pub size: usize,
    /// About how many bytes an item owns outside itself. `None` for a type that owns nothing.
    pub weigh: Option<fn(&AnyValue) -> usize>,
}

impl ItemKind {
    pub fn of<T: Clone + Send + Sync + 'static>(weigh: fn(&AnyValue) -> usize) -> Self {
        let weigh = if const { std::mem::needs_drop::<T>() } { Some(weigh) } else { None };
        Self { new_items: || Box::new(Vec::<T>::new()), size: size_of::<T>(), weigh }
    }
}

/// No slot is in it twice.
struct Delta {
    runs: Vec<Run>,
    items: Box<dyn Items>,
    count: u32,
    /// Once it is sealed.
    bytes: usize,
}

impl Delta {
    fn new(kind: &ItemKind) -> Self {
        Self { runs: Vec::new(), items: (kind.new_items)(), count: 0, bytes: 0 }
    }

    fn clear(&mut self) {
        self.runs.clear();
        self.items.clear();
        self.count = 0;
    }

    fn add_slots_to(&self, slots: &mut SlotSet) {
        self.runs.iter().for_each(|run| slots.add_word(run.page as usize, run.covered));
    }

    /// `weight` is what each item owns.
    fn measure(&self, weight: usize) -> usize {
        /// Its place in the list, and the allocator's share.
        const OVERHEAD: usize = 160;
        OVERHEAD + self.runs.capacity() * size_of::<Run>() + self.items.bytes() + self.count as usize * weight
    }

    /// `None` if it does not cover the slot.
    fn find(&self, slot: Slot) -> Option<Option<&AnyValue>> {
        let (page, bit) = slots::split(slot);
        let run = self.runs.iter().find(|run| run.page as usize == page && run.covered >> bit & 1 == 1)?;
        Some((run.present >> bit & 1 == 1).then(|| self.items.get(run.place_of(bit))))
    }
}

pub struct Track {
    kind: ItemKind,
    /// Those that are not empty, rising.
    sealed: VecDeque<(Serial, Delta)>,
    sealed_bytes: usize,
    /// That of the newest mark, and its slots.
    open: Delta,
    covered: SlotSet,
    /// After a return to any mark but the newest: the slots that have changed since.
    is_astray: bool,
    strayed: SlotSet,
    /// What an item owns, from a sample, and the deltas until that is taken again.
    weight: usize,
    weighs_in: u8,
    /// Kept for their memory.
    spare: Option<Delta>,
    scratch: SlotSet,
}

impl Track {
    pub fn new(kind: ItemKind) -> Self {
        Self {
            kind,
            sealed: VecDeque::new(),
            sealed_bytes: 0,
            open: Delta::new(&kind),
            covered: SlotSet::new(),
            is_astray: false,
            strayed: SlotSet::new(),
            weight: 0,
            weighs_in: 0,
            spare: None,
            scratch: SlotSet::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        let spare = self.spare.as_ref().map_or(0, |spare| spare.measure(0));
        self.sealed_bytes + spare + if self.open.runs.capacity() > 0 { self.open.measure(self.weight) } else { 0 }
    }

    /// About what one of the column's items takes.
    pub fn item_bytes(&self) -> usize {
        self.kind.size + self.weight
    }

    /// Whether anything has been logged since the last mark, or the last return to one.
    pub fn has_changed(&self) -> bool {
        if self.is_astray { !self.strayed.is_empty() } else { !self.open.runs.is_empty() }
    }

    /// The slots that [`keep`](Self::keep) will not look at.
    pub fn covered(&self) -> &SlotSet {
        &self.covered
    }

    /// Called before `slots` change. `present` are the slots of `column` that have an item.
    pub fn keep(&mut self, column: &dyn Any, present: &SlotSet, slots: &SlotSet) {
        if self.is_astray {
            self.strayed.add_all(slots);
        }
        let (start, open) = (self.open.runs.len(), &mut self.open);
        for (block, pages, words) in slots.blocks() {
            let ((summary, covered), present) = (self.covered.block_mut(block), present.block(block).1);
            *summary |= pages;
            for page in slots::bits(pages) {
                let new = words[page] & !covered[page];
                if new != 0 {
                    covered[page] |= new;
                    let present = new & present[page];
                    open.runs.push(Run {
                        page: (block * PAGE + page) as u32,
                        first: open.count,
                        covered: new,
                        present,
                    });
                    open.count += present.count_ones();
                }
            }
        }
        if open.runs.len() > start {
            open.items.take_from(column, &open.runs[start..]);
        }
    }

    /// A mark is made after `newest`. Returns the bytes that were logged in between.
    pub fn seal(&mut self, newest: Serial) -> usize {
        self.is_astray = false;
        self.strayed.clear();
        if self.open.runs.is_empty() {
            return 0;
        }
        self.uncover();
        let next = self.spare.take().unwrap_or_else(|| Delta::new(&self.kind));
        let mut delta = std::mem::replace(&mut self.open, next);
        self.weigh(&delta);
        delta.runs.shrink_to(delta.runs.len() * 2);
        if delta.items.bytes() > 2 * self.kind.size * delta.count as usize {
            delta.items.shrink();
        }
        delta.bytes = delta.measure(self.weight);
        self.sealed_bytes += delta.bytes;
        self.sealed.push_back_mut((newest, delta)).1.bytes
    }

    fn uncover(&mut self) {
        self.covered.clear_pages(self.open.runs.iter().map(|run| run.page as usize));
    }

    fn weigh(&mut self, delta: &Delta) {
        const SAMPLES: usize = 4;
        let Some(weigh) = self.kind.weigh.filter(|_| delta.count > 0) else { return };
        self.weighs_in = self.weighs_in.checked_sub(1).unwrap_or_else(|| {
            let places = (0..delta.count as usize).step_by((delta.count as usize).div_ceil(SAMPLES));
            self.weight = places.clone().map(|place| weigh(delta.items.get(place))).sum::<usize>() / places.count();
            31
        });
    }

    fn place_of(&self, mark: Serial) -> usize {
        self.sealed.partition_point(|(serial, _)| *serial < mark)
    }

    /// Nobody will return to a mark that is not the newest. `heir` is the one before it, if there is one.
    pub fn forget(&mut self, mark: Serial, heir: Option<Serial>) {
        let place = self.place_of(mark);
        if self.sealed.get(place).is_none_or(|(serial, _)| *serial != mark) {
            return;
        }
        let has_delta = place > 0 && Some(self.sealed[place - 1].0) == heir;
        if let (Some(heir), false) = (heir, has_delta) {
            self.sealed[place].0 = heir;
            return;
        }
        let Some((_, mut delta)) = self.sealed.remove(place) else { return };
        self.sealed_bytes -= delta.bytes;
        if has_delta {
            let older = &mut self.sealed[place - 1].1;
            older.add_slots_to(&mut self.scratch);
            let runs = older.runs.len();
            for run in &delta.runs {
                let covered = run.covered & !self.scratch.word(run.page as usize);
                if covered != 0 {
                    let present = run.present & covered;
                    slots::bits(present).for_each(|bit| older.items.copy_one(&*delta.items, run.place_of(bit)));
                    older.runs.push(Run { page: run.page, first: older.count, covered, present });
                    older.count += present.count_ones();
                }
            }
            self.scratch.clear();
            if older.runs.len() > runs {
                self.sealed_bytes -= older.bytes;
                older.bytes = older.measure(self.weight);
                self.sealed_bytes += older.bytes;
            }
        }
        delta.clear();
        self.spare = Some(delta);
    }

    /// Adds the slots that may be otherwise at the route's end than they are now.
    pub fn add_differing(&self, Route { from, to, .. }: Route, slots: &mut SlotSet) {
        slots.add_all(if self.is_astray { &self.strayed } else { &self.covered });
        let between = self.sealed.range(self.place_of(from.min(to))..self.place_of(from.max(to)));
        between.for_each(|(_, delta)| delta.add_slots_to(slots));
    }

    /// Puts the column back. `present` gives the slots of the column that have an item.
    pub fn restore(&mut self, column: &mut dyn Any, present: &dyn Fn(&dyn Any) -> &SlotSet, route: Route) {
        let is_astray = route.to != route.newest;
        if is_astray {
            let mut wanted = std::mem::take(&mut self.scratch);
            self.add_differing(route, &mut wanted);
            self.is_astray = false;
            self.keep(column, present(column), &wanted);
            self.give(column, &mut wanted, route.to);
            self.scratch = wanted;
        } else if !self.open.runs.is_empty() {
            self.open.items.give_to(column, &self.open.runs);
            self.uncover();
            self.open.clear();
        }
        self.is_astray = is_astray;
        self.strayed.clear();
    }

    /// Empties `wanted`, all of which the open delta covers.
    fn give(&self, column: &mut dyn Any, wanted: &mut SlotSet, mark: Serial) {
        let (mut pages_left, mut runs) = (wanted.page_count(), Vec::new());
        for delta in self.sealed.range(self.place_of(mark)..).map(|(_, delta)| delta).chain([&self.open]) {
            if pages_left == 0 {
                break;
            }
            runs.clear();
            for run in &delta.runs {
                let word = wanted.word(run.page as usize);
                if word & run.covered != 0 {
                    wanted.remove_word(run.page as usize, run.covered);
                    pages_left -= usize::from(word & !run.covered == 0);
                    runs.push(Run { covered: word & run.covered, ..*run });
                }
            }
            delta.items.give_to(column, &runs);
        }
        wanted.clear();
    }

    /// A slot's past, rising: each entry is its item at all marks after the last entry's and up to its own. At
    /// later marks the item is the column's.
    pub fn past_of(&self, slot: Slot) -> Vec<(Serial, Option<&AnyValue>)> {
        let deltas = self.sealed.iter().map(|(serial, delta)| (*serial, delta)).chain([(Serial::MAX, &self.open)]);
        deltas.filter_map(|(serial, delta)| Some((serial, delta.find(slot)?))).collect()
    }
}
