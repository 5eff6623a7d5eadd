//! The occluders that a height field cannot hold, and the boxes that a designer has marked. Those that stand
//! together make one interior.

use std::collections::BTreeMap;

use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::glam::{DAffine3, DQuat, DVec3};
use purlin_interfaces::{Alpha, Part};

use super::partition::{Face, Partition};
use super::polygon::{Plane, Polygon, bounds_of, merge_into, overlap};
use super::rooms::Rooms;
use super::{Occluder, encode, stamp_of};
use crate::pack::{Door, Layout, NONE, Screen};

/// The air around an interior's walls that is still in its box, in metres.
const MARGIN: f64 = 1.0;
/// The least area of a face that is worth testing zones against, out of doors.
const SCREEN_AREA: f64 = 12.0;

#[derive(Clone, Serialize)]
pub(super) enum Purpose {
    Room(String),
    Portal,
    Door(Door),
}

/// A box at any angle.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Cuboid {
    pub middle: DVec3,
    pub half: DVec3,
    pub turn: DQuat,
}

/// All the air in it is one room.
#[derive(Clone, Serialize)]
pub(super) struct Mark {
    pub cuboid: Cuboid,
    pub purpose: Purpose,
}

impl Cuboid {
    pub fn between(low: DVec3, high: DVec3) -> Self {
        Self { middle: low.midpoint(high), half: (high - low).abs() / 2.0, turn: DQuat::IDENTITY }
    }

    pub fn of(Occluder(middle, half, turn): Occluder) -> Self {
        Self { middle, half: half.into(), turn: DQuat::from_rotation_y(turn.into()) }
    }

    pub fn faces(&self, is_opaque: bool) -> Vec<Face> {
        let side = |(axis, sign): (usize, f64)| {
            let [normal, u, v] = [0, 1, 2].map(|step| DVec3::AXES[(axis + step) % 3]);
            let corners = [-u - v * sign, u - v * sign, u + v * sign, v * sign - u];
            let polygon =
                Polygon(corners.map(|at| self.middle + self.turn * ((at + normal * sign) * self.half)).into());
            Face { plane: Plane::through(polygon.0[0], self.turn * normal * sign), polygon, is_opaque }
        };
        (0..3).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]).map(side).filter(|face| face.polygon.area() > 0.0).collect()
    }
}

impl Mark {
    pub fn contains(&self, point: DVec3) -> bool {
        let Cuboid { middle, half, turn } = self.cuboid;
        (turn.inverse() * (point - middle)).abs().cmplt(half).all()
    }

    pub fn volume(&self) -> f64 {
        self.cuboid.half.element_product()
    }
}

/// The faces of a part that hide what is behind them, with the triangles of each flat convex side joined.
pub(super) fn faces_of(part: &Part, place: DVec3) -> Vec<Face> {
    let (transform, mut sides): (DAffine3, _) = (part.transform.as_daffine3(), BTreeMap::<_, (Plane, Vec<_>)>::new());
    for corners in part.mesh.triangles().iter().filter(|_| part.material.alpha == Alpha::Opaque) {
        let corner =
            |&index: &u32| Some(transform.transform_point3(part.mesh.positions.get(index as usize)?.as_dvec3()));
        let Some(mut triangle) = corners.iter().map(corner).collect::<Option<_>>().map(Polygon) else { continue };
        if transform.matrix3.determinant() < 0.0 {
            triangle.0.reverse();
        }
        if let Some(normal) = triangle.area_vector().try_normalize() {
            let plane = Plane::through(triangle.0[0], normal);
            sides.entry(plane.key()).or_insert((plane, Vec::new())).1.push(triangle);
        }
    }
    let mut faces = Vec::new();
    for (plane, triangles) in sides.into_values() {
        for mut polygon in Polygon::union(&triangles, plane.normal).map_or(triangles, |whole| vec![whole]) {
            polygon.0.iter_mut().for_each(|corner| *corner += place);
            for _ in 0..1 + usize::from(part.material.double_sided) {
                let plane = Plane::through(polygon.0[0], polygon.area_vector().normalize());
                faces.push(Face { polygon: polygon.clone(), plane, is_opaque: true });
                polygon.0.reverse();
            }
        }
    }
    faces
}

#[derive(Default)]
pub(super) struct Walls {
    /// The faces of each occluder.
    pub occluders: Vec<Vec<Face>>,
    pub marks: Vec<Mark>,
}

/// One interior, while it is baked.
pub(super) struct Building {
    pub bounds: [DVec3; 2],
    /// Stands for all that its rooms were worked out from.
    pub stamp: u64,
    pub rooms: Rooms,
}

fn bounds_of_faces(faces: &[Face]) -> [DVec3; 2] {
    bounds_of(faces.iter().flat_map(|face| &face.polygon.0).copied())
}

fn stamp_of_faces<'a>(faces: impl Iterator<Item = &'a Face>) -> u64 {
    let corners = faces.flat_map(|face| &face.polygon.0);
    corners.fold(0, |stamp, corner| stamp_of((stamp, corner.to_array().map(f64::to_bits))))
}

/// Upright planes across a box, so that a long corridor is not one cell, and need not be one room.
fn grid(half: DVec3, layout: &Layout) -> impl Iterator<Item = Face> {
    const MOST: f64 = 64.0;
    let step = (f64::from(layout.zone) / 2.0).max(2.0 * half.max_element() / MOST);
    [DVec3::X, DVec3::Z].into_iter().flat_map(move |axis| {
        let count = (2.0 * half.dot(axis) / step).ceil() as u32;
        (1..count).map(move |at| {
            let plane = Plane::through(half * axis * (2.0 * f64::from(at) / f64::from(count) - 1.0), axis);
            Face { polygon: plane.square(half.length()), plane, is_opaque: false }
        })
    })
}

impl Walls {
    pub fn stamp(&self) -> Result<u64> {
        Ok(stamp_of((stamp_of_faces(self.occluders.iter().flatten()), encode(&self.marks)?)))
    }

    /// Boxes that do not overlap, and hold all the walls and marks between them.
    fn boxes(&self) -> Vec<[DVec3; 2]> {
        let marks = self.marks.iter().map(|mark| bounds_of_faces(&mark.cuboid.faces(false)));
        let mut boxes = Vec::new();
        for [low, high] in self.occluders.iter().map(|faces| bounds_of_faces(faces)).chain(marks) {
            merge_into(&mut boxes, [low - MARGIN, high + MARGIN], 0.0);
        }
        boxes
    }

    /// `thick` are the occluders of the height field, which may be a building's walls too.
    pub fn build(
        &self,
        thick: &[Occluder],
        layout: &Layout,
        tasks: &TaskManager,
    ) -> Result<(Vec<Building>, Vec<Screen>)> {
        let thick: Vec<Vec<Face>> =
            thick.iter().filter(|_| !self.occluders.is_empty()).map(|&it| Cuboid::of(it).faces(true)).collect();
        let (mut buildings, mut screens) = (Vec::new(), Vec::new());
        for built in tasks.map(&self.boxes(), |&bounds| self.building(bounds, &thick, layout)) {
            let (building, own) = built?;
            screens.extend(own);
            // Walls that enclose nothing are only screens.
            buildings.extend(building.rooms.roles.iter().any(|role| !role.is_open_air).then_some(building));
        }
        Ok((buildings, screens))
    }

    fn building(&self, bounds: [DVec3; 2], thick: &[Vec<Face>], layout: &Layout) -> Result<(Building, Vec<Screen>)> {
        let Cuboid { middle, half, .. } = Cuboid::between(bounds[0], bounds[1]);
        let faces_in = |occluders: &[Vec<Face>]| {
            let near = occluders.iter().filter(|faces| overlap(bounds_of_faces(faces), bounds, 0.0));
            let relative = |face: &Face| {
                let polygon = Polygon(face.polygon.0.iter().map(|corner| corner - middle).collect());
                Face { plane: Plane::through(polygon.0[0], face.plane.normal), polygon, is_opaque: true }
            };
            near.flatten().map(relative).collect::<Vec<_>>()
        };
        let mut marks: Vec<Mark> =
            self.marks.iter().filter(|it| overlap([it.cuboid.middle; 2], bounds, 0.0)).cloned().collect();
        marks.iter_mut().for_each(|mark| mark.cuboid.middle -= middle);
        let own = faces_in(&self.occluders);
        let guides = marks.iter().flat_map(|mark| mark.cuboid.faces(false)).chain(grid(half, layout));
        let faces: Vec<Face> = own.iter().cloned().chain(faces_in(thick)).chain(guides).collect();
        let stamp = stamp_of((stamp_of_faces(faces.iter()), encode(&(middle, &marks))?));
        let rooms = Rooms::new(Partition::new(faces, half), &marks, middle, layout.zone.into());

        let is_screen = |face: &Face| {
            let mut is_in_open_air = false;
            rooms.partition.sift(
                rooms.partition.root,
                face.polygon.clone(),
                Some(face.plane.normal),
                &mut |cell, _| {
                    let room = rooms.of_cell[cell as usize];
                    is_in_open_air |= room != NONE && rooms.roles[room as usize].is_open_air;
                },
            );
            is_in_open_air
        };
        let screen = |Face { polygon, .. }: Face| Screen {
            middle: middle + polygon.middle(),
            normal: polygon.area_vector().as_vec3(),
            corners: polygon.0.iter().map(|corner| (corner - polygon.middle()).as_vec3()).collect(),
        };
        let screens =
            own.into_iter().filter(|it| it.polygon.area() >= SCREEN_AREA && is_screen(it)).map(screen).collect();
        Ok((Building { bounds, stamp, rooms }, screens))
    }
}
