//! The whole state of one scene, in the encoding of a save.

use serde::{Deserialize, Serialize};

use crate::data::Data;
use crate::error::{Error, ErrorKind, Faults, Result};
use crate::presentation::Presentation;
use crate::request::Request;
use crate::scheduler::{Progress, SavedRunningSystem};
use crate::services::Providers;
use crate::simulation::{Input, Simulation};
use crate::state::{SavedState, SharedState};
use crate::system::{Frame, SavedSystem};
use crate::tasks::TaskManager;

/// A century of game time, which is a third of what `Time` holds.
const MAX_SECONDS: u64 = 100 * 365 * 24 * 3600;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedScene {
    clock: u64,
    variables: Data,
    pub(super) state: SavedState,
    systems: Vec<SavedRunningSystem>,
    waiting: Vec<Input>,
    host_calls: u64,
    /// Those that have landed, and that the engine has yet to take.
    #[serde(default)]
    requests: Vec<Request>,
    #[serde(default)]
    services: Providers,
}

fn shared_state<'a>(simulation: &'a mut Simulation, presentation: &'a mut Presentation) -> SharedState<'a> {
    let mut observers: Vec<_> = simulation.scheduler.observers().chain(presentation.systems.observers()).collect();
    observers.sort_by_key(|observer| observer.system);
    let managers = [&mut simulation.state, &mut presentation.view.values];
    SharedState { scene: &mut simulation.scene, managers, observers, schema: &*simulation.catalog }
}

impl SavedScene {
    /// Waits for the tasks in flight. They still land when they would have.
    pub fn take(simulation: &mut Simulation, presentation: &mut Presentation, tasks: &TaskManager) -> Result<Self> {
        let (mut systems, mut faults) = (Vec::new(), Faults::default());
        let mut running: Vec<_> =
            simulation.scheduler.systems.iter_mut().chain(presentation.systems.iter_mut()).collect();
        running.sort_by_key(|system| system.index());
        for system in running {
            let saved = system.save(&simulation.catalog, &simulation.scene.directory, tasks);
            systems.extend(faults.check(
                saved.map_err(|error| error.context(format!("system `{}` cannot be saved", system.entry.name))),
            ));
        }
        faults.finish()?;
        let (catalog, requests) = (simulation.catalog.clone(), &simulation.environment.requests);
        Ok(Self {
            requests: requests.iter().chain(&presentation.requests).filter(|it| it.is_saved()).cloned().collect(),
            services: simulation.services.providers(&catalog),
            clock: simulation.clock,
            variables: (**simulation.environment.variables()).clone(),
            state: catalog.root.enter(|| shared_state(simulation, presentation).save())?,
            systems,
            waiting: presentation.waiting.clone(),
            host_calls: presentation.systems.host.calls,
        })
    }

    /// Leaves what the machines of a session share. What was waiting for the next clock comes in that clock's turn.
    pub fn drop_local_state(&mut self, is_clock_system: &dyn Fn(&str) -> bool) {
        (self.waiting, self.requests) = (Vec::new(), Vec::new());
        self.state.drop_local_events(is_clock_system);
        self.systems.iter_mut().for_each(|system| system.drop_local_state(is_clock_system));
    }

    /// The private state of each clock system.
    pub fn clock_systems(&self) -> impl Iterator<Item = (&str, Option<&SavedSystem>)> {
        self.systems.iter().filter(|saved| saved.is_clock_system).map(|saved| (&*saved.name, saved.system.as_ref()))
    }

    /// Fills a scene that has just been loaded, in the place of its `init`.
    pub fn restore(
        &self,
        simulation: &mut Simulation,
        presentation: &mut Presentation,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        let is_lost =
            |system: &&SavedRunningSystem| system.is_clock_system && simulation.catalog.system(&system.name).is_none();
        if let Some(lost) = self.systems.iter().find(is_lost) {
            return Err(Error::new(format!("it holds the state of system `{}`, which is not in this run", lost.name)));
        }
        let clocks_fit = self.clock / u64::from(simulation.hz) < MAX_SECONDS && self.host_calls < Progress::MAX_COUNT;
        if !clocks_fit || self.systems.iter().any(|system| !system.progress.could_be_at(self.clock)) {
            return Err(
                Error::new("it is damaged: its counts of clocks and tasks are impossible").of_kind(ErrorKind::Format)
            );
        }
        (simulation.clock, presentation.systems.host.calls) = (self.clock, self.host_calls);
        simulation.environment.restore_variables(self.variables.clone());
        simulation.environment.requests.extend(self.requests.iter().filter(|request| request.is_saved()).cloned());
        let restored =
            simulation.catalog.root.clone().enter(|| shared_state(simulation, presentation).restore(&self.state));
        restored.map_err(|error| error.or_kind(ErrorKind::Format))?;
        simulation.restore_systems(&self.systems, &self.services, tasks, presentation)?;
        presentation.waiting.clone_from(&self.waiting);
        presentation.restore_systems(&self.systems, simulation, frame, tasks)?;
        Ok(())
    }
}
