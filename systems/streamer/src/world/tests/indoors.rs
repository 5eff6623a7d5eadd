//! Rooms, portals and screens, against rays.

use std::f32::consts::TAU;

use purlin::Rng;
use purlin_interfaces::glam::{Affine3A, EulerRot, Quat};
use purlin_interfaces::{Material, Model, Part, Shape};

use crate::world::*;
use crate::{Bake, Layout};

const ROOM: Vec3 = Vec3::new(5.0, 3.0, 6.0);
const ROOMS: [usize; 3] = [4, 8, 3];

fn shape(shape: Shape, [low, high]: [Vec3; 2], turn: Quat) -> Part {
    let placed = Affine3A::from_scale_rotation_translation(high - low, turn, turn * low.midpoint(high));
    Part::new(shape.mesh(), Material::default(), placed)
}

/// A wall or a floor across one axis, with a hole in it: none, a slit, a window or most of it.
fn panel(corner: Vec3, axis: usize, thickness: f32, rng: &mut Rng) -> Vec<[Vec3; 2]> {
    let (u, v, mut whole) =
        ((axis + 1) % 3, (axis + 2) % 3, [corner - thickness / 2.0, corner + ROOM + thickness / 2.0]);
    whole[1][axis] = corner[axis] + thickness / 2.0;
    if rng.chance(if axis == 1 { 0.85 } else { 0.55 }) {
        return vec![whole];
    }
    let [across, up] = [u, v].map(|axis| {
        let width = [0.01, 0.8, 1.2, 2.5][rng.below(4)];
        let start = corner[axis] + rng.range(0.2..ROOM[axis] - width - 0.2);
        [start, start + width]
    });
    let piece = |along_u: [f32; 2], along_v: [f32; 2]| {
        [0, 1].map(|end| {
            let mut point = whole[end];
            (point[u], point[v]) = (along_u[end], along_v[end]);
            point
        })
    };
    let all = [whole[0][v], whole[1][v]];
    vec![
        piece([whole[0][u], across[0]], all),
        piece([across[1], whole[1][u]], all),
        piece(across, [all[0], up[0]]),
        piece(across, [up[1], all[1]]),
    ]
}

/// Whether a line from one point to another meets the front of a triangle.
fn meets([from, to]: [Vec3; 2], [a, b, c]: [Vec3; 3]) -> bool {
    let (way, normal) = (to - from, (b - a).cross(c - a));
    let along = normal.dot(a - from) / normal.dot(way);
    let is_inside = |[one, other]: [Vec3; 2]| (other - one).cross(from + way * along - one).dot(normal) >= -1e-5;
    normal.dot(way) < 0.0 && (0.0..1.0).contains(&along) && [[a, b], [b, c], [c, a]].into_iter().all(is_inside)
}

struct Site {
    map: Map,
    offset: DVec3,
    /// The triangles of each occluder, with a ball around them.
    occluders: Vec<(Vec3, f32, Vec<[Vec3; 3]>)>,
    /// Where each speck is, and its zone.
    specks: Vec<(Vec3, u32)>,
}

impl Site {
    fn new(walls: Vec<Part>, specks: Vec<Vec3>, offset: DVec3) -> Self {
        let mut bake = Bake::new("site", Layout::default()).unwrap();
        bake.occluding_model(offset, &Model::of(walls.clone()));
        for (number, &speck) in specks.iter().enumerate() {
            let part = shape(Shape::Cuboid, [speck - 0.02, speck + 0.02], Quat::IDENTITY);
            bake.scenery(offset, Some(&number.to_string()), (), move || Ok(Model::of([part.clone()]))).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        bake.write(folder.path(), |_| ()).unwrap();
        let map = Map::new(Arc::new(Pack::open(folder.path()).unwrap()));
        let middle = |zone: &crate::pack::Zone| {
            (map.origin(&map.pack.blocks[zone.block as usize]) - offset).as_vec3() + zone.bounds.0[0] + 0.02
        };
        let zone_of = |speck: Vec3| map.pack.zones.iter().position(|zone| middle(zone).distance(speck) < 1e-3).unwrap();
        let occluder = |Part { mesh, transform, material, .. }: Part| {
            let corners = |it: &[u32; 3]| it.map(|index| transform.transform_point3(mesh.positions[index as usize]));
            let radius = transform.transform_vector3(Vec3::ONE).length();
            let backs = mesh.triangles().iter().filter(|_| material.double_sided).map(|&[a, b, c]| corners(&[c, b, a]));
            (Vec3::from(transform.translation), radius, mesh.triangles().iter().map(corners).chain(backs).collect())
        };
        let specks = specks.into_iter().map(|speck| (speck, zone_of(speck) as u32)).collect();
        Self { map, offset, occluders: walls.into_iter().map(occluder).collect(), specks }
    }

    fn is_clear(&self, line @ [from, to]: [Vec3; 2]) -> bool {
        let off_line = |point: Vec3| {
            point.distance(from.lerp(to, ((point - from).dot(to - from) / from.distance_squared(to)).clamp(0.0, 1.0)))
        };
        let mut near = self.occluders.iter().filter(|(middle, radius, _)| off_line(*middle) <= *radius);
        !near.any(|(.., triangles)| triangles.iter().any(|&triangle| meets(line, triangle)))
    }

    /// Checks the set of a place against rays from an eye near it. Returns how many specks those reach, and how
    /// many the set leaves out.
    fn check(&self, seen: &mut Seen, place: Vec3, margin: f32, eye: Vec3) -> [usize; 2] {
        seen.look(
            &self.map,
            &Doors::default(),
            Standpoint { margin, ..Standpoint::at(self.offset + DVec3::from(place)) },
        );
        let mut counts = [0; 2];
        for &(speck, zone) in &self.specks {
            let origin = self.map.origin(&self.map.pack.blocks[self.map.pack.zones[zone as usize].block as usize]);
            let (is_reached, is_in_set) =
                (self.is_clear([eye, speck]), seen.has_zone(&self.map.pack, zone, origin, || false));
            assert!(is_in_set || !is_reached, "{eye}, near {place} at {}, sees {speck}", self.offset);
            counts = [counts[0] + usize::from(is_reached), counts[1] + usize::from(!is_in_set)];
        }
        counts
    }
}

#[test]
fn rays_from_every_floor_of_a_building_at_any_angle_find_nothing_that_the_visible_set_leaves_out() {
    for (seed, thickness) in [0.1, 0.01, 0.1, 0.4].into_iter().enumerate() {
        let mut rng = Rng::new(seed as u64);
        let turn = Quat::from_euler(
            EulerRot::YXZ,
            [0.0, 0.0, 0.6, rng.range(0.0..TAU)][seed],
            [0.0, 0.0, 0.0, 0.2][seed],
            0.0,
        );
        let cells = |more: usize| {
            let [x, y, z] = ROOMS.map(|count| 0..count + more);
            x.flat_map(move |x| y.clone().map(move |y| (x, y)))
                .flat_map(move |(x, y)| z.clone().map(move |z| [x, y, z]))
        };
        let corner = |cell: [usize; 3]| Vec3::from(cell.map(|at| at as f32)) * ROOM;
        let mut walls = Vec::new();
        for (cell, axis) in cells(1).flat_map(|cell| (0..3).map(move |axis| (cell, axis))) {
            if (0..3).all(|other| other == axis || cell[other] < ROOMS[other]) {
                walls.extend(
                    panel(corner(cell), axis, thickness, &mut rng).into_iter().map(|it| shape(Shape::Cuboid, it, turn)),
                );
            }
        }
        // Round pillars stand in a corner of some rooms.
        let pillars = cells(0).step_by(11).map(|cell| [corner(cell) + 0.3, corner(cell) + Vec3::new(1.0, 3.0, 1.0)]);
        walls.extend(pillars.map(|it| shape(Shape::Cylinder, it, turn)));
        if seed == 2 {
            walls.iter_mut().for_each(|wall| Arc::make_mut(&mut wall.material).double_sided = true);
        }
        let inside = |cell, rng: &mut Rng| {
            turn * (corner(cell) + Vec3::new(rng.range(1.1..4.7), rng.range(0.3..2.7), rng.range(0.3..5.7)))
        };
        let around = |rng: &mut Rng| {
            let out = Quat::from_rotation_y(rng.range(0.0..TAU)) * Vec3::X * rng.range(15.0..50.0);
            turn * (Vec3::new(10.0, rng.range(-5.0..30.0), 9.0) + out)
        };
        let mut specks: Vec<Vec3> = cells(0).flat_map(|cell| [cell; 4]).map(|cell| inside(cell, &mut rng)).collect();
        specks.extend((0..100).map(|_| around(&mut rng)));
        let site = Site::new(walls, specks, DVec3::new(-70.0, 0.0, 1e5 * seed as f64));
        assert!(site.map.pack.indoors.interiors[0].rooms.len() > 60);

        let (mut seen, mut sums, mut tried) = (Seen::new(&site.map.pack), [0; 2], 0);
        for (cell, outside) in cells(0).zip([false, false, false, true].into_iter().cycle()) {
            let [eye, near] = [(); 2].map(|()| if outside { around(&mut rng) } else { inside(cell, &mut rng) });
            let [reached, hidden] = site.check(&mut seen, eye, 0.0, eye);
            (sums, tried) = ([sums[0] + reached, sums[1] + hidden], tried + site.specks.len());
            site.check(&mut seen, eye, 2.0, eye.move_towards(near, if outside { 0.3 } else { 1.9 }));
        }
        assert!(sums[0] > tried / 100 && sums[1] > tried * 7 / 10, "seed {seed}: of {tried}, {sums:?}");
    }
}

#[test]
fn sealed_rooms_hide_each_other_whichever_way_their_double_sided_faces_point_and_however_warped_they_are() {
    for warp in [0.0, 0.001, 0.003, 0.1] {
        let room = |x: f32| {
            let mut room =
                shape(Shape::Cuboid, [Vec3::new(x - 10.0, 0.0, -10.0), Vec3::new(x + 10.0, 3.0, 10.0)], Quat::IDENTITY);
            Arc::make_mut(&mut room.material).double_sided = true;
            let corners = Arc::make_mut(&mut room.mesh).positions.iter_mut();
            corners.filter(|corner| **corner == Vec3::splat(-0.5)).for_each(|corner| corner.y += warp / 3.0);
            room
        };
        let specks = vec![Vec3::Y, Vec3::new(20.5, 1.0, 0.0), Vec3::Z * 40.0];
        let site = Site::new(vec![room(0.0), room(20.5)], specks.clone(), DVec3::ZERO);
        for eye in specks[..2].iter().map(|speck| speck + Vec3::X) {
            assert_eq!(site.check(&mut Seen::new(&site.map.pack), eye, 0.0, eye), [1, 2], "warped by {warp}");
        }
    }
}

#[test]
fn a_thin_wall_in_the_open_hides_what_is_wholly_behind_it() {
    let (mut rng, turn) = (Rng::new(1), Quat::from_euler(EulerRot::YXZ, 0.7, 0.2, 0.0));
    let wall = shape(Shape::Cuboid, [Vec3::new(-30.0, -20.0, 0.0), Vec3::new(30.0, 20.0, 0.1)], turn);
    let mut place = |reach: f32| Vec3::from([(); 3].map(|()| rng.range(-reach..reach)));
    let site = Site::new(vec![wall], (0..300).map(|_| place(60.0)).collect(), DVec3::ZERO);
    let (mut seen, mut sums) = (Seen::new(&site.map.pack), [0; 2]);
    for _ in 0..100 {
        let eye = place(25.0);
        let [reached, hidden] = site.check(&mut seen, eye, 0.0, eye);
        sums = [sums[0] + reached, sums[1] + hidden];
        site.check(&mut seen, eye, 3.0, eye + place(3.0));
    }
    assert!(sums[1] > 5000 && sums[0] + sums[1] > 29_500, "{sums:?}");
}
