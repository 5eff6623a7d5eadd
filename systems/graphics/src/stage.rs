//! All that one scene draws: keeping up with it in every frame, and drawing it in some.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::{UVec2, Vec2};
use purlin_interfaces::{Resources, Scenery, ShaderParameters, Viewport};

use crate::batches::{Backdrop, Batches};
use crate::canvas::Target;
use crate::cast::Hidden;
use crate::effects::Effects;
use crate::fonts::Typesetter;
use crate::gpu::Renderer;
use crate::instances::Instances;
use crate::lamps::{self, Candidate};
use crate::library::{KindId, Library};
use crate::overlay::Widgets;
use crate::passes::{Drawing, Overlaid, Passes};
use crate::pipelines::Variant;
use crate::posted::Posted;
use crate::settings::GraphicsSettings;
use crate::shader::Custom;
use crate::sight::{Outlook, Sight};
use crate::{Graphics, Look};

pub(crate) struct Stage {
    pub library: Library,
    /// The triangles and the draw calls of the last picture.
    pub main_pass: (u64, u64),
    pub instances: Instances,
    pub posted: Posted,
    pub hidden: Hidden,
    /// The shader of the full-screen pass.
    pub post: Option<Custom>,
    effects: Option<Effects>,
    batches: Batches,
    widgets: Widgets,
    lamps: Vec<Candidate>,
    /// The instances that stand at the origins of the scenery.
    origins: Vec<u32>,
}

impl Stage {
    /// `room` is for how many instances the GPU has room.
    pub fn new(resources: Arc<dyn Resources>, typesetter: Arc<Mutex<Typesetter>>, room: usize) -> Self {
        let mut instances = Instances::default();
        instances.room = room;
        Self {
            library: Library::new(resources),
            main_pass: Default::default(),
            instances,
            batches: Default::default(),
            posted: Default::default(),
            hidden: Default::default(),
            post: None,
            effects: None,
            widgets: Widgets::new(typesetter),
            lamps: Default::default(),
            origins: Default::default(),
        }
    }

    pub fn follow(&mut self, task: &mut Task<Graphics>) {
        self.follow_objects(task);
        self.posted.lines.follow(task);
        self.posted.sprites.follow(task);
        self.widgets.follow(&*self.library.resources, task);
        self.library.sweep();
    }

    pub fn draw(
        &mut self,
        renderer: &mut Renderer,
        passes: &mut Passes,
        target: &Target,
        settings: &GraphicsSettings,
        task: &Task<Graphics>,
    ) -> Result<()> {
        let variant = Variant { samples: target.samples, ..settings.variant(target.is_blank) };
        let (frame, maker, pipelines) = (task.frame()?, renderer.maker.clone(), renderer.pipelines(variant));
        while let Some((id, is_new)) = self.posted.meshes.pop_first() {
            let Some(look) = task.object(id) else { continue };
            let kind = self.instances.get(look.slot).kind;
            self.posted.send_mesh(id, kind, is_new, &mut self.library, &maker, task);
        }
        if self.library.refresh(&maker, &pipelines, frame.is_last, task) {
            self.instances.forget_poses();
        }
        let scenery = task.service::<Scenery>();
        self.take_scenery(scenery);

        self.effects.take_if(|effects| !variant.has_effects || !effects.suits(target));
        if variant.has_effects {
            self.effects.get_or_insert_with(|| Effects::new(&maker, target));
            self.post.iter_mut().for_each(|post| post.refresh(&pipelines, frame.is_last, task));
        }
        let views = self.views(target.size, settings, task);
        let (fog, seconds) =
            (settings.fog.or(scenery.and_then(|scenery| scenery.reach)), (task.shown_time().secs() % 3600.0) as f32);
        let parameters = task.get::<ShaderParameters>(ObjectId::SCENE).copied().unwrap_or_default().0;
        let player = task.iter::<&Viewport>().map(|(_, viewport)| viewport.player).min().unwrap_or(0);
        let Self { instances, library, batches, posted, widgets, effects, .. } = self;
        instances.take_in_poses(library, task.tasks());
        widgets.lay_out(UVec2::from(target.size).as_vec2(), &mut renderer.glyphs, &maker, task);
        let overlaid = Overlaid { widgets, glyphs: &renderer.glyphs.group };
        let canvas = effects.as_ref().map_or_else(|| target.clone(), |effects| effects.canvas(target));

        self.main_pass = (0, 0);
        let last = views.len() - 1;
        for (at, (area, outlook)) in views.into_iter().enumerate() {
            let mut sight = Sight::new(&Outlook { fog, seconds, ..outlook }, area.1, passes.shadow_size, settings);
            sight.globals.set_picture(target.size, parameters, last + 1, player);
            lamps::choose(instances, library, &mut sight, settings.lamp_shadows, &mut self.lamps);
            batches.fill(instances, library, &sight, task.tasks());
            posted.gather_dots(&sight, task.tasks());
            posted.fit_dots(&maker);

            let mut encoder = maker.device.create_command_encoder(&Default::default());
            if at == 0 {
                passes.send(&maker, instances, &mut encoder, task.tasks());
            }
            let (is_first, overlay) = (at == 0, (at == last && effects.is_none()).then_some(overlaid));
            let drawing = Drawing {
                target: &canvas,
                area,
                is_first,
                pipelines: &pipelines,
                sight: &sight,
                batches,
                library,
                posted,
                overlay,
            };
            passes.draw(&maker, &drawing, encoder, task.tasks());
            let (triangles, calls) = batches.main_pass(library);
            self.main_pass = (self.main_pass.0 + triangles, self.main_pass.1 + calls);
            if let Some(effects) = effects.as_ref().filter(|_| at == last) {
                let post = self.post.as_ref().and_then(|post| post.pipelines(variant).first());
                passes.finish(
                    &maker,
                    (target, &pipelines),
                    (effects, settings.bloom > 0.0, post),
                    &sight.globals,
                    overlaid,
                );
            }
        }
        // The streamer may evict these from now on.
        batches.backdrops.clear();
        Ok(())
    }

    /// Each viewport's corner and size, and what it shows. There is at least one.
    pub fn views(
        &self,
        size: [u32; 2],
        settings: &GraphicsSettings,
        task: &Task<Graphics>,
    ) -> Vec<((Vec2, [u32; 2]), Outlook)> {
        let (near, shadows) = ((settings.shadow_range / 1000.0).clamp(1e-4, 0.05), [0.0, settings.shadow_range]);
        let view = |(viewport, viewpoint): (Viewport, _)| {
            (viewport.pixels(size), Outlook { viewpoint, near, shadows, fog: None, seconds: 0.0 })
        };
        let mut views: Vec<_> =
            Viewport::all(task).into_iter().map(view).filter(|((_, size), _)| !size.contains(&0)).collect();
        if views.is_empty() {
            views
                .push(((Vec2::ZERO, size), Outlook::framing(self.instances.bounds(&self.library, task.tasks()), size)));
        }
        views
    }

    fn take_scenery(&mut self, scenery: Option<&Scenery>) {
        let blocks = scenery.iter().flat_map(|scenery| scenery.sights.chunk_by(|a, b| a.origin == b.origin));
        for (at, sights) in blocks.enumerate() {
            if at == self.origins.len() {
                self.origins.push(self.instances.add(&Look::default(), KindId::default()));
            }
            let slot = self.origins[at];
            if slot as usize >= self.instances.room {
                continue;
            }
            self.instances.put(slot, sights[0].origin);
            self.batches.backdrops.extend(sights.iter().filter_map(|sight| {
                Some(Backdrop {
                    model: sight.model.clone().downcast().ok()?,
                    parts: sight.parts.clone(),
                    slot,
                    bounds: sight.bounds,
                })
            }));
        }
    }
}
