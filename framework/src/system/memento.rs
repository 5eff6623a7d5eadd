//! A system's state and objects in a snapshot.

use std::any::{Any, type_name};
use std::sync::Arc;

use super::task::Objects;
use super::{Saved, System, Task};
use crate::error::{Error, Result};
use crate::state::slots::Slot;
use crate::tally::{Charge, Tally};
use crate::{ObjectId, codec};

/// A copy of a system's private state in memory. See [`System::memento`]. Its clones share that copy.
#[derive(Clone)]
pub struct Memento {
    state: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

impl Memento {
    /// `bytes` is about what `state` owns on the heap, with the services that the system has published.
    /// History counts it against its budget.
    pub fn new<T: Any + Send + Sync>(state: T, bytes: usize) -> Self {
        Self { state: Arc::new(state), bytes: bytes + size_of::<T>() }
    }

    /// What [`new`](Self::new) was given.
    ///
    /// # Errors
    /// If that was no `T`.
    pub fn get<T: Any>(&self) -> Result<&T> {
        self.state.downcast_ref().ok_or_else(|| Error::new(format!("its memento is no `{}`", type_name::<T>())))
    }
}

impl std::fmt::Debug for Memento {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memento").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

/// A system's own state, as the hook that it has gives it.
#[derive(Clone)]
pub(crate) enum KeptState {
    Saved(Saved),
    Copied(Memento),
}

impl KeptState {
    /// One that `is_portable` can be given to another build of the system.
    pub(super) fn of<S: System>(system: &mut S, is_portable: bool) -> Result<Self> {
        let copy = if is_portable { None } else { system.memento() };
        copy.map_or_else(|| system.save().map(Self::Saved), |memento| Ok(Self::Copied(memento)))
    }

    pub(super) fn give_to<S: System>(&self, system: &mut S, task: &mut Task<'_, S>) -> Result<()> {
        match self {
            Self::Saved(saved) => system.restore(saved, task),
            Self::Copied(memento) => system.rewind(memento, task),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Saved(saved) => saved.bytes().len(),
            Self::Copied(memento) => memento.bytes,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Saved(one), Self::Saved(other)) => one.bytes() == other.bytes(),
            (Self::Copied(one), Self::Copied(other)) => Arc::ptr_eq(&one.state, &other.state),
            _ => false,
        }
    }
}

pub(super) type ListedObjects<S> = Vec<(Slot, ObjectId, <S as System>::Object)>;

/// Snapshots share it for as long as the system leaves its objects alone.
pub(crate) struct KeptObjects {
    /// The system's `ListedObjects`, or those in their encoding.
    objects: Result<Box<dyn Any + Send + Sync>, Saved>,
    _charge: Charge,
}

impl KeptObjects {
    pub(super) fn copied<S: System>(objects: &Objects<S::Object>, tally: &Tally) -> Option<Self> {
        let (clone, mut list) = (S::CLONE_OBJECT?, ListedObjects::<S>::with_capacity(objects.slots().len()));
        objects.iter().for_each(|(slot, (id, object))| list.push((slot, *id, clone(object))));
        // What they own is judged by one of them, and is at most half of its encoding, which has the fields' names too.
        let sample = list.get(list.len() / 2).filter(|_| std::mem::needs_drop::<S::Object>());
        let owned = sample.map_or(0, |(.., object)| codec::weight(object) / 2) * list.len();
        Some(Self { _charge: tally.charge(size_of_val(&list[..]) + owned), objects: Ok(Box::new(list)) })
    }

    pub(super) fn encoded(saved: Saved, tally: &Tally) -> Self {
        Self { _charge: tally.charge(saved.bytes().len()), objects: Err(saved) }
    }

    pub(super) fn list<S: System>(&self) -> Result<ListedObjects<S>> {
        match (&self.objects, S::CLONE_OBJECT) {
            (Err(saved), _) => saved.read().map_err(|error| error.context("its objects do not read")),
            (Ok(list), Some(clone)) if let Some(list) = list.downcast_ref::<ListedObjects<S>>() => {
                Ok(list.iter().map(|(slot, id, object)| (*slot, *id, clone(object))).collect())
            }
            _ => Err(Error::new("its objects are of another type")),
        }
    }
}
