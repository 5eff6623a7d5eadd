//! How a simulation gets to its first clock: from the scene's objects, or from a save.

use std::collections::HashMap;

use super::{Listener, Simulation};
use crate::error::{Faults, Result};
use crate::scheduler::SavedRunningSystem;
use crate::services::Providers;
use crate::state::{Outbox, Phase};
use crate::system::Step;
use crate::tasks::TaskManager;

impl Simulation {
    /// Creates the scene's objects, and has each system take them in, one system at a time along the
    /// edges, so that each sees what those before it made of them.
    pub fn init(&mut self, objects: Outbox, tasks: &TaskManager, listener: &mut dyn Listener) -> Result<()> {
        /// Objects made in one round are taken in by the next. Any left after these wait for clock 0.
        const ROUNDS: usize = 8;
        self.distribute(&mut [objects], Phase::Intake, tasks, listener)?;
        let order = self.scheduler.in_edge_order();
        for round in 0..ROUNDS {
            for &place in &order {
                if round == 0 {
                    self.run_and_land(place, Step::Init, tasks, listener)?;
                } else if !self.scheduler.systems[place].observer.inbox.notices.is_empty() {
                    self.run_and_land(place, Step::Settle, tasks, listener)?;
                }
            }
        }
        // An empty distribution, so that frames have nothing to blend from.
        self.land(tasks, listener)
    }

    /// Has the systems take in the scene's objects, to find what they refuse. If it `is_thorough`, those that
    /// have asked for it run their `init` too.
    pub fn vet(
        &mut self,
        objects: Outbox,
        is_thorough: bool,
        tasks: &TaskManager,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        self.distribute(&mut [objects], Phase::Intake, tasks, listener)?;
        let (mut faults, (scheduler, around)) = (Faults::default(), self.split());
        for place in scheduler.in_edge_order() {
            let system = &mut scheduler.systems[place];
            let step = if is_thorough && system.declared.inits_in_check { Step::Init } else { Step::Settle };
            system.run_alone(step, &around, tasks);
            faults.check(system.check());
        }
        faults.finish()
    }

    /// Takes the place of `init`, once the shared state has been restored.
    pub fn restore_systems(
        &mut self,
        saved: &[SavedRunningSystem],
        providers: &Providers,
        tasks: &TaskManager,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let saved: HashMap<&str, _> = saved.iter().map(|saved| (&*saved.name, saved)).collect();
        for place in self.scheduler.in_edge_order() {
            let name = self.scheduler.systems[place].entry.name;
            let Some(saved) = saved.get(name) else {
                self.catalog.warn_of_unsaved(name);
                self.run_and_land(place, Step::Init, tasks, listener)?;
                continue;
            };
            if saved.system.is_none() {
                self.scheduler.systems[place].switch_off();
                self.scene.switch_off(self.scheduler.systems[place].index());
                continue;
            }
            // Until a task in flight lands, callers have the snapshots of the state from before it.
            for (round, state) in saved.states().enumerate() {
                let (scheduler, around) = self.split();
                scheduler.systems[place].restore_state(saved, state, &around, tasks)?;
                self.check(place)?;
                // The state is whole already. Of what the hooks have posted, only services count.
                if round == 0 {
                    self.services.restore(&self.scheduler.systems[place].outbox, providers, &self.catalog);
                }
            }
            self.scheduler.systems[place].restore_progress(saved, &self.catalog, &self.scene.directory, tasks)?;
        }
        Ok(())
    }

    fn run_and_land(
        &mut self,
        place: usize,
        step: Step<'_>,
        tasks: &TaskManager,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let (scheduler, around) = self.split();
        scheduler.systems[place].run_alone(step, &around, tasks);
        self.check(place)?;
        self.scheduler.systems[place].hand_in(&mut self.landing);
        self.land(tasks, listener)
    }

    fn check(&mut self, place: usize) -> Result<()> {
        let system = &mut self.scheduler.systems[place];
        if !system.check()? {
            self.scene.switch_off(system.index());
            self.services.withdraw(system.index());
        }
        Ok(())
    }
}
