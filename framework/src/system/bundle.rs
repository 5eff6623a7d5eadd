//! Several values that are posted together.
//!
//! A single post looks its type up. A bundle takes each type's buffer out once, fills it for a whole
//! page or batch, and puts it back.

use super::{Task, View};
use crate::ObjectId;
use crate::state::column::Page;
use crate::state::slots::{self, PAGE};
use crate::state::{Lane, Outbox, TypeIndex, Value};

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
    type Pages;
    #[doc(hidden)]
    type Lists;

    #[doc(hidden)]
    fn post<S>(self, id: ObjectId, task: &mut Task<'_, S>);
    #[doc(hidden)]
    fn take_pages(to: &mut ToLane<'_>) -> Option<Self::Pages>;
    #[doc(hidden)]
    fn fill_page(self, bit: usize, pages: &mut Self::Pages);
    #[doc(hidden)]
    fn return_pages(pages: Self::Pages, page: usize, to: &mut ToLane<'_>);
    #[doc(hidden)]
    fn take_lists(to: &mut ToOutbox<'_>) -> Option<Self::Lists>;
    #[doc(hidden)]
    fn fill_list(self, id: ObjectId, lists: &mut Self::Lists);
    #[doc(hidden)]
    fn return_lists(lists: Self::Lists, to: &mut ToOutbox<'_>);
}

pub struct ToLane<'a> {
    pub(super) view: &'a View<'a>,
    pub(super) lane: &'a mut Lane,
}

pub struct ToOutbox<'a> {
    pub(super) view: &'a View<'a>,
    pub(super) outbox: &'a mut Outbox,
}

/// A buffer that is out of its place, and the posts that did not validate, by `K`.
pub struct Taken<B, K> {
    index: TypeIndex,
    buffer: B,
    refused: Vec<(K, &'static str)>,
}

fn posted<T: Value>(view: &View<'_>) -> Option<TypeIndex> {
    view.declared::<T>(T::NAME, "posts", |used| used.writes)
}

impl<T: Value> sealed::Sealed for T {}

impl<T: Value> Bundle for T {
    type Pages = Taken<(Page<T>, u64), usize>;
    type Lists = Taken<Vec<(ObjectId, Option<T>)>, ObjectId>;

    #[inline]
    fn post<S>(self, id: ObjectId, task: &mut Task<'_, S>) {
        task.post(id, self);
    }

    #[inline]
    fn take_pages(to: &mut ToLane<'_>) -> Option<Self::Pages> {
        let index = posted::<T>(to.view)?;
        Some(Taken { index, buffer: (std::mem::take(&mut to.lane.posts_of::<T>(index).page), 0), refused: Vec::new() })
    }

    #[inline(always)]
    fn fill_page(self, bit: usize, Taken { buffer: (page, word), refused, .. }: &mut Self::Pages) {
        match self.validate() {
            Ok(()) => (page.items_mut()[bit % PAGE], *word) = (Some(self), *word | 1 << bit),
            Err(why) => refused.push((bit, why)),
        }
    }

    #[inline]
    fn return_pages(Taken { index, buffer, refused }: Self::Pages, page: usize, to: &mut ToLane<'_>) {
        let posts = to.lane.posts_of::<T>(index);
        if buffer.1 != 0 || posts.word == 0 {
            (posts.page, posts.word) = buffer;
        }
        for (bit, why) in refused {
            to.lane.orders().refusals.push(to.view.refusal(
                to.view.store.directory.id(slots::join(page, bit)),
                T::NAME,
                why,
            ));
        }
    }

    fn take_lists(to: &mut ToOutbox<'_>) -> Option<Self::Lists> {
        let index = posted::<T>(to.view)?;
        Some(Taken { index, buffer: std::mem::take(&mut to.outbox.posts_of::<T>(index).unplaced), refused: Vec::new() })
    }

    #[inline(always)]
    fn fill_list(self, id: ObjectId, list: &mut Self::Lists) {
        match self.validate() {
            Ok(()) => list.buffer.push((id, Some(self))),
            Err(why) => list.refused.push((id, why)),
        }
    }

    fn return_lists(Taken { index, mut buffer, refused }: Self::Lists, to: &mut ToOutbox<'_>) {
        match &mut to.outbox.posts_of::<T>(index).unplaced {
            unplaced if unplaced.is_empty() => *unplaced = buffer,
            unplaced => unplaced.append(&mut buffer),
        }
        to.outbox.orders().refusals.extend(refused.into_iter().map(|(id, why)| to.view.refusal(id, T::NAME, why)));
    }
}

impl<T: Value> sealed::Sealed for Option<T> {}

impl<T: Value> Bundle for Option<T> {
    type Pages = <T as Bundle>::Pages;
    type Lists = <T as Bundle>::Lists;

    #[inline]
    fn post<S>(self, id: ObjectId, task: &mut Task<'_, S>) {
        self.into_iter().for_each(|value| task.post(id, value));
    }

    #[inline]
    fn take_pages(to: &mut ToLane<'_>) -> Option<Self::Pages> {
        T::take_pages(to)
    }

    #[inline(always)]
    fn fill_page(self, bit: usize, pages: &mut Self::Pages) {
        if let Some(value) = self {
            value.fill_page(bit, pages);
        }
    }

    #[inline]
    fn return_pages(pages: Self::Pages, page: usize, to: &mut ToLane<'_>) {
        T::return_pages(pages, page, to);
    }

    fn take_lists(to: &mut ToOutbox<'_>) -> Option<Self::Lists> {
        T::take_lists(to)
    }

    #[inline(always)]
    fn fill_list(self, id: ObjectId, lists: &mut Self::Lists) {
        if let Some(value) = self {
            value.fill_list(id, lists);
        }
    }

    fn return_lists(lists: Self::Lists, to: &mut ToOutbox<'_>) {
        T::return_lists(lists, to);
    }
}

macro_rules! tuple {
    ($($B:ident $at:tt)*) => {
        impl<$($B: Bundle),*> sealed::Sealed for ($($B,)*) {}

        #[allow(unused_variables, reason = "the empty tuple")]
        impl<$($B: Bundle),*> Bundle for ($($B,)*) {
            type Pages = ($($B::Pages,)*);
            type Lists = ($($B::Lists,)*);

            #[inline]
            fn post<S>(self, id: ObjectId, task: &mut Task<'_, S>) {
                $(self.$at.post(id, task);)*
            }

            #[inline]
            fn take_pages(to: &mut ToLane<'_>) -> Option<Self::Pages> {
                Some(($($B::take_pages(to)?,)*))
            }

            #[inline(always)]
            fn fill_page(self, bit: usize, pages: &mut Self::Pages) {
                $(self.$at.fill_page(bit, &mut pages.$at);)*
            }

            #[inline]
            fn return_pages(pages: Self::Pages, page: usize, to: &mut ToLane<'_>) {
                $($B::return_pages(pages.$at, page, to);)*
            }

            fn take_lists(to: &mut ToOutbox<'_>) -> Option<Self::Lists> {
                Some(($($B::take_lists(to)?,)*))
            }

            #[inline(always)]
            fn fill_list(self, id: ObjectId, lists: &mut Self::Lists) {
                $(self.$at.fill_list(id, &mut lists.$at);)*
            }

            fn return_lists(lists: Self::Lists, to: &mut ToOutbox<'_>) {
                $($B::return_lists(lists.$at, to);)*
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
