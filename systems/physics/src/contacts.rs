//! Tells the bodies that have `contacts = true` what they touch.

use std::collections::BTreeMap;

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Contact, ContactPhase};
use rapier3d::parry::bounding_volume::BoundingVolume;
use rapier3d::prelude::{ColliderHandle, ContactPair, QueryFilter};

use crate::Physics;
use crate::mover::{Mover, SKIN};
use crate::world::World;

/// Bodies that do not press on each other touch if they are this near.
const TOUCH: f32 = 2e-3;
/// A character touches what is within this of it.
const CHARACTER_TOUCH: f32 = 1.25 * SKIN;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Touching {
    point: DVec3,
    normal: Vec3,
    force: Vec3,
}

/// By the other object.
pub(crate) type Touches = BTreeMap<ObjectId, Touching>;

impl World {
    pub fn send_contacts(&mut self, task: &mut Task<Physics>) {
        let mut watched = std::mem::take(&mut self.watched);
        for (&id, before) in &mut watched {
            let now = self.touches(id);
            for (&other, last) in before.iter().filter(|(other, _)| !now.contains_key(other)) {
                task.send(id, Contact::new(other, ContactPhase::Ended, last.point, last.normal, 0.0));
            }
            for (&other, touch) in &now {
                let phase = if before.contains_key(&other) { ContactPhase::Held } else { ContactPhase::Began };
                if phase == ContactPhase::Began || self.is_awake(id) || self.is_awake(other) {
                    let normal = touch.force.normalize_or(touch.normal);
                    task.send(id, Contact::new(other, phase, touch.point, normal, touch.force.length()));
                }
            }
            *before = now;
        }
        self.watched = watched;
    }

    fn is_awake(&self, id: ObjectId) -> bool {
        let body = self.body_of(id).map(|(body, _)| &self.rapier.bodies[body]);
        self.characters.is_awake(self.carrier(id))
            || body.is_some_and(|body| if body.is_dynamic() { !body.is_sleeping() } else { body.is_moving() })
    }

    fn touches(&self, id: ObjectId) -> Touches {
        let mut touches = Touches::new();
        let mut add = |other: ColliderHandle, touch: Touching| {
            if let Some(other) = self.owner_of(other) {
                touches.entry(other).and_modify(|known| known.force += touch.force).or_insert(touch);
            }
        };
        for own in self.colliders_of(id) {
            for pair in self.rapier.contact_pairs_with(own).filter(|pair| pair.has_any_active_contact()) {
                let (other, sign) = if pair.collider1 == own { (pair.collider2, -1.0) } else { (pair.collider1, 1.0) };
                if let Some(touch) = self.measure(pair) {
                    add(other, Touching { normal: touch.normal * sign, force: touch.force * sign, ..touch });
                }
            }
            // rapier knows nothing of what a character walks on and against.
            let collider = &self.rapier.colliders[own];
            let around = collider.compute_aabb().loosened(1.0);
            let queries = self.rapier.query_pipeline_with_filter(QueryFilter::only_kinematic());
            for (near, _) in queries.intersect_aabb_conservative(around) {
                let Some(character) = self.owner_of(near).and_then(|id| self.characters.get(id)) else { continue };
                let at = self.rapier.bodies[character.body].next_position().translation;
                for touch in Mover::new(character.body, &self.rapier).touches(at, CHARACTER_TOUCH) {
                    let (point, force) = (self.in_world(touch.point), Vec3::ZERO);
                    if near == own {
                        add(touch.collider, Touching { point, normal: touch.normal, force });
                    } else if touch.collider == own {
                        add(near, Touching { point, normal: -touch.normal, force });
                    }
                }
            }
        }
        touches
    }

    /// As the second collider feels it, or `None` if the two are only near.
    fn measure(&self, pair: &ContactPair) -> Option<Touching> {
        let (manifold, deepest) = pair.find_deepest_contact()?;
        let force = pair.total_impulse() / self.rapier.integration_parameters.dt;
        let first = self.rapier.colliders.get(pair.collider1)?.position();
        let near = manifold.points.iter().filter(|contact| contact.dist <= deepest.dist + TOUCH);
        let middle = near.clone().map(|contact| contact.local_p1).sum::<Vec3>() / near.count() as f32;
        // The contacts may be some steps old, so the gap is taken from where the two are now.
        let second = self.rapier.colliders.get(pair.collider2)?.position();
        let normal = manifold.data.normal;
        let gap = (second.transform_point(deepest.local_p2) - first.transform_point(deepest.local_p1)).dot(normal);
        (force != Vec3::ZERO || gap.max(deepest.dist) <= TOUCH).then(|| Touching {
            point: self.in_world(first.transform_point(middle)),
            normal,
            force,
        })
    }
}
