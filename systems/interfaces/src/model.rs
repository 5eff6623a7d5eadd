//! Models, as importers make them and graphics, animation and physics use them.

use std::sync::Arc;

use glam::{Affine3A, Quat, Vec2, Vec3, Vec4};
use purlin::Service;

use crate::{Clip, Joints, Light, Material};

/// Asking for this service starts the importer of models and images, for a system that may load
/// some that the scene does not name.
#[derive(Debug, Default)]
pub struct ModelImport;

impl Service for ModelImport {
    const NAME: &str = "model import";
    const PROVIDER: Option<&str> = Some("models");
}

/// Meshes with their materials and places, and what moves and lights them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Model {
    /// Parts may share meshes and materials.
    pub parts: Vec<Part>,
    /// What clips move. A parent comes before its children. A model that never moves needs none.
    pub nodes: Vec<Node>,
    /// For each skin, its joints: a node, and the transform from the mesh's space to that node's.
    pub skins: Vec<Vec<(usize, Affine3A)>>,
    /// The weights of all morph targets, at rest.
    pub weights: Vec<f32>,
    /// Its animations.
    pub clips: Vec<Clip>,
    /// Its lamps, each on a node.
    pub lights: Vec<(usize, Light)>,
}

impl Model {
    /// A model that never moves.
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), ..Self::default() }
    }

    /// Every vertex as it is drawn at rest, part by part, in the model's space.
    pub fn points(&self) -> impl Iterator<Item = Vec3> {
        let mut rest = Joints::default();
        self.pose(|node| self.nodes[node].rest, &mut rest);
        let rest = Arc::new(rest);
        self.parts.iter().flat_map(move |part| {
            let (rest, first) = (rest.clone(), part.skin.map(|skin| self.first_joint(skin)));
            let (mesh, weights) = (&*part.mesh, self.weights.get(part.first_weight..).unwrap_or_default());
            mesh.positions.iter().enumerate().map(move |(at, &point)| {
                let moves = mesh.morphs.iter().zip(weights);
                let point =
                    point + moves.filter_map(|(morph, weight)| Some(*morph.positions.get(at)? * *weight)).sum::<Vec3>();
                let (Some(first), Some(joints), Some(shares)) = (first, mesh.joints.get(at), mesh.shares.get(at))
                else {
                    return part.transform.transform_point3(point);
                };
                let by = |joint: usize| rest.transforms.get(first + usize::from(joints[joint]));
                (0..4).filter_map(|joint| Some(by(joint)?.transform_point3(point) * shares[joint])).sum()
            })
        })
    }

    /// The least and the greatest corner of the box around it at rest, or `None` if it is empty.
    pub fn bounds(&self) -> Option<(Vec3, Vec3)> {
        self.points().map(|point| (point, point)).reduce(|(low, high), (point, _)| (low.min(point), high.max(point)))
    }

    /// Where a skin's joints start among the [`Joints::transforms`].
    pub fn first_joint(&self, skin: usize) -> usize {
        self.nodes.len() + self.skins.iter().take(skin).map(Vec::len).sum::<usize>()
    }

    /// Fills in the transforms of `joints`, given where each node is in its parent's space.
    pub fn pose(&self, local: impl Fn(usize) -> Local, joints: &mut Joints) {
        let transforms = &mut joints.transforms;
        transforms.clear();
        for (at, node) in self.nodes.iter().enumerate() {
            let (own, parent) = (Affine3A::from(local(at)), node.parent.and_then(|parent| transforms.get(parent)));
            transforms.push(parent.map_or(own, |parent| *parent * own));
        }
        for &(node, inverse_bind) in self.skins.iter().flatten() {
            transforms.push(transforms.get(node).map_or(inverse_bind, |node| *node * inverse_bind));
        }
    }
}

/// A place in a [`Model`] that clips can move.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Node {
    /// What a clip from another file knows it by. It may be empty.
    pub name: String,
    /// An earlier node.
    pub parent: Option<usize>,
    /// Where it is when no clip moves it.
    pub rest: Local,
}

/// Where a [`Node`] is in its parent's space.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Local {
    pub position: Vec3,
    pub orientation: Quat,
    pub scale: Vec3,
}

impl Default for Local {
    fn default() -> Self {
        Self { position: Vec3::ZERO, orientation: Quat::IDENTITY, scale: Vec3::ONE }
    }
}

impl From<Local> for Affine3A {
    fn from(local: Local) -> Self {
        Self::from_scale_rotation_translation(local.scale, local.orientation, local.position)
    }
}

/// One mesh in its place in a [`Model`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Part {
    /// Its shape.
    pub mesh: Arc<Mesh>,
    /// Its look.
    pub material: Arc<Material>,
    /// From the mesh's space to the model's, at rest.
    pub transform: Affine3A,
    /// The node that it moves with.
    pub node: Option<usize>,
    /// The skin that bends it, in place of the node.
    pub skin: Option<usize>,
    /// Where the weights of its mesh's morph targets start among the model's.
    pub first_weight: usize,
}

impl Part {
    /// A part that never moves.
    pub fn new(mesh: impl Into<Arc<Mesh>>, material: impl Into<Arc<Material>>, transform: Affine3A) -> Self {
        Self { mesh: mesh.into(), material: material.into(), transform, node: None, skin: None, first_weight: 0 }
    }
}

/// Triangles, lines or points. Each list of vertex data is empty or as long as `positions`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mesh {
    /// The vertices.
    pub positions: Vec<Vec3>,
    /// With none, each triangle is shaded flat.
    pub normals: Vec<Vec3>,
    /// With the bitangent's sign in `w`. With none, they follow from the texture coordinates.
    pub tangents: Vec<Vec4>,
    /// Texture coordinates, from the image's top left corner.
    pub uvs: Vec<Vec2>,
    /// A second set of them.
    pub second_uvs: Vec<Vec2>,
    /// Linear colours, which multiply the material's.
    pub colors: Vec<Vec4>,
    /// The four joints of its skin that bend each vertex.
    pub joints: Vec<[u16; 4]>,
    /// How much each of those counts. They add up to 1.
    pub shares: Vec<Vec4>,
    /// Its morph targets.
    pub morphs: Vec<Morph>,
    /// What the indices make.
    pub primitive: Primitive,
    /// Three for each triangle, counter-clockwise as seen from the front; two for each line.
    pub indices: Vec<u32>,
}

impl Mesh {
    /// The corners of each triangle. Lines and points have none.
    pub fn triangles(&self) -> &[[u32; 3]] {
        if self.primitive == Primitive::Triangles { self.indices.as_chunks().0 } else { &[] }
    }

    /// Adds a flat four-cornered face, counter-clockwise as seen from the front.
    pub fn add_quad(&mut self, corners: [Vec3; 4], uvs: [Vec2; 4]) {
        let first = self.positions.len() as u32;
        self.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
        self.normals.extend([(corners[2] - corners[0]).cross(corners[3] - corners[1]).normalize_or_zero(); 4]);
        self.positions.extend(corners);
        self.uvs.extend(uvs);
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        let morphs = self.morphs.iter().map(|morph| morph.positions.len() + morph.normals.len() + morph.tangents.len());
        4 * self.indices.len()
            + 8 * (self.uvs.len() + self.second_uvs.len() + self.joints.len())
            + 12 * (self.positions.len() + self.normals.len() + morphs.sum::<usize>())
            + 16 * (self.tangents.len() + self.colors.len() + self.shares.len())
    }
}

/// What a [`Mesh`]'s indices make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Primitive {
    #[default]
    Triangles,
    Lines,
    Points,
}

/// What one morph target adds to each vertex, at a weight of 1. A list may be empty.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Morph {
    pub positions: Vec<Vec3>,
    pub normals: Vec<Vec3>,
    pub tangents: Vec<Vec3>,
}
