//! The scheduler's part of a save: each system, its place in the schedule and its task in flight.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::scheduled::Progress;
use super::{Cadence, Posts, Scheduler, SystemStatus};
use crate::data::Data;
use crate::environment::Edit;
use crate::error::{Error, Faults, Result};
use crate::state::{Packed, Phase, SavedState, SystemIndex};
use crate::system::{Frame, SavedSystem, Step, Timing};
use crate::tasks::TaskManager;

/// A century of game time, which is a third of what `Time` holds.
const MAX_SECONDS: u64 = 100 * 365 * 24 * 3600;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedScheduler {
    clock: u64,
    variables: Data,
    state: SavedState,
    systems: Vec<SavedScheduled>,
    waiting: Vec<Posts>,
    host_calls: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedScheduled {
    name: String,
    is_clock_system: bool,
    /// `None` for one that has failed.
    system: Option<SavedSystem>,
    /// Only if it was edited; otherwise the scene has the say.
    cadence: Option<Cadence>,
    progress: Progress,
    accepted_edits: Vec<Edit>,
    waiting_edits: Vec<Edit>,
    /// What its task in flight has posted, or why that failed.
    outbox: Packed,
    error: Option<String>,
}

impl Scheduler {
    /// Waits for the tasks in flight. They still land when they would have.
    pub fn save(&mut self, tasks: &TaskManager) -> Result<SavedScheduler> {
        let (mut systems, mut faults) = (Vec::new(), Faults::default());
        for index in 0..self.systems.len() {
            let name = self.catalog.names[index];
            systems.extend(
                faults.check(
                    self.save_system(index, tasks)
                        .map_err(|error| error.context(format!("system `{name}` cannot be saved"))),
                ),
            );
        }
        faults.finish()?;
        let (variables, waiting) = ((*self.variables).clone(), self.waiting.clone());
        Ok(SavedScheduler {
            clock: self.clock,
            variables,
            state: self.state.save()?,
            systems,
            waiting,
            host_calls: self.host.calls,
        })
    }

    fn save_system(&mut self, index: SystemIndex, tasks: &TaskManager) -> Result<SavedScheduled> {
        let (system, outbox) = (&mut self.systems[index], self.outboxes[index].get_mut());
        system.recall(&mut self.state.observers[index], outbox, tasks);
        let runner = system.runner.as_ref().ok_or_else(|| Error::new("it has stopped"))?;
        let is_running = system.status == SystemStatus::Running;
        Ok(SavedScheduled {
            name: system.entry.name.into(),
            is_clock_system: system.entry.timing == Timing::Clock,
            system: is_running.then(|| runner.system.instance.save()).transpose()?,
            cadence: system.is_cadence_edited.then_some(system.cadence),
            progress: system.progress,
            accepted_edits: runner.accepted.clone(),
            waiting_edits: system.edits.clone(),
            outbox: outbox.pack(&self.state.types, &self.state.store.directory, &self.catalog.names)?,
            error: runner.error.as_ref().map(Error::to_string),
        })
    }

    /// Takes the place of `init`.
    pub fn restore(&mut self, saved: &SavedScheduler, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        let catalog = self.catalog.clone();
        if let Some(lost) =
            saved.systems.iter().find(|system| system.is_clock_system && catalog.system(&system.name).is_none())
        {
            return Err(Error::new(format!("it holds the state of system `{}`, which is not in this run", lost.name)));
        }
        let clocks_fit = saved.clock / u64::from(self.hz) < MAX_SECONDS && saved.host_calls < Progress::MAX_COUNT;
        if !clocks_fit || saved.systems.iter().any(|system| !system.progress.could_be_at(saved.clock)) {
            return Err(Error::new("it is damaged: its counts of clocks and tasks are impossible"));
        }
        (self.clock, self.host.calls) = (saved.clock, saved.host_calls);
        Arc::make_mut(&mut self.variables).merge(saved.variables.clone());
        self.state.restore(&saved.state, |definition| catalog.instantiate(definition))?;
        for index in self.clock_group.in_edge_order() {
            self.restore_system(index, saved, None, tasks)?;
        }
        for index in (0..self.systems.len()).filter(|&index| catalog.systems[index].0.timing != Timing::Clock) {
            self.restore_system(index, saved, Some(frame), tasks)?;
        }
        self.waiting.clone_from(&saved.waiting);
        Ok(())
    }

    fn restore_system(
        &mut self,
        index: SystemIndex,
        saved: &SavedScheduler,
        frame: Option<&Frame>,
        tasks: &TaskManager,
    ) -> Result<()> {
        let (catalog, name) = (self.catalog.clone(), self.catalog.names[index]);
        let saved = saved.systems.iter().find(|system| system.name == name);
        let Some((saved, state)) = saved.and_then(|saved| Some((saved, saved.system.as_ref()?))) else {
            if frame.is_none() && saved.is_some() {
                self.systems[index].status = SystemStatus::Failed;
                self.state.observers[index].switch_off();
                return Ok(());
            }
            catalog.warnings.warn(format!("the save was made without system `{name}`, which starts with no objects"));
            self.run_alone(index, Step::Init, frame, tasks)?;
            return if frame.is_some() {
                self.land_outside(&[index], tasks)
            } else {
                self.land(&[index], Phase::Clock, tasks)
            };
        };
        saved.cadence.iter().try_for_each(|cadence| cadence.check(name))?;
        self.systems[index].runner.iter_mut().for_each(|runner| runner.edits.clone_from(&saved.accepted_edits));
        self.run_alone(index, Step::Restore(state), frame, tasks)?;
        // The state is whole already. Of what the hooks posted, only services and view values count.
        let outbox = self.outboxes[index].get_mut();
        for (service, snapshot) in outbox.orders.services.drain(..) {
            self.state.store.services[service] = Some(snapshot);
        }
        if frame.is_some() {
            self.land_outside(&[index], tasks)?;
        }
        let (system, outbox) = (&mut self.systems[index], self.outboxes[index].get_mut());
        outbox.clear();
        (system.cadence, system.is_cadence_edited) = (saved.cadence.unwrap_or(system.cadence), saved.cadence.is_some());
        (system.progress, system.edits) = (saved.progress, saved.waiting_edits.clone());
        system.runner.iter_mut().for_each(|runner| runner.error = saved.error.as_ref().map(Error::new));
        self.state.observers[index].flight.aloft = saved.progress.landing.is_some();
        outbox.unpack(&saved.outbox, &catalog.types, &self.state.store.directory, &catalog.names, |definition| {
            catalog.instantiate(definition)
        })
    }
}
