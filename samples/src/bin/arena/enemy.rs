//! Enemies, which chase the nearest hero and hit it. One that has no way there hits the barricade in front of it.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{ClipEvent, Goal, Journey, Layers, Neighbours, Orientation, Position, Progress, Stride};

use crate::figure::{facing, is_tagged, layers};
use crate::health::{Damage, Health};

/// From the middle of a barricade to its ends.
const HALF_BARRICADE: f64 = 1.5;

#[derive(Serialize, Deserialize)]
pub struct Enemy {
    reach: f64,
    damage: f32,
    /// Seconds between two blows.
    pause: f32,
    #[serde(default)]
    wait: f32,
    #[serde(default)]
    blows: u64,
}

pub struct Enemies;

impl System for Enemies {
    const NAME: &str = "enemy";
    type Object = Enemy;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().reads::<Tags>().reads::<Health>().reads::<Journey>().reads::<Stride>();
        setup.needs::<dyn Neighbours>().receives::<ClipEvent>();
        setup.posts::<Goal>().posts::<Layers>().posts::<Orientation>().sends::<Damage>().priority(10);
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let heroes = task.iter::<(&Position, &Tags, &Health)>().filter(|(_, (_, tags, _))| tags.has("player"));
        let heroes: Vec<(ObjectId, DVec3)> = heroes.map(|(id, (position, ..))| (id, position.0)).collect();
        let strikes = task.events::<ClipEvent>().filter(|(_, event)| event.name == "strike");
        let strikers: Vec<ObjectId> = strikes.map(|(id, _)| id).collect();

        let enemies = task.each::<(&Position, Option<&Journey>, Option<&Stride>)>();
        enemies.par_for_each(|enemy, (&Position(place), journey, stride), item| {
            let id = item.id();
            let prey = heroes.iter().copied().min_by(|a, b| a.1.distance(place).total_cmp(&b.1.distance(place)));
            if let Some(goal) = prey.map(|(hero, _)| Goal::Object(hero)).filter(|goal| item.get(id) != Some(goal)) {
                item.post(id, goal);
            }
            let is_shut_out = prey.is_some() && journey.is_some_and(|journey| journey.progress == Progress::NoWay);
            let victim = prey.filter(|(_, there)| there.distance(place) <= enemy.reach);
            let victim = victim.or_else(|| barricade_near(place, enemy.reach, is_shut_out.then_some(&*item)?));

            enemy.wait -= item.delta_secs();
            if let Some((victim, there)) = victim {
                item.post(id, Orientation(facing((there - place).as_vec3())));
                if enemy.wait <= 0.0 {
                    (enemy.wait, enemy.blows) = (enemy.pause, enemy.blows + 1);
                }
                // The blow lands when the clip says so, which leaves time to dodge it.
                if strikers.contains(&id) {
                    item.send(victim, Damage(enemy.damage));
                }
            }
            item.post(id, layers(stride.map_or(0.0, |stride| stride.0.length()), "swing", enemy.blows));
        });
        Ok(())
    }
}

fn barricade_near(place: DVec3, reach: f64, item: &Subtask) -> Option<(ObjectId, DVec3)> {
    let is_barricade = |id| is_tagged(id, "barricade", item);
    let found = item.service::<dyn Neighbours>()?.nearest(place, 1, reach + HALF_BARRICADE, &is_barricade);
    found.first().map(|barricade| (barricade.object, barricade.position))
}
