//! rayon, chili and bevy_tasks.

use std::sync::atomic::{AtomicU8, Ordering};

use rayon::prelude::*;

use crate::kernels::{NODES, WIDTH};
use crate::pools::{Nodes, Pool, SPAWNED};
use crate::protocol::Order;

/// A graph for pools that can spawn: a node spawns each successor that it makes ready.
struct Countdown<'a> {
    nodes: &'a Nodes,
    successors: Vec<Vec<usize>>,
    waiting: Vec<AtomicU8>,
}

impl<'a> Countdown<'a> {
    fn new(nodes: &'a Nodes) -> Self {
        let mut successors = vec![Vec::new(); NODES];
        (0..NODES).for_each(|node| Nodes::predecessors(node).for_each(|before| successors[before].push(node)));
        Self { nodes, successors, waiting: (0..NODES).map(|_| AtomicU8::new(3)).collect() }
    }

    fn run(&self, node: usize, spawn: impl FnMut(usize)) {
        self.waiting[node].store(3, Ordering::Relaxed);
        self.nodes.run(node);
        self.successors[node]
            .iter()
            .copied()
            .filter(|&next| self.waiting[next].fetch_sub(1, Ordering::AcqRel) == 1)
            .for_each(spawn);
    }
}

/// Driven from inside its pool.
struct Rayon;

impl Pool for Rayon {
    fn fib(&self, n: u32) -> u64 {
        if n < 2 {
            return n.into();
        }
        let (a, b) = rayon::join(move || Self.fib(n - 1), move || Self.fib(n - 2));
        a + b
    }

    fn spawn(&self, task: &(impl Fn(usize) + Sync)) {
        rayon::scope(|scope| (0..SPAWNED).for_each(|number| scope.spawn(move |_| task(number))));
    }

    fn chunks<T: Send>(&self, items: &mut [T], grain: usize, kernel: impl Fn(&mut [T]) + Send + Sync) {
        // Without the limit it stops splitting early, and the grain size has no say.
        items.par_chunks_mut(grain).with_max_len(1).for_each(kernel);
    }

    fn graph<'a>(&'a self, nodes: &'a Nodes) -> impl FnMut() + 'a {
        fn spawn<'s>(scope: &rayon::Scope<'s>, graph: &'s Countdown, node: usize) {
            scope.spawn(move |scope| graph.run(node, |next| spawn(scope, graph, next)));
        }
        let graph = Countdown::new(nodes);
        move || rayon::scope(|scope| (0..WIDTH).for_each(|node| spawn(scope, &graph, node)))
    }
}

struct Chili(chili::ThreadPool);

impl Pool for Chili {
    fn fib(&self, n: u32) -> u64 {
        fn fib(scope: &mut chili::Scope<'_>, n: u32) -> u64 {
            if n < 2 {
                return n.into();
            }
            let (a, b) = scope.join(move |scope| fib(scope, n - 1), move |scope| fib(scope, n - 2));
            a + b
        }
        fib(&mut self.0.scope(), n)
    }

    fn spawn(&self, _: &(impl Fn(usize) + Sync)) {
        unreachable!("chili cannot spawn")
    }

    fn chunks<T: Send>(&self, items: &mut [T], grain: usize, kernel: impl Fn(&mut [T]) + Send + Sync) {
        fn halve<T: Send>(
            scope: &mut chili::Scope<'_>,
            items: &mut [T],
            grain: usize,
            kernel: &(impl Fn(&mut [T]) + Sync),
        ) {
            if items.len() <= grain {
                return kernel(items);
            }
            let (a, b) = items.split_at_mut(items.len() / 2);
            // Its default looks for a heartbeat once in 64 joins, which suits much smaller leaves.
            scope.join_with_heartbeat_every::<1, _, _, _, _>(
                |scope| halve(scope, a, grain, kernel),
                |scope| halve(scope, b, grain, kernel),
            );
        }
        halve(&mut self.0.scope(), items, grain, &kernel);
    }

    fn graph<'a>(&'a self, _: &'a Nodes) -> impl FnMut() + 'a {
        || unreachable!("chili has no graph")
    }
}

impl Pool for bevy_tasks::TaskPool {
    fn fib(&self, _: u32) -> u64 {
        unreachable!("bevy_tasks has no join")
    }

    fn spawn(&self, task: &(impl Fn(usize) + Sync)) {
        self.scope(|scope| (0..SPAWNED).for_each(|number| scope.spawn(async move { task(number) })));
    }

    fn chunks<T: Send>(&self, mut items: &mut [T], grain: usize, kernel: impl Fn(&mut [T]) + Send + Sync) {
        bevy_tasks::ParallelSliceMut::par_chunk_map_mut(&mut items, self, grain, |_, chunk| kernel(chunk));
    }

    fn graph<'a>(&'a self, nodes: &'a Nodes) -> impl FnMut() + 'a {
        fn spawn<'s, 'e>(scope: &'s bevy_tasks::Scope<'s, 'e, ()>, graph: &'e Countdown, node: usize) {
            scope.spawn(async move { graph.run(node, |next| spawn(scope, graph, next)) });
        }
        let graph = Countdown::new(nodes);
        move || _ = self.scope(|scope| (0..WIDTH).for_each(|node| spawn(scope, &graph, node)))
    }
}

pub fn bevy_pool(workers: usize) -> bevy_tasks::TaskPool {
    bevy_tasks::TaskPoolBuilder::new().num_threads(workers).build()
}

pub fn run(Order { workload, implementation, threads }: &Order) -> purlin::Result<()> {
    match &**implementation {
        "rayon" => rayon::ThreadPoolBuilder::new()
            .num_threads(*threads)
            .build()?
            .install(|| crate::pools::run(&Rayon, workload)),
        "chili" => {
            let config = chili::Config { thread_count: std::num::NonZero::new(*threads), ..Default::default() };
            crate::pools::run(&Chili(chili::ThreadPool::with_config(config)), workload);
        }
        // The thread that opens a scope works too.
        _ => crate::pools::run(&bevy_pool(threads - 1), workload),
    }
    Ok(())
}
