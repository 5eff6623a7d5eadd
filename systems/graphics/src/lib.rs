//! Drawing, on wgpu.
//!
//! The `graphics` system draws shapes, models, meshes made in code and a streamed world's scenery:
//! instanced, culled, and lit by a sun with shadows, a sky and lamps. Over those come lines, sprites,
//! each [`Overlay`] and what the `ui` system has laid out. It draws relative to the camera, so a scene far from the origin looks as it
//! does at the origin. It runs alongside the clocks and interpolates between the last two.

mod batches;
mod canvas;
mod cast;
mod cells;
mod depth_sort;
mod effects;
mod faults;
mod fonts;
mod glyphs;
mod gpu;
mod instances;
mod lamps;
mod layouts;
mod library;
mod look;
mod memory;
mod model;
mod monitor;
mod overlay;
mod painting;
mod palette;
mod passes;
mod pick;
mod pipelines;
mod posted;
mod reach;
mod screen;
mod screenshot;
mod settings;
mod shader;
mod sight;
mod stage;
mod stopwatch;
mod triangle_sort;
mod ui;
mod upload;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::plumbing::{Covered, Fit};
use purlin_interfaces::{
    Chosen, Depicts, Lines, ModelImport, Orientation, Overlay, Pose, Position, Resources, Scale, Scenery,
    ShaderParameters, Shield, Sprites, Tint, Triangles, Ui, Vertices, Viewpoint, Viewport, Visible,
};

pub use fonts::Fonts;
use gpu::{Gpu, Renderer};
pub use look::Look;
use painting::Painting;
use passes::Passes;
use settings::GraphicsSettings;
pub use shader::Shaders;
use shader::{Custom, Purpose};
use stage::Stage;
pub use ui::UiSystem;

/// The `graphics` system.
pub struct Graphics {
    settings: GraphicsSettings,
    /// `None` while the scene is only being checked.
    device: Option<(Arc<Mutex<Renderer>>, Passes)>,
    stage: Stage,
    frames_drawn: u64,
}

impl System for Graphics {
    const NAME: &str = "graphics";
    const TIMING: Timing = Timing::AlongsideClocks;
    const ESSENTIAL: bool = false;
    type Object = Look;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.interpolates::<Position>().interpolates::<Orientation>().interpolates::<Scale>();
        setup.observes::<Pose>().observes::<Vertices>().observes::<Triangles>();
        setup.observes_all::<Overlay>().observes_all::<Lines>().observes_all::<Sprites>();
        setup.reads::<Viewpoint>().reads::<Chosen>().needs::<Scenery>().posts::<Depicts>().posts::<Shield>();
        setup
            .observes::<Tint>()
            .observes::<ShaderParameters>()
            .observes_all::<Visible>()
            .observes_all::<purlin::Children>();
        setup
            .reads::<Viewport>()
            .reads::<Painting>()
            .observes_all::<Ui>()
            .posts::<Covered>()
            .posts::<Fit>()
            .inits_in_check();
        let settings = setup.settings::<GraphicsSettings>()?.checked()?;
        if settings.monitor != monitor::Availability::Never {
            setup.receives::<purlin::RequestOutcome>();
            if setup.platform().window().is_some() {
                setup.shows_history();
            }
        }
        let platform = setup.platform();
        settings.screenshot.iter().for_each(|path| platform.writes("the screenshot", path));
        let renderer = platform.module::<Gpu>()?.renderer.clone();
        platform.module::<Shaders>()?;
        // Without an importer, shapes still draw, and each model says what it lacks.
        let _ = platform.service::<ModelImport>();
        let device = renderer.map(|renderer| {
            let passes = Passes::new(&renderer.lock().maker);
            (renderer, passes)
        });
        let room = device.as_ref().map_or(usize::MAX, |(renderer, _)| Passes::most_instances(&renderer.lock().maker));
        let stage =
            Stage::new(platform.service::<dyn Resources>()?, platform.module::<Fonts>()?.typesetter.clone(), room);
        let mut this = Self { settings: GraphicsSettings::default(), device, stage, frames_drawn: 0 };
        this.apply(settings);
        Ok(this)
    }

    fn first_values(look: &Look, values: &mut FirstValues) -> Result<()> {
        if let Some(path) = &look.model {
            values.set(Depicts(path.clone()));
            if look.fit() != Fit::NONE {
                values.set(look.fit());
            }
        }
        look.check()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let settings = settings.read::<GraphicsSettings>()?.checked()?;
        // Edits also come from saves and recordings, which must not choose a file to be written.
        if settings.screenshot != self.settings.screenshot {
            return Err(Error::new("`screenshot` is fixed when the scene starts"));
        }
        self.apply(settings);
        Ok(())
    }

    fn added(&mut self, id: ObjectId, look: &mut Look, task: &mut Task<Self>) -> Result<()> {
        self.stage.add(id, look, task);
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, look: Look, _: &mut Task<Self>) -> Result<()> {
        self.stage.remove(id, &look);
        Ok(())
    }

    fn amended(&mut self, id: ObjectId, old: Look, new: &mut Look, task: &mut Task<Self>) -> Result<()> {
        if new.model.is_none() {
            task.clear::<Depicts>(id);
        }
        if new.fit() == Fit::NONE {
            task.clear::<Fit>(id);
        }
        self.stage.remove(id, &old);
        self.added(id, new, task)
    }

    /// Builds the pipelines of the scene's own shaders, so that the first frame need not. A check makes sure that each is
    /// of the kind that it is used as.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        let materials = self.stage.library.shaders.iter_mut().map(|(path, shader)| (&*path, shader));
        let mut shaders = materials.chain(self.settings.post.as_ref().zip(self.stage.post.as_mut()));
        let Some((renderer, _)) = &self.device else {
            return shaders.try_for_each(|(path, shader)| shader.check(task).map_err(|error| error.context(path)));
        };
        let pipelines = renderer.lock().pipelines(self.settings.variant(true));
        shaders.for_each(|(_, shader)| shader.refresh(&pipelines, true, task));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.stage.follow(task);
        let frame = task.frame()?;
        let Some((renderer, passes)) = &mut self.device else { return Ok(()) };
        let renderer = &mut *renderer.lock();
        renderer.report(task)?;
        let finder = pick::Finder { stage: &self.stage, settings: &self.settings, size: frame.size };
        monitor::update(renderer, self.settings.monitor, finder, task)?;
        let screenshot = self.settings.screenshot.as_ref().filter(|_| frame.is_last);
        // A session keeps real time, and a picture that nobody sees would hold up everyone's game.
        let is_sampled = frame.status.session.is_none() && frame.number % self.settings.offscreen_every == 0;
        let is_seen = renderer.canvas.screen.is_some() || frame.is_last || is_sampled;
        let target = is_seen.then(|| renderer.canvas.target(frame.size, &self.settings, screenshot.is_some()));
        let Some(target) = target.transpose()?.flatten() else { return Ok(()) };
        self.stage.draw(renderer, passes, &target, &self.settings, task)?;
        if let Some(monitor) = renderer.monitor.as_mut().filter(|_| !frame.is_suspended) {
            monitor.paint(&renderer.maker, &target);
        }
        self.frames_drawn += 1;
        if let Some(path) = screenshot {
            renderer.canvas.screenshot = Some(path.clone());
        }
        renderer.report(task)
    }

    fn stats(&self, stats: &mut Stats) {
        stats.count("triangles", self.stage.main_pass.0);
        stats.count("draw_calls", self.stage.main_pass.1);
        stats.count("frames_drawn", self.frames_drawn);
        if let Some((renderer, passes)) = &self.device {
            stats.count("instances_sent", passes.instances_sent);
            stats.count("passes", passes.count as u64);
            stats.count("pipelines_built", renderer.lock().maker.pipelines_built.load(Ordering::Relaxed));
        }
    }
}

impl Graphics {
    /// Only what differs is asked of the window, so that the player's own resizing stands.
    fn apply(&mut self, settings: GraphicsSettings) {
        let (old, new) = (std::mem::replace(&mut self.settings, settings), &self.settings);
        if new.post != old.post {
            self.stage.post =
                new.post.as_ref().map(|path| Custom::new(&*self.stage.library.resources, path, Purpose::Post));
        }
        let Some(mut renderer) = self.device.as_ref().map(|(renderer, _)| renderer.lock()) else { return };
        renderer.pipelines(new.variant(true));
        if let Some(screen) = &mut renderer.canvas.screen {
            screen.resolution = new.resolution.filter(|_| new.resolution != old.resolution).or(screen.resolution);
            screen.fullscreen = (new.fullscreen != old.fullscreen).then_some(new.fullscreen).or(screen.fullscreen);
        }
    }
}

#[cfg(test)]
mod tests;
