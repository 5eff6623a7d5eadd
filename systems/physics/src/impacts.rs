//! Collects the contacts of a step that are hard enough to count as impacts, and what enters and leaves sensors.

use parking_lot::Mutex;

use rapier3d::prelude::*;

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
        // Adding zero turns −0 into 0.
        let bits = |vector: Vector| vector.to_array().map(|part| (part + 0.0).to_bits());
        (
            (self.speed.max(0.0) + 0.0).to_bits(),
            self.colliders.map(ColliderHandle::into_raw_parts),
            bits(self.point),
            bits(self.normal),
        )
    }
}

pub(crate) struct Collector<'a> {
    pub least_speed: f32,
    pub parameters: IntegrationParameters,
    pub hits: Mutex<&'a mut Vec<Hit>>,
    pub crossings: Mutex<&'a mut Vec<([ColliderHandle; 2], bool)>>,
}

impl Collector<'_> {
    /// A contact is reported before the solver has seen it, so the bodies still have the speeds
    /// with which they met.
    pub fn measure(&self, bodies: [&RigidBody; 2], colliders: [ColliderHandle; 2], point: Vector, normal: Vector) {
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
