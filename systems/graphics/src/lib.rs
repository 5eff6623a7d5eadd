//! Drawing, on wgpu.
//!
//! The `graphics` system draws shapes and models, instanced, lit by a sun with shadows, and culled,
//! and then each [`Overlay`]. It draws relative to the camera, so a scene far from the origin looks
//! as it does at the origin. It runs alongside the clocks and interpolates between the last two.

mod batches;
mod canvas;
mod gpu;
mod library;
mod look;
mod overlay;
mod passes;
mod shapes;
mod sight;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{ModelImport, Orientation, Overlay, Position, Resources, Scale, Viewpoint};

use batches::{Batches, Instances};
use gpu::{Gpu, Renderer};
use library::Library;
pub use look::Look;
use passes::Passes;
use sight::Sight;

#[derive(Deserialize)]
#[serde(default)]
struct GraphicsSettings {
    /// The direction towards the sun.
    sun: Vec3,
    sky: Vec3,
    /// The radius within which things have shadows.
    shadow_range: f32,
    screenshot: Option<PathBuf>,
    /// With no window nobody sees the frames, so only one in this many is drawn, and the last.
    offscreen_every: std::num::NonZeroU64,
}

impl Default for GraphicsSettings {
    fn default() -> Self {
        let offscreen_every = std::num::NonZeroU64::MIN.saturating_add(29);
        Self {
            sun: Vec3::new(0.5, 0.75, 0.45),
            sky: Vec3::new(0.22, 0.45, 0.9),
            shadow_range: 50.0,
            screenshot: None,
            offscreen_every,
        }
    }
}

/// The `graphics` system.
pub struct Graphics {
    settings: GraphicsSettings,
    /// `None` while the scene is only being checked.
    device: Option<(Arc<Mutex<Renderer>>, Passes)>,
    library: Library,
    instances: Instances,
    batches: Batches,
    overlays: BTreeMap<ObjectId, Overlay>,
    frames_drawn: u64,
}

impl System for Graphics {
    const NAME: &str = "graphics";
    const TIMING: Timing = Timing::AlongsideClocks;
    const ESSENTIAL: bool = false;
    type Object = Look;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.interpolates::<Position>().interpolates::<Orientation>().interpolates::<Scale>();
        setup.reads::<Viewpoint>().observes_all::<Overlay>();
        let settings = setup.settings()?;
        let platform = setup.platform();
        let renderer = platform.module::<Gpu>()?.renderer.clone();
        // Without an importer, shapes still draw, and each model says what it lacks.
        let _ = platform.service::<ModelImport>();
        Ok(Self {
            settings,
            device: renderer.map(|renderer| {
                let passes = Passes::new(&renderer.lock());
                (renderer, passes)
            }),
            library: Library::new(platform.service::<dyn Resources>()?),
            instances: Instances::default(),
            batches: Batches::default(),
            overlays: BTreeMap::new(),
            frames_drawn: 0,
        })
    }

    fn first_values(look: &Look, _: &mut FirstValues) -> Result<()> {
        look.check()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.settings = settings.read()?;
        Ok(())
    }

    fn added(&mut self, id: ObjectId, look: &mut Look, task: &mut Task<Self>) -> Result<()> {
        look.instance = self.instances.add(look, self.library.kind_of(look));
        self.instances.place(look.instance, id, task);
        Ok(())
    }

    fn removed(&mut self, _: ObjectId, look: Look, _: &mut Task<Self>) -> Result<()> {
        self.instances.remove(look.instance);
        Ok(())
    }

    /// Uploads what the scene has loaded, so that the first frame need not.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.device.iter().for_each(|(renderer, _)| self.library.upload_arrivals(&mut renderer.lock(), task));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let moved = task.each::<()>().changed::<Position>().changed::<Orientation>().changed::<Scale>();
        moved.for_each(|look, (), item| self.instances.place(look.instance, item.id(), item));
        self.overlays.retain(|&id, _| task.get::<Overlay>(id).is_some());
        self.overlays.extend(task.changed::<Overlay>().map(|(id, overlay)| (id, overlay.clone())));

        let frame = task.frame()?;
        let Some((renderer, passes)) = &mut self.device else { return Ok(()) };
        let renderer = &mut *renderer.lock();
        let screenshot = self.settings.screenshot.as_ref().filter(|_| frame.is_last);
        let is_seen =
            renderer.canvas.has_window() || frame.is_last || frame.number % self.settings.offscreen_every == 0;
        let Some(target) =
            is_seen.then(|| renderer.canvas.target(frame.size, screenshot.is_some())).transpose()?.flatten()
        else {
            return Ok(());
        };

        self.library.upload_arrivals(renderer, task);
        let viewpoint = task.get::<Viewpoint>(ObjectId::SCENE).copied();
        let sight = Sight::new(viewpoint, self.instances.bounds(&self.library), target.size, &self.settings);
        self.batches.fill(&self.instances, &self.library, &sight);
        passes.draw(
            renderer,
            &target,
            &sight,
            &self.batches,
            &self.library,
            self.overlays.values().flat_map(|overlay| &overlay.0),
        );
        self.frames_drawn += 1;
        if let Some(path) = screenshot {
            renderer.canvas.screenshot = Some(path.clone());
        }
        renderer.check()
    }

    fn stats(&self, stats: &mut Stats) {
        let (triangles, draw_calls) = self.batches.main_pass(&self.library);
        stats.count("triangles", triangles);
        stats.count("draw_calls", draw_calls);
        stats.count("frames_drawn", self.frames_drawn);
    }
}
