//! All that one task may read. The state is the committed one or a private copy; nothing here can
//! tell which, so a system behaves the same in both modes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

use super::{Catalog, Frame};
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::library::share;
use crate::services::{Published, ServiceManager};
use crate::state::posts::Posts;
use crate::state::slots::{self, Slot, SlotSet};
use crate::state::storage::{Column, DirectColumns, Page};
use crate::state::{Access, Columns, Directory, Inbox, Outbox, Service, TypeIndex, Use, Value, share_change};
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

/// The shared state that a task reads. A clock system has only the simulation's part of it.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub directory: &'a Directory,
    pub values: &'a Columns,
    pub services: &'a ServiceManager,
    pub view_values: &'a Columns,
    /// For types that someone interpolates: what the last clock replaced, unless it was a jump.
    pub previous: &'a Columns,
    /// For the same types: what the frame shows of objects that a rollback has lately corrected.
    pub smoothed: &'a Columns,
    pub frame_services: &'a ServiceManager,
}

impl<'a> World<'a> {
    pub fn simulated(directory: &'a Directory, values: &'a Columns, services: &'a ServiceManager) -> Self {
        static NO_COLUMNS: Columns = Columns::new();
        static NO_SERVICES: ServiceManager = ServiceManager::new();
        Self {
            directory,
            values,
            services,
            view_values: &NO_COLUMNS,
            previous: &NO_COLUMNS,
            smoothed: &NO_COLUMNS,
            frame_services: &NO_SERVICES,
        }
    }

    /// The latest snapshot of a service.
    pub fn service(&self, index: TypeIndex) -> Option<&'a Published> {
        self.frame_services.get(index).or(self.services.get(index))
    }

    /// The columns among which that of `T` is.
    #[inline(always)]
    pub fn columns_for<T: Value>(&self) -> &'a Columns {
        if T::VIEW { self.view_values } else { self.values }
    }
}

pub struct View<'a> {
    pub(crate) world: World<'a>,
    pub(crate) access: &'a Access,
    /// What predecessors have posted in this clock, the strongest first.
    pub(crate) overlay: &'a [&'a Outbox],
    /// A bit for each type, modulo 64, of which the overlay has posts.
    overlaid: u64,
    pub(crate) inbox: &'a Inbox,
    pub(crate) context: &'a Context,
    pub(crate) issue: &'a Issue,
    pub(crate) frame: Option<&'a Frame>,
    pub(crate) tasks: &'a TaskManager,
    /// The columns that it reads with no overlay, as far as their shortcuts do not collide.
    pub(super) direct: &'a DirectColumns<'a>,
    /// The task's first misuse of the framework. It fails the task when the task returns, which
    /// spares each read and post a `Result`.
    pub(crate) fault: OnceLock<Error>,
}

/// The place of a type's name in the tables of [`Access`].
macro_rules! shortcut {
    ($T:ty) => {
        const { $crate::state::Access::shortcut(<$T>::NAME) }
    };
}
pub(super) use shortcut;

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(
        (world, overlay): (&World<'a>, &'a [&'a Outbox]),
        inbox: &'a Inbox,
        context: &'a Context,
        issue: &'a Issue,
        frame: Option<&'a Frame>,
        tasks: &'a TaskManager,
    ) -> Self {
        let posted = overlay.iter().flat_map(|outbox| outbox.posts.iter());
        let posted = posted.filter(|(_, posts)| posts.slots().iter().any(|slots| !slots.is_empty()));
        Self {
            world: *world,
            access: &context.access,
            overlay,
            overlaid: posted.fold(0, |types, (index, _)| types | 1 << (index % 64)),
            inbox,
            context,
            issue,
            frame,
            tasks,
            direct: const { &DirectColumns::new() },
            fault: OnceLock::new(),
        }
    }

    /// Makes [`Task::get`](super::Task::get) fast, with a table that it puts in `room`.
    #[inline(always)]
    pub(crate) fn index_columns(&mut self, room: &'a mut Option<DirectColumns<'a>>) {
        for used in self
            .access
            .uses()
            .iter()
            .filter(|used| used.reads && !used.is_unchecked && self.overlaid >> (used.index % 64) & 1 == 0)
        {
            if let Some(column) = self.world.values.get(used.index).or(self.world.view_values.get(used.index)) {
                column.enter(room.get_or_insert_with(DirectColumns::new));
            }
        }
        self.direct = room.as_ref().unwrap_or(self.direct);
    }

    /// A value of a type that is not in `direct`. The type must be declared even if there is no such object.
    #[inline(never)]
    pub(super) fn get<T: Value>(&'a self, slot: Option<Slot>) -> Option<&'a T> {
        self.layers::<T>()?.get(slot?)
    }

    #[inline(always)]
    pub(super) fn is_cancelled(&self) -> bool {
        self.context.cancelled.load(Ordering::Relaxed)
    }

    #[cold]
    pub(crate) fn fail(&self, error: Error) {
        let _ = self.fault.set(error);
    }

    /// The type's index, if the system declared this use of it. `method` is the declaration needed.
    #[inline]
    pub(crate) fn declared<T: DeserializeOwned + 'static>(
        &self,
        name: &str,
        method: &str,
        allowed: impl Fn(&Use) -> bool,
    ) -> Option<TypeIndex> {
        self.checked(self.use_of::<T>(name, method, allowed)?, share_change::<T>)
    }

    /// As [`declared`](Self::declared), for a service.
    #[inline]
    pub(crate) fn declared_service<X: Service + ?Sized>(
        &self,
        method: &str,
        allowed: impl Fn(&Use) -> bool,
    ) -> Option<TypeIndex> {
        self.checked(self.use_of::<X>(X::NAME, method, allowed)?, || share::<X>(String::new))
    }

    #[inline]
    fn checked(&self, used: &Use, share: fn() -> Result<()>) -> Option<TypeIndex> {
        if used.is_unchecked {
            share().map_err(|error| self.fail(error)).ok()?;
        }
        Some(used.index)
    }

    #[inline]
    fn use_of<T: ?Sized + 'static>(&self, name: &str, method: &str, allowed: impl Fn(&Use) -> bool) -> Option<&Use> {
        let used = self.access.of::<T>().filter(|used| allowed(used));
        if used.is_none() {
            self.undeclared(name, method, std::any::type_name::<T>());
        }
        used
    }

    #[cold]
    fn undeclared(&self, name: &str, method: &str, rust_name: &str) {
        if self.fault.get().is_none() {
            let keyword = if rust_name.starts_with("dyn ") { "dyn " } else { "" };
            let short = format!("{keyword}{}", rust_name.rsplit("::").next().unwrap_or(rust_name));
            let error =
                Error::new(format!("it has not declared that it {method} `{name}`")).of_kind(ErrorKind::Undeclared);
            self.fail(error.help(match self.access.name {
                "host" => format!("add `{short}` to the registry, with `Registry::value` or `Registry::event`"),
                _ => format!("add `setup.{method}::<{short}>()` to its `start`"),
            }));
        }
    }

    pub(super) fn postable<T: Value>(&self) -> Option<TypeIndex> {
        self.declared::<T>(T::NAME, "posts", |used| used.writes)
    }

    #[inline(always)]
    pub(super) fn layers<T: Value>(&'a self) -> Option<Layers<'a, T>> {
        #[cold]
        #[inline(never)]
        fn search<'a, T: Value>(view: &View<'a>) -> Option<(TypeIndex, &'a Column<T>)> {
            let index = view.declared::<T>(T::NAME, "reads", |used| used.reads)?;
            Some((index, view.world.columns_for::<T>().typed(index)?))
        }
        let index = self.access.readable(shortcut!(T));
        let (index, base) = match self.world.columns_for::<T>().typed(index) {
            Some(base) => (index, base),
            None => search::<T>(self)?,
        };
        Some(Layers { base, overlay: (self.overlaid >> (index % 64) & 1 == 1).then_some(self), index })
    }

    pub(crate) fn changed<T: Value>(&self) -> &'a SlotSet {
        let index = self.declared::<T>(T::NAME, "observes", |used| used.hears.is_some());
        self.inbox.changed.get(index.unwrap_or(TypeIndex::MAX))
    }
}

/// One value type as a task sees it: its predecessors' posts over the state at the clock's start.
///
/// This and [`PageOf`] must stay in registers, so functions that are not inlined take and return only
/// their fields. A copy of one through memory would wait for all earlier stores, cache misses included.
pub struct Layers<'a, T> {
    base: &'a Column<T>,
    /// The view with the overlay, if that has posts of this type.
    overlay: Option<&'a View<'a>>,
    index: TypeIndex,
}

impl<T> Clone for Layers<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Layers<'_, T> {}

impl<'a> View<'a> {
    /// The predecessors' posts of one type, the strongest first.
    #[inline]
    fn posted<T: Value>(&self, index: TypeIndex) -> impl DoubleEndedIterator<Item = &'a Posts<T>> + use<'a, T> {
        self.overlay.iter().filter_map(move |outbox| outbox.posts.typed(index))
    }

    #[inline(never)]
    fn get_over<T: Value>(&self, base: &'a Column<T>, index: TypeIndex, slot: Slot) -> Option<&'a T> {
        self.posted(index).find_map(|posts| posts.get(slot)).unwrap_or_else(|| base.get(slot))
    }

    /// The slots of a page that the overlay has set or cleared, and those of them that it has set.
    #[inline(never)]
    fn posted_words<T: Value>(&self, index: TypeIndex, page: usize) -> (u64, u64) {
        self.posted::<T>(index).rev().fold((0, 0), |(hidden, word), posts| {
            let (set, cleared) = (posts.values.slots().word(page), posts.cleared.word(page));
            (hidden | set | cleared, word & !cleared | set)
        })
    }

    /// The values of the strongest layer that has set or cleared any of a page.
    #[inline(never)]
    fn top_page<T: Value>(&self, index: TypeIndex, page: usize) -> Page<'a, T> {
        let top = self.posted(index).find(|posts| posts.values.slots().word(page) | posts.cleared.word(page) != 0);
        top.map_or(Page::EMPTY, |posts| posts.values.page(page))
    }
}

impl<'a, T: Value> Layers<'a, T> {
    #[inline(always)]
    pub(super) fn get(self, slot: Slot) -> Option<&'a T> {
        match self.overlay {
            None => self.base.get(slot),
            Some(view) => view.get_over(self.base, self.index, slot),
        }
    }

    /// Keeps the slots that have a value, or those that have none.
    pub(super) fn narrow(self, plan: &mut SlotSet, has_value: bool) {
        let base = self.base.slots();
        match self.overlay {
            None if has_value => plan.keep_only(base),
            None => plan.remove_all(base),
            Some(view) => plan.keep_masked(|page| {
                let (hidden, set) = view.posted_words::<T>(self.index, page);
                let word = base.word(page) & !hidden | set;
                if has_value { word } else { !word }
            }),
        }
    }

    #[inline(always)]
    pub(super) fn page(self, page: usize) -> PageOf<'a, T> {
        let base = self.base.page(page);
        let plain = PageOf { top: base, word: base.word(), base: Page::EMPTY, layers: self, page };
        let Some(view) = self.overlay else { return plain };
        match view.posted_words::<T>(self.index, page) {
            (0, _) => plain,
            (hidden, set) => {
                let base = base.without(hidden);
                PageOf { top: view.top_page(self.index, page), word: base.word() | set, base, ..plain }
            }
        }
    }

    /// The values from the start of `slots` on, as far as they lie side by side.
    #[inline]
    pub(super) fn run(self, mut slots: Range<Slot>) -> &'a [T] {
        for posts in self.overlay.iter().flat_map(|view| view.posted::<T>(self.index)) {
            if posts.values.slots().contains(slots.start) {
                return posts.values.run(slots);
            }
            for hiding in [posts.values.slots(), &posts.cleared] {
                slots.end = hiding.first_in(slots.clone()).unwrap_or(slots.end);
            }
        }
        self.base.run(slots)
    }
}

/// One page of [`Layers`]. Nearly always the strongest layer that has any of it, or else the base, has a value.
pub struct PageOf<'a, T> {
    top: Page<'a, T>,
    /// The slots that have a value in any layer.
    pub(super) word: u64,
    /// Without what a layer hides.
    base: Page<'a, T>,
    layers: Layers<'a, T>,
    page: usize,
}

impl<T> Clone for PageOf<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for PageOf<'_, T> {}

impl<'a, T: Value> PageOf<'a, T> {
    #[inline(always)]
    pub(super) fn get(&self, bit: usize) -> Option<&'a T> {
        if let Some(value) = self.top.get(bit) {
            return Some(value);
        }
        if self.word >> (bit % slots::PAGE) & 1 == 0 {
            return None;
        }
        std::hint::cold_path();
        match self.base.get(bit) {
            None => self.layers.overlay?.get_over(self.layers.base, self.layers.index, slots::join(self.page, bit)),
            found => found,
        }
    }

    #[inline(always)]
    pub(super) fn full(&self) -> Option<&'a [T; slots::PAGE]> {
        self.top.full()
    }
}
