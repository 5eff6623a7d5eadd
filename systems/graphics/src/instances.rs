//! Where each object is drawn. Instances stay on the GPU, so a frame costs what has changed.
//!
//! Objects are placed and posed from the engine's parallel loops. Each instance has a lock for that,
//! which only its own object's subtask takes, so none is ever waited for. What is sent to the GPU is
//! gathered in parallel too, by blocks of slots.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use parking_lot::{Mutex, MutexGuard};
use purlin::{ObjectId, Task, TaskManager};
use purlin_interfaces::glam::{Affine3A, DVec3, Mat3A, Quat, Vec3, Vec4};
use purlin_interfaces::{Joints, Light, Orientation, Position, Scale, ShaderParameters, Tint};

use crate::cells::{Cells, Home, Spot};
use crate::library::{KindId, Library};
use crate::look::Look;
use crate::model::{NONE, rows};
use crate::palette::Palette;
use crate::upload::Maker;

/// The slots in a block.
pub(crate) const BLOCK: usize = 1024;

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
    parameters: Vec4,
}

const _: () = assert!(size_of::<Change>() == 8 * 16);

pub(crate) struct Instance {
    /// The default in a free slot, and for what is drawn from a list of its own.
    pub kind: KindId,
    pub position: DVec3,
    pub axes: Mat3A,
    pub pose: Option<Arc<Joints>>,
    size: Vec3,
    /// Its offset and its turn in its object's space, if it has either.
    fit: Option<Box<(Vec3, Quat)>>,
    color: Vec4,
    finish: Vec4,
    parameters: Vec4,
    pub is_hidden: bool,
    /// Where its pose starts in its block's palette.
    pose_offset: Option<u32>,
    /// An object is in no cell, and is not drawn, while it has no position or is hidden.
    home: Option<Home>,
}

impl Instance {
    pub fn is_placed(&self) -> bool {
        self.home.is_some()
    }

    /// It shows once the instance is next placed.
    pub fn paint(&mut self, look: &Look, tint: Option<&Tint>, parameters: Option<&ShaderParameters>) {
        let tint = tint.copied().unwrap_or_default();
        let [metallic, roughness] = [look.metallic, look.roughness].map(|own| own.unwrap_or(-1.0));
        self.color = (look.color * tint.color).extend(look.opacity * tint.opacity);
        self.finish = Vec4::new(look.glow + tint.glow, metallic, roughness, u8::from(look.double_sided).into());
        self.parameters = parameters.copied().unwrap_or_default().0;
    }

    fn change(&self, slot: u32, palette: &Palette) -> Change {
        let [high, low] = split(self.position);
        Change {
            slot: [slot; 4],
            rows: rows(Affine3A { matrix3: self.axes, translation: low.into() }),
            high,
            pose: self.pose_offset.map_or(NONE, |offset| palette.start() + offset),
            color: self.color,
            finish: self.finish,
            parameters: self.parameters,
        }
    }
}

#[derive(Default)]
struct Block {
    instances: Vec<Mutex<Instance>>,
    /// A bit for each instance that has changed since it was last sent.
    dirty: [AtomicU64; BLOCK / 64],
    /// Whether its palette must be filled anew.
    poses_changed: AtomicBool,
    palette: Palette,
}

impl Block {
    #[inline]
    fn mark(&self, at: usize) {
        self.dirty[at / 64].fetch_or(1 << (at % 64), Relaxed);
    }

    fn fill_palette(&mut self, library: &Library) {
        self.palette.clear();
        for (at, instance) in self.instances.iter_mut().map(Mutex::get_mut).enumerate() {
            let model = library.kinds.get(instance.kind).and_then(|kind| kind.model.as_ref());
            let offset = model.and_then(|model| {
                let fits = |pose: &&Arc<Joints>| {
                    (pose.transforms.len(), pose.weights.len())
                        == (model.rest.transforms.len(), model.rest.weights.len())
                };
                let pose = instance.pose.as_ref().filter(fits).or(model.can_move.then_some(&model.rest))?;
                Some(self.palette.add(pose, model))
            });
            if std::mem::replace(&mut instance.pose_offset, offset) != offset {
                *self.dirty[at / 64].get_mut() |= 1 << (at % 64);
            }
        }
    }

    /// Its instances are then drawn as their meshes are.
    fn drop_poses(&mut self) {
        self.palette = Palette::default();
        self.instances.iter_mut().for_each(|instance| instance.get_mut().pose_offset = None);
        (0..self.instances.len()).for_each(|at| self.mark(at));
    }

    /// `changes` has room for exactly those that are dirty.
    fn take_changes(&mut self, first_slot: usize, changes: &mut [Change]) {
        let mut changes = changes.iter_mut();
        for (first, word) in (0..).step_by(64).zip(&mut self.dirty) {
            let mut word = std::mem::take(word.get_mut());
            while word != 0
                && let Some(change) = changes.next()
            {
                let at = first + word.trailing_zeros() as usize;
                *change = self.instances[at].get_mut().change((first_slot + at) as u32, &self.palette);
                word &= word - 1;
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Instances {
    pub cells: Cells,
    pub lamps: BTreeMap<u32, Light>,
    /// The slots that the GPU has room for. One past those is never placed.
    pub room: usize,
    blocks: Vec<Block>,
    has_new_poses: bool,
    /// A slot is an index into the GPU's buffer of instances, so it is a plain number and no slot map's key.
    free: Vec<u32>,
    /// Those that have left their cells' bounds, or lost their positions, and wait for `settle`.
    strays: Mutex<Vec<(u32, Option<Spot>)>>,
}

impl Instances {
    /// No slot has this number or a higher one.
    pub fn slot_limit(&self) -> usize {
        self.blocks.last().map_or(0, |last| (self.blocks.len() - 1) * BLOCK + last.instances.len())
    }

    #[inline]
    fn block(&self, slot: u32) -> (&Block, usize) {
        (&self.blocks[slot as usize / BLOCK], slot as usize % BLOCK)
    }

    #[inline]
    pub fn get(&self, slot: u32) -> MutexGuard<'_, Instance> {
        let (block, at) = self.block(slot);
        block.instances[at].lock()
    }

    pub fn add(&mut self, look: &Look, kind: KindId) -> u32 {
        let fit = Some(look.fit()).filter(|fit| (fit.offset, fit.rotation) != (Vec3::ZERO, Vec3::ZERO));
        let mut instance = Instance {
            kind,
            position: DVec3::ZERO,
            axes: Mat3A::IDENTITY,
            pose: None,
            size: look.size,
            fit: fit.map(|fit| Box::new((fit.offset, fit.turn()))),
            color: Vec4::ONE,
            finish: Vec4::ZERO,
            parameters: Vec4::ZERO,
            is_hidden: false,
            pose_offset: None,
            home: None,
        };
        instance.paint(look, None, None);
        let slot = self.free.pop().unwrap_or(self.slot_limit() as u32);
        self.blocks.resize_with(self.blocks.len().max(slot as usize / BLOCK + 1), Block::default);
        let block = &mut self.blocks[slot as usize / BLOCK];
        match block.instances.get_mut(slot as usize % BLOCK) {
            Some(old) => *old.get_mut() = instance,
            None => block.instances.push(Mutex::new(instance)),
        }
        // Only a model has poses.
        *block.poses_changed.get_mut() |= look.model.is_some();
        self.lamps.extend(look.light.map(|light| (slot, light)));
        slot
    }

    pub fn remove(&mut self, slot: u32) {
        self.leave_cell(slot);
        let mut instance = self.get(slot);
        (instance.kind, instance.pose) = (KindId::default(), None);
        drop(instance);
        self.lamps.remove(&slot);
        self.free.push(slot);
    }

    pub fn set_kind(&mut self, slot: u32, kind: KindId) {
        self.leave_cell(slot);
        self.get(slot).kind = kind;
        self.block(slot).0.poses_changed.store(true, Relaxed);
    }

    /// Returns whether it has had none until now.
    pub fn set_pose(&self, slot: u32, pose: Option<Arc<Joints>>) -> bool {
        let is_first = pose.is_some() & std::mem::replace(&mut self.get(slot).pose, pose).is_none();
        // Read first, so that threads do not take the flag's cache line from each other.
        let has_changed = &self.block(slot).0.poses_changed;
        if !has_changed.load(Relaxed) {
            has_changed.store(true, Relaxed);
        }
        is_first
    }

    /// Has every palette filled anew, for when models have changed.
    pub fn forget_poses(&mut self) {
        self.blocks.iter_mut().for_each(|block| *block.poses_changed.get_mut() = true);
    }

    /// For what is drawn from a list of its own, and so is in no cell.
    pub fn put(&mut self, slot: u32, position: DVec3) {
        self.get(slot).position = position;
        let (block, at) = self.block(slot);
        block.mark(at);
    }

    /// Puts an instance where its object is. Call [`settle`](Self::settle) after any number of these.
    #[inline]
    pub fn place<S>(&self, slot: u32, id: ObjectId, task: &Task<S>) {
        let Some(Position(position)) = task.blended(id).filter(|_| (slot as usize) < self.room) else {
            return self.strays.lock().push((slot, None));
        };
        let turn = task.blended::<Orientation>(id).map_or(Quat::IDENTITY, |orientation| orientation.0.normalize());
        let scale = task.blended::<Scale>(id).unwrap_or_default().0;
        let (block, at) = self.block(slot);
        let mut instance = block.instances[at].lock();
        if instance.is_hidden {
            return self.strays.lock().push((slot, None));
        }
        let whole = scale * instance.size;
        let (position, axes, size) = match instance.fit.as_deref() {
            None => (position, Mat3A::from_quat(turn) * Mat3A::from_diagonal(whole), whole.length()),
            Some(&(offset, own_turn)) => {
                let own = Mat3A::from_quat(own_turn) * Mat3A::from_diagonal(instance.size);
                let axes = Mat3A::from_quat(turn) * Mat3A::from_diagonal(scale) * own;
                let size = scale.abs().max_element() * instance.size.length();
                (position + (turn * (scale * offset)).as_dvec3(), axes, size)
            }
        };
        (instance.position, instance.axes) = (position, axes);
        let spot = Spot { position, size, is_mirrored: whole.element_product() < 0.0 };
        if !instance.home.is_some_and(|home| self.cells.try_move(home, &spot)) {
            self.strays.lock().push((slot, Some(spot)));
        }
        block.mark(at);
    }

    /// Does what placing could not do in parallel: it changes cells.
    pub fn settle(&mut self) {
        let mut strays = std::mem::take(self.strays.get_mut());
        // The order within a cell is that of drawing, so it must not depend on the threads.
        strays.sort_unstable_by_key(|(slot, _)| *slot);
        for (slot, spot) in strays.drain(..) {
            let (kind, home) = {
                let instance = self.get(slot);
                (instance.kind, instance.home)
            };
            match (home, spot) {
                (Some(home), Some(spot)) if self.cells.suits(home, &spot) => self.cells.stretch(home, &spot),
                _ => {
                    self.leave_cell(slot);
                    let home = spot.map(|spot| self.cells.join(slot, kind, &spot));
                    self.get(slot).home = home;
                }
            }
        }
        *self.strays.get_mut() = strays;
    }

    fn leave_cell(&mut self, slot: u32) {
        let home = self.get(slot).home.take();
        if let Some(moved) = home.and_then(|home| self.cells.leave(home)) {
            self.get(moved).home = home;
        }
    }

    /// Fills the palettes of the blocks whose poses have changed, which tells the models how far they reach.
    pub fn take_in_poses(&mut self, library: &Library, tasks: &TaskManager) {
        if self.blocks.iter_mut().any(|block| *block.poses_changed.get_mut()) {
            self.has_new_poses = true;
            tasks.for_each(&mut self.blocks, |_, block| {
                if std::mem::take(block.poses_changed.get_mut()) {
                    block.fill_palette(library);
                }
            });
        }
    }

    /// Sends those palettes. Returns whether the buffer has grown.
    pub fn send_poses(&mut self, buffer: &mut wgpu::Buffer, maker: &Maker, tasks: &TaskManager) -> bool {
        if !std::mem::take(&mut self.has_new_poses) {
            return false;
        }
        let (mut end, most) = (0, maker.most_bytes(buffer.usage()));
        for block in &mut self.blocks {
            if block.palette.end_from(end) * size_of::<Vec4>() > most {
                block.drop_poses();
                maker.faults.note(format!(
                    "this GPU holds {} MiB of poses, and some objects are drawn without theirs",
                    most >> 20
                ));
            }
            if block.palette.move_to(&mut end) {
                (0..block.instances.len()).for_each(|at| block.mark(at));
            }
        }
        let has_grown = maker.reserve(buffer, end as usize * size_of::<Vec4>());
        tasks.for_each(&mut self.blocks, |_, block| block.palette.send(buffer, has_grown, maker));
        has_grown
    }

    /// Replaces `changes` with those since the last call. Blocks that do not fit in `most` wait for the next.
    pub fn take_changes(&mut self, changes: &mut Vec<Change>, most: usize, tasks: &TaskManager) {
        let dirty_in = |block: &Block| block.dirty.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum();
        changes.resize(self.blocks.iter().map(dirty_in).sum::<usize>().min(most), Change::zeroed());
        let (mut room, mut taken, mut parts) = (&mut changes[..], 0, Vec::new());
        for (at, block) in self.blocks.iter_mut().enumerate().take(self.room.div_ceil(BLOCK)) {
            if let Some(part) = room.split_off_mut(..dirty_in(block)).filter(|part| !part.is_empty()) {
                taken += part.len();
                parts.push((at * BLOCK, block, part));
            }
        }
        tasks.for_each(&mut parts, |_, (first_slot, block, part)| block.take_changes(*first_slot, part));
        changes.truncate(taken);
    }

    /// The middle and the radius of a ball around all of them. This alone looks at every instance.
    pub fn bounds(&self, library: &Library, tasks: &TaskManager) -> (DVec3, f32) {
        let around = |instance: &Mutex<Instance>| {
            let instance = Some(instance.lock()).filter(|instance| instance.is_placed())?;
            let [low, high] = library.kinds[instance.kind].model.as_ref()?.bounds;
            let middle = instance.position + (instance.axes * low.midpoint(high)).as_dvec3();
            let half = (instance.axes.abs() * ((high - low) / 2.0)).as_dvec3();
            Some((middle - half, middle + half))
        };
        let merge = |a: (DVec3, DVec3), b: (DVec3, DVec3)| (a.0.min(b.0), a.1.max(b.1));
        let boxes = tasks.map(&self.blocks, |block| block.instances.iter().filter_map(around).reduce(merge));
        let (low, high) = boxes.into_iter().flatten().reduce(merge).unwrap_or((DVec3::NEG_ONE, DVec3::ONE));
        ((low + high) / 2.0, ((high - low).length() as f32 / 2.0).clamp(1e-3, 1e12))
    }
}
