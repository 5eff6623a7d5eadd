//! Where each object is drawn, and the culled lists of instances that make up a frame.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use purlin::{ObjectId, Task};
use purlin_interfaces::glam::{Affine3A, DVec3, Mat3A, Mat4, Quat, Vec3, Vec3A, Vec4};
use purlin_interfaces::{Orientation, Position, Scale};

use crate::library::Library;
use crate::look::Look;
use crate::sight::Sight;

struct Instance {
    kind: usize,
    size: Vec3,
    color: Vec3,
    casts_shadow: bool,
    /// An object is not drawn while it has none.
    position: Option<DVec3>,
    axes: Mat3A,
}

impl Instance {
    /// The middle and the half extent of the box around it.
    fn bounds(&self, library: &Library) -> Option<(DVec3, Vec3)> {
        let (middle, half) = library.kinds[self.kind].bounds;
        Some((self.position? + (self.axes * middle).as_dvec3(), self.axes.abs() * half))
    }
}

#[derive(Default)]
pub(crate) struct Instances {
    all: Vec<Instance>,
    free: Vec<usize>,
}

impl Instances {
    pub fn add(&mut self, look: &Look, kind: usize) -> usize {
        let instance = Instance {
            kind,
            size: look.size,
            color: look.color,
            casts_shadow: look.shadow,
            position: None,
            axes: Mat3A::ZERO,
        };
        let index = self.free.pop().unwrap_or(self.all.len());
        if index == self.all.len() {
            self.all.push(instance)
        } else {
            self.all[index] = instance
        }
        index
    }

    pub fn remove(&mut self, index: usize) {
        self.all[index].position = None;
        self.free.push(index);
    }

    pub fn place<S>(&mut self, index: usize, id: ObjectId, task: &Task<S>) {
        let instance = &mut self.all[index];
        let turn = task.blended::<Orientation>(id).map_or(Quat::IDENTITY, |orientation| orientation.0.normalize());
        instance.position = task.blended::<Position>(id).map(|position| position.0);
        instance.axes = Mat3A::from_quat(turn)
            * Mat3A::from_diagonal(task.blended::<Scale>(id).unwrap_or_default().0 * instance.size);
    }

    /// The middle and the radius of a ball around all of them.
    pub fn bounds(&self, library: &Library) -> (DVec3, f32) {
        let boxes = self
            .all
            .iter()
            .filter_map(|instance| instance.bounds(library))
            .map(|(middle, half)| (middle - half.as_dvec3(), middle + half.as_dvec3()));
        let (low, high) = boxes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((DVec3::NEG_ONE, DVec3::ONE));
        ((low + high) / 2.0, ((high - low).length() as f32 / 2.0).clamp(1e-3, 1e12))
    }
}

/// The rows of a transform that is relative to the eye, and a colour.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Drawn([Vec4; 4]);

/// One draw call.
pub(crate) struct Batch {
    pub piece: usize,
    /// A mirrored instance has its triangles wound the other way, so neither side is culled.
    pub both_sides: bool,
    pub instances: Range<u32>,
}

#[derive(Default)]
pub(crate) struct Batches {
    pub drawn: Vec<Drawn>,
    pub main: Vec<Batch>,
    pub shadow: Vec<Batch>,
    /// For each piece: plain, mirrored, and for the shadow map.
    lists: Vec<[Vec<Drawn>; 3]>,
}

impl Batches {
    pub fn fill(&mut self, instances: &Instances, library: &Library, sight: &Sight) {
        self.lists.resize_with(library.pieces.len(), Default::default);
        for instance in &instances.all {
            let (Some(position), Some((middle, half))) = (instance.position, instance.bounds(library)) else {
                continue;
            };
            let (centre, radius) = ((middle - sight.eye).as_vec3(), half.length());
            let (seen, casts) =
                (sight.sees(centre, radius), instance.casts_shadow && sight.is_in_shadow_map(centre, radius));
            let placed =
                Affine3A { matrix3: instance.axes, translation: Vec3A::from((position - sight.eye).as_vec3()) };
            for piece in library.kinds[instance.kind].pieces.clone().filter(|_| seen || casts) {
                let transform = placed * library.pieces[piece].transform;
                let rows = Mat4::from(transform).transpose();
                let (drawn, lists) = (
                    Drawn([rows.x_axis, rows.y_axis, rows.z_axis, instance.color.extend(1.0)]),
                    &mut self.lists[piece],
                );
                lists[usize::from(transform.matrix3.determinant() < 0.0)].extend(seen.then_some(drawn));
                lists[2].extend(casts.then_some(drawn));
            }
        }
        self.drawn.clear();
        self.main.clear();
        self.shadow.clear();
        for (piece, lists) in self.lists.iter_mut().enumerate() {
            for (which, list) in lists.iter_mut().enumerate().filter(|(_, list)| !list.is_empty()) {
                let first = self.drawn.len() as u32;
                self.drawn.append(list);
                let batch = Batch {
                    piece,
                    both_sides: which == 1 || library.pieces[piece].double_sided,
                    instances: first..self.drawn.len() as u32,
                };
                if which == 2 { self.shadow.push(batch) } else { self.main.push(batch) }
            }
        }
    }

    /// The triangles and the draw calls of the main pass.
    pub fn main_pass(&self, library: &Library) -> (u64, u64) {
        let triangles = self
            .main
            .iter()
            .map(|batch| u64::from(library.pieces[batch.piece].buffers.count / 3) * batch.instances.len() as u64);
        (triangles.sum(), self.main.len() as u64)
    }
}
