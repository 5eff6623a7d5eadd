//! The origin that bodies are kept about, since rapier works in `f32`.

use purlin::prelude::*;
use purlin_interfaces::Position;
use purlin_interfaces::glam::{DVec3, Vec3};
use rapier3d::prelude::RigidBody;

use crate::Physics;
use crate::world::World;

/// The origin moves when the bodies are this far from it, where `f32` still resolves 0.06 mm. It
/// moves in whole multiples of this, which `f32` subtracts all but exactly.
const REACH: f64 = 512.0;

/// A body's place on the ground plane, if that is out of the origin's reach.
pub(crate) fn far_place(body: &RigidBody) -> Option<DVec3> {
    Some(body.translation().as_dvec3().with_y(0.0)).filter(|place| place.abs().max_element() > REACH)
}

/// How far a few roundings may have taken a place in rapier from the true one.
pub(crate) fn rounding(local: Vec3) -> f64 {
    f64::from(local.length() * f32::EPSILON) * 2.0
}

impl World {
    pub fn in_world(&self, local: Vec3) -> DVec3 {
        self.origin + local.as_dvec3()
    }

    /// A place in rapier, in the world. If it is only a rounding of `exact`, it is that.
    pub fn refined(&self, local: Vec3, exact: Option<DVec3>) -> DVec3 {
        let rounded = self.in_world(local);
        exact.filter(|exact| exact.distance(rounded) <= rounding(local)).unwrap_or(rounded)
    }

    /// Keeps the origin near `focus` or, with none, near the dynamic bodies. It goes by their
    /// median, so that one body that falls off the world does not take the origin along.
    pub fn follow(&mut self, focus: Option<DVec3>, task: &Task<Physics>) {
        let offset = focus.map(|focus| focus - self.origin).or_else(|| self.far_median()).unwrap_or(DVec3::ZERO);
        if !offset.is_finite() || offset.abs().max_element() <= REACH {
            return;
        }
        // A body that is far from the origin has lost digits, which its value still has.
        let place = |(handle, body): (_, &RigidBody)| {
            let exact = task.get::<Position>(self.owner(handle)).map(|position| position.0);
            (handle, self.refined(body.next_position().translation, exact), body.is_dynamic() && body.is_sleeping())
        };
        let places: Vec<_> = self.rapier.bodies.iter().map(place).collect();
        (self.origin, self.has_changed) = (self.origin + (offset / REACH).round() * REACH, true);
        self.snapshots.mark_all_stale();
        // A character that was on its way is put where it was going.
        for &(handle, place, _) in &places {
            self.rapier.bodies[handle].set_translation((place - self.origin).as_vec3(), false);
        }
        self.characters.index(&self.rapier);

        // rapier wakes all that touches a body which was moved. So a step of no length takes the move in, and
        // those are put back to sleep. Contacts with fixed bodies are kept in the world's space, so none is reused.
        self.rapier.integration_parameters.contact_recycling = false;
        self.run(0.0, task.tasks());
        self.rapier.integration_parameters.contact_recycling = true;
        for (handle, ..) in places.into_iter().filter(|(.., was_asleep)| *was_asleep) {
            self.rapier.bodies[handle].sleep();
        }
    }

    /// On the ground plane: a character, or else the middle of the dynamic bodies if most of them are out of reach.
    fn far_median(&self) -> Option<DVec3> {
        if let Some(character) = self.characters.first() {
            return Some(self.rapier.bodies[character.body].translation().as_dvec3().with_y(0.0));
        }
        if !self.is_any_far {
            return None;
        }
        let dynamic = || self.rapier.bodies.iter().map(|(_, body)| body).filter(|body| body.is_dynamic());
        let mut places: Vec<DVec3> = dynamic().filter_map(far_place).collect();
        places.sort_unstable_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
        (2 * places.len() > dynamic().count()).then(|| places[places.len() / 2])
    }
}
