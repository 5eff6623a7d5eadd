//! Enemies, which chase their prey and hit it.

use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Bodies, Filter, Position, Stride};

use crate::health::Damage;

#[derive(Serialize, Deserialize)]
pub struct Enemy {
    prey: Option<ObjectId>,
    speed: f32,
    reach: f32,
    damage: f32,
    /// Seconds between two hits.
    pause: f32,
    #[serde(default)]
    wait: f32,
}

pub struct Enemies;

impl System for Enemies {
    const NAME: &str = "enemy";
    type Object = Enemy;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().needs::<dyn Bodies>().posts::<Stride>().sends::<Damage>();
        Ok(Self)
    }

    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if let Some(enemy) = task.object_mut(id) {
            enemy.prey = None;
        }
        task.post(id, Stride(Vec3::ZERO));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<&Position>().par_for_each(|enemy, &Position(place), item| {
            let Some((prey, goal)) = enemy.prey.and_then(|prey| Some((prey, item.get::<Position>(prey)?))) else {
                return;
            };
            let way = (goal.0 - place).as_vec3();
            enemy.wait -= item.delta_secs();
            if way.length() <= enemy.reach && enemy.wait <= 0.0 {
                enemy.wait = enemy.pause;
                item.send(prey, Damage(enemy.damage));
            }
            // It steps aside for whatever else is just ahead.
            let ahead = way.with_y(0.0).normalize_or_zero();
            let hit = item
                .service::<dyn Bodies>()
                .and_then(|bodies| bodies.cast_ray(place, ahead * 1.5, Filter::default().except(item.id())));
            let turn = if hit.is_some_and(|hit| hit.object != prey) { 1.2 } else { 0.0 };
            item.post(item.id(), Stride(Quat::from_rotation_y(turn) * ahead * enemy.speed));
        });
        Ok(())
    }
}
