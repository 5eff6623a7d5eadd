//! Several values that are posted together.

use super::{ObjectDef, Task, View};
use crate::ObjectId;
use crate::state::storage::{Claim, PageWriter};
use crate::state::{Ordinal, TypeIndex, Value};

mod sealed {
    pub trait Sealed {}
}

/// What to post on one object: a [`Value`], an `Option` of one, or a tuple of up to eight of those.
/// `None` posts nothing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be posted",
    note = "return a `Value`, an `Option` of one, or a tuple of those"
)]
pub trait Bundle: sealed::Sealed + Sized {
    #[doc(hidden)]
    type Types: Copy + Sync;
    #[doc(hidden)]
    type Writers<'c>;

    #[doc(hidden)]
    fn post<S>(self, new: (ObjectId, Ordinal), task: &mut Task<'_, S>);
    #[doc(hidden)]
    fn add_to(self, definition: ObjectDef) -> ObjectDef;
    #[doc(hidden)]
    fn types(view: &View<'_>) -> Option<Self::Types>;
    #[doc(hidden)]
    fn writers<'c>(types: Self::Types, claim: &'c Claim<'c>) -> Self::Writers<'c>;
    /// With `IN_TURN`, it is called for each of the page's bits in turn. `refuse` gets the name of a
    /// value that does not validate, and the reason.
    #[doc(hidden)]
    fn write<const IN_TURN: bool>(
        this: Option<Self>,
        bit: usize,
        writers: &mut Self::Writers<'_>,
        refuse: impl Fn(&'static str, &'static str) + Copy,
    );
}

impl<T: Value> sealed::Sealed for T {}

impl<T: Value> Bundle for T {
    type Types = TypeIndex;
    type Writers<'c> = PageWriter<'c, T>;

    #[inline(always)]
    fn post<S>(self, new: (ObjectId, Ordinal), task: &mut Task<'_, S>) {
        task.post_on_newest(new, self);
    }

    fn add_to(self, definition: ObjectDef) -> ObjectDef {
        definition.value(self)
    }

    fn types(view: &View<'_>) -> Option<TypeIndex> {
        view.postable::<T>()
    }

    #[inline(always)]
    fn writers<'c>(index: TypeIndex, claim: &'c Claim<'c>) -> PageWriter<'c, T> {
        claim.writer(index)
    }

    #[inline(always)]
    fn write<const IN_TURN: bool>(
        this: Option<T>,
        bit: usize,
        writer: &mut PageWriter<'_, T>,
        refuse: impl Fn(&'static str, &'static str) + Copy,
    ) {
        match this.filter(|value| value.validate().map_err(|why| refuse(T::NAME, why)).is_ok()) {
            value if IN_TURN => writer.push(value),
            Some(value) => writer.put(bit, value),
            None => {}
        }
    }
}

impl<T: Value> sealed::Sealed for Option<T> {}

impl<T: Value> Bundle for Option<T> {
    type Types = TypeIndex;
    type Writers<'c> = PageWriter<'c, T>;

    #[inline(always)]
    fn post<S>(self, new: (ObjectId, Ordinal), task: &mut Task<'_, S>) {
        if let Some(value) = self {
            value.post(new, task);
        }
    }

    fn add_to(self, definition: ObjectDef) -> ObjectDef {
        self.into_iter().fold(definition, ObjectDef::value)
    }

    fn types(view: &View<'_>) -> Option<TypeIndex> {
        T::types(view)
    }

    #[inline(always)]
    fn writers<'c>(index: TypeIndex, claim: &'c Claim<'c>) -> PageWriter<'c, T> {
        claim.writer(index)
    }

    #[inline(always)]
    fn write<const IN_TURN: bool>(
        this: Option<Self>,
        bit: usize,
        writer: &mut PageWriter<'_, T>,
        refuse: impl Fn(&'static str, &'static str) + Copy,
    ) {
        T::write::<IN_TURN>(this.flatten(), bit, writer, refuse);
    }
}

macro_rules! tuple {
    ($($B:ident $at:tt)*) => {
        impl<$($B: Bundle),*> sealed::Sealed for ($($B,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple")]
        impl<$($B: Bundle),*> Bundle for ($($B,)*) {
            type Types = ($($B::Types,)*);
            type Writers<'c> = ($($B::Writers<'c>,)*);

            #[inline(always)]
            fn post<S>(self, new: (ObjectId, Ordinal), task: &mut Task<'_, S>) {
                $(self.$at.post(new, task);)*
            }

            fn add_to(self, definition: ObjectDef) -> ObjectDef {
                $(let definition = self.$at.add_to(definition);)*
                definition
            }

            fn types(view: &View<'_>) -> Option<Self::Types> {
                Some(($($B::types(view)?,)*))
            }

            #[inline(always)]
            fn writers<'c>(types: Self::Types, claim: &'c Claim<'c>) -> Self::Writers<'c> {
                ($($B::writers(types.$at, claim),)*)
            }

            #[inline(always)]
            fn write<const IN_TURN: bool>(
                this: Option<Self>,
                bit: usize,
                writers: &mut Self::Writers<'_>,
                refuse: impl Fn(&'static str, &'static str) + Copy,
            ) {
                match this {
                    Some(values) => { $($B::write::<IN_TURN>(Some(values.$at), bit, &mut writers.$at, refuse);)* }
                    None => { $($B::write::<IN_TURN>(None, bit, &mut writers.$at, refuse);)* }
                }
            }
        }
    };
}

tuple!();
tuple!(A 0 B 1);
tuple!(A 0 B 1 C 2);
tuple!(A 0 B 1 C 2 D 3);
tuple!(A 0 B 1 C 2 D 3 E 4);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
