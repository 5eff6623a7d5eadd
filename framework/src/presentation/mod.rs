//! Presentation: the frame systems, the host, view values and blending.
//!
//! It follows a simulation as a [`Listener`], and never writes to it. What frame systems and the host
//! post for the simulation waits here for the journal.

mod absence;
mod host;
mod kept;
mod origins;
mod prediction;
mod probes;
mod start;
mod stock;
mod view;

use std::sync::Arc;

pub(crate) use host::HostSeat;
pub(crate) use kept::KeptFrameSystems;
pub(crate) use prediction::Heard;
pub(crate) use probes::Probes;
pub(crate) use start::Again;
pub(crate) use view::ViewState;

use absence::Absence;
use prediction::Prediction;

use crate::error::Result;
use crate::profile;
use crate::request::{Edit, Request, RequestOutcome};
use crate::scheduler::{Detached, Edge, Pools, RunningSystem, Scheduler};
use crate::simulation::{DISTRIBUTION, Input, Listener, Simulation};
use crate::state::{ChangeRecord, Directory, Kind, Observer, Outbox, Phase, SystemIndex};
use crate::system::{Catalog, Context, Frame, Host, Task, Timing};
use crate::tasks::TaskManager;

/// All that runs once a frame.
pub(crate) struct FrameSystems {
    pub before: Scheduler,
    pub alongside: Scheduler,
    pub host: HostSeat,
}

impl FrameSystems {
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut RunningSystem> {
        self.before.systems.iter_mut().chain(&mut self.alongside.systems)
    }

    pub fn get_mut(&mut self, system: SystemIndex) -> &mut RunningSystem {
        self.iter_mut().find(|known| known.index() == system).expect("it is a frame system")
    }

    pub fn observers(&mut self) -> impl Iterator<Item = &mut Observer> {
        self.before.observers().chain(self.alongside.observers()).chain([&mut self.host.observer])
    }

    fn apply_edits(&mut self, landing: &[Outbox], catalog: &Catalog) {
        for outbox in landing.iter().filter(|outbox| !outbox.edits().is_empty()) {
            self.before.apply_edits(outbox, catalog);
            self.alongside.apply_edits(outbox, catalog);
        }
    }

    fn give_back(&mut self, outbox: Outbox) {
        if let Some(outbox) = self.before.give_back(outbox).and_then(|outbox| self.alongside.give_back(outbox)) {
            self.host.outbox = outbox;
        }
    }
}

pub(crate) struct Presentation {
    pub catalog: Arc<Catalog>,
    pub systems: FrameSystems,
    pub view: ViewState,
    /// For the next clock.
    pub waiting: Vec<Input>,
    /// Those of the frame systems and the host, for the engine to carry out.
    pub requests: Vec<Request>,
    pub probes: Probes,
    /// `None` while frame systems follow the simulation.
    absence: Option<Box<Absence>>,
    /// `None` unless this is a guest of a session.
    prediction: Option<Box<Prediction>>,
    /// Empty between distributions, and kept for its memory.
    landing: Vec<Outbox>,
}

impl Presentation {
    pub fn new(systems: Vec<RunningSystem>, edges: &[Edge], host: Context) -> Self {
        let (catalog, count) = (host.catalog.clone(), systems.len());
        let (before, alongside) = systems.into_iter().partition(|system| system.entry.timing == Timing::BeforeClocks);
        Self {
            view: ViewState::new(&catalog, catalog.accesses(&host.access)),
            systems: FrameSystems {
                before: Scheduler::new(before, edges),
                alongside: Scheduler::new(alongside, edges),
                host: HostSeat::new(host),
            },
            waiting: Vec::new(),
            requests: Vec::new(),
            probes: Probes::default(),
            absence: None,
            prediction: None,
            landing: Vec::with_capacity(count + 1),
            catalog,
        }
    }

    pub fn run_before_clocks(&mut self, simulation: &Simulation, frame: &Frame, pools: &Pools) -> Result<()> {
        // Frame systems run in every frame, so only the host can fall behind.
        self.systems.host.observer.check_backlog(&self.catalog.types)?;
        let scheduler = &mut self.systems.before;
        if scheduler.systems.is_empty() {
            return Ok(());
        }
        scheduler.plan_frame();
        scheduler.run(&self.view.surroundings(simulation, frame), pools);
        scheduler.collect(&mut self.landing, |failed| self.view.services.withdraw(failed))?;
        self.land(simulation, &pools.frame)
    }

    /// Issues the systems that run alongside the clocks.
    pub fn detach(&mut self, detached: &mut Detached, simulation: &Simulation, frame: &Frame, tasks: &TaskManager) {
        if !self.systems.alongside.systems.is_empty() {
            self.systems.alongside.plan_frame();
            self.systems.alongside.detach(detached, &self.view.surroundings(simulation, frame), tasks);
        }
    }

    /// Takes them back, and lands their posts.
    pub fn reattach(&mut self, detached: &mut Detached, simulation: &Simulation, tasks: &TaskManager) -> Result<()> {
        if self.systems.alongside.systems.is_empty() {
            return Ok(());
        }
        self.systems.alongside.reattach(detached, &simulation.scene.directory);
        self.systems.alongside.collect(&mut self.landing, |failed| self.view.services.withdraw(failed))?;
        self.land(simulation, tasks)
    }

    /// Runs the host's code as a task.
    pub fn run_host<R>(
        &mut self,
        simulation: &Simulation,
        frame: &Frame,
        tasks: &TaskManager,
        host: impl FnOnce(&mut Task<'_, Host>) -> R,
    ) -> Result<R> {
        let result = self.systems.host.run(&self.view.surroundings(simulation, frame), tasks, host)?;
        self.land_host(simulation, tasks).map(|()| result)
    }

    /// Sends outcomes to the systems that receive them, in the host's name.
    pub fn announce(
        &mut self,
        outcomes: Vec<RequestOutcome>,
        simulation: &Simulation,
        tasks: &TaskManager,
    ) -> Result<()> {
        if !self.systems.host.send_to_scene(outcomes, &simulation.scene.directory, tasks) {
            return Ok(());
        }
        self.land_host(simulation, tasks)
    }

    fn land_host(&mut self, simulation: &Simulation, tasks: &TaskManager) -> Result<()> {
        if self.systems.host.outbox.touched {
            self.landing.push(std::mem::replace(&mut self.systems.host.outbox, Outbox::new(self.catalog.host())));
        }
        self.land(simulation, tasks)
    }

    /// Lands what one frame system has posted outside an update.
    fn land_alone(&mut self, system: SystemIndex, simulation: &Simulation, tasks: &TaskManager) -> Result<()> {
        self.systems.get_mut(system).hand_in(&mut self.landing);
        self.land(simulation, tasks)
    }

    /// Distributes the outboxes that have been handed in, and gives them back.
    fn land(&mut self, simulation: &Simulation, tasks: &TaskManager) -> Result<()> {
        if self.landing.is_empty() {
            return Ok(());
        }
        let mut landing = std::mem::take(&mut self.landing);
        let distributed = self.distribute(&mut landing, simulation, tasks);
        landing.drain(..).for_each(|outbox| self.systems.give_back(outbox));
        self.landing = landing;
        distributed
    }

    /// View values, and events and edits for frame systems, take effect now. The rest waits for the journal.
    fn distribute(&mut self, landing: &mut [Outbox], simulation: &Simulation, tasks: &TaskManager) -> Result<()> {
        let _zone = profile::zone(DISTRIBUTION);
        let directory = &simulation.scene.directory;
        self.before(Phase::Frame, landing, directory, tasks)?;
        let catalog = &*self.catalog;
        let is_simulated = |index| match catalog.types[index].kind {
            Kind::Event(_) => {
                let mut accesses = catalog.systems.iter().map(|(_, access)| access);
                accesses
                    .any(|access| !access.is_frame_system && access.at(index).is_some_and(|used| used.hears.is_some()))
            }
            _ => !catalog.types[index].is_view(),
        };
        let is_for_frames = |edit: &Edit| {
            let system = edit.name.split_once('.').and_then(|(system, _)| catalog.system(system));
            system.is_some_and(|system| catalog.systems[system].1.is_frame_system)
        };
        for outbox in &mut *landing {
            let changes = outbox.take_for_journal(catalog, directory, is_simulated, is_for_frames)?;
            if !changes.is_empty() {
                self.waiting.push(Input { source: catalog.names[outbox.source].into(), changes });
            }
        }
        self.view.commit(&simulation.scene, landing, tasks, |record| {
            self.probes.count(record);
            record.tell(self.systems.observers(), Some(&simulation.state.columns));
        });
        self.systems.apply_edits(landing, catalog);
        for orders in landing.iter_mut().filter_map(|outbox| outbox.orders.as_mut()) {
            self.requests.append(&mut orders.requests);
        }
        Ok(())
    }
}

impl Listener for Presentation {
    #[inline]
    fn before(&mut self, phase: Phase, landing: &[Outbox], directory: &Directory, tasks: &TaskManager) -> Result<()> {
        if phase == Phase::Clock {
            self.view.end_blending(tasks);
        }
        if phase == Phase::Intake || self.absence.is_some() {
            Ok(())
        } else {
            self.probes.keep_posts(landing, &self.catalog, directory)
        }
    }

    fn read(&mut self, record: &mut ChangeRecord<'_>) {
        if self.prediction.is_some() {
            self.overhear(record);
        }
        if let Some(absence) = &mut self.absence {
            absence.read(record, &self.view);
            self.view.follow(record, std::iter::empty());
        } else {
            self.probes.count(record);
            self.view.follow(record, self.systems.observers());
            if self.prediction.is_none() {
                self.systems.apply_edits(record.landing, &self.catalog);
            }
        }
    }
}
