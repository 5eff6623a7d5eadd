//! Cuts a box into convex cells along the faces of its occluders (a BSP tree), and finds the openings between them.
//!
//! Every face ends up on the plane of some node, so no cell has one inside it. Nothing is sampled: a wall may
//! be of any thickness and at any angle, and a slit stays open however it lies to the axes.

use std::collections::BTreeMap;

use purlin_interfaces::glam::DVec3;

use super::polygon::{EPSILON, Plane, Polygon, Sides, bounds_of, overlap};
use crate::pack::LEAF;

/// With more faces than this, and none that is a large share of them, a cell is halved first. That keeps
/// the tree shallow around curved meshes.
const FEW_FACES: usize = 24;
const LARGE_SHARE: f64 = 0.02;
/// Deeper than this, faces are left out, and so hide nothing.
const MAX_DEPTH: usize = 200;

#[derive(Clone)]
pub(super) struct Face {
    pub polygon: Polygon,
    pub plane: Plane,
    /// Whether it hides what is behind it from those in front. One that does not only guides the cutting.
    pub is_opaque: bool,
}

pub(super) struct Node {
    pub plane: Plane,
    pub branches: [u32; 2],
    /// The opaque faces on its plane: those that face the back, and those that face the front.
    faces: [Vec<(Polygon, [DVec3; 2])>; 2],
}

/// Where two cells meet.
pub(super) struct Border {
    pub plane: Plane,
    /// The cell behind the plane, and the one in front. `None` is outside the box.
    pub cells: [Option<u32>; 2],
    pub polygon: Polygon,
    /// What each of them sees the other through.
    pub openings: [Vec<Polygon>; 2],
    /// The area that is open both ways.
    pub open_area: f64,
}

pub(super) struct Partition {
    pub half: DVec3,
    pub nodes: Vec<Node>,
    pub root: u32,
    pub cells: u32,
}

fn area_of(polygons: &[Polygon]) -> f64 {
    polygons.iter().map(Polygon::area).sum()
}

fn uncovered(mut pieces: Vec<Polygon>, covers: &[(Polygon, [DVec3; 2])]) -> Vec<Polygon> {
    let bounds = bounds_of(pieces.iter().flat_map(|piece| &piece.0).copied());
    for (cover, _) in covers.iter().filter(|(_, own)| overlap(*own, bounds, EPSILON)) {
        std::mem::take(&mut pieces).into_iter().for_each(|piece| piece.subtract(cover, &mut pieces));
    }
    pieces
}

/// The plane that has the most area on it: floors before walls, and walls before their edges.
fn choose(faces: &[Face]) -> Plane {
    let mut planes = BTreeMap::<[i64; 4], (f64, f64, Plane)>::new();
    for Face { polygon, plane, .. } in faces {
        let (area, key) = (polygon.area(), plane.key().max(plane.flipped().key()));
        let (sum, largest, best) = planes.entry(key).or_insert((0.0, 0.0, *plane));
        *sum += area;
        if area > *largest {
            (*largest, *best) = (area, *plane);
        }
    }
    let total: f64 = planes.values().map(|(sum, ..)| sum).sum();
    let (sum, _, plane) = *planes.values().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are faces");
    let [low, high] = bounds_of(faces.iter().flat_map(|face| &face.polygon.0).copied());
    if faces.len() <= FEW_FACES || sum >= LARGE_SHARE * total || (high - low).max_element() < 100.0 * EPSILON {
        return plane;
    }
    Plane::through(low.midpoint(high), DVec3::AXES[(high - low).max_position()])
}

impl Partition {
    /// The box is about the origin. What lies outside it is left out.
    pub fn new(faces: Vec<Face>, half: DVec3) -> Self {
        let mut this = Self { half, nodes: Vec::new(), root: 0, cells: 0 };
        let walls = this.walls();
        let inside = |face: Face| {
            Some(Face { polygon: walls.iter().try_fold(face.polygon, |polygon, wall| polygon.clip(wall))?, ..face })
        };
        this.root = this.grow(faces.into_iter().filter_map(inside).collect(), 0);
        this
    }

    /// The sides of the box, facing inwards.
    pub fn walls(&self) -> Vec<Plane> {
        let inwards = DVec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
        inwards.map(|normal| Plane::through(-normal * self.half, normal)).collect()
    }

    fn grow(&mut self, faces: Vec<Face>, depth: usize) -> u32 {
        if faces.is_empty() || depth == MAX_DEPTH {
            self.cells += 1;
            return (self.cells - 1) | LEAF;
        }
        let (plane, at) = (choose(&faces), self.nodes.len());
        let (mut on, mut apart) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for Face { polygon, plane: own, is_opaque } in faces {
            match polygon.split(&plane) {
                Sides::On(polygon) => {
                    let (side, bounds) = (usize::from(own.normal.dot(plane.normal) > 0.0), polygon.bounds());
                    on[side].extend(is_opaque.then_some((polygon, bounds)));
                }
                Sides::Apart(parts) => {
                    for (faces, part) in apart.iter_mut().zip(parts) {
                        faces.extend(part.map(|polygon| Face { polygon, plane: own, is_opaque }));
                    }
                }
            }
        }
        self.nodes.push(Node { plane, branches: [0; 2], faces: on });
        self.nodes[at].branches = apart.map(|faces| self.grow(faces, depth + 1));
        at as u32
    }

    /// Calls `visit` with each cell under a branch that has a part of the polygon. One that lies on a
    /// plane goes to the side that `facing` points to, or with `None` to both.
    pub fn sift(&self, branch: u32, polygon: Polygon, facing: Option<DVec3>, visit: &mut impl FnMut(u32, Polygon)) {
        let Some(node) = self.nodes.get(branch as usize) else { return visit(branch & !LEAF, polygon) };
        let parts = match (polygon.split(&node.plane), facing.map(|facing| facing.dot(node.plane.normal))) {
            (Sides::Apart(parts), _) => parts,
            (Sides::On(polygon), Some(towards)) if towards > 0.5 => [None, Some(polygon)],
            (Sides::On(polygon), Some(towards)) if towards < -0.5 => [Some(polygon), None],
            (Sides::On(polygon), _) => [Some(polygon.clone()), Some(polygon)],
        };
        for (branch, part) in node.branches.into_iter().zip(parts) {
            if let Some(part) = part {
                self.sift(branch, part, facing, visit);
            }
        }
    }

    /// Calls `visit` with each cell that a box may reach into.
    pub fn sift_box(&self, branch: u32, [low, high]: [DVec3; 2], visit: &mut impl FnMut(u32)) {
        let Some(Node { plane, branches, .. }) = self.nodes.get(branch as usize) else { return visit(branch & !LEAF) };
        let (distance, reach) =
            (plane.distance(low.midpoint(high)), plane.normal.abs().dot(high - low) / 2.0 + EPSILON);
        for (&branch, side) in branches.iter().zip([-1.0, 1.0]) {
            if distance * side + reach >= 0.0 {
                self.sift_box(branch, [low, high], visit);
            }
        }
    }

    pub fn borders(&self) -> Vec<Border> {
        let (mut borders, mut planes) = (Vec::new(), self.walls());
        for &plane in &planes {
            let Some(side) = self.section(&plane, &planes) else { continue };
            self.sift(self.root, side, Some(plane.normal), &mut |cell, polygon| {
                let (open_area, openings) = (polygon.area(), [vec![polygon.clone()], vec![polygon.clone()]]);
                borders.push(Border { plane, cells: [None, Some(cell)], polygon, openings, open_area });
            });
        }
        self.add_borders(self.root, &mut planes, &mut borders);
        borders
    }

    /// The part of a plane that is in front of all the `bounding` ones.
    fn section(&self, plane: &Plane, bounding: &[Plane]) -> Option<Polygon> {
        bounding.iter().try_fold(plane.square(2.0 * self.half.length()), |polygon, other| polygon.clip(other))
    }

    fn add_borders(&self, branch: u32, bounding: &mut Vec<Plane>, borders: &mut Vec<Border>) {
        let Some(&Node { plane, branches, ref faces }) = self.nodes.get(branch as usize) else { return };
        if let Some(section) = self.section(&plane, bounding) {
            self.sift(branches[0], section, Some(-plane.normal), &mut |back, part| {
                self.sift(branches[1], part, Some(plane.normal), &mut |front, polygon| {
                    // A face is not drawn from behind, so it hides nothing from there.
                    let openings = [0, 1].map(|side| uncovered(vec![polygon.clone()], &faces[side]));
                    let open_area = area_of(&uncovered(openings[0].clone(), &faces[1]));
                    borders.push(Border { plane, cells: [Some(back), Some(front)], polygon, openings, open_area });
                });
            });
        }
        for (branch, plane) in branches.into_iter().zip([plane.flipped(), plane]) {
            bounding.push(plane);
            self.add_borders(branch, bounding, borders);
            bounding.pop();
        }
    }
}

impl Border {
    /// The area of the faces that are seen from one of its cells.
    pub fn covered(&self, side: usize) -> f64 {
        self.polygon.area() - area_of(&self.openings[side])
    }
}
