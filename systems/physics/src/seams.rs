//! Keeps the edges of a tile that lies flush with others from being felt.
//!
//! A body rests a little way into its floor, so it meets the next tile's edge or side. As a contact, that would
//! brake it and throw it up; in a sweep, it would cost it the rest of its step. Both are known without the other
//! tile: the whole body is above one of this tile's faces, but for that little way, and stays so.

use purlin_interfaces::glam::Vec3;
use rapier3d::parry::bounding_volume::BoundingVolume;
use rapier3d::parry::shape::{SupportMap, Triangle};
use rapier3d::prelude::{Collider, ModifiableManifold, Pose, RigidBody, Shape, SolverContact, TypedShape};

/// How far into a floor a body may be, and still be above it.
const LIP: f32 = 7.5e-3;
/// A body that rolls fast is held up only at the start of each step, so it ends each in a fall of up to this
/// acceleration. That does not count as its way down.
const SETTLING: f32 = 20.0;
/// A slower approach does no harm.
const LEAST_SPEED: f32 = 0.01;

/// The plane of a face, in its tile's space.
#[derive(Clone, Copy)]
struct Face {
    normal: Vec3,
    point: Vec3,
}

impl Face {
    fn height(self, point: Vec3) -> f32 {
        (point - self.point).dot(self.normal)
    }

    fn clearance(self, shape: &dyn SupportMap, place: &Pose) -> f32 {
        self.height(shape.support_point(place, -self.normal))
    }
}

/// Whether something holds for one of a convex shape's flat faces.
fn any_face(shape: &dyn Shape, holds: impl Fn(Face) -> bool) -> bool {
    let sides = |axes: &[Vec3], half: Vec3| {
        axes.iter().flat_map(|&axis| [axis, -axis]).any(|normal| holds(Face { normal, point: normal * half }))
    };
    match shape.as_typed_shape() {
        TypedShape::Cuboid(cuboid) => sides(&Vec3::AXES, cuboid.half_extents),
        TypedShape::Cylinder(cylinder) => sides(&[Vec3::Y], Vec3::splat(cylinder.half_height)),
        TypedShape::ConvexPolyhedron(hull) => hull.faces().iter().any(|face| {
            let corner = hull.vertices_adj_to_face()[face.first_vertex_or_edge as usize];
            holds(Face { normal: face.normal, point: hull.points()[corner as usize] })
        }),
        TypedShape::Triangle(triangle @ &Triangle { a: point, .. }) => triangle
            .normal()
            .is_some_and(|normal| holds(Face { normal, point }) || holds(Face { normal: -normal, point })),
        _ => false,
    }
}

fn lip_for(other: &Collider) -> f32 {
    LIP.min(other.shape().ccd_thickness() / 2.0)
}

/// Whether what brings a dynamic body up against a tile is only its motion along one of the tile's faces.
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
    let (place, lip) = (tile.position().inv_mul(other.position()), lip_for(other));
    let on_tile =
        |contact: &SolverContact| tile.position().inverse_transform_point([contact.anchor1, contact.anchor2][at]);
    let skims = |face: Face| {
        -velocity.reject_from_normalized(face.normal).dot(normal) > closing / 2.0
            && face.clearance(support, &place) + (velocity.dot(face.normal) + SETTLING * seconds).min(0.0) * seconds > -lip
            // A mesh has more than this face, and may rise above it.
            && contact.solver_contacts.iter().all(|contact| face.height(on_tile(contact)) < lip)
    };
    let index = [contact.manifold.subshape1, contact.manifold.subshape2][at];
    match tile.shape().as_trimesh() {
        Some(mesh) => (index as usize) < mesh.num_triangles() && any_face(&mesh.triangle(index), skims),
        None => any_face(tile.shape(), skims),
    }
}

/// Whether a collider that moves to `end` passes over all of a tile.
pub(crate) fn passes_over(tile: &Collider, other: &Collider, end: &Pose) -> bool {
    let Some(support) = other.shape().as_support_map() else { return false };
    let (places, lip) = ([other.position(), end].map(|place| tile.position().inv_mul(place)), lip_for(other));
    let is_above = |face: Face| places.iter().all(|place| face.clearance(support, place) > -lip);
    let Some(mesh) = tile.shape().as_trimesh() else { return any_face(tile.shape(), is_above) };
    let swept = other.shape().compute_aabb(&places[0]).merged(&other.shape().compute_aabb(&places[1]));
    mesh.bvh().intersect_aabb(&swept).all(|index| any_face(&mesh.triangle(index), is_above))
}
