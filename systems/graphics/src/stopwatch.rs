//! Times a picture's passes on the GPU, for the profile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use purlin::profile;
use wgpu::BufferUsages;

use crate::sight::CASCADES;
use crate::upload::{Maker, new_buffer};

/// The picture's own pass is the first, and the cascades follow.
const PASSES: u32 = 1 + CASCADES as u32;

pub(crate) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    readable: wgpu::Buffer,
    /// While the last times are on their way back, pictures go untimed.
    is_busy: Arc<AtomicBool>,
}

impl Stopwatch {
    /// `None` if the adapter has no timestamps.
    pub fn new(device: &wgpu::Device) -> Option<Self> {
        let buffer = |usage| new_buffer(device, 2 * PASSES as usize * size_of::<u64>(), usage);
        device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| Self {
            queries: device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2 * PASSES,
            }),
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            readable: buffer(BufferUsages::MAP_READ),
            is_busy: Arc::default(),
        })
    }

    pub fn is_wanted(&self) -> bool {
        profile::is_on() && !self.is_busy.load(Ordering::Acquire)
    }

    pub fn writes(&self, pass: usize) -> wgpu::RenderPassTimestampWrites<'_> {
        let first = 2 * pass as u32;
        wgpu::RenderPassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }

    /// Has the times of the first `passes` sent to the profile once they are known. The GPU's clock is
    /// its own, so the earliest pass is taken to start now, as the picture is submitted.
    pub fn finish(&self, passes: usize, maker: &Maker, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..2 * passes as u32, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, None);
        self.is_busy.store(true, Ordering::Relaxed);
        let (buffer, is_busy, submitted) = (self.readable.clone(), self.is_busy.clone(), Instant::now());
        let period = f64::from(maker.queue.get_timestamp_period());
        let between = move |from: u64, to: u64| {
            Duration::from_nanos((f64::from(to.saturating_sub(from).min(u32::MAX.into()) as u32) * period) as u64)
        };
        encoder.map_buffer_on_submit(&self.readable, wgpu::MapMode::Read, .., move |mapped| {
            let read = |bytes: wgpu::BufferView| bytemuck::pod_collect_to_vec::<u8, [u64; 2]>(&bytes);
            let Some(times) = mapped.ok().and_then(|()| buffer.get_mapped_range(..).ok()).map(read) else { return };
            buffer.unmap();
            let earliest = times[1 % passes][0];
            for pass in (1..passes).chain([0]) {
                let (name, [start, end]) = (if pass == 0 { "picture" } else { "shadows" }, times[pass]);
                profile::gpu_zone(name, submitted + between(earliest, start), between(start, end));
            }
            is_busy.store(false, Ordering::Release);
        });
    }
}
