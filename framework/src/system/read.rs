//! What a task reads: values, events, services, files and variables.

use std::alloc::Layout;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::view::shortcut;
use super::{ObjectDef, Query, Task};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::examples::{end, example};
use crate::library::has_changed;
use crate::state::events::Received;
use crate::state::slots::{self, Bits, PAGE, Pages, SlotSet};
use crate::state::storage::Column;
use crate::state::{Directory, Event, PlainValues, SCENE_SLOT, Service, Value};
use crate::{AssetPath, ObjectId};

impl<'a, S> Task<'a, S> {
    /// A value of any object, or of [the scene](ObjectId::SCENE).
    ///
    #[doc = example!()]
    /// let is_alive = task.get::<Health>(hero).is_some_and(|health| health.0 > 0);
    #[doc = end!()]
    #[doc(alias = "GetComponent", alias = "Res")]
    #[inline(always)]
    pub fn get<T: Value>(&self, id: ObjectId) -> Option<&'a T> {
        let slot = self.slot(id);
        match self.direct.of::<T>(shortcut!(T)) {
            Some(column) => column.get(slot?),
            None => self.view.get(slot),
        }
    }

    /// A value as this frame should show it, between the last two clocks. It is the latest for an
    /// object that was just created or that [snapped](Self::snap). Needs
    /// [`Setup::interpolates`](super::Setup::interpolates).
    ///
    #[doc = example!()]
    /// let shown = task.blended::<Health>(hero).map_or(0, |health| health.0);
    #[doc = end!()]
    pub fn blended<T: Value>(&self, id: ObjectId) -> Option<T> {
        let view = self.view;
        let (index, slot) = (view.declared::<T>(T::NAME, "interpolates", |used| used.blends)?, self.slot(id)?);
        let latest: &T = view.layers::<T>()?.get(slot)?;
        if let Some(smoothed) = view.world.smoothed.typed::<Column<T>>(index).and_then(|column| column.get(slot)) {
            return Some(smoothed.clone());
        }
        let previous = view.world.previous.typed::<Column<T>>(index).and_then(|column| column.get(slot));
        Some(match (previous, view.frame) {
            (Some(previous), Some(frame)) if frame.blend < 1.0 => previous.blend(latest, frame.blend),
            _ => latest.clone(),
        })
    }

    /// A definition that has all those of the object's values which this system reads, view values
    /// aside. See [`Setup::reads_everything`](super::Setup::reads_everything).
    pub fn values_of(&self, id: ObjectId) -> Option<ObjectDef> {
        let (slot, view, mut values) = (self.slot(id)?, self.view, Data::table());
        let is_read = |index| view.context.access.at(index).is_some_and(|used| used.reads);
        for (index, name, _) in
            view.context.catalog.types.values().filter(|(index, _, kind)| !kind.view && is_read(*index))
        {
            let posts = view.overlay.iter().filter_map(|outbox| outbox.posts.get(index));
            let column = posts
                .filter(|posts| posts.slots().iter().any(|slots| slots.contains(slot)))
                .map(|posts| posts.column())
                .next();
            match column.or(view.world.values.get(index)).and_then(|column| column.to_data(slot)) {
                Some(Ok(plain)) if name == PlainValues::NAME => values.merge(plain),
                Some(Ok(value)) => *values.slot(name) = value,
                Some(Err(error)) => {
                    self.warn(format_args!("the `{name}` of {} is left out: {error}", self.describe(id)))
                }
                None => {}
            }
        }
        let mut definition = Data::table();
        *definition.slot("values") = values;
        Some(ObjectDef::of(definition))
    }

    /// Whether the object is in the scene.
    #[inline]
    pub fn exists(&self, id: ObjectId) -> bool {
        self.slot(id).is_some()
    }

    /// The object with this name.
    ///
    #[doc = example!()]
    /// if let Some(gate) = task.find("north gate") {
    ///     task.send(gate, Damage(5));
    /// }
    #[doc = end!()]
    pub fn find(&self, name: &str) -> Option<ObjectId> {
        self.view.world.directory.find(name)
    }

    /// One of an object's [`Children`](crate::Children), which the system reads, or by a path such as `"arm/hand"` one of
    /// a later generation. For a parent that is still being created, it is the id that such a child will have.
    ///
    #[doc = example!()]
    /// let sword = task.child(hero, "hand/sword");
    #[doc = end!()]
    pub fn child(&self, parent: ObjectId, path: &str) -> Option<ObjectId> {
        let step = |parent, key: &str| self.get::<crate::Children>(parent)?.0.get(key).copied();
        let found = path.split('/').try_fold(parent, step);
        found.or_else(|| (!self.exists(parent)).then(|| super::family::derived_child(parent, path)))
    }

    /// The object's name.
    pub fn name(&self, id: ObjectId) -> Option<&'a str> {
        self.view.world.directory.name(self.slot(id)?).map(|name| &**name)
    }

    /// The object as a message should speak of it: by its name if it has one.
    pub fn describe(&self, id: ObjectId) -> String {
        self.view.world.directory.describe(id)
    }

    /// Every object that has the values of `Q`, in an order that is the same in every run.
    ///
    #[doc = example!()]
    /// let hottest = task.iter::<(&Health, &Burning)>().min_by_key(|(_, (health, _))| health.0);
    #[doc = end!()]
    pub fn iter<Q: Query>(&self) -> impl Iterator<Item = (ObjectId, Q::Item<'a>)> + use<'a, Q, S> {
        self.walk::<Q>(self.view.world.directory.live(), 1 << SCENE_SLOT)
    }

    /// The latest value of each observed object whose `T` another system has posted since this
    /// system's last issue, and of each object that is new to it. The scene may be among them.
    ///
    #[doc = example!()]
    /// for (id, health) in task.changed::<Health>() {
    ///     if health.0 <= 0 {
    ///         task.remove(id);
    ///     }
    /// }
    #[doc = end!()]
    #[doc(alias = "Changed", alias = "Added")]
    pub fn changed<T: Value>(&self) -> impl Iterator<Item = (ObjectId, &'a T)> + use<'a, T, S> {
        self.walk::<&'a T>(self.view.changed::<T>(), 0)
    }

    /// Each observed object whose `T` another system has [cleared](Self::clear) since then.
    #[doc(alias = "RemovedComponents")]
    pub fn cleared<T: Value>(&self) -> impl Iterator<Item = ObjectId> + use<'a, T, S> {
        self.walk::<Option<&'a T>>(self.view.changed::<T>(), 0).filter(|(_, value)| value.is_none()).map(|(id, _)| id)
    }

    fn walk<Q: Query>(
        &self,
        slots: &'a SlotSet,
        skipped: u64,
    ) -> impl Iterator<Item = (ObjectId, Q::Item<'a>)> + use<'a, Q, S> {
        let (directory, source) = (self.view.world.directory, Q::source(self.view));
        Walk::<Q> { directory, source, pages: slots.words(), skipped, page: None, left: slots::bits(0) }
    }

    /// The events since this system's last issue, in order, each with the object that it is
    /// addressed to. That object may be gone by now.
    ///
    #[doc = example!()]
    /// for (id, damage) in task.events::<Damage>() {
    ///     if let Some(armour) = task.object_mut(id) {
    ///         armour.left -= damage.0;
    ///     }
    /// }
    #[doc = end!()]
    #[doc(alias = "MessageReader", alias = "EventReader")]
    #[inline]
    pub fn events<E: Event>(&self) -> impl Iterator<Item = (ObjectId, &'a E)> + use<'a, E, S> {
        let index = self.view.declared::<E>(E::NAME, "receives", |used| used.hears.is_some());
        Received::iter(index.and_then(|index| self.view.inbox.events.typed(index)))
    }

    /// The events that this frame system has been given, in this update or an earlier one, and that have turned out not to
    /// have happened. There are any only on a guest of a [session](crate::session), which runs ahead on guesses. An event that
    /// comes out a little otherwise is cancelled, and comes anew.
    ///
    #[doc = example!()]
    /// let undone: i32 = task.cancelled::<Damage>().map(|(_, damage)| damage.0).sum();
    #[doc = end!()]
    pub fn cancelled<E: Event>(&self) -> impl Iterator<Item = (ObjectId, &'a E)> + use<'a, E, S> {
        let index = self.view.declared::<E>(E::NAME, "receives", |used| used.hears.is_some());
        Received::iter(index.and_then(|index| self.view.inbox.cancelled.typed(index)))
    }

    /// The snapshot of a service as of this task's issue, or `None` before its provider has
    /// published one, and once that has been switched off.
    ///
    #[doc = example!()]
    /// let is_wet = task.service::<Weather>().is_some_and(|weather| weather.rain > 0.5);
    #[doc = end!()]
    pub fn service<X: Service + ?Sized>(&self) -> Option<&'a X> {
        let index = self.view.declared_service::<X>("needs", |used| used.reads)?;
        let published = self.view.overlay.iter().flat_map(|outbox| outbox.services().iter().rev());
        let newest = published.filter(|(of, _)| *of == index).map(|(_, service)| service).next();
        let snapshot = newest.or(self.view.world.service(index).map(|(snapshot, _)| snapshot))?;
        snapshot.downcast_ref::<Arc<X>>().map(|service| &**service)
    }

    /// Whether any system needs the service, so that a snapshot is worth making.
    pub fn is_needed<X: Service + ?Sized>(&self) -> bool {
        self.view.context.catalog.systems.iter().any(|(_, access)| access.of::<X>().is_some_and(|used| used.reads))
    }

    /// A file that the scene or one of its prefabs names. Those are all loaded before clock 0.
    ///
    /// # Errors
    /// If the scene does not name the file, if it failed to load, or if it is no `T`.
    ///
    /// # Examples
    /// ```
    /// # use purlin::prelude::*;
    /// /// `file` is a field of the object's settings, and a module imports such files as text.
    /// fn count_words<S>(file: &AssetPath, task: &Task<S>) -> Result<usize> {
    ///     Ok(task.asset::<String>(file)?.split_whitespace().count())
    /// }
    /// ```
    pub fn asset<T: Send + Sync + 'static>(&self, path: &AssetPath) -> Result<Arc<T>> {
        let Some(asset) = self.view.context.catalog.assets.get().and_then(|assets| assets.get(path)) else {
            return Err(
                Error::new(format!("{path} was not loaded with the scene")).help("name it in the scene or in a prefab")
            );
        };
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        let asset = asset.clone()?;
        crate::share_asset::<T>()?;
        // Its importer need not have shared the type, so its size is checked here.
        if asset.is::<T>() && Layout::for_value(&*asset) != Layout::new::<T>() {
            return Err(has_changed(std::any::type_name::<T>()));
        }
        asset.downcast().map_err(|_| Error::new(format!("{path} is no {}", kind.to_lowercase())))
    }

    /// One of the scene's variables, as of this task's issue.
    ///
    /// # Errors
    /// If there is no such variable, or it does not read as a `T`.
    ///
    /// # Examples
    #[doc = example!()]
    /// let is_hard = task.variable::<String>("difficulty")? == "hard";
    #[doc = end!()]
    pub fn variable<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let variables = &self.view.issue.variables;
        let variable = variables.get(name).ok_or_else(|| Error::unknown("variable", name, variables.keys()))?;
        self.view.context.catalog.read_settings(|| variable.read_plain(&format_args!("for variable `{name}`")))
    }
}

/// Walks the slots of a set that have a query's values.
struct Walk<'a, Q: Query> {
    directory: &'a Directory,
    source: Option<Q::Source<'a>>,
    pages: Pages<'a>,
    /// Slots of the first page to leave out.
    skipped: u64,
    /// The page in hand, and what is left of it.
    page: Option<(&'a [ObjectId; PAGE], Q::Page<'a>)>,
    left: Bits,
}

impl<'a, Q: Query> Walk<'a, Q> {
    #[inline(always)]
    fn next_page(&mut self) -> Option<(&'a [ObjectId; PAGE], Q::Page<'a>, u64)> {
        let (source, (page, word)) = (self.source?, self.pages.next()?);
        let values = Q::page(source, page);
        let word = word & Q::word(&values) & !if page == 0 { self.skipped } else { 0 };
        Some((self.directory.page(page), values, word))
    }
}

impl<'a, Q: Query> Iterator for Walk<'a, Q> {
    type Item = (ObjectId, Q::Item<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let (Some(bit), Some((ids, values))) = (self.left.next(), &self.page) {
                return Some((ids[bit], Q::item(values, bit)?));
            }
            let (ids, values, word) = self.next_page()?;
            (self.page, self.left) = (Some((ids, values)), slots::bits(word));
        }
    }

    /// A full page is a counted loop, which makes `for_each` and `sum` as fast as a loop over a slice.
    #[inline]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut so_far: B, mut f: F) -> B {
        let rest = self.left.clone().fold(0, |word, bit| word | 1 << bit);
        let mut next = self.page.take().map(|(ids, values)| (ids, values, rest)).or_else(|| self.next_page());
        while let Some((ids, values, word)) = next {
            so_far = match Q::full(&values) {
                Some(full) if word == u64::MAX => {
                    (0..PAGE).fold(so_far, |so_far, bit| f(so_far, (ids[bit], Q::full_item(full, bit))))
                }
                _ => slots::bits(word).filter_map(|bit| Some((ids[bit], Q::item(&values, bit)?))).fold(so_far, &mut f),
            };
            next = self.next_page();
        }
        so_far
    }
}
