//! The poses of one block of instances, as the mesh shader reads them. The blocks' palettes lie one
//! after the other in one buffer.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_interfaces::Joints;
use purlin_interfaces::glam::Vec4;

use crate::model::{GpuModel, rows};
use crate::upload::Maker;

/// All lengths and places are in vectors.
#[derive(Default)]
pub(crate) struct Palette {
    vectors: Vec<Vec4>,
    /// Where each pose starts, by its address and its model's.
    offsets: HashMap<[usize; 2], u32>,
    /// Its stretch of the buffer. That has room to spare and never shrinks, so later ones seldom move.
    start: u32,
    room: u32,
    is_sent: bool,
}

impl Palette {
    pub fn start(&self) -> u32 {
        self.start
    }

    pub fn clear(&mut self) {
        self.vectors.clear();
        self.offsets.clear();
        self.is_sent = false;
    }

    /// Returns where the pose starts. One that many instances share is listed once.
    pub fn add(&mut self, pose: &Arc<Joints>, model: &GpuModel) -> u32 {
        *self.offsets.entry([Arc::as_ptr(pose).addr(), std::ptr::from_ref(model).addr()]).or_insert_with(|| {
            model.posed.take_in(pose);
            let offset = self.vectors.len() as u32;
            self.vectors.extend(pose.transforms.iter().flat_map(|&transform| rows(transform)));
            let padded = |four: &[f32]| Vec4::from([0, 1, 2, 3].map(|at| *four.get(at).unwrap_or(&0.0)));
            self.vectors.extend(pose.weights.chunks(4).map(padded));
            offset
        })
    }

    /// Where it would end if it started at `next`.
    pub fn end_from(&self, next: u32) -> usize {
        next as usize + self.vectors.len()
    }

    /// Takes its stretch of the buffer from `next` on. Returns whether that has moved any pose.
    pub fn move_to(&mut self, next: &mut u32) -> bool {
        let length = self.vectors.len() as u32;
        if length > self.room {
            self.room = length + length / 8;
        }
        let has_moved = std::mem::replace(&mut self.start, *next) != *next && length > 0;
        *next += self.room;
        self.is_sent &= !has_moved;
        has_moved
    }

    /// Writes it to the buffer, unless that has it already.
    pub fn send(&mut self, buffer: &wgpu::Buffer, is_buffer_new: bool, maker: &Maker) {
        if (!std::mem::replace(&mut self.is_sent, true) || is_buffer_new) && !self.vectors.is_empty() {
            let offset = u64::from(self.start) * size_of::<Vec4>() as u64;
            maker.queue.write_buffer(buffer, offset, bytemuck::cast_slice(&self.vectors));
        }
    }
}
