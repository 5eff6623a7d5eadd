//! What a model would take once it is decoded. A small file can ask for any amount: an accessor needs no
//! data behind it, and many parts of a file can use the same one.

use std::collections::HashSet;

use gltf::Accessor;
use gltf::image::Source;
use gltf::mesh::Mode;
use purlin::{Error, Result};
use purlin_interfaces::{Node, Part};

use crate::accessor::MAX_ITEMS;
use crate::file::{File, embedded};
use crate::image_import::decoded_bytes;
use crate::instancing;

pub(crate) const MAX_BYTES: u64 = 4 << 30;

pub(crate) fn too_large() -> Error {
    Error::new(format!("decoded, it would be larger than the limit of {} GiB for a model", MAX_BYTES >> 30))
}

/// Each component becomes four bytes. One that is too large by itself is refused by name, when it is read.
fn bytes_of(accessor: Accessor<'_>) -> u64 {
    if accessor.count() > MAX_ITEMS { 0 } else { (4 * accessor.count() * accessor.dimensions().multiplicity()) as u64 }
}

fn bytes_of_mesh(mesh: &gltf::Mesh<'_>) -> u64 {
    let of_primitive = |primitive: gltf::Primitive<'_>| {
        let targets =
            primitive.morph_targets().flat_map(|target| [target.positions(), target.normals(), target.tangents()]);
        let vertices: u64 =
            primitive.attributes().map(|(_, accessor)| accessor).chain(targets.flatten()).map(bytes_of).sum();
        let listed = primitive
            .indices()
            .or(primitive.get(&gltf::Semantic::Positions))
            .map_or(0, |all| all.count().min(MAX_ITEMS));
        let is_list = matches!(primitive.mode(), Mode::Points | Mode::Lines | Mode::Triangles);
        vertices + listed as u64 * if is_list { 4 } else { 12 }
    };
    mesh.primitives().map(of_primitive).sum()
}

/// An image in a file of its own is a resource of its own, which the streamer's budget bounds.
fn bytes_of_image(file: &File<'_>, image: &gltf::Image<'_>) -> Option<u64> {
    match image.source() {
        Source::View { view, .. } => decoded_bytes(file.view(&view).ok()?),
        Source::Uri { uri, .. } => decoded_bytes(&embedded(uri)?.ok()?),
    }
}

/// Refuses a model that is too large as a whole. `shown` are the nodes whose meshes are read.
pub(crate) fn check<'a>(file: &File<'_>, shown: impl Iterator<Item = gltf::Node<'a>>) -> Result<()> {
    let document = &file.document;
    let (mut total, mut known) = (0_u64, HashSet::new());
    let mut add = |bytes: u64| {
        total = total.saturating_add(bytes);
        if total <= MAX_BYTES { Ok(()) } else { Err(too_large()) }
    };
    for (node, mesh) in shown.filter_map(|node| Some((node.clone(), node.mesh()?))) {
        let copies = instancing::count(file, &node)? as u64;
        add(copies.saturating_mul(2 * size_of::<Node>() as u64))?;
        add(copies.max(1).saturating_mul((mesh.primitives().len() * size_of::<Part>()) as u64))?;
        if known.insert(mesh.index()) {
            add(bytes_of_mesh(&mesh))?;
        }
    }
    document.images().try_for_each(|image| add(bytes_of_image(file, &image).unwrap_or(0)))?;
    let samplers = document.animations().flat_map(|clip| clip.channels()).map(|channel| channel.sampler());
    let keys = samplers.flat_map(|sampler| [sampler.input(), sampler.output()]);
    keys.chain(document.skins().filter_map(|skin| skin.inverse_bind_matrices()))
        .try_for_each(|accessor| add(bytes_of(accessor)))
}
