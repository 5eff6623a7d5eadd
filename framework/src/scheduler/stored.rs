//! A running system's part of a save: its state, its place in the schedule and its task in flight.

use serde::{Deserialize, Serialize};

use super::cadence::Landing;
use super::{Cadence, RunningSystem, Surroundings};
use crate::ObjectId;
use crate::error::{Error, Result};
use crate::request::Edit;
use crate::state::slots::Slot;
use crate::state::{Directory, Packed, Returning};
use crate::system::{Catalog, SavedSystem, Step, Timing};
use crate::tasks::TaskManager;

/// Where a system stands in its schedule.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Tasks of any kind, and updates alone.
    pub(super) tasks: u64,
    pub(super) updates: u64,
    pub(super) last_issue: Option<u64>,
    pub(super) landing: Option<Landing>,
}

impl Progress {
    pub const MAX_COUNT: u64 = u64::MAX / 2;

    pub fn could_be_at(&self, clock: u64) -> bool {
        self.tasks.max(self.updates) < Self::MAX_COUNT && self.last_issue <= Some(clock)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedRunningSystem {
    pub name: String,
    pub is_clock_system: bool,
    /// `None` for one that has failed.
    pub system: Option<SavedSystem>,
    /// Only if it was edited; otherwise the scene has the say.
    cadence: Option<Cadence>,
    pub progress: Progress,
    accepted_edits: Vec<Edit>,
    waiting_edits: Vec<Edit>,
    /// What its task in flight has posted, or why that failed.
    outbox: Packed,
    error: Option<String>,
    /// A snapshot cannot be stored, so its provider makes it anew from a state: the names of the services
    /// that the task in flight has published, and the state from before that task.
    #[serde(default)]
    published: Vec<String>,
    #[serde(default)]
    before_task: Option<BeforeTask>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BeforeTask {
    pub system: SavedSystem,
    pub accepted_edits: Vec<Edit>,
}

impl SavedRunningSystem {
    /// Leaves a frame system only its objects, so that it starts with the settings and the state of the machine that loads it.
    pub fn drop_local_state(&mut self, is_clock_system: &dyn Fn(&str) -> bool) {
        self.outbox.drop_local_orders(is_clock_system);
        if !is_clock_system(&self.name) {
            (self.outbox, self.error, self.before_task, self.cadence) = (Packed::default(), None, None, None);
            (self.accepted_edits, self.waiting_edits, self.progress.landing) = (Vec::new(), Vec::new(), None);
            self.system.iter_mut().for_each(SavedSystem::forget_state);
        }
    }

    /// What the system is restored to, in turn, each with the edits of its settings by then.
    pub fn states(&self) -> impl Iterator<Item = (&SavedSystem, &[Edit])> {
        let before = self.before_task.iter().map(|before| (&before.system, &before.accepted_edits[..]));
        before.chain(self.system.iter().map(|system| (system, &self.accepted_edits[..])))
    }
}

impl RunningSystem {
    /// Waits for its task in flight, which still lands when it would have.
    pub fn save(
        &mut self,
        catalog: &Catalog,
        directory: &Directory,
        tasks: &TaskManager,
    ) -> Result<SavedRunningSystem> {
        self.await_task(directory, tasks);
        let runner = self.runner.as_ref().ok_or_else(|| Error::new("it has stopped"))?;
        let published = self.outbox.services().iter().map(|(index, _)| catalog.types[*index].name.into());
        let changes_services = !self.outbox.services().is_empty() || runner.error.is_some();
        // A frame system's may lie ahead, after a rewind, and is of no use.
        let last_issue = self.progress.last_issue.filter(|_| self.entry.timing == Timing::Clock);
        Ok(SavedRunningSystem {
            published: published.collect(),
            before_task: runner.before_task.clone().filter(|_| changes_services).transpose()?,
            name: self.entry.name.into(),
            is_clock_system: self.entry.timing == Timing::Clock,
            system: self.is_running().then(|| runner.save()).transpose()?,
            cadence: self.is_cadence_edited.then_some(self.cadence),
            progress: Progress { last_issue, ..self.progress },
            accepted_edits: runner.accepted.clone(),
            waiting_edits: self.edits.clone(),
            outbox: self.outbox.pack(catalog, directory)?,
            error: runner.error.as_ref().map(Error::to_string),
        })
    }

    /// Its data for an object that it extends. It waits for its task in flight, as a save does.
    pub fn stow(
        &mut self,
        id: ObjectId,
        slot: Slot,
        directory: &Directory,
        tasks: &TaskManager,
    ) -> Result<Option<Returning>> {
        if self.has_task_in_flight() || self.debt.is_some() {
            self.await_task(directory, tasks);
        }
        let runner = self.runner.as_ref().ok_or_else(|| Error::new("it has stopped"))?;
        let catalog = &runner.context.catalog;
        let Some((template, arguments)) = self.observer.inbox.definition_of(id) else {
            return catalog.root.enter(|| runner.system.instance.stow(id, slot));
        };
        let compiled;
        let template = if arguments.is_empty() {
            template
        } else {
            compiled = catalog.instantiate(&template.definition_with(arguments)?)?;
            &compiled
        };
        let is_new = || Returning { is_new: true, ..Returning::default() };
        let mut data = template.returning(self.index()).cloned().unwrap_or_else(is_new);
        if data.object.is_none() {
            let settings = template.part(self.index());
            data.object = catalog.root.enter(|| settings.map(self.entry.encode_settings).transpose())?;
        }
        Ok(Some(data))
    }

    /// The first half of a restore: the system takes its settings, objects and state. What its hooks
    /// post is left in its outbox.
    pub fn restore_state(
        &mut self,
        saved: &SavedRunningSystem,
        (state, edits): (&SavedSystem, &[Edit]),
        around: &Surroundings<'_>,
        tasks: &TaskManager,
    ) -> Result<()> {
        if let Some(cadence) = &saved.cadence {
            cadence.check(self.entry.name)?;
        }
        if let Some(runner) = &mut self.runner {
            runner.edits = edits.to_vec();
        }
        self.outbox.clear();
        self.run_alone(Step::Restore(state), around, tasks);
        Ok(())
    }

    /// The second half: its place in the schedule, and its task in flight.
    pub fn restore_progress(
        &mut self,
        saved: &SavedRunningSystem,
        catalog: &Catalog,
        directory: &Directory,
        tasks: &TaskManager,
    ) -> Result<()> {
        (self.cadence, self.is_cadence_edited) = (saved.cadence.unwrap_or(self.cadence), saved.cadence.is_some());
        (self.progress, self.edits) = (saved.progress, saved.waiting_edits.clone());
        if let Some(runner) = &mut self.runner {
            runner.error = saved.error.as_ref().map(Error::new);
            runner.before_task = saved.before_task.clone().map(Ok);
        }
        self.observer.is_in_flight = saved.progress.landing.is_some();
        let mut services = self.outbox.services().to_vec();
        services.retain(|(index, _)| saved.published.iter().any(|name| name == catalog.types[*index].name));
        self.outbox.clear();
        self.outbox.orders().services = services;
        self.outbox.unpack(&saved.outbox, catalog, directory, tasks)
    }
}
