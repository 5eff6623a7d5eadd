//! What pushes bodies from outside: gravity, forces, torques and impulses.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{AngularImpulse, Force, Gravity, Impulse, ImpulseAt, Torque};
use rapier3d::prelude::RigidBody;

use crate::Physics;
use crate::world::World;

/// How much a point of a body gains in speed along `way` from a unit impulse there.
pub(crate) fn inverse_mass_at(body: &RigidBody, point: Vec3, way: Vec3) -> f32 {
    let (mass, lever) = (body.mass_properties(), (point - body.center_of_mass()).cross(way));
    way.dot(mass.effective_inv_mass * way) + lever.dot(mass.effective_world_inv_inertia.mul_vec(lever))
}

impl World {
    pub fn set_gravity(&mut self, gravity: Vec3) {
        if std::mem::replace(&mut self.rapier.gravity, gravity) != gravity {
            self.rapier.wake_up_all(true);
            self.characters.wake_all();
        }
    }

    /// Brings up to date the bodies whose forces or masses have changed.
    pub fn follow_forces(&mut self, task: &Task<Physics>) {
        fn news<T: Value>(task: &Task<Physics>) -> impl Iterator<Item = ObjectId> {
            task.changed::<T>().map(|(id, _)| id).chain(task.cleared::<T>())
        }
        let reloaded = std::mem::take(&mut self.reloaded);
        for id in
            reloaded.into_iter().chain(news::<Force>(task)).chain(news::<Torque>(task)).chain(news::<Gravity>(task))
        {
            self.load(id, task);
        }
    }

    /// Gives a body the force and the torque that its values ask for. rapier keeps them from step to step.
    pub fn load(&mut self, id: ObjectId, task: &Task<Physics>) {
        let Some((settings, &handle)) = task.object(id).zip(self.bodies.get(&id)) else { return };
        let body = &self.rapier.bodies[handle];
        if !body.is_dynamic() {
            self.characters.wake(id);
            return;
        }
        // rapier has one gravity, so a body's own is a force.
        let (scale, weight) = match task.get::<Gravity>(id) {
            Some(own) => (0.0, own.0 * settings.gravity_scale * body.mass()),
            None => (settings.gravity_scale, Vec3::ZERO),
        };
        let force = task.get::<Force>(id).copied().unwrap_or_default().0 + weight;
        let torque = task.get::<Torque>(id).copied().unwrap_or_default().0;
        if (body.gravity_scale(), body.user_force(), body.user_torque()) != (scale, force, torque) {
            let body = &mut self.rapier.bodies[handle];
            body.set_gravity_scale(scale, true);
            body.reset_forces(true);
            body.reset_torques(true);
            body.add_force(force, true);
            body.add_torque(torque, true);
        }
    }

    /// An impulse on a part pushes its body where the part is.
    pub fn take_impulses(&mut self, task: &Task<Physics>) {
        for (id, impulse) in task.events::<Impulse>().filter(|(_, impulse)| impulse.0.is_finite()) {
            let place = self.parts.place(id).map(|(_, place)| place.translation);
            self.change(self.carrier(id), |body, _| match place {
                Some(place) => body.apply_impulse_at_point(impulse.0, body.position().transform_point(place), true),
                None => body.apply_impulse(impulse.0, true),
            });
        }
        for (id, push) in
            task.events::<ImpulseAt>().filter(|(_, push)| push.impulse.is_finite() && push.point.is_finite())
        {
            self.change(self.carrier(id), |body, origin| {
                body.apply_impulse_at_point(push.impulse, (push.point - origin).as_vec3(), true);
            });
        }
        for (id, impulse) in task.events::<AngularImpulse>().filter(|(_, impulse)| impulse.0.is_finite()) {
            self.change(self.carrier(id), |body, _| body.apply_torque_impulse(impulse.0, true));
        }
    }
}
