//! How a [`Snapshot`] tells navigation of the colliders that are at rest.

use purlin::Rng;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::plumbing::{Obstacle, Obstacles, Outline};
use rapier3d::parry::bounding_volume::Aabb;
use rapier3d::parry::shape::TypedShape;
use rapier3d::prelude::{ColliderHandle, Pose, RigidBody};

use crate::mover::CHARACTER;
use crate::snapshot::{Snapshot, Solid};

/// Of the round shapes.
const SIDES: u32 = 16;

pub(crate) fn is_obstacle(body: &RigidBody) -> bool {
    let is_still =
        || body.position() == body.next_position() && (body.linvel(), body.angvel()) == (Vec3::ZERO, Vec3::ZERO);
    body.is_fixed() || if body.is_kinematic() { body.user_data != CHARACTER && is_still() } else { body.is_sleeping() }
}

/// A collider keeps its shape for life, so its handle and its place say all about it.
pub(crate) fn key_of(collider: ColliderHandle, pose: &Pose, origin: DVec3) -> u64 {
    let (index, generation) = collider.into_raw_parts();
    let place = pose.translation.to_array().into_iter().chain(pose.rotation.to_array()).map(f32::to_bits);
    let words = place.chain([index, generation]).map(u64::from).chain(origin.to_array().map(f64::to_bits));
    words.fold(0, |key, word| Rng::new(key ^ word).bits())
}

impl Snapshot {
    fn in_world(&self, solid: &Solid, corner: Vec3) -> DVec3 {
        self.origin + solid.pose.translation.as_dvec3() + solid.pose.rotation.as_dquat() * corner.as_dvec3()
    }

    /// Replaces `triangles` with a solid's, and returns whether it is convex.
    fn trace(&self, solid: &Solid, within: &Aabb, triangles: &mut Vec<[DVec3; 3]>) -> bool {
        triangles.clear();
        let mut add = |corners: [Vec3; 3]| triangles.push(corners.map(|corner| self.in_world(solid, corner)));
        let within = within.transform_by(&solid.pose.inverse());
        let (corners, faces) = match solid.shape.as_typed_shape() {
            TypedShape::Cuboid(shape) => shape.to_trimesh(),
            TypedShape::Ball(shape) => shape.to_trimesh(SIDES, SIDES / 2),
            TypedShape::Capsule(shape) => shape.to_trimesh(SIDES, SIDES / 2),
            TypedShape::Cylinder(shape) => shape.to_trimesh(SIDES),
            TypedShape::ConvexPolyhedron(shape) => shape.to_trimesh(),
            TypedShape::TriMesh(mesh) => {
                mesh.bvh().intersect_aabb(&within).map(|at| mesh.triangle(at)).for_each(|it| add([it.a, it.b, it.c]));
                return false;
            }
            TypedShape::HeightField(field) => {
                field.map_elements_in_local_aabb(&within, &mut |_, it| add([it.a, it.b, it.c]));
                return false;
            }
            _ => solid.shape.compute_local_aabb().to_trimesh(),
        };
        faces.into_iter().for_each(|face| add(face.map(|at| corners[at as usize])));
        true
    }
}

impl Obstacles for Snapshot {
    fn digest(&self) -> u64 {
        self.digest
    }

    fn each(&self, found: &mut dyn FnMut(Obstacle)) {
        for (solid, key) in self.solids.iter().flatten().filter_map(|solid| Some((solid, solid.obstacle?))) {
            let bounds = [solid.bounds.mins, solid.bounds.maxs].map(|corner| self.origin + corner.as_dvec3());
            found(Obstacle { key, body: solid.carrier, layers: solid.layers, bounds });
        }
    }

    fn outlines(&self, [low, high]: [DVec3; 2], found: &mut dyn FnMut(Outline<'_>)) {
        let [low, high] = [low, high].map(|corner| (corner - self.origin).as_vec3());
        let (within, mut triangles) = (Aabb::new(low, high), Vec::new());
        for solid in self.tree.intersect_aabb(&within).filter_map(|leaf| self.solids.get(leaf as usize)?.as_ref()) {
            // A tall box that is turned into a mesh's space would cover all of the mesh.
            if let Some((key, shared)) = solid.obstacle.zip(within.intersection(&solid.bounds)) {
                let is_convex = self.trace(solid, &shared, &mut triangles);
                found(Outline { key, is_convex, triangles: &triangles });
            }
        }
    }
}
