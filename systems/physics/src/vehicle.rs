//! A body on wheels. Each wheel is a ray, whose spring carries the body and whose tyre pushes it along the ground.

use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3};
use purlin_interfaces::{Driving, Scale, WheelPose, Wheels};
use rapier3d::prelude::{QueryFilter, Ray, RigidBody};

use crate::Physics;
use crate::forces::inverse_mass_at;
use crate::limits::{MAX_OFFSET, Rule};
use crate::world::World;

/// The springs are set to carry the body at rest under this gravity.
const STANDARD_GRAVITY: f32 = 9.81;
/// The share of a wheel's slip that its tyre takes away in a step. All of it would overshoot, since each
/// wheel's push moves the others.
const BITE: f32 = 0.7;
/// How far a tyre's push is moved up towards the centre of mass, so that a hard turn slides and does not topple.
const ANTI_ROLL: f32 = 0.7;
/// A wheel speeds up what it stands on by no more than this. A light thing passes its load on to the ground.
const MOST_KICK: f32 = 2.0 * STANDARD_GRAVITY;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Wheel {
    /// Of its middle, at rest.
    position: Vec3,
    radius: f32,
    #[serde(default)]
    steers: bool,
    #[serde(default)]
    drives: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Vehicle {
    wheels: Vec<Wheel>,
    /// How far a wheel drops from its rest. The less, the stiffer its spring.
    travel: f32,
    /// As a share of what would just stop a bounce.
    damping: f32,
    /// A tyre's friction.
    grip: f32,
    /// In metres a second, each second.
    acceleration: f32,
    braking: f32,
    /// In degrees.
    steering: f32,
}

impl Default for Vehicle {
    fn default() -> Self {
        Self {
            wheels: Vec::new(),
            travel: 0.15,
            damping: 0.5,
            grip: 1.2,
            acceleration: 5.0,
            braking: 10.0,
            steering: 30.0,
        }
    }
}

/// Where a wheel meets the ground.
struct Patch {
    point: Vec3,
    normal: Vec3,
    /// Of the body against the ground there.
    velocity: Vec3,
    /// How far the wheel is above its rest.
    compression: f32,
    /// The way that the wheel rolls.
    ahead: Vec3,
}

impl Vehicle {
    pub fn rules(&self) -> [Rule; 5] {
        let is_sound =
            |wheel: &Wheel| wheel.radius > 0.0 && wheel.position.abs().max_element().max(wheel.radius) <= MAX_OFFSET;
        [
            (!self.wheels.is_empty(), "a vehicle needs `wheels`"),
            (self.wheels.iter().all(is_sound), "a wheel's `radius` must be above 0, and all of it within 1e6 m"),
            (self.travel > 0.0 && self.travel <= MAX_OFFSET, "a vehicle's `travel` must be above 0, up to 1e6 m"),
            (
                [self.damping, self.grip, self.acceleration, self.braking].iter().all(|&number| number >= 0.0),
                "a vehicle's `damping`, `grip`, `acceleration` and `braking` cannot be below 0",
            ),
            ((0.0..=90.0).contains(&self.steering), "a vehicle's `steering` must be from 0 to 90"),
        ]
    }

    /// The force of a wheel's spring. It is worked out for the end of the step, which keeps it stable at any rate.
    fn load(&self, patch: &Patch, body: &RigidBody, seconds: f32) -> f32 {
        let count = self.wheels.len() as f32;
        let (share, rate) = (body.mass() / count, (STANDARD_GRAVITY / self.travel).sqrt());
        let (stiffness, damping) = (share * rate * rate, 2.0 * self.damping * share * rate);
        let give = count * inverse_mass_at(body, patch.point, patch.normal);
        let swing = stiffness * patch.compression - (damping + stiffness * seconds) * patch.velocity.dot(patch.normal);
        (share * STANDARD_GRAVITY + swing / (1.0 + (damping + stiffness * seconds) * seconds * give)).max(0.0)
    }

    /// The force of a wheel's tyre, before its grip limits that. `pull` is what else speeds the body up.
    fn traction(
        &self,
        wheel: &Wheel,
        patch: &Patch,
        body: &RigidBody,
        driving: Driving,
        pull: Vec3,
        seconds: f32,
    ) -> Vec3 {
        let (count, driven) = (self.wheels.len() as f32, self.wheels.iter().filter(|wheel| wheel.drives).count());
        let to_hold = |way: Vec3| {
            let give = inverse_mass_at(body, patch.point, way);
            let to_stop = if give > 0.0 { BITE * patch.velocity.dot(way) / (give * seconds) } else { 0.0 };
            -(to_stop + body.mass() * pull.dot(way)) / count
        };
        let side = patch.ahead.cross(patch.normal);
        let brake = driving.brake.clamp(0.0, 1.0) * self.braking * body.mass() / count;
        let share = if wheel.drives { body.mass() / driven as f32 } else { 0.0 };
        let push = driving.throttle.clamp(-1.0, 1.0) * self.acceleration * share;
        side * to_hold(side) + patch.ahead * (push + (to_hold(patch.ahead) - push).min(brake).max(-brake))
    }
}

impl World {
    /// Gives each vehicle its wheels' forces for the next step, and posts where the wheels are.
    pub fn drive(&mut self, task: &mut Task<Physics>) {
        let mut vehicles = std::mem::take(&mut self.vehicles);
        for (&id, rolls) in &mut vehicles {
            self.load(id, task);
            if let Some(wheels) = self.roll(id, rolls, task) {
                task.post(id, wheels);
            }
        }
        self.vehicles = vehicles;
    }

    /// `rolls` are the wheels' angles about their axles.
    fn roll(&mut self, id: ObjectId, rolls: &mut Vec<f32>, task: &Task<Physics>) -> Option<Wheels> {
        let (vehicle, &handle) = (task.object(id)?.vehicle.as_deref()?, self.bodies.get(&id)?);
        let (body, seconds) = (&self.rapier.bodies[handle], task.delta_secs());
        if !body.is_enabled() || !body.position().is_finite() {
            return None;
        }
        let driving = task.get::<Driving>(id).copied().unwrap_or_default();
        let scale = task.get::<Scale>(id).copied().unwrap_or_default().0;
        let filter = QueryFilter::new().exclude_rigid_body(handle).exclude_sensors();
        let groups = self.rapier.colliders[body.colliders()[0]].collision_groups();
        let queries = self.rapier.query_pipeline_with_filter(filter.groups(groups));
        let up = *body.rotation() * Vec3::Y;
        let pull = self.rapier.gravity * body.gravity_scale() + body.user_force() / body.mass();
        let (mut poses, mut pushes) = (Vec::new(), Vec::new());
        rolls.resize(vehicle.wheels.len(), 0.0);

        for (wheel, roll) in vehicle.wheels.iter().zip(rolls) {
            let (rest, radius) = (wheel.position * scale, wheel.radius * scale.y.abs());
            let steer = if wheel.steers { driving.steer.clamp(-1.0, 1.0) * vehicle.steering } else { 0.0 };
            let steer = Quat::from_rotation_y(-steer.to_radians());
            let ray = Ray::new(body.position().transform_point(rest) + up * vehicle.travel, -up);
            let hit = queries.cast_ray_and_get_normal(&ray, radius + 2.0 * vehicle.travel, true);
            let mut pose = WheelPose::default();
            pose.position = rest - Vec3::Y * vehicle.travel;
            if let Some((collider, hit)) = hit
                && let Some(ground) = self.rapier.colliders[collider].parent()
            {
                let (point, normal) = (ray.point_at(hit.time_of_impact), hit.normal.normalize_or(up));
                let patch = Patch {
                    point,
                    normal,
                    velocity: body.velocity_at_point(point) - self.rapier.bodies[ground].velocity_at_point(point),
                    compression: radius + vehicle.travel - hit.time_of_impact,
                    ahead: (*body.rotation() * steer * Vec3::NEG_Z).reject_from_normalized(normal).normalize_or_zero(),
                };
                let load = vehicle.load(&patch, body, seconds);
                let traction = vehicle.traction(wheel, &patch, body, driving, pull, seconds);
                let traction = traction.clamp_length_max((vehicle.grip * load).max(0.0));
                let raised = point + up * (ANTI_ROLL * up.dot(body.center_of_mass() - point));
                pushes.push((ground, [(normal * load, point), (traction, raised)]));
                *roll = (*roll - patch.velocity.dot(patch.ahead) * seconds / radius) % std::f32::consts::TAU;
                pose.position = rest + Vec3::Y * patch.compression.min(vehicle.travel);
                pose.ground = self.owner_of(collider);
            }
            *roll = Some(*roll).filter(|roll| roll.is_finite()).unwrap_or(0.0);
            pose.orientation = steer * Quat::from_rotation_x(*roll);
            poses.push(pose);
        }
        for (ground, [(load, point), (traction, raised)]) in pushes {
            let Some(way) = (load + traction).try_normalize() else { continue };
            self.rapier.bodies[handle].add_force_at_point(load, point, true);
            self.rapier.bodies[handle].add_force_at_point(traction, raised, true);
            if self.rapier.bodies[ground].is_dynamic() {
                let most = MOST_KICK / inverse_mass_at(&self.rapier.bodies[ground], point, way);
                let force = (load + traction).length().min(most);
                self.rapier.bodies[ground].apply_impulse_at_point(-way * force * seconds, point, true);
            }
        }
        Some(Wheels(poses))
    }
}
