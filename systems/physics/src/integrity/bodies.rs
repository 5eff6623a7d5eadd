//! Bodies, and their colliders.

use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use rapier3d::prelude::{PhysicsWorld, Pose};
use serde::de::IgnoredAny;

use super::Tables;
use super::containers::{Arena, Handle, NONE, are_distinct};
use super::tree::Tree;
use crate::limits::{MAX_OFFSET, MAX_SIZE};

#[derive(Deserialize)]
pub(super) struct BodySet {
    pub bodies: Arena<Body>,
    modified_bodies: (Vec<Handle>, IgnoredAny),
}

#[derive(Deserialize)]
pub(super) struct Body {
    pub ids: Places,
    pub body_type: Kind,
    pub enabled: bool,
    /// What has been done to it since the last step.
    pub changes: u32,
    colliders: Vec<Handle>,
    additional_solver_iterations: u64,
    additional_pgs_iterations: u64,
    soft_body: Handle,
    soft_cluster: u32,
}

/// Its places in the two kinds of island.
#[derive(Deserialize)]
pub(super) struct Places {
    pub active_island_id: u32,
    pub active_set_id: u32,
    pub island_id: u32,
    pub island_index: u32,
}

#[derive(PartialEq, Deserialize)]
pub(super) enum Kind {
    Dynamic,
    Fixed,
    KinematicPositionBased,
}

#[derive(Deserialize)]
pub(super) struct ColliderSet {
    pub colliders: Arena<Collider>,
    modified_colliders: (Vec<Handle>, IgnoredAny),
    removed_colliders: Vec<Handle>,
}

#[derive(Deserialize)]
pub(super) struct Collider {
    pub parent: Parent,
    pub shape: Shape,
    deformable_mesh_ref: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Parent {
    pub handle: Handle,
}

#[derive(Deserialize)]
pub(super) enum Shape {
    Ball { radius: f32 },
    Cuboid { half_extents: Vec3 },
    Capsule { segment: Segment, radius: f32 },
    Cylinder { half_height: f32, radius: f32 },
    ConvexPolyhedron(Hull),
    TriMesh(Mesh),
}

#[derive(Deserialize)]
pub(super) struct Segment {
    a: Vec3,
    b: Vec3,
}

#[derive(Deserialize)]
pub(super) struct Hull {
    points: Vec<Vec3>,
    vertices: Vec<Run>,
    faces: Vec<Run>,
    edges: Vec<HullEdge>,
    faces_adj_to_vertex: Vec<u32>,
    edges_adj_to_vertex: Vec<u32>,
    edges_adj_to_face: Vec<u32>,
    vertices_adj_to_face: Vec<u32>,
}

/// A vertex's or a face's part of the lists of neighbours.
#[derive(Deserialize)]
struct Run {
    #[serde(alias = "first_adj_face_or_edge", alias = "first_vertex_or_edge")]
    first: u32,
    #[serde(alias = "num_adj_faces_or_edge", alias = "num_vertices_or_edges")]
    count: u32,
}

#[derive(Deserialize)]
struct HullEdge {
    vertices: [u32; 2],
}

#[derive(Deserialize)]
pub(super) struct Mesh {
    bvh: Tree,
    vertices: Vec<Vec3>,
    pub indices: Vec<[u32; 3]>,
    pseudo_normals: Option<Normals>,
}

#[derive(Deserialize)]
struct Normals {
    vertices_pseudo_normal: Vec<IgnoredAny>,
    edges_pseudo_normal: Vec<IgnoredAny>,
}

fn is_within_reach(point: &Vec3) -> bool {
    point.abs().cmple(Vec3::splat(1.001 * MAX_SIZE)).all()
}

fn are_below(indices: &[u32], limit: usize) -> bool {
    indices.iter().all(|&index| (index as usize) < limit)
}

impl Hull {
    fn is_whole(&self) -> bool {
        let fit = |runs: &[Run], lists: [&[u32]; 2]| {
            runs.iter().all(|run| lists.iter().all(|list| run.first as usize + run.count as usize <= list.len()))
        };
        self.points.iter().all(is_within_reach)
            && self.vertices.len() == self.points.len()
            && !self.faces.is_empty()
            && self.faces.iter().all(|face| face.count > 0)
            && fit(&self.vertices, [&self.faces_adj_to_vertex, &self.edges_adj_to_vertex])
            && fit(&self.faces, [&self.edges_adj_to_face, &self.vertices_adj_to_face])
            && self.edges.iter().all(|edge| are_below(&edge.vertices, self.points.len()))
            && are_below(&self.faces_adj_to_vertex, self.faces.len())
            && are_below(&self.edges_adj_to_vertex, self.edges.len())
            && are_below(&self.edges_adj_to_face, self.edges.len())
            && are_below(&self.vertices_adj_to_face, self.points.len())
    }
}

impl Shape {
    fn is_whole(&self) -> bool {
        let is_half = |size: &f32| (0.0..=MAX_SIZE / 2.0).contains(size);
        match self {
            Self::Ball { radius } => is_half(radius),
            Self::Cuboid { half_extents } => half_extents.to_array().iter().all(is_half),
            Self::Capsule { segment, radius } => is_half(radius) && [segment.a, segment.b].iter().all(is_within_reach),
            Self::Cylinder { half_height, radius } => is_half(half_height) && is_half(radius),
            Self::ConvexPolyhedron(hull) => hull.is_whole(),
            Self::TriMesh(mesh) => {
                mesh.vertices.iter().all(is_within_reach)
                    && mesh.pseudo_normals.iter().all(|normals| {
                        [normals.vertices_pseudo_normal.len(), normals.edges_pseudo_normal.len()]
                            == [mesh.vertices.len(), mesh.indices.len()]
                    })
                    && !mesh.indices.is_empty()
                    && are_below(mesh.indices.as_flattened(), mesh.vertices.len())
                    && mesh.bvh.check().is_some()
                    && mesh.bvh.leaves().eq(0..mesh.indices.len() as u32)
            }
        }
    }
}

impl Tables {
    pub(super) fn check_bodies(&self) -> Option<()> {
        let (bodies, colliders) = (&self.bodies.bodies, &self.colliders.colliders);
        bodies.check()?;
        colliders.check()?;
        let attached: usize = bodies.iter().map(|(_, body)| body.colliders.len()).sum();
        holds!(attached == colliders.len && self.colliders.removed_colliders.is_empty());
        for (handle, body) in bodies.iter() {
            holds!(!body.colliders.is_empty() && are_distinct(&body.colliders));
            for &collider in &body.colliders {
                let Collider { parent, shape, deformable_mesh_ref } = colliders.get(collider)?;
                holds!(parent.handle == handle && deformable_mesh_ref.is_none() && shape.is_whole());
                holds!(body.body_type != Kind::Dynamic || !matches!(shape, Shape::TriMesh(_)));
            }
            holds!([body.additional_solver_iterations, body.additional_pgs_iterations] == [0; 2]);
            holds!([body.soft_body.index, body.soft_cluster] == [NONE; 2]);
        }
        let (modified, reshaped) = (&self.bodies.modified_bodies.0, &self.colliders.modified_colliders.0);
        holds!(are_distinct(modified) && modified.iter().all(|&handle| bodies.get(handle).is_some()));
        (are_distinct(reshaped) && reshaped.iter().all(|&handle| colliders.get(handle).is_some())).then_some(())
    }
}

/// rapier sets aside a body whose place or speed is not finite, but takes a turn for one of unit length.
pub(super) fn check_numbers(world: &PhysicsWorld) -> Option<()> {
    let is_rigid = |pose: &Pose| pose.rotation.length_squared() < 2.0;
    holds!(world.gravity.is_finite());
    holds!(
        world
            .bodies
            .iter()
            .all(|(_, body)| !body.is_enabled() || is_rigid(body.position()) && is_rigid(body.next_position()))
    );
    let is_placed = |(_, collider): (_, &rapier3d::prelude::Collider)| {
        let is_near =
            |place: &Pose| is_rigid(place) && place.translation.abs().cmple(Vec3::splat(4.0 * MAX_OFFSET)).all();
        collider.position_wrt_parent().is_some_and(is_near)
            && collider.contact_skin() == 0.0
            && (!collider.is_enabled() || is_rigid(collider.position()))
    };
    world.colliders.iter().all(is_placed).then_some(())
}
