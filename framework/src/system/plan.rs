//! How a loop runs. It first plans, a block at a time, which slots it will visit, and then sweeps them.
//!
//! What an object posts on itself is written in place, in the system's outbox. Everything else goes to
//! the lane of its share, and the lanes are emptied in order. So the result is that of a serial loop.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::shape::Creator;
use super::{Bundle, Query, SliceQuery, Subtask, View};
use crate::state::slots::{self, BLOCK, PAGE, Slot, SlotSet};
use crate::state::storage::{Column, Pieces, Shares, Sweep};
use crate::state::{ByType, Outbox, SCENE_SLOT, Value};
use crate::sync::Mutex;

/// With fewer objects than this in a page, queueing their posts costs less than opening the page.
const WORTH_OPENING: u32 = 4;
/// A full page's results are gathered this many at a time before they are written. The compiler then knows
/// that no write changes what the next object reads, and treats four vectors of three as three of four.
const UNROLLED: usize = 4;
/// The same, in bytes: larger results would not stay in registers.
const MAX_UNROLLED: usize = 32;

/// What a task, or one share of a loop, queues into.
#[derive(Default)]
pub(super) struct Lane {
    pub outbox: Outbox,
    pub creator: Option<Box<Creator>>,
}

/// The buffers that a system's loops reuse.
#[derive(Default)]
pub(super) struct LoopBuffers {
    plan: SlotSet,
    /// The objects that the loop was limited to.
    pub chosen: SlotSet,
    shares: Shares,
    lanes: Vec<Lane>,
}

pub(super) type Filter<'a> = fn(&'a View<'a>, &mut SlotSet);

pub(super) struct Plan<'t, 'a> {
    pub view: &'a View<'a>,
    pub outbox: &'t mut Outbox,
    pub buffers: &'t mut LoopBuffers,
    pub key: u64,
    pub changed: SmallVec<[&'a SlotSet; 4]>,
    pub filters: SmallVec<[Filter<'a>; 4]>,
    pub turns: u32,
    /// Whether it is limited to [`LoopBuffers::chosen`].
    pub is_chosen: bool,
}

/// A post that did not validate: its slot, the value's name and the reason.
type Refusal = (Slot, &'static str, &'static str);

impl<'a> Plan<'_, 'a> {
    /// Works out which of the `candidates` to visit. `None` if there are none, or a type was not declared.
    pub fn settle<Q: Query>(&mut self, candidates: &SlotSet) -> Option<Q::Source<'a>> {
        let source = Q::source(self.view)?;
        self.select(candidates);
        Q::narrow(source, &mut self.buffers.plan);
        self.filters.iter().for_each(|filter| filter(self.view, &mut self.buffers.plan));
        (!self.buffers.plan.is_empty()).then_some(source)
    }

    /// Starts from the smallest set that is known to hold the plan.
    fn select(&mut self, candidates: &SlotSet) {
        let LoopBuffers { plan, chosen, .. } = &mut *self.buffers;
        let turns = self.turns as usize;
        let turn = (self.view.issue.number % turns as u64) as usize;
        plan.clear();
        if !self.changed.is_empty() {
            self.changed.iter().for_each(|changed| plan.add_all(changed));
            if self.is_chosen {
                plan.keep_only(chosen);
            }
            plan.keep_only(candidates);
        } else if self.is_chosen {
            plan.add_all(chosen);
            plan.keep_only(candidates);
        } else if turns > PAGE {
            let due = (turn..candidates.block_limit() * BLOCK).step_by(turns).map(|slot| slot as Slot);
            plan.extend(due.filter(|&slot| candidates.contains(slot)));
        } else {
            plan.add_all(candidates);
        }
        if turns > 1 {
            let pattern = (0..PAGE).step_by(turns).fold(0_u64, |word, bit| word | 1 << bit);
            plan.keep_masked(|page| pattern.unbounded_shl(((turn + turns - page * PAGE % turns) % turns) as u32));
        }
        plan.remove(SCENE_SLOT);
    }

    pub fn leave_out(&mut self, slots: impl Iterator<Item = Slot>) {
        slots.for_each(|slot| self.buffers.plan.remove(slot));
    }

    /// Gives the outbox a column for each type that the system may post, since threads cannot add one.
    /// What the task has posted so far goes in first.
    fn provide_for_posts(&mut self) {
        for used in self.view.access.uses().iter().filter(|used| used.writes) {
            if let Some(posts) = self.outbox.posts_at(used.index, &self.view.context.catalog.types) {
                posts.flush(self.view.world.directory);
            }
        }
    }

    fn absorb_lanes(&mut self, count: usize) {
        let types = &self.view.context.catalog.types;
        self.buffers.lanes[..count].iter_mut().for_each(|lane| self.outbox.absorb(&mut lane.outbox, types));
    }

    /// Takes the lanes out, so that a panic leaves nothing in them for the next loop.
    fn take_lanes(&mut self, count: usize) -> Vec<Lane> {
        let mut lanes = std::mem::take(&mut self.buffers.lanes);
        lanes.resize_with(lanes.len().max(count), Lane::default);
        lanes
    }

    #[inline]
    pub fn for_each<Q: Query, O: Send>(
        mut self,
        source: Q::Source<'a>,
        objects: &mut Column<O>,
        f: impl FnMut(Option<&mut O>, Q::Item<'a>, &mut Subtask<'_>),
    ) {
        self.provide_for_posts();
        self.buffers.shares.cut(&self.buffers.plan, PAGE);
        let (view, key, mut lanes) = (self.view, self.key, self.take_lanes(1));
        let sweep = Sweep::new(&self.buffers.plan, objects, &mut self.outbox.posts);
        sweep.serial(&self.buffers.shares, |pieces| visit::<Q, O>(view, key, source, pieces, &mut lanes[0], f));
        self.buffers.lanes = lanes;
        self.absorb_lanes(1);
    }

    #[inline]
    #[track_caller]
    pub fn par_for_each<Q: Query, O: Send>(
        mut self,
        source: Q::Source<'a>,
        objects: &mut Column<O>,
        f: impl Fn(Option<&mut O>, Q::Item<'a>, &mut Subtask<'_>) + Sync,
    ) {
        self.provide_for_posts();
        let count = self.buffers.shares.cut(&self.buffers.plan, 0);
        let (view, key, mut lanes) = (self.view, self.key, self.take_lanes(count));
        let sweep = Sweep::new(&self.buffers.plan, objects, &mut self.outbox.posts);
        sweep.parallel_in(&self.buffers.shares, view.tasks, lanes.iter_mut(), |pieces, lane| {
            visit::<Q, O>(view, key, source, pieces, lane, &f);
        });
        self.buffers.lanes = lanes;
        self.absorb_lanes(count);
    }

    /// With `HAS_OBJECTS`, `update` needs the system's object.
    #[inline]
    #[track_caller]
    pub fn par_update<Q: Query, O: Send, B: Bundle, const HAS_OBJECTS: bool>(
        mut self,
        source: Q::Source<'a>,
        objects: &mut Column<O>,
        update: impl Fn(Option<&mut O>, Q::Item<'a>) -> Option<B> + Sync,
    ) {
        let (view, refusals) = (self.view, Mutex::new(Vec::new()));
        let Some(types) = B::types(view) else { return };
        self.provide_for_posts();
        self.buffers.shares.cut(&self.buffers.plan, 0);
        let sweep = Sweep::new(&self.buffers.plan, objects, &mut self.outbox.posts);
        sweep.parallel(&mut self.buffers.shares, view.tasks, |pieces| {
            for (mut piece, claim) in pieces.take_while(|_| !view.is_cancelled()) {
                let (page, word, refusals) = (piece.page, piece.word, &refusals);
                let (values, mut writers) = (Q::page(source, page), B::writers(types, &claim));
                let refuse = |bit| move |name, why| refuse(refusals, (slots::join(page, bit), name, why));
                match (Q::full(&values), piece.full()) {
                    (Some(full), mut objects)
                        if word == u64::MAX && claim.is_whole_page() && (objects.is_some() || !HAS_OBJECTS) =>
                    {
                        let mut at = |bit| update(objects.as_mut().map(|all| &mut all[bit]), Q::full_item(full, bit));
                        let mut write = |bit, posts| B::write::<true>(posts, bit, &mut writers, refuse(bit));
                        if size_of::<B>() > MAX_UNROLLED {
                            (0..PAGE).for_each(|bit| write(bit, at(bit)));
                            continue;
                        }
                        for first in (0..PAGE / UNROLLED).map(|group| group * UNROLLED) {
                            let group: [_; UNROLLED] = std::array::from_fn(|next| at(first + next));
                            group.into_iter().zip(first..).for_each(|(posts, bit)| write(bit, posts));
                        }
                    }
                    _ => {
                        for bit in slots::bits(word) {
                            let posts = Q::item(&values, bit).and_then(|item| update(piece.object(bit), item));
                            B::write::<false>(posts, bit, &mut writers, refuse(bit));
                        }
                    }
                }
            }
        });
        self.report(refusals.into_inner());
    }

    #[inline]
    #[track_caller]
    pub fn par_update_slices<Q: SliceQuery, T: Value + Copy>(
        mut self,
        source: Q::Source<'a>,
        update: impl Fn(&mut [T], Q::Slices<'a>) + Sync,
    ) {
        let (view, refusals) = (self.view, &Mutex::new(Vec::new()));
        let (Some(index), Some(current)) = (view.postable::<T>(), view.layers::<T>()) else { return };
        self.provide_for_posts();
        let LoopBuffers { plan, shares, .. } = &mut *self.buffers;
        current.narrow(plan, true);
        shares.cut(plan, 1);
        let (plan, mut no_objects) = (&*plan, Column::<()>::default());
        let sweep = Sweep::new(plan, &mut no_objects, &mut self.outbox.posts);
        sweep.parallel(shares, view.tasks, |pieces| {
            for (piece, claim) in pieces.take_while(|_| !view.is_cancelled()) {
                let (page, mut writer) = (piece.page, claim.writer(index));
                let refuse = |bit| move |name, why| refuse(refusals, (slots::join(page, bit), name, why));
                if let (Some(old), Some(full)) = (current.page(page).full(), Q::full(&Q::page(source, page)))
                    && piece.word == u64::MAX
                    && claim.is_whole_page()
                {
                    let write = |bit, value| T::write::<true>(Some(value), bit, &mut writer, refuse(bit));
                    match size_of::<T>() {
                        ..=8 => update_in_runs::<Q, T, 32>(old, full, &update, write),
                        _ => update_in_runs::<Q, T, 8>(old, full, &update, write),
                    }
                    continue;
                }
                let (mut next, end) = (slots::join(page, 0), slots::join(page + 1, 0));
                while let Some(start) = plan.first_in(next..end) {
                    let old = current.run(start..plan.run_end(start..end));
                    let mut new = ArrayVec::<T, PAGE>::new();
                    new.extend(old[..Q::run_len(source, start..start + old.len() as Slot)].iter().copied());
                    next = start + new.len().max(1) as Slot;
                    update(&mut new, Q::slices(source, start..next));
                    for (&value, bit) in new.iter().zip(slots::split(start).1..) {
                        T::write::<false>(Some(value), bit, &mut writer, refuse(bit));
                    }
                }
            }
        });
        self.report(std::mem::take(&mut refusals.lock()));
    }

    fn report(self, mut refusals: Vec<Refusal>) {
        refusals.sort_by_key(|&(slot, ..)| slot);
        for (slot, name, why) in refusals {
            self.outbox.orders().refusals.push(self.view.refusal(self.view.world.directory.id(slot), name, why));
        }
    }

    /// Each share fills a run of `list` of its own, whose place follows from the plan.
    #[inline]
    #[track_caller]
    pub fn par_collect<Q: Query, O: Send, T: Default + Send>(
        self,
        source: Q::Source<'a>,
        objects: &mut Column<O>,
        list: &mut Vec<T>,
        map: impl Fn(Option<&mut O>, Q::Item<'a>) -> Option<T> + Sync,
    ) {
        let LoopBuffers { plan, shares, .. } = self.buffers;
        shares.cut(plan, 0);
        list.resize_with(plan.len(), T::default);
        let mut rest = &mut list[..];
        let shares = &*shares;
        let runs = shares.lens(plan).map_while(|len| rest.split_off_mut(..len));
        Sweep::new(plan, objects, &mut ByType::new()).parallel_in(shares, self.view.tasks, runs, |pieces, run| {
            let mut results = run.iter_mut();
            for (mut piece, _) in pieces {
                let values = Q::page(source, piece.page);
                for (bit, result) in slots::bits(piece.word).zip(&mut results) {
                    *result = Q::item(&values, bit).and_then(|item| map(piece.object(bit), item)).unwrap_or_default();
                }
            }
        });
    }
}

/// Updates a full page in runs that are short enough for their copies to stay in registers.
#[inline(always)]
fn update_in_runs<'a, Q: SliceQuery, T: Copy, const RUN: usize>(
    old: &[T; PAGE],
    full: Q::Full<'a>,
    update: &impl Fn(&mut [T], Q::Slices<'a>),
    mut write: impl FnMut(usize, T),
) {
    for (run, mut values) in old.as_chunks::<RUN>().0.iter().copied().enumerate() {
        update(&mut values, Q::full_slices(full, run * RUN..(run + 1) * RUN));
        (0..RUN).for_each(|at| write(run * RUN + at, values[at]));
    }
}

#[cold]
#[inline(never)]
fn refuse(refusals: &Mutex<Vec<Refusal>>, refusal: Refusal) {
    refusals.lock().push(refusal);
}

/// Walks some shares. `f` is called from one place only, so that it is always inlined.
#[inline]
fn visit<'a, Q: Query, O>(
    view: &'a View<'a>,
    key: u64,
    source: Q::Source<'a>,
    pieces: Pieces<'_, O>,
    lane: &mut Lane,
    mut f: impl FnMut(Option<&mut O>, Q::Item<'a>, &mut Subtask<'_>),
) {
    let mut task = Subtask::in_loop(view, lane, key);
    for (mut piece, claim) in pieces.take_while(|_| !view.is_cancelled()) {
        task.turn_to(piece.page, (piece.word.count_ones() >= WORTH_OPENING).then_some(claim));
        let values = Q::page(source, piece.page);
        let full = Q::full(&values);
        for bit in slots::bits(piece.word) {
            let item = match full {
                Some(full) => Some(Q::full_item(full, bit)),
                None => Q::item(&values, bit),
            };
            if let Some(item) = item {
                task.bit = bit;
                f(piece.object(bit), item, &mut task);
            }
        }
    }
    task.pages.turn_to(None);
}
