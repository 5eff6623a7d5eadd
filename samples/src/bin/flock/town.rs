//! Fills the map with houses, squads and agents, before clock 0.

use std::f32::consts::TAU;

use purlin::math;
use purlin::prelude::*;
use purlin_ai::GridMap;
use purlin_interfaces::glam::{DVec3, Quat, UVec2, Vec3};
use purlin_interfaces::{Model, Position, Scale, Velocity};

#[derive(Deserialize)]
pub struct Town {
    map: AssetPath,
    agents: u32,
    /// What the agents are drawn as, if not as darts.
    model: Option<AssetPath>,
    /// Each has a goal of its own, and so a search of the whole map in each update of `routing`.
    squads: u32,
}

impl System for Town {
    const NAME: &str = "town";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>().posts::<Velocity>();
        let town: Self = setup.settings()?;
        if town.agents > 10_000_000 || !(1..=10_000).contains(&town.squads) {
            return Err(Error::new("`agents` is at most 10000000, and `squads` is from 1 to 10000"));
        }
        Ok(town)
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let map = task.asset::<GridMap>(&self.map)?;
        let [width, height] = map.size();
        let open: Vec<[u32; 2]> =
            (0..height).flat_map(|y| (0..width).map(move |x| [x, y])).filter(|&cell| map.is_open(cell)).collect();
        if open.is_empty() {
            return Err(Error::new(format!("{} has no open cell", self.map)));
        }
        let somewhere = |task: &mut Task<Self>| {
            let cell =
                UVec2::from(open[task.rng().below(open.len())]).as_dvec2() - UVec2::from(map.size()).as_dvec2() / 2.0;
            DVec3::new(
                cell.x + f64::from(task.rng().range(0.1..0.9)),
                0.3,
                cell.y + f64::from(task.rng().range(0.1..0.9)),
            )
        };
        houses(&map, task);
        let (agent, is_animated) =
            self.model.as_ref().map_or((ObjectDef::from_prefab("agent"), false), |path| modelled(path, task));
        let paleness = if self.model.is_some() { 0.6 } else { 0.0 };
        for number in 0..self.squads {
            let (home, wander) = (somewhere(task), task.rng().range(12.0..30.0));
            let squad = task.create(ObjectDef::from_prefab("squad").set("routing.wander", wander));
            task.post(squad, Position(home));
            let hue = hue(number as f32 / self.squads as f32);
            let agent =
                agent.clone().set("flocking.follow", squad).set("graphics.color", hue.lerp(Vec3::ONE, paleness));
            for _ in (number..self.agents).step_by(self.squads as usize) {
                let (position, heading) = (somewhere(task), Quat::from_rotation_y(task.rng().range(0.0..TAU)));
                // Not all in step.
                let id = task.create(if is_animated {
                    agent.clone().set("animation.start", position.x.abs())
                } else {
                    agent.clone()
                });
                task.post(id, Position(position));
                task.post(id, Velocity(heading * Vec3::X * 3.0));
            }
            if number == 0 {
                let position = somewhere(task).with_y(1.5);
                let predator =
                    task.create(ObjectDef::from_prefab("predator").name("predator").set("flocking.follow", squad));
                task.post(predator, Position(position));
            }
        }
        Ok(())
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

/// An agent that is drawn as a model, and whether that has a clip to play. A model faces +Z and an
/// agent −Z.
fn modelled(path: &AssetPath, task: &Task<Town>) -> (ObjectDef, bool) {
    const LENGTH: f32 = 1.6;
    let model = task.asset::<Model>(path).ok();
    let longest = model.as_ref().and_then(|model| model.bounds()).map_or(1.0, |(low, high)| (high - low).max_element());
    let agent = ObjectDef::from_prefab("modelled_agent").set("graphics.model", path);
    let agent = agent.value(Scale(Vec3::new(-1.0, 1.0, -1.0) * LENGTH / longest.max(1e-6)));
    match model.and_then(|model| model.clips.len().checked_sub(1)) {
        Some(last) => (agent.set("animation.clip", last.to_string()), true),
        None => (agent.remove("animation"), false),
    }
}

/// Covers the blocked cells with rectangles, each as wide and then as deep as it can be.
fn houses(map: &GridMap, task: &mut Task<Town>) {
    let [width, height] = map.size();
    let mut bare: Vec<Vec<bool>> = (0..height).map(|y| (0..width).map(|x| !map.is_open([x, y])).collect()).collect();
    for y in 0..bare.len() {
        while let Some(x) = bare[y].iter().position(|&is_bare| is_bare) {
            let wide = bare[y][x..].iter().take_while(|&&is_bare| is_bare).count();
            let deep = bare[y..].iter().take_while(|row| !row[x..x + wide].contains(&false)).count();
            bare[y..y + deep].iter_mut().for_each(|row| row[x..x + wide].fill(false));
            let size = Vec3::new(wide as f32, task.rng().range(2.0..7.0), deep as f32);
            let corner = Vec3::new(x as f32 - width as f32 / 2.0, 0.0, y as f32 - height as f32 / 2.0);
            task.create(
                ObjectDef::from_prefab("house")
                    .set("geometry.position", corner + size / 2.0)
                    .set("graphics.size", size),
            );
        }
    }
}

/// Greens to violets, which leaves red to the predator.
fn hue(fraction: f32) -> Vec3 {
    Vec3::from(
        [0.0, 1.0, 2.0].map(|third| math::powi(0.5 + 0.5 * math::cos(TAU * (0.14 + 0.66 * fraction - third / 3.0)), 2)),
    )
}
