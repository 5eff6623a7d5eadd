//! Runs the systems of one timing as a task graph.

use std::cmp::Reverse;

use super::edges::Edge;
use super::runner::Moment;
use super::scheduled::{Action, Shared};
use super::{Account, Nanos, Pools, Scheduled, Scheduler};
use crate::error::Result;
use crate::state::{Observer, Outbox, SystemIndex};
use crate::sync::now;
use crate::system::{Frame, Timing};
use crate::tasks::Dag;

/// Waking a thread costs about this much, so less work than this is not shared.
pub(super) const WORTH_SHARING: Nanos = 25_000;
/// Runs after which the graph is compiled again, so that "longest path first" follows the costs.
const REPLAN: u32 = 256;

#[derive(Default)]
pub(super) struct Group {
    pub members: Vec<SystemIndex>,
    edges: Vec<Edge>,
    /// The actions that the graph was compiled for, and how often it has run since.
    planned: Vec<Action>,
    age: u32,
    /// The systems with something to do, which are the graph's nodes, and those of them that land.
    active: Vec<SystemIndex>,
    pub landing: Vec<SystemIndex>,
    bound: Vec<Edge>,
    dag: Dag,
    /// For each system, the length of the longest chain that ends with it.
    finish: Vec<Nanos>,
}

impl Group {
    pub fn new(timing: Timing, systems: &[Scheduled], edges: &[Edge]) -> Self {
        let is_member = |system: usize| systems[system].entry.timing == timing;
        Self {
            members: (0..systems.len()).filter(|&system| is_member(system)).collect(),
            edges: edges.iter().copied().filter(|edge| is_member(edge.0 as usize)).collect(),
            finish: vec![0; systems.len()],
            ..Self::default()
        }
    }

    /// The members, each after those that have an edge to it.
    pub fn in_edge_order(&self) -> Vec<SystemIndex> {
        let mut dag = Dag::default();
        let compiled = dag.compile(self.finish.len(), &mut self.edges.clone(), |_| 0, |_| false);
        compiled.expect("cycles are refused at the start");
        dag.order().iter().map(|&system| system as usize).filter(|system| self.members.contains(system)).collect()
    }

    /// An edge binds where its source lands and its target is issued.
    fn plan(&mut self, systems: &[Scheduled], observers: &mut [Observer]) {
        let action = |system: SystemIndex| systems[system].action;
        self.age += 1;
        if self.age < REPLAN && self.planned.iter().copied().eq(self.members.iter().map(|&system| action(system))) {
            return;
        }
        self.age = 0;
        self.planned.clear();
        self.planned.extend(self.members.iter().map(|&system| action(system)));
        self.active.clear();
        self.active.extend(self.members.iter().filter(|&&system| action(system) != Action::Skip));
        self.landing.clear();
        self.landing.extend(self.members.iter().filter(|&&system| action(system).lands()));

        let active = &self.active;
        let node = |system: u32| active.partition_point(|&other| other < system as usize) as u32;
        let binds = |&&(from, to): &&Edge| action(from as usize).lands() && action(to as usize).issues();
        self.bound.clear();
        self.bound.extend(self.edges.iter().filter(binds).map(|&(from, to)| (node(from), node(to))));
        let cost = |node: usize| systems[active[node]].cost;
        let compiled = self.dag.compile(active.len(), &mut self.bound, cost, |node| systems[active[node]].on_main);
        compiled.expect("cycles are refused at the start");

        // A system sees its predecessors, and all that they saw.
        self.members.iter().for_each(|&system| observers[system].saw.clear());
        for &to in self.dag.order() {
            let mut saw = std::mem::take(&mut observers[active[to as usize]].saw);
            for from in self.bound.iter().filter(|edge| edge.1 == to).map(|edge| active[edge.0 as usize]) {
                saw.push(from);
                saw.extend_from_slice(&observers[from].saw);
            }
            saw.sort_unstable_by_key(|&source| Reverse((observers[source].access.priority, source)));
            saw.dedup();
            observers[active[to as usize]].saw = saw;
        }
    }

    fn in_order(&self) -> impl Iterator<Item = SystemIndex> {
        self.dag.order().iter().map(|&node| self.active[node as usize])
    }

    fn is_worth_sharing(&self, systems: &[Scheduled]) -> bool {
        /// What moving to another core adds to a system's time. Were it counted, many empty systems
        /// that had been shared once would seem worth sharing for ever.
        const HANDOVER: Nanos = 2_000;
        let costs = self.active.iter().map(|&system| systems[system].cost.saturating_sub(HANDOVER));
        let (total, dearest) = costs.fold((0, 0), |(total, dearest), cost| (total + cost, cost.max(dearest)));
        total - dearest > WORTH_SHARING
    }

    /// Adds the last run's work, and the systems on its longest chain.
    fn account_for(&mut self, systems: &[Scheduled], observers: &[Observer], account: &mut Account) {
        let latest = |finish: &[Nanos], of: &[SystemIndex]| of.iter().copied().max_by_key(|&system| finish[system]);
        for system in self.dag.order().iter().map(|&node| self.active[node as usize]) {
            let lead = latest(&self.finish, &observers[system].saw).map_or(0, |source| self.finish[source]);
            self.finish[system] = lead + systems[system].effort.span;
            account.work += systems[system].effort.work;
        }
        let last = latest(&self.finish, &self.active);
        let chain = std::iter::successors(last, |&system| latest(&self.finish, &observers[system].saw));
        account.chain.extend(chain.map(|system| (systems[system].entry.name, systems[system].effort.span)));
    }
}

impl Scheduler {
    /// Carries out each member's action, and acts on the outcomes of those that land.
    pub(super) fn run_group(&mut self, group: &mut Group, pools: &Pools, frame: Option<&Frame>) -> Result<()> {
        let (systems, observers) = (&mut self.systems[..], &mut self.state.observers[..]);
        group.plan(systems, observers);
        let (store, moment) = (&self.state.store, Moment::new(self.clock, self.hz, &self.variables));
        if pools.frame.threads() > 1 && group.is_worth_sharing(systems) {
            let shared = Shared { store, outboxes: &self.outboxes, pools, moment, frame };
            group.dag.run_picked(&pools.frame, &group.active, systems, observers, |system, observer| {
                let start = now();
                system.act(observer, &mut shared.outboxes[system.index].write(), &shared);
                system.measure(start);
            });
        } else {
            let mut start = now();
            for index in group.in_order() {
                let (system, observer) = (&mut systems[index], &mut observers[index]);
                if observer.saw.is_empty() {
                    let own: &mut Outbox = self.outboxes[index].get_mut();
                    system.act(observer, own, &Shared { store, outboxes: &[], pools, moment, frame });
                } else {
                    system.act(
                        observer,
                        &mut self.outboxes[index].write(),
                        &Shared { store, outboxes: &self.outboxes, pools, moment, frame },
                    );
                }
                start = system.measure(start);
            }
        }
        group.account_for(systems, observers, &mut self.account);
        group.landing.iter().try_for_each(|&index| self.check(index))
    }
}
