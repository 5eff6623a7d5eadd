//! The `Task` type: its time, its random numbers and its system's own objects. Reading is in
//! `read`, posting in `write`, and loops in `each`.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use super::{Frame, Scratch, System, View};
use crate::error::{Error, Result};
use crate::state::column::Column;
use crate::state::slots::Slot;
use crate::state::{AnyValue, Lane, Outbox, SCENE_SLOT, cast, cast_mut};
use crate::tasks::TaskManager;
use crate::time::Time;
use crate::{ObjectId, Rng, random};

/// A system's objects. Each carries its id, since a slot may have changed hands by the time a slow
/// system hears of it.
pub(super) type Objects<O> = Column<(ObjectId, O)>;

/// Everything that a system can do while it runs.
///
/// It reads the state as it stood at the start of the clock, overlaid with what the systems before
/// it (by an edge) have posted. What it posts takes effect when it lands, so it does not read its
/// own posts. References that it returns outlive the borrow of the task, so a loop over them can post.
///
/// Using a type that the system did not declare does nothing, and fails the task when it returns.
pub struct Task<'a, S> {
    pub(super) view: &'a View<'a>,
    pub(super) sink: Sink<'a>,
    /// The system's `Objects`. A loop and the host have none.
    pub(super) objects: Option<&'a mut AnyValue>,
    pub(super) scratch: Option<&'a mut Scratch>,
    /// From this and `item`, ids and random numbers are derived.
    pub(super) key: u64,
    /// In a loop, its current object.
    pub(super) item: ObjectId,
    /// Where to look first for an object: in a loop, the current one; else the last posted to.
    pub(super) near: Slot,
    /// Objects created and loops run so far.
    pub(super) count: u64,
    pub(super) rng: Option<Rng>,
    /// Whether the system has yet to hear of some changes to its objects.
    pub(super) settling: bool,
    system: PhantomData<fn() -> S>,
}

pub(super) enum Sink<'a> {
    Outbox(&'a mut Outbox),
    /// With the page that the lane walks, if it has one to itself.
    Lane(&'a mut Lane, Option<usize>),
}

/// What a [`Loop`](super::Loop)'s closure gets for one object: a [`Task`] that knows the object's
/// [`id`](Task::id) and has that object's random numbers.
pub type Subtask<'a> = Task<'a, InLoop>;

/// Marks a [`Subtask`].
pub enum InLoop {}

/// Marks the [`Task`] of a host. See [`Engine::host`](crate::Engine::host).
pub enum Host {}

impl<'a, S> Task<'a, S> {
    #[inline]
    pub(super) fn new(view: &'a View<'a>, sink: Sink<'a>, key: u64) -> Self {
        let (objects, scratch, rng) = (None, None, None);
        Self {
            view,
            sink,
            objects,
            scratch,
            key,
            item: ObjectId::SCENE,
            near: SCENE_SLOT,
            count: 0,
            rng,
            settling: false,
            system: PhantomData,
        }
    }

    pub(crate) fn primary(view: &'a View<'a>, outbox: &'a mut Outbox, scratch: &'a mut Scratch) -> Self {
        Self { scratch: Some(scratch), ..Self::new(view, Sink::Outbox(outbox), view.issue.key) }
    }

    /// A key that no other call in this scene gets.
    #[inline]
    pub(super) fn next_key(&mut self) -> u64 {
        self.count += 1;
        random::derive(self.key ^ self.item.0, self.count)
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
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        let seed = self.view.context.seed;
        self.rng.get_or_insert_with(|| Rng::new(random::derive(random::derive(self.key ^ self.item.0, 0), seed)))
    }

    /// The threads for this task's own parallel work. In the background, they are not the frame's.
    #[inline]
    pub fn tasks(&self) -> &'a TaskManager {
        self.view.tasks
    }

    /// Whether the scene has ended under this task, so that its results will be dropped. A long
    /// task should ask now and then, and return. Loops stop by themselves.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.view.context.cancelled.load(Ordering::Relaxed)
    }

    /// Gives a warning that names the system, unless the same one was given before.
    pub fn warn(&self, message: impl std::fmt::Display) {
        let context = self.view.context;
        context.catalog.warnings.warn(format!("system `{}`: {message}", context.access.name));
    }
}

impl<S: System> Task<'_, S> {
    pub(super) fn own(&self) -> &Objects<S::Object> {
        cast(self.objects.as_deref().expect("a system's task has its objects"))
    }

    pub(super) fn own_mut(&mut self) -> &mut Objects<S::Object> {
        cast_mut(self.objects.as_deref_mut().expect("a system's task has its objects"))
    }

    /// This system's data for an object that it extends.
    pub fn object(&self, id: ObjectId) -> Option<&S::Object> {
        self.own().get(self.slot(id)?).filter(|(owner, _)| *owner == id).map(|(_, object)| object)
    }

    /// As [`object`](Self::object), to change.
    pub fn object_mut(&mut self, id: ObjectId) -> Option<&mut S::Object> {
        let slot = self.slot(id)?;
        self.own_mut().get_mut(slot).filter(|(owner, _)| *owner == id).map(|(_, object)| object)
    }

    /// This system's objects, in an order that is the same in every run.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, &S::Object)> {
        self.own().iter().map(|(_, (id, object))| (*id, object))
    }
}

impl Subtask<'_> {
    /// The object that the loop is at.
    #[inline]
    pub fn id(&self) -> ObjectId {
        self.item
    }
}
