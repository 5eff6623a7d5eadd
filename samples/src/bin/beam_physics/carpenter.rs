//! Builds the bridge and the towers out of the scene's prefabs, before clock 0.

use std::f32::consts::TAU;

use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::Model;
use purlin_interfaces::glam::{Quat, Vec3};

/// The height of a beam, and the width of a plank with its gap. They match the prefabs.
const COURSE: f32 = 0.3;
const PLANK: f32 = 0.6;

/// The bridge runs along X between the piers of the scene file.
const PLANKS: u32 = 30;
const DECK: Vec3 = Vec3::new(9.0, 4.9, 0.0);
const SAG: f32 = 0.9;
const PLANK_HALF_LENGTH: f32 = 1.4;

const TOWER: Vec3 = Vec3::new(-9.0, 0.0, 0.0);
const RING: u32 = 9;
const RADIUS: f32 = 3.15;
const COURSES: u32 = 52;
/// The towers in each row behind the first, and how far apart they stand.
const ROW: u32 = 6;
const SPACING: f32 = 10.0;

/// How large a dropped model is made, along its longest side.
const MODEL_SIZE: f32 = 5.0;

#[derive(Deserialize)]
pub struct Carpenter {
    beams: u32,
    /// The load, in newtons, at which a plank's joint breaks.
    strength: f32,
    model: Option<AssetPath>,
}

#[derive(Serialize)]
struct Joint {
    to: ObjectId,
    kind: &'static str,
    anchor: Vec3,
    break_force: f32,
}

impl System for Carpenter {
    const NAME: &str = "carpenter";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        let carpenter: Self = setup.settings()?;
        if carpenter.beams > 1_000_000 { Err(Error::new("`beams` is at most 1000000")) } else { Ok(carpenter) }
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let planks = if self.beams >= 2 * PLANKS { PLANKS } else { 0 };
        if planks > 0 {
            self.bridge(task)?;
        }
        (0..self.beams - planks).for_each(|number| tower_beam(number, task));
        if let Some(path) = &self.model {
            drop_model(path, task);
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

impl Carpenter {
    /// Planks that hang in an arc, each tied to the one before at both ends.
    fn bridge(&self, task: &mut Task<Self>) -> Result<()> {
        let pier = |name| task.find(name).ok_or_else(|| Error::new(format!("the scene has no `{name}`")));
        let (mut before, last) = (pier("west_pier")?, pier("east_pier")?);
        let ties = |to, side: f32| {
            [-1.0, 1.0].map(|end| Joint {
                to,
                kind: "ball",
                anchor: Vec3::new(end * PLANK_HALF_LENGTH, 0.0, side * PLANK / 2.0),
                break_force: self.strength,
            })
        };
        for number in 0..PLANKS {
            let along = (number as f32 + 0.5) / PLANKS as f32 * 2.0 - 1.0;
            let half_span = PLANKS as f32 * PLANK / 2.0;
            let position = DECK + Vec3::new(along * half_span, SAG * (along * along - 1.0), 0.0);
            let orientation =
                Quat::from_rotation_z(math::atan(2.0 * SAG * along / half_span)) * Quat::from_rotation_y(TAU / 4.0);
            let joints: Vec<Joint> = ties(before, -1.0)
                .into_iter()
                .chain(ties(last, 1.0).into_iter().filter(|_| number + 1 == PLANKS))
                .collect();
            let plank = timber("plank", position, orientation, task).set("physics.joints", joints);
            before = task.create(plank);
        }
        Ok(())
    }
}

/// Rings of beams, laid like bricks. When a tower is full, another starts: in rows behind the first,
/// each from its middle outwards.
fn tower_beam(number: u32, task: &mut Task<Carpenter>) {
    let (tower, course, place) = (number / (RING * COURSES), number / RING % COURSES, number % RING);
    let site = tower.checked_sub(1).map_or(TOWER, |behind| {
        let (row, rank) = (behind / ROW + 1, behind % ROW);
        let aside = if rank % 2 == 0 { -1.0 } else { 1.0 } * ((rank / 2) as f32 + 0.5);
        TOWER + Vec3::new(aside, 0.0, -(row as f32)) * SPACING
    });
    let turn = Quat::from_rotation_y(
        (place as f32 + (course % 2) as f32 / 2.0) / RING as f32 * TAU + task.rng().range(-0.004..0.004),
    );
    let beam = timber("beam", site + turn * Vec3::new(0.0, (course as f32 + 0.5) * COURSE, RADIUS), turn, task);
    task.create(beam);
}

/// No two pieces of wood have quite the same colour.
fn timber(prefab: &str, position: Vec3, orientation: Quat, task: &mut Task<Carpenter>) -> ObjectDef {
    let color = Vec3::new(1.0, task.rng().range(0.86..1.0), task.rng().range(0.75..0.95)) * task.rng().range(0.62..1.0);
    ObjectDef::from_prefab(prefab)
        .set("geometry.position", position)
        .set("geometry.orientation", orientation)
        .set("graphics.color", color)
}

fn drop_model(path: &AssetPath, task: &mut Task<Carpenter>) {
    // One that did not load has been reported, and a placeholder falls in its stead.
    let (low, high) = task
        .asset::<Model>(path)
        .ok()
        .and_then(|model| model.bounds())
        .unwrap_or((Vec3::splat(-0.5), Vec3::splat(0.5)));
    let scale = MODEL_SIZE / (high - low).max_element().max(1e-6);
    let position = DECK + Vec3::new(-4.0, 6.0, 0.0) - (low + high) / 2.0 * scale;
    let model = ObjectDef::from_prefab("model").name("model").set("graphics.model", path).set("physics.model", path);
    task.create(model.set("geometry.position", position).set("geometry.scale", Vec3::splat(scale)));
}
