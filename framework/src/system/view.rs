//! All that one task may read. The state is the committed one or a private copy; nothing here can
//! tell which, so a system behaves the same in both modes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Catalog, Frame};
use crate::data::Data;
use crate::error::{Error, ErrorKind};
use crate::services::ServiceManager;
use crate::state::posts::Posts;
use crate::state::slots::{self, Slot, SlotSet};
use crate::state::storage::{Column, Page};
use crate::state::{Access, AnyValue, Columns, Directory, Inbox, Outbox, SCENE_SLOT, TypeIndex, Use, Value};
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
            frame_services: &NO_SERVICES,
        }
    }

    /// The latest snapshot of a service.
    pub fn service(&self, index: TypeIndex) -> Option<&'a Arc<AnyValue>> {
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
    /// Where the primary task looks first for an object.
    pub(super) near: AtomicU32,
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
            near: AtomicU32::new(SCENE_SLOT),
            fault: OnceLock::new(),
        }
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
    pub(crate) fn declared<T: ?Sized + 'static>(
        &self,
        name: &str,
        method: &str,
        allowed: impl Fn(&Use) -> bool,
    ) -> Option<TypeIndex> {
        let used = self.access.of::<T>().filter(|used| allowed(used));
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
        Some(Layers { base, overlay: if self.overlaid >> (index % 64) & 1 == 1 { self.overlay } else { &[] }, index })
    }

    pub(crate) fn changed<T: Value>(&self) -> &'a SlotSet {
        let index = self.declared::<T>(T::NAME, "observes", |used| used.hears.is_some());
        self.inbox.changed.get(index.unwrap_or(TypeIndex::MAX))
    }
}

/// One value type as a task sees it: its predecessors' posts over the state at the clock's start.
pub struct Layers<'a, T> {
    base: &'a Column<T>,
    /// Empty if none of them has posts of this type.
    overlay: &'a [&'a Outbox],
    index: TypeIndex,
}

impl<T> Clone for Layers<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Layers<'_, T> {}

impl<'a, T: Value> Layers<'a, T> {
    /// The strongest first.
    #[inline]
    fn posts(self) -> impl DoubleEndedIterator<Item = &'a Posts<T>> {
        self.overlay.iter().filter_map(move |outbox| outbox.posts.typed(self.index))
    }

    #[inline(always)]
    pub(super) fn get(self, slot: Slot) -> Option<&'a T> {
        if self.overlay.is_empty() { self.base.get(slot) } else { self.get_overlaid(slot) }
    }

    #[inline(never)]
    fn get_overlaid(self, slot: Slot) -> Option<&'a T> {
        self.posts().find_map(|posts| posts.get(slot)).unwrap_or_else(|| self.base.get(slot))
    }

    /// The slots of a page that have a value.
    #[inline]
    pub(super) fn word(self, page: usize) -> u64 {
        let over = |word, posts: &Posts<T>| word & !posts.cleared.word(page) | posts.values.slots().word(page);
        self.posts().rev().fold(self.base.slots().word(page), over)
    }

    /// Keeps the slots that have a value, or those that have none.
    pub(super) fn narrow(self, plan: &mut SlotSet, has_value: bool) {
        match (self.overlay.is_empty(), has_value) {
            (true, true) => plan.keep_only(self.base.slots()),
            (true, false) => plan.remove_all(self.base.slots()),
            (false, _) => plan.keep_masked(|page| if has_value { self.word(page) } else { !self.word(page) }),
        }
    }

    #[inline(always)]
    pub(super) fn page(self, page: usize) -> PageOf<'a, T> {
        if self.overlay.is_empty() {
            let word = self.base.slots().word(page);
            PageOf { top: self.base.page(page), word, base: Page::EMPTY, layers: self, page }
        } else {
            self.overlaid_page(page)
        }
    }

    #[inline(never)]
    fn overlaid_page(self, page: usize) -> PageOf<'a, T> {
        let posted = |posts: &Posts<T>| posts.values.slots().word(page) | posts.cleared.word(page);
        let (top, hidden) =
            (self.posts().find(|posts| posted(posts) != 0), self.posts().fold(0, |word, posts| word | posted(posts)));
        let base = self.base.page(page).without(hidden);
        PageOf {
            top: top.map_or(base, |posts| posts.values.page(page)),
            word: self.word(page),
            base,
            layers: self,
            page,
        }
    }

    /// The values from the start of `slots` on, as far as they lie side by side.
    #[inline]
    pub(super) fn run(self, mut slots: Range<Slot>) -> &'a [T] {
        for posts in self.posts() {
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
        self.base.get(bit).or_else(|| self.layers.get_overlaid(slots::join(self.page, bit)))
    }

    #[inline(always)]
    pub(super) fn full(&self) -> Option<&'a [T; slots::PAGE]> {
        self.top.full()
    }
}
