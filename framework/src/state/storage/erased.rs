//! Containers whose type is known only to those who use them.

use std::any::{Any, TypeId};

use crate::state::TypeIndex;

/// A trait object that knows its concrete type.
pub trait Upcast: 'static {
    fn upcast(&self) -> &dyn Any;
}

impl Upcast for dyn Any + Send + Sync {
    fn upcast(&self) -> &dyn Any {
        self
    }
}

/// A boxed trait object or nothing, with the id of its type beside it.
///
/// Invariant: if `id` is that of any type but the private `Vacant`, `boxed` holds a value of that type.
pub struct Erased<T: ?Sized> {
    id: TypeId,
    boxed: Option<Box<T>>,
}

enum Vacant {}

impl<T: ?Sized> Default for Erased<T> {
    fn default() -> Self {
        Self { id: TypeId::of::<Vacant>(), boxed: None }
    }
}

impl<T: ?Sized + Upcast> Erased<T> {
    pub fn new(boxed: Box<T>) -> Self {
        let any = boxed.upcast();
        assert!(std::ptr::addr_eq(any, &*boxed) && size_of_val(any) == size_of_val(&*boxed), "`upcast` returns `self`");
        Self { id: any.type_id(), boxed: Some(boxed) }
    }
}

impl<T: ?Sized> Erased<T> {
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.boxed.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.boxed.as_deref_mut()
    }

    #[inline(always)]
    pub fn downcast<C: 'static>(&self) -> Option<&C> {
        // SAFETY: by the invariant there is a value, and it is a `C`.
        (self.id == TypeId::of::<C>())
            .then(|| unsafe { &*std::ptr::from_ref(self.boxed.as_deref().unwrap_unchecked()).cast() })
    }

    #[inline(always)]
    pub fn downcast_mut<C: 'static>(&mut self) -> Option<&mut C> {
        // SAFETY: as above.
        (self.id == TypeId::of::<C>())
            .then(|| unsafe { &mut *std::ptr::from_mut(self.boxed.as_deref_mut().unwrap_unchecked()).cast() })
    }
}

/// One container for each change type, made on first use.
pub struct ByType<T: ?Sized>(Vec<Erased<T>>);

impl<T: ?Sized> Default for ByType<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> ByType<T> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub fn get(&self, index: TypeIndex) -> Option<&T> {
        self.0.get(index)?.get()
    }

    #[inline]
    pub fn get_mut(&mut self, index: TypeIndex) -> Option<&mut T> {
        self.0.get_mut(index)?.get_mut()
    }

    /// `None` if there is no container at `index`, or one of another type.
    #[inline(always)]
    pub fn typed<C: 'static>(&self, index: TypeIndex) -> Option<&C> {
        self.0.get(index)?.downcast()
    }

    #[inline(always)]
    pub fn typed_mut<C: 'static>(&mut self, index: TypeIndex) -> Option<&mut C> {
        self.0.get_mut(index)?.downcast_mut()
    }

    /// The place of a type's container, which may be vacant.
    #[inline]
    pub fn entry(&mut self, index: TypeIndex) -> &mut Erased<T> {
        if index >= self.0.len() {
            self.0.resize_with(index + 1, Erased::default);
        }
        &mut self.0[index]
    }

    /// The places of the first `types` types.
    pub fn entries(&mut self, types: usize) -> &mut [Erased<T>] {
        self.0.resize_with(self.0.len().max(types), Erased::default);
        &mut self.0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (TypeIndex, &T)> {
        self.0.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.get()?)))
    }

    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (TypeIndex, &mut T)> {
        self.0.iter_mut().enumerate().filter_map(|(index, entry)| Some((index, entry.get_mut()?)))
    }
}

impl<T: ?Sized + Upcast> ByType<T> {
    #[inline]
    pub fn get_or(&mut self, index: TypeIndex, make: impl FnOnce() -> Box<T>) -> &mut T {
        let entry = self.entry(index);
        if entry.boxed.is_none() {
            *entry = Erased::new(make());
        }
        entry.get_mut().expect("it was just made")
    }

    /// As [`get_or`](Self::get_or), where `make` makes a `C`.
    #[inline(always)]
    pub fn typed_or<C: 'static>(&mut self, index: TypeIndex, make: fn() -> Box<T>) -> &mut C {
        #[cold]
        fn fill<T: ?Sized + Upcast>(all: &mut ByType<T>, index: TypeIndex, make: fn() -> Box<T>) {
            all.get_or(index, make);
        }
        if self.typed::<C>(index).is_none() {
            fill(self, index, make);
        }
        self.typed_mut(index).expect("a type index stands for one type")
    }
}
