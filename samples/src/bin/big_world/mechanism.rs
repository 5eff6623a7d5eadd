//! Doors and lifts. Each asks the streamer whether its far side is in, and holds until it is.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3, Vec3Swizzles};
use purlin_interfaces::{Arrived, Gate, Position};

/// A lift leaves after the player has stood on it this long.
const LIFT_PATIENCE: f32 = 1.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Door,
    Lift,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mechanism {
    kind: Kind,
    /// Where it rests, and where it goes.
    ends: [DVec3; 2],
    far_side: DVec3,
    /// A door opens for a player who is this near.
    #[serde(default = "hall_reach")]
    reach: f64,
    /// In metres a second. With none, that of the hall's.
    speed: Option<f64>,
    /// The end that it is at or on its way to.
    #[serde(default)]
    goal: usize,
    /// How long the player has stood on it, or `None` from a ride until they step off.
    #[serde(default)]
    stood: Option<f32>,
}

fn hall_reach() -> f64 {
    6.0
}

fn mechanism(name: &str, kind: &str, ends: [DVec3; 2], size: Vec3, far_side: DVec3) -> ObjectDef {
    let body = ObjectDef::named(name).set("geometry.position", ends[0]).set("physics.body", "kinematic");
    let look = body.set("physics.size", size).set("graphics.size", size).set("graphics.color", [0.75, 0.5, 0.05]);
    look.set("mechanism.kind", kind).set("mechanism.ends", ends).set("mechanism.far_side", far_side)
}

/// It slides along X by its width.
pub fn door(name: &str, home: DVec3, size: Vec3, reach: f64, far_side: DVec3) -> ObjectDef {
    mechanism(name, "door", [home, home + DVec3::X * f64::from(size.x)], size, far_side).set("mechanism.reach", reach)
}

pub fn lift(name: &str, ends: [DVec3; 2], size: Vec3, speed: f64, far_side: DVec3) -> ObjectDef {
    mechanism(name, "lift", ends, size, far_side).set("mechanism.speed", speed)
}

pub struct Mechanisms;

impl System for Mechanisms {
    const NAME: &str = "mechanism";
    type Object = Mechanism;
    const CLONE_OBJECT: Option<fn(&Mechanism) -> Mechanism> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Gate>().reads::<Arrived>().before("physics");
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(&Position(player)) = task.find("player").and_then(|player| task.get(player)) else { return Ok(()) };
        task.each::<(&Position, Option<&Gate>, Option<&Arrived>)>().for_each(
            |it, (&Position(place), gate, arrived), item| {
                let wish = it.wish(place, player, item.delta_secs());
                // The way back is to where the player came from, or is, so that needs no asking.
                match (wish == 1 && place != it.ends[1], gate) {
                    (true, None) => item.post(item.id(), Gate(it.far_side)),
                    (false, Some(_)) => item.clear::<Gate>(item.id()),
                    _ => {}
                }
                if wish != it.goal && (wish == 0 || arrived.is_some()) {
                    (it.goal, it.stood) = (wish, None);
                }
                if place != it.ends[it.goal] {
                    let speed = it.speed.unwrap_or(if it.kind == Kind::Door { 4.0 } else { 10.0 });
                    item.post(item.id(), Position(place.move_towards(it.ends[it.goal], speed * item.delta().secs())));
                }
            },
        );
        Ok(())
    }
}

impl Mechanism {
    /// The end that it should go to.
    fn wish(&mut self, place: DVec3, player: DVec3, seconds: f32) -> usize {
        if self.kind == Kind::Door {
            return usize::from(player.distance(self.ends[0]) < self.reach);
        }
        let is_aboard = (player - place).xz().abs().max_element() < 1.4 && (0.0..2.0).contains(&(player - place).y);
        self.stood = if is_aboard { self.stood.map(|stood| stood + seconds) } else { Some(0.0) };
        match self.stood {
            Some(stood) if stood >= LIFT_PATIENCE => 1 - self.goal,
            // An empty lift comes to the player's level.
            _ if !is_aboard => {
                let way = player - self.ends[1];
                usize::from(way.xz().length() < 18.0 && (0.0..3.0).contains(&way.y))
            }
            _ => self.goal,
        }
    }
}
