//! What a task queues: posts, events, changes to what exists, and requests.

use std::sync::Arc;

use serde::Serialize;

use super::definition::Form;
use super::view::shortcut;
use super::{Bundle, Identity, ObjectDef, Task, View};
use crate::ObjectId;
use crate::data::Data;
use crate::error::{ErrorKind, Result};
use crate::examples::{end, example};
use crate::request::{Edit, Request};
use crate::state::events::Sent;
use crate::state::posts::{Deferred, Posts};
use crate::state::{Command, Event, Finder, Orders, Ordinal, Service, SystemIndex, Template, Value};

impl View<'_> {
    #[cold]
    pub(super) fn refusal(&self, id: ObjectId, value: &'static str, why: &str) -> (&'static str, String) {
        let (system, object) = (self.context.access.name, self.world.directory.describe(id));
        (value, format!("system `{system}` posted a bad `{value}` on {object}, which was refused: {why}"))
    }
}

impl<S> Task<'_, S> {
    #[inline]
    fn orders(&mut self) -> &mut Orders {
        self.outbox.orders()
    }

    /// Sets a value of any object, or of [the scene](ObjectId::SCENE). A value that does not
    /// [validate](Value::validate) is refused with a warning; one for an object that is gone is dropped.
    ///
    #[doc = example!()]
    /// task.post(hero, Health(100));
    /// // This still reads the health from the start of the clock.
    /// let before = task.get::<Health>(hero);
    #[doc = end!()]
    #[doc(alias = "insert", alias = "insert_resource")]
    #[inline(always)]
    pub fn post<T: Value>(&mut self, id: ObjectId, value: T) {
        match value.validate() {
            Ok(()) => self.put(id, value),
            Err(why) => self.refuse(id, T::NAME, why),
        }
    }

    #[cold]
    #[inline(never)]
    fn refuse(&mut self, id: ObjectId, value: &'static str, why: &str) {
        let refusal = self.view.refusal(id, value, why);
        self.orders().refusals.push(refusal);
    }

    /// Takes a value away from an object. It counts as a post.
    ///
    #[doc = example!()]
    /// task.clear::<Burning>(hero);
    #[doc = end!()]
    #[doc(alias = "remove_component")]
    #[inline(always)]
    pub fn clear<T: Value>(&mut self, id: ObjectId) {
        if id != self.current() {
            self.put_by_id::<T>(id, None);
        } else if !self.pages.clear::<T>(self.bit) {
            self.open_and_put::<T>(None);
        }
    }

    /// In `item.post(item.id(), …)` the compiler sees that the ids are equal, and keeps only the first branch.
    /// The usual ways are inlined, since a value that is passed to a function goes through memory.
    #[inline(always)]
    fn put<T: Value>(&mut self, id: ObjectId, value: T) {
        if id == self.current() {
            if let Err(value) = self.pages.put(self.bit, value) {
                self.open_and_put(Some(value));
            }
            return;
        }
        self.outbox.touched = true;
        match (self.outbox.posts.typed_mut::<Posts<T>>(self.view.access.writable(shortcut!(T))), self.newest) {
            (Some(posts), Some((newest, ordinal))) if newest == id => {
                posts.first.push_mut((ordinal, None)).1 = Some(value)
            }
            (Some(posts), _) if self.loops.is_some() => *posts.queue(id, self.view.world.directory) = Some(value),
            _ => self.put_by_id(id, Some(value)),
        }
    }

    /// As [`post`](Self::post), on the object that it has just created.
    #[inline(always)]
    pub(super) fn post_on_newest<T: Value>(&mut self, (id, ordinal): (ObjectId, Ordinal), value: T) {
        match (value.validate(), self.outbox.posts.typed_mut::<Posts<T>>(self.view.access.writable(shortcut!(T)))) {
            (Ok(()), Some(posts)) => posts.first.push_mut((ordinal, None)).1 = Some(value),
            (Ok(()), None) => {
                self.newest = Some((id, ordinal));
                self.put_by_id(id, Some(value));
            }
            (Err(why), _) => self.refuse(id, T::NAME, why),
        }
    }

    /// The first post of a type on a page.
    #[cold]
    #[inline(never)]
    fn open_and_put<T: Value>(&mut self, value: Option<T>) {
        if let Some(index) = self.view.postable::<T>()
            && let Err(value) = self.pages.open_and_put(index, self.bit, value)
        {
            self.put_by_id(self.current(), value);
        }
    }

    #[inline(never)]
    fn put_by_id<T: Value>(&mut self, id: ObjectId, value: Option<T>) {
        let (view, directory, current) = (self.view, self.view.world.directory, self.current_slot());
        let known = Some(view.access.writable(shortcut!(T)));
        let known = known.filter(|&index| self.outbox.posts.typed::<Posts<T>>(index).is_some());
        let Some(index) = known.or_else(|| view.postable::<T>()) else { return };
        let posts = self.outbox.posts_of::<T>(index);
        if let Some((_, ordinal)) = self.newest.filter(|(newest, _)| *newest == id) {
            if value.is_some() {
                return posts.first.push((ordinal, value));
            }
            // A clearing is not listed by ordinal, so neither can be the posts that follow it.
            self.newest = None;
        }
        if self.loops.is_some() {
            return *posts.queue(id, directory) = value;
        }
        match Finder::find_here(directory, id) {
            Some(slot) => posts.deferred.push(Deferred { slot, is_ahead: slot > current, value }),
            None => posts.unplaced.push((id, value)),
        }
    }

    /// Sends an event to those who observe an object or, addressed to [the scene](ObjectId::SCENE),
    /// to all who receive its type.
    ///
    #[doc = example!()]
    /// task.send(target, Damage(12));
    #[doc = end!()]
    #[doc(alias = "MessageWriter", alias = "EventWriter", alias = "trigger")]
    #[inline(always)]
    pub fn send<E: Event>(&mut self, to: ObjectId, event: E) {
        self.outbox.touched = true;
        match self.outbox.events.typed_mut::<Sent<E>>(self.view.access.writable(shortcut!(E))) {
            Some(sent) => sent.0.open.items.push((to, event)),
            None => self.send_first((to, event)),
        }
    }

    /// As [`send`](Self::send), for frame systems alone: the event does not enter the journal, so no clock system
    /// gets it. Only a frame system can.
    pub fn send_to_frames<E: Event>(&mut self, to: ObjectId, event: E) {
        if self.checked(self.frame()).is_some()
            && let Some(index) = self.view.declared::<E>(E::NAME, "sends", |used| used.writes)
        {
            let at = self.outbox.events.get(index).map_or(0, |sent| sent.len());
            self.orders().unjournaled.push((index, at));
            self.send(to, event);
        }
    }

    /// The first event of a type, or one whose shortcut leads to another.
    #[cold]
    #[inline(never)]
    fn send_first<E: Event>(&mut self, item: (ObjectId, E)) {
        if let Some(index) = self.view.declared::<E>(E::NAME, "sends", |used| used.writes) {
            self.outbox.events.typed_or::<Sent<E>>(index, Sent::<E>::boxed).0.open.items.push(item);
        }
    }

    /// Creates an object. The id is final, and can be posted to, sent to and linked to at once; the
    /// object exists when this task lands. A faulty definition fails the task.
    ///
    #[doc = example!()]
    /// let orc = task.create(ObjectDef::from_prefab("orc").set("combat.left", 20));
    /// task.post(orc, Health(30));
    #[doc = end!()]
    #[doc(alias = "spawn", alias = "Instantiate")]
    #[inline]
    pub fn create(&mut self, definition: ObjectDef) -> ObjectId {
        let mut id = ObjectId(self.next_key());
        if self.settling && self.is_another(id, &definition) {
            id = ObjectId::derived(id.0, self.clock());
        }
        self.newest = self.add(id, definition).map(|ordinal| (id, ordinal));
        id
    }

    /// A frame system's `init` draws the same ids after a load. This tells by the name whether it now
    /// makes something else than the object that has that id.
    #[cold]
    #[inline(never)]
    fn is_another(&self, id: ObjectId, definition: &ObjectDef) -> bool {
        self.name(id).is_some_and(|name| {
            let definition = definition.clone().into_data().and_then(Result::ok).unwrap_or_default();
            definition.get("name").and_then(Data::as_text).is_some_and(|own| own != name)
        })
    }

    /// Creates an object from a prefab, and posts `overrides` on it, which win over the prefab's values.
    /// No settings are read, so this is the fastest way to make many objects that differ in their values.
    ///
    #[doc = example!()]
    /// task.create_from("orc", (Health(30), Burning));
    #[doc = end!()]
    #[inline]
    pub fn create_from<B: Bundle>(&mut self, prefab: &str, overrides: B) -> ObjectId {
        let (id, catalog) = (ObjectId(self.next_key()), &*self.view.context.catalog);
        self.newest = match catalog.prefab_template(prefab) {
            Some(template) => Some((id, self.outbox.create(id, Some(template), &catalog.types))),
            // It is a family, or else this fails and says why.
            None => {
                self.create_with_id(id, overrides.add_to(ObjectDef::from_prefab(prefab)));
                return id;
            }
        };
        if let Some(new) = self.newest {
            overrides.post(new, self);
        }
        id
    }

    /// Creates an object of one definition for each item of `first_values`, and posts the item on
    /// it. The definition is read once.
    ///
    #[doc = example!()]
    /// task.create_many(ObjectDef::from_prefab("orc"), (1..=1000).map(Health));
    #[doc = end!()]
    #[doc(alias = "spawn_batch")]
    pub fn create_many<B: Bundle>(&mut self, definition: ObjectDef, first_values: impl IntoIterator<Item = B>) {
        let catalog = &self.view.context.catalog;
        if definition.with_data(|data| data.as_ref().is_ok_and(|data| catalog.is_family(data))) {
            return first_values.into_iter().for_each(|values| _ = self.create(values.add_to(definition.clone())));
        }
        let (template, key) = (self.compile(definition, "cannot create objects"), self.next_key());
        let types = &*self.view.context.catalog.types;
        let first = self.outbox.orders().creations.open.ids.len() as Ordinal;
        let mut end = first;
        for values in first_values {
            let id = ObjectId::derived(key, (end - first).into());
            self.outbox.orders().creations.open.ids.push(id);
            if let Some(template) = &template {
                self.outbox.furnish(end, template, types);
            }
            values.post((id, end), self);
            end += 1;
        }
        self.newest = None;
        self.outbox.orders().continue_run(template.as_ref(), first..end);
    }

    /// Creates an object whose id is [`ObjectId::named`] of `key`, as that of a scene's own object is
    /// of its name. One that is removed and comes back by this keeps its id. It is an error if the
    /// object exists when this lands, even if the same task removes it. The key is no name: for
    /// [`find`](Self::find) and the report, give the definition one too.
    ///
    #[doc = example!()]
    /// if !task.exists(ObjectId::named("boss")) {
    ///     task.create_as("boss", ObjectDef::from_prefab("dragon"));
    /// }
    #[doc = end!()]
    pub fn create_as(&mut self, key: &str, definition: ObjectDef) -> ObjectId {
        let id = ObjectId::named(key);
        self.create_with_id(id, definition);
        id
    }

    pub(super) fn create_with_id(&mut self, id: ObjectId, definition: ObjectDef) {
        // The task may have posted to this id before, so later posts must be listed after those.
        self.newest = None;
        self.add(id, definition);
    }

    /// `None` for a family too, since later posts to its root cannot be listed by ordinal.
    #[inline]
    fn add(&mut self, id: ObjectId, definition: ObjectDef) -> Option<Ordinal> {
        let catalog = &*self.view.context.catalog;
        let created = match definition.0.as_deref() {
            None => return Some(self.outbox.orders().create(id, None, &[])),
            Some(Form::Script(script)) => self.creator.get_or_insert_default().create(id, script, catalog, self.outbox),
            Some(Form::Tree(Ok(data))) if catalog.is_family(data) => Ok(None),
            Some(Form::Tree(data)) => {
                let template = data.as_ref().map_err(Clone::clone).and_then(|data| catalog.instantiate(data));
                template.map(|template| Some(self.outbox.create(id, Some(&template), &catalog.types)))
            }
        };
        let created = match created {
            Ok(None) => self.add_family(id, definition).map(|()| None),
            created => created,
        };
        self.checked(created.map_err(|error| error.context("cannot create an object")))?
    }

    #[inline(never)]
    fn add_family(&mut self, id: ObjectId, definition: ObjectDef) -> Result<()> {
        let catalog = &*self.view.context.catalog;
        for member in catalog.unfold(definition.into_data().transpose()?.unwrap_or_default(), Identity::Derived(id))? {
            self.outbox.create(member.id, Some(&catalog.compile_to_keep(member.definition)?), &catalog.types);
        }
        Ok(())
    }

    /// Removes an object, with its [`Children`](crate::Children). Removal wins over every other change to it in the same clock.
    ///
    #[doc = example!()]
    /// if task.get::<Health>(target).is_some_and(|health| health.0 <= 0) {
    ///     task.remove(target);
    /// }
    #[doc = end!()]
    #[doc(alias = "despawn", alias = "Destroy")]
    #[inline]
    pub fn remove(&mut self, id: ObjectId) {
        self.orders().removals.open.items.push((id, ()));
    }

    /// Gives an object the systems and values of `definition`. An extension that it has already is replaced;
    /// [`amend`](Self::amend) changes a part of one.
    ///
    #[doc = example!()]
    /// task.extend(hero, ObjectDef::new().set("combat.left", 50));
    #[doc = end!()]
    pub fn extend(&mut self, id: ObjectId, definition: ObjectDef) {
        self.extend_for(id, definition, "cannot extend an object");
    }

    pub(super) fn extend_for(&mut self, id: ObjectId, definition: ObjectDef, doing: &str) {
        if let Some(template) = self.compile(definition, doing) {
            if id == ObjectId::SCENE || template.name.is_some() {
                return self.view.fail(crate::Error::new("`extend` can neither name an object nor extend the scene"));
            }
            self.orders().commands.push(Command::Extend(id, template));
        }
    }

    /// Ends a system's extension of an object. The object keeps its values.
    pub fn unextend(&mut self, id: ObjectId, system: &str) {
        if let Some(system) = self.system(system) {
            self.orders().commands.push(Command::Unextend(id, system));
        }
    }

    /// Has this system observe `subject` on behalf of `owner`, which is one of its objects or the
    /// scene. [`System::link_lost`](super::System::link_lost) is called when the subject goes.
    ///
    #[doc = example!()]
    /// // From now on this system hears of the target, as it does of its own hero.
    /// task.link(hero, target);
    #[doc = end!()]
    #[doc(alias = "Relationship")]
    pub fn link(&mut self, owner: ObjectId, subject: ObjectId) {
        self.orders().commands.push(Command::Link(owner, subject, None));
    }

    /// As [`link`](Self::link), but only to what `system` posts and sends on the subject. The link
    /// is also lost when that system's extension ends.
    pub fn link_to_extension(&mut self, owner: ObjectId, subject: ObjectId, system: &str) {
        if let Some(system) = self.system(system) {
            self.orders().commands.push(Command::Link(owner, subject, Some(system)));
        }
    }

    /// Ends a link.
    pub fn unlink(&mut self, owner: ObjectId, subject: ObjectId) {
        self.orders().commands.push(Command::Unlink(owner, subject));
    }

    /// Marks this clock's changes to an object as a jump, which frames do not blend across.
    pub fn snap(&mut self, id: ObjectId) {
        self.orders().snaps.push(id);
    }

    /// Publishes a new snapshot of a service. It lands as a post does.
    ///
    #[doc = example!()]
    /// if task.is_needed::<Weather>() {
    ///     task.publish(std::sync::Arc::new(Weather { rain: 0.8 }));
    /// }
    #[doc = end!()]
    pub fn publish<X: Service + ?Sized>(&mut self, snapshot: Arc<X>) {
        if let Some(index) = self.view.declared_service::<X>("offers", |used| used.writes) {
            self.orders().services.push((index, Arc::new(snapshot)));
        }
    }

    /// Sets a variable or, as `SYSTEM.NAME`, a system's setting. Each system sees the change from
    /// its next issue. An edit that names nothing, or that its system refuses, gives a warning.
    pub fn set(&mut self, name: &str, value: impl Serialize) {
        if let Some(value) = self.checked(Data::of(&value)) {
            self.orders().edits.push(Edit { name: name.into(), value });
        }
    }

    /// Asks the engine to pause, restart, change scene, exit and so on.
    ///
    #[doc = example!()]
    /// task.request(Request::Restart);
    #[doc = end!()]
    #[doc(alias = "NextState", alias = "AppExit")]
    pub fn request(&mut self, request: Request) {
        self.orders().requests.push(request);
    }

    #[inline]
    fn compile(&self, definition: ObjectDef, doing: &str) -> Option<Arc<Template>> {
        let template = definition.into_data()?.and_then(|data| self.view.context.catalog.instantiate(&data));
        self.checked(template.map_err(|error| error.context(doing)))
    }

    fn system(&self, name: &str) -> Option<SystemIndex> {
        self.checked(self.view.context.catalog.resolve(name))?
    }

    fn checked<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.view.fail(error.or_kind(ErrorKind::Scene))).ok()
    }
}
