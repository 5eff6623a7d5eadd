//! Keeps the score, sends in the waves and leaves loot. All its state is a value of the scene, which is saved for it.

use std::f32::consts::TAU;

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};

use crate::health::Died;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub points: u32,
    pub wave: u32,
    pub enemies: u32,
    pub is_over: bool,
}

impl Value for Score {
    const NAME: &str = "score";
}

#[derive(Deserialize)]
pub struct Referee {
    /// Enemies in the first wave, and more in each after it.
    first_wave: u32,
    growth: u32,
    /// Of the ring on which they enter.
    radius: f32,
}

impl System for Referee {
    const NAME: &str = "referee";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Score>().receives_all::<Died>().reads::<Tags>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let before = task.get(ObjectId::SCENE).copied();
        let mut score: Score = before.unwrap_or_default();
        for (_, died) in task.events::<Died>() {
            if died.tags.has("player") {
                score.is_over = !task.iter::<&Tags>().any(|(_, tags)| tags.has("player"));
            } else if died.tags.has("enemy") {
                (score.points, score.enemies) = (score.points + died.worth, score.enemies.saturating_sub(1));
                let loot = if task.rng().chance(0.3) { "potion" } else { "coin" };
                task.create(ObjectDef::from_prefab(loot).set("geometry.position", died.place.with_y(0.6)));
            }
        }
        if score.enemies == 0 && !score.is_over {
            (score.enemies, score.wave) = (self.first_wave + self.growth * score.wave, score.wave + 1);
            self.send_wave(score.enemies, task);
        }
        if before != Some(score) {
            task.post(ObjectId::SCENE, score);
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

impl Referee {
    fn send_wave(&self, enemies: u32, task: &mut Task<Self>) {
        let first = task.rng().range(0.0..TAU);
        for number in 0..enemies {
            let place =
                Quat::from_rotation_y(first + number as f32 / enemies as f32 * TAU) * Vec3::new(0.0, 1.3, self.radius);
            let kind = if number % 5 == 4 { "brute" } else { "runner" };
            task.create(ObjectDef::from_prefab(kind).set("geometry.position", place));
        }
    }
}
