//! What heroes and enemies have in common: how they are animated, and how they turn.

use purlin::Tags;
use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Layer, Layers};

/// The metres a second that the clip `run` was made for.
const RUNNING: f32 = 4.5;

/// The legs go from standing to running with the speed. The upper body plays `attack` once each time that `attacks`
/// goes up.
pub fn layers(speed: f32, attack: &str, attacks: u64) -> Layers {
    let haste = (speed / RUNNING).min(1.0);
    let legs = Layer::blend([("idle", 1.0 - haste), ("run", haste)]).at_speed((speed / RUNNING).max(1.0));
    let arms = Layer::of(attack).masked("spine").once().fading(0.08).take(attacks);
    Layers([legs].into_iter().chain((attacks > 0).then_some(arms)).collect())
}

/// The turn about Y that points an object along `way`.
pub fn facing(way: Vec3) -> Quat {
    let way = way.with_y(0.0).normalize_or(Vec3::NEG_Z);
    // Half the angle, with no sine. It has no axis when it is to turn right round.
    let half = Quat::from_xyzw(0.0, -way.x, 0.0, 1.0 - way.z);
    if half.length() > 1e-4 { half.normalize() } else { Quat::from_xyzw(0.0, 1.0, 0.0, 0.0) }
}

pub fn is_tagged(id: ObjectId, tag: &str, item: &Subtask) -> bool {
    item.get::<Tags>(id).is_some_and(|tags| tags.has(tag))
}
