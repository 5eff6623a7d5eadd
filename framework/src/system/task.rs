//! The `Task` type: its time, its random numbers and its system's own objects. Reading is in
//! `read`, posting in `write`, and loops in `each`.

use std::marker::PhantomData;

use super::plan::{Lane, LoopBuffers};
use super::shape::Creator;
use super::{Frame, System, View};
use crate::error::{Error, Result};
use crate::examples::{end, example};
use crate::state::slots::{self, PAGE, Slot};
use crate::state::storage::{Claim, Column, DirectColumns, Erased, OpenPages};
use crate::state::{AnyValue, Directory, Finder, Ordinal, Outbox, SCENE_SLOT};
use crate::tasks::TaskManager;
use crate::time::Time;
use crate::{ObjectId, Rng, random};

/// A system's objects. Each carries its id, since a slot may have changed hands by the time a slow
/// system hears of it.
pub(super) type Objects<O> = Column<(ObjectId, O)>;

/// The memory that a system's tasks reuse.
#[derive(Default)]
pub(crate) struct Scratch {
    loops: LoopBuffers,
    creator: Option<Box<Creator>>,
}

/// Everything that a system can do while it runs.
///
/// It reads the state as it stood at the start of the clock, overlaid with what the systems before
/// it (by an edge) have posted. What it posts takes effect when it lands, so it does not read its
/// own posts. References that it returns outlive the borrow of the task, so a loop over them can post.
///
/// Using a type that the system did not declare does nothing, and fails the task when it returns.
///
#[doc = example!()]
/// for (id, damage) in task.events::<Damage>() {
///     // Two hits in one clock add up here. Two posts would not: the later replaces the earlier.
///     if let Some(armour) = task.object_mut(id) {
///         armour.left -= damage.0;
///     }
/// }
#[doc = end!()]
#[doc(alias = "Commands", alias = "SystemParam")]
pub struct Task<'a, S> {
    pub(super) view: &'a View<'a>,
    /// Both are the view's, and one load nearer here.
    pub(super) direct: &'a DirectColumns<'a>,
    directory: &'a Directory,
    /// The system's or, in a loop, that of the share.
    pub(super) outbox: &'a mut Outbox,
    pub(super) creator: &'a mut Option<Box<Creator>>,
    /// The system's `Objects`. A loop and the host have none.
    pub(super) objects: Option<&'a mut Erased<AnyValue>>,
    /// `None` in a loop.
    pub(super) loops: Option<&'a mut LoopBuffers>,
    /// In a loop, its current object: the ids of its page, and its place. Otherwise that is the scene.
    ids: &'a [ObjectId; PAGE],
    page: usize,
    pub(super) bit: usize,
    /// Where the current object's posts on itself go.
    pub(super) pages: OpenPages<'a>,
    /// The object that it created last, as long as posts to that can be listed by ordinal.
    pub(super) newest: Option<(ObjectId, Ordinal)>,
    /// From this and the current object, ids and random numbers are derived.
    key: u64,
    draws: Draws,
    /// Whether the system has yet to hear of some changes to its objects.
    pub(super) settling: bool,
    /// Whether it has had any of the system's objects to change.
    pub(super) has_touched_objects: bool,
    system: PhantomData<fn() -> S>,
}

/// What one object has drawn. It starts anew when another object draws, so a loop need not reset it.
struct Draws {
    slot: Slot,
    /// Objects created and loops run so far.
    count: u64,
    rng: Option<Rng>,
}

/// What a [`Loop`](super::Loop)'s closure gets for one object: a [`Task`] that knows the object's
/// [`id`](Task::id) and has that object's random numbers.
pub type Subtask<'a> = Task<'a, InLoop>;

/// Marks a [`Subtask`].
pub enum InLoop {}

/// Marks the [`Task`] of a host. See [`Engine::host`](crate::Engine::host).
pub enum Host {}

impl<'a, S> Task<'a, S> {
    #[inline(always)]
    fn new(view: &'a View<'a>, outbox: &'a mut Outbox, creator: &'a mut Option<Box<Creator>>, key: u64) -> Self {
        Self {
            view,
            direct: view.direct,
            directory: view.world.directory,
            outbox,
            creator,
            objects: None,
            loops: None,
            ids: &[ObjectId::SCENE; PAGE],
            page: 0,
            bit: 0,
            pages: OpenPages::default(),
            newest: None,
            key,
            draws: Draws { slot: SCENE_SLOT, count: 0, rng: None },
            settling: false,
            has_touched_objects: false,
            system: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn primary(view: &'a View<'a>, outbox: &'a mut Outbox, scratch: &'a mut Scratch) -> Self {
        let mut task = Self::new(view, outbox, &mut scratch.creator, view.issue.key);
        task.loops = Some(&mut scratch.loops);
        task
    }

    #[inline(always)]
    pub(super) fn in_loop(view: &'a View<'a>, lane: &'a mut Lane, key: u64) -> Self {
        Self::new(view, &mut lane.outbox, &mut lane.creator, key)
    }

    /// Moves a loop on to a page. With a claim, its objects post on themselves in place.
    #[inline(always)]
    pub(super) fn turn_to(&mut self, page: usize, claim: Option<Claim<'a>>) {
        self.pages.turn_to(claim);
        (self.ids, self.page) = (self.view.world.directory.page(page), page);
    }

    #[inline(always)]
    pub(super) fn current(&self) -> ObjectId {
        self.ids[self.bit % PAGE]
    }

    #[inline(always)]
    pub(super) fn current_slot(&self) -> Slot {
        slots::join(self.page, self.bit)
    }

    #[inline(always)]
    pub(super) fn slot(&self, id: ObjectId) -> Option<Slot> {
        let directory = self.directory;
        match self.loops {
            Some(_) => Finder::find_here(directory, id),
            None if id == self.current() => Some(self.current_slot()),
            None => directory.slot(id),
        }
    }

    #[inline]
    fn draws(&mut self) -> &mut Draws {
        if self.draws.slot != self.current_slot() {
            self.draws = Draws { slot: self.current_slot(), count: 0, rng: None };
        }
        &mut self.draws
    }

    /// A key that no other call in this scene gets.
    #[inline]
    pub(super) fn next_key(&mut self) -> u64 {
        let key = self.key ^ self.current().0;
        let draws = self.draws();
        draws.count += 1;
        random::derive(key, draws.count)
    }

    /// Goes on drawing ids from a count that an earlier task had reached. Returns the count.
    pub(super) fn resume_draws(&mut self, count: Option<u64>) -> u64 {
        let draws = self.draws();
        draws.count = count.unwrap_or(draws.count);
        draws.count
    }

    /// The objects that it has created so far.
    pub(super) fn created(&self) -> &[ObjectId] {
        self.outbox.orders.as_ref().map_or(&[], |orders| &orders.creations.open.ids)
    }

    /// The number of the clock that issued this task, from 0 at the start of the scene. For a frame
    /// system, the number of clocks that have run.
    #[inline]
    pub fn clock(&self) -> u64 {
        self.view.issue.clock
    }

    /// The game time at the start of that clock.
    #[inline]
    pub fn time(&self) -> Time {
        self.view.issue.time
    }

    /// The game time that the frame shows, which lies between the last two clocks. For a clock
    /// system it is [`time`](Self::time).
    pub fn shown_time(&self) -> Time {
        let (time, ahead) = (self.time(), self.view.frame.map_or(0.0, |frame| 1.0 - f64::from(frame.blend)));
        time - Time::from_secs(time.secs() / self.clock().max(1) as f64 * ahead)
    }

    /// The game time since this system's last issue. For a frame system, the frame's smoothed
    /// delta in real time.
    #[inline]
    pub fn delta(&self) -> Time {
        self.view.issue.delta
    }

    /// [`delta`](Self::delta) in seconds.
    #[inline]
    pub fn delta_secs(&self) -> f32 {
        self.delta().secs() as f32
    }

    /// The frame that is under way.
    ///
    /// # Errors
    /// For a clock system, which must not depend on it.
    pub fn frame(&self) -> Result<&'a Frame> {
        self.view
            .frame
            .ok_or_else(|| Error::new("only a frame system can know of the frame").help("see `System::TIMING`"))
    }

    /// Random numbers that follow from the seed, the system, the clock and, in a loop, the object.
    ///
    #[doc = example!()]
    /// if task.rng().chance(0.1) {
    ///     task.post(target, Burning);
    /// }
    #[doc = end!()]
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        let (key, seed) = (self.key ^ self.current().0, self.view.context.seed);
        self.draws().rng.get_or_insert_with(|| Rng::new(random::derive(random::derive(key, 0), seed)))
    }

    /// The threads for this task's own parallel work. In the background, they are not the frame's.
    ///
    #[doc = example!()]
    /// let mut heights = vec![0.0_f32; 4096];
    /// task.tasks().for_each(&mut heights, |at, height| *height = (at as f32).sqrt());
    #[doc = end!()]
    #[inline]
    pub fn tasks(&self) -> &'a TaskManager {
        self.view.tasks
    }

    /// Whether the scene has ended under this task, so that its results will be dropped. A long
    /// task should ask now and then, and return. Loops stop by themselves.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.view.is_cancelled()
    }

    /// Gives a warning that names the system, unless the same one was given before, or many from
    /// this line of code.
    #[track_caller]
    pub fn warn(&self, message: impl std::fmt::Display) {
        let context = self.view.context;
        let name = context.access.name;
        context.catalog.warnings.warn_of(name, format!("system `{name}`: {message}"));
    }

    /// As [`warn`](Self::warn), for a `setting` of an object that this system cannot carry out. The
    /// warning names the object and, if that is one of the scene's own, the file and line.
    ///
    #[doc = example!()]
    /// task.warn_about(hero, "left", "it has more armour than it can carry");
    #[doc = end!()]
    #[track_caller]
    pub fn warn_about(&self, id: ObjectId, setting: &str, message: impl std::fmt::Display) {
        let (catalog, name) = (&self.view.context.catalog, self.view.context.access.name);
        catalog.warnings.warn_lazily(name, || {
            let place = catalog.origin_of(id, name, setting).map(|origin| format!("\n  --> {}", origin.place()));
            format!("system `{name}`: {}: {message}{}", self.describe(id), place.unwrap_or_default())
        });
    }
}

impl<S: System> Task<'_, S> {
    #[inline(always)]
    pub(super) fn own(&self) -> &Objects<S::Object> {
        self.objects.as_ref().and_then(|objects| objects.downcast()).expect("a system's task has its objects")
    }

    #[inline(always)]
    pub(super) fn own_mut(&mut self) -> &mut Objects<S::Object> {
        self.has_touched_objects = true;
        self.objects.as_mut().and_then(|objects| objects.downcast_mut()).expect("a system's task has its objects")
    }

    /// This system's data for an object that it extends.
    ///
    #[doc = example!()]
    /// let is_protected = task.object(hero).is_some_and(|armour| armour.left > 0);
    #[doc = end!()]
    #[inline]
    pub fn object(&self, id: ObjectId) -> Option<&S::Object> {
        // The expected object's own id confirms it, so the directory is not touched.
        let at = |slot| self.own().get(slot).filter(|(owner, _)| *owner == id);
        let expected = if self.settling { None } else { at(Finder::expected()) };
        expected.or_else(|| at(self.slot(id)?)).map(|(_, object)| object)
    }

    /// As [`object`](Self::object), to change.
    ///
    #[doc = example!()]
    /// if let Some(armour) = task.object_mut(hero) {
    ///     armour.left += 5;
    /// }
    #[doc = end!()]
    #[doc(alias = "get_mut")]
    #[inline(always)]
    pub fn object_mut(&mut self, id: ObjectId) -> Option<&mut S::Object> {
        let (view, settling) = (self.view, self.settling);
        let entry = match self.own_mut().get_mut_if(Finder::expected(), |(owner, _)| *owner == id && !settling) {
            Ok(entry) => entry,
            Err(all) => all.get_mut_if(Finder::find_here(view.world.directory, id)?, |(owner, _)| *owner == id).ok()?,
        };
        Some(&mut entry.1)
    }

    /// This system's objects, in an order that is the same in every run.
    ///
    #[doc = example!()]
    /// let strongest = task.objects().max_by_key(|(_, armour)| armour.left).map(|(id, _)| id);
    #[doc = end!()]
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &S::Object)> {
        self.own().iter().map(|(_, (id, object))| (*id, object))
    }
}

impl Subtask<'_> {
    /// The object that the loop is at.
    #[inline(always)]
    pub fn id(&self) -> ObjectId {
        self.current()
    }
}
