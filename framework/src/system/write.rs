//! What a task queues: posts, events, changes to what exists, and requests.

use std::sync::Arc;

use serde::Serialize;

use super::bundle::ToOutbox;
use super::task::Sink;
use super::{Bundle, ObjectDef, Task, View};
use crate::ObjectId;
use crate::data::Data;
use crate::environment::{Edit, Request};
use crate::error::Result;
use crate::state::{Command, Event, Orders, Service, SystemIndex, Template, Value};

impl View<'_> {
    #[cold]
    pub(super) fn refusal(&self, id: ObjectId, value: &str, why: &str) -> String {
        format!(
            "system `{}` posted a bad `{value}` on {}, which was refused: {why}",
            self.context.access.name,
            self.store.directory.describe(id)
        )
    }
}

impl<S> Task<'_, S> {
    #[inline]
    pub(super) fn orders(&mut self) -> &mut Orders {
        match &mut self.sink {
            Sink::Outbox(outbox) => outbox.orders(),
            Sink::Lane(lane, _) => lane.orders(),
        }
    }

    /// Sets a value of any object, or of [the scene](ObjectId::SCENE). A value that does not
    /// [validate](Value::validate) is refused with a warning; one for an object that is gone is dropped.
    #[inline(always)]
    pub fn post<T: Value>(&mut self, id: ObjectId, value: T) {
        match value.validate() {
            Ok(()) => self.put(id, Some(value)),
            Err(why) => {
                let refusal = self.view.refusal(id, T::NAME, why);
                self.orders().refusals.push(refusal);
            }
        }
    }

    /// Takes a value away from an object. It counts as a post.
    pub fn clear<T: Value>(&mut self, id: ObjectId) {
        self.put::<T>(id, None);
    }

    #[inline(always)]
    fn put<T: Value>(&mut self, id: ObjectId, value: Option<T>) {
        let Some(index) = self.view.declared::<T>(T::NAME, "posts", |used| used.writes) else { return };
        // An object that this task has just created has no slot, so there is no need to look.
        let is_new = match &self.sink {
            Sink::Outbox(outbox) => {
                matches!(outbox.orders.commands.last(), Some(Command::Create(last, _)) if *last == id)
            }
            Sink::Lane(..) => false,
        };
        let slot = if is_new { None } else { self.slot(id) };
        match &mut self.sink {
            Sink::Outbox(outbox) => {
                outbox.posts_of(index).put(id, slot, value);
                if self.item == ObjectId::SCENE {
                    self.near = slot.unwrap_or(self.near);
                }
            }
            Sink::Lane(lane, page) => lane.posts_of(index).put(*page, id, slot, value),
        }
    }

    /// Sends an event to those who observe an object or, addressed to [the scene](ObjectId::SCENE),
    /// to all who receive its type.
    #[inline]
    pub fn send<E: Event>(&mut self, to: ObjectId, event: E) {
        let Some(index) = self.view.declared::<E>(E::NAME, "sends", |used| used.writes) else { return };
        let events = match &mut self.sink {
            Sink::Outbox(outbox) => outbox.events_of(index),
            Sink::Lane(lane, _) => lane.events_of(index),
        };
        events.0.push((to, event));
    }

    /// Creates an object. The id is final, and can be posted to, sent to and linked to at once; the
    /// object exists when this task lands. A faulty definition fails the task.
    #[inline]
    pub fn create(&mut self, definition: ObjectDef) -> ObjectId {
        let id = ObjectId(self.next_key());
        let template = self.compile(definition, "cannot create an object");
        self.orders().commands.push(Command::Create(id, template));
        id
    }

    /// Creates an object of one definition for each item of `first_values`, and posts the item on
    /// it. This is far faster than a loop of [`create`](Self::create) and [`post`](Self::post).
    pub fn create_many<B: Bundle>(&mut self, definition: ObjectDef, first_values: impl IntoIterator<Item = B>) {
        let (template, key) = (self.compile(definition, "cannot create objects"), self.next_key());
        let objects =
            first_values.into_iter().zip(0..).map(|(values, number)| (ObjectId::derived(key, number), values));
        let Sink::Outbox(outbox) = &mut self.sink else {
            return objects.for_each(|(id, values)| {
                self.orders().commands.push(Command::Create(id, template.clone()));
                values.post(id, self);
            });
        };
        let to = &mut ToOutbox { view: self.view, outbox };
        let Some(mut lists) = B::take_lists(to) else { return };
        to.outbox.orders().commands.extend(objects.map(|(id, values)| {
            values.fill_list(id, &mut lists);
            Command::Create(id, template.clone())
        }));
        B::return_lists(lists, to);
    }

    /// Creates an object whose id is [`ObjectId::named`] of `key`, as that of a scene's own object is
    /// of its name. One that is removed and comes back by this keeps its id. It is an error if the
    /// object exists when this lands, even if the same task removes it.
    pub fn create_as(&mut self, key: &str, definition: ObjectDef) -> ObjectId {
        let (id, template) = (ObjectId::named(key), self.compile(definition, "cannot create an object"));
        self.orders().commands.push(Command::Create(id, template));
        id
    }

    /// Removes an object. Removal wins over every other change to it in the same clock.
    #[inline]
    pub fn remove(&mut self, id: ObjectId) {
        self.orders().commands.push(Command::Remove(id));
    }

    /// Gives an object the systems and values of `definition`. An extension that it has already is replaced.
    pub fn extend(&mut self, id: ObjectId, definition: ObjectDef) {
        if let Some(template) = self.compile(definition, "cannot extend an object") {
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
        self.orders().commands.push(Command::Snap(id));
    }

    /// Publishes a new snapshot of a service. It lands as a post does.
    pub fn publish<X: Service + ?Sized>(&mut self, snapshot: Arc<X>) {
        if let Some(index) = self.view.declared::<X>(X::NAME, "offers", |used| used.writes) {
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
        result.map_err(|error| self.view.fail(error)).ok()
    }
}
