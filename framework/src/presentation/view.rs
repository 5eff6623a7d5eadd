//! The state that only frame systems read: view values, what blending starts from, and their own services.

use std::sync::Arc;

use super::origins::Origins;
use crate::scheduler::Surroundings;
use crate::services::ServiceManager;
use crate::simulation::Simulation;
use crate::state::slots::SlotSet;
use crate::state::{Access, ChangeRecord, Columns, Observer, Outbox, Phase, Stale, StateManager, UniversalScene};
use crate::system::{Catalog, Frame, World};
use crate::tasks::TaskManager;

pub(crate) struct ViewState {
    pub values: StateManager,
    /// Those that frame systems publish.
    pub services: ServiceManager,
    /// One for each frame system, while there is a mark to go back to.
    pub origins: Vec<Origins>,
    /// For types that someone interpolates: what the last clock replaced, unless it was a jump.
    pub(super) previous: Columns,
    /// For the same types: what this frame shows of objects that a rollback has lately corrected.
    pub(super) smoothed: Columns,
    jumps: SlotSet,
}

impl ViewState {
    /// `accesses` are those of all the scene's systems, and last the host's.
    pub fn new(catalog: &Catalog, accesses: Vec<Arc<Access>>) -> Self {
        let values = StateManager::new(true, catalog.types.clone(), accesses.clone(), catalog.warnings.clone());
        let mut view = Self {
            values,
            services: ServiceManager::new(),
            origins: Vec::new(),
            previous: Columns::new(),
            smoothed: Columns::new(),
            jumps: SlotSet::new(),
        };
        view.provide_for(catalog, accesses);
        view
    }

    /// Makes room for what the systems now declare.
    pub fn provide_for(&mut self, catalog: &Catalog, accesses: Vec<Arc<Access>>) {
        for (index, _, kind) in catalog.types.values() {
            if accesses.iter().any(|access| access.at(index).is_some_and(|used| used.blends)) {
                self.previous.get_or(index, kind.new_column);
            }
        }
        self.values.provide_for(catalog.types.clone(), accesses);
    }

    /// What a frame system reads.
    pub fn surroundings<'a>(&'a self, simulation: &'a Simulation, frame: &'a Frame) -> Surroundings<'a> {
        let around = simulation.surroundings();
        let world = World {
            view_values: &self.values.columns,
            previous: &self.previous,
            smoothed: &self.smoothed,
            frame_services: &self.services,
            ..around.world
        };
        Surroundings { world, frame: Some(frame), ..around }
    }

    /// Each clock starts with nothing to blend from.
    #[inline]
    pub fn end_blending(&mut self, tasks: &TaskManager) {
        self.previous.iter_mut().for_each(|(_, previous)| previous.drop_all(None, tasks));
    }

    /// Called before a step back that is to be blended as a clock is, with where it may change the state.
    pub fn blend_from(&mut self, simulation: &Simulation, differing: &Stale, tasks: &TaskManager) {
        for (index, previous) in self.previous.iter_mut() {
            if let Some(now) = simulation.state.columns.get(index).or(self.values.columns.get(index)) {
                previous.copy_from(now, differing.values.get(index), tasks);
                previous.drop_all(Some(&differing.objects), tasks);
            }
        }
    }

    /// Takes its part of one of the simulation's distributions, and tells the frame systems.
    pub(super) fn follow<'o>(
        &mut self,
        record: &mut ChangeRecord<'_>,
        observers: impl Iterator<Item = &'o mut Observer>,
    ) {
        self.origins.iter_mut().for_each(|origins| origins.follow(record.scene.notices(origins.system)));
        self.values.keep_replaced_by(record);
        record.commit_to(&mut self.values.columns);
        record.tell(observers, Some(&self.values.columns));
        self.values.remove(record.removed(), record.tasks);
        if self.previous.iter().next().is_none() {
            return;
        }
        match record.phase {
            Phase::Clock => record.move_replaced(&mut self.previous),
            _ => forget_previous(&mut self.previous, record),
        }
        let snaps = record.landing.iter().filter_map(|outbox| outbox.orders.as_ref()).flat_map(|orders| &orders.snaps);
        self.jumps.extend(snaps.filter_map(|&id| record.scene.directory.slot(id)));
        self.jumps.add_all(record.created());
        self.jumps.add_all(record.removed());
        if !self.jumps.is_empty() {
            self.previous.iter_mut().for_each(|(_, previous)| previous.drop_all(Some(&self.jumps), record.tasks));
            self.jumps.clear();
        }
    }

    /// Commits frame systems' view values and services.
    pub(super) fn commit(
        &mut self,
        scene: &UniversalScene,
        landing: &mut [Outbox],
        tasks: &TaskManager,
        read: impl FnOnce(&ChangeRecord<'_>),
    ) {
        self.values.commit(scene, landing, Phase::Frame, tasks, |record| {
            forget_previous(&mut self.previous, record);
            read(record);
        });
        landing.iter().for_each(|outbox| self.services.commit(outbox));
    }
}

/// A change from outside the clock is a jump.
fn forget_previous(previous: &mut Columns, record: &ChangeRecord<'_>) {
    for (index, previous) in previous.iter_mut() {
        record.values_of(index).for_each(|change| previous.drop_all(Some(&change.slots), record.tasks));
    }
}
