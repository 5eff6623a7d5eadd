//! Drives one route of a map, once and at a steady speed, whatever has loaded.

use purlin::math;
use purlin::prelude::*;
use purlin_ai::GridMap;
use purlin_interfaces::glam::{DVec3, Quat, UVec2, Vec3Swizzles};
use purlin_interfaces::{Orientation, Position, Route};

use crate::plan::CELL;

/// The start and the goal of a route in a Moving AI `.scen` file.
pub fn trip(text: &str, number: usize, map: &GridMap) -> Result<[[u32; 2]; 2]> {
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let routes = lines.filter(|(line, _)| !line.trim().is_empty() && !line.starts_with("version"));
    let missing =
        || Error::new(format!("there is no route {number}: it has {}, numbered from 0", routes.clone().count()));
    let (line, at) = routes.clone().nth(number).ok_or_else(missing)?;
    // From the end, since the map's name may have spaces.
    let numbers: Option<Vec<u32>> =
        line.split_whitespace().rev().skip(1).take(6).map(|field| field.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[.., height, width]) if [width, height] != map.size() => {
            Err(Error::new(format!("line {at}: it is for a map of {width}x{height} cells")))
        }
        Some(&[to_y, to_x, y, x, _, _]) if map.is_open([x, y]) && map.is_open([to_x, to_y]) => {
            Ok([[x, y], [to_x, to_y]])
        }
        Some([_, _, _, _, _, _]) => Err(Error::new(format!("line {at}: its start or its goal is blocked on this map"))),
        _ => Err(Error::new(format!("line {at} is no route"))),
    }
}

pub fn cast(scene: Scene, [from, to]: [[u32; 2]; 2], map: &GridMap) -> Scene {
    let start = (UVec2::from(from).as_dvec2() + 0.5 - UVec2::from(map.size()).as_dvec2() / 2.0) * f64::from(CELL);
    let player = ObjectDef::named("player").set("geometry.position", start.extend(0.0).xzy()).with("tour");
    scene
        .set("tour.speed", "$speed")
        .object(player.set("routing.from", from).set("routing.to", to))
        .object(ObjectDef::from_prefab("tour_camera"))
}

#[derive(Deserialize)]
pub struct Tour {
    speed: f64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    metres: f64,
}

/// The place so far along a route, or `None` past its end.
fn along(route: &Route, mut metres: f64) -> Option<DVec3> {
    route.0.windows(2).find_map(|leg| {
        metres -= leg[0].distance(leg[1]);
        (metres < 0.0).then(|| leg[1].move_towards(leg[0], -metres))
    })
}

impl System for Tour {
    const NAME: &str = "tour";
    type Object = Progress;

    fn start(setup: &mut Setup) -> Result<Self> {
        let tour: Self =
            setup.reads::<Route>().posts::<Position>().posts::<Orientation>().after("routing").settings()?;
        if tour.speed > 0.0 { Ok(tour) } else { Err(Error::new("`speed` must be above 0")) }
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let mut has_way = true;
        task.each::<&Route>().for_each(|progress, route, item| {
            let Some(&goal) = route.0.last() else { return has_way = false };
            progress.metres += self.speed * item.delta().secs();
            item.post(item.id(), Position(along(route, progress.metres).unwrap_or(goal)));
            if along(route, progress.metres).is_none() {
                return item.request(Request::Exit);
            }
            let [behind, ahead] =
                [-20.0, 30.0].map(|more| along(route, (progress.metres + more).max(0.0)).unwrap_or(goal));
            item.post(
                item.id(),
                Orientation(Quat::from_rotation_y(math::atan2(behind.x - ahead.x, behind.z - ahead.z) as f32)),
            );
        });
        if has_way { Ok(()) } else { Err(Error::new("there is no way from the route's start to its goal")) }
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}
