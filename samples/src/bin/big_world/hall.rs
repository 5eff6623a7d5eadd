//! The building in the middle of a generated city: three rooms, a door, and a lift up a tower.

use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{Model, Shape};
use purlin_streamer::Bake;

use crate::city::solid;
use crate::furniture::{add_crates, block};
use crate::mechanism;

pub const DOORSTEP: DVec3 = DVec3::new(0.0, 1.0, 19.0);
pub const LOOKOUT: DVec3 = DVec3::new(0.0, TOP as f64 + 1.0, -3.0);
const TOP: f32 = 90.0;
const STONE: [f32; 3] = [0.6, 0.55, 0.46];
const STEEL: [f32; 3] = [0.5, 0.08, 0.05];

/// A zone, a colour, and the least and the greatest corner.
type Slab = (&'static str, [f32; 3], [f32; 3], [f32; 3]);

const SLABS: &[Slab] = &[
    // The outer walls, with a gap for the door, and the roof, with one for the lift.
    ("hall", STONE, [-12.0, 0.0, 11.5], [-1.5, 5.0, 12.0]),
    ("hall", STONE, [1.5, 0.0, 11.5], [12.0, 5.0, 12.0]),
    ("hall", STONE, [-1.5, 3.2, 11.5], [1.5, 5.0, 12.0]),
    ("hall", STONE, [-12.0, 0.0, -12.0], [12.0, 5.0, -11.5]),
    ("hall", STONE, [-12.0, 0.0, -11.5], [-11.5, 5.0, 11.5]),
    ("hall", STONE, [11.5, 0.0, -11.5], [12.0, 5.0, 11.5]),
    ("hall", STONE, [-12.5, 5.0, -5.0], [12.5, 5.5, 12.5]),
    ("hall", STONE, [-12.5, 5.0, -12.5], [12.5, 5.5, -9.0]),
    ("hall", STONE, [-12.5, 5.0, -9.0], [-2.0, 5.5, -5.0]),
    ("hall", STONE, [2.0, 5.0, -9.0], [12.5, 5.5, -5.0]),
    ("lobby", [0.3, 0.05, 0.04], [-11.5, 0.0, 4.0], [11.5, 0.15, 11.5]),
    ("lobby", [0.8, 0.75, 0.6], [-11.5, 0.0, 3.7], [-1.5, 5.0, 4.0]),
    ("lobby", [0.8, 0.75, 0.6], [1.5, 0.0, 3.7], [11.5, 5.0, 4.0]),
    ("lobby", [0.15, 0.08, 0.04], [4.0, 0.15, 6.0], [9.0, 1.2, 7.0]),
    ("gallery", [0.05, 0.12, 0.25], [-11.5, 0.0, -3.0], [11.5, 0.15, 4.0]),
    ("gallery", [0.6, 0.7, 0.75], [-11.5, 0.0, -3.3], [-1.5, 5.0, -3.0]),
    ("gallery", [0.6, 0.7, 0.75], [1.5, 0.0, -3.3], [11.5, 5.0, -3.0]),
    ("lift room", [0.2; 3], [-11.5, 0.0, -11.5], [11.5, 0.1, -3.0]),
    ("tower", STEEL, [-2.6, 0.0, -9.6], [-2.0, TOP, -9.0]),
    ("tower", STEEL, [2.0, 0.0, -9.6], [2.6, TOP, -9.0]),
    ("tower", STEEL, [-2.6, 0.0, -5.0], [-2.0, TOP, -4.4]),
    ("tower", STEEL, [2.0, 0.0, -5.0], [2.6, TOP, -4.4]),
    ("lookout", STONE, [-6.0, TOP - 0.4, -5.0], [6.0, TOP, -1.0]),
    ("lookout", STONE, [-6.0, TOP - 0.4, -13.0], [6.0, TOP, -9.0]),
    ("lookout", STONE, [-6.0, TOP - 0.4, -9.0], [-2.0, TOP, -5.0]),
    ("lookout", STONE, [2.0, TOP - 0.4, -9.0], [6.0, TOP, -5.0]),
    ("lookout", STEEL, [-6.0, TOP, -1.1], [6.0, TOP + 0.6, -1.0]),
    ("lookout", STEEL, [-6.0, TOP, -13.0], [6.0, TOP + 0.6, -12.9]),
    ("lookout", STEEL, [-6.0, TOP, -13.0], [-5.9, TOP + 0.6, -1.0]),
    ("lookout", STEEL, [5.9, TOP, -13.0], [6.0, TOP + 0.6, -1.0]),
];

pub fn build(bake: &mut Bake) -> Result<()> {
    for (&(zone, color, low, high), number) in SLABS.iter().zip(0..) {
        let (low, high) = (Vec3::from(low), Vec3::from(high));
        let part = block(Shape::Cuboid, color, (high - low).into(), low.midpoint(high).into());
        bake.scenery(DVec3::ZERO, Some(zone), number, move || Ok(Model::of([part.clone()])))?;
        solid(&format!("{zone} {number}"), low.into(), high.into(), bake)?;
    }
    bake.connect("lift room", "lookout");
    for (room, depth) in [("lobby", 8.0), ("gallery", 0.0), ("lift room", -7.0)] {
        let place = DVec3::new(-5.0, 4.0, depth);
        let lamp = ObjectDef::new()
            .set("geometry.position", place)
            .set("graphics.light.intensity", 40)
            .set("graphics.light.range", 9);
        bake.object(&format!("{room} lamp"), place, 0.0, &lamp)?;
    }
    add_crates("gallery crate", DVec3::new(-6.0, 0.15, 0.0), bake)?;
    add_crates("crate", DVec3::new(0.0, 0.0, 30.0), bake)?;

    let (home, size) = (DVec3::new(0.0, 1.6, 11.75), Vec3::new(3.0, 3.2, 0.2));
    bake.object("door", home, size.x, &mechanism::door("door", home, size, 6.0, DVec3::new(0.0, 1.8, 8.0)))?;
    let ends = [0.05, f64::from(TOP) - 0.15].map(|height| DVec3::new(0.0, height, -7.0));
    bake.object("lift", ends[0], TOP, &mechanism::lift("lift", ends, Vec3::new(3.9, 0.3, 3.9), 10.0, LOOKOUT))
}
