//! A started system with its objects, behind a trait that hides its type from the scheduler.
//!
//! Panics are caught on this side of the trait. For a system in a dynamic library that is inside the
//! library, and a panic that left it would abort the process.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::memento::{KeptObjects, KeptState, ListedObjects};
use super::task::Objects;
use super::{Saved, Scratch, Settings, Stats, Stock, Stowage, System, Task, Timing, View};
use crate::data::{Arguments, Data, Found};
use crate::error::{Error, Result, guarded};
use crate::root::Root;
use crate::state::slots::Slot;
use crate::state::storage::Erased;
use crate::state::{AnyValue, Finder, Notice, Outbox, Returning, SystemIndex};
use crate::tally::Tally;
use crate::tasks::{Shift, metered};
use crate::{IdMap, ObjectId, codec, random};

/// What a task does after it has delivered its notices.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Init,
    /// Nothing: it only takes in objects that were created during others' `init`.
    Settle,
    Update,
    TakeStock(Stock<'a>),
    Restore(&'a SavedSystem),
    /// Takes over the objects of a system that has no state to hand over, as if each were added.
    Adopt(&'a SavedSystem),
    /// Goes back to a snapshot. A frame system keeps the objects that it has.
    Rewind(&'a KeptState, Option<&'a Arc<KeptObjects>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedSystem {
    pub state: Saved,
    pub objects: Saved,
    #[serde(default)]
    pub init: Init,
    /// Of a frame system: whether it was asked for its state.
    #[serde(default)]
    is_asked: bool,
}

impl SavedSystem {
    /// Has a frame system start anew from it, even one that keeps state.
    pub fn forget_state(&mut self) {
        (self.state, self.is_asked) = (Saved::nothing(), false);
    }
}

/// What a frame system's `init` has done, so that it can run again without making anything twice.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Init {
    /// How many ids its task had drawn before it.
    draws: Option<u64>,
    /// The objects that it has ever created, in order.
    pub created: Vec<ObjectId>,
}

pub(crate) trait AnySystem: Send {
    fn run(&mut self, step: Step<'_>, view: &View<'_>, outbox: &mut Outbox) -> (Result<()>, Shift);
    fn configure(&mut self, settings: &Data) -> Result<()>;
    fn save(&self) -> Result<SavedSystem>;
    fn save_objects(&self) -> Result<SavedSystem>;
    /// What `is_portable` can be given to another build of the system.
    fn keep_state(&mut self, is_portable: bool) -> Result<KeptState>;
    fn keep_objects(&mut self, is_portable: bool, tally: &Tally) -> Result<Arc<KeptObjects>>;
    /// Its data for an object. The root is entered.
    fn stow(&self, id: ObjectId, slot: Slot) -> Result<Option<Returning>>;
    fn init(&self) -> &Init;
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
    keeps_state: bool,
    init: Init,
    /// A copy of its objects as they are, once a snapshot has asked for one.
    kept: Option<Arc<KeptObjects>>,
    /// Whether any of its objects has been read back from a snapshot's encoding.
    are_readable: bool,
}

impl<S: System> Instance<S> {
    pub fn new(system: S, keeps_state: bool) -> Self {
        let objects = Erased::<AnyValue>::new(Box::new(Objects::<S::Object>::default()));
        let (scratch, arguments, init, kept) = Default::default();
        Self {
            system,
            objects,
            scratch,
            arguments,
            keeps_state: keeps_state || S::TIMING == Timing::Clock,
            init,
            kept,
            are_readable: false,
        }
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

#[cold]
fn bring_back<S: System>(
    system: &mut S,
    (id, slot): (ObjectId, Slot),
    settings: &Data,
    stowed: &Returning,
    task: &mut Task<'_, S>,
) -> Result<()> {
    let root = &task.view.context.catalog.root;
    let mut object = match &stowed.object {
        Some(bytes) => root.enter(|| codec::decode(bytes))?,
        None => settings.read_plain(&"")?,
    };
    if stowed.is_new {
        return add(system, id, slot, object, task);
    }
    let kept = stowed.state.clone().map(|bytes| Saved::from_bytes(bytes, root.clone()));
    let returned = match system.returned(id, &mut object, kept.as_ref(), task) {
        Err(error) if kept.is_some() => {
            task.warn(format!("{} comes back without what was kept of it: {error}", task.describe(id)));
            system.returned(id, &mut object, None, task)
        }
        returned => returned,
    };
    returned.map_err(|error| error.context(task.describe(id)))?;
    task.own_mut().put(slot, (id, object));
    Ok(())
}

#[inline]
fn remove<S: System>(system: &mut S, id: ObjectId, slot: Slot, task: &mut Task<'_, S>) -> Result<()> {
    task.own_mut().take(slot).map_or(Ok(()), |(_, object)| system.removed(id, object, task))
}

#[cold]
fn amend<S: System>(
    system: &mut S,
    (id, slot): (ObjectId, Slot),
    changes: &Data,
    task: &mut Task<'_, S>,
) -> Result<()> {
    let Some((owner, old)) = task.own_mut().take(slot) else {
        task.warn(format!("{} is not amended, since this system does not extend it", task.describe(id)));
        return Ok(());
    };
    match super::amend::amended(id, &old, changes, task) {
        Ok(mut new) => {
            system.amended(id, old, &mut new, task).map_err(|error| error.context(task.describe(id)))?;
            task.own_mut().put(slot, (owner, new));
        }
        Err(error) => {
            task.warn(format!("{} is not amended: {error}", task.describe(id)));
            task.own_mut().put(slot, (owner, old));
        }
    }
    Ok(())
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
            if let Some(stowed) = template.returning(index) {
                let mut objects = run.clone().map(|at| (creations.ids[at as usize], creations.slots[at as usize]));
                return objects.try_for_each(|object| bring_back(system, object, settings, stowed, task));
            }
            let has_arguments = settings.has_arguments();
            for ordinal in run.clone() {
                let encoded = if has_arguments { creations.arguments(ordinal) } else { &[] };
                let object = settings.read_with(arguments.decode(encoded, &template.inherited)?, &"", &mut found)?;
                add(system, creations.ids[ordinal as usize], creations.slots[ordinal as usize], object, task)
                    .map_err(|error| error.at(&settings.origin))?;
                found.objects.clear();
                found.files.clear();
            }
            Ok(())
        }
        Notice::Extended(id, slot, template) => match (template.part(index), template.returning(index)) {
            (Some(changes), _) if template.is_amendment => amend(system, (*id, *slot), changes, task),
            (Some(settings), Some(stowed)) => bring_back(system, (*id, *slot), settings, stowed, task),
            (Some(settings), None) => add(system, *id, *slot, settings.read_plain(&"")?, task),
            (None, _) => Ok(()),
        },
        Notice::Unextended(id, slot) => remove(system, *id, *slot, task),
        Notice::Removed(batch, _) => batch.addresses().try_for_each(|(id, slot)| remove(system, id, slot, task)),
        Notice::LinkLost { owner, subject } => system.link_lost(*owner, *subject, task),
    }
}

fn listed<O>(objects: &Objects<O>) -> Vec<(Slot, &ObjectId, &O)> {
    objects.iter().map(|(slot, (id, object))| (slot, id, object)).collect()
}

/// Gives a system its saved objects, as they were or, with `anew`, as if each were added.
fn take_objects<S: System>(system: &mut S, saved: &SavedSystem, anew: bool, task: &mut Task<'_, S>) -> Result<()> {
    let objects: ListedObjects<S> = saved.objects.read().map_err(|error| error.context("its objects do not read"))?;
    task.own_mut().clear();
    for (slot, id, object) in objects.into_iter().filter(|(slot, ..)| *slot as usize <= crate::state::MAX_OBJECTS) {
        if anew { add(system, id, slot, object, task)? } else { task.own_mut().put(slot, (id, object)) }
    }
    Ok(())
}

/// The `init` of a frame system that starts anew after each load.
fn init<S: System>(system: &mut S, done: &mut Init, task: &mut Task<'_, S>) -> Result<()> {
    done.draws = Some(task.resume_draws(done.draws));
    let before = task.created().len();
    system.init(task)?;
    let known: IdMap<()> = done.created.iter().map(|&id| (id, ())).collect();
    done.created.extend(task.created()[before..].iter().filter(|id| !known.contains_key(id)));
    Ok(())
}

impl<S: System> Instance<S> {
    #[inline]
    fn take_step(&mut self, step: Step<'_>, view: &View<'_>, outbox: &mut Outbox) -> Result<()> {
        let (system, index) = (&mut self.system, outbox.source);
        // It stays void if the task fails or panics.
        let mut kept = self.kept.take();
        let mut task = Task::<S>::primary(view, outbox, &mut self.scratch);
        task.objects = Some(&mut self.objects);
        task.settling = true;
        view.inbox
            .notices
            .iter()
            .try_for_each(|notice| deliver(system, index, notice, &mut self.arguments, &mut task))?;
        task.settling = matches!(step, Step::Restore(_) | Step::Adopt(_) | Step::Rewind(..));
        match step {
            Step::Init if self.keeps_state => system.init(&mut task),
            Step::Init => init(system, &mut self.init, &mut task),
            Step::Settle => Ok(()),
            Step::Update => system.update(&mut task),
            Step::TakeStock(stock) => system.take_stock(&stock, &mut task),
            Step::Restore(saved) => {
                // A frame system may have come to keep state since the save.
                let has_state = self.keeps_state && (S::TIMING == Timing::Clock || saved.is_asked);
                take_objects(system, saved, !has_state, &mut task)?;
                if !has_state {
                    self.init.clone_from(&saved.init);
                    return init(system, &mut self.init, &mut task);
                }
                if S::TIMING != Timing::Clock {
                    // What it creates now is new, so its ids must be none that it drew as it first started.
                    task.resume_draws(Some(random::derive(0, task.clock()) / 2));
                }
                system.restore(&saved.state, &mut task)
            }
            Step::Adopt(saved) => take_objects(system, saved, true, &mut task),
            Step::Rewind(state, objects) => {
                if let Some(objects) =
                    objects.filter(|objects| kept.as_ref().is_none_or(|kept| !Arc::ptr_eq(kept, objects)))
                {
                    let (list, own) = (objects.list::<S>()?, task.own_mut());
                    own.clear();
                    list.into_iter().for_each(|(slot, id, object)| own.put(slot, (id, object)));
                    (kept, task.has_touched_objects) = (Some(objects.clone()), false);
                }
                state.give_to(system, &mut task)
            }
        }?;
        // An object that is not said to be `Clone` may be one that changes behind a shared reference.
        if !task.has_touched_objects && (S::CLONE_OBJECT.is_some() || size_of::<S::Object>() == 0) {
            self.kept = kept;
        }
        Ok(())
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
        let state = if self.keeps_state { guarded(|| self.system.save())? } else { Saved::nothing() };
        Ok(SavedSystem { state, is_asked: self.keeps_state, ..self.save_objects()? })
    }

    fn save_objects(&self) -> Result<SavedSystem> {
        let objects = self.objects.downcast::<Objects<S::Object>>().map(listed).unwrap_or_default();
        let objects = guarded(|| Saved::read_as::<ListedObjects<S>>(&objects));
        let objects = objects.map_err(|error| error.context("one of its objects"))?;
        let init = if self.keeps_state { Init::default() } else { self.init.clone() };
        Ok(SavedSystem { state: Saved::nothing(), objects, init, is_asked: false })
    }

    fn keep_state(&mut self, is_portable: bool) -> Result<KeptState> {
        guarded(|| KeptState::of(&mut self.system, is_portable))
    }

    fn keep_objects(&mut self, is_portable: bool, tally: &Tally) -> Result<Arc<KeptObjects>> {
        if let Some(kept) = &self.kept {
            return Ok(kept.clone());
        }
        let objects = self.objects.downcast::<Objects<S::Object>>().ok_or_else(|| Error::new("it has no objects"))?;
        let kept = match guarded(|| Ok((!is_portable).then(|| KeptObjects::copied::<S>(objects, tally)).flatten()))? {
            Some(copied) => copied,
            // A save reads all of them back to be sure, which costs more than writing them.
            None if self.are_readable => KeptObjects::encoded(guarded(|| Saved::unchecked(&listed(objects)))?, tally),
            None => {
                let (saved, are_any) = (self.save_objects()?.objects, !objects.slots().is_empty());
                self.are_readable = are_any;
                KeptObjects::encoded(saved, tally)
            }
        };
        Ok(self.kept.insert(Arc::new(kept)).clone())
    }

    fn stow(&self, id: ObjectId, slot: Slot) -> Result<Option<Returning>> {
        let own = self.objects.downcast::<Objects<S::Object>>().and_then(|objects| objects.get(slot));
        let Some((_, object)) = own.filter(|(owner, _)| *owner == id) else { return Ok(None) };
        guarded(|| {
            let mut stowage = Stowage::default();
            Root::current().waiting().enter(|| self.system.stow(id, object, &mut stowage))?;
            let (state, is_news) = (stowage.state.map(Saved::into_bytes), stowage.is_news);
            Ok(Some(Returning { object: Some(codec::encode(object)?), state, is_news, is_new: false }))
        })
    }

    fn init(&self) -> &Init {
        &self.init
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
