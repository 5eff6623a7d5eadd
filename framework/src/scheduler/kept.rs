//! A running system's part of a snapshot.
//!
//! Nothing here waits for a task in the background. A snapshot that is taken meanwhile gets an empty cell, which is
//! filled when the runner comes back. A restore leaves a debt, which is paid then.

use std::sync::{Arc, OnceLock, Weak};

use super::replica::Replica;
use super::stored::BeforeTask;
use super::{Cadence, Progress, Runner, RunningSystem, Surroundings, SystemStatus};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::request::Edit;
use crate::state::{AnyValue, KeptObserver, Observer, Outbox, TypeIndex, Unread};
use crate::system::{Catalog, Issue, KeptObjects, KeptState, Step, World};
use crate::tally::{Charge, Tally};
use crate::tasks::TaskManager;

/// What moves to another thread with a task.
struct Private {
    state: KeptState,
    objects: Arc<KeptObjects>,
    settings: Arc<Data>,
    accepted: Vec<Edit>,
    /// Of a task in flight.
    outbox: Outbox,
    error: Option<Error>,
    before_task: Option<Result<BeforeTask>>,
    _charge: Charge,
}

/// Snapshots share one for as long as the system does nothing.
pub(super) struct Cell {
    private: OnceLock<Result<Private>>,
    /// How often the system's code had been reloaded.
    build: u64,
    tally: Tally,
}

/// A restore that is carried out when the runner is back, on a copy of the shared state as it was restored.
pub(super) struct Debt {
    cell: Arc<Cell>,
    replica: Box<Replica>,
    issue: Issue,
}

pub(crate) struct KeptSystem {
    cadence: (Cadence, bool),
    progress: Progress,
    edits: Vec<Edit>,
    /// `None` for one that has failed.
    running: Option<(Arc<Cell>, KeptObserver)>,
}

impl KeptSystem {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// What no charge of its own counts.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of::<Cell>() + self.running.as_ref().map_or(0, |(_, kept)| kept.inbox.bytes())
    }

    /// Whether it lacks the result of a task that was in flight. Once the scene has ended, that is for good.
    pub fn is_open(&self) -> bool {
        self.running.as_ref().is_some_and(|(cell, _)| cell.private.get().is_none())
    }

    /// Why the system could not be copied, once that is known.
    pub fn check(&self) -> Result<()> {
        let private = self.running.as_ref().and_then(|(cell, _)| cell.private.get());
        private.and_then(|private| private.as_ref().err()).cloned().map_or(Ok(()), Err)
    }
}

/// The state of a frame system that [rewinds](crate::Setup::rewinds), and the events that it has yet to read.
pub(crate) struct KeptFrameSystem {
    state: KeptState,
    unread: Unread,
    _charge: Charge,
}

type Services = Vec<(TypeIndex, Arc<AnyValue>)>;

impl Runner {
    fn keep_state(&mut self, is_dynamic: bool) -> Result<KeptState> {
        self.context.catalog.root.waiting().enter(|| self.system.instance.keep_state(is_dynamic))
    }

    /// Takes its settings, objects and state back. A failure is left in `error`.
    fn rewind(&mut self, private: &Private, world: &World<'_>, tasks: &TaskManager, outbox: &mut Outbox) {
        self.error = None;
        if !Arc::ptr_eq(&self.settings, &private.settings) {
            let is_edited = !(self.accepted.is_empty() && private.accepted.is_empty());
            if is_edited
                && self.settings != private.settings
                && let Err(error) = self.system.instance.configure(&private.settings)
            {
                self.error = Some(error.context(format!("system `{}` refuses its old settings", self.system.name)));
                return;
            }
            (self.settings, self.accepted) = (private.settings.clone(), private.accepted.clone());
        }
        self.edits.clear();
        outbox.clear();
        self.run(Step::Rewind(&private.state, Some(&private.objects)), Some((world, &[])), None, tasks, outbox);
        self.take_effort(0);
    }
}

impl RunningSystem {
    fn copy_private(&mut self, tally: &Tally, tasks: &TaskManager) -> Result<Private> {
        let _zone = crate::profile::zone(self.entry.name);
        let (is_dynamic, is_in_flight) = (self.entry.is_dynamic, self.observer.is_in_flight || self.debt.is_some());
        let runner = self.runner.as_mut().ok_or_else(|| Error::new("it has stopped"))?;
        let state = runner.keep_state(is_dynamic)?;
        let objects =
            runner.context.catalog.root.waiting().enter(|| runner.system.instance.keep_objects(is_dynamic, tally))?;
        let (outbox, bytes) = if self.outbox.touched { self.outbox.duplicate(tasks) } else { Default::default() };
        let before_task = runner.before_task.as_ref().filter(|_| is_in_flight).cloned();
        let before =
            before_task.iter().flatten().map(|it| it.system.state.bytes().len() + it.system.objects.bytes().len());
        Ok(Private {
            _charge: tally.charge(state.bytes() + bytes + before.sum::<usize>()),
            state,
            objects,
            settings: runner.settings.clone(),
            accepted: runner.accepted.clone(),
            outbox,
            error: runner.error.clone(),
            before_task,
        })
    }

    fn fill(&mut self, cell: &Cell, tasks: &TaskManager) {
        let name = self.entry.name;
        let context = |error: Error| error.context(format!("system `{name}` cannot be saved"));
        cell.private.get_or_init(|| self.copy_private(&cell.tally, tasks).map_err(context));
    }

    /// Called as its runner comes back from the background.
    pub(super) fn settle_up(&mut self, tasks: &TaskManager) {
        if let Some(cell) = self.kept.upgrade() {
            self.fill(&cell, tasks);
        }
        if let (Some(debt), Some(runner)) = (self.debt.take(), &mut self.runner) {
            runner.issue = debt.issue;
            if let Err(error) = self.take_private(&debt.cell, &debt.replica.world(), tasks) {
                self.runner.iter_mut().for_each(|runner| runner.error = Some(error.clone()));
            }
        }
    }

    pub fn take_back_if_done(&mut self, tasks: &TaskManager) {
        if !self.is_busy() {
            self.take_back(tasks);
        }
    }

    /// A clock system as it is now. [`KeptSystem::check`] says whether that has worked.
    pub fn keep(&mut self, tally: &Tally, tasks: &TaskManager) -> KeptSystem {
        let running = self.is_running().then(|| {
            let known = self.debt.as_ref().map(|debt| debt.cell.clone()).or_else(|| self.kept.upgrade());
            let cell = known.unwrap_or_else(|| {
                let cell = Arc::new(Cell { private: OnceLock::new(), build: self.build, tally: tally.clone() });
                self.kept = Arc::downgrade(&cell);
                cell
            });
            if self.runner.is_some() {
                self.fill(&cell, tasks);
            }
            (cell, self.observer.keep())
        });
        let cadence = (self.cadence, self.is_cadence_edited);
        KeptSystem { cadence, progress: self.progress, edits: self.edits.clone(), running }
    }

    /// Puts a clock system back, once the shared state is. If its code has been reloaded since, it returns the services
    /// that the new code has published.
    pub fn rewind(
        &mut self,
        kept: &KeptSystem,
        around: &Surroundings<'_>,
        tasks: &TaskManager,
    ) -> Result<Option<Services>> {
        self.debt = None;
        self.take_back_if_done(tasks);
        (self.progress, self.edits) = (kept.progress, kept.edits.clone());
        let Some((cell, observer)) = &kept.running else {
            self.switch_off();
            return Ok(None);
        };
        if cell.build == self.build || kept.cadence.1 {
            (self.cadence, self.is_cadence_edited) = kept.cadence;
        }
        if !self.is_running() {
            // Nobody has kept its private copy up to date.
            self.runner.iter_mut().for_each(|runner| runner.replica = None);
        }
        self.status = SystemStatus::Running;
        self.observer.restore(observer);
        if Arc::as_ptr(cell) == self.kept.as_ptr() {
            return Ok(None);
        }
        if cell.build != self.build {
            self.take_back(tasks);
        }
        let moment = around.moment;
        let issue =
            Issue { clock: moment.clock, time: moment.time, variables: moment.variables.clone(), ..Issue::default() };
        let Some(runner) = &mut self.runner else {
            let (mut replica, mut reader) = (None, Observer::new(self.index(), self.observer.access.clone()));
            Replica::refresh(&mut replica, &mut reader, &around.world, &self.types, tasks);
            self.debt = replica.map(|replica| Box::new(Debt { cell: cell.clone(), replica, issue }));
            return Ok(None);
        };
        runner.issue = issue;
        self.take_private(cell, &around.world, tasks)
    }

    fn take_private(&mut self, cell: &Arc<Cell>, world: &World<'_>, tasks: &TaskManager) -> Result<Option<Services>> {
        self.kept = Weak::new();
        let private =
            cell.private.get().ok_or_else(|| Error::new("a task's result is lost"))?.as_ref().map_err(Error::clone)?;
        let Some(runner) = &mut self.runner else { return Ok(None) };
        runner.rewind(private, world, tasks, &mut self.outbox);
        if let Some(error) = runner.error.take() {
            return Err(error);
        }
        let published = (cell.build != self.build).then(|| self.outbox.services().to_vec());
        self.outbox.clear();
        (runner.error, runner.before_task) = (private.error.clone(), private.before_task.clone());
        if private.outbox.touched {
            self.outbox = private.outbox.duplicate(tasks).0;
            self.outbox.seal(world.directory, tasks);
        }
        match &mut self.outbox.orders {
            // A snapshot of the old code may not be what the new code takes it for.
            Some(orders) if published.is_some() => orders.services.clear(),
            _ if published.is_some() => {}
            _ => self.kept = Arc::downgrade(cell),
        }
        Ok(published)
    }

    /// A frame system as it is now, which is `last` again if nothing has changed.
    pub fn keep_frame_state(
        &mut self,
        last: Option<&Arc<KeptFrameSystem>>,
        tally: &Tally,
    ) -> Result<Option<Arc<KeptFrameSystem>>> {
        let is_wanted = self.declared.rewinds && self.is_running();
        let Some(runner) = self.runner.as_mut().filter(|_| is_wanted) else { return Ok(None) };
        let state = runner.keep_state(self.entry.is_dynamic);
        let state = state.map_err(|error| error.context(format!("system `{}` cannot be saved", self.entry.name)))?;
        let unread = self.observer.inbox.unread();
        let is_same =
            |last: &&Arc<KeptFrameSystem>| unread.bytes + last.unread.bytes == 0 && last.state.is_same(&state);
        Ok(Some(last.filter(is_same).cloned().unwrap_or_else(|| {
            let _charge = tally.charge(size_of::<KeptFrameSystem>() + state.bytes() + unread.bytes);
            Arc::new(KeptFrameSystem { state, unread, _charge })
        })))
    }

    /// What it posts is left in its outbox.
    pub fn rewind_frame_state(&mut self, kept: &KeptFrameSystem, around: &Surroundings<'_>, tasks: &TaskManager) {
        self.observer.inbox.set_unread(&kept.unread);
        self.run_alone(Step::Rewind(&kept.state, None), around, tasks);
    }

    /// Its code has been swapped for another build's.
    pub fn note_reload(&mut self, catalog: &Catalog, is_reloaded: bool) {
        self.types = catalog.types.clone();
        self.build += u64::from(is_reloaded);
        self.kept = Weak::new();
    }
}
