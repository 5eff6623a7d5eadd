//! A family is removed in one distribution: each removal takes the object's [`Children`] along.

use std::any::TypeId;
use std::sync::Arc;

use super::posts::Posts;
use super::storage::Column;
use super::{Children, Command, Directory, Outbox, StateManager};
use crate::tasks::TaskManager;
use crate::{IdMap, ObjectId};

impl StateManager {
    pub fn children(&self) -> Option<&Column<Children>> {
        self.columns.typed(self.types.index_of(TypeId::of::<Children>())?)
    }

    /// Adds the descendants of what each outbox removes to its removals.
    pub(super) fn remove_descendants(&self, landing: &mut [Outbox], directory: &Directory, tasks: &TaskManager) {
        if landing.iter().all(|outbox| outbox.removals().is_none()) {
            return;
        }
        let (Some(index), Some(committed)) = (self.types.index_of(TypeId::of::<Children>()), self.children()) else {
            return;
        };
        let mut newborn = IdMap::<&Children>::default();
        for orders in landing.iter().filter_map(|outbox| outbox.orders.as_ref()) {
            for command in &orders.commands {
                if let Command::Create(Some(template), run) = command
                    && let Some((_, children)) = template.values.iter().find(|(of, _)| *of == index)
                    && let Some(children) = children.downcast_ref()
                {
                    newborn.extend(run.clone().map(|at| (orders.creations.open.ids[at as usize], children)));
                }
            }
        }
        if newborn.is_empty() && committed.slots().is_empty() {
            return;
        }
        // A child that leaves its family in this very clock is spared.
        let posts: Vec<_> = landing.iter().filter_map(|outbox| outbox.posts.typed::<Posts<Children>>(index)).collect();
        let children_of = |id: ObjectId| match directory.slot(id) {
            Some(slot) if let Some(posted) = posts.iter().rev().find_map(|posts| posts.values.get(slot)) => {
                Some(posted)
            }
            Some(slot) => committed.get(slot).filter(|_| posts.iter().all(|posts| !posts.cleared.contains(slot))),
            None => newborn.get(&id).copied(),
        };
        let mut seen = IdMap::<()>::default();
        let mut descendants_in = |outbox: &Outbox| {
            let mut found = Vec::new();
            let mut add_children = |id, found: &mut Vec<ObjectId>| {
                let children = children_of(id).into_iter().flat_map(|children| children.0.values());
                found.extend(children.filter(|&&child| seen.insert(child, ()).is_none()));
            };
            outbox.removals().iter().flat_map(|batch| &batch.items).for_each(|&(id, ())| add_children(id, &mut found));
            let mut next = 0;
            while let Some(&id) = found.get(next) {
                add_children(id, &mut found);
                next += 1;
            }
            found
        };
        let descendants: Vec<_> = landing.iter().map(&mut descendants_in).collect();
        for (outbox, descendants) in landing.iter_mut().zip(descendants).filter(|(_, found)| !found.is_empty()) {
            let batch = outbox.orders().removals.sealed.as_mut().and_then(Arc::get_mut);
            let batch = batch.expect("nobody reads removals before they land");
            batch.items.extend(descendants.into_iter().map(|id| (id, ())));
            batch.resolve(directory, tasks);
        }
    }
}
