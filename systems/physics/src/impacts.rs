//! Collects the contacts of a step that are hard enough to count as impacts, and what enters and leaves sensors.

use parking_lot::Mutex;

use rapier3d::prelude::*;

pub(crate) struct Hit {
    pub bodies: [RigidBodyHandle; 2],
    pub point: Vector,
    pub speed: f32,
}

pub(crate) struct Collector<'a> {
    pub least_speed: f32,
    pub hits: Mutex<&'a mut Vec<Hit>>,
    pub crossings: Mutex<&'a mut Vec<([RigidBodyHandle; 2], bool)>>,
}

impl Collector<'_> {
    /// A contact is reported before the solver has seen it, so the bodies still have the speeds
    /// with which they met.
    fn measure(bodies: &RigidBodySet, colliders: &ColliderSet, pair: &ContactPair) -> Option<Hit> {
        let (manifold, contact) = pair.find_deepest_contact()?;
        let (first, second) = (colliders.get(pair.collider1)?, colliders.get(pair.collider2)?);
        let (point, handles) =
            (first.position().transform_point(contact.local_p1), [first.parent()?, second.parent()?]);
        let closing =
            bodies.get(handles[0])?.velocity_at_point(point) - bodies.get(handles[1])?.velocity_at_point(point);
        Some(Hit { bodies: handles, point, speed: closing.dot(manifold.data.normal) })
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
            let body = |collider| colliders.get(collider).and_then(Collider::parent);
            let bodies = body(event.collider1()).zip(body(event.collider2()));
            return self.crossings.lock().extend(bodies.map(|bodies| (bodies.into(), event.started())));
        }
        let hit = pair.filter(|_| event.started()).and_then(|pair| Self::measure(bodies, colliders, pair));
        self.hits.lock().extend(hit.filter(|hit| hit.speed >= self.least_speed));
    }

    fn handle_contact_force_event(&self, _: Real, _: &RigidBodySet, _: &ColliderSet, _: &ContactPair, _: Real) {}

    fn handle_soft_body_tear_event(&self, _: &SoftBodySet, _: &SoftBodyTearEvent) {}
}
