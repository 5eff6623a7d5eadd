//! Pushing in the surface of a part within a ball.

use std::collections::{HashMap, HashSet};

use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Mesh, Part};

use super::{Effect, Mark};

/// Triangles in a dent are halved until no edge is longer than this share of its radius.
const FINENESS: f32 = 0.5;
/// A mesh is not cut into more triangles than this.
const MAX_TRIANGLES: usize = 100_000;

/// An edge by the places of its ends, so that the two sides of a seam are cut alike.
fn edge(mesh: &Mesh, ends: [u32; 2]) -> [[u32; 3]; 2] {
    let [one, other] = ends.map(|end| mesh.positions[end as usize].to_array().map(f32::to_bits));
    [one.min(other), one.max(other)]
}

fn add_midpoint(mesh: &mut Mesh, ends: [u32; 2]) -> u32 {
    fn add<T: Copy + std::ops::Add<Output = T> + std::ops::Mul<f32, Output = T>>(list: &mut Vec<T>, [a, b]: [u32; 2]) {
        list.extend(list.get(a as usize).zip(list.get(b as usize)).map(|(&a, &b)| (a + b) * 0.5));
    }
    [&mut mesh.positions, &mut mesh.normals].into_iter().for_each(|list| add(list, ends));
    [&mut mesh.uvs, &mut mesh.second_uvs].into_iter().for_each(|list| add(list, ends));
    [&mut mesh.tangents, &mut mesh.colors].into_iter().for_each(|list| add(list, ends));
    mesh.positions.len() as u32 - 1
}

/// Halves the longest edge of each triangle that is too coarse, and of its neighbour. Returns whether there was any.
fn refine(mesh: &mut Mesh, marks: &[Mark]) -> bool {
    let length = |mesh: &Mesh, [a, b, _]: [u32; 3]| mesh.positions[a as usize].distance(mesh.positions[b as usize]);
    let turns = |[a, b, c]: [u32; 3]| [[a, b, c], [b, c, a], [c, a, b]].into_iter();
    let mut long = HashSet::new();
    for &triangle in mesh.triangles() {
        let longest = turns(triangle).max_by(|&a, &b| length(mesh, a).total_cmp(&length(mesh, b))).unwrap_or(triangle);
        let (corners, length) = (triangle.map(|index| mesh.positions[index as usize]), length(mesh, longest));
        if marks.iter().any(|mark| length > FINENESS * mark.radius && mark.is_near(corners)) {
            long.insert(edge(mesh, [longest[0], longest[1]]));
        }
    }
    let (mut open, mut midpoints) = (mesh.triangles().to_vec(), HashMap::new());
    mesh.indices.clear();
    while let Some(triangle) = open.pop() {
        let to_cut = turns(triangle).filter(|&[a, b, _]| long.contains(&edge(mesh, [a, b])));
        let Some([a, b, c]) = to_cut.max_by(|&a, &b| length(mesh, a).total_cmp(&length(mesh, b))) else {
            mesh.indices.extend(triangle);
            continue;
        };
        let middle = *midpoints.entry([a.min(b), a.max(b)]).or_insert_with(|| add_midpoint(mesh, [a, b]));
        open.extend([[a, middle, c], [middle, b, c]]);
    }
    !long.is_empty()
}

/// The part's mesh, in the space of its model. Dents add up, to as deep as the widest of them is wide.
pub(crate) fn dented(part: &Part, marks: &[Mark]) -> Mesh {
    let (mut mesh, transform) = (Mesh::clone(&part.mesh), part.transform);
    let (for_normals, side) = (transform.matrix3.inverse().transpose(), transform.matrix3.determinant().signum());
    mesh.positions.iter_mut().for_each(|it| *it = transform.transform_point3(*it));
    mesh.normals.iter_mut().for_each(|it| *it = (for_normals * *it).normalize_or_zero());
    for tangent in &mut mesh.tangents {
        *tangent = transform.transform_vector3(tangent.truncate()).normalize_or_zero().extend(tangent.w * side);
    }
    if side < 0.0 {
        mesh.indices.as_chunks_mut::<3>().0.iter_mut().for_each(|triangle| triangle.reverse());
    }
    // Far from the origin, an edge may be too short for `f32` to halve.
    let is_halvable = |mark: &&Mark| mark.radius > 1e-5 * mark.at.abs().max_element() as f32;
    let marks: Vec<Mark> = marks.iter().filter(is_halvable).copied().collect();
    while mesh.triangles().len() < MAX_TRIANGLES && refine(&mut mesh, &marks) {}

    for (at, position) in mesh.positions.iter_mut().enumerate() {
        let normal = mesh.normals.get(at).map_or(Vec3::ZERO, |normal| normal.normalize_or_zero());
        let (mut moved, mut slope, mut deepest) = (Vec3::ZERO, Vec3::ZERO, 0.0_f32);
        for mark in &marks {
            let way = (*position - mark.at.as_vec3()) / mark.radius;
            if let (Effect::Dent(push), rest @ 0.0..) = (mark.effect, 1.0 - way.length_squared()) {
                moved += push * rest * rest;
                slope -= way * (4.0 * rest * push.dot(normal) / mark.radius);
                deepest = deepest.max(mark.radius);
            }
        }
        let share = (deepest / moved.length()).min(1.0);
        *position += moved * share;
        if let Some(own) = mesh.normals.get_mut(at) {
            *own = (normal - (slope - normal * slope.dot(normal)) * share).normalize_or_zero();
        }
    }
    mesh
}
