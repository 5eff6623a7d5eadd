//! How a [`Snapshot`] answers the [`Bodies`] service.
//!
//! An answer depends on the solids alone, and not on the layout of the tree: each solid is tested by
//! itself against its own bounds, overlaps come in the order of the solids, and of two that are
//! equally near the earlier one wins.

use std::cell::Cell;

use purlin::ObjectId;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Bodies, Filter, Hit, Probe};
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};
use rapier3d::parry::query::{DefaultQueryDispatcher, PointQuery, QueryDispatcher, RayCast, ShapeCastOptions};
use rapier3d::parry::shape::{Ball, Capsule, Cuboid};
use rapier3d::prelude::{Pose, Ray, Shape};
use smallvec::SmallVec;

use crate::snapshot::{Snapshot, Solid};

impl Snapshot {
    /// `None` for a place that is not finite.
    fn local(&self, place: DVec3) -> Option<Vec3> {
        Some((place - self.origin).as_vec3()).filter(|local| local.is_finite())
    }

    fn heeded(&self, leaf: u32, filter: Filter) -> Option<&Solid> {
        self.solids.get(leaf as usize)?.as_ref().filter(|solid| {
            solid.layers & filter.layers != 0
                && (filter.sensors || !solid.is_sensor)
                && filter.except.is_none_or(|except| except != solid.owner && except != solid.carrier)
        })
    }

    fn hit(&self, solid: &Solid, point: Vec3, normal: Vec3, distance: f32) -> Hit {
        Hit { object: solid.owner, point: self.origin + point.as_dvec3(), normal, distance }
    }

    /// The nearest of the hits that `test` finds within `reach`. `to_box` gives the distance to a
    /// box, which must not grow when the box does.
    fn nearest(
        &self,
        reach: f32,
        filter: Filter,
        to_box: impl Fn(&Aabb) -> Option<f32>,
        test: impl Fn(&Solid) -> Option<Hit>,
    ) -> Option<Hit> {
        let best = Cell::new(None::<((f32, u32), Hit)>);
        let try_leaf = |leaf, _| {
            let solid = self.heeded(leaf, filter)?;
            let to_bounds = to_box(&solid.bounds).filter(|&distance| distance <= reach)?;
            let hit = test(solid).filter(|hit| hit.distance <= reach)?;
            // No hit ranks nearer than its bounds, whatever the rounding. So a branch that is
            // skipped for its distance cannot hold the winner.
            let rank = (hit.distance.max(to_bounds), leaf);
            if best.get().is_none_or(|(so_far, _)| rank < so_far) {
                best.set(Some((rank, hit)));
            }
            // The search skips what is as far as this, and must still find ties.
            Some(rank.0.next_up())
        };
        self.tree.find_best(reach.next_up(), |node, _| to_box(&node.aabb()).unwrap_or(f32::MAX), try_leaf);
        best.get().map(|(_, hit)| hit)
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
        let (ray, reach) = (Ray::new(self.local(from)?, way.try_normalize()?), way.length());
        let test = |solid: &Solid| {
            let hit = solid.shape.cast_ray_and_get_normal(&solid.pose, &ray, reach, true)?;
            let distance = hit.time_of_impact;
            Some(self.hit(solid, ray.point_at(distance), hit.normal.normalize_or(-ray.dir), distance))
        };
        self.nearest(reach, filter, |bounds| bounds.cast_local_ray(&ray, reach, true), test)
    }

    fn cast_shape(&self, probe: Probe, from: DVec3, way: Vec3, filter: Filter) -> Option<Hit> {
        let way = shortened(way);
        let (direction, reach) = (way.try_normalize()?, way.length());
        with_shape(probe, self.local(from)?, |shape, pose| {
            // The probe's box meets another where its middle meets that one, grown by its half extents.
            let own = shape.compute_aabb(&pose);
            let (ray, half) = (Ray::new(own.center(), direction), own.half_extents());
            let to_box =
                |bounds: &Aabb| Aabb::new(bounds.mins - half, bounds.maxs + half).cast_local_ray(&ray, reach, true);
            self.nearest(reach, filter, to_box, |solid| {
                let (start, heading) = (solid.pose.inv_mul(&pose), solid.pose.rotation.inverse() * direction);
                let options = ShapeCastOptions::with_max_time_of_impact(reach);
                let hit = DefaultQueryDispatcher.cast_shapes(&start, heading, &*solid.shape, shape, options).ok()??;
                let hit = hit.transform1_by(&solid.pose);
                Some(self.hit(solid, hit.witness1, hit.normal1, hit.time_of_impact))
            })
        })
    }

    fn overlap(&self, probe: Probe, at: DVec3, filter: Filter, found: &mut dyn FnMut(ObjectId)) {
        let Some(at) = self.local(at) else { return };
        with_shape(probe, at, |shape, pose| {
            let bounds = shape.compute_aabb(&pose);
            let mut leaves: SmallVec<[u32; 64]> = self.tree.intersect_aabb(&bounds).collect();
            leaves.sort_unstable();
            let mut told = SmallVec::<[ObjectId; 8]>::new();
            for solid in leaves.into_iter().filter_map(|leaf| self.heeded(leaf, filter)) {
                let test =
                    || DefaultQueryDispatcher.intersection_test(&pose.inv_mul(&solid.pose), shape, &*solid.shape);
                if solid.bounds.intersects(&bounds)
                    && !told.contains(&solid.owner)
                    && test().is_ok_and(|test| test.intersecting)
                {
                    told.extend(solid.is_one_of_several.then_some(solid.owner));
                    found(solid.owner);
                }
            }
            Some(())
        });
    }

    fn closest_point(&self, to: DVec3, reach: f32, filter: Filter) -> Option<Hit> {
        let to = self.local(to)?;
        // From inside a body the distance is below 0, and ranks as 0. So it is found from however deep.
        self.nearest(
            reach,
            filter,
            |bounds| Some(bounds.distance_to_local_point(to, true)),
            |solid| {
                let surface = solid.shape.project_point(&solid.pose, to, false);
                let (sign, offset) = (if surface.is_inside { -1.0 } else { 1.0 }, to - surface.point);
                let outwards = (to - solid.pose.translation).normalize_or(Vec3::Y);
                Some(self.hit(solid, surface.point, (offset * sign).normalize_or(outwards), offset.length() * sign))
            },
        )
    }
}
