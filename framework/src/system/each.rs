//! Loops over objects.
//!
//! A loop first plans, a word at a time, which slots it will visit. A parallel loop then gives each
//! page, or with few objects each object, a lane of its own to post into.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::bundle::ToLane;
use super::task::{Objects, Sink};
use super::{Bundle, Host, Query, Subtask, System, Task, View};
use crate::ObjectId;
use crate::state::column::Page;
use crate::state::slots::{self, PAGE, SlotSet};
use crate::state::{Lane, Outbox, SCENE_SLOT, Value, cast_mut};

/// Up to this many objects, each may go to a thread of its own, since they may be heavy.
const FEW: usize = 256;

/// The buffers that a system's loops reuse.
#[derive(Default)]
pub(crate) struct Scratch {
    plan: SlotSet,
    /// The objects that the loop was limited to.
    chosen: SlotSet,
    pages: Vec<u32>,
    /// For a loop that collects: where each of `pages` starts in the list, and where the last ends.
    bounds: Vec<u32>,
    lanes: Vec<Vec<Lane>>,
}

/// Marks a [`Loop`] over a system's own objects.
pub struct OwnObjects<'t, O>(&'t mut Objects<O>);

/// Marks a [`Loop`] over all objects.
pub struct AllObjects(());

/// A loop over the objects that have the values of the [`Query`] `Q`. It comes from
/// [`Task::each`] or [`Task::all`].
///
/// Serial or parallel, its results are the same: ids, random numbers and the order of posts and
/// events follow from the objects, not from the threads.
///
/// ```
/// # use purlin::prelude::*;
/// # #[derive(Clone, Serialize, Deserialize)] struct Heat(f32);
/// # impl Value for Heat { const NAME: &str = "heat"; }
/// # #[derive(Clone, Serialize, Deserialize)] struct Wet;
/// # impl Value for Wet { const NAME: &str = "wet"; }
/// # #[derive(Serialize, Deserialize)] struct Fuel { left: f32 }
/// # struct Fire;
/// # impl System for Fire {
/// # const NAME: &str = "fire";
/// # type Object = Fuel;
/// # fn start(_: &mut Setup) -> Result<Self> { Ok(Fire) }
/// # fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
/// task.each::<&Heat>().without::<Wet>().par_for_each(|fuel, heat, item| {
///     fuel.left -= heat.0 * item.delta_secs();
///     if item.rng().chance(0.01) {
///         item.create(ObjectDef::from_prefab("spark"));
///     }
///     if fuel.left <= 0.0 {
///         item.remove(item.id());
///     }
/// });
/// # Ok(()) } }
/// ```
#[must_use = "a loop does nothing until it is run"]
pub struct Loop<'t, 'a, Q, Over> {
    plan: Plan<'t, 'a>,
    over: Over,
    query: PhantomData<fn() -> Q>,
}

type Filter<'a> = fn(&View<'a>, &mut SlotSet, &[u32]);

struct Plan<'t, 'a> {
    view: &'a View<'a>,
    outbox: &'t mut Outbox,
    scratch: &'t mut Scratch,
    key: u64,
    changed: SmallVec<[&'a SlotSet; 4]>,
    filters: SmallVec<[Filter<'a>; 4]>,
    turns: u32,
    /// Whether it is limited to [`Scratch::chosen`].
    is_chosen: bool,
    /// Whether some of the system's objects may be gone, with their slots in other hands.
    settling: bool,
}

impl<'a, S> Task<'a, S> {
    fn plan<'t>(&'t mut self) -> (Plan<'t, 'a>, Option<&'t mut crate::state::AnyValue>) {
        let key = self.next_key();
        let (Sink::Outbox(outbox), Some(scratch)) = (&mut self.sink, &mut self.scratch) else {
            unreachable!("only a primary task loops")
        };
        let plan = Plan {
            view: self.view,
            outbox,
            scratch,
            key,
            changed: SmallVec::new(),
            filters: SmallVec::new(),
            turns: 1,
            is_chosen: false,
            settling: self.settling,
        };
        (plan, self.objects.as_deref_mut())
    }
}

impl<'a, S: System> Task<'a, S> {
    /// A loop over this system's objects that have the values of `Q`.
    pub fn each<Q: Query>(&mut self) -> Loop<'_, 'a, Q, OwnObjects<'_, S::Object>> {
        let (plan, objects) = self.plan();
        Loop { plan, over: OwnObjects(cast_mut(objects.expect("a system's task has its objects"))), query: PhantomData }
    }

    /// A loop over all objects that have the values of `Q`, whichever systems extend them.
    pub fn all<Q: Query>(&mut self) -> Loop<'_, 'a, Q, AllObjects> {
        Loop { plan: self.plan().0, over: AllObjects(()), query: PhantomData }
    }

    /// Posts what `update` returns on each of this system's objects that has a `T`, in parallel. It is
    /// short for `each::<&T>().par_update(update)`.
    #[track_caller]
    pub fn par_update<T: Value, B: Bundle>(&mut self, update: impl Fn(&mut S::Object, &T) -> B + Sync) {
        self.each::<&T>().par_update(update);
    }
}

impl<'a> Task<'a, Host> {
    /// A loop over all objects that have the values of `Q`.
    pub fn all<Q: Query>(&mut self) -> Loop<'_, 'a, Q, AllObjects> {
        Loop { plan: self.plan().0, over: AllObjects(()), query: PhantomData }
    }
}

impl<'a, Q: Query, Over> Loop<'_, 'a, Q, Over> {
    /// Only objects that have a `T`.
    pub fn with<T: Value>(mut self) -> Self {
        self.plan.filters.push(|view, plan, pages| narrow::<T>(view, plan, pages, 0));
        self
    }

    /// Only objects that have no `T`.
    pub fn without<T: Value>(mut self) -> Self {
        self.plan.filters.push(|view, plan, pages| narrow::<T>(view, plan, pages, u64::MAX));
        self
    }

    /// Only objects whose `T` has [changed](Task::changed), or that of an earlier call of this. The
    /// loop then costs what changed, not what exists.
    pub fn changed<T: Value>(mut self) -> Self {
        self.plan.changed.push(self.plan.view.changed::<T>());
        self
    }

    /// Only objects that are among `ids`, or among those of an earlier call of this. The loop then costs
    /// what is listed, not what exists. It keeps its own order, and visits none twice.
    pub fn among(mut self, ids: impl IntoIterator<Item = ObjectId>) -> Self {
        let (chosen, directory) = (&mut self.plan.scratch.chosen, &self.plan.view.store.directory);
        if !std::mem::replace(&mut self.plan.is_chosen, true) {
            chosen.clear();
        }
        let mut last = SCENE_SLOT;
        for id in ids {
            if let Some(slot) = directory.slot_near(id, last) {
                chosen.insert(slot);
                last = slot;
            }
        }
        self
    }

    /// Only every `turns`-th object, and others in each update, so that each has its turn once in
    /// that many updates.
    pub fn staggered(mut self, turns: u32) -> Self {
        self.plan.turns = turns.max(1);
        self
    }
}

fn narrow<T: Value>(view: &View<'_>, plan: &mut SlotSet, pages: &[u32], flip: u64) {
    if let Some(layers) = view.layers::<T>() {
        pages
            .iter()
            .map(|&page| page as usize)
            .for_each(|page| plan.set_word(page, plan.word(page) & (layers.word(page) ^ flip)));
    }
}

impl<'a> Plan<'_, 'a> {
    /// Works out which of the `candidates` to visit. Returns `None` if a type was not declared.
    fn settle<Q: Query>(&mut self, candidates: &SlotSet) -> Option<Q::Source<'a>> {
        let source = Q::source(self.view)?;
        let Scratch { plan, pages, chosen, .. } = &mut *self.scratch;
        plan.clear();
        if self.is_chosen {
            chosen.keep_only(candidates);
        }
        let candidates = if self.is_chosen { &*chosen } else { candidates };
        let turns = self.turns as usize;
        let turn = (self.view.issue.number % turns as u64) as usize;
        let pattern = if turns == 1 { u64::MAX } else { (0..PAGE).step_by(turns).fold(0, |word, bit| word | 1 << bit) };
        let mut admit = |(page, word): (usize, u64)| {
            let first = if turns == 1 { 0 } else { (turn + turns - page * PAGE % turns) % turns };
            plan.add_word(page, word & pattern.unbounded_shl(first as u32) & Q::word(&source, page));
        };
        if !self.changed.is_empty() {
            self.changed
                .iter()
                .flat_map(|changed| changed.words())
                .for_each(|(page, word)| admit((page, word & candidates.word(page))));
        } else if turns > PAGE {
            // Most pages have nobody whose turn it is, so only those that do are looked at.
            for (page, bit) in
                (turn..candidates.page_limit() * PAGE).step_by(turns).map(|slot| slots::split(slot as u32))
            {
                plan.set_word(page, 1 << bit & candidates.word(page) & Q::word(&source, page));
            }
        } else {
            candidates.words().for_each(admit);
        }
        plan.remove(SCENE_SLOT);
        if !self.filters.is_empty() {
            plan.list_pages(pages);
            self.filters.iter().for_each(|filter| filter(self.view, plan, pages));
        }
        Some(source)
    }

    fn settle_own<Q: Query, O>(&mut self, objects: &Objects<O>) -> Option<Q::Source<'a>> {
        let source = self.settle::<Q>(&objects.slots)?;
        if self.settling {
            let gone = objects.iter().filter(|(slot, (id, _))| self.view.store.directory.slot(*id) != Some(*slot));
            gone.for_each(|(slot, _)| self.scratch.plan.remove(slot));
        }
        Some(source)
    }

    fn serial<P, O>(
        self,
        pages: &mut [P],
        items: fn(&mut P) -> &mut [O; PAGE],
        mut visit: impl FnMut(Piece<'_, O>, &mut Subtask<'_>),
    ) {
        let mut task = Subtask::new(self.view, Sink::Outbox(self.outbox), self.key);
        for (page, word) in self.scratch.plan.words() {
            if !task.is_cancelled() {
                visit(Piece { page, word, first: 0, objects: items(&mut pages[page]) }, &mut task);
            }
        }
    }

    #[track_caller]
    fn parallel<P: Send, O: Send>(
        self,
        pages: &mut [P],
        items: fn(&mut P) -> &mut [O; PAGE],
        visit: impl Fn(Piece<'_, O>, &mut Subtask<'_>) + Sync,
    ) {
        let (view, key) = (self.view, self.key);
        let Scratch { plan, pages: list, lanes, .. } = self.scratch;
        plan.list_pages(list);
        lanes.resize_with(lanes.len().max(pages.len()), Vec::new);
        let few = list.len() <= FEW && plan.len() <= FEW;
        for page in list.iter().map(|&page| page as usize).take_while(|_| !few) {
            lanes[page].iter_mut().take(1).for_each(|lane| lane.prepare(page, self.outbox));
        }
        let run = |piece: Piece<'_, O>, lane: &mut Lane| {
            let mut task = Subtask::new(view, Sink::Lane(lane, (!few).then_some(piece.page)), key);
            if !task.is_cancelled() {
                visit(piece, &mut task);
            }
        };
        let lanes_used = |page| if few { PAGE - plan.word(page).leading_zeros() as usize } else { 1 };
        view.tasks.for_picked(list, pages, lanes, |page, objects, lanes| {
            let (word, objects) = (plan.word(page), items(objects));
            lanes.resize_with(lanes.len().max(lanes_used(page)), Lane::default);
            if !few {
                return run(Piece { page, word, first: 0, objects }, &mut lanes[0]);
            }
            let bits: SmallVec<[u32; PAGE]> = slots::bits(word).map(|bit| bit as u32).collect();
            view.tasks.for_picked(&bits, objects, lanes, |bit, object, lane| {
                run(Piece { page, word: 1 << bit, first: bit, objects: std::slice::from_mut(object) }, lane);
            });
        });
        for page in list.iter().map(|&page| page as usize) {
            lanes[page][..lanes_used(page)].iter_mut().for_each(|lane| lane.move_to(page, self.outbox));
        }
    }

    /// Each page fills a run of `list` of its own, whose place follows from the plan.
    #[track_caller]
    fn collect<Q: Query, P: Send, O, T: Default + Send>(
        self,
        source: &Q::Source<'a>,
        pages: &mut [P],
        items: fn(&mut P) -> &mut [O; PAGE],
        list: &mut Vec<T>,
        map: impl Fn(&mut O, Q::Item<'a>) -> Option<T> + Sync,
    ) {
        let Scratch { plan, pages: planned, bounds, .. } = self.scratch;
        plan.list_pages(planned);
        bounds.clear();
        bounds.push(0);
        let mut total = 0;
        bounds.extend(plan.words().map(|(_, word)| {
            total += word.count_ones();
            total
        }));
        list.resize_with(total as usize, T::default);
        self.view.tasks.for_picked_runs((planned, pages), (bounds, list), |page, objects, run| {
            let (values, objects) = (Q::page(source, page), items(objects));
            for (bit, result) in slots::bits(plan.word(page)).zip(run) {
                *result = Q::item(&values, bit).and_then(|item| map(&mut objects[bit], item)).unwrap_or_default();
            }
        });
    }
}

/// Some slots of one page. `objects` starts at bit `first`.
struct Piece<'p, O> {
    page: usize,
    word: u64,
    first: usize,
    objects: &'p mut [O],
}

impl<O> Piece<'_, O> {
    #[inline]
    fn each<'a, 's, Q: Query>(
        self,
        source: &Q::Source<'a>,
        task: &mut Subtask<'s>,
        mut f: impl FnMut(&mut O, Q::Item<'a>, &mut Subtask<'s>),
    ) {
        let (values, directory) = (Q::page(source, self.page), &task.view.store.directory);
        for bit in slots::bits(self.word) {
            if let Some(item) = Q::item(&values, bit) {
                let slot = slots::join(self.page, bit);
                (task.item, task.near, task.count, task.rng) = (directory.id(slot), slot, 0, None);
                f(&mut self.objects[bit - self.first], item, task);
            }
        }
    }

    /// Posts what `update` returns. With a page to itself, it writes straight into that page.
    #[inline]
    fn update<'a, Q: Query, B: Bundle>(
        self,
        source: &Q::Source<'a>,
        task: &mut Subtask<'_>,
        update: impl Fn(&mut O, Q::Item<'a>) -> Option<B>,
    ) {
        let Sink::Lane(lane, Some(_)) = &mut task.sink else {
            return self.each::<Q>(source, task, |object, item, task| {
                update(object, item).into_iter().for_each(|values| values.post(task.item, task))
            });
        };
        let to = &mut ToLane { view: task.view, lane };
        let (values, Some(mut pages)) = (Q::page(source, self.page), B::take_pages(to)) else { return };
        for bit in slots::bits(self.word) {
            if let Some(posts) = Q::item(&values, bit).and_then(|item| update(&mut self.objects[bit], item)) {
                posts.fill_page(bit, &mut pages);
            }
        }
        B::return_pages(pages, self.page, to);
    }
}

type Entry<O> = Option<(ObjectId, O)>;

/// Adapts a closure over a system's object to one over its entry in a page.
#[inline]
fn present<O, R>(entry: &mut Entry<O>, f: impl FnOnce(&mut O) -> R) -> Option<R> {
    entry.as_mut().map(|(_, object)| f(object))
}

impl<'a, Q: Query, O: Send> Loop<'_, 'a, Q, OwnObjects<'_, O>> {
    /// Calls `f` for each object in turn, with the system's data for it and its values.
    pub fn for_each(mut self, mut f: impl FnMut(&mut O, Q::Item<'a>, &mut Subtask<'_>)) {
        let Some(source) = self.plan.settle_own::<Q, O>(self.over.0) else { return };
        self.plan.serial(&mut self.over.0.pages, Page::items_mut, |piece, task| {
            piece.each::<Q>(&source, task, |entry, item, task| {
                present(entry, |object| f(object, item, task)).unwrap_or(())
            });
        });
    }

    /// As [`for_each`](Self::for_each), in parallel.
    #[track_caller]
    pub fn par_for_each(mut self, f: impl Fn(&mut O, Q::Item<'a>, &mut Subtask<'_>) + Sync) {
        let Some(source) = self.plan.settle_own::<Q, O>(self.over.0) else { return };
        self.plan.parallel(&mut self.over.0.pages, Page::items_mut, |piece, task| {
            piece.each::<Q>(&source, task, |entry, item, task| {
                present(entry, |object| f(object, item, task)).unwrap_or(())
            });
        });
    }

    /// Posts what `update` returns on each object, in parallel. This is the fastest way to post.
    #[track_caller]
    pub fn par_update<B: Bundle>(mut self, update: impl Fn(&mut O, Q::Item<'a>) -> B + Sync) {
        let Some(source) = self.plan.settle_own::<Q, O>(self.over.0) else { return };
        self.plan.parallel(&mut self.over.0.pages, Page::items_mut, |piece, task| {
            piece.update::<Q, B>(&source, task, |entry, item| present(entry, |object| update(object, item)));
        });
    }

    /// Replaces the contents of `list` with what `map` returns for each object, in the loop's order. It
    /// runs in parallel, and allocates only if the list must grow.
    #[track_caller]
    pub fn par_collect<T: Default + Send>(mut self, list: &mut Vec<T>, map: impl Fn(&mut O, Q::Item<'a>) -> T + Sync) {
        let Some(source) = self.plan.settle_own::<Q, O>(self.over.0) else { return list.clear() };
        self.plan.collect::<Q, _, _, T>(&source, &mut self.over.0.pages, Page::items_mut, list, |entry, item| {
            present(entry, |object| map(object, item))
        });
    }
}

impl<'a, Q: Query> Loop<'_, 'a, Q, AllObjects> {
    /// Returns the query's source, and pages of nothing to stand in for a system's objects.
    fn settle(&mut self) -> Option<(Q::Source<'a>, Vec<[(); PAGE]>)> {
        let source = self.plan.settle::<Q>(self.plan.view.store.directory.live())?;
        Some((source, vec![[(); PAGE]; self.plan.scratch.plan.page_limit()]))
    }

    /// Calls `f` for each object in turn, with its values.
    pub fn for_each(mut self, mut f: impl FnMut(Q::Item<'a>, &mut Subtask<'_>)) {
        let Some((source, mut pages)) = self.settle() else { return };
        self.plan.serial(
            &mut pages,
            |page| page,
            |piece, task| piece.each::<Q>(&source, task, |(), item, task| f(item, task)),
        );
    }

    /// As [`for_each`](Self::for_each), in parallel.
    #[track_caller]
    pub fn par_for_each(mut self, f: impl Fn(Q::Item<'a>, &mut Subtask<'_>) + Sync) {
        let Some((source, mut pages)) = self.settle() else { return };
        self.plan.parallel(
            &mut pages,
            |page| page,
            |piece, task| piece.each::<Q>(&source, task, |(), item, task| f(item, task)),
        );
    }

    /// Posts what `update` returns on each object, in parallel. This is the fastest way to post.
    #[track_caller]
    pub fn par_update<B: Bundle>(mut self, update: impl Fn(Q::Item<'a>) -> B + Sync) {
        let Some((source, mut pages)) = self.settle() else { return };
        self.plan.parallel(
            &mut pages,
            |page| page,
            |piece, task| piece.update::<Q, B>(&source, task, |(), item| Some(update(item))),
        );
    }

    /// Replaces the contents of `list` with what `map` returns for each object, in the loop's order. It
    /// runs in parallel, and allocates only if the list must grow.
    #[track_caller]
    pub fn par_collect<T: Default + Send>(mut self, list: &mut Vec<T>, map: impl Fn(Q::Item<'a>) -> T + Sync) {
        let Some((source, mut pages)) = self.settle() else { return list.clear() };
        self.plan.collect::<Q, _, _, T>(&source, &mut pages, |page| page, list, |(), item| Some(map(item)));
    }
}
