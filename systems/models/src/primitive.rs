//! One glTF primitive as a mesh of triangles.

use gltf::mesh::Mode;
use purlin::{Error, Result};
use purlin_interfaces::Mesh;
use purlin_interfaces::glam::{Vec2, Vec3, Vec4};

const MAX_VERTICES: usize = 1 << 27;

/// Returns `None` for points and lines.
pub(crate) fn read(primitive: &gltf::Primitive<'_>, buffers: &[Vec<u8>]) -> Result<Option<Mesh>> {
    if !matches!(primitive.mode(), Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan) {
        return Ok(None);
    }
    for accessor in primitive.attributes().map(|(_, accessor)| accessor).chain(primitive.indices()) {
        check(&accessor)?;
    }
    let reader = primitive.reader(|buffer| buffers.get(buffer.index()).map(Vec::as_slice));
    let uv_set =
        primitive.material().pbr_metallic_roughness().base_color_texture().map_or(0, |texture| texture.tex_coord());
    let mut mesh = Mesh::default();
    mesh.positions.extend(reader.read_positions().into_iter().flatten().map(Vec3::from));
    mesh.normals.extend(reader.read_normals().into_iter().flatten().map(Vec3::from));
    mesh.uvs.extend(reader.read_tex_coords(uv_set).into_iter().flat_map(|uvs| uvs.into_f32()).map(Vec2::from));
    mesh.colors.extend(reader.read_colors(0).into_iter().flat_map(|colors| colors.into_rgba_f32()).map(Vec4::from));

    let count = mesh.positions.len();
    let listed: Vec<u32> =
        reader.read_indices().map_or_else(|| (0..count as u32).collect(), |indices| indices.into_u32().collect());
    if [mesh.normals.len(), mesh.uvs.len(), mesh.colors.len()].iter().any(|&len| len != 0 && len != count) {
        return Err(Error::new("its attributes differ in length"));
    }
    if let Some(index) = listed.iter().find(|&&index| index as usize >= count) {
        return Err(Error::new(format!("it uses vertex {index} and has only {count}")));
    }
    if !mesh.positions.iter().all(|position| position.is_finite()) {
        return Err(Error::new("a position is not finite"));
    }
    let corners = listed.windows(3);
    mesh.indices = match primitive.mode() {
        Mode::TriangleStrip => corners
            .enumerate()
            .flat_map(|(at, c)| if at % 2 == 0 { [c[0], c[1], c[2]] } else { [c[0], c[2], c[1]] })
            .collect(),
        Mode::TriangleFan => corners.flat_map(|c| [c[1], c[2], listed[0]]).collect(),
        _ => listed[..listed.len() / 3 * 3].into(),
    };
    Ok(Some(mesh).filter(|mesh| !mesh.indices.is_empty()))
}

/// The reader would take an accessor that runs past its view for an absent one.
fn check(accessor: &gltf::Accessor<'_>) -> Result<()> {
    let (index, count, size) = (accessor.index(), accessor.count(), accessor.size());
    if !(1..=MAX_VERTICES).contains(&count) {
        return Err(Error::new(format!("accessor {index} has {count} items, and must have 1 to {MAX_VERTICES}")));
    }
    let fits = |view: gltf::buffer::View<'_>| {
        accessor.offset().saturating_add(view.stride().unwrap_or(size) * (count - 1) + size) <= view.length()
    };
    if accessor.view().is_none_or(fits) {
        Ok(())
    } else {
        Err(Error::new(format!("accessor {index} runs past the end of its buffer view")))
    }
}
