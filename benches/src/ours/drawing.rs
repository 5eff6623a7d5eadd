//! The graphics system's own time, for many still objects of which a few move.

use std::time::Duration;

use purlin::prelude::*;
use purlin_graphics::Graphics;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Position, Viewpoint};
use purlin_streamer::{Caches, Streamer};

use super::step;
use crate::protocol::{CHECKED_RUNS, Case, Order, serve};

const OBJECTS: u32 = 100_000;
const ROW: u32 = 320;

/// Moves the objects that have it up and down.
struct Bob;

impl System for Bob {
    const NAME: &str = "bob";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let height = (task.clock() % 60) as f64 / 60.0;
        task.par_update(|(): &mut (), place: &Position| Position(place.0.with_y(height)));
        Ok(())
    }
}

const RUNS: usize = 5;

/// The engine, and the last figure.
struct Drawing(Engine, Duration);

impl Case for Drawing {
    fn run(&mut self, _: usize) {
        step(&mut self.0);
    }

    fn checksum(&mut self) -> u64 {
        let triangles = self.0.report().systems["graphics"].stats.get("triangles").unwrap_or_default();
        assert!(triangles > f64::from(9 * OBJECTS), "too little was drawn: {:?}", self.0.warnings());
        triangles as u64
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(RUNS)
    }

    /// The median so far of the system's primary task, which leaves out the wait for the GPU. It is
    /// read once in a round, since a report hashes the whole state and so empties the CPU's caches.
    fn figure(&mut self, _: Duration) -> Duration {
        if self.0.clock() as usize % RUNS == CHECKED_RUNS + 1 {
            self.1 = Duration::from_secs_f64(self.0.report().systems["graphics"].ms.p50 / 1e3);
        }
        self.1
    }
}

pub fn run(order: &Order) -> Result<()> {
    let cube = |number: u32| {
        let place = DVec3::new((number % ROW).into(), 0.0, (number / ROW).into()) * 2.0;
        let cube = ObjectDef::new().with("graphics").value(Position(place));
        if number.is_multiple_of(100) { cube.with("bob") } else { cube }
    };
    let registry = Registry::new().system::<Graphics>().system::<Streamer>().module::<Caches>().system::<Bob>();
    let scene = (0..OBJECTS).map(cube).fold(Scene::new().set("graphics.offscreen_every", 1), Scene::object);
    let mut engine = Engine::builder(registry).scene(scene).threads(order.threads).size(1280, 720).build()?;
    // From a corner, where nearly all are in view and the nearest cast shadows.
    let viewpoint = Viewpoint::orbiting(DVec3::new(30.0, 0.0, 30.0), 60.0, 225.0, 20.0, 60.0);
    engine.host(|host| host.post(ObjectId::SCENE, viewpoint))?;
    serve(Drawing(engine, Duration::ZERO));
    Ok(())
}
