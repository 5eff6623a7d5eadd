//! The scheduler: which systems are issued when, and when each lands.
//!
//! What a task reads and when its changes land follow from the clock number and the journal alone.
//! The mode only decides on which thread the task runs, and where the engine waits for it.

mod background;
mod cadence;
mod detached;
mod edges;
mod graph;
mod kept;
mod replica;
mod runner;
mod running;
mod stored;
mod timing;

pub(crate) use background::{CancelledTask, Pools};
pub(crate) use cadence::{Cadence, Elastic, SCHEDULING_KEYS};
pub(crate) use detached::Detached;
pub(crate) use edges::{Edge, resolve as resolve_edges};
pub(crate) use kept::{KeptFrameSystem, KeptSystem};
pub(crate) use runner::{Moment, Runner, Started};
pub use running::SystemStatus;
pub(crate) use running::{NewSystem, RunningSystem};
pub(crate) use stored::{Progress, SavedRunningSystem};
pub use timing::Percentiles;
pub(crate) use timing::{Account, Histogram, Measures};

use crate::error::Result;
use crate::request::Mode;
use crate::state::{Observer, Outbox, SystemIndex, UniversalScene};
use crate::system::{Catalog, Frame, World};
use cadence::Action;
use graph::Graph;

/// What the tasks that are issued together read.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub world: World<'a>,
    pub scene: &'a UniversalScene,
    pub moment: Moment<'a>,
    /// `None` for clock systems.
    pub frame: Option<&'a Frame>,
}

/// The systems of one [timing](crate::Timing). A round is [`plan`](Self::plan_clock), [`run`](Self::run),
/// [`collect`](Self::collect) and, once the outboxes have been distributed, [`give_back`](Self::give_back).
pub(crate) struct Scheduler {
    /// In the order of their names.
    pub systems: Vec<RunningSystem>,
    /// Since the engine last took it.
    pub account: Account,
    graph: Graph,
}

impl Scheduler {
    /// Of `edges`, it takes those between its own systems.
    pub fn new(systems: Vec<RunningSystem>, edges: &[Edge]) -> Self {
        let mut scheduler = Self { systems, account: Account::new(), graph: Graph::default() };
        scheduler.set_edges(edges);
        scheduler
    }

    pub fn set_edges(&mut self, edges: &[Edge]) {
        let place = |system: u32| self.place_of(system as SystemIndex).map(|place| place as u32);
        let edges = edges.iter().filter_map(|&(from, to)| place(from).zip(place(to))).collect();
        self.graph = Graph::new(&mut self.systems, edges);
    }

    /// A system's place in `systems`.
    pub fn place_of(&self, system: SystemIndex) -> Option<usize> {
        self.systems.binary_search_by_key(&system, RunningSystem::index).ok()
    }

    /// The systems' places, each after those that have an edge to it.
    pub fn in_edge_order(&self) -> Vec<usize> {
        self.graph.in_edge_order(self.systems.len())
    }

    pub fn observers(&mut self) -> impl Iterator<Item = &mut Observer> {
        self.systems.iter_mut().map(|system| &mut system.observer)
    }

    /// Decides which clock systems are issued in this clock, and which land.
    #[inline]
    pub fn plan_clock(&mut self, clock: u64, mode: Mode, mut elastic: Elastic<'_>) {
        self.graph.plan(&mut self.systems, |system| system.decide(clock, mode, &mut elastic));
    }

    /// Has the next round compile its graph, even if it is like the last.
    pub fn plan_anew(&mut self) {
        self.graph.rounds_left = 0;
    }

    /// Frame systems are issued, and land, in every frame.
    pub fn plan_frame(&mut self) {
        self.graph.plan(&mut self.systems, |system| if system.is_running() { Action::Run } else { Action::Skip });
    }

    /// Issues the tasks that were planned, and awaits those that land.
    #[inline]
    pub fn run(&mut self, around: &Surroundings<'_>, pools: &Pools) {
        self.graph.run(&mut self.systems, around, pools, &mut self.account);
    }

    /// Moves the outboxes that land to `landing`, in the order of their systems' names. A system whose
    /// task has failed is switched off and passed to `switched_off`, or is the error if it is essential.
    #[inline]
    pub fn collect(&mut self, landing: &mut Vec<Outbox>, mut switched_off: impl FnMut(SystemIndex)) -> Result<()> {
        for &place in self.graph.with_results() {
            let system = &mut self.systems[place];
            if !system.check()? {
                switched_off(system.index());
            }
        }
        self.graph.with_results().iter().for_each(|&place| self.systems[place].hand_in(landing));
        Ok(())
    }

    /// Empties an outbox that has landed, and returns its memory to its system. It is given back if
    /// that is another scheduler's.
    pub fn give_back(&mut self, mut outbox: Outbox) -> Option<Outbox> {
        outbox.clear();
        let Some(place) = self.place_of(outbox.source) else { return Some(outbox) };
        self.systems[place].outbox = outbox;
        None
    }

    /// Queues those of an outbox's edits that are for its systems.
    pub fn apply_edits(&mut self, outbox: &Outbox, catalog: &Catalog) {
        for edit in outbox.edits() {
            let Some((system, key)) = edit.name.split_once('.') else { continue };
            if let Some(place) = catalog.system(system).and_then(|system| self.place_of(system))
                && let Err(error) = self.systems[place].edit(key, &edit.value)
            {
                catalog.warn_of_edit(outbox.source, edit, &error);
            }
        }
    }
}
