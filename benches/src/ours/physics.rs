//! A whole clock of the physics system, with another that needs its `Bodies`.

use purlin::prelude::*;
use purlin_interfaces::{Bodies, Filter, Position};

use super::{build, step};
use crate::bodies::{self, Body, Kind, RAY};
use crate::protocol::{Case, Order, serve};
use crate::worlds::GAME_HZ;

struct Lookout;

impl System for Lookout {
    const NAME: &str = "lookout";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.needs::<dyn Bodies>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let bodies = task.service::<dyn Bodies>();
        std::hint::black_box(bodies.and_then(|bodies| bodies.cast_ray(RAY[0].into(), RAY[1], Filter::default())));
        Ok(())
    }
}

struct Stepped {
    engine: Engine,
    scene: bodies::Bodies,
}

impl Case for Stepped {
    fn run(&mut self, _: usize) {
        step(&mut self.engine);
    }

    fn checksum(&mut self) -> u64 {
        // A beam that falls clear of the pile may go to sleep.
        let awake = self.engine.report().systems["physics"].stats.get("awake").unwrap_or(0.0);
        assert!((0.995..=1.0).contains(&(awake / self.scene.awake as f64)), "{awake} bodies are awake");
        let sum =
            self.engine.host(|host| self.scene.checksum(host.iter::<&Position>().map(|(_, position)| position.0)));
        sum.unwrap_or_default()
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(self.scene.steps_a_round)
    }
}

fn object(body: &Body) -> ObjectDef {
    let object = ObjectDef::new()
        .set("geometry.position", body.position)
        .set("geometry.orientation", body.orientation)
        .set("physics.size", body.size);
    match body.kind {
        Kind::Fixed => object.set("physics.body", "fixed"),
        Kind::Dynamic => object,
        Kind::Ball => object.set("physics.shape", "ball").set("physics.velocity", body.velocity),
    }
}

pub fn run(order: &Order) -> Result<()> {
    let scene = bodies::Bodies::named(&order.workload);
    let objects = scene.all.iter().map(object).fold(Scene::new().clock_hz(GAME_HZ).with("lookout"), Scene::object);
    let registry = Registry::new()
        .system::<Lookout>()
        .system::<purlin_physics::Physics>()
        .system::<purlin_geometry::Geometry>()
        .value::<Position>();
    let mut engine = build(order, registry, objects)?;
    (0..scene.settling).for_each(|_| step(&mut engine));
    serve(Stepped { engine, scene });
    Ok(())
}
