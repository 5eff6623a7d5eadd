//! A whole headless frame on the standard systems, and its flock alone.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Orientation, Position, Velocity};

use super::{build, step};
use crate::protocol::{Case, Order, serve};
use crate::worlds::{self, BEAM, GAME_FRAMES_A_ROUND, GAME_HZ};

/// Copies the placement of all that moved, as a renderer would.
struct Observer(Vec<(Position, Orientation)>);

impl System for Observer {
    const NAME: &str = "observer";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes_all::<Position>().reads::<Orientation>();
        Ok(Self(Vec::new()))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0.clear();
        task.all::<(&Position, &Orientation)>()
            .changed::<Position>()
            .for_each(|(position, orientation), _| self.0.push((*position, *orientation)));
        Ok(())
    }
}

struct Game(Engine);

impl Case for Game {
    fn run(&mut self, _: usize) {
        step(&mut self.0);
    }

    fn checksum(&mut self) -> u64 {
        self.0
            .host(|host| worlds::sum_positions(host.iter::<&Position>().map(|(_, position)| position.0)))
            .unwrap_or_default()
    }

    fn runs_a_round(&self) -> Option<usize> {
        Some(GAME_FRAMES_A_ROUND)
    }
}

/// On one thread, a system's time is its work, which gives the serial share of the frame.
impl Drop for Game {
    fn drop(&mut self) {
        let report = self.0.report();
        if report.threads == 1 && report.systems.contains_key("physics") {
            eprintln!("{report}");
        }
    }
}

pub fn run(order: &Order) -> Result<()> {
    let agent = |boid: purlin_ai::Boid| {
        let (position, velocity) =
            (Vec3::new(boid.position.x, 0.0, boid.position.y), Vec3::new(boid.velocity.x, 0.0, boid.velocity.y));
        ObjectDef::new().with("flocking").value(Position(position.into())).value(Velocity(velocity))
    };
    let mut scene = worlds::agents().map(agent).fold(Scene::new().clock_hz(GAME_HZ), Scene::object);
    if order.workload == "game" {
        let ground = ObjectDef::new()
            .set("geometry.position", [0.0, -0.5, 0.0])
            .set("physics.body", "fixed")
            .set("physics.size", [400, 1, 400]);
        scene = scene.with("observer").object(ground);
        for (position, name) in worlds::beams().zip((0..).map(|number| format!("beam {number}"))) {
            scene = scene.object(ObjectDef::named(&name).set("geometry.position", position).set("physics.size", BEAM));
            scene = scene.object(ObjectDef::new().set("geometry.parent", name).set("geometry.position", DVec3::Y));
        }
    }
    let registry = Registry::new()
        .system::<Observer>()
        .system::<purlin_ai::Flocking>()
        .system::<purlin_physics::Physics>()
        .system::<purlin_geometry::Geometry>();
    serve(Game(build(order, registry.value::<Position>(), scene)?));
    Ok(())
}
