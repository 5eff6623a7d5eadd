//! All that one task may read. The store is the committed one or a private copy; nothing here can
//! tell which, so a system behaves the same in both modes.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Catalog, Frame};
use crate::data::Data;
use crate::error::Error;
use crate::state::column::{Column, Items};
use crate::state::slots::{Slot, SlotSet};
use crate::state::values::Posts;
use crate::state::{Access, Mail, Outbox, Store, TypeIndex, Use, Value, cast};
use crate::tasks::TaskManager;
use crate::time::Time;

/// What stays the same for all of a system's tasks.
#[derive(Clone)]
pub(crate) struct Context {
    pub access: Arc<Access>,
    pub catalog: Arc<Catalog>,
    pub seed: u64,
    pub cancelled: Arc<AtomicBool>,
}

/// What is fixed when a task is issued.
#[derive(Clone, Default)]
pub(crate) struct Issue {
    pub clock: u64,
    pub time: Time,
    pub delta: Time,
    /// Updates of this system before this one.
    pub number: u64,
    /// Differs for every task of a scene, and is the same in every run.
    pub key: u64,
    pub variables: Arc<Data>,
}

pub struct View<'a> {
    pub(crate) store: &'a Store,
    /// What predecessors have posted in this clock, the strongest first.
    pub(crate) overlay: &'a [&'a Outbox],
    pub(crate) mail: &'a Mail,
    pub(crate) context: &'a Context,
    pub(crate) issue: &'a Issue,
    pub(crate) frame: Option<&'a Frame>,
    pub(crate) tasks: &'a TaskManager,
    /// The task's first misuse of the framework. It fails the task when the task returns, which
    /// spares each read and post a `Result`.
    pub(crate) fault: OnceLock<Error>,
}

impl<'a> View<'a> {
    #[cold]
    pub(crate) fn fail(&self, error: Error) {
        let _ = self.fault.set(error);
    }

    /// The type's index, if the system declared this use of it. `method` is the declaration needed.
    #[inline]
    pub(crate) fn declared<T: ?Sized + 'static>(
        &self,
        name: &str,
        method: &str,
        allowed: impl Fn(&Use) -> bool,
    ) -> Option<TypeIndex> {
        let used = self.context.access.of::<T>().filter(|used| allowed(used));
        if used.is_none() {
            self.undeclared(name, method, std::any::type_name::<T>());
        }
        used.map(|used| used.index)
    }

    #[cold]
    fn undeclared(&self, name: &str, method: &str, rust_name: &str) {
        if self.fault.get().is_none() {
            let keyword = if rust_name.starts_with("dyn ") { "dyn " } else { "" };
            let short = format!("{keyword}{}", rust_name.rsplit("::").next().unwrap_or(rust_name));
            self.fail(Error::new(format!("it has not declared that it {method} `{name}`")).help(
                match self.context.access.name {
                    "host" => format!("add `{short}` to the registry, with `Registry::value` or `Registry::event`"),
                    _ => format!("add `setup.{method}::<{short}>()` to its `start`"),
                },
            ));
        }
    }

    #[inline]
    pub(crate) fn readable<T: Value>(&self) -> Option<TypeIndex> {
        self.declared::<T>(T::NAME, "reads", |used| used.reads)
    }

    #[inline]
    fn posts<T: Value>(&self, index: TypeIndex) -> impl Iterator<Item = &'a Posts<T>> + use<'a, T> {
        self.overlay.iter().filter_map(move |outbox| outbox.posts.get(index)).map(|posts| cast(posts))
    }

    #[inline]
    pub(crate) fn value<T: Value>(&self, index: TypeIndex, slot: Slot) -> Option<&'a T> {
        match self.posts::<T>(index).find(|posts| posts.column.slots.contains(slot)) {
            Some(posts) => posts.column.get(slot),
            None => self.store.column(index)?.get(slot),
        }
    }

    pub(crate) fn layers<T: Value>(&self) -> Option<Layers<'a, T>> {
        let index = self.readable::<T>()?;
        Some(Layers {
            base: self.store.column(index)?,
            posts: self.posts(index).filter(|posts| !posts.column.slots.is_empty()).collect(),
        })
    }

    pub(crate) fn changed<T: Value>(&self) -> &'a SlotSet {
        static NONE: SlotSet = SlotSet::new();
        let index = self.declared::<T>(T::NAME, "observes", |used| used.hears.is_some());
        index.and_then(|index| self.mail.changed.get(index)).unwrap_or(&NONE)
    }
}

/// One value type as a task sees it: its predecessors' posts over the state at the clock's start.
pub struct Layers<'a, T> {
    base: &'a Column<T>,
    posts: SmallVec<[&'a Posts<T>; 4]>,
}

impl<'a, T> Layers<'a, T> {
    /// The slots of a page that have a value.
    #[inline(always)]
    pub(crate) fn word(&self, page: usize) -> u64 {
        if self.posts.is_empty() { self.base.slots.word(page) } else { self.overlaid_word(page) }
    }

    #[inline(never)]
    fn overlaid_word(&self, page: usize) -> u64 {
        let posts = self.posts.iter().rev();
        posts.fold(self.base.slots.word(page), |word, posts| {
            (word | posts.column.slots.word(page)) & !posts.cleared(page)
        })
    }

    #[inline(always)]
    pub(crate) fn page<'s>(&'s self, page: usize) -> PageOf<'a, 's, T> {
        if self.posts.is_empty() {
            return PageOf { layers: self, page, word: self.base.slots.word(page), items: self.base.items(page) };
        }
        self.overlaid_page(page)
    }

    #[inline(never)]
    fn overlaid_page<'s>(&'s self, page: usize) -> PageOf<'a, 's, T> {
        // Usually one layer has the whole answer for a page.
        let (word, top) = (self.word(page), self.posts.iter().find(|posts| posts.column.slots.word(page) != 0));
        let items = match top {
            None => self.base.items(page),
            Some(top) if word & !top.column.slots.word(page) == 0 => top.column.items(page),
            Some(_) => None,
        };
        PageOf { layers: self, page, word, items }
    }

    #[inline(never)]
    fn get(&self, slot: Slot) -> Option<&'a T> {
        self.posts
            .iter()
            .map(|posts| &posts.column)
            .find(|column| column.slots.contains(slot))
            .unwrap_or(self.base)
            .get(slot)
    }
}

pub struct PageOf<'a, 's, T> {
    layers: &'s Layers<'a, T>,
    page: usize,
    word: u64,
    items: Option<&'a Items<T>>,
}

impl<'a, T> PageOf<'a, '_, T> {
    #[inline]
    pub(crate) fn get(&self, bit: usize) -> Option<&'a T> {
        if self.word >> bit & 1 == 0 { None } else { self.get_present(bit) }
    }

    /// For a bit that is known to be in the page's word.
    #[inline]
    pub(crate) fn get_present(&self, bit: usize) -> Option<&'a T> {
        match self.items {
            Some(items) => items[bit % 64].as_ref(),
            None => self.layers.get(crate::state::slots::join(self.page, bit)),
        }
    }
}
