//! Preparing a world for streaming.

mod cook;
mod detail;
mod horizon;
mod links;
mod partition;
mod polygon;
mod rooms;
mod scene;
mod sets;
mod sorting;
mod visibility;
mod walls;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::path::Path;

use purlin::prelude::*;
use purlin_interfaces::Model;
use purlin_interfaces::glam::{DVec3, IVec2, Quat, Vec2Swizzles, Vec3, Vec3Swizzles};
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::Xxh3;

use crate::pack::{Door, Group, Layout};
use walls::{Cuboid, Mark, Purpose, Walls};

/// Nothing is baked farther from the origin than this.
const MAX_DISTANCE: f64 = 1e8;

/// A door counts as this much larger than it is on every side, for the gap that it needs in its frame.
const DOOR_GAP: f64 = 0.03;

type Make = Box<dyn Fn() -> Result<Model> + Send + Sync>;

/// One piece of scenery.
struct Item {
    place: DVec3,
    /// Whether it was given a zone. If not, the rooms that it is in decide.
    is_named: bool,
    make: Make,
}

/// What goes into one block.
#[derive(Default)]
struct Plot {
    zones: BTreeMap<String, Vec<Item>>,
    groups: Vec<Group>,
    stamp: u64,
}

/// An upright box: its middle, its half extent, and how it is turned about Y in radians.
#[derive(Clone, Copy, Serialize)]
struct Occluder(DVec3, Vec3, f32);

impl Occluder {
    /// Whether it is at least a cell thick every way, and so a mass and not a wall.
    fn is_thick(&self, layout: &Layout) -> bool {
        2.0 * self.1.min_element() >= layout.cell - 1e-3
    }
}

/// A world on its way into a pack.
///
/// It has scenery, which is only drawn, and objects, which exist while the player is near. Both come
/// from a [scene](Self::scene), or from code that generates them.
pub struct Bake {
    name: String,
    layout: Layout,
    /// By row, and then by column.
    plots: BTreeMap<[i32; 2], Plot>,
    /// The block of each zone that has a name.
    homes: BTreeMap<String, [i32; 2]>,
    everywhere: Vec<Group>,
    keys: BTreeSet<String>,
    /// The upright boxes, for the height field.
    occluders: Vec<Occluder>,
    walls: Walls,
    connections: BTreeSet<[String; 2]>,
    systems: BTreeSet<String>,
    files: BTreeMap<String, AssetPath>,
    /// Stands for the files' contents.
    files_stamp: u64,
    verifies: bool,
}

/// What a [`Bake`] has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Baked {
    /// The blocks of the world.
    pub blocks: usize,
    /// Those of them that were taken from the last bake as they were.
    pub reused: usize,
    /// The size of all that may be streamed.
    pub bytes: u64,
}

fn stamp_of(parts: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(rmp_serde::to_vec(value)?)
}

impl Bake {
    /// An empty world. Its `name` picks the file that the player's changes are kept in.
    ///
    /// # Errors
    /// If the layout makes no sense.
    pub fn new(name: &str, layout: Layout) -> Result<Self> {
        layout.check()?;
        let (name, files_stamp, verifies) = (name.into(), 0, false);
        Ok(Self {
            name,
            layout,
            plots: Default::default(),
            homes: Default::default(),
            everywhere: Default::default(),
            keys: Default::default(),
            occluders: Default::default(),
            walls: Default::default(),
            connections: Default::default(),
            systems: Default::default(),
            files: Default::default(),
            files_stamp,
            verifies,
        })
    }

    /// Has it read all of a pack that is up to date, and repair what is damaged. Otherwise only the
    /// index of such a pack is looked at.
    pub fn verify(&mut self) {
        self.verifies = true;
    }

    fn block_of(&self, place: DVec3) -> Result<[i32; 2]> {
        if place.abs().cmple(DVec3::splat(MAX_DISTANCE)).all() {
            Ok(self.layout.block_at(place).yx().into())
        } else {
            Err(Error::new(format!("{place} is farther than {MAX_DISTANCE} m from the origin")))
        }
    }

    /// Adds the model that `make` returns, with its origin at `place`. It goes into the zone with
    /// the given name, or else into that of its room or, out of doors, of its square of the ground.
    ///
    /// `make` is called on any thread, and only if something in its block has a new `stamp`.
    ///
    /// # Errors
    /// If the place is absurdly far away.
    pub fn scenery(
        &mut self,
        place: DVec3,
        zone: Option<&str>,
        stamp: impl Hash,
        make: impl Fn() -> Result<Model> + Send + Sync + 'static,
    ) -> Result<()> {
        let block = self.block_of(place)?;
        let (name, block) = match zone {
            Some(name) => (name.into(), *self.homes.entry(name.into()).or_insert(block)),
            None => (self.square_of(place), block),
        };
        let plot = self.plots.entry(block).or_default();
        plot.stamp = stamp_of((plot.stamp, &name, place.to_array().map(f64::to_bits), stamp));
        plot.zones.entry(name).or_default().push(Item { place, is_named: zone.is_some(), make: Box::new(make) });
        Ok(())
    }

    /// The name of a zone that was given none. It sorts row by row.
    fn square_of(&self, place: DVec3) -> String {
        let IVec2 { x, y } = (place.xz() / f64::from(self.layout.zone)).floor().as_ivec2();
        format!("{y:+010} {x:+010}")
    }

    /// Adds an object, which comes within `radius` of `place`. `key` is its stable name: its id
    /// follows from that, and the player's changes are kept under it.
    ///
    /// # Errors
    /// If the key is taken, or the definition is faulty.
    pub fn object(&mut self, key: &str, place: DVec3, radius: f32, definition: &ObjectDef) -> Result<()> {
        self.group(Some(place), radius, vec![(key.into(), serde_json::to_value(definition)?)])
    }

    fn group(&mut self, place: Option<DVec3>, radius: f32, members: Vec<(String, serde_json::Value)>) -> Result<()> {
        let mut group = Group { place: place.unwrap_or_default(), radius, can_fall: false, members: Vec::new() };
        for (key, definition) in members {
            if !self.keys.insert(key.clone()) {
                return Err(Error::new(format!("two objects are both called `{key}`")));
            }
            let body = definition.get("physics").map(|physics| physics["body"].as_str());
            group.can_fall |= matches!(body, Some(None | Some("dynamic" | "character")));
            self.systems.extend(scene::systems_of(&definition).map(String::from));
            group.members.push((key, ByteBuf::from(encode(&definition)?)));
        }
        match place {
            Some(place) => {
                let plot = self.plots.entry(self.block_of(place)?).or_default();
                plot.stamp = stamp_of((plot.stamp, encode(&group)?));
                plot.groups.push(group);
            }
            None => self.everywhere.push(group),
        }
        Ok(())
    }

    /// Says that the box between two corners is solid and always there, so that what it hides need
    /// not be loaded. It may be a whole house, or one of its walls or floors.
    pub fn occluder(&mut self, low: DVec3, high: DVec3) {
        self.upright_occluder(Occluder((low + high) / 2.0, (high - low).abs().as_vec3() / 2.0, 0.0));
    }

    fn upright_occluder(&mut self, occluder: Occluder) {
        if !occluder.is_thick(&self.layout) {
            self.add_wall(Cuboid::of(occluder).faces(true));
        }
        self.occluders.push(occluder);
    }

    fn thick_occluders(&self) -> Vec<Occluder> {
        self.occluders.iter().copied().filter(|occluder| occluder.is_thick(&self.layout)).collect()
    }

    /// What is absurdly far away, or is no number, hides nothing.
    fn add_wall(&mut self, faces: Vec<partition::Face>) {
        let is_sane = faces.iter().flat_map(|face| &face.polygon.0).all(|&corner| self.block_of(corner).is_ok());
        self.walls.occluders.extend((is_sane && !faces.is_empty()).then_some(faces));
    }

    /// As [`occluder`](Self::occluder), for the opaque faces of a model with its origin at `place`. Each hides
    /// what is behind it from the side that it is drawn on. The bake finds the rooms that occluders enclose.
    pub fn occluding_model(&mut self, place: DVec3, model: &Model) {
        model.parts.iter().for_each(|part| self.add_wall(walls::faces_of(part, place)));
    }

    /// Says that the box between two corners is one room. What is in it goes into a zone of this name.
    ///
    /// # Errors
    /// If the box is flat, or absurdly far away.
    pub fn room(&mut self, name: &str, low: DVec3, high: DVec3) -> Result<()> {
        self.mark(Cuboid::between(low, high), Purpose::Room(name.into()))
    }

    /// Says that the box between two corners parts the rooms on its sides, however wide the opening is.
    ///
    /// # Errors
    /// As for [`room`](Self::room).
    pub fn portal(&mut self, low: DVec3, high: DVec3) -> Result<()> {
        self.mark(Cuboid::between(low, high), Purpose::Portal)
    }

    /// Says that the [object](Self::object) `key` is a door of this size. It hides what is behind it for as long as
    /// it has this position and orientation.
    ///
    /// # Errors
    /// As for [`room`](Self::room).
    pub fn door(&mut self, key: &str, position: DVec3, orientation: Quat, size: Vec3) -> Result<()> {
        let leaf =
            Cuboid { middle: position, half: size.abs().as_dvec3() / 2.0, turn: orientation.normalize().as_dquat() };
        self.add_door(Door { id: ObjectId::named(key), position, orientation: orientation.normalize() }, leaf)
    }

    fn add_door(&mut self, door: Door, leaf: Cuboid) -> Result<()> {
        self.mark(Cuboid { half: leaf.half + DOOR_GAP, ..leaf }, Purpose::Door(door))
    }

    fn mark(&mut self, cuboid: Cuboid, purpose: Purpose) -> Result<()> {
        self.block_of(cuboid.middle.abs() + cuboid.half)?;
        if cuboid.half.min_element() < 0.005 || !cuboid.turn.is_finite() {
            return Err(Error::new("the box of a room or a portal must be at least 1 cm thick"));
        }
        self.walls.marks.push(Mark { cuboid, purpose });
        Ok(())
    }

    /// Says that there is a way between two named zones, such as a teleport. Zones that touch on the
    /// same level, and rooms with a portal between them, are connected anyway.
    pub fn connect(&mut self, one: &str, other: &str) {
        self.connections.insert([one.into(), other.into()]);
    }

    /// Writes `world.pack` into `folder`, on every core. What has not changed since the last bake is
    /// copied from that, and the old pack stays whole until the new one is. `progress` is told how
    /// far along it is, from 0 to 1, unless there is nothing to do.
    ///
    /// # Errors
    /// If any scenery cannot be made, or the pack cannot be written.
    pub fn write(self, folder: &Path, progress: impl Fn(f32) + Sync) -> Result<Baked> {
        write::write(&self, folder, &progress)
    }
}
