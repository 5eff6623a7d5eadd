//! The values that a loop reads.

use std::ops::Range;

use super::view::{Layers, PageOf, View};
use crate::state::Value;
use crate::state::slots::{PAGE, Slot, SlotSet};

mod sealed {
    pub trait Sealed {}
}

/// What a loop reads of each object: `&T`, `Option<&T>`, or a tuple of up to eight of those. The
/// loop skips objects that lack a value that is not optional.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a query",
    note = "a query is `&T`, `Option<&T>` or a tuple of those, where `T` is a `Value`; to change a value, post it"
)]
#[doc(alias = "QueryData")]
pub trait Query: sealed::Sealed {
    /// What the loop's closure gets.
    type Item<'a>;
    #[doc(hidden)]
    type Source<'a>: Copy + Sync;
    #[doc(hidden)]
    type Page<'a>;
    /// A page in which every slot has the values, so that nothing is checked for each.
    #[doc(hidden)]
    type Full<'a>: Copy;

    #[doc(hidden)]
    fn source<'a>(view: &'a View<'a>) -> Option<Self::Source<'a>>;
    #[doc(hidden)]
    fn narrow(source: Self::Source<'_>, plan: &mut SlotSet);
    #[doc(hidden)]
    fn page<'a>(source: Self::Source<'a>, page: usize) -> Self::Page<'a>;
    #[doc(hidden)]
    fn word(page: &Self::Page<'_>) -> u64;
    #[doc(hidden)]
    fn item<'a>(page: &Self::Page<'a>, bit: usize) -> Option<Self::Item<'a>>;
    #[doc(hidden)]
    fn full<'a>(page: &Self::Page<'a>) -> Option<Self::Full<'a>>;
    #[doc(hidden)]
    fn full_item<'a>(full: Self::Full<'a>, bit: usize) -> Self::Item<'a>;
}

/// A [`Query`] that can be read as slices: `&T`, or a tuple of those. See
/// [`Loop::par_update_slices`](super::Loop::par_update_slices).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read as slices",
    note = "slices are of values that every object in the loop has, so none can be an `Option`"
)]
pub trait SliceQuery: Query {
    /// What the loop's closure gets: `&[T]` for each `&T`.
    type Slices<'a>;

    /// How many of `slots`, from the first, lie side by side.
    #[doc(hidden)]
    fn run_len(source: Self::Source<'_>, slots: Range<Slot>) -> usize;
    #[doc(hidden)]
    fn slices<'a>(source: Self::Source<'a>, slots: Range<Slot>) -> Self::Slices<'a>;
    #[doc(hidden)]
    fn full_slices<'a>(full: Self::Full<'a>, bits: Range<usize>) -> Self::Slices<'a>;
}

impl<T: Value> sealed::Sealed for &T {}

impl<T: Value> Query for &T {
    type Item<'a> = &'a T;
    type Source<'a> = Layers<'a, T>;
    type Page<'a> = PageOf<'a, T>;
    type Full<'a> = &'a [T; PAGE];

    fn source<'a>(view: &'a View<'a>) -> Option<Layers<'a, T>> {
        view.layers()
    }

    fn narrow(source: Layers<'_, T>, plan: &mut SlotSet) {
        source.narrow(plan, true);
    }

    #[inline(always)]
    fn page<'a>(source: Self::Source<'a>, page: usize) -> PageOf<'a, T> {
        source.page(page)
    }

    #[inline(always)]
    fn word(page: &PageOf<'_, T>) -> u64 {
        page.word
    }

    #[inline(always)]
    fn item<'a>(page: &Self::Page<'a>, bit: usize) -> Option<&'a T> {
        page.get(bit)
    }

    #[inline(always)]
    fn full<'a>(page: &Self::Page<'a>) -> Option<&'a [T; PAGE]> {
        page.full()
    }

    #[inline(always)]
    fn full_item<'a>(full: Self::Full<'a>, bit: usize) -> &'a T {
        &full[bit % PAGE]
    }
}

impl<T: Value> SliceQuery for &T {
    type Slices<'a> = &'a [T];

    #[inline]
    fn run_len(source: Layers<'_, T>, slots: Range<Slot>) -> usize {
        source.run(slots).len()
    }

    #[inline]
    fn slices<'a>(source: Self::Source<'a>, slots: Range<Slot>) -> &'a [T] {
        source.run(slots)
    }

    #[inline(always)]
    fn full_slices<'a>(full: Self::Full<'a>, bits: Range<usize>) -> &'a [T] {
        &full[bits]
    }
}

impl<T: Value> sealed::Sealed for Option<&T> {}

impl<T: Value> Query for Option<&T> {
    type Item<'a> = Option<&'a T>;
    type Source<'a> = Layers<'a, T>;
    type Page<'a> = PageOf<'a, T>;
    type Full<'a> = PageOf<'a, T>;

    fn source<'a>(view: &'a View<'a>) -> Option<Layers<'a, T>> {
        view.layers()
    }

    fn narrow(_: Layers<'_, T>, _: &mut SlotSet) {}

    #[inline(always)]
    fn page<'a>(source: Self::Source<'a>, page: usize) -> PageOf<'a, T> {
        source.page(page)
    }

    #[inline(always)]
    fn word(_: &PageOf<'_, T>) -> u64 {
        u64::MAX
    }

    #[inline(always)]
    fn item<'a>(page: &Self::Page<'a>, bit: usize) -> Option<Option<&'a T>> {
        Some(page.get(bit))
    }

    #[inline(always)]
    fn full<'a>(page: &Self::Page<'a>) -> Option<PageOf<'a, T>> {
        Some(*page)
    }

    #[inline(always)]
    fn full_item<'a>(full: Self::Full<'a>, bit: usize) -> Option<&'a T> {
        full.get(bit)
    }
}

macro_rules! tuple {
    ($($Q:ident $at:tt)*) => {
        impl<$($Q: Query),*> sealed::Sealed for ($($Q,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($Q: Query),*> Query for ($($Q,)*) {
            type Item<'a> = ($($Q::Item<'a>,)*);
            type Source<'a> = ($($Q::Source<'a>,)*);
            type Page<'a> = ($($Q::Page<'a>,)*);
            type Full<'a> = ($($Q::Full<'a>,)*);

            fn source<'a>(view: &'a View<'a>) -> Option<Self::Source<'a>> {
                Some(($($Q::source(view)?,)*))
            }

            fn narrow(source: Self::Source<'_>, plan: &mut SlotSet) {
                $($Q::narrow(source.$at, plan);)*
            }

            #[inline(always)]
            fn page<'a>(source: Self::Source<'a>, page: usize) -> Self::Page<'a> {
                ($($Q::page(source.$at, page),)*)
            }

            #[inline(always)]
            fn word(page: &Self::Page<'_>) -> u64 {
                u64::MAX $(& $Q::word(&page.$at))*
            }

            #[inline(always)]
            fn item<'a>(page: &Self::Page<'a>, bit: usize) -> Option<Self::Item<'a>> {
                Some(($($Q::item(&page.$at, bit)?,)*))
            }

            #[inline(always)]
            fn full<'a>(page: &Self::Page<'a>) -> Option<Self::Full<'a>> {
                Some(($($Q::full(&page.$at)?,)*))
            }

            #[inline(always)]
            fn full_item<'a>(full: Self::Full<'a>, bit: usize) -> Self::Item<'a> {
                ($($Q::full_item(full.$at, bit),)*)
            }
        }

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($Q: SliceQuery),*> SliceQuery for ($($Q,)*) {
            type Slices<'a> = ($($Q::Slices<'a>,)*);

            #[inline]
            fn run_len(source: Self::Source<'_>, slots: Range<Slot>) -> usize {
                slots.len()$(.min($Q::run_len(source.$at, slots.clone())))*
            }

            #[inline]
            fn slices<'a>(source: Self::Source<'a>, slots: Range<Slot>) -> Self::Slices<'a> {
                ($($Q::slices(source.$at, slots.clone()),)*)
            }

            #[inline(always)]
            fn full_slices<'a>(full: Self::Full<'a>, bits: Range<usize>) -> Self::Slices<'a> {
                ($($Q::full_slices(full.$at, bits.clone()),)*)
            }
        }
    };
}

tuple!();
tuple!(A 0);
tuple!(A 0 B 1);
tuple!(A 0 B 1 C 2);
tuple!(A 0 B 1 C 2 D 3);
tuple!(A 0 B 1 C 2 D 3 E 4);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
