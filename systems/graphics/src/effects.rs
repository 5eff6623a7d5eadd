//! Bloom and the full-screen pass. A scene that has neither has none of this, and is drawn straight into the picture.
//!
//! For bloom, what is brighter than white is halved in size level by level, and the levels are blended back up.

use wgpu::{LoadOp, TextureUsages};

use crate::canvas::{Target, plain_texture};
use crate::glyphs::picture_group;
use crate::pipelines::{LIGHT, Pipelines};
use crate::upload::Maker;

/// Halving ends at about this many rows, so the bloom reaches as far in a picture of any size.
const LEAST_ROWS: u32 = 16;

/// A texture that one pass writes and the next reads.
struct Level {
    view: wgpu::TextureView,
    group: wgpu::BindGroup,
}

pub(crate) struct Effects {
    size: [u32; 2],
    samples: u32,
    /// With MSAA, what is resolved to the first level.
    sampled: Option<wgpu::TextureView>,
    /// The light at its full size, and then the bloom.
    levels: Vec<Level>,
}

impl Effects {
    pub fn new(maker: &Maker, target: &Target) -> Self {
        let Target { size, samples, .. } = *target;
        let view = |size, sample_count, usage| {
            let wanted = plain_texture(size, LIGHT, TextureUsages::RENDER_ATTACHMENT | usage);
            maker
                .device
                .create_texture(&wgpu::TextureDescriptor { sample_count, ..wanted })
                .create_view(&Default::default())
        };
        let halved = |size: [u32; 2]| size.map(|side| side.div_ceil(2));
        let smaller =
            std::iter::successors(Some(halved(size)), |&size| Some(halved(size)).filter(|it| it[1] >= LEAST_ROWS));
        let level = |size| {
            let view = view(size, 1, TextureUsages::TEXTURE_BINDING);
            Level { group: picture_group(maker, &view), view }
        };
        let sampled = (samples > 1).then(|| view(size, samples, TextureUsages::empty()));
        Self { size, samples, sampled, levels: [size].into_iter().chain(smaller).map(level).collect() }
    }

    pub fn suits(&self, target: &Target) -> bool {
        (self.size, self.samples) == (target.size, target.samples)
    }

    /// What the world is drawn on in place of `target`.
    pub fn canvas(&self, target: &Target) -> Target {
        let light = self.levels[0].view.clone();
        let (color, resolved) = self.sampled.clone().map_or((light.clone(), None), |sampled| (sampled, Some(light)));
        Target { color, resolved, ..target.clone() }
    }

    /// Returns how many passes that took.
    pub fn bloom(&self, encoder: &mut wgpu::CommandEncoder, pipelines: &Pipelines, scene: &wgpu::BindGroup) -> usize {
        let [brightest, halve, double, _] = &pipelines.effects[..] else { return 0 };
        let down = (1..self.levels.len()).map(|to| (to - 1, to, if to == 1 { brightest } else { halve }));
        for (from, to, pipeline) in down.chain((2..self.levels.len()).rev().map(|from| (from, from - 1, double))) {
            let load = if to > from { LoadOp::Clear(wgpu::Color::BLACK) } else { LoadOp::Load };
            let color = wgpu::RenderPassColorAttachment {
                view: &self.levels[to].view,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load, store: wgpu::StoreOp::Store },
            };
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[Some(color)],
                ..Default::default()
            });
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, scene, &[]);
            pass.set_bind_group(1, &self.levels[from].group, &[]);
            pass.draw(0..3, 0..1);
        }
        2 * self.levels.len() - 3
    }

    /// Draws the picture, in a pass that has the scene's group.
    pub fn finish(&self, pass: &mut wgpu::RenderPass<'_>, pipeline: &wgpu::RenderPipeline) {
        pass.set_pipeline(pipeline);
        pass.set_bind_group(1, &self.levels[0].group, &[]);
        pass.set_bind_group(2, &self.levels[1].group, &[]);
        pass.draw(0..3, 0..1);
    }
}
