//! What stands in the streets: trees and lamp posts or the models of a kit, crates, and hotspots.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, IVec2, Quat, Vec3};
use purlin_interfaces::{Image, Material, Model, Part, Shape};
use purlin_streamer::{Bake, Importers};

use crate::plan::{Plan, cells, corner_of, middle_of};

/// Kits come small, so their models are made this much larger, but no longer than this in metres.
const GROWTH: [f32; 2] = [4.0, 5.0];
/// The side that a kit's textures are cut to. Street furniture is small on the screen.
const TEXTURE: u32 = 256;

/// Things that stand on the ground at their origins.
pub struct Kit(Vec<Vec<Part>>);

/// A shape of a colour and a size, with its middle at a place.
pub fn block(shape: Shape, color: [f32; 3], size: [f32; 3], middle: [f32; 3]) -> Part {
    let mut material = Material::default();
    material.color = Vec3::from(color).extend(1.0);
    Part::new(
        shape.mesh(),
        material,
        Affine3A::from_scale_rotation_translation(size.into(), Quat::IDENTITY, middle.into()),
    )
}

impl Kit {
    /// All files of a folder, each with what tells whether it has changed.
    pub fn files(folder: &Path) -> Result<Vec<(PathBuf, u64, SystemTime)>> {
        let list = || {
            let facts =
                |entry: std::fs::DirEntry| Ok((entry.path(), entry.metadata()?.len(), entry.metadata()?.modified()?));
            folder.canonicalize()?.read_dir()?.map(|entry| facts(entry?)).collect::<std::io::Result<Vec<_>>>()
        };
        let mut files =
            list().map_err(|error| Error::from(error).context(format!("cannot read the kit {}", folder.display())))?;
        files.sort();
        if files.iter().any(|file| is_model(&file.0)) {
            Ok(files)
        } else {
            Err(Error::new(format!("the kit {} has no glTF models", folder.display())))
        }
    }

    /// With no files, it has a tree and a lamp post.
    pub fn load(files: &[(PathBuf, u64, SystemTime)], importers: &Importers) -> Result<Self> {
        let mut things = Vec::new();
        for (path, ..) in files.iter().filter(|file| is_model(&file.0)) {
            let model = importers.load::<Model>(&AssetPath::new(path))?;
            let Some((low, high)) = model.bounds().filter(|(low, high)| low != high) else { continue };
            let scale = Affine3A::from_scale(Vec3::splat(GROWTH[0].min(GROWTH[1] / (high - low).max_element())));
            let stood = scale * Affine3A::from_translation(-low.midpoint(high).with_y(low.y));
            things.push(
                model
                    .parts
                    .iter()
                    .map(|part| Part::new(part.mesh.clone(), shrunk(&part.material), stood * part.transform))
                    .collect(),
            );
        }
        if things.is_empty() {
            let (bark, leaves, iron) = ([0.12, 0.07, 0.04], [0.07, 0.2, 0.04], [0.05, 0.05, 0.06]);
            things.push(vec![
                block(Shape::Cuboid, bark, [0.3, 2.4, 0.3], [0.0, 1.2, 0.0]),
                block(Shape::Ball, leaves, [3.0, 3.2, 3.0], [0.0, 3.6, 0.0]),
            ]);
            things.push(vec![
                block(Shape::Cuboid, iron, [0.14, 4.6, 0.14], [0.0, 2.3, 0.0]),
                block(Shape::Cuboid, [0.9; 3], [0.9, 0.16, 0.3], [0.3, 4.6, 0.0]),
            ]);
        }
        Ok(Self(things))
    }

    /// A few things on the pavements and lawns of a tile, from its corner.
    pub fn furnish(&self, plan: &Plan, corner: IVec2, size: IVec2) -> Vec<Part> {
        let (mut rng, mut parts) = (plan.rng([corner.x, corner.y, 1]), Vec::new());
        let spots = cells(corner, size).filter(|&cell| is_aside(plan, cell) && (cell.x + cell.y) % 2 == 0);
        for cell in spots {
            if rng.chance(if plan.clearance(cell) == Some(1) { 0.3 } else { 0.06 }) {
                let turn = Quat::from_rotation_y(FRAC_PI_2 * rng.below(4) as f32);
                let placed = Affine3A::from_rotation_translation(turn, (middle_of(cell) - corner_of(corner)).as_vec3());
                let thing = self.0[rng.below(self.0.len())].iter();
                parts.extend(
                    thing.map(|part| Part::new(part.mesh.clone(), part.material.clone(), placed * part.transform)),
                );
            }
        }
        parts
    }
}

/// Off the road, and clear of the middle of the city and the avenue that leads there.
fn is_aside(plan: &Plan, cell: IVec2) -> bool {
    plan.clearance(cell).is_some_and(|clearance| clearance == 1 || clearance > 4)
        && cell.abs().max_element() > 6
        && !(-1..=0).contains(&cell.x)
}

fn is_model(path: &Path) -> bool {
    ["gltf", "glb"].contains(&&*AssetPath::new(path).extension())
}

fn shrunk(material: &Material) -> Material {
    let mut material = material.clone();
    for image in material.maps.iter_mut().flatten().map(|map| &mut map.image) {
        let level = image.levels().find(|(size, _)| size[0].max(size[1]) <= TEXTURE);
        *image = level
            .and_then(|(size, bytes)| Image::new(size, image.encoding(), bytes.into()))
            .map_or(image.clone(), Arc::new);
    }
    material
}

#[derive(Serialize)]
struct Hotspot {
    radius: f32,
    to: Vec3,
    heading: Vec3,
}

/// A stack of crates in some tiles, and at every other corner hotspots for eight ways.
pub fn add_objects(plan: &Plan, corner: IVec2, size: IVec2, bake: &mut Bake) -> Result<()> {
    let mut rng = plan.rng([corner.x, corner.y, 2]);
    let spots: Vec<IVec2> =
        cells(corner, size).filter(|&cell| is_aside(plan, cell) && (cell.x + cell.y) % 2 != 0).collect();
    if !spots.is_empty() && rng.chance(0.5) {
        add_crates(&format!("crate {corner}"), middle_of(spots[rng.below(spots.len())]), bake)?;
    }
    if (corner / size) % 2 == IVec2::ZERO {
        let headings = (0..8).map(|eighth| Quat::from_rotation_y(TAU * eighth as f32 / 8.0) * Vec3::X);
        let hotspots: Vec<_> = headings.map(|heading| Hotspot { radius: 48.0, to: heading * 56.0, heading }).collect();
        let place = corner_of(corner) + DVec3::Y * 2.0;
        bake.object(
            &format!("hotspots {corner}"),
            place,
            0.0,
            &ObjectDef::new().set("geometry.position", place).set("streamer.hotspots", hotspots),
        )?;
    }
    Ok(())
}

pub fn add_crates(key: &str, ground: DVec3, bake: &mut Bake) -> Result<()> {
    for (offset, number) in [[-0.55, 0.5, 0.0], [0.55, 0.5, 0.0], [0.0, 1.5, 0.0]].into_iter().zip(1..) {
        let (key, place) = (format!("{key} {number}"), ground + DVec3::from(offset));
        let wooden = ObjectDef::named(&key)
            .set("geometry.position", place)
            .set("graphics.color", [0.5, 0.28, 0.1])
            .set("physics.density", 25);
        bake.object(&key, place, 1.0, &wooden)?;
    }
    Ok(())
}
