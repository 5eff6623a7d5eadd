//! Loops over objects, as their users see them. `plan` runs them.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::plan::Plan;
use super::task::Objects;
use super::{Bundle, Host, Query, SliceQuery, Subtask, System, Task};
use crate::ObjectId;
use crate::examples::{end, example};
use crate::state::storage::{Column, Erased};
use crate::state::{AnyValue, Finder, Value};

/// Marks a [`Loop`] over a system's own objects.
pub struct OwnObjects<'t, O>(Own<'t, O>);

struct Own<'t, O> {
    objects: &'t mut Objects<O>,
    /// Whether some of them may be gone, with their slots in other hands.
    settling: bool,
}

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

impl<'a, S> Task<'a, S> {
    fn plan<'t>(&'t mut self) -> (Plan<'t, 'a>, Option<&'t mut Erased<AnyValue>>) {
        let key = self.next_key();
        // What the loop creates comes after the newest object in the lists of posts.
        self.newest = None;
        let plan = Plan {
            view: self.view,
            outbox: self.outbox,
            buffers: self.loops.as_deref_mut().expect("only a primary task loops"),
            key,
            changed: SmallVec::new(),
            filters: SmallVec::new(),
            turns: 1,
            is_chosen: false,
        };
        (plan, self.objects.as_deref_mut())
    }
}

impl<'a, S: System> Task<'a, S> {
    /// A loop over this system's objects that have the values of `Q`.
    ///
    #[doc = example!()]
    /// task.each::<&Health>().with::<Burning>().for_each(|armour, health, item| {
    ///     armour.left -= 1;
    ///     item.post(item.id(), Health(health.0 - 1));
    /// });
    #[doc = end!()]
    #[doc(alias = "Query", alias = "query")]
    pub fn each<Q: Query>(&mut self) -> Loop<'_, 'a, Q, OwnObjects<'_, S::Object>> {
        let settling = self.settling;
        self.has_touched_objects |= size_of::<S::Object>() > 0;
        let (plan, objects) = self.plan();
        let objects = objects.and_then(Erased::downcast_mut).expect("a system's task has its objects");
        Loop { plan, over: OwnObjects(Own { objects, settling }), query: PhantomData }
    }

    /// A loop over all objects that have the values of `Q`, whichever systems extend them.
    ///
    #[doc = example!()]
    /// task.all::<&Health>().without::<Burning>().par_update(|health| Health(health.0 + 1));
    #[doc = end!()]
    pub fn all<Q: Query>(&mut self) -> Loop<'_, 'a, Q, AllObjects> {
        Loop { plan: self.plan().0, over: AllObjects(()), query: PhantomData }
    }

    /// Posts what `update` returns on each of this system's objects that has a `T`, in parallel. It is
    /// short for `each::<&T>().par_update(update)`.
    ///
    #[doc = example!()]
    /// task.par_update(|armour, health: &Health| Health(health.0.max(armour.left)));
    #[doc = end!()]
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
    #[doc(alias = "With")]
    pub fn with<T: Value>(mut self) -> Self {
        self.plan.filters.push(|view, plan| view.layers::<T>().map_or((), |layers| layers.narrow(plan, true)));
        self
    }

    /// Only objects that have no `T`.
    #[doc(alias = "Without")]
    pub fn without<T: Value>(mut self) -> Self {
        self.plan.filters.push(|view, plan| view.layers::<T>().map_or((), |layers| layers.narrow(plan, false)));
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
    ///
    #[doc = example!()]
    /// task.each::<()>().among([hero, target]).for_each(|armour, (), _| armour.left = 0);
    #[doc = end!()]
    pub fn among(mut self, ids: impl IntoIterator<Item = ObjectId>) -> Self {
        let (chosen, directory) = (&mut self.plan.buffers.chosen, self.plan.view.world.directory);
        if !std::mem::replace(&mut self.plan.is_chosen, true) {
            chosen.clear();
        }
        let mut finder = Finder::NEW;
        chosen.extend(ids.into_iter().filter_map(|id| finder.find(directory, id)));
        self
    }

    /// Only every `turns`-th object, and others in each update, so that each has its turn once in
    /// that many updates.
    pub fn staggered(mut self, turns: u32) -> Self {
        self.plan.turns = turns.max(1);
        self
    }
}

impl<'a, Q: Query, O: Send> Loop<'_, 'a, Q, OwnObjects<'_, O>> {
    fn settle(&mut self) -> Option<Q::Source<'a>> {
        let (Own { objects, settling }, directory) = (&self.over.0, self.plan.view.world.directory);
        let source = self.plan.settle::<Q>(objects.slots())?;
        if *settling {
            self.plan.leave_out(
                objects.iter().filter(|(slot, (id, _))| directory.slot(*id) != Some(*slot)).map(|(slot, _)| slot),
            );
        }
        Some(source)
    }

    /// Calls `f` for each object in turn, with the system's data for it and its values.
    #[doc(alias = "iter_mut")]
    pub fn for_each(mut self, mut f: impl FnMut(&mut O, Q::Item<'a>, &mut Subtask<'_>)) {
        let Some(source) = self.settle() else { return };
        self.plan.for_each::<Q, _>(source, self.over.0.objects, |entry, item, task| {
            if let Some((_, object)) = entry {
                f(object, item, task);
            }
        });
    }

    /// As [`for_each`](Self::for_each), in parallel.
    #[track_caller]
    #[doc(alias = "par_iter_mut")]
    pub fn par_for_each(mut self, f: impl Fn(&mut O, Q::Item<'a>, &mut Subtask<'_>) + Sync) {
        let Some(source) = self.settle() else { return };
        self.plan.par_for_each::<Q, _>(source, self.over.0.objects, |entry, item, task| {
            if let Some((_, object)) = entry {
                f(object, item, task);
            }
        });
    }

    /// Posts what `update` returns on each object, in parallel. This is the fastest way to post.
    #[track_caller]
    pub fn par_update<B: Bundle>(mut self, update: impl Fn(&mut O, Q::Item<'a>) -> B + Sync) {
        let Some(source) = self.settle() else { return };
        self.plan.par_update::<Q, _, B, true>(
            source,
            self.over.0.objects,
            #[inline(always)]
            |entry, item| Some(update(&mut entry?.1, item)),
        );
    }

    /// As [that of a loop over all objects](Loop#method.par_update_slices-1). The system's own data is
    /// not in the slices.
    #[track_caller]
    pub fn par_update_slices<T: Value + Copy>(mut self, update: impl Fn(&mut [T], Q::Slices<'a>) + Sync)
    where
        Q: SliceQuery,
    {
        let Some(source) = self.settle() else { return };
        self.plan.par_update_slices::<Q, T>(source, update);
    }

    /// Replaces the contents of `list` with what `map` returns for each object, in the loop's order. It
    /// runs in parallel, and allocates only if the list must grow.
    ///
    #[doc = example!()]
    /// let mut strengths = Vec::new();
    /// task.each::<&Health>().par_collect(&mut strengths, |armour, health| armour.left + health.0);
    #[doc = end!()]
    #[track_caller]
    pub fn par_collect<T: Default + Send>(mut self, list: &mut Vec<T>, map: impl Fn(&mut O, Q::Item<'a>) -> T + Sync) {
        let Some(source) = self.settle() else { return list.clear() };
        self.plan.par_collect::<Q, _, T>(source, self.over.0.objects, list, |entry, item| {
            entry.map(|(_, object)| map(object, item))
        });
    }
}

impl<'a, Q: Query> Loop<'_, 'a, Q, AllObjects> {
    fn settle(&mut self) -> Option<Q::Source<'a>> {
        self.plan.settle::<Q>(self.plan.view.world.directory.live())
    }

    /// Calls `f` for each object in turn, with its values.
    pub fn for_each(mut self, mut f: impl FnMut(Q::Item<'a>, &mut Subtask<'_>)) {
        let Some(source) = self.settle() else { return };
        self.plan.for_each::<Q, ()>(source, &mut Column::default(), |_, item, task| f(item, task));
    }

    /// As [`for_each`](Self::for_each), in parallel.
    #[track_caller]
    #[doc(alias = "par_iter")]
    pub fn par_for_each(mut self, f: impl Fn(Q::Item<'a>, &mut Subtask<'_>) + Sync) {
        let Some(source) = self.settle() else { return };
        self.plan.par_for_each::<Q, ()>(source, &mut Column::default(), |_, item, task| f(item, task));
    }

    /// Posts what `update` returns on each object, in parallel. This is the fastest way to post.
    #[track_caller]
    pub fn par_update<B: Bundle>(mut self, update: impl Fn(Q::Item<'a>) -> B + Sync) {
        let Some(source) = self.settle() else { return };
        self.plan.par_update::<Q, (), B, false>(
            source,
            &mut Column::default(),
            #[inline(always)]
            |_, item| Some(update(item)),
        );
    }

    /// Changes the `T` of each object that has one, a slice at a time and in parallel, for code that is
    /// written to vectorise. `update` gets a copy of the current values, which is then posted, and the
    /// query's values of the same objects.
    ///
    /// Where the slices are cut is not defined, so a result must not depend on it.
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// # #[derive(Clone, Copy, Serialize, Deserialize)] struct Height(f32);
    /// # impl Value for Height { const NAME: &str = "height"; }
    /// # #[derive(Clone, Copy, Serialize, Deserialize)] struct Climb(f32);
    /// # impl Value for Climb { const NAME: &str = "climb"; }
    /// # fn update<S: System>(task: &mut Task<S>) {
    /// let seconds = task.delta_secs();
    /// task.all::<&Climb>().par_update_slices(|heights: &mut [Height], climbs| {
    ///     for (height, climb) in heights.iter_mut().zip(climbs) {
    ///         height.0 += climb.0 * seconds;
    ///     }
    /// });
    /// # }
    /// ```
    #[track_caller]
    #[doc(alias = "contiguous_iter_mut")]
    pub fn par_update_slices<T: Value + Copy>(mut self, update: impl Fn(&mut [T], Q::Slices<'a>) + Sync)
    where
        Q: SliceQuery,
    {
        let Some(source) = self.settle() else { return };
        self.plan.par_update_slices::<Q, T>(source, update);
    }

    /// Replaces the contents of `list` with what `map` returns for each object, in the loop's order. It
    /// runs in parallel, and allocates only if the list must grow.
    #[track_caller]
    pub fn par_collect<T: Default + Send>(mut self, list: &mut Vec<T>, map: impl Fn(Q::Item<'a>) -> T + Sync) {
        let Some(source) = self.settle() else { return list.clear() };
        self.plan.par_collect::<Q, (), T>(source, &mut Column::default(), list, |_, item| Some(map(item)));
    }
}
