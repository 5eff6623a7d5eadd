//! An atlas of the glyphs that have been drawn.

use std::collections::HashMap;

use ab_glyph_rasterizer::{Point, Rasterizer, point};
use parley::FontData;
use purlin_interfaces::Wrap;
use purlin_interfaces::glam::{UVec2, Vec2};
use skrifa::instance::{LocationRef, Size};
use skrifa::outline::pen::PathElement;
use skrifa::{FontRef, GlyphId, MetadataProvider};
use wgpu::BindingResource;

use crate::canvas::plain_texture;
use crate::layouts::bind;
use crate::painting::Rect;
use crate::upload::Maker;

const ATLAS: u32 = 2048;

pub(crate) fn picture_group(maker: &Maker, view: &wgpu::TextureView) -> wgpu::BindGroup {
    let sampler = maker.sampler([Wrap::Clamp; 2], false);
    bind(
        &maker.device,
        &maker.layouts.picture,
        [BindingResource::TextureView(view), BindingResource::Sampler(&sampler)],
    )
}

/// A glyph's box about its origin, and how much of each pixel in that it covers. `None` for one with no outline.
fn rasterize(font: &FontData, glyph: u32, size: u32) -> Option<(Rect, Vec<u8>)> {
    let outline =
        FontRef::from_index(font.data.as_ref(), font.index).ok()?.outline_glyphs().get(GlyphId::new(glyph))?;
    let mut path = Vec::<PathElement>::new();
    outline.draw((Size::new(size as f32), LocationRef::default()), &mut path).ok()?;
    // Each piece of the outline, by its points after the first, with Y down.
    let points = |element: &PathElement| match *element {
        PathElement::MoveTo { x, y } | PathElement::LineTo { x, y } => vec![[x, y]],
        PathElement::QuadTo { cx0, cy0, x, y } => vec![[cx0, cy0], [x, y]],
        PathElement::CurveTo { cx0, cy0, cx1, cy1, x, y } => vec![[cx0, cy0], [cx1, cy1], [x, y]],
        PathElement::Close => vec![],
    };
    let points = |element| points(element).into_iter().map(|[x, y]| Vec2::new(x, -y));
    let (low, high) = path.iter().flat_map(points).map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let bounds = Rect { low: low.floor(), high: high.ceil() };
    let extent = Some(bounds.size().as_uvec2()).filter(|it| it.min_element() > 0 && it.max_element() < ATLAS)?;

    let mut canvas = Rasterizer::new(extent.x as usize, extent.y as usize);
    let (mut start, mut pen) = (Point::default(), Point::default());
    for element in &path {
        let ends: Vec<Point> = points(element).map(|it| it - bounds.low).map(|it| point(it.x, it.y)).collect();
        match (element, &ends[..]) {
            (PathElement::MoveTo { .. }, &[to]) => start = to,
            (_, &[to]) => canvas.draw_line(pen, to),
            (_, &[control, to]) => canvas.draw_quad(pen, control, to),
            (_, &[first, second, to]) => canvas.draw_cubic(pen, first, second, to),
            _ => canvas.draw_line(pen, start),
        }
        pen = ends.last().copied().unwrap_or(start);
    }
    let mut pixels = vec![0; extent.element_product() as usize];
    canvas.for_each_pixel(|at, cover| pixels[at] = (cover * 255.0).round() as u8);
    Some((bounds, pixels))
}

pub(crate) struct Glyphs {
    pub group: wgpu::BindGroup,
    /// It is set when the atlas was full and has started over, which spoils the glyphs handed out before.
    pub has_started_over: bool,
    atlas: wgpu::Texture,
    queue: wgpu::Queue,
    /// By the font's file and its place in that, the glyph and the size.
    placed: HashMap<(u64, u32, u32, u32), Option<[Rect; 2]>>,
    /// Where the next glyph goes, and the bottom of that row.
    cursor: [u32; 3],
}

impl Glyphs {
    pub fn new(maker: &Maker) -> Self {
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let atlas = maker.device.create_texture(&plain_texture([ATLAS; 2], wgpu::TextureFormat::R8Unorm, usage));
        let group = picture_group(maker, &atlas.create_view(&Default::default()));
        Self {
            group,
            has_started_over: false,
            atlas,
            queue: maker.queue.clone(),
            placed: HashMap::new(),
            cursor: [0; 3],
        }
    }

    /// A glyph's box about its origin, and its part of the atlas.
    pub fn glyph(&mut self, font: &FontData, glyph: u32, size: u32) -> Option<[Rect; 2]> {
        let key = (font.data.id(), font.index, glyph, size);
        if let Some(&placed) = self.placed.get(&key) {
            return placed;
        }
        let placed = rasterize(font, glyph, size)
            .map(|(bounds, pixels)| [bounds, self.store(bounds.size().as_uvec2(), &pixels)]);
        *self.placed.entry(key).or_insert(placed)
    }

    fn store(&mut self, extent: UVec2, pixels: &[u8]) -> Rect {
        let [width, height] = extent.into();
        if self.cursor[0] + width > ATLAS {
            self.cursor = [0, self.cursor[2], self.cursor[2]];
        }
        if self.cursor[1] + height > ATLAS {
            (self.cursor, self.has_started_over) = ([0; 3], true);
            self.placed.clear();
        }
        let [x, y, bottom] = self.cursor;
        self.cursor = [x + width + 1, y, bottom.max(y + height + 1)];
        let place = wgpu::TexelCopyTextureInfo { origin: wgpu::Origin3d { x, y, z: 0 }, ..self.atlas.as_image_copy() };
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(width), rows_per_image: None };
        self.queue.write_texture(place, pixels, layout, wgpu::Extent3d { width, height, depth_or_array_layers: 1 });
        Rect::at(UVec2::new(x, y).as_vec2() / ATLAS as f32, extent.as_vec2() / ATLAS as f32)
    }
}
