//! What a task has queued, until it lands.

use std::sync::Arc;

use super::batch::{self, Batch, Recycled};
use super::creations::Creations;
use super::events::AnySent;
use super::posts::{AnyPosts, Posts};
use super::slots::Slot;
use super::storage::Erased;
use super::{AnyValue, ByType, Command, Directory, Kind, Ordinal, SystemIndex, Template, TypeIndex, Types, Value};
use crate::ObjectId;
use crate::request::{Edit, Request};
use crate::tasks::TaskManager;

/// The changes that have no type of their own.
#[derive(Default)]
pub struct Orders {
    /// In the order in which they were made.
    pub commands: Vec<Command>,
    pub creations: Recycled<Creations>,
    pub removals: Recycled<Batch<()>>,
    pub snaps: Vec<ObjectId>,
    /// The events that are for frame systems alone, each by its type and its place among those.
    pub unjournaled: Vec<(TypeIndex, usize)>,
    pub edits: Vec<Edit>,
    pub requests: Vec<Request>,
    pub services: Vec<(TypeIndex, Arc<AnyValue>)>,
    /// Posts that were refused: the name of each one's type, and a message.
    pub refusals: Vec<(&'static str, String)>,
}

impl Orders {
    /// Whether any of them makes, changes or removes an object.
    pub fn touch_objects(&self) -> bool {
        !self.commands.is_empty() || self.removals.sealed.is_some() || !self.snaps.is_empty()
    }

    /// Adds an object, without the values, name and links that its template gives it.
    #[inline]
    pub fn create(&mut self, id: ObjectId, template: Option<&Arc<Template>>, arguments: &[u8]) -> Ordinal {
        let ordinal = self.creations.open.push(id, arguments);
        self.continue_run(template, ordinal..ordinal + 1);
        ordinal
    }

    /// Notes that the creations of `ordinals`, which are the latest, are from `template`.
    #[inline]
    pub fn continue_run(&mut self, template: Option<&Arc<Template>>, ordinals: std::ops::Range<Ordinal>) {
        match self.commands.last_mut() {
            Some(Command::Create(last, run)) if last.as_ref().map(Arc::as_ptr) == template.map(Arc::as_ptr) => {
                run.end = ordinals.end
            }
            _ if ordinals.is_empty() => {}
            _ => self.commands.push(Command::Create(template.cloned(), ordinals)),
        }
    }

    /// Forgets what makes, changes or removes objects.
    pub fn clear_objects(&mut self) {
        self.commands.clear();
        self.creations.release();
        self.removals.release();
        self.snaps.clear();
    }

    fn absorb(&mut self, share: &mut Orders) {
        let first = self.creations.open.ids.len() as Ordinal;
        self.creations.open.absorb(&mut share.creations.open);
        for command in share.commands.drain(..) {
            match command {
                Command::Create(template, run) => {
                    self.continue_run(template.as_ref(), first + run.start..first + run.end)
                }
                other => self.commands.push(other),
            }
        }
        batch::append(&mut self.removals.open.items, &mut share.removals.open.items);
        self.snaps.append(&mut share.snaps);
        self.unjournaled.append(&mut share.unjournaled);
        self.edits.append(&mut share.edits);
        self.requests.append(&mut share.requests);
        self.services.append(&mut share.services);
        self.refusals.append(&mut share.refusals);
    }
}

/// Each system has one, and so has each share of a loop. The shares' are emptied into the system's in
/// their order, so the result does not depend on which thread ran which.
#[derive(Default)]
pub struct Outbox {
    pub source: SystemIndex,
    /// Whether anything may be in it. An untouched outbox costs distribution nothing.
    pub touched: bool,
    pub posts: ByType<dyn AnyPosts>,
    pub events: ByType<dyn AnySent>,
    pub orders: Option<Box<Orders>>,
}

impl Outbox {
    pub fn new(source: SystemIndex) -> Self {
        Self { source, ..Self::default() }
    }

    #[inline(always)]
    pub fn posts_of<T: Value>(&mut self, index: TypeIndex) -> &mut Posts<T> {
        self.touched = true;
        self.posts.typed_or(index, Posts::<T>::boxed)
    }

    /// `None` if the type is no value type.
    #[inline]
    pub fn posts_at(&mut self, index: TypeIndex, types: &Types) -> Option<&mut dyn AnyPosts> {
        self.touched = true;
        let Kind::Value(kind) = &types[index].kind else { return None };
        Some(self.posts.get_or(index, kind.new_posts))
    }

    #[inline(always)]
    pub fn orders(&mut self) -> &mut Orders {
        self.touched = true;
        self.orders.get_or_insert_default()
    }

    pub fn commands(&self) -> &[Command] {
        self.orders.as_ref().map_or(&[], |orders| &orders.commands)
    }

    pub fn edits(&self) -> &[Edit] {
        self.orders.as_ref().map_or(&[], |orders| &orders.edits)
    }

    /// The services that it publishes, in order.
    pub fn services(&self) -> &[(TypeIndex, Arc<AnyValue>)] {
        self.orders.as_ref().map_or(&[], |orders| &orders.services)
    }

    /// The slots of the objects that it creates, once those have been given out.
    pub fn created(&self) -> &[Slot] {
        self.orders.as_ref().and_then(|orders| orders.creations.sealed.as_deref()).map_or(&[], |created| &created.slots)
    }

    pub fn removals(&self) -> Option<&Arc<Batch<()>>> {
        self.orders.as_ref()?.removals.sealed.as_ref()
    }

    /// Each event type of which it has some.
    pub fn sent(&self) -> impl Iterator<Item = (TypeIndex, &dyn AnySent)> {
        self.events.iter().filter(|(_, sent)| sent.len() > 0)
    }

    /// Creates an object from a template that has no arguments.
    #[inline]
    pub fn create(&mut self, id: ObjectId, template: Option<&Arc<Template>>, types: &Types) -> Ordinal {
        let ordinal = self.orders().create(id, template, &[]);
        if let Some(template) = template {
            self.furnish(ordinal, template, types);
        }
        ordinal
    }

    /// Gives a new object the name and the values of its template.
    #[inline]
    pub fn furnish(&mut self, ordinal: Ordinal, template: &Template, types: &Types) {
        if let Some(name) = &template.name {
            self.orders().creations.open.names.push((ordinal, name.clone()));
        }
        for (index, value) in &template.values {
            if let Some(posts) = self.posts_at(*index, types) {
                posts.push_initial(ordinal, &**value);
            }
        }
    }

    /// Takes over all that a share of a loop has queued.
    pub fn absorb(&mut self, share: &mut Outbox, types: &Types) {
        if !std::mem::take(&mut share.touched) {
            return;
        }
        self.touched = true;
        let first_ordinal = self.orders.as_ref().map_or(0, |orders| orders.creations.open.ids.len() as Ordinal);
        for (index, posts) in share.posts.iter_mut() {
            if let Some(all) = self.posts_at(index, types) {
                all.absorb(posts, first_ordinal);
            }
        }
        for (index, sent) in share.events.iter_mut() {
            if let Kind::Event(kind) = types[index].kind {
                let all = self.events.get_or(index, kind.new_sent);
                let unjournaled = share.orders.iter_mut().flat_map(|orders| &mut orders.unjournaled);
                unjournaled.filter(|(of, _)| *of == index).for_each(|(_, at)| *at += all.len());
                all.absorb(sent);
            }
        }
        if let Some(orders) = &mut share.orders {
            self.orders().absorb(orders);
        }
    }

    /// Ends a task. Whom its events and removals are for is looked up now, beside the other tasks.
    pub fn seal(&mut self, directory: &Directory, tasks: &TaskManager) {
        self.posts.iter_mut().for_each(|(_, posts)| posts.flush(directory));
        self.events.iter_mut().for_each(|(_, sent)| sent.seal(directory, tasks));
        if let Some(orders) = self.orders.as_mut().filter(|orders| !orders.removals.open.items.is_empty()) {
            orders.removals.seal().resolve(directory, tasks);
        }
    }

    /// A copy of what a task that has yet to land has queued, and about what that takes. It is not sealed.
    pub fn duplicate(&self, tasks: &TaskManager) -> (Self, usize) {
        let (mut copy, mut bytes) = (Self { touched: self.touched, ..Self::new(self.source) }, 0);
        for (index, posts) in self.posts.iter().filter(|(_, posts)| posts.work() > 0) {
            let (posts, size) = posts.duplicate(tasks);
            (*copy.posts.entry(index), bytes) = (Erased::new(posts), bytes + size);
        }
        for (index, sent) in self.sent() {
            let (sent, size) = sent.duplicate();
            (*copy.events.entry(index), bytes) = (Erased::new(sent), bytes + size);
        }
        if let Some(own) = &self.orders {
            let orders = copy.orders.insert(Box::new(Orders {
                commands: own.commands.clone(),
                snaps: own.snaps.clone(),
                unjournaled: own.unjournaled.clone(),
                edits: own.edits.clone(),
                requests: own.requests.clone(),
                services: own.services.clone(),
                refusals: own.refusals.clone(),
                ..Orders::default()
            }));
            orders.creations.open = own.creations.open.clone();
            orders.removals.open.items.clone_from(&own.removals.sealed.as_deref().unwrap_or(&own.removals.open).items);
            bytes += size_of_val(&own.commands[..]) + size_of_val(&own.creations.open.ids[..]);
        }
        (copy, bytes)
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.touched) {
            self.posts.iter_mut().for_each(|(_, posts)| posts.clear(None));
            // It stays touched while observers hold events that own something, so that those get dropped.
            self.touched = self.events.iter_mut().fold(false, |any, (_, sent)| sent.release() | any);
            if let Some(orders) = &mut self.orders {
                orders.clear_objects();
                orders.unjournaled.clear();
                orders.edits.clear();
                orders.requests.clear();
                orders.services.clear();
                orders.refusals.clear();
            }
        }
    }
}
