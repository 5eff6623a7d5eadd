//! A simulation and its presentation, which start and stop together.

use std::sync::atomic::Ordering;

use crate::error::{Faults, Result};
use crate::history::Trail;
use crate::presentation::Presentation;
use crate::request::Request;
use crate::scheduler::{Account, CancelledTask, RunningSystem};
use crate::simulation::Simulation;
use crate::state::{AnyColumn, TypeIndex};

pub(super) struct RunningScene {
    pub simulation: Simulation,
    pub presentation: Presentation,
    /// `None` while there is nothing to go back to.
    pub trail: Option<Trail>,
}

impl RunningScene {
    /// Its systems of every timing, in the order of their names.
    pub fn systems(&self) -> Vec<&RunningSystem> {
        let frame_systems = &self.presentation.systems;
        let schedulers = [&self.simulation.scheduler, &frame_systems.before, &frame_systems.alongside];
        let mut systems: Vec<_> = schedulers.into_iter().flat_map(|scheduler| &scheduler.systems).collect();
        systems.sort_by_key(|system| system.index());
        systems
    }

    /// In no particular order.
    pub fn systems_mut(&mut self) -> impl Iterator<Item = &mut RunningSystem> {
        self.simulation.scheduler.systems.iter_mut().chain(self.presentation.systems.iter_mut())
    }

    /// The values of a type, whether they are simulated or for the eye alone.
    pub fn column(&self, index: TypeIndex) -> Option<&dyn AnyColumn> {
        self.simulation.state.columns.get(index).or_else(|| self.presentation.view.values.columns.get(index))
    }

    /// The requests that have landed and wait to be carried out.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.simulation.environment.requests.iter().chain(&self.presentation.requests)
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        self.simulation.environment.requests.drain(..).chain(self.presentation.requests.drain(..)).collect()
    }

    /// Moves this frame's work to `total`. Of the clocks and what ran alongside them, the longer is on
    /// the critical path.
    pub fn settle_account(&mut self, total: &mut Account) {
        let (clocks, frame_systems) = (&mut self.simulation.scheduler.account, &mut self.presentation.systems);
        let alongside = &mut frame_systems.alongside.account;
        if alongside.span() > clocks.span() {
            clocks.chain.clear()
        } else {
            alongside.chain.clear()
        }
        for account in [&mut frame_systems.before.account, clocks, alongside] {
            total.absorb(account);
        }
    }

    /// Cancels its tasks in flight, and stops its systems in reverse. Those that are still in the
    /// background are added to `cancelled`, to be stopped when their tasks end.
    pub fn stop(&mut self, cancelled: &mut Vec<CancelledTask>) -> Result<()> {
        self.presentation.systems.host.context.cancelled.store(true, Ordering::Relaxed);
        let (mut systems, mut faults) = (self.systems_mut().collect::<Vec<_>>(), Faults::default());
        systems.sort_by_key(|system| std::cmp::Reverse(system.start_order));
        for system in systems {
            faults.check(system.stop(cancelled));
        }
        faults.finish()
    }
}

impl Drop for RunningScene {
    /// Reached with systems still running only when another error is on its way to the caller.
    fn drop(&mut self) {
        let _ = self.stop(&mut Vec::new());
    }
}
