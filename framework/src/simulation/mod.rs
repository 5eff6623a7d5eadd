//! One running scene as one value.
//!
//! A simulation's next state follows from its present one and from an [`Entry`] of the journal. It knows
//! nothing of frames, files or history. Whoever wants to follow it is a [`Listener`].

mod kept;
mod start;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use kept::{Dials, KeptSystems};

use crate::data::Data;
use crate::environment::EnvironmentManager;
use crate::error::Result;
use crate::profile;
use crate::request::Mode;
use crate::scheduler::{Elastic, Moment, Pools, Scheduler, Surroundings};
use crate::services::ServiceManager;
use crate::state::{Access, ChangeRecord, Directory, Outbox, Packed, Phase, StateManager, UniversalScene};
use crate::sync::Stopwatch;
use crate::system::{Catalog, World};
use crate::tasks::{TaskManager, metered};

/// Its name in the profile and on the critical path.
pub(crate) const DISTRIBUTION: &str = "distribution";

/// What one frame system or the host has posted for the simulation, as the journal holds it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    pub source: String,
    pub changes: Packed,
}

/// All that one clock takes from outside.
pub(crate) struct Entry<'a> {
    pub inputs: &'a [Input],
    pub elastic: Elastic<'a>,
}

/// Follows a simulation's distributions, and cannot change them.
pub(crate) trait Listener {
    /// Called before each, even if nothing lands. An error ends the clock.
    fn before(&mut self, phase: Phase, landing: &[Outbox], directory: &Directory, tasks: &TaskManager) -> Result<()>;
    fn read(&mut self, record: &mut ChangeRecord<'_>);
}

pub(crate) struct Simulation {
    pub catalog: Arc<Catalog>,
    pub scene: UniversalScene,
    pub state: StateManager,
    pub services: ServiceManager,
    pub environment: EnvironmentManager,
    /// Of the clock systems.
    pub scheduler: Scheduler,
    /// Clocks that have run.
    pub clock: u64,
    pub hz: u32,
    /// Empty between distributions, and kept for their memory.
    landing: Vec<Outbox>,
    intake: Outbox,
}

impl Simulation {
    /// `accesses` are those of all the scene's systems, and last the host's.
    pub fn new(
        catalog: Arc<Catalog>,
        accesses: Vec<Arc<Access>>,
        scheduler: Scheduler,
        variables: Data,
        hz: u32,
    ) -> Self {
        let scene = UniversalScene::new(accesses.len(), &catalog.types);
        let mut state = StateManager::new(false, catalog.types.clone(), accesses, catalog.warnings.clone());
        state.hash_root = catalog.hash_root.clone();
        Self {
            scene,
            state,
            services: ServiceManager::new(),
            environment: EnvironmentManager::new(variables),
            landing: Vec::with_capacity(scheduler.systems.len()),
            intake: Outbox::default(),
            scheduler,
            clock: 0,
            hz,
            catalog,
        }
    }

    /// Runs one clock: takes in the entry, issues tasks, awaits those that land, and distributes.
    pub fn step(&mut self, entry: Entry<'_>, mode: Mode, pools: &Pools, listener: &mut dyn Listener) -> Result<()> {
        let _zone = profile::zone("clock");
        self.scheduler.observers().try_for_each(|observer| observer.check_backlog(&self.catalog.types))?;
        for input in entry.inputs {
            self.take_in(input, &pools.frame, listener)?;
        }

        self.scheduler.plan_clock(self.clock, mode, entry.elastic);
        let (scheduler, around) = self.split();
        scheduler.run(&around, pools);
        self.scheduler.collect(&mut self.landing, |failed| {
            self.scene.switch_off(failed);
            self.services.withdraw(failed);
        })?;

        if self.landing.is_empty() {
            self.land(&pools.frame, listener)?;
        } else {
            let mut watch = Stopwatch::start();
            let (landed, shift) = metered(DISTRIBUTION, || self.land(&pools.frame, listener));
            self.scheduler.account.add(DISTRIBUTION, shift.on(watch.lap()));
            landed?;
        }
        self.clock += 1;
        Ok(())
    }

    /// What a task reads of it.
    pub fn surroundings(&self) -> Surroundings<'_> {
        let world = World::simulated(&self.scene.directory, &self.state.columns, &self.services);
        Surroundings {
            world,
            scene: &self.scene,
            moment: Moment::new(self.clock, self.hz, self.environment.variables()),
            frame: None,
        }
    }

    /// Its systems, and what they read.
    #[inline]
    pub fn split(&mut self) -> (&mut Scheduler, Surroundings<'_>) {
        let world = World::simulated(&self.scene.directory, &self.state.columns, &self.services);
        let moment = Moment::new(self.clock, self.hz, self.environment.variables());
        (&mut self.scheduler, Surroundings { world, scene: &self.scene, moment, frame: None })
    }

    /// Input is applied in its stored form, so a recording holds exactly what the live run saw.
    fn take_in(&mut self, input: &Input, tasks: &TaskManager, listener: &mut dyn Listener) -> Result<()> {
        let mut outbox = std::mem::take(&mut self.intake);
        // A replay may run without the frame system that posted.
        outbox.source = self.catalog.system(&input.source).unwrap_or(self.catalog.host());
        outbox.unpack(&input.changes, &*self.catalog, &self.scene.directory, tasks)?;
        self.distribute(std::slice::from_mut(&mut outbox), Phase::Intake, tasks, listener)?;
        outbox.clear();
        self.intake = outbox;
        Ok(())
    }

    /// Distributes the outboxes that the systems have handed in, and gives them back.
    fn land(&mut self, tasks: &TaskManager, listener: &mut dyn Listener) -> Result<()> {
        let mut landing = std::mem::take(&mut self.landing);
        let distributed = self.distribute(&mut landing, Phase::Clock, tasks, listener);
        landing.drain(..).for_each(|outbox| drop(self.scheduler.give_back(outbox)));
        self.landing = landing;
        distributed
    }

    /// The one way in which the simulation's shared state changes.
    fn distribute(
        &mut self,
        landing: &mut [Outbox],
        phase: Phase,
        tasks: &TaskManager,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        listener.before(phase, landing, &self.scene.directory, tasks)?;
        if landing.is_empty() {
            return Ok(());
        }
        let _zone = profile::zone(DISTRIBUTION);
        self.state.distribute(&mut self.scene, landing, phase, tasks, |record| {
            record.tell(self.scheduler.observers(), None);
            listener.read(record);
        })?;
        for outbox in landing {
            self.services.commit(outbox);
            self.apply_edits(outbox);
            self.environment.take_requests(outbox);
        }
        if cfg!(debug_assertions) && self.is_due_for_validation() {
            self.scene.validate();
            self.state.validate(&self.scene.directory);
        }
        Ok(())
    }

    /// Validating costs what exists, not what has changed. So a debug build does it at clocks that are
    /// ever further apart, the more so the larger the scene.
    fn is_due_for_validation(&self) -> bool {
        let objects = self.scene.directory.object_count() as u64;
        objects <= 256 && self.clock < 256 || self.clock.is_power_of_two() && self.clock >= objects / 16
    }

    /// Edits of frame systems are for whoever has those to pick up.
    fn apply_edits(&mut self, outbox: &Outbox) {
        self.scheduler.apply_edits(outbox, &self.catalog);
        for edit in outbox.edits() {
            let applied = match edit.name.split_once('.') {
                Some((system, _)) => self.catalog.resolve(system).map(drop),
                None => self.environment.set_variable(&edit.name, edit.value.clone()),
            };
            if let Err(error) = applied {
                self.catalog.warn_of_edit(outbox.source, edit, &error);
            }
        }
    }
}
