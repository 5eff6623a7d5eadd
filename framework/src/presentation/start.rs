//! How frame systems start: with their scene, or again in one that has run, after a load or a reload.
//!
//! A system that starts again draws the ids that it drew the first time, so it finds the objects that it
//! made then. The simulation has had all that it posted then, and must not get it twice.

use super::Presentation;
use crate::error::{Faults, Result};
use crate::scheduler::SavedRunningSystem;
use crate::simulation::Simulation;
use crate::state::SystemIndex;
use crate::system::{Frame, Step, Timing};
use crate::tasks::TaskManager;
use crate::{IdMap, ObjectId};

/// What is known of a frame system's earlier start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Again<'a> {
    /// What its `init` has created before. Some may have been removed since, and stay so.
    pub created: &'a [ObjectId],
    /// Whether it only repeats itself, so that nothing counts but objects that its `init` has never made.
    pub is_repeating: bool,
}

impl Presentation {
    pub(super) fn frame_systems(&self) -> Vec<SystemIndex> {
        (0..self.catalog.systems.len()).filter(|&index| self.catalog.systems[index].0.timing != Timing::Clock).collect()
    }

    /// Has each frame system take in its objects.
    pub fn init(&mut self, simulation: &Simulation, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        for index in self.frame_systems() {
            let system = self.systems.get_mut(index);
            system.run_alone(Step::Init, &self.view.surroundings(simulation, frame), tasks);
            system.check()?;
            self.land_alone(index, simulation, tasks)?;
        }
        Ok(())
    }

    /// Takes the place of `init` in a check, for the frame systems that have asked to be part of one.
    pub fn vet(&mut self, simulation: &Simulation, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        let mut faults = Faults::default();
        for index in self.frame_systems() {
            let system = self.systems.get_mut(index);
            if system.declared.inits_in_check {
                system.run_alone(Step::Init, &self.view.surroundings(simulation, frame), tasks);
                faults.check(system.take_error().map_or(Ok(()), Err));
            }
        }
        faults.finish()
    }

    /// Takes the place of `init`, once the shared state and the waiting posts have been restored.
    pub fn restore_systems(
        &mut self,
        saved: &[SavedRunningSystem],
        simulation: &Simulation,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        let catalog = self.catalog.clone();
        for index in self.frame_systems() {
            let (system, around) = (self.systems.get_mut(index), self.view.surroundings(simulation, frame));
            let own = saved.iter().find(|saved| saved.name == system.entry.name);
            let Some((own, state)) = own.and_then(|own| Some((own, own.states().last()?))) else {
                catalog.warn_of_unsaved(system.entry.name);
                system.run_alone(Step::Init, &around, tasks);
                system.check()?;
                // One that had failed gets another try, but the simulation has had its first.
                let runner = system.runner.as_ref().filter(|_| own.is_some());
                let created = runner.map(|runner| runner.system.instance.init().created.clone()).unwrap_or_default();
                self.land_again(index, Again { created: &created, is_repeating: own.is_some() }, simulation, tasks)?;
                continue;
            };
            system.restore_state(own, state, &around, tasks)?;
            system.check()?;
            let again = Again { created: &state.0.init.created, is_repeating: !system.declared.keeps_state };
            self.land_again(index, again, simulation, tasks)?;
            self.systems.get_mut(index).restore_progress(own, &catalog, &simulation.scene.directory, tasks)?;
        }
        Ok(())
    }

    /// Lands what a frame system has posted as it started again.
    pub fn land_again(
        &mut self,
        index: SystemIndex,
        again: Again<'_>,
        simulation: &Simulation,
        tasks: &TaskManager,
    ) -> Result<()> {
        let (waited, requested) = (self.waiting.len(), self.requests.len());
        self.land_alone(index, simulation, tasks)?;
        if again.is_repeating {
            self.requests.extract_if(requested.., |request| request.is_saved()).for_each(drop);
        }
        let Some(mut input) = self.waiting.drain(waited..).next() else { return Ok(()) };

        let earlier =
            self.waiting.iter().flat_map(|input| input.changes.created()).chain(again.created.iter().copied());
        let earlier: IdMap<()> = earlier.map(|id| (id, ())).collect();
        let is_new = |id| !earlier.contains_key(&id) && simulation.scene.directory.slot(id).is_none();
        input.changes.retain_creations(is_new);
        if again.is_repeating {
            let runner = self.systems.get_mut(index).runner.as_ref();
            let in_init = runner.into_iter().flat_map(|runner| &runner.system.instance.init().created);
            input.changes.retain_about(&in_init.filter(|&&id| is_new(id)).map(|&id| (id, ())).collect())?;
        }
        // It follows the system's own posts, and does not overwrite those that others made after them.
        let at = self.waiting.iter().rposition(|waiting| waiting.source == input.source).map_or(0, |at| at + 1);
        if !input.changes.is_empty() {
            self.waiting.insert(at, input);
        }
        Ok(())
    }
}
