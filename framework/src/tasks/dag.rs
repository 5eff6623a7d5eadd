//! The shape of a task graph, compiled so that running it allocates nothing.

use std::sync::atomic::AtomicU64;

use super::TaskManager;
use super::disjoint::Disjoint;
use super::meter::{Meter, piece};
use super::pool::Local;
use super::region::{Payload, Region};
use crate::sync::{AtomicU32, Mutex, Ordering};

/// Nodes `0..len` and the edges between them. Compiling again reuses the buffers.
#[derive(Default)]
pub(crate) struct Dag {
    /// Node `n`'s successors are `successors[starts[n]..starts[n + 1]]`, the most urgent first.
    starts: Vec<u32>,
    successors: Vec<u32>,
    predecessors: Vec<u32>,
    /// Predecessors yet to end. A node sets its count back when it starts, ready for the next run.
    waiting: Vec<AtomicU32>,
    /// In a metered run, the longest chain that leads to each node.
    lead: Vec<AtomicU64>,
    on_main: Vec<bool>,
    /// Every node, after its predecessors. The first `roots` have none, the most urgent first.
    order: Vec<u32>,
    roots: usize,
    /// The cost of the longest path that starts at each node.
    reach: Vec<u64>,
    ready_for_main: Mutex<Vec<u32>>,
}

impl Dag {
    /// Sorts `edges`. On a cycle, returns its nodes in order and leaves the graph empty.
    pub fn compile(
        &mut self,
        len: usize,
        edges: &mut [(u32, u32)],
        cost: impl Fn(usize) -> u64,
        on_main: impl Fn(usize) -> bool,
    ) -> Result<(), Vec<u32>> {
        edges.sort_unstable();
        refill(&mut self.successors, edges.iter().map(|edge| edge.1));
        refill(&mut self.starts, (0..=len as u32).map(|node| edges.partition_point(|edge| edge.0 < node) as u32));
        refill(&mut self.predecessors, std::iter::repeat_n(0, len));
        edges.iter().for_each(|edge| self.predecessors[edge.1 as usize] += 1);
        refill(&mut self.waiting, self.predecessors.iter().map(|&count| AtomicU32::new(count)));
        refill(&mut self.on_main, (0..len).map(on_main));
        refill(&mut self.lead, (0..len).map(|_| AtomicU64::new(0)));
        self.ready_for_main.lock().reserve(len);

        refill(&mut self.order, (0..len as u32).filter(|&node| self.predecessors[node as usize] == 0));
        self.roots = self.order.len();
        let mut done = 0;
        while let Some(&node) = self.order.get(done) {
            for at in self.span(node) {
                let next = self.successors[at];
                if self.waiting[next as usize].fetch_sub(1, Ordering::Relaxed) == 1 {
                    self.order.push(next);
                }
            }
            done += 1;
        }
        if done < len {
            let cycle = self.find_cycle(edges);
            *self = Self::default();
            return Err(cycle);
        }
        refill(&mut self.waiting, self.predecessors.iter().map(|&count| AtomicU32::new(count)));

        refill(&mut self.reach, (0..len).map(cost));
        for &node in self.order.iter().rev() {
            let (span, reach) = (self.span(node), &mut self.reach);
            let successors = &mut self.successors[span];
            successors.sort_unstable_by_key(|&next| (u64::MAX - reach[next as usize], next));
            reach[node as usize] += successors.first().map_or(0, |&next| reach[next as usize]);
        }
        self.order[..self.roots].sort_unstable_by_key(|&node| (u64::MAX - self.reach[node as usize], node));
        Ok(())
    }

    /// Every node that still waits has a predecessor that does too, so walking back finds a cycle.
    fn find_cycle(&self, edges: &[(u32, u32)]) -> Vec<u32> {
        let stuck = |node: u32| self.waiting[node as usize].load(Ordering::Relaxed) > 0;
        let mut back = vec![None; self.waiting.len()];
        edges.iter().filter(|edge| stuck(edge.0)).for_each(|&(from, to)| back[to as usize] = Some(from));
        let walk = |from| std::iter::successors(from, |&node: &u32| back[node as usize]);
        let inside = walk((0..back.len() as u32).find(|&node| stuck(node))).nth(back.len());
        let mut cycle: Vec<u32> = walk(inside).skip(1).take_while(|&node| Some(node) != inside).chain(inside).collect();
        cycle.reverse();
        let first = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
        cycle.rotate_left(first);
        cycle
    }

    fn span(&self, node: u32) -> std::ops::Range<usize> {
        self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize
    }

    /// Every node, after its predecessors.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// As [`run`](Self::run), where node `n` stands for `items[indices[n]]`. The indices rise.
    pub fn run_picked<T: Send>(
        &mut self,
        tasks: &TaskManager,
        indices: &[usize],
        items: &mut [T],
        task: impl Fn(usize, &mut T) + Sync,
    ) {
        let items = Disjoint::new(items);
        assert!(indices.is_sorted_by(|one, next| one < next));
        // SAFETY: the indices differ, and a run visits each node once.
        self.run(tasks, &|node| task(indices[node], unsafe { items.item(indices[node]) }));
    }

    /// Calls `task` once for each node, after its predecessors' calls have returned.
    pub fn run(&mut self, tasks: &TaskManager, task: &(dyn Fn(usize) + Sync)) {
        let run = Run { dag: self, task, meter: Meter::open() };
        // SAFETY: each node has a credit. It becomes ready once, and goes to one job, to the list for the
        // main thread or to the chain that made it ready. Whoever runs it returns that credit.
        unsafe {
            let work = |region: &Region, payload: Payload, local: &Local| match payload.number {
                Payload::NUDGE => {
                    let ready = std::iter::from_fn(|| run.dag.ready_for_main.lock().pop());
                    ready.map(|node| run.chain(region, local, node)).sum()
                }
                node => run.chain(region, local, node as u32),
            };
            tasks.with_seat(|local| {
                local.fork(run.dag.order.len(), &work, |region| {
                    let roots = &run.dag.order[..run.dag.roots];
                    // A caller with tasks that only it can run starts on those.
                    let busy = roots.iter().any(|&node| run.dag.on_main[node as usize]);
                    let first = run.release(region, local, roots.iter().copied(), !busy);
                    first.map_or(0, |node| run.chain(region, local, node))
                });
            });
        }
    }
}

struct Run<'a> {
    dag: &'a Dag,
    task: &'a (dyn Fn(usize) + Sync),
    meter: Option<Meter>,
}

impl Run<'_> {
    /// Runs a node and then, for as long as there is one, a successor that it made ready. Returns
    /// how many ran.
    ///
    /// # Safety
    /// The caller holds the node's credit.
    unsafe fn chain(&self, region: &Region, local: &Local, first: u32) -> usize {
        let dag = self.dag;
        let (mut next, mut ran, mut tally) = (Some(first), 0, self.meter.as_ref().map(Meter::tally));
        while let Some(node) = next {
            dag.waiting[node as usize].store(dag.predecessors[node as usize], Ordering::Relaxed);
            let run = || {
                if !region.has_failed() {
                    region.catch(|| (self.task)(node as usize));
                }
            };
            let chain = piece(&mut tally, run, |span| span + dag.lead[node as usize].swap(0, Ordering::Relaxed));
            for &successor in dag.successors[dag.span(node)].iter().take_while(|_| chain > 0) {
                dag.lead[successor as usize].fetch_max(chain, Ordering::Relaxed);
            }
            ran += 1;
            // The last predecessor to count down acquires the others' writes, and passes them on.
            let is_ready = |&next: &u32| dag.waiting[next as usize].fetch_sub(1, Ordering::AcqRel) == 1;
            let ready = dag.successors[dag.span(node)].iter().copied().filter(is_ready);
            // SAFETY: only the last predecessor finds a node ready.
            next = unsafe { self.release(region, local, ready, true) };
        }
        ran
    }

    /// Hands ready nodes out, except that with `keep_one` the most urgent is returned.
    ///
    /// # Safety
    /// Each node is released once in a run, and the caller holds a credit of its own or is the owner.
    #[inline]
    unsafe fn release(
        &self,
        region: &Region,
        local: &Local,
        ready: impl Iterator<Item = u32>,
        keep_one: bool,
    ) -> Option<u32> {
        let mut kept = None;
        for node in ready {
            if self.dag.on_main[node as usize] {
                self.dag.ready_for_main.lock().push(node);
                // SAFETY: the graph's work takes a nudge to mean this list.
                unsafe { region.nudge(local) };
            } else if keep_one && kept.is_none() {
                kept = Some(node);
            } else {
                // SAFETY: the job gets the node's credit.
                local.offer(unsafe { region.job(Payload::number(node as usize)) });
            }
        }
        kept
    }
}

fn refill<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    list.clear();
    list.extend(items);
}
