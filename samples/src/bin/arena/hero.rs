//! The players' characters.

use purlin::prelude::*;
use purlin::{Children, Tags};
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{
    Action, Actions, ClipEnded, ClipEvent, Layer, Layers, Neighbours, Orientation, Position, RootMotion, Stride,
};

use crate::figure::{facing, is_tagged, layers};
use crate::shop::Order;

/// A hero aims at the nearest enemy within this.
const SIGHT: f64 = 10.0;
/// In radians a second.
const TURNING: f32 = 16.0;
/// An autopilot builds once in so many clocks.
const BUILDING: u64 = 150;

#[derive(Serialize, Deserialize)]
pub struct Hero {
    player: u8,
    speed: f32,
    /// Seconds between two bolts.
    reload: f32,
    /// Whether it fires and builds by itself. Any input of its player's ends that.
    autopilot: bool,
    #[serde(default)]
    wait: f32,
    #[serde(default)]
    shots: u64,
    #[serde(default)]
    is_dashing: bool,
}

pub struct Heroes;

impl System for Heroes {
    const NAME: &str = "hero";
    type Object = Hero;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Action>().reads::<Actions>().receives::<ClipEvent>().receives::<ClipEnded>();
        setup.reads::<Position>().reads::<RootMotion>().reads::<Tags>().reads::<Children>().needs::<dyn Neighbours>();
        setup.posts::<Stride>().posts::<Orientation>().posts::<Layers>().sends::<Order>().priority(10);
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let idle = Actions::default();
        let actions = task.get(ObjectId::SCENE).unwrap_or(&idle);
        task.each::<(&Position, &Orientation, &RootMotion)>().for_each(|hero, (place, turn, motion), item| {
            let (id, player) = (item.id(), hero.player);
            // A tap may be over within one clock, so the event counts as well as the value.
            let is_tapped = |name| item.events::<Action>().any(|(_, it)| it.is(name) && it.player == player);
            let [fires, builds, dashes] = ["fire", "build", "dash"].map(is_tapped);
            let way = Vec3::new(actions.axis(player, "right"), 0.0, -actions.axis(player, "ahead"));
            let (way, target) = (way.clamp_length_max(1.0), nearest_enemy(place.0, item));
            hero.autopilot &= !(fires || builds || dashes) && way == Vec3::ZERO;
            hero.is_dashing |= dashes;
            hero.is_dashing &= !item.events::<ClipEnded>().any(|(to, ended)| to == id && ended.0 == "dash");

            hero.wait -= item.delta_secs();
            let fires = fires || actions.is_held(player, "fire") || hero.autopilot && target.is_some();
            if fires && hero.wait <= 0.0 && !hero.is_dashing {
                (hero.wait, hero.shots) = (hero.reload, hero.shots + 1);
            }
            let ahead = turn.0 * Vec3::NEG_Z;
            if item.events::<ClipEvent>().any(|(to, event)| to == id && event.name == "loose") {
                shoot(target, ahead, item);
            }
            if builds || hero.autopilot && target.is_some() && item.clock() % BUILDING == 0 {
                item.send(ObjectId::SCENE, Order { builder: place.0, ahead });
            }

            let aim = target.filter(|_| hero.wait > -0.1 && !hero.is_dashing).map(|it| (it - place.0).as_vec3());
            if let Some(aim) = aim.or(way.try_normalize()) {
                item.post(id, Orientation(turn.0.rotate_towards(facing(aim), TURNING * item.delta_secs())));
            }
            let mut layers = layers(way.length() * hero.speed, "shoot", hero.shots);
            if hero.is_dashing {
                layers.0[0] = Layer::of("dash").once().fading(0.05);
            }
            item.post(id, layers);
            item.post(id, Stride(if hero.is_dashing { motion.0 } else { way * hero.speed }));
        });
        Ok(())
    }
}

fn nearest_enemy(to: DVec3, hero: &Subtask) -> Option<DVec3> {
    let found = hero.service::<dyn Neighbours>()?.nearest(to, 1, SIGHT, &|id| is_tagged(id, "enemy", hero));
    Some(found.first()?.position)
}

/// The bolt leaves the tip of the wand, wherever the clip has that.
fn shoot(target: Option<DVec3>, ahead: Vec3, hero: &mut Subtask) {
    let Some(&Position(tip)) = hero.child(hero.id(), "hand/wand/tip").and_then(|tip| hero.get(tip)) else { return };
    let Some(&Position(middle)) = hero.get(hero.id()) else { return };
    // The wand reaches past an enemy that is close.
    let start = tip.midpoint(middle).with_y(tip.y);
    let aim = facing(target.map_or(ahead, |target| (target - start).as_vec3()));
    let bolt = ObjectDef::from_prefab("bolt").set("geometry.position", start).set("geometry.orientation", aim);
    hero.create(bolt.set("bolt.shooter", hero.id()));
}
