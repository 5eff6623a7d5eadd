//! Bulk data for the eye: meshes made in code, lines and sprites, and the buffers to post them in.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::{DVec3, Vec2, Vec3};
use purlin::prelude::*;

/// Hands out buffers that nobody reads any more, so that posting bulk data allocates nothing.
///
/// ```
/// # use purlin_interfaces::{Buffers, Vertex, Vertices, glam::Vec3};
/// let mut buffers = Buffers::<Vec<Vertex>>::default();
/// let vertices = Vertices(buffers.fill(|vertices| {
///     vertices.clear();
///     vertices.push(Vertex::at(Vec3::Y));
/// }));
/// ```
#[derive(Debug)]
pub struct Buffers<T>(VecDeque<Arc<T>>);

impl<T> Default for Buffers<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Default> Buffers<T> {
    /// Calls `fill` with a buffer, which may hold what it held last time, and returns that buffer.
    pub fn fill(&mut self, fill: impl FnOnce(&mut T)) -> Arc<T> {
        /// The oldest buffers are the likeliest to be free, so no more than these are tried.
        const TRIES: usize = 4;
        /// Beyond this, the oldest are left to whoever holds them, which history may do for minutes.
        const KEPT: usize = 16;
        let free = (0..self.0.len().min(TRIES)).find_map(|_| {
            self.0.pop_front_if(|oldest| Arc::get_mut(oldest).is_some()).or_else(|| {
                self.0.rotate_left(1);
                None
            })
        });
        let mut buffer = free.unwrap_or_default();
        fill(Arc::get_mut(&mut buffer).expect("nobody else holds it"));
        self.0.push_back(buffer.clone());
        self.0.drain(..self.0.len().saturating_sub(KEPT));
        buffer
    }
}

/// A corner of a mesh that is made in code.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vertex {
    /// In the object's space.
    pub position: Vec3,
    /// Zero for flat shading.
    pub normal: Vec3,
    /// From the top left corner of the object's texture.
    pub uv: Vec2,
    /// Linear RGB and alpha, which multiply the object's.
    pub color: [f32; 4],
}

impl Vertex {
    /// A white vertex with flat shading.
    pub fn at(position: Vec3) -> Self {
        Self { position, normal: Vec3::ZERO, uv: Vec2::ZERO, color: [1.0; 4] }
    }
}

/// With [`Triangles`], the mesh that an object is drawn as, in place of its shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vertices(pub Arc<Vec<Vertex>>);

impl Value for Vertices {
    const NAME: &str = "vertices";
    const VIEW: bool = true;
}

/// The corners of an object's triangles among its [`Vertices`], counter-clockwise from the front.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Triangles(pub Arc<Vec<[u32; 3]>>);

impl Value for Triangles {
    const NAME: &str = "triangles";
    const VIEW: bool = true;
}

/// One of some [`Lines`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// In the world.
    pub ends: [DVec3; 2],
    /// Linear RGB and alpha.
    pub color: [f32; 4],
}

/// Thin lines, for debugging. Any system can post them, on the scene or on any object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lines(pub Arc<Vec<Line>>);

impl Value for Lines {
    const NAME: &str = "lines";
    const VIEW: bool = true;
}

/// One of some [`Sprites`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sprite {
    /// In the world.
    pub position: DVec3,
    /// In metres.
    pub radius: f32,
    /// The light that it adds, and how much of what is behind it it hides. Fire hides nothing.
    pub color: [f32; 4],
}

/// Soft discs that face the eye. Any system can post them, on the scene or on any object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sprites(pub Arc<Vec<Sprite>>);

impl Value for Sprites {
    const NAME: &str = "sprites";
    const VIEW: bool = true;
}

/// Has an object's emitter give off some particles at once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Burst {
    /// How many.
    pub count: u32,
    /// Where, in the world. With none, at the object.
    pub position: Option<DVec3>,
}

impl Burst {
    /// This many, at `position` or else at the object.
    pub fn new(count: u32, position: Option<DVec3>) -> Self {
        Self { count, position }
    }
}

impl Event for Burst {
    const NAME: &str = "burst";
}

/// Gives off one of particles' `bursts`, with no object. Send it to [the scene](ObjectId::SCENE).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BurstAt {
    /// Its key under `[systems.particles.bursts]`.
    pub name: String,
    /// Where, in the world.
    pub position: DVec3,
    /// How many particles.
    pub count: u32,
}

impl BurstAt {
    /// So many particles of the burst `name`, at a place.
    pub fn new(name: impl Into<String>, position: DVec3, count: u32) -> Self {
        Self { name: name.into(), position, count }
    }
}

impl Event for BurstAt {
    const NAME: &str = "particles_burst_at";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_used_again_once_nobody_holds_it() {
        let mut buffers = Buffers::<Vec<u32>>::default();
        let mut posted: VecDeque<_> = (0..3).map(|_| buffers.fill(|_| ())).collect();
        for number in 0..100 {
            posted.push_back(buffers.fill(|buffer| *buffer = vec![number]));
            posted.pop_front();
        }
        assert_eq!((buffers.0.len(), posted.iter().map(|buffer| buffer[0]).collect()), (4, vec![97, 98, 99]));
    }
}
