//! Steering round others, by reciprocal velocity obstacles (van den Berg, Guy, Lin and Manocha, 2011).
//!
//! For each neighbour, the relative velocities that lead to a collision soon are a cone with a round tip. The least
//! change that leaves the cone is shared between the two, which gives each a half-plane of velocities to choose from.

use arrayvec::ArrayVec;
use purlin_interfaces::glam::Vec2;

/// An agent heeds this many, the nearest.
pub(super) const HEEDED: usize = 8;
/// It looks this many seconds ahead.
pub(super) const HORIZON: f32 = 1.0;
/// All who must give way turn this far to the same side, in radians, so that no two mirror each other for ever.
const COURTESY: f32 = 0.3;

/// Another agent, as one sees it.
pub(super) struct Other {
    pub offset: Vec2,
    pub velocity: Vec2,
    /// Of the two together.
    pub radius: f32,
    /// The share of the giving way that falls to the one who sees it.
    pub share: f32,
}

/// The velocities whose dot product with `normal` is at least `least`.
struct HalfPlane {
    normal: Vec2,
    least: f32,
}

fn allowed(velocity: Vec2, other: &Other, seconds: f32) -> HalfPlane {
    let (closing, squared, radius) = (velocity - other.velocity, other.offset.length_squared(), other.radius);
    // Two that overlap are to be apart by the end of the step.
    let time = if squared > radius * radius { HORIZON.max(seconds) } else { seconds };
    let from_tip = closing - other.offset / time;
    let towards = from_tip.dot(other.offset);
    let is_at_tip =
        squared <= radius * radius || towards < 0.0 && towards * towards > radius * radius * from_tip.length_squared();
    let (normal, depth) = if is_at_tip {
        (from_tip.normalize_or(-other.offset.normalize_or_zero()), radius / time - from_tip.length())
    } else {
        let side = if other.offset.perp_dot(from_tip) >= 0.0 { 1.0 } else { -1.0 };
        let edge = Vec2::new((squared - radius * radius).sqrt(), radius * side).rotate(other.offset) / squared;
        (edge.perp() * side, -closing.dot(edge.perp() * side))
    };
    HalfPlane { normal, least: velocity.dot(normal) + depth * other.share }
}

/// A velocity near `wish` that keeps clear of the others, who come nearest first. It is found by projecting onto each
/// half-plane in turn. In a crush none suits all, so it is then slowed until it takes at most its half of each gap.
pub(super) fn steer(wish: Vec2, velocity: Vec2, speed: f32, others: &[Other], seconds: f32) -> Vec2 {
    let planes: ArrayVec<HalfPlane, HEEDED> =
        others.iter().rev().map(|other| allowed(velocity, other, seconds)).collect();
    let shortfall = |plane: &HalfPlane, chosen: Vec2| (plane.least - chosen.dot(plane.normal)).max(0.0);
    if planes.iter().all(|plane| shortfall(plane, wish) == 0.0) {
        return wish;
    }
    let mut chosen = Vec2::from_angle(COURTESY).rotate(wish);
    for _ in 0..8 {
        planes.iter().for_each(|plane| chosen += plane.normal * shortfall(plane, chosen));
        chosen = chosen.clamp_length_max(speed);
    }
    // How fast it would close in on another, and how fast it may. Standing still is always allowed.
    let closing = |other: &Other, chosen: Vec2| {
        (chosen.dot(other.offset.normalize_or_zero()), (other.offset.length() - other.radius).max(0.0) / 2.0 / seconds)
    };
    for other in others.iter().rev() {
        let (fast, most) = closing(other, chosen);
        chosen -= other.offset.normalize_or_zero() * (fast - most).max(0.0);
    }
    let excess = others.iter().map(|other| closing(other, chosen)).filter(|(fast, most)| *fast > most + 1e-3);
    chosen * excess.map(|(fast, most)| most / fast).fold(1.0, f32::min)
}
