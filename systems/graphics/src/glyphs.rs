//! Text, as rectangles from an atlas.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use purlin::{Error, Result};
use purlin_interfaces::Wrap;
use purlin_interfaces::glam::Vec2;
use wgpu::BindingResource;

use crate::canvas::plain_texture;
use crate::layouts::bind;
use crate::upload::Maker;

const ATLAS: u32 = 1024;
const LINE_SPACING: f32 = 1.35;

/// As the flat shader's `place_quad` takes it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Quad {
    pub rectangle: [Vec2; 2],
    pub source: [Vec2; 2],
    pub color: [f32; 4],
    pub kind: f32,
}

const _: () = assert!(size_of::<Quad>() == 52);

pub(crate) fn picture_group(maker: &Maker, view: &wgpu::TextureView) -> wgpu::BindGroup {
    let sampler = maker.sampler([Wrap::Clamp; 2], false);
    bind(
        &maker.device,
        &maker.layouts.picture,
        [BindingResource::TextureView(view), BindingResource::Sampler(&sampler)],
    )
}

/// A font, and an atlas of the glyphs that have been drawn.
pub(crate) struct Glyphs {
    pub group: wgpu::BindGroup,
    atlas: wgpu::Texture,
    queue: wgpu::Queue,
    font: fontdue::Font,
    placed: HashMap<(char, u32), (fontdue::Metrics, Vec2)>,
    /// Where the next glyph goes, and the bottom of that row.
    cursor: [u32; 3],
}

impl Glyphs {
    pub fn new(maker: &Maker) -> Result<Self> {
        let font =
            fontdue::Font::from_bytes(epaint_default_fonts::HACK_REGULAR, Default::default()).map_err(Error::new)?;
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let atlas = maker.device.create_texture(&plain_texture([ATLAS; 2], wgpu::TextureFormat::R8Unorm, usage));
        let group = picture_group(maker, &atlas.create_view(&Default::default()));
        Ok(Self { group, atlas, queue: maker.queue.clone(), font, placed: HashMap::new(), cursor: [0; 3] })
    }

    /// `corner` says where a block of text of a given size starts.
    pub fn write(
        &mut self,
        text: &str,
        size: f32,
        color: [f32; 4],
        corner: impl Fn(Vec2) -> Vec2,
        quads: &mut Vec<Quad>,
    ) {
        let size = (size.round() as u32).clamp(1, 256);
        let cell = Vec2::new(self.font.metrics('m', size as f32).advance_width, size as f32 * LINE_SPACING).round();
        let columns = text.lines().map(|line| line.chars().count()).max().unwrap_or(0);
        let start = corner(cell * Vec2::new(columns as f32, text.lines().count() as f32));
        for (row, line) in text.lines().enumerate() {
            for (column, letter) in line.chars().enumerate().filter(|(_, letter)| !letter.is_whitespace()) {
                let (metrics, source) = self.glyph(letter, size);
                let extent = Vec2::new(metrics.width as f32, metrics.height as f32);
                let within = Vec2::new(metrics.xmin as f32, size as f32 - metrics.ymin as f32 - extent.y);
                let rectangle = [start + cell * Vec2::new(column as f32, row as f32) + within, extent];
                quads.push(Quad {
                    rectangle,
                    source: [source, extent].map(|pixels| pixels / ATLAS as f32),
                    color,
                    kind: 1.0,
                });
            }
        }
    }

    /// A full atlas starts over, which may garble the text of one frame.
    fn glyph(&mut self, letter: char, size: u32) -> (fontdue::Metrics, Vec2) {
        if let Some(&placed) = self.placed.get(&(letter, size)) {
            return placed;
        }
        let (metrics, pixels) = self.font.rasterize(letter, size as f32);
        let (width, height) = (metrics.width as u32, metrics.height as u32);
        if self.cursor[0] + width > ATLAS {
            self.cursor = [0, self.cursor[2], self.cursor[2]];
        }
        if self.cursor[1] + height > ATLAS {
            self.cursor = [0; 3];
            self.placed.clear();
        }
        let [x, y, bottom] = self.cursor;
        self.cursor = [x + width + 1, y, bottom.max(y + height + 1)];
        let place = wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z: 0 }, ..self.atlas.as_image_copy() };
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(width), rows_per_image: None };
        self.queue.write_texture(place, &pixels, layout, wgpu::Extent3d { width, height, depth_or_array_layers: 1 });
        *self.placed.entry((letter, size)).or_insert((metrics, Vec2::new(x as f32, y as f32)))
    }
}
