//! A scene's objects as scenery, occluders and streamed objects.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path};
use std::sync::Arc;

use purlin::Authored;
use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, DVec3, EulerRot, Vec3};
use purlin_interfaces::plumbing::Fit;
use purlin_interfaces::{Image, Material, Model, Part, Shape};
use serde_json::Value as Json;

use super::sets::Sets;
use super::walls::{Cuboid, Purpose};
use super::{Bake, Occluder, stamp_of};
use crate::pack::{Door, Placement, path_in_pack};
use crate::{Importers, Streamed};

const DOOR_HELP: &str = "for something that hides things only while it is shut, set `streamer.door`";

/// The systems that an object names.
pub(super) fn systems_of(definition: &Json) -> impl Iterator<Item = &str> {
    let keys = definition.as_object().into_iter().flat_map(|table| table.keys()).map(String::as_str);
    keys.filter(|key| !["name", "values", "tags", "prefab", "remove"].contains(key))
}

/// A `graphics` table that scenery can have.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Look {
    shape: Option<Shape>,
    model: Option<AssetPath>,
    texture: Option<AssetPath>,
    size: Option<Vec3>,
    offset: Option<Vec3>,
    rotation: Option<Vec3>,
    color: Option<Vec3>,
    metallic: Option<f32>,
    roughness: Option<f32>,
    /// Scenery always casts one.
    #[serde(rename = "shadow")]
    _shadow: Option<bool>,
}

impl Look {
    /// The shape that any `graphics` table has, whatever else is in it.
    fn of_any(graphics: &Json) -> Result<Self> {
        let shape = ["shape", "model", "size", "offset", "rotation"]
            .into_iter()
            .filter_map(|key| Some((key.into(), graphics.get(key)?.clone())));
        Ok(Self::deserialize(Json::Object(shape.collect()))?)
    }

    fn fit(&self) -> Fit {
        let [offset, rotation] = [self.offset, self.rotation].map(Option::unwrap_or_default);
        Fit { size: self.size.unwrap_or(Vec3::ONE), offset, rotation }
    }

    fn model(&self, importers: &Importers, placement: &Placement) -> Result<Model> {
        let (scale, fit) = (placement.scale.unwrap_or(Vec3::ONE), self.fit());
        let parts = match &self.model {
            Some(path) => importers.load::<Model>(path)?.parts.clone(),
            None => {
                let image = self.texture.as_ref().map(|path| importers.load::<Image>(path)).transpose()?;
                let material = image.map_or_else(Material::default, Material::painted);
                vec![Part::new(self.shape.unwrap_or(Shape::Cuboid).mesh(), material, Affine3A::IDENTITY)]
            }
        };
        let placed = Affine3A::from_scale_rotation_translation(scale, placement.turn(), Vec3::ZERO) * fit.transform();
        Ok(Model::of(parts.into_iter().map(|part| {
            let mut material = Arc::unwrap_or_clone(part.material);
            material.color *= self.color.unwrap_or(Vec3::ONE).extend(1.0);
            material.metallic = self.metallic.unwrap_or(material.metallic);
            material.roughness = self.roughness.unwrap_or(material.roughness);
            Part::new(part.mesh, material, placed * part.transform)
        })))
    }
}

fn read<T: Default + serde::de::DeserializeOwned>(table: &Json) -> Result<T> {
    Ok(Option::<T>::deserialize(table)?.unwrap_or_default())
}

/// Puts objects that name each other, however indirectly, into one list.
fn families(objects: &[Authored], definitions: &[Json]) -> Vec<Vec<usize>> {
    let named: HashMap<&str, usize> =
        definitions.iter().zip(0..).filter_map(|(definition, at)| Some((definition["name"].as_str()?, at))).collect();
    let mut sets = Sets::new(objects.len() as u32);
    for (at, object) in objects.iter().enumerate() {
        for &subject in object.subjects.iter().filter_map(|name| named.get(&**name)) {
            sets.join(at as u32, subject as u32);
        }
    }
    let mut families = BTreeMap::<u32, Vec<usize>>::new();
    (0..objects.len()).for_each(|at| families.entry(sets.leader(at as u32)).or_default().push(at));
    families.into_values().collect()
}

impl Bake {
    /// Adds all objects of a scene file, which may use the systems and importers of `registry`.
    ///
    /// # Errors
    /// With every fault in the scene, or the first in a file that it names.
    pub fn scene(&mut self, registry: &Registry, file: &Path, variables: &[(String, String)]) -> Result<()> {
        let builder = Engine::builder(registry.clone()).scene(Scene::file(file));
        let objects = variables.iter().fold(builder, |builder, (name, value)| builder.set(name, value)).objects()?;
        let definitions: Vec<Json> =
            objects.iter().map(|object| serde_json::to_value(&object.definition)).collect::<Result<_, _>>()?;
        let (importers, file) =
            (Arc::new(Importers::new(registry.clone())?), path_clean::clean(AssetPath::new(file).as_path()));
        let mut twins = HashMap::<u64, u32>::new();
        for family in families(&objects, &definitions) {
            let (mut members, mut spots) = (Vec::new(), Vec::new());
            for &at in &family {
                let mut definition = definitions[at].clone();
                // An object with no name is known by its place and its systems, which outlast most edits.
                let key = definition["name"].as_str().map(String::from).unwrap_or_else(|| {
                    let likeness =
                        stamp_of((definition["geometry"].to_string(), systems_of(&definition).collect::<Vec<_>>()));
                    format!("{likeness:016x}-{}", twins.entry(likeness).and_modify(|count| *count += 1).or_default())
                });
                let added =
                    self.take_static_parts(&key, &mut definition, family.len() == 1, &importers).and_then(|spot| {
                        self.pack_files(
                            &mut definition,
                            &objects[at].files,
                            file.parent().unwrap_or(&file),
                            &importers,
                        )?;
                        Ok(spot)
                    });
                let owner = || {
                    definitions[at]["name"].as_str().map_or(format!("object {at}"), |name| format!("object `{name}`"))
                };
                spots.extend(added.map_err(|error| error.context(owner()))?);
                let is_needed = definition.as_object().is_some_and(|table| table.keys().any(|key| key != "geometry"));
                if is_needed || family.len() > 1 {
                    // The first member is the one that the group is followed by.
                    let has_place = definition.get("geometry").is_some_and(|geometry| geometry.get("parent").is_none());
                    members.insert(if has_place && spots.len() == 1 { 0 } else { members.len() }, (key, definition));
                }
            }
            let place = spots.first().map(|(place, _)| *place);
            let reach = spots.iter().map(|(other, radius)| other.distance(place.unwrap_or_default()) as f32 + radius);
            if !members.is_empty() {
                self.group(place, reach.fold(0.0, f32::max), members)?;
            }
        }
        Ok(())
    }

    /// Makes an occluder and scenery of the object where it can. Returns its place and its radius.
    fn take_static_parts(
        &mut self,
        key: &str,
        definition: &mut Json,
        is_alone: bool,
        importers: &Arc<Importers>,
    ) -> Result<Option<(DVec3, f32)>> {
        let (placement, streamed): (Placement, Streamed) =
            (read(&definition["geometry"])?, read(&definition["streamer"])?);
        let is_root = definition.get("geometry").is_some_and(|geometry| geometry.get("parent").is_none());
        let is_still = |system| {
            ["geometry", "graphics", "audio", "streamer"].contains(&system) || definition[system]["body"] == "fixed"
        };
        let is_fixed = is_root && systems_of(definition).all(is_still);
        let solid = definition.get("graphics").or(definition.get("physics")).unwrap_or(&Json::Null);
        let scale = placement.scale.unwrap_or(Vec3::ONE).abs();
        let size_of = |table: &Json| Ok::<_, Error>(read::<Option<Vec3>>(&table["size"])?.unwrap_or(Vec3::ONE) * scale);
        let mut radius = size_of(solid)?.max(size_of(&definition["physics"])?).length() / 2.0;
        radius += (read::<Option<Vec3>>(&definition["graphics"]["offset"])?.unwrap_or_default() * scale).length();
        self.take_occluders(key, definition, is_fixed, importers)?;
        if let Some(body) = definition.get_mut("physics") {
            radius = radius.max(inline_shapes(body, scale, importers)?);
        }
        let own_zone = streamed.zone.clone().unwrap_or_else(|| self.square_of(placement.position));
        streamed.connects.iter().for_each(|other| self.connect(&own_zone, other));

        let look = definition.get("graphics").and_then(|graphics| Look::deserialize(graphics).ok());
        let model =
            look.as_ref().and_then(|look| look.model.as_ref()).map(|path| importers.load::<Model>(path)).transpose()?;
        let is_rigid =
            model.is_none_or(|model| model.skins.is_empty() && model.weights.is_empty() && model.lights.is_empty());
        let place = is_root.then_some((placement.position, radius));
        let look =
            look.filter(|_| is_root && is_rigid && streamed.scenery.unwrap_or(is_fixed && is_alone && !streamed.door));
        let Some(table) = definition.as_object_mut() else { return Ok(place) };
        if streamed.hotspots.is_empty() {
            table.remove("streamer");
        } else if let Some(own) = table["streamer"].as_object_mut() {
            // What is baked persists anyway.
            own.remove("persist");
        }
        match look {
            Some(look) => {
                let files = look.model.iter().chain(&look.texture).map(|path| file_stamp(importers, path));
                let stamp = (
                    table["geometry"].to_string(),
                    table.remove("graphics").map(|it| it.to_string()),
                    files.collect::<Result<Vec<_>>>()?,
                );
                let importers = importers.clone();
                self.scenery(placement.position, streamed.zone.as_deref(), stamp, move || {
                    look.model(&importers, &placement)
                })?;
            }
            None if streamed.scenery == Some(true) => {
                return Err(Error::new("scenery is a shape or a rigid model, with no parent, light, shader or glow"));
            }
            None => {}
        }
        Ok(place)
    }

    /// Takes in what an object's `streamer` table says of hiding things.
    fn take_occluders(&mut self, key: &str, definition: &Json, is_fixed: bool, importers: &Importers) -> Result<()> {
        let (placement, streamed): (Placement, Streamed) =
            (read(&definition["geometry"])?, read(&definition["streamer"])?);
        let is_root = definition.get("geometry").is_some_and(|geometry| geometry.get("parent").is_none());
        let solid = definition.get("graphics").or(definition.get("physics")).unwrap_or(&Json::Null);
        let scale = placement.scale.unwrap_or(Vec3::ONE);
        let size = (read::<Option<Vec3>>(&solid["size"])?.unwrap_or(Vec3::ONE) * scale).abs();
        let drawn = definition.get("graphics").map(Look::of_any).transpose()?;
        let fit = drawn.as_ref().map_or(Fit::NONE, Look::fit);
        let middle = placement.position + (placement.turn() * (fit.offset * scale)).as_dvec3();
        let turn = (placement.turn() * fit.turn()).as_dquat();
        let cuboid = |size: Vec3| Cuboid { middle, half: size.as_dvec3() / 2.0, turn };
        if (streamed.door || streamed.portal || streamed.room.is_some()) && !is_root {
            return Err(Error::new("a room, a portal or a door needs a `geometry` table with no parent"));
        }
        if streamed.occluder {
            let is_cuboid = fit.rotation == Vec3::ZERO
                && solid.get("model").is_none()
                && solid.get("shape").is_none_or(|shape| shape == "cuboid");
            let (half, turn) = (size / 2.0, placement.turn());
            let upright = Occluder(middle, half, turn.to_euler(EulerRot::YXZ).0);
            match &drawn {
                _ if !is_fixed => return Err(Error::new("an occluder cannot move or have a parent").help(DOOR_HELP)),
                _ if is_cuboid && (turn * Vec3::Y).y > 0.999_999 => self.upright_occluder(upright),
                _ if is_cuboid => self.add_wall(cuboid(size).faces(true)),
                Some(look) => self.occluding_model(placement.position, &look.model(importers, &placement)?),
                None => {
                    return Err(Error::new("an occluder that is no cuboid needs a `graphics` table, for its faces"));
                }
            }
        }
        if let Some(name) = &streamed.room {
            self.mark(cuboid(size), Purpose::Room(name.clone()))?;
        }
        if streamed.portal {
            self.mark(cuboid(size), Purpose::Portal)?;
        }
        if streamed.door {
            let look = drawn.ok_or_else(|| Error::new("a door needs a `graphics` table, or it would hide nothing"))?;
            let unturned = Placement::scaled(scale);
            let (low, high) = look.model(importers, &unturned)?.bounds().unwrap_or_default();
            let middle = placement.position + (placement.turn() * low.midpoint(high)).as_dvec3();
            let door = Door { id: ObjectId::named(key), position: placement.position, orientation: placement.turn() };
            self.add_door(door, Cuboid { middle, turn: placement.turn().as_dquat(), ..cuboid(high - low) })?;
        }
        Ok(())
    }

    /// Takes the files that the object still names into the pack, and has it name them there.
    fn pack_files(
        &mut self,
        definition: &mut Json,
        files: &[AssetPath],
        folder: &Path,
        importers: &Importers,
    ) -> Result<()> {
        fn respell(json: &mut Json, from: &str, to: &str) -> usize {
            match json {
                Json::String(text) if text == from => std::mem::replace(text, to.into()).len(),
                Json::Array(items) => items.iter_mut().map(|item| respell(item, from, to)).sum(),
                Json::Object(table) => table.values_mut().map(|item| respell(item, from, to)).sum(),
                _ => 0,
            }
        }
        for file in files {
            let name = stable_name(file, folder);
            if respell(definition, &file.to_string(), &path_in_pack(&name)) > 0 && !self.files.contains_key(&name) {
                self.files_stamp = stamp_of((self.files_stamp, file_stamp(importers, file)?));
                self.files.extend(importers.files_of(file)?.into_iter().map(|file| (stable_name(&file, folder), file)));
            }
        }
        Ok(())
    }
}

/// A clock system cannot wait for a load, so a body carries its shapes with it. Returns their reach.
fn inline_shapes(body: &mut Json, scale: Vec3, importers: &Importers) -> Result<f32> {
    if let Some(Json::Array(shapes)) = body.get_mut("shapes") {
        return shapes
            .iter_mut()
            .try_fold(0.0_f32, |reach, shape| Ok(reach.max(inline_shapes(shape, scale, importers)?)));
    }
    if let Some(path) = read::<Option<AssetPath>>(&body["model"])? {
        inline_model(body, &*importers.load(&path)?)?;
    }
    let size = read::<Option<Vec3>>(&body["size"])?.unwrap_or(Vec3::ONE) * scale;
    let heights = read::<Option<Vec<Vec<f32>>>>(&body["heights"])?.into_iter().flatten().flatten();
    let points = read::<Option<Vec<Vec3>>>(&body["points"])?.into_iter().flatten();
    let corners = heights.map(|height| (Vec3::new(0.5, height, 0.5) * size).length());
    let own =
        corners.chain(points.map(|point| point.length() * size.max_element())).fold(size.length() / 2.0, f32::max);
    Ok(own + (read::<Option<Vec3>>(&body["offset"])?.unwrap_or_default() * scale).length())
}

fn inline_model(body: &mut Json, model: &Model) -> Result<()> {
    let (points, mut triangles, mut first) = (model.points().collect::<Vec<_>>(), Vec::new(), 0);
    for mesh in model.parts.iter().map(|part| &part.mesh) {
        triangles.extend(mesh.triangles().iter().map(|corners| corners.map(|index| first + index)));
        first += mesh.positions.len() as u32;
    }
    body.as_object_mut().map(|table| table.remove("model"));
    body["points"] = serde_json::to_value(&points)?;
    if body["shape"] == "mesh" {
        body["triangles"] = serde_json::to_value(triangles)?;
    }
    Ok(())
}

/// Its path from the scene's folder, with `^` for each step up.
fn stable_name(file: &AssetPath, folder: &Path) -> String {
    let file = path_clean::clean(file.as_path());
    let shared = file.components().zip(folder.components()).take_while(|(own, other)| own == other).count();
    let down = file.components().skip(shared).filter(|part| matches!(part, Component::Normal(_)));
    let up = folder.components().skip(shared).map(|_| "^".into());
    up.chain(down.map(|part| part.as_os_str().to_string_lossy())).collect::<Vec<_>>().join("/")
}

/// Changes when the file is saved, or one that it uses.
fn file_stamp(importers: &Importers, file: &AssetPath) -> Result<u64> {
    importers.files_of(file)?.iter().try_fold(0, |stamp, file| {
        let facts = file.as_path().metadata()?;
        Ok(stamp_of((stamp, facts.len(), facts.modified()?)))
    })
}
