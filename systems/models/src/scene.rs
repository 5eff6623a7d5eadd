//! A glTF file's default scene as a model.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gltf::khr_lights_punctual::Kind;
use purlin::{Error, Result};
use purlin_interfaces::glam::{Affine3A, Mat4, Quat, Vec3};
use purlin_interfaces::{Joints, Light, LightKind, Local, Mesh, Model, Node, Part};

use crate::accessor::vectors;
use crate::file::File;
use crate::material::Materials;
use crate::{clips, instancing, primitive, size};

/// Where one of the file's nodes is in the model.
#[derive(Clone, Default)]
pub(crate) struct Placed {
    pub node: usize,
    pub weights: Range<usize>,
}

pub(crate) fn read(file: &File<'_>) -> Result<Model> {
    let (document, mut model) = (&file.document, Model::default());
    let mut placed = read_nodes(document, &mut model)?;
    // A file with no scene is a library of nodes, and all of them are shown.
    let scene = document.default_scene().or_else(|| document.scenes().next());
    let mut is_shown = vec![scene.is_none(); model.nodes.len()];
    scene.iter().flat_map(|scene| scene.nodes()).for_each(|root| is_shown[placed[root.index()].node] = true);
    for (at, node) in model.nodes.iter().enumerate() {
        is_shown[at] |= node.parent.is_some_and(|parent| is_shown[parent]);
    }
    size::check(file, document.nodes().filter(|node| is_shown[placed[node.index()].node]))?;

    // Each copy of an instanced mesh gets a node of its own.
    let mut copies = vec![0..0; placed.len()];
    for source in document.nodes().filter(|node| node.mesh().is_some() && is_shown[placed[node.index()].node]) {
        let first = model.nodes.len();
        for rest in instancing::read(file, &source)? {
            let mut node = Node::default();
            (node.parent, node.rest) = (Some(placed[source.index()].node), rest);
            model.nodes.push(node);
        }
        copies[source.index()] = first..model.nodes.len();
    }
    for skin in document.skins() {
        let inverses: Vec<[f32; 16]> = vectors(file, skin.inverse_bind_matrices())?;
        if (1..skin.joints().count()).contains(&inverses.len()) {
            return Err(Error::new(format!("skin {} has fewer bind matrices than joints", skin.index())));
        }
        let inverse =
            |at| inverses.get(at).map_or(Affine3A::IDENTITY, |it| Affine3A::from_mat4(Mat4::from_cols_array(it)));
        model
            .skins
            .push(skin.joints().enumerate().map(|(at, joint)| (placed[joint.index()].node, inverse(at))).collect());
    }
    let mut rest = Joints::default();
    model.pose(|node| model.nodes[node].rest, &mut rest);

    let (mut materials, mut meshes) = (Materials::default(), HashMap::<_, Arc<Mesh>>::new());
    for source in document.nodes() {
        let (node, first_weight) = (placed[source.index()].node, model.weights.len());
        model.lights.extend(source.light().filter(|_| is_shown[node]).map(|source| (node, light(&source))));
        let Some(mesh) = source.mesh().filter(|_| is_shown[node]) else { continue };
        let targets = mesh.primitives().map(|primitive| primitive.morph_targets().len()).max().unwrap_or(0);
        let weights = source.weights().or(mesh.weights()).unwrap_or_default();
        model.weights.extend((0..targets).map(|target| weights.get(target).unwrap_or(&0.0)));
        placed[source.index()].weights = first_weight..model.weights.len();
        for primitive in mesh.primitives() {
            let in_mesh = |error: Error| error.context(format!("mesh {}", mesh.index()));
            let (material, uv_sets) = materials.get(file, &primitive.material())?;
            let key = (mesh.index(), primitive.index());
            let shape = match meshes.get(&key) {
                Some(known) => known.clone(),
                None => Arc::new(primitive::read(file, &primitive, uv_sets).map_err(in_mesh)?),
            };
            let mut part = Part::new(meshes.entry(key).or_insert(shape).clone(), material, rest.transforms[node]);
            part.first_weight = first_weight;
            part.skin = source.skin().filter(|_| !part.mesh.joints.is_empty()).map(|skin| skin.index());
            if let Some((skin, joint)) = part.skin.zip(part.mesh.joints.as_flattened().iter().max())
                && usize::from(*joint) >= model.skins[skin].len()
            {
                return Err(in_mesh(Error::new(format!("it uses joint {joint}, which skin {skin} does not have"))));
            }
            let nodes = Some(copies[source.index()].clone()).filter(|copies| !copies.is_empty());
            for node in nodes.unwrap_or(node..node + 1).filter(|_| !part.mesh.indices.is_empty()) {
                (part.node, part.transform) = (Some(node), rest.transforms[node]);
                model.parts.push(part.clone());
            }
        }
    }
    for source in document.animations() {
        let clip = clips::read(file, &source, &placed);
        model.clips.push(clip.map_err(|error| error.context(format!("animation {}", source.index())))?);
    }
    Ok(model)
}

/// Orders the nodes so that each comes after its parent.
fn read_nodes(document: &gltf::Document, model: &mut Model) -> Result<Vec<Placed>> {
    let count = document.nodes().len();
    let (mut has_parent, mut placed) = (vec![false; count], vec![None; count]);
    for child in document.nodes().flat_map(|node| node.children()) {
        if std::mem::replace(&mut has_parent[child.index()], true) {
            return Err(Error::new(format!("node {} has two parents", child.index())));
        }
    }
    let mut open: Vec<_> = document.nodes().filter(|node| !has_parent[node.index()]).map(|node| (node, None)).collect();
    while let Some((source, parent)) = open.pop() {
        let (position, orientation, scale) = source.transform().decomposed();
        let (position, scale) = (Vec3::from(position), Vec3::from(scale));
        if !(position.is_finite() && scale.is_finite()) {
            return Err(Error::new(format!("the transform of node {} is not finite", source.index())));
        }
        // A matrix that flattens its node has no orientation to find.
        let orientation = Some(Quat::from_array(orientation).normalize()).filter(|turn| turn.is_finite());
        let mut node = Node::default();
        node.name = source.name().unwrap_or_default().into();
        (node.parent, node.rest) = (parent, Local { position, orientation: orientation.unwrap_or_default(), scale });
        placed[source.index()] = Some(Placed { node: model.nodes.len(), weights: 0..0 });
        open.extend(source.children().map(|child| (child, Some(model.nodes.len()))));
        model.nodes.push(node);
    }
    let found = |(index, placed): (usize, Option<_>)| {
        placed.ok_or_else(|| Error::new(format!("node {index} is its own ancestor")))
    };
    placed.into_iter().enumerate().map(found).collect()
}

fn light(source: &gltf::khr_lights_punctual::Light<'_>) -> Light {
    let mut light = Light::default();
    (light.color, light.intensity, light.range) = (source.color().into(), source.intensity(), source.range());
    light.kind = match source.kind() {
        Kind::Point => LightKind::Point,
        Kind::Directional => LightKind::Directional,
        Kind::Spot { inner_cone_angle, outer_cone_angle } => {
            light.cone = [inner_cone_angle, outer_cone_angle].map(f32::to_degrees);
            LightKind::Spot
        }
    };
    light
}
