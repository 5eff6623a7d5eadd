//! Text and panels, as rectangles over the picture.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use purlin::{Error, Result};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Widget, WidgetKind};

const ATLAS: u32 = 1024;
const LINE_SPACING: f32 = 1.35;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Quad {
    corner: Vec2,
    size: Vec2,
    /// Its corner in the atlas, or below zero for a solid one.
    source: Vec2,
    color: [f32; 4],
}

/// A font, and an atlas of the glyphs that have been drawn.
pub(crate) struct Glyphs {
    pub atlas: wgpu::Texture,
    font: fontdue::Font,
    placed: HashMap<(char, u32), (fontdue::Metrics, Vec2)>,
    /// Where the next glyph goes, and the bottom of that row.
    cursor: [u32; 3],
}

impl Glyphs {
    pub fn new(device: &wgpu::Device) -> Result<Self> {
        let font =
            fontdue::Font::from_bytes(epaint_default_fonts::HACK_REGULAR, Default::default()).map_err(Error::new)?;
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        Ok(Self {
            atlas: crate::canvas::texture(device, [ATLAS; 2], 1, wgpu::TextureFormat::R8Unorm, usage),
            font,
            placed: HashMap::new(),
            cursor: [0; 3],
        })
    }

    pub fn lay_out(&mut self, widget: &Widget, picture: Vec2, queue: &wgpu::Queue, quads: &mut Vec<Quad>) {
        let (corner, color) = (|size: Vec2| ((picture - size) * widget.anchor + widget.offset).round(), widget.color);
        match &widget.kind {
            WidgetKind::Panel(size) => {
                quads.push(Quad { corner: corner(*size), size: *size, source: Vec2::NEG_ONE, color })
            }
            WidgetKind::Text(text, size) => {
                let size = (size.round() as u32).clamp(1, 256);
                let cell =
                    Vec2::new(self.font.metrics('m', size as f32).advance_width, size as f32 * LINE_SPACING).round();
                let columns = text.lines().map(|line| line.chars().count()).max().unwrap_or(0);
                let start = corner(cell * Vec2::new(columns as f32, text.lines().count() as f32));
                for (row, line) in text.lines().enumerate() {
                    for (column, letter) in line.chars().enumerate().filter(|(_, letter)| !letter.is_whitespace()) {
                        let (metrics, source) = self.glyph(letter, size, queue);
                        let extent = Vec2::new(metrics.width as f32, metrics.height as f32);
                        let within = Vec2::new(metrics.xmin as f32, size as f32 - metrics.ymin as f32 - extent.y);
                        quads.push(Quad {
                            corner: start + cell * Vec2::new(column as f32, row as f32) + within,
                            size: extent,
                            source,
                            color,
                        });
                    }
                }
            }
            _ => {}
        }
    }

    /// A full atlas starts over, which may garble the text of one frame.
    fn glyph(&mut self, letter: char, size: u32, queue: &wgpu::Queue) -> (fontdue::Metrics, Vec2) {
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
        self.cursor = [x + width, y, bottom.max(y + height)];
        let place = wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z: 0 }, ..self.atlas.as_image_copy() };
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(width), rows_per_image: None };
        queue.write_texture(place, &pixels, layout, wgpu::Extent3d { width, height, depth_or_array_layers: 1 });
        *self.placed.entry((letter, size)).or_insert((metrics, Vec2::new(x as f32, y as f32)))
    }
}
