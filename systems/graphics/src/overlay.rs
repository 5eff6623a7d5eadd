//! Overlays and the `ui` system's painting, as rectangles over the picture.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::{Vec2, Vec4};
use purlin_interfaces::{Chosen, Claim, Need, Overlay, Resources, Tier, Ui, WidgetKind};

use crate::fonts::{Face, Typesetter};
use crate::glyphs::{Glyphs, picture_group};
use crate::painting::{Ink, Mark, Painting, Rect};
use crate::posted::Collected;
use crate::upload::Maker;

const IDLE_BUTTON: [f32; 4] = [0.03, 0.035, 0.05, 0.9];
const PLACEHOLDER: [f32; 4] = [1.0, 0.0, 1.0, 1.0];

/// As the flat shader's `place_quad` takes it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Quad {
    rectangle: [Vec2; 2],
    source: [Vec2; 2],
    color: [f32; 4],
    shape: Vec4,
}

const _: () = assert!(size_of::<Quad>() == 64);

impl Quad {
    const GLYPH: Vec4 = Vec4::new(0.0, 0.0, 0.0, 1.0);
    const IMAGE: Vec4 = Vec4::new(0.0, 0.0, 0.0, 2.0);

    /// `source` is laid over `rect`, and both are cut to the mark's clip.
    fn new(rect: Rect, source: Rect, shape: Vec4, mark: &Mark) -> Option<Self> {
        let shown = Some(rect.within(mark.clip)).filter(|shown| !shown.is_empty())?;
        let scale = source.size() / rect.size();
        let source = [source.low + (shown.low - rect.low) * scale, shown.size() * scale];
        Some(Self { rectangle: [shown.low, shown.size()], source, color: mark.color, shape })
    }

    fn fill(mark: &Mark, radius: f32) -> Option<Self> {
        let half = mark.rect.size() / 2.0;
        Self::new(
            mark.rect,
            Rect { low: -half, high: half },
            half.extend(radius.min(half.min_element())).extend(0.0),
            mark,
        )
    }
}

struct Picture {
    claim: Box<dyn Claim>,
    bound: Option<(wgpu::TextureView, wgpu::BindGroup)>,
}

pub(crate) struct Widgets {
    typesetter: Arc<Mutex<Typesetter>>,
    overlays: Collected<Overlay>,
    pictures: HashMap<AssetPath, Picture>,
    marks: Vec<Mark>,
    pub quads: Vec<Quad>,
    /// The quads that show an image and not the atlas.
    pub images: Vec<(u32, wgpu::BindGroup)>,
}

impl Widgets {
    pub fn new(typesetter: Arc<Mutex<Typesetter>>) -> Self {
        let (overlays, pictures) = (Collected::default(), HashMap::new());
        Self { typesetter, overlays, pictures, marks: Vec::new(), quads: Vec::new(), images: Vec::new() }
    }

    /// Holds the images that are named, and no others.
    pub fn follow<S>(&mut self, resources: &dyn Resources, task: &Task<S>) {
        self.overlays.follow(task);
        let painting = task.get::<Painting>(ObjectId::SCENE);
        if painting.is_none() && task.changed::<Ui>().next().is_some() {
            task.warn("a `Ui` is not shown, since the scene has no `ui` system; add `[systems.ui]`");
        }
        let widgets = self.overlays.0.values().flat_map(|overlay| &overlay.0);
        let named =
            widgets.filter_map(|widget| if let WidgetKind::Image(path, _) = &widget.kind { Some(path) } else { None });
        let marks = painting.into_iter().flat_map(|painting| painting.marks.iter());
        let named =
            named.chain(marks.filter_map(|mark| if let Ink::Image(path) = &mark.ink { Some(path) } else { None }));
        self.pictures.retain(|path, _| named.clone().any(|named| named == path));
        for path in named {
            self.pictures
                .entry(path.clone())
                .or_insert_with(|| Picture { claim: resources.request(path, Need::urgent(Tier::Gpu)), bound: None });
        }
    }

    pub fn lay_out<S>(&mut self, picture: Vec2, glyphs: &mut Glyphs, maker: &Maker, task: &Task<S>) {
        let painting = task.get::<Painting>(ObjectId::SCENE).cloned().unwrap_or_default();
        self.mark_overlays(picture, &painting, task);
        let marks = std::mem::take(&mut self.marks);
        for _ in 0..2 {
            self.quads.clear();
            self.images.clear();
            marks.iter().chain(&*painting.marks).for_each(|mark| self.add_quads(mark, glyphs, maker, task));
            if !std::mem::take(&mut glyphs.has_started_over) {
                break;
            }
        }
        self.marks = marks;
    }

    fn mark_overlays<S>(&mut self, picture: Vec2, painting: &Painting, task: &Task<S>) {
        let (mut typesetter, chosen) = (self.typesetter.lock(), task.get::<Chosen>(ObjectId::SCENE));
        let mut set = |text: &str, size: f32| {
            let face = Face::new(&painting.families, size.min(256.0), true);
            let block = typesetter.set(text.strip_suffix('\n').unwrap_or(text), &face, None, task);
            (Vec2::new(block.layout.full_width().round(), block.size.y), Ink::Text(block))
        };
        self.marks.clear();
        for (&id, overlay) in &self.overlays.0 {
            for (at, widget) in overlay.0.iter().enumerate() {
                // A size below 0 reaches the other way.
                let rect = |size: Vec2| Rect::at(widget.corner(size, picture) + size.min(Vec2::ZERO), size.abs());
                let mut add = |ink, rect, color| self.marks.push(Mark { ink, rect, color, clip: Rect::EVERYWHERE });
                match &widget.kind {
                    WidgetKind::Panel(size) => add(Ink::Fill(0.0), rect(*size), widget.color),
                    WidgetKind::Image(path, size) => add(Ink::Image(path.clone()), rect(*size), widget.color),
                    WidgetKind::Text(text, size) => {
                        let (size, ink) = set(text, *size);
                        add(ink, rect(size), widget.color);
                    }
                    WidgetKind::Button(label, size) => {
                        add(
                            Ink::Fill(0.0),
                            rect(*size),
                            if chosen == Some(&Chosen(id, at)) { widget.color } else { IDLE_BUTTON },
                        );
                        let (text, ink) = set(label, size.y / 2.0);
                        add(ink, Rect::at((rect(*size).middle() - text / 2.0).round(), text), [1.0; 4]);
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_quads<S>(&mut self, mark: &Mark, glyphs: &mut Glyphs, maker: &Maker, task: &Task<S>) {
        match &mark.ink {
            Ink::Fill(radius) => self.quads.extend(Quad::fill(mark, *radius)),
            Ink::Text(block) => {
                for (run, &(glyph, origin)) in
                    block.runs.iter().flat_map(|run| run.glyphs.iter().map(move |it| (run, it)))
                {
                    let Some([rect, source]) = glyphs.glyph(&run.font, glyph, block.font_size) else { continue };
                    self.quads.extend(Quad::new(rect.moved(mark.rect.low + origin), source, Quad::GLYPH, mark));
                }
            }
            Ink::Image(path) => match self.pictures.get_mut(path).map(|picture| picture.group(path, maker)) {
                Some(Ok(Some(group))) => {
                    let quad = Quad::new(mark.rect, Rect::at(Vec2::ZERO, Vec2::ONE), Quad::IMAGE, mark);
                    self.images.extend(quad.map(|_| (self.quads.len() as u32, group)));
                    self.quads.extend(quad);
                }
                Some(Err(error)) => {
                    task.warn(format!("a placeholder is drawn: {error}"));
                    self.quads.extend(Quad::fill(&Mark { color: PLACEHOLDER, ..mark.clone() }, 0.0));
                }
                _ => {}
            },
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
