//! The seven workloads of a bare pool, written once against what each pool has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::kernels::{self, NODES, WIDTH};
use crate::protocol::{Case, Metronome, serve, serve_simple};

pub const FIB: u32 = 30;
pub const SPAWNED: usize = 10_000;

/// The values of the graph's nodes.
pub struct Nodes(Vec<AtomicU64>);

impl Nodes {
    pub fn predecessors(node: usize) -> impl Iterator<Item = usize> {
        (0..if node < WIDTH { 0 } else { 3 }).map(move |which| kernels::predecessor(node, which))
    }

    pub fn run(&self, node: usize) {
        let inputs = Self::predecessors(node).fold(0_u64, |sum, before| sum.wrapping_add(self.0[before].load(Relaxed)));
        self.0[node].store(kernels::node(node, inputs), Relaxed);
    }
}

/// A pool's methods for a workload that it has no API for are never called.
pub trait Pool {
    /// Whether it takes a grain size.
    const TUNED: bool = true;

    fn fib(&self, n: u32) -> u64;
    /// Runs [`SPAWNED`] tasks that do nothing but be told their numbers.
    fn spawn(&self, task: &(impl Fn(usize) + Sync));
    fn chunks<T: Send>(&self, items: &mut [T], grain: usize, kernel: impl Fn(&mut [T]) + Send + Sync);
    fn graph<'a>(&'a self, nodes: &'a Nodes) -> impl FnMut() + 'a;

    fn metronome(&self) -> impl FnMut() {
        let mut metronome = Metronome(Instant::now());
        move || metronome.wait()
    }
}

struct Loop<'a, P, T, K, W> {
    pool: &'a P,
    items: Vec<T>,
    kernel: K,
    sum: fn(&[T]) -> u64,
    grains: &'static [usize],
    wait: Option<W>,
}

impl<P: Pool, T: Send, K: Fn(&mut [T]) + Send + Sync + Copy, W: FnMut()> Case for Loop<'_, P, T, K, W> {
    fn run(&mut self, grain: usize) {
        self.pool.chunks(&mut self.items, grain, self.kernel);
    }

    fn checksum(&mut self) -> u64 {
        (self.sum)(&self.items)
    }

    fn grains(&self) -> &'static [usize] {
        if P::TUNED { self.grains } else { &[1] }
    }

    fn runs_a_round(&self) -> Option<usize> {
        self.wait.as_ref().map(|_| 16)
    }

    fn wait(&mut self) {
        self.wait.iter_mut().for_each(|wait| wait());
    }
}

pub fn run(pool: &impl Pool, workload: &str) {
    let particles = |count, grains| {
        let items = (0..count).map(kernels::particle).collect();
        serve(Loop {
            pool,
            items,
            kernel: kernels::integrate,
            sum: kernels::sum_particles,
            grains,
            wait: None::<fn()>,
        });
    };
    let chores = |skewed: bool, grains| {
        let (items, wait) =
            ((0..1000).map(|index| kernels::chore(index, skewed)).collect(), (!skewed).then(|| pool.metronome()));
        serve(Loop { pool, items, kernel: kernels::work, sum: kernels::sum_chores, grains, wait });
    };
    match workload {
        "join" => serve_simple(0, |result| *result = pool.fib(std::hint::black_box(FIB)), |result| *result),
        "spawn" => {
            // Only the checksum's run counts its tasks, since the timed ones must be empty.
            let count = |(): &mut ()| {
                let sum = AtomicU64::new(0);
                pool.spawn(&|number| _ = sum.fetch_add(number as u64, Relaxed));
                sum.into_inner()
            };
            serve_simple((), |()| pool.spawn(&|number| _ = std::hint::black_box(number)), count);
        }
        "for_100k" => particles(100_000, &[256, 1024, 4096, 12_500, 50_000]),
        "for_1k" => particles(1000, &[64, 125, 250, 500, 1000]),
        "skewed" => chores(true, &[1, 2, 5, 10, 25]),
        "burst" => chores(false, &[8, 32, 125, 500]),
        _ => {
            let nodes = Nodes((0..NODES).map(|_| AtomicU64::new(0)).collect());
            let last_layer =
                || nodes.0[NODES - WIDTH..].iter().fold(0_u64, |sum, value| sum.wrapping_add(value.load(Relaxed)));
            serve_simple(pool.graph(&nodes), |run| run(), |_| last_layer());
        }
    }
}

/// One thread, and no pool.
pub struct Serial;

impl Pool for Serial {
    const TUNED: bool = false;

    fn fib(&self, n: u32) -> u64 {
        if n < 2 { n.into() } else { self.fib(n - 1) + self.fib(n - 2) }
    }

    fn spawn(&self, task: &(impl Fn(usize) + Sync)) {
        (0..SPAWNED).for_each(task);
    }

    fn chunks<T: Send>(&self, items: &mut [T], _: usize, kernel: impl Fn(&mut [T]) + Send + Sync) {
        kernel(items);
    }

    fn graph<'a>(&'a self, nodes: &'a Nodes) -> impl FnMut() + 'a {
        || (0..NODES).for_each(|node| nodes.run(node))
    }
}
