//! The private copy of a system that runs across a distribution.

use super::observer::Stale;
use super::slots::SlotSet;
use super::{Kind, Observer, Outbox, Store, Types};
use crate::tasks::TaskManager;

pub struct Replica {
    pub store: Store,
    pages: Vec<u32>,
}

impl Replica {
    /// Brings `replica` up to date, at the cost of what changed since last time. With none, it
    /// makes one, of the types that the observer reads.
    pub fn refresh<'a>(
        replica: &'a mut Option<Replica>,
        observer: &mut Observer,
        source: &Store,
        types: &Types,
        tasks: &TaskManager,
    ) -> &'a mut Replica {
        let is_new = replica.is_none();
        let this = replica.get_or_insert_with(|| Replica {
            store: Store::new(source.directory.clone(), types.len()),
            pages: Vec::new(),
        });
        let stale = observer.stale.get_or_insert_default();
        if !is_new {
            this.store.directory.copy_from(&source.directory, &stale.objects);
        }
        for used in observer.access.uses.iter().filter(|used| used.reads) {
            let index = used.index;
            this.store.services[index].clone_from(&source.services[index]);
            let (Kind::Value(kind), Some(from)) = (types[index].kind, source.columns.get(index)) else { continue };
            let slots = stale.values.get_or(index, Box::default);
            slots.add_all(if is_new { from.slots() } else { &stale.objects });
            this.store.columns.get_or(index, kind.new_column).copy_from(from, slots, tasks, &mut this.pages);
            slots.clear();
            if let Some(from) = source.previous.get(index).filter(|_| used.blends) {
                let previous = this.store.previous.get_or(index, kind.new_column);
                previous.clear();
                previous.copy_from(from, from.slots(), tasks, &mut this.pages);
            }
        }
        stale.objects.clear();
        this
    }

    /// Writes a predecessor's posts into the copy. They may yet lose, so they are stale at once.
    pub fn lay_over(&mut self, outbox: &Outbox, observer: &mut Observer) {
        for (index, posts) in outbox.posts.iter() {
            if let Some(column) = self.store.columns.get_mut(index) {
                posts.lay_over(column);
                observer.stale.get_or_insert_default().mark(index, posts.slots());
            }
        }
        for (index, service) in &outbox.orders.services {
            self.store.services[*index] = Some(service.clone());
        }
    }
}

impl Stale {
    /// Does nothing for a type that the copy does not hold.
    pub fn mark(&mut self, index: super::TypeIndex, slots: &SlotSet) {
        if let Some(stale) = self.values.get_mut(index) {
            stale.add_all(slots);
        }
    }
}
