//! The snapshot that answers the [`Bodies`] service.

use purlin::ObjectId;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Bodies, Filter, Hit, Probe};
use rapier3d::parry::query::{DefaultQueryDispatcher, ShapeCastOptions};
use rapier3d::parry::shape::{Ball, Capsule, Cuboid};
use rapier3d::prelude::{
    BroadPhaseBvh, Collider, ColliderHandle, ColliderSet, Pose, QueryFilter, QueryPipeline, Ray, RigidBodySet, Shape,
};

pub(crate) struct Snapshot {
    pub tree: BroadPhaseBvh,
    pub colliders: ColliderSet,
    /// By the index of a body's handle.
    pub owners: Vec<ObjectId>,
    pub origin: DVec3,
    /// rapier asks for the bodies only to filter by them, so this stays empty.
    pub bodies: RigidBodySet,
}

impl Snapshot {
    fn owner(&self, collider: &Collider) -> ObjectId {
        collider.parent().map_or(ObjectId::SCENE, |body| self.owners[body.into_raw_parts().0 as usize])
    }

    /// Asks a question about a place, unless that is not finite.
    fn ask<R>(&self, at: DVec3, filter: Filter, ask: impl FnOnce(&QueryPipeline<'_>, Vec3) -> Option<R>) -> Option<R> {
        let is_heeded = |_, collider: &Collider| {
            collider.collision_groups().memberships.bits() & filter.layers != 0
                && (filter.sensors || !collider.is_sensor())
                && filter.except != Some(self.owner(collider))
        };
        let filter = QueryFilter::new().predicate(&is_heeded);
        let local = Some((at - self.origin).as_vec3()).filter(|local| local.is_finite())?;
        ask(&self.tree.as_query_pipeline(&DefaultQueryDispatcher, &self.bodies, &self.colliders, filter), local)
    }

    fn hit(&self, collider: ColliderHandle, point: Vec3, normal: Vec3, distance: f32) -> Hit {
        Hit { object: self.owner(&self.colliders[collider]), point: self.origin + point.as_dvec3(), normal, distance }
    }
}

/// Sizes and ways past this would overflow in the queries.
const FAR: f32 = 1e9;

fn shortened(way: Vec3) -> Vec3 {
    way / (way.abs().max_element() / FAR).max(1.0)
}

fn with_shape<R>(probe: Probe, at: Vec3, ask: impl FnOnce(&dyn Shape, Pose) -> Option<R>) -> Option<R> {
    let (upright, fits) = (Pose::from_translation(at), |size: f32| (0.0..=FAR).contains(&size));
    match probe {
        Probe::Ball(radius) if fits(radius) => ask(&Ball::new(radius), upright),
        Probe::Cuboid(size, turn) if fits(size.length()) && turn.length_squared().is_normal() => {
            ask(&Cuboid::new(size.abs() / 2.0), Pose::from_parts(at, turn.normalize()))
        }
        Probe::Capsule(radius, height) if fits(radius) && fits(height.abs()) => {
            ask(&Capsule::new_y((height / 2.0 - radius).max(0.0), radius), upright)
        }
        _ => None,
    }
}

impl Bodies for Snapshot {
    fn cast_ray(&self, from: DVec3, way: Vec3, filter: Filter) -> Option<Hit> {
        let way = shortened(way);
        self.ask(from, filter, |queries, from| {
            let ray = Ray::new(from, way.try_normalize()?);
            let (collider, hit) = queries.cast_ray_and_get_normal(&ray, way.length(), true)?;
            let normal = hit.normal.normalize_or(-ray.dir);
            Some(self.hit(collider, ray.point_at(hit.time_of_impact), normal, hit.time_of_impact))
        })
    }

    fn cast_shape(&self, probe: Probe, from: DVec3, way: Vec3, filter: Filter) -> Option<Hit> {
        let way = shortened(way);
        self.ask(from, filter, |queries, from| {
            with_shape(probe, from, |shape, pose| {
                let options = ShapeCastOptions::with_max_time_of_impact(way.length());
                let (collider, hit) = queries.cast_shape(&pose, way.try_normalize()?, shape, options)?;
                Some(self.hit(collider, hit.witness1, hit.normal1, hit.time_of_impact))
            })
        })
    }

    fn overlap(&self, probe: Probe, at: DVec3, filter: Filter, found: &mut dyn FnMut(ObjectId)) {
        self.ask(at, filter, |queries, at| {
            with_shape(probe, at, |shape, pose| {
                queries.intersect_shape(pose, shape).for_each(|(_, collider)| found(self.owner(collider)));
                Some(())
            })
        });
    }

    fn closest_point(&self, to: DVec3, reach: f32, filter: Filter) -> Option<Hit> {
        self.ask(to, filter, |queries, to| {
            // As solids, so that a body is found from however deep inside it.
            let (handle, _) = queries.project_point(to, reach, true)?;
            let collider = &self.colliders[handle];
            let surface = collider.shape().project_point(collider.position(), to, false);
            let (sign, offset) = (if surface.is_inside { -1.0 } else { 1.0 }, to - surface.point);
            let outwards = (to - collider.translation()).normalize_or(Vec3::Y);
            let hit = self.hit(handle, surface.point, (offset * sign).normalize_or(outwards), offset.length() * sign);
            (hit.distance <= reach).then_some(hit)
        })
    }
}
