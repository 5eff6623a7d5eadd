//! One block, from its plot to its resources.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, IVec2, Vec3};
use purlin_interfaces::{Part, Piece};

use super::detail::Reducer;
use super::polygon::overlap;
use super::sorting::{Sorter, Whereabouts};
use super::walls::Building;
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
    /// The stamps of the buildings that its scenery was sorted by.
    pub buildings: Vec<u64>,
}

impl Cooked {
    /// The stamps of those that it reaches into.
    pub fn reaches(&self, buildings: &[Building], origin: DVec3) -> Vec<u64> {
        let bounds = self.zones.iter().map(|zone| zone.bounds).fold(Bounds::EMPTY, Bounds::with);
        let bounds = bounds.0.map(|corner| origin + corner.as_dvec3());
        buildings
            .iter()
            .filter(|building| overlap(building.bounds, bounds, 1.0))
            .map(|building| building.stamp)
            .collect()
    }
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
    pub whereabouts: Whereabouts,
    /// If it is indoors, its own reduced model.
    pub own_reduced: Option<usize>,
}

/// The parts of a plot's scenery by zone, and where each zone is.
fn zones_of(plot: &Plot, sorter: &Sorter<'_>) -> Result<BTreeMap<String, (Vec<Part>, Whereabouts)>> {
    let mut parts = Vec::new();
    for (name, item) in plot.zones.iter().flat_map(|(name, items)| items.iter().map(move |item| (name, item))) {
        let (model, placed) = ((item.make)()?, Affine3A::from_translation((item.place - sorter.origin).as_vec3()));
        for part in model.parts.into_iter().filter(|part| !part.mesh.indices.is_empty()) {
            check(&part).map_err(|why| Error::new(format!("the scenery at {} is faulty: {why}", item.place)))?;
            parts.push((name, item.is_named, Part::new(part.mesh, part.material, placed * part.transform)));
        }
    }
    let pieces = |part: &Part| {
        let images =
            part.material.maps.iter().flatten().map(|map| (Arc::as_ptr(&map.image).addr(), map.image.bytes().len()));
        images.chain([(Arc::as_ptr(&part.mesh).addr(), part.mesh.bytes())]).collect::<Vec<_>>()
    };
    let mut users = HashMap::<usize, usize>::new();
    parts.iter().flat_map(|(.., part)| pieces(part)).for_each(|(address, _)| *users.entry(address).or_default() += 1);

    let mut zones = BTreeMap::<String, (Vec<Part>, Whereabouts)>::new();
    for (name, is_named, part) in parts {
        let own_bytes = pieces(&part).iter().map(|(address, bytes)| bytes / users[address]).sum();
        for (room, part, whereabouts) in sorter.sort(part, own_bytes, !is_named) {
            let zone = zones.entry(room.filter(|_| !is_named).unwrap_or_else(|| name.clone())).or_default();
            zone.0.push(part);
            zone.1.add(whereabouts);
        }
    }
    Ok(zones)
}

pub(super) fn cook(plot: &Plot, origin: DVec3, layout: &Layout, buildings: &[Building]) -> Result<Cooked> {
    let zones = zones_of(plot, &Sorter { buildings, origin, layout })?;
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
    let mut indoors = Vec::new();
    for (parts, whereabouts) in zones.values() {
        let (first, own) = (reduced.len() as u32, parts.iter().filter_map(|part| reducer.reduce(part)));
        if whereabouts.is_indoors() {
            indoors.push(Some(own.collect::<Vec<_>>()));
        } else {
            reduced.extend(own);
            indoors.push(None);
        }
        spans.push(Span(first, reduced.len() as u32));
    }
    let proxy = reducer.merge(&reduced);
    kitchen.cooked.proxy = Some(kitchen.add_model(proxy.as_slice())?);
    kitchen.cooked.reduced = Some(kitchen.add_model(&reduced)?);
    for (((name, (parts, whereabouts)), reduced), own_reduced) in zones.iter().zip(spans).zip(&indoors) {
        let points = parts
            .iter()
            .flat_map(|part| part.mesh.positions.iter().map(|&point| part.transform.transform_point3(point)));
        let bounds = points.map(|point| Bounds([point; 2])).fold(Bounds::EMPTY, Bounds::with);
        let is_small = (bounds.0[1] - bounds.0[0]).max_element() < MAX_FOOTPRINT * layout.cell;
        let (full, footprint) = (kitchen.add_model(parts)?, is_small.then(|| footprint(parts, origin, layout)));
        let own_reduced = own_reduced.as_ref().map(|parts| kitchen.add_model(parts)).transpose()?;
        kitchen.cooked.zones.push(CookedZone {
            name: name.clone(),
            bounds,
            full,
            reduced,
            footprint,
            faces_up: parts.iter().all(faces_up),
            whereabouts: whereabouts.clone(),
            own_reduced,
        });
    }
    kitchen.cooked.buildings = kitchen.cooked.reaches(buildings, origin);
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
