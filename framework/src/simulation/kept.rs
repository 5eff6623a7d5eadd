//! A simulation's part of a snapshot, but for the shared state, which has its undo logs.

use std::sync::Arc;

use super::Simulation;
use crate::data::Data;
use crate::error::{Faults, Result};
use crate::scheduler::KeptSystem;
use crate::services::ServiceManager;
use crate::tally::{Charge, Tally};
use crate::tasks::TaskManager;

/// What anyone can read of a simulation beside its objects, values and services.
#[derive(Clone)]
pub(crate) struct Dials {
    pub clock: u64,
    variables: Arc<Data>,
}

pub(crate) struct KeptSystems {
    systems: Vec<KeptSystem>,
    services: ServiceManager,
    _charge: Charge,
}

impl KeptSystems {
    pub fn check(&self) -> Result<()> {
        let mut faults = Faults::default();
        self.systems.iter().for_each(|system| _ = faults.check(system.check()));
        faults.finish()
    }

    /// See [`KeptSystem::is_open`].
    pub fn is_open(&self) -> bool {
        self.systems.iter().any(KeptSystem::is_open)
    }
}

impl Simulation {
    pub fn dials(&self) -> Dials {
        Dials { clock: self.clock, variables: self.environment.variables().clone() }
    }

    pub fn set_dials(&mut self, dials: &Dials) {
        self.clock = dials.clock;
        self.environment.set_variables(&dials.variables);
        self.environment.requests.clear();
    }

    pub fn keep_systems(&mut self, tally: &Tally, tasks: &TaskManager) -> Result<KeptSystems> {
        self.scheduler.systems.iter_mut().for_each(|system| system.take_back_if_done(tasks));
        let mut all: Vec<_> = self.scheduler.systems.iter_mut().map(|system| (system, None)).collect();
        for (system, kept) in all.iter_mut().filter(|(system, _)| system.on_main) {
            *kept = Some(system.keep(tally, tasks));
        }
        tasks.for_each(&mut all, |_, (system, kept)| _ = kept.get_or_insert_with(|| system.keep(tally, tasks)));
        let systems: Vec<_> = all.into_iter().filter_map(|(.., kept)| kept).collect();
        let _charge = tally.charge(systems.iter().map(KeptSystem::bytes).sum());
        let kept = KeptSystems { systems, services: self.services.clone(), _charge };
        kept.check().map(|()| kept)
    }

    /// Called once the shared state and the dials are back.
    pub fn rewind_systems(&mut self, kept: &KeptSystems, tasks: &TaskManager) -> Result<()> {
        self.services.clone_from(&kept.services);
        for (place, kept) in kept.systems.iter().enumerate() {
            let index = self.scheduler.systems[place].index();
            if self.scheduler.systems[place].is_running() != kept.is_running() {
                self.scheduler.plan_anew();
            }
            self.scene.set_active(index, kept.is_running());
            let (scheduler, around) = self.split();
            if let Some(published) = scheduler.systems[place].rewind(kept, &around, tasks)? {
                self.services.withdraw(index);
                published
                    .into_iter()
                    .for_each(|(service, snapshot)| self.services.set(service, Some((snapshot, index))));
            }
        }
        Ok(())
    }
}
