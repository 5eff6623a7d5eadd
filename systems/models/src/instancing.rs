//! The copies of a node's mesh that `EXT_mesh_gpu_instancing` lists, as `gltfpack -mi` writes them.

use gltf::Accessor;
use purlin::{Error, Result};
use purlin_interfaces::Local;
use purlin_interfaces::glam::{Quat, Vec3};

use crate::accessor::vectors;
use crate::file::File;

/// Those of the positions, the turns and the scales.
fn accessors<'a>(file: &'a File<'_>, node: &gltf::Node<'_>) -> Result<[Option<Accessor<'a>>; 3]> {
    let find = |name| {
        let index = &node.extension_value("EXT_mesh_gpu_instancing")?["attributes"].get(name)?;
        let accessor = index.as_u64().and_then(|index| file.document.accessors().nth(index as usize));
        Some(accessor.ok_or_else(|| Error::new(format!("the instances of node {} use no accessor", node.index()))))
    };
    Ok([find("TRANSLATION").transpose()?, find("ROTATION").transpose()?, find("SCALE").transpose()?])
}

/// 0 for a node that shows its mesh once, in the plain way.
pub(crate) fn count(file: &File<'_>, node: &gltf::Node<'_>) -> Result<usize> {
    Ok(accessors(file, node)?.iter().flatten().map(Accessor::count).max().unwrap_or(0))
}

/// Where each copy is in the node's space.
pub(crate) fn read(file: &File<'_>, node: &gltf::Node<'_>) -> Result<Vec<Local>> {
    let ([positions, turns, scales], count) = (accessors(file, node)?, count(file, node)?);
    let (positions, scales): (Vec<Vec3>, Vec<Vec3>) = (vectors(file, positions)?, vectors(file, scales)?);
    let turns: Vec<[f32; 4]> = vectors(file, turns)?;
    if [positions.len(), turns.len(), scales.len()].iter().any(|length| ![0, count].contains(length)) {
        return Err(Error::new(format!("the lists of node {}'s instances differ in length", node.index())));
    }
    let copy = |at| Local {
        position: positions.get(at).copied().unwrap_or_default(),
        orientation: turns
            .get(at)
            .map(|&turn| Quat::from_array(turn).normalize())
            .filter(|turn| turn.is_finite())
            .unwrap_or_default(),
        scale: scales.get(at).copied().unwrap_or(Vec3::ONE),
    };
    Ok((0..count).map(copy).collect())
}
