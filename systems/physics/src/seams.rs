//! Finds ghost contacts: those with the edge of a tile that lies flush with the one which a body moves on.
//!
//! A body rests a little way into its floor, so it meets the next tile's edge or side, which would brake it and
//! throw it up. Such a contact is known without the other tile: the whole body is above one of this tile's faces,
//! but for that little way, and what brings it up against the edge is its motion along that face.

use purlin_interfaces::glam::Vec3;
use rapier3d::prelude::{Collider, ModifiableManifold, RigidBody, TypedShape};

/// rapier lets a body rest 5 mm deep. A lip that is lower than this is not felt either.
const LIP: f32 = 7.5e-3;
/// A slower approach does no harm.
const LEAST_SPEED: f32 = 0.01;

pub(crate) fn is_ghost(
    contact: &ModifiableManifold<'_>,
    bodies: [&RigidBody; 2],
    colliders: [&Collider; 2],
    seconds: f32,
) -> bool {
    let (at, sign) = if bodies[0].is_dynamic() { (1, -1.0) } else { (0, 1.0) };
    let (tile, other) = (colliders[at], colliders[1 - at]);
    let (Some(first), Some(support)) = (contact.solver_contacts.first(), other.shape().as_support_map()) else {
        return false;
    };

    // All in the tile's space, with the normal pointing away from it.
    let to_tile = tile.rotation().inverse();
    let velocity = to_tile * (bodies[1 - at].linvel() - bodies[at].velocity_at_point(first.anchor1));
    let normal = to_tile * *contact.normal * sign;
    let closing = -velocity.dot(normal);
    if closing < LEAST_SPEED {
        return false;
    }
    let (place, lip) = (tile.position().inv_mul(other.position()), LIP.min(other.shape().ccd_thickness() / 2.0));
    let skims = |face: Vec3, on_face: Vec3| {
        let height = |point: Vec3| (point - on_face).dot(face);
        let on_tile = |contact: &rapier3d::prelude::SolverContact| {
            tile.position().inverse_transform_point([contact.anchor1, contact.anchor2][at])
        };
        -velocity.reject_from_normalized(face).dot(normal) > closing / 2.0
            && height(support.support_point(&place, -face)) + velocity.dot(face).min(0.0) * seconds > -lip
            // A mesh has more than this face, and may rise above it.
            && contact.solver_contacts.iter().all(|contact| height(on_tile(contact)) < lip)
    };
    match tile.shape().as_typed_shape() {
        TypedShape::Cuboid(cuboid) => {
            Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]).any(|face| skims(face, face * cuboid.half_extents))
        }
        TypedShape::Cylinder(cylinder) => {
            [Vec3::Y, Vec3::NEG_Y].into_iter().any(|face| skims(face, face * cylinder.half_height))
        }
        TypedShape::ConvexPolyhedron(hull) => hull.faces().iter().any(|face| {
            let corner = hull.vertices_adj_to_face()[face.first_vertex_or_edge as usize];
            skims(face.normal, hull.points()[corner as usize])
        }),
        TypedShape::TriMesh(mesh) => {
            let index = [contact.manifold.subshape1, contact.manifold.subshape2][at];
            let triangle = ((index as usize) < mesh.num_triangles()).then(|| mesh.triangle(index));
            triangle.is_some_and(|triangle| {
                triangle.normal().is_some_and(|face| skims(face, triangle.a) || skims(-face, triangle.a))
            })
        }
        _ => false,
    }
}
