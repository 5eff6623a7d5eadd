//! Where each object is drawn. Instances stay on the GPU, so a frame costs what has changed.
//!
//! For culling they are sorted into cells of space, by kind. An instance stays in its cell until it is
//! well outside, so one that moves rarely changes cell.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use purlin::{ObjectId, Task};
use purlin_interfaces::glam::{Affine3A, DVec3, I64Vec3, Mat3A, Quat, Vec3, Vec4};
use purlin_interfaces::{Joints, Light, Orientation, Position, Scale};

use crate::library::Library;
use crate::look::Look;
use crate::model::{NONE, rows};

const CELL: f64 = 64.0;

/// A position as a multiple of 1024 m and the rest, both exact enough in `f32` anywhere.
pub(crate) fn split(position: DVec3) -> [Vec3; 2] {
    let high = ((position / 1024.0).round() * 1024.0).as_vec3();
    [high, (position - high.as_dvec3()).as_vec3()]
}

/// As the scatter shader's `Change`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Change {
    slot: [u32; 4],
    rows: [Vec4; 3],
    high: Vec3,
    pose: u32,
    color: Vec4,
    finish: Vec4,
}

pub(crate) struct Instance {
    pub kind: u32,
    pub position: DVec3,
    pub axes: Mat3A,
    pub pose: Option<Arc<Joints>>,
    size: Vec3,
    color: Vec4,
    finish: Vec4,
    pose_offset: u32,
    /// Its cell and its place in that. An object is in none, and is not drawn, while it has no position.
    home: Option<(u32, u32)>,
    is_dirty: bool,
}

type CellKey = (u32, bool, I64Vec3);

pub(crate) struct Cell {
    pub kind: u32,
    pub is_mirrored: bool,
    pub middle: DVec3,
    pub slots: Vec<u32>,
    /// For each slot: its position from the middle, and the length of its scale.
    pub balls: Vec<Vec4>,
    /// The least and the greatest of those that it has ever had.
    pub bounds: [Vec4; 2],
    key: CellKey,
}

#[derive(Default)]
pub(crate) struct Instances {
    pub all: Vec<Instance>,
    pub cells: Vec<Cell>,
    pub lamps: BTreeMap<u32, Light>,
    /// Whether the palette must be filled anew.
    pub poses_changed: bool,
    by_key: HashMap<CellKey, u32>,
    free: Vec<u32>,
    free_cells: Vec<u32>,
    dirty: Vec<u32>,
}

impl Instance {
    pub fn is_placed(&self) -> bool {
        self.home.is_some()
    }
}

impl Instances {
    pub fn add(&mut self, look: &Look, kind: u32) -> u32 {
        let finish = Vec4::new(
            look.glow,
            look.metallic.unwrap_or(-1.0),
            look.roughness.unwrap_or(-1.0),
            u8::from(look.double_sided).into(),
        );
        let slot = self.free.pop().unwrap_or(self.all.len() as u32);
        let (size, color, is_dirty) =
            (look.size, look.color.extend(look.opacity), self.all.get(slot as usize).is_some_and(|old| old.is_dirty));
        let instance = Instance {
            kind,
            position: DVec3::ZERO,
            axes: Mat3A::IDENTITY,
            pose: None,
            size,
            color,
            finish,
            pose_offset: NONE,
            home: None,
            is_dirty,
        };
        match self.all.get_mut(slot as usize) {
            Some(old) => *old = instance,
            None => self.all.push(instance),
        }
        self.lamps.extend(look.light.map(|light| (slot, light)));
        slot
    }

    pub fn remove(&mut self, slot: u32) {
        self.leave_cell(slot);
        self.all[slot as usize].pose = None;
        self.lamps.remove(&slot);
        self.free.push(slot);
    }

    pub fn set_kind(&mut self, slot: u32, kind: u32) {
        self.leave_cell(slot);
        self.all[slot as usize].kind = kind;
    }

    /// For what is drawn from a list of its own, and so is in no cell.
    pub fn put(&mut self, slot: u32, position: DVec3) {
        self.all[slot as usize].position = position;
        self.mark(slot);
    }

    #[inline]
    pub fn place<S>(&mut self, slot: u32, id: ObjectId, task: &Task<S>) {
        let Some(Position(position)) = task.blended(id) else { return self.leave_cell(slot) };
        let instance = &mut self.all[slot as usize];
        let turn = task.blended::<Orientation>(id).map_or(Quat::IDENTITY, |orientation| orientation.0.normalize());
        let scale = task.blended::<Scale>(id).unwrap_or_default().0 * instance.size;
        (instance.position, instance.axes) = (position, Mat3A::from_quat(turn) * Mat3A::from_diagonal(scale));
        let is_mirrored = scale.element_product() < 0.0;
        let suits =
            |cell: &Cell| cell.is_mirrored == is_mirrored && (position - cell.middle).abs().max_element() < CELL;
        let (cell, at) = match instance.home.filter(|(cell, _)| suits(&self.cells[*cell as usize])) {
            Some(home) => home,
            None => self.join_cell(slot, is_mirrored),
        };
        let cell = &mut self.cells[cell as usize];
        let ball = (position - cell.middle).as_vec3().extend(scale.length());
        (cell.balls[at as usize], cell.bounds) = (ball, [cell.bounds[0].min(ball), cell.bounds[1].max(ball)]);
        self.mark(slot);
    }

    #[inline]
    fn mark(&mut self, slot: u32) {
        if !std::mem::replace(&mut self.all[slot as usize].is_dirty, true) {
            self.dirty.push(slot);
        }
    }

    fn join_cell(&mut self, slot: u32, is_mirrored: bool) -> (u32, u32) {
        self.leave_cell(slot);
        let instance = &mut self.all[slot as usize];
        let (kind, place) = (instance.kind, (instance.position / CELL).round());
        let key = (kind, is_mirrored, place.as_i64vec3());
        let index = *self.by_key.entry(key).or_insert_with(|| {
            let cell = Cell {
                kind,
                is_mirrored,
                middle: place * CELL,
                slots: Vec::new(),
                balls: Vec::new(),
                bounds: [Vec4::MAX, Vec4::MIN],
                key,
            };
            let index = self.free_cells.pop().unwrap_or(self.cells.len() as u32);
            match self.cells.get_mut(index as usize) {
                Some(old) => *old = cell,
                None => self.cells.push(cell),
            }
            index
        });
        let cell = &mut self.cells[index as usize];
        cell.slots.push(slot);
        cell.balls.push(Vec4::ZERO);
        self.poses_changed = true;
        *instance.home.insert((index, cell.slots.len() as u32 - 1))
    }

    fn leave_cell(&mut self, slot: u32) {
        let Some(home @ (index, at)) = self.all[slot as usize].home.take() else { return };
        let cell = &mut self.cells[index as usize];
        cell.slots.swap_remove(at as usize);
        cell.balls.swap_remove(at as usize);
        if let Some(&moved) = cell.slots.get(at as usize) {
            self.all[moved as usize].home = Some(home);
        } else if cell.slots.is_empty() {
            self.by_key.remove(&cell.key);
            self.free_cells.push(index);
        }
    }

    /// Lists each pose once, however many instances share it.
    pub fn fill_palette(&mut self, library: &Library, palette: &mut Vec<Vec4>, offsets: &mut HashMap<usize, u32>) {
        palette.clear();
        offsets.clear();
        for cell in self.cells.iter().filter(|cell| !cell.slots.is_empty()) {
            let Some(rest) = library.kind(cell.kind).model.as_ref().and_then(|model| model.rest.as_ref()) else {
                continue;
            };
            let fits = |pose: &&Arc<Joints>| {
                (pose.transforms.len(), pose.weights.len()) == (rest.transforms.len(), rest.weights.len())
            };
            for &slot in &cell.slots {
                let instance = &mut self.all[slot as usize];
                let pose = instance.pose.as_ref().filter(fits).unwrap_or(rest);
                let offset = *offsets.entry(Arc::as_ptr(pose).addr()).or_insert_with(|| {
                    let offset = palette.len() as u32;
                    palette.extend(pose.transforms.iter().flat_map(|&transform| rows(transform)));
                    palette.extend(
                        pose.weights
                            .chunks(4)
                            .map(|four| Vec4::from([0, 1, 2, 3].map(|at| *four.get(at).unwrap_or(&0.0)))),
                    );
                    offset
                });
                if std::mem::replace(&mut instance.pose_offset, offset) != offset
                    && !std::mem::replace(&mut instance.is_dirty, true)
                {
                    self.dirty.push(slot);
                }
            }
        }
    }

    /// Replaces `changes` with those since the last call. Any past `most` wait for the next.
    pub fn take_changes(&mut self, changes: &mut Vec<Change>, most: usize) {
        changes.clear();
        changes.extend(self.dirty.drain(..self.dirty.len().min(most)).map(|slot| {
            let instance = &mut self.all[slot as usize];
            let [high, low] = split(instance.position);
            instance.is_dirty = false;
            let rows = rows(Affine3A { matrix3: instance.axes, translation: low.into() });
            Change {
                slot: [slot; 4],
                rows,
                high,
                pose: instance.pose_offset,
                color: instance.color,
                finish: instance.finish,
            }
        }));
    }

    /// The middle and the radius of a ball around all of them. This alone looks at every instance.
    pub fn bounds(&self, library: &Library) -> (DVec3, f32) {
        let boxes = self.all.iter().filter(|instance| instance.is_placed()).filter_map(|instance| {
            let [low, high] = library.kind(instance.kind).model.as_ref()?.bounds;
            let middle = instance.position + (instance.axes * low.midpoint(high)).as_dvec3();
            let half = (instance.axes.abs() * ((high - low) / 2.0)).as_dvec3();
            Some((middle - half, middle + half))
        });
        let (low, high) = boxes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((DVec3::NEG_ONE, DVec3::ONE));
        ((low + high) / 2.0, ((high - low).length() as f32 / 2.0).clamp(1e-3, 1e12))
    }
}
