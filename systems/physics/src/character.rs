//! Bodies that walk: they go where they are told, as far as walls, slopes and steps let them.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use rapier3d::control::{CharacterAutostep, CharacterLength, KinematicCharacterController};
use rapier3d::parry::query::{DefaultQueryDispatcher, ShapeCastOptions};
use rapier3d::prelude::{PhysicsWorld, Pose, QueryFilter, QueryPipeline, RigidBodyHandle, RigidBodySet};

/// The gap that a character keeps around itself.
const SKIN: f32 = 0.02;

#[derive(Serialize, Deserialize)]
pub(crate) struct Character {
    body: RigidBodyHandle,
    step: f32,
    /// In radians.
    slope: f32,
    /// Upwards.
    pub fall: f32,
    pub is_grounded: bool,
    /// The moving body that it stands on, and where it stands in that body's space.
    platform: Option<(RigidBodyHandle, Vec3)>,
}

impl Character {
    pub fn new(body: RigidBodyHandle, step: f32, slope_degrees: f32) -> Self {
        Self { body, step, slope: slope_degrees.to_radians(), fall: 0.0, is_grounded: false, platform: None }
    }

    /// Called when something else has put it somewhere.
    pub fn let_go(&mut self) {
        (self.fall, self.platform) = (0.0, None);
    }

    /// Moves it, after the other bodies have moved. Returns where it is and how far it came.
    pub fn walk(&mut self, stride: Vec3, seconds: f32, world: &mut PhysicsWorld) -> (Vec3, Vec3) {
        let body = &world.bodies[self.body];
        let (collider, before) = (&world.colliders[body.colliders()[0]], body.translation());
        let (shape, mass) = (collider.shared_shape().clone(), collider.mass());
        let filter =
            QueryFilter::new().exclude_rigid_body(self.body).exclude_sensors().groups(collider.collision_groups());
        let carried = self.platform.and_then(|(body, at)| Some(world.bodies.get(body)?.position().transform_point(at)));
        let start = carried.unwrap_or(before);

        self.fall += world.gravity.y * seconds;
        let step = CharacterLength::Absolute(self.step + SKIN);
        // With less, the round end of a capsule would come down on the edge, which counts as too steep.
        let min_width = CharacterLength::Relative(0.3);
        let controller = KinematicCharacterController {
            offset: CharacterLength::Absolute(SKIN),
            autostep: Some(CharacterAutostep { max_height: step, min_width, include_dynamic_bodies: true }),
            snap_to_ground: (self.is_grounded && self.fall <= 0.0).then_some(step),
            max_slope_climb_angle: self.slope,
            min_slope_slide_angle: self.slope,
            ..Default::default()
        };
        // The controller is shown no bodies, only their shapes. Its own way of riding a kinematic one,
        // which has carried the character already, undoes the nudge that keeps it from sticking.
        let (no_bodies, mut collisions) = (RigidBodySet::new(), Vec::new());
        let queries = QueryPipeline { bodies: &no_bodies, ..world.query_pipeline_with_filter(filter) };
        let wish = stride.with_y(self.fall) * seconds;
        let moved =
            controller.move_shape(seconds, &queries, &*shape, &Pose::from_translation(start), wish, |collision| {
                collisions.push(collision)
            });
        let end = start + moved.translation;

        let options =
            ShapeCastOptions { stop_at_penetration: false, ..ShapeCastOptions::with_max_time_of_impact(4.0 * SKIN) };
        let under = queries.cast_shape(&Pose::from_translation(end), Vec3::NEG_Y, &*shape, options);
        let is_stopped = (moved.translation.y - wish.y) * self.fall.signum() < -0.5 * wish.y.abs();
        self.is_grounded = self.fall <= 0.0
            && moved.grounded
            && (is_stopped || under.is_some_and(|(_, hit)| hit.normal1.y >= self.slope.cos()));
        if self.is_grounded || (self.fall > 0.0 && is_stopped) {
            self.fall = 0.0;
        }
        let platform = under.filter(|_| self.is_grounded).and_then(|(collider, _)| world.colliders[collider].parent());
        self.platform = platform
            .filter(|&body| !world.bodies[body].is_fixed())
            .map(|body| (body, world.bodies[body].position().inverse_transform_point(end)));

        let PhysicsWorld { broad_phase, bodies, colliders, .. } = world;
        let mut pushed = broad_phase.as_query_pipeline_mut(&DefaultQueryDispatcher, bodies, colliders, filter);
        controller.solve_character_collision_impulses(seconds, &mut pushed, &*shape, mass, &collisions);
        if end != before {
            bodies[self.body].set_translation(end, true);
        }
        (end, end - before)
    }
}
