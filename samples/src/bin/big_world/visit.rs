//! A walk through the museum: up by the lift, and down by the stairs with a look into a room on each storey.

use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::glam::{Quat, Vec3, Vec3Swizzles};
use purlin_interfaces::{Orientation, Position, Stride};

use crate::museum::{self, BAYS, Bay, CORRIDOR, STOREYS, Side};

/// In metres a second, and in radians a second.
const SPEED: f32 = 3.0;
const TURNING: f32 = 5.0;
/// A stop counts as reached from this near, along the ground and in height.
const REACH: [f32; 2] = [0.15, 0.5];
/// From the feet to the middle of the walker.
const HALF_HEIGHT: f32 = 0.9;

fn stops() -> Vec<Vec3> {
    let visit = |storey, side, number| {
        let middle = Bay { storey, side, number }.middle();
        [middle.with_z(CORRIDOR), middle, middle.with_z(CORRIDOR)]
    };
    let (top, lift) = (STOREYS - 1, [0, STOREYS - 1].map(museum::lift));
    let mut stops = Vec::from(visit(0, Side::South, BAYS - 2));
    stops.extend([lift[0].with_z(CORRIDOR), lift[0], lift[1], lift[1].with_z(CORRIDOR)]);
    stops.extend(visit(top, Side::North, 7));
    for storey in (0..STOREYS).rev() {
        stops.extend(visit(storey, [Side::North, Side::South][storey % 2], 1 + storey % 3));
        let down = storey.checked_sub(1).map(museum::way_up).into_iter().flat_map(|way| way.into_iter().rev());
        stops.extend(down.clone().chain(down.last().map(|foot| foot.with_z(CORRIDOR))));
    }
    stops.push(stops[0]);
    stops
}

pub fn cast(scene: Scene) -> Scene {
    let start = stops()[0] + Vec3::Y * (HALF_HEIGHT + 0.02);
    let player = ObjectDef::from_prefab("walker").name("player").set("geometry.position", start).with("visit");
    scene
        .object(player.remove("graphics"))
        .object(ObjectDef::from_prefab("visit_camera"))
        .set("streamer.focus", "player")
}

pub struct Visit(Vec<Vec3>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    reached: usize,
}

impl System for Visit {
    const NAME: &str = "visit";
    type Object = Progress;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Position>().reads::<Orientation>().posts::<Stride>().posts::<Orientation>().before("physics");
        Ok(Self(stops()))
    }

    /// It walks as a player would, so it is held up by a door that has yet to open, and rides the lift.
    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<(&Position, &Orientation)>().for_each(|progress, (position, facing), item| {
            let Some(&stop) = self.0.get(progress.reached) else { return item.request(Request::Exit) };
            let way = stop - position.0.as_vec3() + Vec3::Y * HALF_HEIGHT;
            let is_there = way.xz().length() < REACH[0];
            progress.reached += usize::from(is_there && way.y.abs() < REACH[1]);
            item.post(item.id(), Stride(way.with_y(0.0).normalize_or_zero() * SPEED * f32::from(!is_there)));
            if !is_there {
                let wanted = Quat::from_rotation_y(math::atan2(-way.x, -way.z));
                item.post(item.id(), Orientation(facing.0.rotate_towards(wanted, TURNING * item.delta_secs())));
            }
        });
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}
