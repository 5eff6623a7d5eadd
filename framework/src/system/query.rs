//! The values that a loop reads.

use super::view::{Layers, PageOf, View};
use crate::state::Value;

mod sealed {
    pub trait Sealed {}
}

/// What a loop reads of each object: `&T`, `Option<&T>`, or a tuple of up to eight of those. The
/// loop skips objects that lack a value that is not optional.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a query",
    note = "a query is `&T`, `Option<&T>` or a tuple of those, where `T` is a `Value`; to change a value, post it"
)]
pub trait Query: sealed::Sealed {
    /// What the loop's closure gets.
    type Item<'a>;
    #[doc(hidden)]
    type Source<'a>: Sync;
    #[doc(hidden)]
    type Page<'a: 's, 's>;

    #[doc(hidden)]
    fn source<'a>(view: &View<'a>) -> Option<Self::Source<'a>>;
    #[doc(hidden)]
    fn word(source: &Self::Source<'_>, page: usize) -> u64;
    #[doc(hidden)]
    fn page<'a: 's, 's>(source: &'s Self::Source<'a>, page: usize) -> Self::Page<'a, 's>;
    #[doc(hidden)]
    fn item<'a: 's, 's>(page: &Self::Page<'a, 's>, bit: usize) -> Option<Self::Item<'a>>;
}

impl<T: Value> sealed::Sealed for &T {}

impl<T: Value> Query for &T {
    type Item<'a> = &'a T;
    type Source<'a> = Layers<'a, T>;
    type Page<'a: 's, 's> = PageOf<'a, 's, T>;

    fn source<'a>(view: &View<'a>) -> Option<Layers<'a, T>> {
        view.layers()
    }

    #[inline(always)]
    fn word(source: &Layers<'_, T>, page: usize) -> u64 {
        source.word(page)
    }

    #[inline(always)]
    fn page<'a: 's, 's>(source: &'s Layers<'a, T>, page: usize) -> PageOf<'a, 's, T> {
        source.page(page)
    }

    #[inline(always)]
    fn item<'a: 's, 's>(page: &PageOf<'a, 's, T>, bit: usize) -> Option<&'a T> {
        page.get_present(bit)
    }
}

impl<T: Value> sealed::Sealed for Option<&T> {}

impl<T: Value> Query for Option<&T> {
    type Item<'a> = Option<&'a T>;
    type Source<'a> = Layers<'a, T>;
    type Page<'a: 's, 's> = PageOf<'a, 's, T>;

    fn source<'a>(view: &View<'a>) -> Option<Layers<'a, T>> {
        view.layers()
    }

    #[inline(always)]
    fn word(_: &Layers<'_, T>, _: usize) -> u64 {
        u64::MAX
    }

    #[inline(always)]
    fn page<'a: 's, 's>(source: &'s Layers<'a, T>, page: usize) -> PageOf<'a, 's, T> {
        source.page(page)
    }

    #[inline(always)]
    fn item<'a: 's, 's>(page: &PageOf<'a, 's, T>, bit: usize) -> Option<Option<&'a T>> {
        Some(page.get(bit))
    }
}

macro_rules! tuple {
    ($($Q:ident $at:tt)*) => {
        impl<$($Q: Query),*> sealed::Sealed for ($($Q,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($Q: Query),*> Query for ($($Q,)*) {
            type Item<'a> = ($($Q::Item<'a>,)*);
            type Source<'a> = ($($Q::Source<'a>,)*);
            type Page<'a: 's, 's> = ($($Q::Page<'a, 's>,)*);

            fn source<'a>(view: &View<'a>) -> Option<Self::Source<'a>> {
                Some(($($Q::source(view)?,)*))
            }

            #[inline(always)]
            fn word(source: &Self::Source<'_>, page: usize) -> u64 {
                u64::MAX $(& $Q::word(&source.$at, page))*
            }

            #[inline(always)]
            fn page<'a: 's, 's>(source: &'s Self::Source<'a>, page: usize) -> Self::Page<'a, 's> {
                ($($Q::page(&source.$at, page),)*)
            }

            #[inline(always)]
            fn item<'a: 's, 's>(page: &Self::Page<'a, 's>, bit: usize) -> Option<Self::Item<'a>> {
                Some(($($Q::item(&page.$at, bit)?,)*))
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
