//! Runs one round of a scheduler's systems as a task graph.

use std::cmp::Reverse;
use std::sync::{PoisonError, RwLock};

use smallvec::SmallVec;

use super::cadence::Action;
use super::{Account, Edge, Pools, RunningSystem, Surroundings};
use crate::state::slots::SlotSet;
use crate::state::{Outbox, SlotSets};
use crate::sync::Stopwatch;
use crate::tasks::{Dag, Nanos};

/// Waking a thread costs about this much, so less work than this is not shared.
pub(super) const WORTH_SHARING: Nanos = 25_000;
/// Rounds after which the graph is compiled again, so that "longest path first" follows the costs.
const REPLAN: u32 = 256;

/// Systems are named by their places in their scheduler, except where it says `SystemIndex`.
#[derive(Default)]
pub(super) struct Graph {
    edges: Vec<Edge>,
    /// Rounds until it is compiled again, unless an action changes first.
    pub rounds_left: u32,
    /// The systems with something to do, which are the graph's nodes.
    active: Vec<usize>,
    /// Between nodes.
    bound: Vec<Edge>,
    dag: Dag,
    is_worth_sharing: bool,
    /// For each system: those that post, send or offer something that it uses; those that run before it in
    /// this round, by any chain of edges; and those with an edge straight to it. The sets are of places.
    suppliers: Vec<SlotSet>,
    ancestors: Vec<SlotSet>,
    predecessors: Vec<Vec<usize>>,
    /// For each system, the suppliers among its ancestors, the strongest first. It sees their posts.
    sources: Vec<Vec<usize>>,
    /// Where a system leaves its outbox for its successors, during a round. Locks are never contended.
    published: Vec<RwLock<Outbox>>,
    /// For each system, the length of the longest chain that ends with it.
    finish: Vec<Nanos>,
    /// Those that have landed in this round with something in their outbox, or with an error.
    with_results: Vec<usize>,
}

impl Graph {
    pub fn new(systems: &mut [RunningSystem], edges: Vec<Edge>) -> Self {
        systems.iter_mut().for_each(|system| system.observer.saw.clear());
        let mut writers = SlotSets::default();
        for (system, place) in systems.iter().zip(0..) {
            let written = system.observer.access.uses().iter().filter(|used| used.writes);
            written.for_each(|used| writers.get_mut(used.index).insert(place));
        }
        let suppliers = |system: &RunningSystem| {
            let mut all = SlotSet::new();
            system.observer.access.uses().iter().for_each(|used| all.add_all(writers.get(used.index)));
            all
        };
        Self {
            edges,
            suppliers: systems.iter().map(suppliers).collect(),
            ancestors: vec![SlotSet::new(); systems.len()],
            predecessors: vec![Vec::new(); systems.len()],
            sources: vec![Vec::new(); systems.len()],
            published: systems.iter().map(|_| RwLock::default()).collect(),
            finish: vec![0; systems.len()],
            with_results: Vec::with_capacity(systems.len()),
            ..Self::default()
        }
    }

    pub fn in_edge_order(&self, systems: usize) -> Vec<usize> {
        let mut dag = Dag::default();
        dag.compile(systems, &mut self.edges.clone(), |_| 0, |_| false).expect("cycles are refused at the start");
        dag.order().iter().map(|&system| system as usize).collect()
    }

    /// Gives each system its action, and compiles the graph unless it is the last round's.
    #[inline]
    pub fn plan(&mut self, systems: &mut [RunningSystem], mut decide: impl FnMut(&mut RunningSystem) -> Action) {
        /// What moving to another core adds to a system's time. Were it counted, many empty systems
        /// that had been shared once would seem worth sharing for ever.
        const HANDOVER: Nanos = 2_000;
        let (mut is_same, mut total, mut longest) = (true, 0, 0);
        for system in &mut *systems {
            let action = decide(system);
            is_same &= std::mem::replace(&mut system.action, action) == action;
            if action != Action::Skip && system.measures.cost > HANDOVER {
                total += system.measures.cost - HANDOVER;
                longest = longest.max(system.measures.cost - HANDOVER);
            }
        }
        // Other threads could take all but the longest task.
        self.is_worth_sharing = total - longest > WORTH_SHARING;
        if !is_same || self.rounds_left == 0 {
            self.compile(systems);
        }
        self.rounds_left -= 1;
    }

    /// An edge binds where its source lands and its target is issued.
    fn compile(&mut self, systems: &mut [RunningSystem]) {
        self.rounds_left = REPLAN;
        self.active.clear();
        self.active.extend((0..systems.len()).filter(|&system| systems[system].action != Action::Skip));
        let active = &self.active;
        let node = |system: u32| active.partition_point(|&other| other < system as usize) as u32;
        let binds =
            |&&(from, to): &&Edge| systems[from as usize].action.lands() && systems[to as usize].action.issues();
        self.bound.clear();
        self.bound.extend(self.edges.iter().filter(binds).map(|&(from, to)| (node(from), node(to))));
        let system = |node: usize| &systems[active[node]];
        let compiled = self.dag.compile(
            active.len(),
            &mut self.bound,
            |node| system(node).measures.cost,
            |node| system(node).on_main,
        );
        compiled.expect("cycles are refused at the start");

        self.find_sources(systems);
    }

    /// A system sees its predecessors, and all that they saw.
    fn find_sources(&mut self, systems: &mut [RunningSystem]) {
        self.ancestors.iter_mut().for_each(SlotSet::clear);
        self.predecessors.iter_mut().for_each(Vec::clear);
        for &node in self.dag.order() {
            // Compiling has sorted the edges.
            let edges = &self.bound[self.bound.partition_point(|edge| edge.0 < node)..];
            let from = self.active[node as usize];
            for to in edges.iter().take_while(|edge| edge.0 == node).map(|edge| self.active[edge.1 as usize]) {
                let [earlier, own] = self.ancestors.get_disjoint_mut([from, to]).expect("no edge is a loop");
                own.add_all(earlier);
                own.insert(from as u32);
                self.predecessors[to].push(from);
            }
        }
        systems.iter_mut().for_each(|system| system.has_successors = false);
        for (place, sources) in self.sources.iter_mut().enumerate() {
            self.ancestors[place].keep_only(&self.suppliers[place]);
            sources.clear();
            sources.extend(self.ancestors[place].iter().map(|source| source as usize));
            let mut saw = std::mem::take(&mut systems[place].observer.saw);
            saw.clear();
            saw.extend(sources.iter().map(|&source| systems[source].index()));
            systems[place].observer.saw = saw;
            sources.sort_unstable_by_key(|&source| Reverse((systems[source].observer.access.priority, source)));
            sources.iter().for_each(|&source| systems[source].has_successors = true);
        }
    }

    /// Carries out each system's action.
    #[inline]
    pub fn run(
        &mut self,
        systems: &mut [RunningSystem],
        around: &Surroundings<'_>,
        pools: &Pools,
        account: &mut Account,
    ) {
        let (sources, published) = (&self.sources[..], &self.published[..]);
        let act = |place: usize, system: &mut RunningSystem, watch: &mut Stopwatch| {
            if system.has_successors || !system.observer.saw.is_empty() {
                act_along_edges(system, &sources[place], published, place, around, pools);
            } else {
                system.act(&[], around, pools);
            }
            system.note(watch.lap());
        };
        if self.is_worth_sharing && pools.frame.threads() > 1 {
            self.dag.run_picked(&pools.frame, &self.active, systems, |place, system| {
                act(place, system, &mut Stopwatch::start())
            });
        } else {
            let mut watch = Stopwatch::start();
            for place in self.dag.order().iter().map(|&node| self.active[node as usize]) {
                act(place, &mut systems[place], &mut watch);
            }
        }
        self.finish_round(systems, account);
    }

    /// Returns the published outboxes, and adds up the work and the longest chain.
    pub fn finish_round(&mut self, systems: &mut [RunningSystem], account: &mut Account) {
        let latest = |finish: &[Nanos], of: &[usize]| of.iter().copied().max_by_key(|&system| finish[system]);
        self.with_results.clear();
        let mut last = None;
        for place in self.dag.order().iter().map(|&node| self.active[node as usize]) {
            let system = &mut systems[place];
            if system.has_successors {
                std::mem::swap(
                    &mut system.outbox,
                    self.published[place].get_mut().unwrap_or_else(PoisonError::into_inner),
                );
            }
            if system.action.lands() && system.has_result() {
                self.with_results.push(place);
            }
            let lead = latest(&self.finish, &self.predecessors[place]).map_or(0, |source| self.finish[source]);
            self.finish[place] = lead + system.measures.effort.span;
            account.work += system.measures.effort.work;
            last = last.max(Some((self.finish[place], place)));
        }
        self.with_results.sort_unstable();
        // The critical path is followed back from the system that finished last.
        let chain = std::iter::successors(last.map(|(_, place)| place), |&system| {
            latest(&self.finish, &self.predecessors[system])
        });
        account.chain.extend(chain.map(|system| (systems[system].entry.name, systems[system].measures.effort.span)));
    }

    /// Rising.
    pub fn with_results(&self) -> &[usize] {
        &self.with_results
    }
}

#[inline(never)]
fn act_along_edges(
    system: &mut RunningSystem,
    sources: &[usize],
    published: &[RwLock<Outbox>],
    place: usize,
    around: &Surroundings<'_>,
    pools: &Pools,
) {
    let guards: SmallVec<[_; 16]> =
        sources.iter().map(|&source| published[source].read().unwrap_or_else(PoisonError::into_inner)).collect();
    let overlay: SmallVec<[&Outbox; 16]> =
        guards.iter().map(|outbox| &**outbox).filter(|outbox| outbox.touched).collect();
    // Events arrive in the order of their senders' names, as they do in a distribution.
    let mut by_name = overlay.clone();
    by_name.sort_unstable_by_key(|outbox| outbox.source);
    by_name.iter().for_each(|outbox| system.observer.see_through_edge(outbox, around.scene, &pools.frame));
    system.act(&overlay, around, pools);
    if system.has_successors {
        std::mem::swap(&mut system.outbox, &mut published[place].write().unwrap_or_else(PoisonError::into_inner));
    }
}
