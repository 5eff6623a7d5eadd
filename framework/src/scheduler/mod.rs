//! The scheduler: when each system of one scene is issued, and when its changes land.
//!
//! What a task reads and when its changes land follow from the clock number and the journal alone.
//! The mode only decides on which thread the task runs, and where the engine waits for it.

mod background;
mod cadence;
mod clock;
mod edges;
mod frame;
mod group;
mod outside;
mod runner;
mod scheduled;
mod snapshot;
mod swap;
mod timing;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

pub(crate) use background::{Orphan, Pools};
pub(crate) use cadence::{Cadence, SCHEDULING_KEYS};
pub(crate) use clock::Elastic;
pub(crate) use frame::Alongside;
pub(crate) use outside::Posts;
pub(crate) use runner::Started;
pub(crate) use scheduled::Scheduled;
pub use scheduled::SystemStatus;
pub(crate) use snapshot::SavedScheduler;
pub use timing::Percentiles;
pub(crate) use timing::{Account, Histogram};

use crate::data::Data;
use crate::environment::Request;
use crate::error::{Error, Faults, Result};
use crate::state::{Access, Command, Observer, Outbox, Packed, Phase, State, SystemIndex};
use crate::system::{Catalog, Context, Declared, Frame, Step, Timing};
use crate::tasks::{Nanos, TaskManager, nanos};
pub(crate) use edges::Edge;
use group::Group;
use outside::HostSeat;
use runner::{Moment, Runner};

/// What the loader hands over for each system, in the order of their names.
pub(crate) struct Member {
    pub system: Started,
    pub declared: Declared,
    pub cadence: Cadence,
    pub settings: Data,
    /// How many systems started before it.
    pub started: usize,
}

/// A system's outbox. Only its task writes it, and only its successors read it meanwhile.
struct Pigeonhole(RwLock<Outbox>);

impl Pigeonhole {
    #[inline]
    fn get_mut(&mut self) -> &mut Outbox {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self) -> impl std::ops::Deref<Target = Outbox> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> impl std::ops::DerefMut<Target = Outbox> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Scheduler {
    pub state: State,
    pub catalog: Arc<Catalog>,
    pub systems: Vec<Scheduled>,
    /// Clocks that have run.
    pub clock: u64,
    pub hz: u32,
    /// Requests that have landed, for the engine to carry out.
    pub requests: Vec<Request>,
    /// Posts from outside the simulation, waiting for the next clock.
    pub waiting: Vec<Posts>,
    /// Since the engine last took it.
    pub account: Account,
    /// While it is `Some`: all that has been posted, and by whom.
    pub witness: Option<Vec<(&'static str, Packed)>>,
    variables: Arc<Data>,
    outboxes: Vec<Pigeonhole>,
    landing: Vec<Outbox>,
    clock_group: Group,
    frame_group: Group,
    alongside: Vec<SystemIndex>,
    host: HostSeat,
    cancelled: Arc<AtomicBool>,
}

impl Scheduler {
    pub fn edges<'a>(catalog: &Catalog, declared: impl Iterator<Item = &'a Declared>) -> Result<Vec<Edge>> {
        edges::resolve(catalog, declared)
    }

    pub fn new(
        catalog: Arc<Catalog>,
        members: Vec<Member>,
        edges: &[Edge],
        host: Access,
        (seed, hz): (u64, u32),
        variables: Data,
    ) -> Self {
        let cancelled = Arc::new(AtomicBool::new(false));
        let context = |access: &Arc<Access>| Context {
            access: access.clone(),
            catalog: catalog.clone(),
            seed,
            cancelled: cancelled.clone(),
        };
        let host = Arc::new(host);
        let accesses = catalog.systems.iter().map(|(_, access)| access).chain([&host]);
        let state = State::new(
            catalog.types.clone(),
            accesses.map(|access| Observer::new(access.clone())).collect(),
            catalog.warnings.clone(),
        );

        let mut slow = 0;
        let schedule = |(index, member): (SystemIndex, Member)| {
            let (entry, access) = &catalog.systems[index];
            let cadence = member.cadence.staggered(&mut slow);
            let runner = Runner::new(member.system, context(access), member.settings);
            Scheduled::new(index, *entry, runner, cadence, member.declared, member.started)
        };
        let systems: Vec<Scheduled> = members.into_iter().enumerate().map(schedule).collect();
        Self {
            state,
            clock: 0,
            hz,
            requests: Vec::new(),
            waiting: Vec::new(),
            account: Account::new(),
            witness: None,
            variables: Arc::new(variables),
            outboxes: (0..=systems.len()).map(|index| Pigeonhole(RwLock::new(Outbox::new(index)))).collect(),
            landing: Vec::with_capacity(systems.len() + 1),
            clock_group: Group::new(Timing::Clock, &systems, edges),
            frame_group: Group::new(Timing::BeforeClocks, &systems, edges),
            alongside: Group::new(Timing::AlongsideClocks, &systems, edges).members,
            host: HostSeat::new(context(&host), systems.len()),
            systems,
            catalog,
            cancelled,
        }
    }

    /// The scene's init: creates its objects, and has each system take them in, one system at a
    /// time along the edges, so that each sees what those before it made of them.
    pub fn init(&mut self, objects: Vec<Command>, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        /// Objects made in one round are taken in by the next. Any left after these wait for clock 0.
        const ROUNDS: usize = 8;
        self.create_authored(objects, tasks)?;
        for round in 0..ROUNDS {
            for index in self.clock_group.in_edge_order() {
                if round == 0 {
                    self.run_alone(index, Step::Init, None, tasks)?;
                } else if !self.state.observers[index].mail.notices.is_empty() {
                    self.run_alone(index, Step::Settle, None, tasks)?;
                }
                self.land(&[index], Phase::Clock, tasks)?;
            }
        }
        self.state.distribute(&mut [], Phase::Clock, tasks)?;
        for index in 0..self.systems.len() {
            if self.systems[index].entry.timing != Timing::Clock {
                self.run_alone(index, Step::Init, Some(frame), tasks)?;
                self.land_outside(&[index], tasks)?;
            }
        }
        Ok(())
    }

    /// Has the clock systems take in the scene's objects and do nothing more, to find what they refuse.
    pub fn vet(&mut self, objects: Vec<Command>, tasks: &TaskManager) -> Result<()> {
        self.create_authored(objects, tasks)?;
        let mut faults = Faults::default();
        for index in self.clock_group.in_edge_order() {
            faults.check(self.run_alone(index, Step::Settle, None, tasks));
        }
        faults.finish()
    }

    fn create_authored(&mut self, objects: Vec<Command>, tasks: &TaskManager) -> Result<()> {
        let mut authored = Outbox::new(self.systems.len());
        authored.orders().commands = objects;
        self.state.distribute(&mut [authored], Phase::Intake, tasks)
    }

    /// Runs a step other than an update, on the calling thread. Changes and events stay in the mail.
    fn run_alone(
        &mut self,
        index: SystemIndex,
        step: Step<'_>,
        frame: Option<&Frame>,
        tasks: &TaskManager,
    ) -> Result<()> {
        self.try_alone(index, step, frame, tasks).or_else(|error| self.fail(index, error))
    }

    /// As `run_alone`, but a failure has no consequences yet.
    fn try_alone(
        &mut self,
        index: SystemIndex,
        step: Step<'_>,
        frame: Option<&Frame>,
        tasks: &TaskManager,
    ) -> Result<()> {
        let moment = Moment::new(self.clock, self.hz, &self.variables);
        let (system, observer) = (&mut self.systems[index], &mut self.state.observers[index]);
        let Some(runner) = system.stamp(moment, crate::Time::ZERO).filter(|_| observer.active) else { return Ok(()) };
        if !matches!(step, Step::Restore(_) | Step::Adopt(_)) {
            std::mem::swap(&mut runner.mail.notices, &mut observer.mail.notices);
            runner.mail.touched = true;
        }
        runner.run(step, Some((&self.state.store, &[])), frame, tasks, self.outboxes[index].get_mut());
        runner.shift = Default::default();
        runner.error.take().map_or(Ok(()), Err)
    }

    /// Acts on the outcome of a system's last task.
    #[inline]
    fn check(&mut self, index: SystemIndex) -> Result<()> {
        match self.systems[index].runner.as_mut().and_then(|runner| runner.error.take()) {
            Some(error) => self.fail(index, error),
            None => Ok(()),
        }
    }

    #[cold]
    fn fail(&mut self, index: SystemIndex, error: Error) -> Result<()> {
        let system = &mut self.systems[index];
        system.status = SystemStatus::Failed;
        self.state.observers[index].switch_off();
        if system.entry.essential {
            return Err(error);
        }
        self.catalog.warnings.warn(format!("{error}\n  the system is switched off"));
        Ok(())
    }

    /// Distributes the outboxes of some systems, given in rising order.
    #[inline]
    fn land(&mut self, sources: &[SystemIndex], phase: Phase, tasks: &TaskManager) -> Result<()> {
        if phase == Phase::Clock {
            self.bear_witness(sources)?;
        }
        let mut landing = std::mem::take(&mut self.landing);
        for &source in sources {
            let outbox = self.outboxes[source].get_mut();
            if outbox.touched {
                landing.push(std::mem::take(outbox));
            }
        }
        let distributed = self.distribute(&mut landing, phase, tasks);
        for outbox in landing.drain(..) {
            let source = outbox.source;
            *self.outboxes[source].get_mut() = outbox;
        }
        self.landing = landing;
        distributed
    }

    #[inline]
    fn bear_witness(&mut self, sources: &[SystemIndex]) -> Result<()> {
        let (Some(witness), state, names) = (&mut self.witness, &self.state, &self.catalog.names) else {
            return Ok(());
        };
        for &source in sources {
            let packed =
                self.outboxes[source].get_mut().pack_changes(&state.types, &state.store.directory, names, |_| true);
            witness.push((names[source], packed?));
        }
        Ok(())
    }

    fn distribute(&mut self, landing: &mut [Outbox], phase: Phase, tasks: &TaskManager) -> Result<()> {
        let distributed = self.state.distribute(landing, phase, tasks);
        for outbox in landing {
            self.requests.append(&mut outbox.orders.requests);
            outbox.orders.edits.drain(..).for_each(|edit| self.edit(edit, outbox.source));
            outbox.clear();
        }
        distributed
    }

    /// Frees the scene: cancels its tasks in flight, and stops its systems in reverse. Those that
    /// are still in the background are returned, to be stopped when their tasks end.
    pub fn stop(&mut self, orphans: &mut Vec<Orphan>) -> Result<()> {
        self.cancelled.store(true, Ordering::Relaxed);
        let mut faults = Faults::default();
        let mut systems: Vec<_> = self.systems.iter_mut().collect();
        systems.sort_by_key(|system| std::cmp::Reverse(system.started));
        for system in systems {
            match (system.runner.take(), system.driver.take()) {
                (Some(mut runner), _) => faults.check(runner.system.stop()).unwrap_or(()),
                (None, driver) => orphans.extend(driver.map(Orphan)),
            }
        }
        faults.finish()
    }
}

impl Drop for Scheduler {
    /// Reached with systems still running only when another error is on its way to the caller.
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        let _ = self.stop(&mut orphans);
    }
}
