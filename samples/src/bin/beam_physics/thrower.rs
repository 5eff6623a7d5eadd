//! Throws balls: by script, and wherever the player clicks.

use purlin::MouseButton;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Click, Position};

/// What falls off the edge of the ground is removed at this depth.
const ABYSS: f64 = -100.0;

#[derive(Deserialize)]
struct Throw {
    at: f64,
    from: DVec3,
    velocity: Vec3,
}

#[derive(Deserialize)]
pub struct Thrower {
    /// Of a ball thrown by a click.
    speed: f32,
    script: Vec<Throw>,
}

impl System for Thrower {
    const NAME: &str = "thrower";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Click>().reads::<Position>();
        setup.settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let now = task.time()..task.time() + task.delta();
        for scripted in self.script.iter().filter(|scripted| now.contains(&Time::from_secs(scripted.at))) {
            let waver = Vec3::Z * task.rng().range(-0.2..0.2);
            throw(scripted.from, scripted.velocity + waver, task);
        }
        for (_, click) in task.events::<Click>().filter(|(_, click)| click.button == MouseButton::Left) {
            throw(click.origin + click.direction.as_dvec3() * 3.0, click.direction * self.speed + Vec3::Y * 3.0, task);
        }
        task.each::<&Position>().for_each(|(), position, ball| {
            if position.0.y < ABYSS {
                ball.remove(ball.id());
            }
        });
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

fn throw(from: DVec3, velocity: Vec3, task: &mut Task<Thrower>) {
    task.create(ObjectDef::from_prefab("ball").set("geometry.position", from).set("physics.velocity", velocity));
}
