//! The player's character.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use purlin_interfaces::{Action, Actions, Grounded, Heading, Jump, Position, Stride};

use crate::health::Health;

#[derive(Serialize, Deserialize)]
pub struct Hero {
    speed: f32,
    /// Seconds between two bolts.
    reload: f32,
    /// Whether it aims and fires by itself. Any input ends that.
    autopilot: bool,
    #[serde(default)]
    wait: f32,
}

pub struct Heroes;

impl System for Heroes {
    const NAME: &str = "hero";
    type Object = Hero;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Action>().reads::<Actions>().reads::<Heading>().reads::<Position>().reads::<Health>();
        setup.reads::<Grounded>().posts::<Stride>().sends::<Jump>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let idle = Actions::default();
        let actions = task.get(ObjectId::SCENE).unwrap_or(&idle);
        let view = task.get(ObjectId::SCENE).copied().unwrap_or(Heading(0.0));
        // A tap may be over within one clock, so the event counts as well as the value.
        let [fires, jumps] = ["fire", "jump"].map(|name| task.events::<Action>().any(|(_, action)| action.is(name)));
        let fires = fires || actions.is_held(0, "fire");

        task.each::<(&Position, Option<&Grounded>)>().for_each(|hero, (&Position(place), grounded), item| {
            hero.autopilot &= *actions == idle && !fires;
            item.post(item.id(), Stride(view.way(actions.axis(0, "right"), actions.axis(0, "ahead")) * hero.speed));
            if jumps && grounded == Some(&Grounded(true)) {
                item.send(item.id(), Jump(6.0));
            }
            hero.wait -= item.delta_secs();
            let aim = if hero.autopilot { way_to_nearest(place, item) } else { fires.then(|| view.way(0.0, 1.0)) };
            if let Some(aim) = aim.filter(|_| hero.wait <= 0.0) {
                hero.wait = hero.reload;
                let bolt =
                    ObjectDef::from_prefab("bolt").set("geometry.position", place).set("bolt.shooter", item.id());
                item.create(bolt.set("geometry.orientation", Quat::from_rotation_arc(Vec3::NEG_Z, aim)));
            }
        });
        Ok(())
    }
}

fn way_to_nearest(from: DVec3, hero: &Subtask) -> Option<Vec3> {
    let others = hero.iter::<(&Position, &Health)>().filter(|(id, _)| *id != hero.id());
    let ways = others.map(|(_, (position, _))| (position.0 - from).as_vec3());
    ways.min_by(|a, b| a.length().total_cmp(&b.length())).filter(|way| way.length() < 9.0)?.try_normalize()
}
