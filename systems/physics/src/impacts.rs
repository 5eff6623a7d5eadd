//! Collects the contacts of a step that are hard enough to count as impacts, and what enters and leaves sensors.

use parking_lot::Mutex;

use rapier3d::prelude::*;

use crate::seams;

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub colliders: [ColliderHandle; 2],
    pub point: Vector,
    /// From the first to the second.
    pub normal: Vector,
    pub speed: f32,
}

impl Hit {
    /// Orders hits by their speeds, and then by all else, since threads find them in any order.
    pub fn rank(&self) -> impl Ord + use<> {
        let bits = |vector: Vector| vector.to_array().map(f32::to_bits);
        (
            self.speed.max(0.0).to_bits(),
            self.colliders.map(ColliderHandle::into_raw_parts),
            bits(self.point),
            bits(self.normal),
        )
    }
}

pub(crate) struct Collector<'a> {
    pub least_speed: f32,
    pub seconds: f32,
    pub hits: Mutex<&'a mut Vec<Hit>>,
    pub crossings: Mutex<&'a mut Vec<([ColliderHandle; 2], bool)>>,
}

impl Collector<'_> {
    /// A contact is reported before the solver has seen it, so the bodies still have the speeds
    /// with which they met.
    fn measure(&self, bodies: [&RigidBody; 2], colliders: [ColliderHandle; 2], point: Vector, normal: Vector) {
        let speed = (bodies[0].velocity_at_point(point) - bodies[1].velocity_at_point(point)).dot(normal);
        if speed >= self.least_speed {
            self.hits.lock().push(Hit { colliders, point, normal, speed });
        }
    }

    fn start(&self, bodies: &RigidBodySet, colliders: &ColliderSet, pair: &ContactPair) -> Option<()> {
        let (manifold, contact) = pair.find_deepest_contact()?;
        let (first, second) = (colliders.get(pair.collider1)?, colliders.get(pair.collider2)?);
        let both = [bodies.get(first.parent()?)?, bodies.get(second.parent()?)?];
        let point = first.position().transform_point(contact.local_p1);
        self.measure(both, [pair.collider1, pair.collider2], point, manifold.data.normal);
        Some(())
    }
}

/// rapier calls this for each face of a contact with a body that is not dynamic.
impl PhysicsHooks for Collector<'_> {
    fn modify_solver_contacts(&self, context: &mut ContactModificationContext<'_>) {
        let handles = [context.collider1, context.collider2];
        let (colliders, bodies) = (handles.map(|handle| &context.colliders[handle]), context.bodies);
        let ([Some(first), Some(second)], Some(contact)) =
            ([context.rigid_body1, context.rigid_body2], context.rigid_mut())
        else {
            return;
        };
        let bodies = [&bodies[first], &bodies[second]];
        if seams::is_ghost(contact, bodies, colliders, self.seconds) {
            contact.solver_contacts.clear();
        }
        // What already lies on a mesh begins no new contact when it meets another face of that.
        if colliders.iter().any(|collider| collider.shape().as_trimesh().is_some())
            && let Some(deepest) = contact.solver_contacts.iter().min_by(|one, other| one.dist.total_cmp(&other.dist))
        {
            self.measure(bodies, handles, deepest.anchor1, *contact.normal);
        }
    }
}

impl EventHandler for Collector<'_> {
    fn handle_collision_event(
        &self,
        bodies: &RigidBodySet,
        colliders: &ColliderSet,
        event: CollisionEvent,
        pair: Option<&ContactPair>,
    ) {
        if event.sensor() {
            self.crossings.lock().push(([event.collider1(), event.collider2()], event.started()));
        } else if let Some(pair) = pair.filter(|_| event.started()) {
            self.start(bodies, colliders, pair);
        }
    }

    fn handle_contact_force_event(&self, _: Real, _: &RigidBodySet, _: &ColliderSet, _: &ContactPair, _: Real) {}

    fn handle_soft_body_tear_event(&self, _: &SoftBodySet, _: &SoftBodyTearEvent) {}
}
