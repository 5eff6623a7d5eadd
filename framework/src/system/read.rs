//! What a task reads: values, events, services, files and variables.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{ObjectDef, Query, Task};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::state::events::Events;
use crate::state::slots::{self, Slot, SlotSet};
use crate::state::{Event, PlainValues, SCENE_SLOT, Service, Value, cast};
use crate::{AssetPath, ObjectId};

impl<'a, S> Task<'a, S> {
    #[inline]
    pub(super) fn slot(&self, id: ObjectId) -> Option<Slot> {
        self.view.store.directory.slot_near(id, self.near)
    }

    /// A value of any object, or of [the scene](ObjectId::SCENE).
    #[inline]
    pub fn get<T: Value>(&self, id: ObjectId) -> Option<&'a T> {
        self.view.value(self.view.readable::<T>()?, self.slot(id)?)
    }

    /// A value as this frame should show it, between the last two clocks. It is the latest for an
    /// object that was just created or that [snapped](Self::snap). Needs
    /// [`Setup::interpolates`](super::Setup::interpolates).
    pub fn blended<T: Value>(&self, id: ObjectId) -> Option<T> {
        let view = self.view;
        let (index, slot) = (view.declared::<T>(T::NAME, "interpolates", |used| used.blends)?, self.slot(id)?);
        let latest: &T = view.value(index, slot)?;
        let previous =
            view.store.previous.get(index).and_then(|column| cast::<crate::state::column::Column<T>>(column).get(slot));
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
            let column = posts.map(|posts| posts.column()).find(|posts| posts.slots().contains(slot));
            match column.or(view.store.columns.get(index)).and_then(|column| column.to_data(slot)) {
                Some(plain) if name == PlainValues::NAME => values.merge(plain),
                Some(value) => *values.slot(name) = value,
                None => {}
            }
        }
        let mut definition = Data::table();
        *definition.slot("values") = values;
        Some(ObjectDef::of(definition))
    }

    /// Whether the object is in the scene.
    pub fn exists(&self, id: ObjectId) -> bool {
        self.slot(id).is_some()
    }

    /// The object with this name.
    pub fn find(&self, name: &str) -> Option<ObjectId> {
        self.view.store.directory.find(name)
    }

    /// The object's name.
    pub fn name(&self, id: ObjectId) -> Option<&'a str> {
        self.view.store.directory.name(self.slot(id)?).map(|name| &**name)
    }

    /// The object as a message should speak of it: by its name if it has one.
    pub fn describe(&self, id: ObjectId) -> String {
        self.view.store.directory.describe(id)
    }

    /// Every object that has the values of `Q`, in an order that is the same in every run.
    pub fn iter<Q: Query>(&self) -> impl Iterator<Item = (ObjectId, Q::Item<'a>)> + use<'a, Q, S> {
        self.walk::<Q>(self.view.store.directory.live(), 1 << SCENE_SLOT)
    }

    /// The latest value of each observed object whose `T` another system has posted since this
    /// system's last issue, and of each object that is new to it. The scene may be among them.
    pub fn changed<T: Value>(&self) -> impl Iterator<Item = (ObjectId, &'a T)> + use<'a, T, S> {
        self.walk::<&'a T>(self.view.changed::<T>(), 0)
    }

    /// Each observed object whose `T` another system has [cleared](Self::clear) since then.
    pub fn cleared<T: Value>(&self) -> impl Iterator<Item = ObjectId> + use<'a, T, S> {
        self.walk::<Option<&'a T>>(self.view.changed::<T>(), 0).filter(|(_, value)| value.is_none()).map(|(id, _)| id)
    }

    fn walk<Q: Query>(
        &self,
        slots: &'a SlotSet,
        skipped: u64,
    ) -> impl Iterator<Item = (ObjectId, Q::Item<'a>)> + use<'a, Q, S> {
        let directory = &self.view.store.directory;
        let pages = slots.words().map(move |(page, word)| (page, if page == 0 { word & !skipped } else { word }));
        Walk::<Q, _> { source: Q::source(self.view), pages, page: 0, word: 0 }
            .map(move |(slot, item)| (directory.id(slot), item))
    }

    /// The events since this system's last issue, in order, each with the object that it is
    /// addressed to. That object may be gone by now.
    pub fn events<E: Event>(&self) -> impl Iterator<Item = (ObjectId, &'a E)> + use<'a, E, S> {
        let index = self.view.declared::<E>(E::NAME, "receives", |used| used.hears.is_some());
        let events = index
            .and_then(|index| self.view.mail.events.get(index))
            .map_or(&[][..], |events| &cast::<Events<E>>(events).0);
        events.iter().map(|(to, event)| (*to, event))
    }

    /// The snapshot of a service as of this task's issue, or `None` before its provider has
    /// published one.
    pub fn service<X: Service + ?Sized>(&self) -> Option<&'a X> {
        let index = self.view.declared::<X>(X::NAME, "needs", |used| used.reads)?;
        let published = self.view.overlay.iter().flat_map(|outbox| outbox.orders.services.iter().rev());
        let newest = published.filter(|(of, _)| *of == index).map(|(_, service)| service).next();
        newest.or(self.view.store.services[index].as_ref()).map(|service| &**cast::<Arc<X>>(&**service))
    }

    /// Whether any system needs the service, so that a snapshot is worth making.
    pub fn is_needed<X: Service + ?Sized>(&self) -> bool {
        self.view.context.catalog.systems.iter().any(|(_, access)| access.of::<X>().is_some_and(|used| used.reads))
    }

    /// A file that the scene or one of its prefabs names. Those are all loaded before clock 0.
    ///
    /// # Errors
    /// If the scene does not name the file, if it failed to load, or if it is no `T`.
    pub fn asset<T: Send + Sync + 'static>(&self, path: &AssetPath) -> Result<Arc<T>> {
        let Some(asset) = self.view.context.catalog.assets.get().and_then(|assets| assets.get(path)) else {
            return Err(
                Error::new(format!("{path} was not loaded with the scene")).help("name it in the scene or in a prefab")
            );
        };
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        asset.clone()?.downcast().map_err(|_| Error::new(format!("{path} is no {}", kind.to_lowercase())))
    }

    /// One of the scene's variables, as of this task's issue.
    ///
    /// # Errors
    /// If there is no such variable, or it does not read as a `T`.
    pub fn variable<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let variables = &self.view.issue.variables;
        let variable = variables.get(name).ok_or_else(|| Error::unknown("variable", name, variables.keys()))?;
        variable.read_plain(&format_args!("for variable `{name}`"))
    }
}

/// Walks the slots of some pages that have a query's values.
struct Walk<'a, Q: Query, P> {
    source: Option<Q::Source<'a>>,
    pages: P,
    page: usize,
    /// What is left of the page.
    word: u64,
}

impl<'a, Q: Query, P: Iterator<Item = (usize, u64)>> Iterator for Walk<'a, Q, P> {
    type Item = (Slot, Q::Item<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let source = self.source.as_ref()?;
        while self.word == 0 {
            let (page, word) = self.pages.next()?;
            (self.page, self.word) = (page, word & Q::word(source, page));
        }
        let bit = self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some((slots::join(self.page, bit), Q::item(&Q::page(source, self.page), bit)?))
    }

    /// Looks each page up once, which makes `for_each` and `sum` as fast as a loop over a slice.
    #[inline]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, start: B, mut f: F) -> B {
        let Some(source) = &self.source else { return start };
        let (mut so_far, mut pages, mut next) = (start, self.pages, Some((self.page, self.word)));
        while let Some((page, word)) = next {
            let values = Q::page(source, page);
            let mut visit = |so_far, bit| match Q::item(&values, bit) {
                Some(item) => f(so_far, (slots::join(page, bit), item)),
                None => so_far,
            };
            so_far = slots::fold_bits(word & Q::word(source, page), so_far, &mut visit);
            next = pages.next();
        }
        so_far
    }
}
