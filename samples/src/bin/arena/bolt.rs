//! Projectiles. They have no body: each casts a ray along its next step, so none passes through anything.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Bodies, Filter, Orientation, Position};

use crate::figure::is_tagged;
use crate::health::Damage;

#[derive(Serialize, Deserialize)]
pub struct Bolt {
    shooter: ObjectId,
    speed: f32,
    damage: f32,
    /// The metres that it has left to fly.
    range: f32,
}

pub struct Bolts;

impl System for Bolts {
    const NAME: &str = "bolt";
    type Object = Bolt;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().reads::<Orientation>().reads::<Tags>().needs::<dyn Bodies>().sends::<Damage>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(bodies) = task.service::<dyn Bodies>() else { return Ok(()) };
        task.each::<(&Position, &Orientation)>().par_for_each(|bolt, (position, facing), item| {
            let step = facing.0 * Vec3::NEG_Z * bolt.speed * item.delta_secs();
            let hit = bodies.cast_ray(position.0, step, Filter::default().except(bolt.shooter));
            bolt.range -= step.length();
            if let Some(hit) = hit.filter(|hit| is_tagged(hit.object, "enemy", item)) {
                item.send(hit.object, Damage(bolt.damage));
            }
            if hit.is_some() || bolt.range <= 0.0 {
                item.remove(item.id());
            } else {
                item.post(item.id(), Position(position.0 + step.as_dvec3()));
            }
        });
        Ok(())
    }
}
