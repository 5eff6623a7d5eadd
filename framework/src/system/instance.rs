//! A started system with its objects, behind a trait that hides its type from the scheduler.
//!
//! Panics are caught on this side of the trait. For a system in a dynamic library that is inside the
//! library, and a panic that left it would abort the process.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::task::Objects;
use super::{Saved, Scratch, Settings, Stats, System, Task, Timing, View};
use crate::data::{Arguments, Data, Found};
use crate::error::{Result, guarded};
use crate::state::slots::Slot;
use crate::state::storage::Erased;
use crate::state::{AnyValue, Finder, Notice, Outbox, SystemIndex};
use crate::tasks::{Shift, metered};
use crate::{ObjectId, codec};

/// What a task does after it has delivered its notices.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Init,
    /// Nothing: it only takes in objects that were created during others' `init`.
    Settle,
    Update,
    Restore(&'a SavedSystem),
    /// Takes over the objects of a system that has no state to hand over, as if each were added.
    Adopt(&'a SavedSystem),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSystem {
    state: Saved,
    objects: codec::Bytes,
}

pub(crate) trait AnySystem: Send {
    fn run(&mut self, step: Step<'_>, view: &View<'_>, outbox: &mut Outbox) -> (Result<()>, Shift);
    fn configure(&mut self, settings: &Data) -> Result<()>;
    fn save(&self) -> Result<SavedSystem>;
    fn save_objects(&self) -> Result<SavedSystem>;
    fn stats(&self, stats: &mut Stats);
    fn stop(&mut self) -> Result<()>;
    fn system(&self) -> &dyn Any;
}

pub(super) struct Instance<S: System> {
    system: S,
    /// Its `Objects`. A task is not bound to a system type, so it cannot name them.
    objects: Erased<AnyValue>,
    scratch: Scratch,
    arguments: Arguments,
}

impl<S: System> Instance<S> {
    pub fn new(system: S) -> Self {
        let objects = Erased::<AnyValue>::new(Box::new(Objects::<S::Object>::default()));
        Self { system, objects, scratch: Scratch::default(), arguments: Arguments::default() }
    }
}

#[inline]
fn add<S: System>(
    system: &mut S,
    id: ObjectId,
    slot: Slot,
    mut object: S::Object,
    task: &mut Task<'_, S>,
) -> Result<()> {
    Finder::expect(slot);
    system.added(id, &mut object, task).map_err(|error| error.context(task.describe(id)))?;
    task.own_mut().put(slot, (id, object));
    Ok(())
}

#[inline]
fn remove<S: System>(system: &mut S, id: ObjectId, slot: Slot, task: &mut Task<'_, S>) -> Result<()> {
    task.own_mut().take(slot).map_or(Ok(()), |(_, object)| system.removed(id, object, task))
}

fn deliver<S: System>(
    system: &mut S,
    index: SystemIndex,
    notice: &Notice,
    arguments: &mut Arguments,
    task: &mut Task<'_, S>,
) -> Result<()> {
    match notice {
        Notice::Created(template, creations, run) => {
            let (Some(settings), mut found) = (template.part(index), Found::default()) else { return Ok(()) };
            let has_arguments = settings.has_arguments();
            for ordinal in run.clone() {
                let encoded = if has_arguments { creations.arguments(ordinal) } else { &[] };
                let object = settings.read_with(arguments.decode(encoded, &template.inherited)?, &"", &mut found)?;
                add(system, creations.ids[ordinal as usize], creations.slots[ordinal as usize], object, task)?;
                found.objects.clear();
                found.files.clear();
            }
            Ok(())
        }
        Notice::Extended(id, slot, template) => {
            template.part(index).map_or(Ok(()), |settings| add(system, *id, *slot, settings.read_plain(&"")?, task))
        }
        Notice::Unextended(id, slot) => remove(system, *id, *slot, task),
        Notice::Removed(batch, _) => batch.addresses().try_for_each(|(id, slot)| remove(system, id, slot, task)),
        Notice::LinkLost { owner, subject } => system.link_lost(*owner, *subject, task),
    }
}

fn restore<S: System>(system: &mut S, saved: &SavedSystem, has_state: bool, task: &mut Task<'_, S>) -> Result<()> {
    let objects: Vec<(Slot, ObjectId, S::Object)> =
        codec::decode(&saved.objects).map_err(|error| error.context("its objects do not read"))?;
    let objects = objects.into_iter().filter(|(slot, ..)| *slot as usize <= crate::state::MAX_OBJECTS);
    if S::TIMING == Timing::Clock && has_state {
        objects.for_each(|(slot, id, object)| task.own_mut().put(slot, (id, object)));
        system.restore(&saved.state, task)
    } else {
        objects.into_iter().try_for_each(|(slot, id, object)| add(system, id, slot, object, task))?;
        if has_state { system.init(task) } else { Ok(()) }
    }
}

impl<S: System> Instance<S> {
    #[inline]
    fn take_step(&mut self, step: Step<'_>, view: &View<'_>, outbox: &mut Outbox) -> Result<()> {
        let (system, index) = (&mut self.system, outbox.source);
        let mut task = Task::<S>::primary(view, outbox, &mut self.scratch);
        task.objects = Some(&mut self.objects);
        task.settling = true;
        view.inbox
            .notices
            .iter()
            .try_for_each(|notice| deliver(system, index, notice, &mut self.arguments, &mut task))?;
        task.settling = matches!(step, Step::Restore(_) | Step::Adopt(_));
        match step {
            Step::Init => system.init(&mut task),
            Step::Settle => Ok(()),
            Step::Update => system.update(&mut task),
            Step::Restore(saved) => restore(system, saved, true, &mut task),
            Step::Adopt(saved) => restore(system, saved, false, &mut task),
        }
    }
}

impl<S: System> AnySystem for Instance<S> {
    fn run(&mut self, step: Step<'_>, view: &View<'_>, outbox: &mut Outbox) -> (Result<()>, Shift) {
        metered(S::NAME, || {
            guarded(|| {
                self.take_step(step, view, outbox)?;
                if outbox.touched {
                    outbox.seal(view.world.directory, view.tasks);
                }
                Ok(())
            })
        })
    }

    fn configure(&mut self, settings: &Data) -> Result<()> {
        guarded(|| self.system.configure(&Settings { system: S::NAME, data: settings }))
    }

    fn save(&self) -> Result<SavedSystem> {
        let state = if S::TIMING == Timing::Clock { guarded(|| self.system.save())? } else { Saved::nothing() };
        Ok(SavedSystem { state, ..self.save_objects()? })
    }

    fn save_objects(&self) -> Result<SavedSystem> {
        let objects = self.objects.downcast::<Objects<S::Object>>().into_iter().flat_map(|objects| objects.iter());
        let objects: Vec<_> = objects.map(|(slot, (id, object))| (slot, id, object)).collect();
        Ok(SavedSystem { state: Saved::nothing(), objects: guarded(|| codec::encode(&objects))? })
    }

    fn stats(&self, stats: &mut Stats) {
        // A panic here has been printed, and costs only the figures.
        let _ = catch_unwind(AssertUnwindSafe(|| self.system.stats(stats)));
    }

    fn stop(&mut self) -> Result<()> {
        guarded(|| self.system.stop())
    }

    fn system(&self) -> &dyn Any {
        &self.system
    }
}
