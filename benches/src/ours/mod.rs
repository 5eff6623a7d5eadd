//! Purlin's side, through its public API and with no grain size.

mod changes;
#[cfg(feature = "graphics")]
mod drawing;
mod game;
mod gameplay;
mod physics;
mod rollback;
mod snapshots;
mod spawning;
mod systems;

use purlin::{Engine, FrameCap, Registry, Result, Scene, TaskGraph, TaskManager};

use crate::kernels::NODES;
use crate::pools::{Nodes, Pool, SPAWNED};
use crate::protocol::{Order, PERIOD};

impl Pool for TaskManager {
    const TUNED: bool = false;

    fn fib(&self, n: u32) -> u64 {
        if n < 2 {
            return n.into();
        }
        let (a, b) = self.join(move || self.fib(n - 1), move || self.fib(n - 2));
        a + b
    }

    fn spawn(&self, task: &(impl Fn(usize) + Sync)) {
        self.scope(|scope| (0..SPAWNED).for_each(|number| scope.spawn(move |_| task(number))));
    }

    fn chunks<T: Send>(&self, items: &mut [T], _: usize, kernel: impl Fn(&mut [T]) + Send + Sync) {
        self.for_chunks(items, |_, chunk| kernel(chunk));
    }

    fn graph<'a>(&'a self, nodes: &'a Nodes) -> impl FnMut() + 'a {
        let mut graph = TaskGraph::new();
        let added: Vec<_> = (0..NODES).map(|node| graph.add("node", move || nodes.run(node))).collect();
        (0..NODES).for_each(|node| Nodes::predecessors(node).for_each(|before| graph.edge(added[before], added[node])));
        move || graph.run(self).expect("the layers have no cycle")
    }

    fn metronome(&self) -> impl FnMut() {
        let mut cap = FrameCap::new(PERIOD);
        move || cap.wait(Some(self))
    }
}

fn build(order: &Order, registry: Registry, scene: Scene) -> Result<Engine> {
    Engine::builder(registry).scene(scene).threads(order.threads).build()
}

fn step(engine: &mut Engine) {
    engine.step().unwrap_or_else(|error| panic!("{error}"));
}

pub fn run_engine(order: &Order) -> Result<()> {
    match &*order.workload {
        "systems_64" => systems::empty(order),
        "contended" => systems::contended(order),
        "rollback" => rollback::run(order),
        "churn" => systems::churn(order),
        "game" | "flock" => game::run(order),
        #[cfg(feature = "graphics")]
        "draw_100k" => drawing::run(order),
        "still_1k" => changes::still(order, 1000),
        "still_1m" => changes::still(order, 1_000_000),
        "prefabs_set" | "prefabs_typed" => spawning::prefabs(order),
        "hierarchy" => spawning::hierarchy(order),
        workload if crate::gameplay::WORKLOADS.contains(&workload) => gameplay::run(order),
        workload if crate::bodies::WORKLOADS.contains(&workload) => physics::run(order),
        workload if crate::snapshots::WORKLOADS.contains(&workload) => snapshots::run(order),
        _ => changes::run(order),
    }
}
