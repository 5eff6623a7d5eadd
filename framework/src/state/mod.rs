//! The state manager: the committed state, and the change controllers that alone write it.
//!
//! During a clock, each task reads a [`Store`] and its own [`Mail`], and writes its own [`Outbox`].
//! Between clocks, [`State::distribute`] commits the outboxes that land and fills each observer's
//! mail. No two tasks ever touch the same memory, so none of this needs a lock.

mod access;
mod change;
pub(crate) mod column;
mod directory;
mod distribute;
pub(crate) mod events;
mod hash;
mod links;
mod observer;
mod outbox;
mod replica;
pub(crate) mod slots;
mod snapshot;
mod store;
mod structure;
mod types;
pub(crate) mod values;

pub(crate) use access::{Access, Reach, Use};
pub use change::{Event, Lifecycle, PlainValues, Service, Tags, Value};
pub(crate) use directory::{Directory, SCENE_SLOT};
pub(crate) use distribute::{Phase, State};
pub(crate) use observer::{Mail, Notice, Observer};
pub(crate) use outbox::{Command, Lane, Orders, Outbox, Packed, Template};
pub(crate) use replica::Replica;
pub(crate) use snapshot::SavedState;
pub(crate) use store::Store;
pub(crate) use structure::MAX_OBJECTS;
pub(crate) use types::{AnyValue, Kind, Types};

/// A system's place in its scene, where systems are in the order of their names.
pub(crate) type SystemIndex = usize;
/// A change type's place in its scene's [`Types`].
pub(crate) type TypeIndex = usize;

/// Entries by [`TypeIndex`], made on first use.
pub(crate) struct ByType<T: ?Sized>(Vec<Option<Box<T>>>);

impl<T: ?Sized> Default for ByType<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: ?Sized> ByType<T> {
    #[inline]
    pub fn get(&self, index: TypeIndex) -> Option<&T> {
        self.0.get(index)?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, index: TypeIndex) -> Option<&mut T> {
        self.0.get_mut(index)?.as_deref_mut()
    }

    #[inline]
    pub fn get_or(&mut self, index: TypeIndex, make: impl FnOnce() -> Box<T>) -> &mut T {
        if index >= self.0.len() {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index].get_or_insert_with(make)
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeIndex, &T)> {
        self.0.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_deref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (TypeIndex, &mut T)> {
        self.0.iter_mut().enumerate().filter_map(|(index, entry)| Some((index, entry.as_deref_mut()?)))
    }
}

/// Casts an erased container back. Its [`TypeIndex`] fixes its type, so this cannot fail.
#[inline]
pub(crate) fn cast<T: 'static>(any: &dyn std::any::Any) -> &T {
    any.downcast_ref().expect("a type index stands for one type")
}

/// As [`cast`].
#[inline]
pub(crate) fn cast_mut<T: 'static>(any: &mut dyn std::any::Any) -> &mut T {
    any.downcast_mut().expect("a type index stands for one type")
}
