//! Bodies that walk: they go where they are told, as far as walls, slopes and steps let them.

use purlin::prelude::*;
use purlin_interfaces::glam::{Vec2, Vec3};
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::prelude::{PhysicsWorld, RigidBodyHandle};

use crate::forces::inverse_mass_at;
use crate::impacts::Hit;
use crate::mover::{Mover, SKIN, Slide, TOLERANCE, Touch, Touches, UPRIGHT, along_normal};
use crate::sweeps::Moves;

/// Nothing further from a character than this holds it up or is pushed by it.
pub(crate) const CONTACT_RANGE: f32 = 0.15;
/// Less than this in a clock is jitter.
const STILL: f32 = 2e-4;
/// A step may be this much higher than `step`, so that one of just that height is climbed.
const LEEWAY: f32 = 5e-3;
/// Where something is in the way, a stride is taken in this many parts at most, each of which may climb a step.
const MAX_STRIDES: f32 = 32.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Character {
    pub body: RigidBodyHandle,
    step: f32,
    /// In radians.
    slope: f32,
    /// Upwards.
    pub fall: f32,
    pub is_grounded: bool,
    /// The moving body that it stands on, and where it stands in that body's space.
    platform: Option<(RigidBodyHandle, Vec3)>,
    /// Whether it stands still on fixed ground, and so is left alone until something disturbs it.
    #[serde(default)]
    pub is_asleep: bool,
    #[serde(default)]
    footing: Footing,
}

/// How it touches the ground. Both are 0 on a level floor, and more when its round end is on an edge or a slope.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Footing {
    /// How much higher up its shape than on a level floor.
    height: f32,
    /// One less the normal's rise.
    tilt: f32,
}

/// What a character is told on a clock.
#[derive(Clone, Copy)]
pub(crate) struct Orders {
    pub stride: Vec3,
    /// Upwards.
    pub gravity: f32,
    pub seconds: f32,
}

/// One character's step, worked out and not yet carried out.
pub(crate) struct Walk {
    /// As it is after the step.
    pub character: Character,
    pub end: Vec3,
    pub has_moved: bool,
    /// Zero if it has only jittered.
    pub velocity: Vec3,
    /// What it ran into or was run into by, with itself second.
    pub hits: Vec<Hit>,
    /// The dynamic bodies that it leans or stands on, each with its own velocity against them.
    pushes: Vec<(Touch, Vec3)>,
}

/// A character on its way.
#[derive(Clone, Copy)]
struct Walker<'a> {
    mover: Mover<'a>,
    step: f32,
    /// The least rise of a normal that it can stand on.
    level: f32,
    at: Vec3,
    /// `None` in the air.
    footing: Option<Footing>,
}

impl Walker<'_> {
    /// The height of a level floor that would hold it where it is.
    fn sole(&self) -> f32 {
        self.at.y + self.mover.bounds.mins.y - SKIN
    }

    fn stand(&mut self, at: Vec3, ground: &Touch) {
        self.at = at;
        self.footing = Some(Footing { height: (ground.point.y - self.sole()).max(0.0), tilt: 1.0 - ground.normal.y });
    }

    fn is_within_step(&self, touch: &Touch) -> bool {
        self.footing.is_some_and(|footing| touch.point.y <= self.sole() + footing.height + self.step + LEEWAY)
    }

    /// Whether it can stand on a touch. A round end meets an edge at any angle, so there the height counts.
    fn holds(&self, touch: &Touch) -> bool {
        let is_gentle = touch.normal.y >= self.level;
        let Some(footing) = self.footing.filter(|_| touch.normal.y > UPRIGHT) else { return is_gentle };
        if touch.normal.y > 0.999 {
            return self.is_within_step(touch);
        } else if is_gentle && (1.0 - touch.normal.y <= footing.tilt + 1e-3 || self.is_within_step(touch)) {
            return true;
        }
        match self.mover.surface(touch).filter(|surface| surface.dot(touch.normal) < 0.999) {
            Some(tread) => tread.y >= self.level && self.is_within_step(touch),
            None => is_gentle,
        }
    }

    fn is_wall(&self, touch: &Touch) -> bool {
        touch.normal.y < self.level || !self.holds(touch)
    }

    /// Along the ground. A slope that is too steep lifts it no more than a wall does.
    fn across(&self, from: Vec3, way: Vec3) -> Slide {
        let mut slide = self.mover.slide(from, way, |touch| {
            let flat = touch.normal.with_y(0.0);
            let is_blocked = self.is_wall(touch) && (touch.normal.y > 0.0 || self.footing.is_some());
            if is_blocked && flat.length_squared() > 1e-3 { flat / flat.length_squared() } else { touch.normal }
        });
        slide.touches.retain(|touch| self.is_wall(touch));
        slide
    }

    /// Goes down from a place by `most`. Returns where it then stands, and on what.
    fn land(&self, from: Vec3, most: f32) -> Option<(Vec3, Touch)> {
        let Slide { end, touches } = self.mover.lower(from, most)?;
        let ground = touches.into_iter().filter(|touch| self.holds(touch));
        Some((end, ground.max_by(|one, other| one.point.y.total_cmp(&other.point.y))?))
    }

    /// Tries to get past a wall by going up, across and down. Returns the walls that are left.
    fn climb(&mut self, way: Vec3, blocked: &Slide) -> Option<Touches> {
        let lift = self.footing?.height + self.step + LEEWAY;
        let inwards = -blocked.touches.first()?.normal.with_y(0.0).try_normalize()?;
        let top = self.mover.slide(self.at, Vec3::Y * lift, along_normal).end;
        // A flat sole must get past its skin before any of it is over the tread.
        let further = way + inwards * (1.5 * SKIN - way.dot(inwards)).max(0.0);
        for way in [way, further] {
            let over = self.across(top, way);
            if (over.end - blocked.end).dot(inwards) < TOLERANCE / 16.0 {
                return None;
            }
            if let Some((end, ground)) = self.land(over.end, top.y - self.at.y)
                && end.y > self.at.y
                && self.is_within_step(&ground)
            {
                self.stand(end, &ground);
                return Some(over.touches);
            }
        }
        None
    }

    /// Returns the walls that it has run into.
    fn stride(&mut self, way: Vec3) -> Touches {
        let whole = self.across(self.at, way);
        if whole.touches.is_empty() || self.footing.is_none() || self.step == 0.0 {
            self.at = whole.end;
            return whole.touches;
        }
        let count = (way.length() / self.mover.piece().min(0.1)).ceil().clamp(1.0, MAX_STRIDES);
        let (mut walls, mut known) = (Touches::new(), (count == 1.0).then_some(whole));
        for _ in 0..count as usize {
            let part = known.take().unwrap_or_else(|| self.across(self.at, way / count));
            let left = self.climb(way / count, &part).unwrap_or_else(|| {
                self.at = part.end;
                part.touches
            });
            walls.extend(left);
        }
        walls
    }

    /// Falls or rises by `height`. Returns what it has met, and the ground among that.
    fn fall(&mut self, height: f32) -> (Touches, Option<Touch>) {
        self.footing = None;
        let is_floor = |touch: &Touch| height < 0.0 && touch.normal.y >= self.level;
        // Gentle ground stops a fall, and does not turn it into a slide.
        let way_out = |touch: &Touch| if is_floor(touch) { Vec3::Y / touch.normal.y } else { touch.normal };
        let Slide { end, touches } = self.mover.slide(self.at, Vec3::Y * height, way_out);
        // Two steep faces can hold it between them.
        let is_wedged = height < 0.0
            && end.y - self.at.y > 0.05 * height
            && touches.iter().any(|touch| touch.normal.with_y(0.0).dot(touches[0].normal) < 0.0);
        let ground = touches.iter().copied().find(|touch| is_floor(touch) || is_wedged && touch.normal.y > UPRIGHT);
        self.at = end;
        if let Some(ground) = &ground {
            self.stand(end, ground);
        }
        (touches, ground)
    }

    /// Is pushed by a kinematic body that has moved. As that body sees it, the character has come the other way.
    fn give_way(&mut self, moves: &Moves, platform: Option<RigidBodyHandle>) -> Touches {
        let (bounds, mut pushers) = (self.mover.bounds, Touches::new());
        for near in moves.near(&Aabb::new(bounds.mins + self.at, bounds.maxs + self.at).loosened(SKIN)) {
            let (it, _) = moves.all[near];
            let carried =
                self.mover.world.bodies[it.body].position().transform_point(it.from.inverse_transform_point(self.at));
            if Some(it.body) != platform {
                let pushed = self.mover.only(it.body).slide(carried, self.at - carried, along_normal);
                if let Some(&first) = pushed.touches.first() {
                    self.at = self.mover.except(it.body).slide(self.at, pushed.end - self.at, along_normal).end;
                    pushers.push(first);
                }
            }
        }
        pushers
    }
}

impl Character {
    pub fn new(body: RigidBodyHandle, step: f32, slope_degrees: f32) -> Self {
        let (slope, footing) = (slope_degrees.to_radians(), Footing::default());
        Self { body, step, slope, fall: 0.0, is_grounded: false, platform: None, is_asleep: false, footing }
    }

    /// Whether one that was restored has settings that a scene could give.
    pub fn is_sound(&self) -> bool {
        (0.0..=f32::MAX).contains(&self.step)
            && (0.0..=std::f32::consts::FRAC_PI_2).contains(&self.slope)
            && [self.footing.height, self.footing.tilt].iter().all(|number| number.is_finite())
            && self.platform.is_none_or(|(_, place)| place.is_finite())
    }

    /// Called when something else has put it somewhere.
    pub fn let_go(&mut self) {
        (self.fall, self.platform, self.footing) = (0.0, None, Footing::default());
    }

    /// Works out its step, after the other bodies have made their `moves`. It sees other characters where they
    /// were before theirs, so all can do this at once.
    pub fn walk(mut self, Orders { stride, gravity, seconds }: Orders, moves: &Moves, world: &PhysicsWorld) -> Walk {
        let (mover, before) = (Mover::new(self.body, world), world.bodies[self.body].translation());
        self.fall += gravity * seconds;
        let footing = (self.is_grounded && self.fall <= 0.0).then_some(self.footing);
        let level = Vec2::from_angle(self.slope).x - 1e-4;
        let mut walker = Walker { mover, step: self.step, level, at: before, footing };

        let platform = self.platform.filter(|(body, _)| world.bodies.contains(*body));
        if let Some((body, place)) = platform {
            let way = world.bodies[body].position().transform_point(place) - before;
            walker.at = mover.except(body).slide(before, way, along_normal).end;
        }
        let own = stride.with_y(self.fall);
        let velocity = own + (walker.at - before) / seconds;
        let mut met = walker.give_way(moves, platform.map(|(body, _)| body));
        walker.at = mover.free(walker.at);
        met.extend(walker.stride(stride.with_y(0.0) * seconds));

        // On the ground, it follows that down slopes and steps.
        let followed = walker.footing.and_then(|footing| walker.land(walker.at, footing.height + self.step + SKIN));
        let ground = match followed {
            Some((at, ground)) => {
                walker.stand(at, &ground);
                Some(ground)
            }
            None => {
                let (touches, ground) = walker.fall(self.fall * seconds);
                if self.fall > 0.0 && touches.iter().any(|touch| touch.normal.y < -0.5) {
                    self.fall = 0.0;
                }
                met.extend(touches.into_iter().filter(|touch| !self.is_grounded || touch.normal.y < level));
                ground
            }
        };
        let is_loose = |touch: &&Touch| mover.body_of(touch).is_some_and(|body| world.bodies[body].is_dynamic());
        let relative = |touch: &Touch| {
            velocity - mover.body_of(touch).map_or(Vec3::ZERO, |body| world.bodies[body].velocity_at_point(touch.point))
        };
        let hit = |touch: &Touch| Hit {
            colliders: [touch.collider, world.bodies[self.body].colliders()[0]],
            point: touch.point,
            normal: touch.normal,
            speed: -relative(touch).dot(touch.normal),
        };
        let hits = met.iter().map(hit).collect();
        let mut pushes: Vec<_> = met.iter().filter(is_loose).map(|touch| (*touch, velocity)).collect();
        // Its weight, on what it is carried by.
        let weighed = followed.iter().map(|(_, ground)| ground).filter(is_loose);
        pushes.extend(weighed.map(|ground| (*ground, velocity - relative(ground) + Vec3::Y * self.fall)));

        let (end, support) = (walker.at, ground.and_then(|ground| mover.body_of(&ground)));
        (self.is_grounded, self.footing) = (ground.is_some(), walker.footing.unwrap_or_default());
        if self.is_grounded {
            self.fall = 0.0;
        }
        self.platform = support
            .filter(|&body| !world.bodies[body].is_fixed())
            .map(|body| (body, world.bodies[body].position().inverse_transform_point(end)));

        let is_still = (end - before).length() < STILL && (is_idle(stride) || !met.is_empty());
        let is_on_fixed_ground = support.is_some() && self.platform.is_none();
        self.is_asleep = is_still && is_on_fixed_ground && is_idle(stride) && pushes.is_empty();
        let velocity = if is_still { Vec3::ZERO } else { (end - before) / seconds };
        Walk { character: self, end, has_moved: end != before, velocity, hits, pushes }
    }
}

/// Whether a stride asks for no movement. Its height is not heeded.
pub(crate) fn is_idle(stride: Vec3) -> bool {
    stride.with_y(0.0) == Vec3::ZERO
}

impl Walk {
    /// Pushes what the character ran into, as a body of its mass would, and sends its body on. That gets there
    /// in the next step, so that what meets it then finds it moving.
    pub fn carry_out(&self, world: &mut PhysicsWorld) {
        let own = self.character.body;
        for &(Touch { collider, point, normal, .. }, velocity) in &self.pushes {
            let (mass, Some(body)) = (world.bodies[own].mass(), world.colliders[collider].parent()) else { continue };
            let body = &mut world.bodies[body];
            let speed = (body.velocity_at_point(point) - velocity).dot(normal).max(0.0);
            let impulse = -normal * speed / (mass.recip() + inverse_mass_at(body, point, normal));
            if impulse.is_finite() {
                body.apply_impulse_at_point(impulse, point, true);
            }
        }
        if self.has_moved {
            world.bodies[own].set_next_kinematic_translation(self.end);
        }
    }
}
