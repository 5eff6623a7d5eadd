//! One block, from its plot to its resources.

use std::collections::{BTreeMap, HashMap};

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, IVec2, Vec3};
use purlin_interfaces::{Part, Piece};

use super::detail::Reducer;
use super::{Plot, encode};
use crate::pack::{Blob, Bounds, Layout, Span};

/// A zone that is wider than this many cells counts as visible from everywhere.
const MAX_FOOTPRINT: f32 = 256.0;

/// Its numbers are places among its `blobs`, which are in the order that they are stored in.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cooked {
    pub blobs: Vec<Blob>,
    pub zones: Vec<CookedZone>,
    pub proxy: Option<usize>,
    pub reduced: Option<usize>,
    pub objects: Option<(usize, Bounds)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CookedZone {
    pub name: String,
    pub bounds: Bounds,
    pub full: usize,
    pub reduced: Span,
    /// Each cell that it reaches into, and how high. `None` if it is too large.
    pub footprint: Option<Vec<(IVec2, f32)>>,
    /// Whether all of it faces straight up, so that it cannot be seen from below.
    pub faces_up: bool,
}

pub(super) fn cook(plot: &Plot, origin: DVec3, layout: &Layout) -> Result<Cooked> {
    let mut zones: Vec<(&String, Vec<Part>)> = Vec::new();
    for (name, items) in &plot.zones {
        let mut parts = Vec::new();
        for item in items {
            let (model, placed) = ((item.make)()?, Affine3A::from_translation((item.place - origin).as_vec3()));
            for part in model.parts.into_iter().filter(|part| !part.mesh.indices.is_empty()) {
                check(&part).map_err(|why| Error::new(format!("the scenery at {} is faulty: {why}", item.place)))?;
                parts.push(Part::new(part.mesh, part.material, placed * part.transform));
            }
        }
        zones.extend((!parts.is_empty()).then_some((name, parts)));
    }

    let (mut kitchen, mut reducer) = (Kitchen::default(), Reducer::new(layout));
    if !plot.groups.is_empty() {
        let ball = |middle: Vec3, radius: f32| Bounds([middle - radius, middle + radius]);
        let bounds = plot.groups.iter().map(|group| ball((group.place - origin).as_vec3(), group.radius));
        kitchen.cooked.objects =
            Some((kitchen.add(Blob::bytes(encode(&plot.groups)?)), bounds.fold(Bounds::EMPTY, Bounds::with)));
    }
    if zones.is_empty() {
        return Ok(kitchen.cooked);
    }
    let (mut reduced, mut spans) = (Vec::new(), Vec::new());
    for (_, parts) in &zones {
        let first = reduced.len() as u32;
        reduced.extend(parts.iter().filter_map(|part| reducer.reduce(part)));
        spans.push(Span(first, reduced.len() as u32));
    }
    let proxy = reducer.merge(&reduced);
    kitchen.cooked.proxy = Some(kitchen.add_model(proxy.as_slice())?);
    kitchen.cooked.reduced = Some(kitchen.add_model(&reduced)?);
    for ((name, parts), reduced) in zones.iter().zip(spans) {
        let points = parts
            .iter()
            .flat_map(|part| part.mesh.positions.iter().map(|&point| part.transform.transform_point3(point)));
        let bounds = points.map(|point| Bounds([point; 2])).fold(Bounds::EMPTY, Bounds::with);
        let is_small = (bounds.0[1] - bounds.0[0]).max_element() < MAX_FOOTPRINT * layout.cell;
        let (full, footprint) = (kitchen.add_model(parts)?, is_small.then(|| footprint(parts, origin, layout)));
        let faces_up = parts.iter().all(faces_up);
        kitchen.cooked.zones.push(CookedZone { name: name.to_string(), bounds, full, reduced, footprint, faces_up });
    }
    Ok(kitchen.cooked)
}

fn check(Part { mesh, transform, .. }: &Part) -> Result<(), &'static str> {
    let count = mesh.positions.len();
    let lists = [mesh.normals.len(), mesh.tangents.len(), mesh.uvs.len(), mesh.second_uvs.len(), mesh.colors.len()];
    match () {
        () if lists.iter().any(|&len| len != 0 && len != count) => Err("the lists of a mesh differ in length"),
        () if mesh.indices.iter().any(|&index| index as usize >= count) => Err("a mesh uses a vertex that it lacks"),
        () if !mesh.positions.iter().all(|&point| transform.transform_point3(point).is_finite()) => {
            Err("a position is not finite")
        }
        () => Ok(()),
    }
}

/// Stores each piece once. The parts outlive it, so their addresses stay theirs.
#[derive(Default)]
struct Kitchen {
    cooked: Cooked,
    stored: HashMap<usize, usize>,
}

impl Kitchen {
    fn add(&mut self, blob: Blob) -> usize {
        self.cooked.blobs.push(blob);
        self.cooked.blobs.len() - 1
    }

    fn add_model(&mut self, parts: &[Part]) -> Result<usize> {
        let model = Blob::model(parts, |piece: Piece| match self.stored.get(&piece.address()) {
            Some(&known) => Ok(known),
            None => {
                let blob = self.add(Blob::piece(&piece)?);
                Ok(*self.stored.entry(piece.address()).or_insert(blob))
            }
        })?;
        Ok(self.add(model))
    }
}

fn faces_up(part: &Part) -> bool {
    let corners = |triangle: &[u32; 3]| {
        triangle.map(|index| part.transform.transform_point3(part.mesh.positions[index as usize]))
    };
    let side = part.transform.matrix3.determinant().signum();
    let is_level = |[a, b, c]: [Vec3; 3]| a.y == b.y && b.y == c.y && (b - a).cross(c - a).y * side >= 0.0;
    !part.material.double_sided
        && !part.mesh.triangles().is_empty()
        && part.mesh.triangles().iter().map(corners).all(is_level)
}

/// From the box around each triangle, or around a whole mesh of lines or points.
fn footprint(parts: &[Part], origin: DVec3, layout: &Layout) -> Vec<(IVec2, f32)> {
    /// What only touches a cell's edge is not in that cell. The margin of one cell still covers it.
    const HAIR: f64 = 1e-3;
    let mut tops = BTreeMap::<[i32; 2], f32>::new();
    for Part { mesh, transform, .. } in parts {
        let size = if mesh.triangles().is_empty() { mesh.indices.len() } else { 3 };
        for corners in mesh.indices.chunks(size) {
            let points =
                corners.iter().map(|&index| Bounds([transform.transform_point3(mesh.positions[index as usize]); 2]));
            let [low, high] = points.fold(Bounds::EMPTY, Bounds::with).0;
            let [from, to] =
                [low.as_dvec3() + HAIR, high.as_dvec3() - HAIR].map(|point| layout.cell_at(origin + point));
            let (from, to) = (from.min(to), from.max(to));
            for cell in (from.y..=to.y).flat_map(|y| (from.x..=to.x).map(move |x| [x, y])) {
                tops.entry(cell).and_modify(|top| *top = top.max(high.y)).or_insert(high.y);
            }
        }
    }
    tops.into_iter().map(|(cell, top)| (cell.into(), top)).collect()
}
