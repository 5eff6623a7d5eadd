//! Posts and sends what a step did.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{AngularVelocity, Impact, Orientation, Overlap, Position, Velocity};
use rapier3d::prelude::{ColliderHandle, RigidBody, RigidBodyActivation, RigidBodyHandle};

use crate::Physics;
use crate::impacts::Hit;
use crate::origin::{far_place, rounding};
use crate::world::World;

/// rapier puts to sleep what is slower than 0.1 m/s. From this speed down, a body is asked whether it may.
const SLOW: f32 = 0.3;
/// A body that touches nothing stays awake down to the first speed, and one that something keeps moving to the second.
const ADRIFT: f32 = 1e-6;
const CREEPING: f32 = 1e-3;
/// How far rapier's place for a coasting body may be from the exact one, before it is put right.
const STRAY: f64 = 1e-3;

/// What the parallel loop finds must be done to a body.
enum Remedy {
    MaySleep(bool),
    Place(DVec3),
    WarnOfSpeed,
}

impl World {
    /// A sleeping body posts nothing, once it has posted that it is still.
    pub fn report(&mut self, task: &mut Task<Physics>) {
        for &body in self.rapier.quarantine().bodies() {
            task.warn(format!(
                "{} has a position or velocity that is not finite, and is disabled until it is moved",
                task.describe(self.owner(body))
            ));
        }
        self.post_awake(task);
        for (id, exact) in std::mem::take(&mut self.glides) {
            task.post(id, Position(self.refined(self.rapier.bodies[self.bodies[&id]].translation(), Some(exact))));
        }
        for &id in self.spinning.keys() {
            task.post(id, Orientation(*self.rapier.bodies[self.bodies[&id]].rotation()));
        }
        self.has_changed |= !self.gliding.is_empty() || !self.spinning.is_empty();
        self.send_impacts(task);
        self.send_overlaps(task);
        self.send_contacts(task);
        self.break_joints(task);
    }

    /// Posts the dynamic bodies that are awake, or were before the step. Only the parallel loop looks
    /// into bodies: the step has left them in other cores' caches.
    fn post_awake(&mut self, task: &mut Task<Physics>) {
        let before = self.awake.len();
        let is_dynamic = |handle: &RigidBodyHandle| self.is_dynamic[handle.into_raw_parts().0 as usize];
        self.awake.extend(self.rapier.islands.active_bodies().filter(is_dynamic));
        let (is_any_far, remedies) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let parameters = &self.rapier.integration_parameters;
        task.each::<()>().among(self.awake.iter().map(|&handle| self.owner(handle))).par_for_each(|_, (), item| {
            let id = item.id();
            let Some((handle, body)) = self.bodies.get(&id).map(|&handle| (handle, &self.rapier.bodies[handle])) else {
                return;
            };
            if !body.is_dynamic() || !body.is_enabled() {
                return;
            }
            let mut place = self.in_world(body.translation());
            // In `f32`, a small step from a large number is rounded the same way on each clock, which adds up.
            if self.is_weightless(body)
                && item.get(id) == Some(&Velocity(body.linvel()))
                && (body.angvel() == Vec3::ZERO || body.local_center_of_mass() == Vec3::ZERO)
                && self.is_loose(handle, body)
                && let Some(Position(last)) = item.get(id)
            {
                let exact = last + body.linvel().as_dvec3() * f64::from(parameters.dt);
                let error = exact.distance(place);
                if error <= 2.0 * STRAY + rounding(body.translation()) * parameters.num_solver_iterations as f64 {
                    place = exact;
                    if error > STRAY {
                        remedies.lock().push((id, Remedy::Place(exact)));
                    }
                }
            }
            item.post(id, Position(place));
            item.post(id, Orientation(*body.rotation()));
            item.post(id, Velocity(body.linvel()));
            item.post(id, AngularVelocity(body.angvel()));
            if body.is_sleeping() {
                return;
            }
            if far_place(body).is_some() {
                is_any_far.store(true, Relaxed);
            }
            if body.linvel().length() >= 0.9999 * parameters.max_linear_velocity() {
                remedies.lock().push((id, Remedy::WarnOfSpeed));
            }
            if let Some(may_sleep) = self.change_of_sleep(handle, body) {
                remedies.lock().push((id, Remedy::MaySleep(may_sleep)));
            }
        });
        self.is_any_far = is_any_far.into_inner();
        self.has_changed |= !self.awake.is_empty();
        self.awake.drain(..before);

        let mut remedies = remedies.into_inner();
        remedies.sort_by_key(|(id, _)| *id);
        remedies.into_iter().for_each(|(id, remedy)| self.mend(id, remedy, task));
    }

    fn mend(&mut self, id: ObjectId, remedy: Remedy, task: &Task<Physics>) {
        let body = self.bodies[&id];
        match remedy {
            Remedy::MaySleep(may_sleep) => {
                let threshold =
                    if may_sleep { RigidBodyActivation::default_normalized_linear_threshold() } else { -1.0 };
                self.rapier.bodies[body].activation_mut().normalized_linear_threshold = threshold;
            }
            Remedy::Place(exact) => self.rapier.bodies[body].set_translation((exact - self.origin).as_vec3(), false),
            Remedy::WarnOfSpeed => {
                let limit = self.rapier.integration_parameters.max_linear_velocity();
                task.warn_about(
                    id,
                    "velocity",
                    format_args!("it is held to {limit} m/s, which is physics' `max_speed`"),
                );
            }
        }
    }

    fn is_weightless(&self, body: &RigidBody) -> bool {
        self.rapier.gravity * body.gravity_scale() == Vec3::ZERO && body.user_force() == Vec3::ZERO
    }

    /// Whether nothing touches or holds it.
    fn is_loose(&self, handle: RigidBodyHandle, body: &RigidBody) -> bool {
        let mut pairs = body.colliders().iter().flat_map(|&collider| self.rapier.contact_pairs_with(collider));
        !pairs.any(|pair| pair.has_any_active_contact()) && self.rapier.impulse_joints_with(handle).next().is_none()
    }

    /// To rapier, a slow body is one that has come to rest. That is so only where gravity and friction bring
    /// it to rest. Returns whether it may sleep, if that has changed.
    fn change_of_sleep(&self, handle: RigidBodyHandle, body: &RigidBody) -> Option<bool> {
        // One with `sleeps = false` has both thresholds below 0, and one that drifts only the linear one.
        let activation = Some(body.activation()).filter(|activation| activation.angular_threshold >= 0.0)?;
        // A change to any body makes rapier build its solver's graph anew, so one that is slow for a moment is left.
        let slow_for = activation.time_since_can_sleep + self.rapier.integration_parameters.dt;
        let is_alert = activation.normalized_linear_threshold >= 0.0 && slow_for < activation.time_until_sleep / 2.0;
        if is_alert || body.linvel().length_squared() > SLOW * SLOW {
            return None;
        }
        let speed = body.linvel().length().max(body.angvel().length());
        let is_kept_moving = || {
            let mut joints = self.rapier.impulse_joints.attached_joints(handle);
            self.is_weightless(body)
                || [body.user_force(), body.user_torque()] != [Vec3::ZERO; 2]
                || joints.any(|(.., joint)| !joint.data.motor_axes.is_empty())
        };
        let drifts = speed > CREEPING && is_kept_moving() || speed > ADRIFT && self.is_loose(handle, body);
        (drifts == (activation.normalized_linear_threshold >= 0.0)).then_some(!drifts)
    }

    /// Two objects have one impact, however many of their shapes meet and for however many steps they close.
    fn send_impacts(&mut self, task: &mut Task<Physics>) {
        let mut hardest = BTreeMap::<[ObjectId; 2], ([ObjectId; 2], Hit)>::new();
        for hit in std::mem::take(&mut self.hits) {
            let [Some(first), Some(second)] = hit.colliders.map(|collider| self.owner_of(collider)) else { continue };
            match hardest.entry([first.min(second), first.max(second)]) {
                Entry::Vacant(entry) => _ = entry.insert(([first, second], hit)),
                Entry::Occupied(mut entry) if hit.rank() > entry.get().1.rank() => {
                    _ = entry.insert(([first, second], hit))
                }
                Entry::Occupied(_) => {}
            }
        }
        // A character's hits are here at any speed, so one that is pushed along has no new impact when the push wavers.
        hardest.retain(|pair, (_, hit)| hit.speed >= self.impact_speed || self.closing.contains(pair));
        for (_, &([first, second], hit)) in hardest.iter().filter(|(pair, _)| !self.closing.contains(*pair)) {
            let point = self.in_world(hit.point);
            task.send(first, Impact::new(second, point, hit.speed).along(-hit.normal));
            task.send(second, Impact::new(first, point, hit.speed).along(hit.normal));
            self.impacts = self.impacts.saturating_add(1);
        }
        self.closing = hardest.into_keys().collect();
    }

    fn send_overlaps(&mut self, task: &mut Task<Physics>) {
        for (colliders, began) in std::mem::take(&mut self.crossings) {
            let [Some(first), Some(second)] = colliders.map(|collider| self.owner_of(collider)) else { continue };
            let is_in_second = |collider: ColliderHandle| {
                self.rapier.narrow_phase.intersection_pairs_with(collider).any(|(one, other, is_inside)| {
                    is_inside && self.owner_of(if one == collider { other } else { one }) == Some(second)
                })
            };
            // It has left only once all of its shapes have.
            let has_several = [first, second].iter().any(|&id| self.colliders_of(id).nth(1).is_some());
            if began || !has_several || !self.colliders_of(first).any(is_in_second) {
                self.cross([first, second], began, task);
            }
        }
    }

    pub fn cross(&mut self, [first, second]: [ObjectId; 2], began: bool, task: &mut Task<Physics>) {
        for pair @ (id, other) in [(first, second), (second, first)] {
            if if began { self.overlapping.insert(pair) } else { self.overlapping.remove(&pair) } {
                task.send(id, Overlap::new(other, began));
            }
        }
    }
}
