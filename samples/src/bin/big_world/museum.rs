//! The museum behind the hall: eight storeys of rooms along a corridor, with stairs at its west end and a lift at
//! its east end. Its walls are ordinary occluders, so the bake finds its rooms by itself.

use std::sync::Arc;

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, Quat, Vec3};
use purlin_interfaces::{Material, Mesh, Model, Part, Shape};
use purlin_streamer::Bake;

use crate::exhibits::{self, Gap, Interior};
use crate::mechanism;

pub const STOREYS: usize = 8;
pub const BAYS: usize = 12;
/// Of a storey with its floor, and of a bay with a wall.
pub const HEIGHT: f32 = 3.5;
const BAY: f32 = 5.0;
const WALL: f32 = 0.1;
const SLAB: f32 = 0.2;
/// Along X, and along Z from north to south: the outer wall, the corridor's two, and the other outer wall.
const WEST: f32 = -30.0;
const ROWS: [f32; 4] = [-31.0, -24.0, -21.0, -14.0];
pub const CORRIDOR: f32 = -22.5;
const DOORWAY: [f32; 2] = [1.3, 2.3];
/// The bay on the south side that is the lobby.
pub const LOBBY: usize = 9;
pub const DOORSTEP: DVec3 = DVec3::new(17.5, 1.0, -8.0);
/// Each flight of stairs has this many steps of this depth, and starts here along Z.
const STEPS: (usize, f32, f32) = (10, 0.42, -25.2);
const STONE: Vec3 = Vec3::new(0.62, 0.58, 0.5);

/// The least and the greatest corner.
type Block = [Vec3; 2];

#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Side {
    North,
    South,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Stairs,
    Lift,
    /// With no door.
    Alcove,
    Room,
}

/// One bay on one side of one storey's corridor.
#[derive(Clone, Copy, Hash)]
pub struct Bay {
    pub storey: usize,
    pub side: Side,
    pub number: usize,
}

/// The height of a storey's floor. The lowest is a step above the street.
pub fn level(storey: usize) -> f32 {
    SLAB + storey as f32 * HEIGHT
}

impl Bay {
    fn all_of(storey: usize) -> impl Iterator<Item = Self> {
        [Side::North, Side::South]
            .into_iter()
            .flat_map(move |side| (0..BAYS).map(move |number| Self { storey, side, number }))
    }

    fn purpose(self) -> Use {
        match (self.side, self.number) {
            (Side::North, 0) => Use::Stairs,
            (Side::North, number) if number == BAYS - 1 => Use::Lift,
            (side, number) if (number + 3 * self.storey + 4 * side as usize) % 8 == 5 => Use::Alcove,
            _ => Use::Room,
        }
    }

    fn is_lobby(self) -> bool {
        (self.storey, self.side, self.number) == (0, Side::South, LOBBY)
    }

    /// The lift goes from the lowest storey to the highest without a stop.
    fn has_doorway(self) -> bool {
        self.purpose() != Use::Lift || [0, STOREYS - 1].contains(&self.storey)
    }

    /// Along Z: the middle of its wall to the corridor, and of its outer wall.
    fn rows(self) -> [f32; 2] {
        if self.side == Side::North { [ROWS[1], ROWS[0]] } else { [ROWS[2], ROWS[3]] }
    }

    /// The middle of its floor.
    pub fn middle(self) -> Vec3 {
        Vec3::new(WEST + (self.number as f32 + 0.5) * BAY, level(self.storey), self.rows()[0].midpoint(self.rows()[1]))
    }

    /// The air in it.
    fn space(self) -> Block {
        let half = Vec3::new(BAY - WALL, 0.0, ROWS[1] - ROWS[0] - WALL) / 2.0;
        [self.middle() - half, self.middle() + half + Vec3::Y * (HEIGHT - SLAB)]
    }

    /// Its wall at `z`, around a doorway if it has one there.
    fn wall(self, z: f32, has_doorway: bool) -> Vec<Block> {
        let (Vec3 { x, y, .. }, [wide, high]) = (self.middle(), DOORWAY);
        let piece = |from: f32, to: f32, bottom: f32| {
            [Vec3::new(x + from, y + bottom, z - WALL / 2.0), Vec3::new(x + to, y + HEIGHT - SLAB, z + WALL / 2.0)]
        };
        match has_doorway {
            true => vec![
                piece(-BAY / 2.0, -wide / 2.0, 0.0),
                piece(-wide / 2.0, wide / 2.0, high),
                piece(wide / 2.0, BAY / 2.0, 0.0),
            ],
            false => vec![piece(-BAY / 2.0, BAY / 2.0, 0.0)],
        }
    }

    fn gaps(self) -> Vec<Gap> {
        let gap = |is_south| Gap { is_south, middle: self.middle().x, size: DOORWAY.into() };
        let inner = self.has_doorway().then(|| gap(self.side == Side::North));
        inner.into_iter().chain(self.is_lobby().then(|| gap(true))).collect()
    }
}

/// Up the west half of the stairwell, over a landing, and back up the east half.
fn stairs(storey: usize) -> Vec<Block> {
    let ([low, high], (count, depth, start)) = (Bay { storey, side: Side::North, number: 0 }.space(), STEPS);
    let (middle, rise, end) = (low.x.midpoint(high.x), HEIGHT / 2.0 / count as f32, start - count as f32 * depth);
    let tread = |[from, to]: [f32; 2], step: usize, z: [f32; 2]| {
        let top = low.y + rise * step as f32;
        [Vec3::new(from, top - 2.0 * rise, z[0]), Vec3::new(to, top, z[1])]
    };
    let flights = (0..count).flat_map(|step| {
        let (up, back) = (start - step as f32 * depth, end + step as f32 * depth);
        [
            tread([low.x, middle], step + 1, [up - depth, up]),
            tread([middle, high.x], count + step + 1, [back, back + depth]),
        ]
    });
    flights.chain([tread([low.x, high.x], count, [low.z, end])]).collect()
}

/// The way up from a storey's corridor to the next one's, at the height of one's feet.
pub fn way_up(storey: usize) -> [Vec3; 7] {
    let (Vec3 { x, y, .. }, landing) = (Bay { storey, side: Side::North, number: 0 }.middle(), ROWS[0] + 0.9);
    let [near, west, east] = [ROWS[1] - 0.6, x - 1.2, x + 1.2];
    [
        (x, 0.0, near),
        (west, 0.0, near),
        (west, 0.5, landing),
        (east, 0.5, landing),
        (east, 1.0, near),
        (x, 1.0, near),
        (x, 1.0, CORRIDOR),
    ]
    .map(|(x, up, z)| Vec3::new(x, y + up * HEIGHT, z))
}

/// A storey's floor and walls. The one above the highest is the roof.
fn structure(storey: usize) -> Vec<Block> {
    let (y, east) = (level(storey), WEST + BAYS as f32 * BAY);
    let slab = |x: [f32; 2], z: [f32; 2]| [Vec3::new(x[0], y - SLAB, z[0]), Vec3::new(x[1], y, z[1])];
    let ([west, outer_east], [north, south]) =
        ([WEST - WALL / 2.0, east + WALL / 2.0], [ROWS[0] - WALL / 2.0, ROWS[3] + WALL / 2.0]);
    if storey == STOREYS {
        return vec![slab([west, outer_east], [north, south])];
    }
    // The floor has a well for the stairs and one for the lift, each with a rim to carry its walls.
    let (inner, sill) = ([WEST + BAY - WALL / 2.0, east - BAY + WALL / 2.0], ROWS[1] - WALL / 2.0);
    let mut blocks = match storey {
        0 => vec![slab([west, outer_east], [north, south])],
        _ => vec![
            slab([west, outer_east], [sill, south]),
            slab(inner, [north, sill]),
            slab([west, inner[0]], [STEPS.2, sill]),
            slab([west, outer_east], [north, north + WALL]),
            slab([west, west + WALL], [north, sill]),
            slab([outer_east - WALL, outer_east], [north, sill]),
        ],
    };
    let across =
        |x: f32, z: [f32; 2]| [Vec3::new(x - WALL / 2.0, y, z[0]), Vec3::new(x + WALL / 2.0, y + HEIGHT - SLAB, z[1])];
    blocks.extend([WEST, east].map(|x| across(x, [north, south])));
    for bay in Bay::all_of(storey) {
        let ([inner, outer], [low, high]) = (bay.rows(), bay.space());
        blocks.extend(bay.wall(inner, bay.has_doorway()).into_iter().chain(bay.wall(outer, bay.is_lobby())));
        blocks.extend((bay.number > 0).then(|| across(low.x - WALL / 2.0, [low.z, high.z])));
    }
    blocks.extend((storey + 1 < STOREYS).then(|| stairs(storey)).into_iter().flatten());
    blocks
}

fn mesh_of(blocks: &[Block]) -> Mesh {
    let (cube, mut mesh) = (Shape::Cuboid.mesh(), Mesh::default());
    for &[low, high] in blocks {
        let first = mesh.positions.len() as u32;
        mesh.indices.extend(cube.indices.iter().map(|index| first + index));
        mesh.positions.extend(cube.positions.iter().map(|corner| low.midpoint(high) + corner * (high - low)));
        mesh.normals.extend(&cube.normals);
    }
    mesh
}

fn add_structure(storey: usize, bake: &mut Bake) -> Result<()> {
    #[derive(Serialize)]
    struct Form {
        size: Vec3,
        offset: Vec3,
    }
    let (blocks, mut stone) = (structure(storey), Material::default());
    stone.color = STONE.extend(1.0);
    let model = Arc::new(Model::of([Part::new(mesh_of(&blocks), stone, Affine3A::IDENTITY)]));
    bake.occluding_model(DVec3::ZERO, &model);
    bake.scenery(DVec3::ZERO, None, storey, move || Ok(Model::of(model.parts.clone())))?;

    let middle = Vec3::new(0.0, level(storey), CORRIDOR);
    let forms = blocks.iter().map(|&[low, high]| Form { size: high - low, offset: low.midpoint(high) - middle });
    let body = ObjectDef::new().set("geometry.position", middle).set("physics.body", "fixed").tag("plaster");
    bake.object(
        &format!("storey {storey}"),
        middle.into(),
        32.0,
        &body.set("physics.shapes", forms.collect::<Vec<_>>()),
    )
}

fn add_door(bay: Bay, z: f32, bake: &mut Bake) -> Result<()> {
    let size = Vec3::new(DOORWAY[0], DOORWAY[1], WALL / 2.0);
    let (key, home) =
        (format!("door {} {z} {}", bay.storey, bay.number), bay.middle().with_z(z) + Vec3::Y * size.y / 2.0);
    let door = mechanism::door(&key, home.into(), size, 1.1, home.into()).set("graphics.color", [0.22, 0.1, 0.04]);
    bake.door(&key, home.into(), Quat::IDENTITY, size)?;
    bake.object(&key, home.into(), size.x, &door)
}

/// The middle of the lift's floor, when it is at a storey.
pub fn lift(storey: usize) -> Vec3 {
    Bay { storey, side: Side::North, number: BAYS - 1 }.middle().with_z(ROWS[1] - 1.6)
}

/// `texels` is how many of them go on a metre of a room's wall.
pub fn build(texels: f32, bake: &mut Bake) -> Result<()> {
    (0..=STOREYS).try_for_each(|storey| add_structure(storey, bake))?;
    let outer = [
        Vec3::new(WEST, 0.0, ROWS[0]) - Vec3::new(WALL, 0.0, WALL) / 2.0,
        Vec3::new(-WEST + WALL / 2.0, level(STOREYS), ROWS[3] + WALL / 2.0),
    ];
    let entrance = Gap { is_south: true, middle: DOORSTEP.x as f32, size: [DOORWAY[0], DOORWAY[1] + SLAB].into() };
    bake.scenery(DVec3::ZERO, Some("museum"), (), move || Ok(Model::of(exhibits::facade(outer, entrance))))?;

    for bay in (0..STOREYS).flat_map(Bay::all_of) {
        if bay.has_doorway() && matches!(bay.purpose(), Use::Room | Use::Lift) {
            add_door(bay, bay.rows()[0], bake)?;
        }
        if bay.is_lobby() {
            add_door(bay, bay.rows()[1], bake)?;
        }
        if matches!(bay.purpose(), Use::Stairs | Use::Lift) {
            let place = DVec3::from(bay.middle() + Vec3::Y * (HEIGHT - 0.6));
            let lamp = ObjectDef::new().set("geometry.position", place).set("graphics.light.intensity", 14);
            bake.object(&format!("lamp {place}"), place, 0.0, &lamp.set("graphics.light.range", 4.5))?;
        }
        let mut decorate = |interior: Interior| {
            bake.scenery(DVec3::ZERO, None, (bay, texels.to_bits()), move || Ok(Model::of(interior.parts())))
        };
        let number = (100 * (bay.storey + 1) + 2 * bay.number + bay.side as usize) as u32;
        if matches!(bay.purpose(), Use::Room | Use::Alcove) {
            decorate(Interior { space: bay.space(), gaps: bay.gaps(), number, texels, is_room: true })?;
        }
        if bay.side == Side::North {
            let (Vec3 { x, y, .. }, across) = (bay.middle(), Bay { side: Side::South, ..bay });
            let space = [
                Vec3::new((x - BAY / 2.0).max(WEST + WALL / 2.0), y, ROWS[1] + WALL / 2.0),
                Vec3::new((x + BAY / 2.0).min(-WEST - WALL / 2.0), y + HEIGHT - SLAB, ROWS[2] - WALL / 2.0),
            ];
            let gaps = [bay, across].into_iter().flat_map(|bay| bay.gaps().into_iter().take(1));
            let gaps = gaps.map(|gap| Gap { is_south: !gap.is_south, ..gap }).collect();
            decorate(Interior { space, gaps, number, texels: texels / 2.0, is_room: false })?;
        }
    }
    let ends = [0, STOREYS - 1].map(|storey| DVec3::from(lift(storey)) - DVec3::Y * 0.13);
    let car = mechanism::lift("museum lift", ends, Vec3::new(BAY - 0.3, 0.3, 3.0), 4.0, ends[1] + DVec3::Y * 1.7);
    bake.object("museum lift", ends[0], level(STOREYS), &car)
}
