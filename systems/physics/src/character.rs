//! Bodies that walk: they go where they are told, as far as walls, slopes and steps let them.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use rapier3d::control::{CharacterAutostep, CharacterCollision, CharacterLength, KinematicCharacterController};
use rapier3d::parry::bounding_volume::BoundingVolume;
use rapier3d::parry::query::{DefaultQueryDispatcher, ShapeCastOptions};
use rapier3d::prelude::{Collider, PhysicsWorld, Pose, QueryFilter, QueryPipeline, RigidBodyHandle, RigidBodySet};

/// The gap that a character keeps around itself.
const SKIN: f32 = 0.02;
/// Nothing further from a character than this holds it up or is pushed by it.
pub(crate) const CONTACT_RANGE: f32 = 0.15;
/// Less than this in a clock is the controller's jitter.
const STILL: f32 = 2e-4;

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
}

/// One character's step, worked out and not yet carried out.
pub(crate) struct Walk {
    /// As it is after the step.
    pub character: Character,
    pub end: Vec3,
    pub has_moved: bool,
    /// Zero if it has only jittered.
    pub velocity: Vec3,
    /// Those that may push a dynamic body.
    collisions: Vec<CharacterCollision>,
}

impl Character {
    pub fn new(body: RigidBodyHandle, step: f32, slope_degrees: f32) -> Self {
        let slope = slope_degrees.to_radians();
        Self { body, step, slope, fall: 0.0, is_grounded: false, platform: None, is_asleep: false }
    }

    /// Whether one that was restored has settings that a scene could give.
    pub fn is_sound(&self) -> bool {
        (0.0..=f32::MAX).contains(&self.step) && (0.0..=std::f32::consts::FRAC_PI_2).contains(&self.slope)
    }

    /// Called when something else has put it somewhere.
    pub fn let_go(&mut self) {
        (self.fall, self.platform) = (0.0, None);
    }

    fn controller(&self) -> KinematicCharacterController {
        let step = CharacterLength::Absolute(self.step + SKIN);
        // With less, the round end of a capsule would come down on the edge, which counts as too steep.
        let min_width = CharacterLength::Relative(0.3);
        KinematicCharacterController {
            offset: CharacterLength::Absolute(SKIN),
            autostep: Some(CharacterAutostep { max_height: step, min_width, include_dynamic_bodies: true }),
            snap_to_ground: (self.is_grounded && self.fall <= 0.0).then_some(step),
            max_slope_climb_angle: self.slope,
            min_slope_slide_angle: self.slope,
            ..Default::default()
        }
    }

    /// Its collider, and which others are in its way.
    fn collider<'a>(&self, world: &'a PhysicsWorld) -> (&'a Collider, QueryFilter<'static>) {
        let collider = &world.colliders[world.bodies[self.body].colliders()[0]];
        let filter = QueryFilter::new().exclude_rigid_body(self.body).exclude_sensors();
        (collider, filter.groups(collider.collision_groups()))
    }

    /// Works out its step, after the other bodies have moved. It sees other characters where they
    /// were before theirs, so all can do this at once.
    pub fn walk(mut self, stride: Vec3, seconds: f32, world: &PhysicsWorld) -> Walk {
        let ((collider, filter), before) = (self.collider(world), world.bodies[self.body].translation());
        let shape = collider.shape();
        let carried = self.platform.and_then(|(body, at)| Some(world.bodies.get(body)?.position().transform_point(at)));
        let start = carried.unwrap_or(before);

        self.fall += world.gravity.y * seconds;
        // The controller is shown no bodies, only their shapes. Its own way of riding a kinematic one,
        // which has carried the character already, undoes the nudge that keeps it from sticking.
        let (no_bodies, mut collisions) = (RigidBodySet::new(), Vec::new());
        let queries = QueryPipeline { bodies: &no_bodies, ..world.query_pipeline_with_filter(filter) };
        let wish = stride.with_y(self.fall) * seconds;
        let note = |collision: CharacterCollision| {
            let around = shape.compute_aabb(&collision.character_pos).loosened(CONTACT_RANGE);
            let mut near = queries.intersect_aabb_conservative(around).filter_map(|(_, other)| other.parent());
            if near.any(|body| world.bodies[body].is_dynamic()) {
                collisions.push(collision);
            }
        };
        let moved = self.controller().move_shape(seconds, &queries, shape, &Pose::from_translation(start), wish, note);
        let end = start + moved.translation;

        let options =
            ShapeCastOptions { stop_at_penetration: false, ..ShapeCastOptions::with_max_time_of_impact(4.0 * SKIN) };
        let under = queries.cast_shape(&Pose::from_translation(end), Vec3::NEG_Y, shape, options);
        let is_stopped = (moved.translation.y - wish.y) * self.fall.signum() < -0.5 * wish.y.abs();
        self.is_grounded = self.fall <= 0.0
            && moved.grounded
            && (is_stopped || under.is_some_and(|(_, hit)| hit.normal1.y >= self.slope.cos()));
        if self.is_grounded || (self.fall > 0.0 && is_stopped) {
            self.fall = 0.0;
        }
        let support = under.filter(|_| self.is_grounded).and_then(|(collider, _)| world.colliders[collider].parent());
        self.platform = support
            .filter(|&body| !world.bodies[body].is_fixed())
            .map(|body| (body, world.bodies[body].position().inverse_transform_point(end)));

        let is_still = (end - before).length() < STILL;
        let is_on_fixed_ground = support.is_some() && self.platform.is_none();
        self.is_asleep = is_still && is_on_fixed_ground && is_idle(stride) && collisions.is_empty();
        let velocity = if is_still { Vec3::ZERO } else { (end - before) / seconds };
        Walk { character: self, end, has_moved: end != before, velocity, collisions }
    }
}

/// Whether a stride asks for no movement. Its height is not heeded.
pub(crate) fn is_idle(stride: Vec3) -> bool {
    stride.with_y(0.0) == Vec3::ZERO
}

impl Walk {
    /// Pushes what the character ran into, and moves its body.
    pub fn carry_out(&self, seconds: f32, world: &mut PhysicsWorld) {
        let character = &self.character;
        if !self.collisions.is_empty() {
            let (collider, filter) = character.collider(world);
            let (shape, mass) = (collider.shared_shape().clone(), collider.mass());
            let PhysicsWorld { broad_phase, bodies, colliders, .. } = world;
            let mut pushed = broad_phase.as_query_pipeline_mut(&DefaultQueryDispatcher, bodies, colliders, filter);
            character.controller().solve_character_collision_impulses(
                seconds,
                &mut pushed,
                &*shape,
                mass,
                &self.collisions,
            );
        }
        if self.has_moved {
            world.bodies[character.body].set_translation(self.end, true);
        }
    }
}
