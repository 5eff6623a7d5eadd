//! The state manager: the committed values, and distribution, which is the only code that writes them.
//!
//! Distribution works a block of slots at a time. Types, blocks and observers go to threads of their own
//! as soon as there is enough to do.

use std::sync::Arc;

use super::controller::{ChangeController, Tie};
use super::hash::Hashes;
use super::slots::SlotSet;
use super::universal_scene::ObjectChanges;
use super::{
    Access, ChangeRecord, Columns, Command, Directory, Kind, Outbox, Phase, SCENE_SLOT, TypeIndex, Types,
    UniversalScene, spread,
};
use crate::error::Result;
use crate::random;
use crate::root::Root;
use crate::tasks::TaskManager;
use crate::warnings::Warnings;

/// A simulation has one for the simulated values, and its presentation one for the view values.
pub struct StateManager {
    pub types: Arc<Types>,
    /// Only of the types that it holds.
    pub columns: Columns,
    /// By type.
    pub(super) controllers: Vec<ChangeController>,
    /// By system.
    accesses: Vec<Arc<Access>>,
    names: Vec<&'static str>,
    holds_view_values: bool,
    /// Kept from the first time that anyone asks.
    pub(super) hashes: Option<Hashes>,
    pub hash_root: Root,
    pub(super) warnings: Warnings,
    /// Whether its columns have tracks.
    pub(super) is_tracked: bool,
}

impl StateManager {
    pub fn new(holds_view_values: bool, types: Arc<Types>, accesses: Vec<Arc<Access>>, warnings: Warnings) -> Self {
        let mut manager = Self {
            types: types.clone(),
            columns: Columns::new(),
            controllers: Vec::new(),
            accesses: Vec::new(),
            names: Vec::new(),
            holds_view_values,
            hashes: None,
            hash_root: Root::default(),
            warnings,
            is_tracked: false,
        };
        manager.provide_for(types, accesses);
        manager
    }

    /// Makes room for what the systems now declare. `types` starts with the types so far.
    pub fn provide_for(&mut self, types: Arc<Types>, accesses: Vec<Arc<Access>>) {
        self.controllers.resize_with(types.len(), ChangeController::default);
        for (index, _, kind) in types.values() {
            if kind.view == self.holds_view_values {
                self.columns.get_or(index, kind.new_column);
            }
            let is_blended = accesses.iter().any(|access| access.at(index).is_some_and(|used| used.blends));
            self.controllers[index].keeps_replaced = is_blended;
        }
        self.names = accesses.iter().map(|access| access.name).collect();
        (self.types, self.accesses, self.hashes) = (types, accesses, None);
        self.set_tracked(self.is_tracked);
    }

    /// Commits outboxes, which are in the order of their systems' names, and has `read` take the record
    /// of what that changed. Services, edits and requests stay in them.
    pub fn distribute(
        &mut self,
        scene: &mut UniversalScene,
        landing: &mut [Outbox],
        phase: Phase,
        tasks: &TaskManager,
        read: impl FnOnce(&mut ChangeRecord<'_>),
    ) -> Result<()> {
        self.remove_descendants(landing, &scene.directory, tasks);
        scene.admit(landing, &self.names, tasks)?;
        self.commit(scene, landing, phase, tasks, read);
        scene.finish(tasks);
        Ok(())
    }

    /// As [`distribute`](Self::distribute), for outboxes that leave the set of objects as it is.
    pub fn commit(
        &mut self,
        scene: &UniversalScene,
        landing: &mut [Outbox],
        phase: Phase,
        tasks: &TaskManager,
        read: impl FnOnce(&mut ChangeRecord<'_>),
    ) {
        let (directory, ObjectChanges { created, removed, .. }) = (&scene.directory, &scene.changes);
        // A task looked its addressees up before the creations, and a late one some clocks ago.
        landing.iter().flat_map(Outbox::sent).for_each(|(_, sent)| sent.refresh(directory, tasks));

        // Each type settles its conflicts and commits, on its own.
        let work = self.enqueue(landing, directory, created);
        if work > 0 {
            let (landing, columns) = (&*landing, self.columns.entries(self.controllers.len()));
            let busy = self.controllers.iter_mut().zip(columns).filter(|(controller, _)| controller.is_busy());
            spread(tasks, work, busy, |(controller, column)| {
                controller.settle(landing, directory, created, tasks);
                if let Some(column) = column.get_mut() {
                    // What frame systems post is not wound back.
                    if phase != Phase::Frame {
                        controller.keep(column, created);
                    }
                    controller.commit(column, landing, tasks);
                }
            });
            (0..self.controllers.len()).for_each(|index| self.warn_of_ties(index, directory));
        }
        for Outbox { source, orders, .. } in &mut *landing {
            for (value, refusal) in orders.iter_mut().flat_map(|orders| orders.refusals.drain(..)) {
                self.warnings.warn_of(&format!("{}.{value}", self.names[*source]), refusal);
            }
        }

        // Readers see the new values, while the removed objects are still there.
        let mut record = ChangeRecord {
            phase,
            scene,
            landing,
            columns: &self.columns,
            controllers: &mut self.controllers,
            work,
            tasks,
        };
        if let Some(hashes) = &mut self.hashes {
            hashes.read(&record);
        }
        read(&mut record);

        // The record has been read: the posts' memory goes back, and the removed objects' values go.
        if work > 0 {
            for (index, controller) in
                self.controllers.iter_mut().enumerate().filter(|(_, controller)| controller.is_busy())
            {
                controller.clear(tasks);
                controller.give_back(index, landing);
            }
        }
        self.remove(removed, tasks);
    }

    /// Drops the values of objects that have been removed.
    pub fn remove(&mut self, removed: &SlotSet, tasks: &TaskManager) {
        if !removed.is_empty() {
            self.keep_removed(removed);
            spread(tasks, removed.page_count(), self.columns.iter_mut(), |(_, column)| {
                column.drop_all(Some(removed), tasks)
            });
        }
    }

    /// Hands all posts to their controllers. Returns a measure of how many there are.
    fn enqueue(&mut self, landing: &mut [Outbox], directory: &Directory, created: &SlotSet) -> usize {
        // New slots rise in the order of the commands, so this tells which objects are yet to be created.
        let (mut total, mut newest) = (0, SCENE_SLOT);
        for (at, outbox) in landing.iter_mut().enumerate() {
            let (source, priority) = (outbox.source, self.accesses[outbox.source].priority);
            for (posts, controller) in outbox.posts.entries(0).iter_mut().zip(&mut self.controllers) {
                if let work @ 1.. = posts.get().map_or(0, |posts| posts.work()) {
                    controller.enqueue(at, source, priority, posts);
                    total += work;
                }
            }
            for command in outbox.commands() {
                if let Command::Create(_, run) = command {
                    newest = outbox.created()[run.end as usize - 1];
                }
                let Command::Extend(id, template) = command else { continue };
                for ((index, value), slot) in template.values.iter().zip(directory.slot(*id).into_iter().cycle()) {
                    if let Kind::Value(kind) = &self.types[*index].kind {
                        self.controllers[*index].give(slot, &**value, kind, slot > newest && created.contains(slot));
                        total += 1;
                    }
                }
            }
        }
        total
    }

    fn warn_of_ties(&mut self, index: TypeIndex, directory: &Directory) {
        for &Tie { winner, loser, slot } in self.controllers[index].take_new_ties() {
            let (winner, loser) = (self.names[winner], self.names[loser]);
            let (value, object) = (self.types[index].name, directory.describe(directory.id(slot)));
            self.warnings.warn(format!(
                "systems `{loser}` and `{winner}` both post `{value}` on {object} with the same priority; \
                 `{winner}` wins by its name. Give one of them a higher `priority`"
            ));
        }
    }

    /// Calls `visit` with the name and hash of the set of objects and of each value type that it holds.
    pub fn each_hash(&mut self, directory: &Directory, tasks: &TaskManager, visit: impl FnMut(&'static str, u64)) {
        let hashes = self.hashes.get_or_insert_with(|| Hashes::new(directory, &self.columns, self.hash_root.clone()));
        hashes.each(directory, &self.columns, &self.types, tasks, visit);
    }

    /// Types that no object has are left out, so it does not matter which systems declared them.
    pub fn hash(&mut self, directory: &Directory, tasks: &TaskManager) -> u64 {
        let mut sum = 0_u64;
        self.each_hash(directory, tasks, |name, hash| {
            if hash != 0 {
                sum = sum.wrapping_add(random::derive(random::key_of(name), hash));
            }
        });
        sum
    }

    /// Panics unless only live objects have values, and no controller is left busy.
    pub fn validate(&self, directory: &Directory) {
        assert!(!self.controllers.iter().any(ChangeController::is_busy), "a controller was left busy");
        for (index, column) in self.columns.iter() {
            column.slots().validate();
            let is_live = column.slots().words().all(|(page, word)| word & !directory.live().word(page) == 0);
            assert!(is_live, "a free slot has a `{}`", self.types[index].name);
        }
    }
}
