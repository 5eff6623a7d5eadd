//! Widgets, as rectangles over the picture.

use std::collections::HashMap;

use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Chosen, Claim, Need, Overlay, Resources, Tier, WidgetKind};

use crate::glyphs::{Glyphs, Quad, picture_group};
use crate::posted::Collected;
use crate::upload::Maker;

const IDLE_BUTTON: [f32; 4] = [0.03, 0.035, 0.05, 0.9];

struct Picture {
    claim: Box<dyn Claim>,
    bound: Option<(wgpu::TextureView, wgpu::BindGroup)>,
}

#[derive(Default)]
pub(crate) struct Widgets {
    overlays: Collected<Overlay>,
    pictures: HashMap<AssetPath, Picture>,
    pub quads: Vec<Quad>,
    /// The quads that show an image and not the atlas.
    pub images: Vec<(u32, wgpu::BindGroup)>,
}

impl Widgets {
    /// Holds the images that the overlays name, and no others.
    pub fn follow<S>(&mut self, resources: &dyn Resources, task: &Task<S>) {
        self.overlays.follow(task);
        let widgets = self.overlays.0.values().flat_map(|overlay| &overlay.0);
        let named =
            widgets.filter_map(|widget| if let WidgetKind::Image(path, _) = &widget.kind { Some(path) } else { None });
        self.pictures.retain(|path, _| named.clone().any(|named| named == path));
        for path in named {
            self.pictures
                .entry(path.clone())
                .or_insert_with(|| Picture { claim: resources.request(path, Need::urgent(Tier::Gpu)), bound: None });
        }
    }

    pub fn lay_out<S>(&mut self, picture: Vec2, glyphs: &mut Glyphs, maker: &Maker, task: &Task<S>) {
        let (quads, chosen) = (&mut self.quads, task.get::<Chosen>(ObjectId::SCENE));
        quads.clear();
        self.images.clear();
        for (&id, overlay) in &self.overlays.0 {
            for (at, widget) in overlay.0.iter().enumerate() {
                let corner = |size| widget.corner(size, picture);
                let quad = |size, color, kind| Quad {
                    rectangle: [corner(size), size],
                    source: [Vec2::ZERO, Vec2::ONE],
                    color,
                    kind,
                };
                match &widget.kind {
                    WidgetKind::Panel(size) => quads.push(quad(*size, widget.color, 0.0)),
                    WidgetKind::Text(text, size) => glyphs.write(text, *size, widget.color, corner, quads),
                    WidgetKind::Button(label, size) => {
                        quads.push(quad(
                            *size,
                            if chosen == Some(&Chosen(id, at)) { widget.color } else { IDLE_BUTTON },
                            0.0,
                        ));
                        glyphs.write(
                            label,
                            size.y / 2.0,
                            [1.0; 4],
                            |text| (corner(*size) + (size - text) / 2.0).round(),
                            quads,
                        );
                    }
                    WidgetKind::Image(path, size) => {
                        match self.pictures.get_mut(path).map(|picture| picture.group(path, maker)) {
                            Some(Ok(Some(group))) => {
                                self.images.push((quads.len() as u32, group));
                                quads.push(quad(*size, widget.color, 2.0));
                            }
                            Some(Err(error)) => {
                                task.warn(format!("a placeholder is drawn: {error}"));
                                quads.push(quad(*size, [1.0, 0.0, 1.0, 1.0], 0.0));
                            }
                            _ => {}
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Picture {
    fn group(&mut self, path: &AssetPath, maker: &Maker) -> Result<Option<wgpu::BindGroup>> {
        let Some(asset) = self.claim.get(Tier::Gpu)? else { return Ok(None) };
        let view: &wgpu::TextureView = asset.downcast_ref().ok_or_else(|| Error::new(format!("{path} is no image")))?;
        self.bound.take_if(|(known, _)| known != view);
        Ok(Some(self.bound.get_or_insert_with(|| (view.clone(), picture_group(maker, view))).1.clone()))
    }
}
