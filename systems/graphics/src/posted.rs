//! What other systems post to be drawn: meshes made in code, lines and sprites.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use purlin::TaskManager;
use purlin::prelude::*;
use purlin_interfaces::glam::{Vec3, Vec4};
use purlin_interfaces::{Lines, Mesh, Sprite, Sprites, Triangles, Vertices};

use crate::depth_sort::DepthSort;
use crate::library::{KindId, Library};
use crate::sight::Sight;
use crate::upload::{GpuMesh, GpuVertex, Maker};

/// The values that have changed. The first time it is all of them, since those of a save are no changes.
pub(crate) fn news<'a, T: Value, S>(
    has_listed: &mut bool,
    task: &Task<'a, S>,
) -> impl Iterator<Item = (ObjectId, &'a T)> + use<'a, T, S> {
    let of_scene = task.get::<T>(ObjectId::SCENE).map(|value| (ObjectId::SCENE, value));
    let all = (!std::mem::replace(has_listed, true)).then(|| task.iter::<&T>().chain(of_scene));
    all.into_iter().flatten().chain(task.changed::<T>())
}

/// The latest `T` of every object that has one, and of the scene; and whether they have been listed at all.
pub(crate) struct Collected<T>(pub BTreeMap<ObjectId, T>, bool);

impl<T> Default for Collected<T> {
    fn default() -> Self {
        Self(BTreeMap::new(), false)
    }
}

impl<T: Value> Collected<T> {
    pub fn follow<S>(&mut self, task: &Task<S>) {
        self.0.retain(|&id, _| task.get::<T>(id).is_some());
        self.0.extend(news::<T, S>(&mut self.1, task).map(|(id, value)| (id, value.clone())));
    }
}

/// An end of a line, or a sprite with its radius.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Dot(Vec4, Vec4);

const _: () = assert!(size_of::<Dot>() == 2 * 16);

#[derive(Default)]
pub(crate) struct Posted {
    pub lines: Collected<Lines>,
    pub sprites: Collected<Sprites>,
    /// The ends of the lines, and then the sprites from the back to the front.
    pub dots: Vec<Dot>,
    pub line_ends: u32,
    /// The meshes that have changed since they were last sent, each with whether its triangles have.
    pub meshes: BTreeMap<ObjectId, bool>,
    vertices: Vec<GpuVertex>,
    sort: DepthSort<Dot>,
}

impl Posted {
    pub fn gather_dots(&mut self, sight: &Sight, tasks: &TaskManager) {
        let lines = self.lines.0.values().flat_map(|lines| lines.0.iter());
        let ends =
            lines.flat_map(|line| line.ends.map(|end| Dot((end - sight.eye).as_vec3().extend(0.0), line.color.into())));
        // The old sprites stay to be written over, since a list that grows is filled twice.
        let count = self.lines.0.values().map(|lines| 2 * lines.0.len()).sum();
        self.dots.resize(self.dots.len().max(count), Dot::zeroed());
        self.dots.iter_mut().zip(ends).for_each(|(dot, end)| *dot = end);
        self.line_ends = count as u32;

        let lists: Vec<&[Sprite]> = self.sprites.0.values().map(|sprites| &sprites.0[..]).collect();
        let in_view = |list: usize, at: usize| {
            let Sprite { position, radius, color } = lists[list][at];
            let place = (position - sight.eye).as_vec3();
            let is_seen = (sight.depths(place) + radius).min_element() > 0.0;
            is_seen.then(|| (place.length_squared(), Dot(place.extend(radius), color.into())))
        };
        self.sort.sort(lists.iter().map(|list| list.len()), in_view, (&mut self.dots, count), tasks);
    }

    /// Leaves out what does not fit in a buffer: the farthest sprites, and then the last lines.
    pub fn fit_dots(&mut self, maker: &Maker) {
        let (most, ends) =
            (maker.most_bytes(wgpu::BufferUsages::VERTEX) / size_of::<Dot>() / 2 * 2, self.line_ends as usize);
        if let Some(excess) = self.dots.len().checked_sub(most).filter(|&excess| excess > 0) {
            self.dots.drain(ends.min(most)..ends.min(most) + excess);
            self.line_ends = ends.min(most) as u32;
            maker.faults.note(format!("this GPU holds {most} sprites and ends of lines, and the rest are not drawn"));
        }
    }

    /// A mesh that only deforms keeps its buffers, so that allocates nothing here.
    pub fn send_mesh<S>(
        &mut self,
        id: ObjectId,
        kind: KindId,
        is_new: bool,
        library: &mut Library,
        maker: &Maker,
        task: &Task<S>,
    ) {
        let (Some(Vertices(vertices)), Some(Triangles(triangles))) = (task.get(id), task.get(id)) else { return };
        if is_new || library.kinds[kind].posted.as_ref().is_none_or(|(mesh, _)| mesh.positions.len() != vertices.len())
        {
            let mut mesh = Mesh::default();
            mesh.positions.extend(vertices.iter().map(|vertex| vertex.position));
            let whole =
                triangles.iter().filter(|corners| corners.iter().all(|&corner| (corner as usize) < vertices.len()));
            mesh.indices.extend(whole.flatten());
            if mesh.indices.len() < 3 * triangles.len() {
                task.warn(format!("{} has triangles whose corners are not among its vertices", task.describe(id)));
            }
            let mesh = Arc::new(mesh);
            let buffers = maker
                .at_once(mesh.clone())
                .map_err(|error| task.warn(error.context(format!("{} is not drawn", task.describe(id)))));
            library.kinds[kind].posted = buffers.ok().map(|buffers| (mesh, buffers));
            library.mark_stale(kind);
        }
        let kind = &mut library.kinds[kind];
        self.vertices.clear();
        self.vertices.extend(vertices.iter().map(|&vertex| GpuVertex::from(vertex)));
        if let Some(buffers) = kind.posted.as_ref().and_then(|(_, buffers)| buffers.downcast_ref::<GpuMesh>()) {
            maker.refill(&mut buffers.vertices.clone(), bytemuck::cast_slice(&self.vertices));
        }
        if let Some(model) = kind.model.as_mut().and_then(Arc::get_mut) {
            let points = vertices.iter().map(|vertex| vertex.position).filter(|point| point.is_finite());
            model.bounds = points
                .fold(None, |all, at| Some(all.map_or([at; 2], |[low, high]: [Vec3; 2]| [low.min(at), high.max(at)])))
                .unwrap_or_default();
        }
    }
}
