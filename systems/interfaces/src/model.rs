//! Models and images, as importers make them and graphics and physics use them.

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3, Vec4};
use purlin::Service;

/// Asking for this service starts the importer of models and images, for a system that may load
/// some that the scene does not name.
#[derive(Debug, Default)]
pub struct ModelImport;

impl Service for ModelImport {
    const NAME: &str = "model import";
    const PROVIDER: Option<&str> = Some("models");
}

/// Meshes with their materials and places.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Model {
    /// Parts may share meshes and materials.
    pub parts: Vec<Part>,
}

impl Model {
    /// Every vertex, in the model's space.
    pub fn points(&self) -> impl Iterator<Item = Vec3> {
        self.parts
            .iter()
            .flat_map(|part| part.mesh.positions.iter().map(|&point| part.transform.transform_point3(point)))
    }

    /// The least and the greatest corner of the box around it, or `None` if it is empty.
    pub fn bounds(&self) -> Option<(Vec3, Vec3)> {
        self.points().map(|point| (point, point)).reduce(|(low, high), (point, _)| (low.min(point), high.max(point)))
    }
}

/// One mesh in its place in a [`Model`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Part {
    /// Its triangles.
    pub mesh: Arc<Mesh>,
    /// Its look.
    pub material: Arc<Material>,
    /// From the mesh's space to the model's.
    pub transform: Affine3A,
}

/// Triangles. Each list of vertex data is empty or as long as `positions`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Mesh {
    /// The vertices.
    pub positions: Vec<Vec3>,
    /// With none, each triangle is shaded flat.
    pub normals: Vec<Vec3>,
    /// Texture coordinates, from the image's top left corner.
    pub uvs: Vec<Vec2>,
    /// Linear colours, which multiply the material's.
    pub colors: Vec<Vec4>,
    /// Three for each triangle, counter-clockwise as seen from the front.
    pub indices: Vec<u32>,
}

/// The look of a surface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Material {
    /// Linear RGB and alpha.
    pub color: Vec4,
    /// Multiplies the colour.
    pub texture: Option<Texture>,
    /// Whatever has less alpha than this is not drawn.
    pub alpha_cutoff: f32,
    /// Whether the back is drawn too.
    pub double_sided: bool,
}

impl Default for Material {
    fn default() -> Self {
        Self { color: Vec4::ONE, texture: None, alpha_cutoff: 0.0, double_sided: false }
    }
}

/// An image, and how it is laid on a surface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Texture {
    /// The pixels.
    pub image: Arc<Image>,
    /// What lies past its edges, across and down.
    pub wrap: [Wrap; 2],
}

impl Texture {
    /// A texture that repeats.
    pub fn new(image: Arc<Image>) -> Self {
        Self { image, wrap: [Wrap::Repeat; 2] }
    }
}

/// What lies past the edge of a [`Texture`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// The image again.
    Repeat,
    /// Its mirror image.
    Mirror,
    /// The edge's colour.
    Clamp,
}

/// Pixels of 8-bit RGBA, row by row from the top.
#[derive(Clone, Debug)]
pub struct Image {
    size: [u32; 2],
    pixels: Vec<u8>,
}

impl Image {
    /// `None` unless there are four bytes for each pixel, and at least one pixel.
    pub fn new(size: [u32; 2], pixels: Vec<u8>) -> Option<Self> {
        (!pixels.is_empty() && pixels.len() as u128 == 4 * u128::from(size[0]) * u128::from(size[1]))
            .then_some(Self { size, pixels })
    }

    /// Width and height.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The bytes.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }
}
