//! Coarser levels of detail.

use std::collections::HashMap;
use std::sync::Arc;

use meshopt::{SimplifyOptions, VertexDataAdapter};
use purlin::math;
use purlin_interfaces::glam::{Affine3A, Vec2, Vec3, Vec4};
use purlin_interfaces::{Alpha, Encoding, Image, Material, Mesh, Part};

use crate::pack::Layout;

/// A shape may be off by this share of the distance that it is seen from: two pixels or so.
const ERROR: f32 = 0.002;
/// What is smaller than this share of that distance is left out.
const SPECK: f32 = 0.012;

/// Reduces each mesh and image once. The parts outlive it, so their addresses stay theirs.
pub(super) struct Reducer {
    /// The least distances of the reduced level and of the proxy.
    distances: [f32; 2],
    meshes: HashMap<(usize, u32), Option<Arc<Mesh>>>,
    images: HashMap<usize, Arc<Image>>,
}

fn largest_scale(transform: &Affine3A) -> f32 {
    transform.x_axis.length().max(transform.y_axis.length()).max(transform.z_axis.length())
}

impl Reducer {
    pub fn new(layout: &Layout) -> Self {
        Self {
            distances: [layout.detail, layout.detail.midpoint(layout.view)],
            meshes: HashMap::new(),
            images: HashMap::new(),
        }
    }

    /// With fewer triangles, and textures a quarter as wide. `None` if it is too small to be seen.
    pub fn reduce(&mut self, part: &Part) -> Option<Part> {
        // Parts of about the same scale share their mesh.
        let distance = math::exp2(math::log2(self.distances[0] / largest_scale(&part.transform)).floor());
        let mesh = self.meshes.entry((Arc::as_ptr(&part.mesh).addr(), distance.to_bits()));
        let mesh = mesh.or_insert_with(|| simplify(&part.mesh, distance).map(Arc::new)).clone()?;
        let mut material = Material::clone(&part.material);
        for image in material.maps.iter_mut().flatten().map(|map| &mut map.image) {
            *image = self.images.entry(Arc::as_ptr(image).addr()).or_insert_with(|| shrink(image)).clone();
        }
        Some(Part::new(mesh, material, part.transform))
    }

    /// One mesh with the colours in its vertices, or `None` if nothing is large enough.
    pub fn merge(&self, parts: &[Part]) -> Option<Part> {
        let mut merged = Mesh::default();
        for Part { mesh, material, transform, .. } in parts.iter().filter(|part| part.material.alpha != Alpha::Blend) {
            let mesh = simplify(mesh, self.distances[1] / largest_scale(transform));
            let Some(mesh) = mesh.filter(|mesh| !mesh.triangles().is_empty()) else { continue };
            let (first, is_mirrored) = (merged.positions.len() as u32, transform.matrix3.determinant() < 0.0);
            for &[a, b, c] in mesh.triangles() {
                let sides = [(!is_mirrored, [a, b, c]), (is_mirrored, [a, c, b])];
                let drawn = sides.into_iter().filter(|(is_front, _)| *is_front || material.double_sided);
                merged.indices.extend(drawn.flat_map(|(_, corners)| corners.map(|index| first + index)));
            }
            merged.positions.extend(mesh.positions.iter().map(|&point| transform.transform_point3(point)));
            merged.colors.extend(vertex_colors(&mesh, material));
        }
        (!merged.indices.is_empty()).then(|| Part::new(merged, Material::default(), Affine3A::IDENTITY))
    }
}

fn shrink(image: &Arc<Image>) -> Arc<Image> {
    let with_levels = (image.levels().count() == 1).then(|| Image::clone(image).with_levels());
    let level = with_levels.as_ref().unwrap_or(image).levels().take(3).last();
    let smaller = level.and_then(|(size, pixels)| Image::new(size, Encoding::Rgba, pixels.into()));
    smaller.map_or(image.clone(), |smaller| Arc::new(if image.is_data() { smaller.into_data() } else { smaller }))
}

/// As it may look from a distance, in the mesh's own units.
fn simplify(mesh: &Mesh, distance: f32) -> Option<Mesh> {
    let (low, high) =
        mesh.positions.iter().fold((Vec3::MAX, Vec3::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    if low.distance(high) < SPECK * distance {
        return None;
    }
    let Ok(vertices) = VertexDataAdapter::new(bytemuck::cast_slice(&mesh.positions), size_of::<Vec3>(), 0) else {
        return None;
    };
    let (error, mut indices) = (ERROR * distance, mesh.indices.clone());
    if !mesh.triangles().is_empty() {
        indices = meshopt::simplify(
            mesh.triangles().as_flattened(),
            &vertices,
            0,
            error,
            SimplifyOptions::ErrorAbsolute,
            None,
        );
        // That keeps every seam, which leaves a faceted mesh as it was. Then vertices are merged by place.
        let edges = indices
            .chunks(3)
            .map(|corners| mesh.positions[corners[0] as usize].distance(mesh.positions[corners[1] as usize]));
        if edges.sum::<f32>() < 3.0 * error * (indices.len() / 3) as f32 {
            indices = meshopt::simplify_sloppy(&indices, &vertices, 0, 2.0 * error / (high - low).max_element(), None);
        }
    }
    let mut simple = excerpt(mesh, indices);
    simple.tangents = Vec::new();
    (!simple.indices.is_empty()).then_some(simple)
}

/// The mesh that these indices make, with only the vertices that they use.
pub(super) fn excerpt(mesh: &Mesh, indices: Vec<u32>) -> Mesh {
    let (mut places, mut kept, mut part) = (HashMap::new(), Vec::new(), Mesh::default());
    for index in indices {
        part.indices.push(*places.entry(index).or_insert_with(|| {
            kept.push(index as usize);
            kept.len() as u32 - 1
        }));
    }
    fn pick<T: Copy>(list: &[T], kept: &[usize]) -> Vec<T> {
        kept.iter().filter_map(|&at| list.get(at).copied()).collect()
    }
    (part.positions, part.normals) = (pick(&mesh.positions, &kept), pick(&mesh.normals, &kept));
    (part.uvs, part.second_uvs) = (pick(&mesh.uvs, &kept), pick(&mesh.second_uvs, &kept));
    (part.colors, part.tangents) = (pick(&mesh.colors, &kept), pick(&mesh.tangents, &kept));
    part.primitive = mesh.primitive;
    part
}

/// For each vertex, the mean colour of the triangles that it is a corner of.
fn vertex_colors(mesh: &Mesh, material: &Material) -> Vec<Vec4> {
    const SAMPLES: [[f32; 2]; 6] = [[0.1, 0.15], [0.45, 0.1], [0.8, 0.12], [0.12, 0.5], [0.43, 0.41], [0.14, 0.77]];
    let texel = |uv: Vec2| {
        let map = material.maps[0].as_ref()?;
        let ([width, height], uv) = (map.image.size(), map.transform.transform_point2(uv).fract_gl());
        let (x, y) = (((uv.x * width as f32) as u32).min(width - 1), ((uv.y * height as f32) as u32).min(height - 1));
        let pixel = map.image.bytes().as_chunks::<4>().0.get(y as usize * width as usize + x as usize)?;
        Some(Vec3::from([0, 1, 2].map(|channel| math::powf(f32::from(pixel[channel]) / 255.0, 2.2))))
    };
    let mut sums = vec![Vec4::ZERO; mesh.positions.len()];
    for corners in mesh.triangles() {
        let [a, b, c] = corners.map(|index| mesh.uvs.get(index as usize).copied().unwrap_or_default());
        let colors = SAMPLES
            .map(|[along, across]| texel(a + (b - a) * along + (c - a) * across).unwrap_or(Vec3::ONE).extend(1.0));
        corners.iter().for_each(|&index| sums[index as usize] += colors.iter().sum::<Vec4>());
    }
    let own = |at: usize| mesh.colors.get(at).copied().unwrap_or(Vec4::ONE);
    sums.iter().enumerate().map(|(at, sum)| *sum / sum.w.max(1.0) * material.color * own(at)).collect()
}
