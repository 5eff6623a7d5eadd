//! One glTF primitive as a mesh.

use std::collections::HashMap;

use gltf::Semantic;
use gltf::mesh::Mode;
use purlin::{Error, Result};
use purlin_interfaces::glam::{Vec3, Vec4};
use purlin_interfaces::{Mesh, Morph, Primitive};

use crate::accessor::{integers, vectors};
use crate::file::File;

/// `uv_sets` are the file's sets that become the mesh's first and second.
pub(crate) fn read(file: &File<'_>, source: &gltf::Primitive<'_>, uv_sets: [u32; 2]) -> Result<Mesh> {
    let mut mesh = Mesh::default();
    mesh.positions = vectors(file, source.get(&Semantic::Positions))?;
    mesh.normals = vectors(file, source.get(&Semantic::Normals))?;
    mesh.tangents = vectors(file, source.get(&Semantic::Tangents).filter(|_| !mesh.normals.is_empty()))?;
    mesh.uvs = vectors(file, source.get(&Semantic::TexCoords(uv_sets[0])))?;
    mesh.second_uvs = vectors(file, source.get(&Semantic::TexCoords(uv_sets[1])).filter(|_| uv_sets[0] != uv_sets[1]))?;
    mesh.colors = match source.get(&Semantic::Colors(0)) {
        Some(rgb) if rgb.dimensions().multiplicity() == 3 => {
            vectors::<Vec3, 3>(file, Some(rgb))?.into_iter().map(|color| color.extend(1.0)).collect()
        }
        rgba => vectors(file, rgba)?,
    };
    let count = mesh.positions.len();
    let attributes = source.attributes().map(|(_, accessor)| accessor);
    let targets = source.morph_targets().flat_map(|target| [target.positions(), target.normals(), target.tangents()]);
    if let Some(other) = attributes.chain(targets.flatten()).find(|accessor| accessor.count() != count) {
        return Err(Error::new(format!("accessor {} has {} items for {count} vertices", other.index(), other.count())));
    }
    for target in source.morph_targets() {
        let mut morph = Morph::default();
        (morph.positions, morph.normals) = (vectors(file, target.positions())?, vectors(file, target.normals())?);
        morph.tangents = vectors(file, target.tangents())?;
        mesh.morphs.push(morph);
    }
    read_skinning(file, source, &mut mesh)?;

    let listed = match source.indices() {
        Some(indices) => integers(file, &indices, 1)?,
        None if mesh.joints.is_empty() => (0..count as u32).collect(),
        None => welded(&mesh),
    };
    if let Some(index) = listed.iter().find(|&&index| index as usize >= count) {
        return Err(Error::new(format!("it uses vertex {index} and has only {count}")));
    }
    (mesh.primitive, mesh.indices) = as_list(source.mode(), listed);
    Ok(mesh)
}

/// For each vertex, the first that is the same in every way. A GPU reuses its work on a vertex only by
/// its index, and skinning is most of what a crowd costs it.
fn welded(mesh: &Mesh) -> Vec<u32> {
    fn append<T: Copy + Into<[f32; N]>, const N: usize>(bits: &mut Vec<u32>, list: &[T], at: usize) {
        bits.extend(list.get(at).into_iter().flat_map(|&item| item.into().map(f32::to_bits)));
    }
    let (mut firsts, count) = (HashMap::new(), mesh.positions.len());
    let first = |at: usize| {
        let mut bits: Vec<u32> = mesh.joints[at].map(u32::from).into();
        let morphs = mesh.morphs.iter().flat_map(|morph| [&morph.positions, &morph.normals, &morph.tangents]);
        [&mesh.positions, &mesh.normals].into_iter().chain(morphs).for_each(|list| append::<_, 3>(&mut bits, list, at));
        [&mesh.uvs, &mesh.second_uvs].into_iter().for_each(|list| append::<_, 2>(&mut bits, list, at));
        [&mesh.tangents, &mesh.colors, &mesh.shares].into_iter().for_each(|list| append::<_, 4>(&mut bits, list, at));
        *firsts.entry(bits).or_insert(at as u32)
    };
    (0..count).map(first).collect()
}

/// Of more than four joints on a vertex, the four that count the most are kept.
fn read_skinning(file: &File<'_>, source: &gltf::Primitive<'_>, mesh: &mut Mesh) -> Result<()> {
    let mut sets: Vec<(Vec<u32>, Vec<[f32; 4]>)> = Vec::new();
    for (set, joints) in (0..).map_while(|set| Some((set, source.get(&Semantic::Joints(set))?))) {
        let shares = source.get(&Semantic::Weights(set)).ok_or_else(|| Error::new("it has joints without weights"))?;
        sets.push((integers(file, &joints, 4)?, vectors(file, Some(shares))?));
    }
    let mut all: Vec<(u32, f32)> = Vec::new();
    for at in (0..mesh.positions.len()).take_while(|_| !sets.is_empty()) {
        all.clear();
        all.extend(sets.iter().flat_map(|(joints, shares)| joints[4 * at..].iter().copied().zip(shares[at])));
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        let shares = Vec4::from([0, 1, 2, 3].map(|rank| all[rank].1.max(0.0)));
        mesh.joints.push([0, 1, 2, 3].map(|rank| if shares[rank] > 0.0 { all[rank].0.min(65_535) as u16 } else { 0 }));
        mesh.shares.push(if shares.x > 0.0 { shares / shares.element_sum() } else { Vec4::X });
    }
    Ok(())
}

fn as_list(mode: Mode, mut listed: Vec<u32>) -> (Primitive, Vec<u32>) {
    match mode {
        Mode::Points => (Primitive::Points, listed),
        Mode::Lines => (Primitive::Lines, listed[..listed.len() / 2 * 2].into()),
        Mode::LineLoop | Mode::LineStrip => {
            listed.extend(listed.first().copied().filter(|_| mode == Mode::LineLoop));
            (Primitive::Lines, listed.windows(2).flatten().copied().collect())
        }
        Mode::Triangles => (Primitive::Triangles, listed[..listed.len() / 3 * 3].into()),
        Mode::TriangleStrip => {
            let wound = |(at, c): (usize, &[u32])| if at % 2 == 0 { [c[0], c[1], c[2]] } else { [c[0], c[2], c[1]] };
            (Primitive::Triangles, listed.windows(3).enumerate().flat_map(wound).collect())
        }
        Mode::TriangleFan => (Primitive::Triangles, listed.windows(3).flat_map(|c| [c[1], c[2], listed[0]]).collect()),
    }
}

#[cfg(test)]
mod tests {
    use purlin_interfaces::glam::{Vec2, Vec3};

    use super::*;

    #[test]
    fn only_vertices_that_are_the_same_in_every_way_are_welded() {
        let mut mesh = Mesh::default();
        mesh.positions = vec![Vec3::X, Vec3::Y, Vec3::X, Vec3::X, Vec3::X, Vec3::Y];
        mesh.uvs = vec![Vec2::ZERO, Vec2::ZERO, Vec2::ZERO, Vec2::ONE, Vec2::ZERO, Vec2::ZERO];
        mesh.joints = vec![[0; 4], [0; 4], [0; 4], [0; 4], [1; 4], [0; 4]];
        assert_eq!(welded(&mesh), [0, 1, 0, 3, 4, 1]);
    }
}
