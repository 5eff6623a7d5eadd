//! Game states: the stack of scenes, and their passage from load to unload.

use std::sync::Arc;

use super::Engine;
use super::scene::RunningScene;
use crate::error::{Error, Result};
use crate::history::{SavedScene, Transition};
use crate::loader::{Document, Files, Load, Loaded, Scene};
use crate::presentation::Presentation;
use crate::request::Request;
use crate::scheduler::SystemStatus;
use crate::state::Outbox;

pub(super) const FIRST_SCENE: &str = "main";
pub(super) const MAX_DEPTH: usize = 64;

pub(super) fn too_deep() -> Error {
    Error::new(format!("at most {MAX_DEPTH} scenes can lie on top of each other"))
}

/// A loaded scene. Its fields are dropped in order: systems first, and then the files they used.
pub(super) struct Stage {
    pub scene: RunningScene,
    pub files: Files,
    pub name: String,
    pub document: Arc<Document>,
    pub absent: Vec<(&'static str, SystemStatus)>,
    /// Whether the scene under it is still drawn.
    pub shows_below: bool,
    pub was_suspended: bool,
    pub frames: u64,
}

pub(super) struct Preload {
    name: String,
    load: Load,
    then_switch: bool,
}

impl Preload {
    /// The request that would start it again.
    pub fn request(&self) -> Request {
        if self.then_switch { Request::NextWhenLoaded(self.name.clone()) } else { Request::Preload(self.name.clone()) }
    }
}

impl Engine {
    pub(super) fn change_scene(&mut self, (transition, mut save): Transition) -> Result<()> {
        let previous = self.top().name.clone();
        if !matches!(transition, Request::Load(_)) {
            self.take_final_stock()?;
        }
        match &transition {
            Request::Restart => self.restart()?,
            Request::Next(name) => {
                let next = Stage { shows_below: self.top().shows_below, ..self.load(name)? };
                let old = std::mem::replace(self.top_mut(), next);
                self.free(old)?;
            }
            Request::Cover(_) | Request::Overlay(_) if self.stack.len() == MAX_DEPTH => return Err(too_deep()),
            Request::Cover(name) | Request::Overlay(name) => {
                let next = Stage { shows_below: matches!(transition, Request::Overlay(_)), ..self.load(name)? };
                self.top_mut().was_suspended = true;
                self.stack.push(next);
            }
            Request::Back if self.stack.len() == 1 => {
                return Err(Error::new(format!("there is no scene under `{previous}` to go back to")));
            }
            Request::Back => self.stack.pop().map_or(Ok(()), |stage| self.free(stage).map(drop))?,
            Request::Load(path) => save = Some(self.load_save(path, save)?),
            other => return Err(Error::new(format!("{other:?} is no change of scene"))),
        }
        self.frame.status.previous_scene = Some(previous);
        let transition = (transition, save);
        self.note_transition_in_session(&transition);
        self.journal.note_transition(transition);
        self.settle_in();
        if !self.journal.is_away() {
            self.failure = None;
        }
        self.start_history();
        self.anchor_history();
        Ok(())
    }

    /// The game has changed otherwise than by a clock, so the next keyframe is due at once.
    pub(super) fn anchor_history(&mut self) {
        if let Some(history) = &mut self.memory.history {
            history.forget_from(self.journal.clocks);
            history.needs_anchor = true;
        }
    }

    /// Tells the current scene's systems that take stock that no clock may follow.
    pub(super) fn take_final_stock(&mut self) -> Result<()> {
        let is_live = !self.failed && !self.journal.is_away();
        let Some(Stage { scene, .. }) = self.stack.last_mut().filter(|_| is_live) else { return Ok(()) };
        scene.presentation.take_stock(&mut scene.simulation, &self.frame, &self.pools.frame, true)
    }

    /// The time that a load took is not game time.
    pub(super) fn settle_in(&mut self) {
        self.frame.status.current_scene = self.top().name.clone();
        self.journal.meet(&self.stack[self.stack.len() - 1].scene.simulation);
        self.rate.reset();
        self.has_loaded = true;
        self.watch.iter_mut().for_each(|watch| watch.is_up_to_date = false);
    }

    /// The old systems stop before the new ones start, so the two never hold a device at once.
    fn restart(&mut self) -> Result<()> {
        self.guard(|engine| {
            let top = engine.stack.len() - 1;
            let mut stack = std::mem::take(&mut engine.stack);
            engine.keep_remains(&mut stack[top]);
            engine.stack = stack;
            let stage = &mut engine.stack[top];
            engine.totals.retire(stage);
            stage.scene.stop(&mut engine.cancelled)?;
            let load = Load::again(stage.document.clone(), std::mem::take(&mut stage.files));
            let (name, shows_below) = (stage.name.clone(), stage.shows_below);
            engine.stack[top] = Stage { shows_below, ..engine.stage(&name, load, None)? };
            Ok(())
        })
    }

    /// Frees and unloads a scene.
    pub(super) fn free(&mut self, mut stage: Stage) -> Result<()> {
        self.keep_remains(&mut stage);
        self.totals.retire(&mut stage);
        stage.scene.stop(&mut self.cancelled)
    }

    pub(super) fn scene(&self, name: &str) -> Result<&Scene> {
        let known = self.scenes.iter().rfind(|(known, _)| known == name).map(|(_, scene)| scene);
        known.ok_or_else(|| Error::unknown("scene", name, self.scenes.iter().map(|(known, _)| &**known)))
    }

    pub(super) fn begin_load(&self, name: &str, background: bool) -> Result<Load> {
        Load::begin(self.scene(name)?.clone(), self.overrides.clone(), name == FIRST_SCENE, background)
    }

    pub(super) fn load(&mut self, name: &str) -> Result<Stage> {
        let load = match self.preload.take_if(|preload| preload.name == name) {
            Some(preload) => preload.load,
            None => self.begin_load(name, false)?,
        };
        self.frame.status.next_scene.take_if(|(next, _)| next == name);
        self.stage(name, load, None)
    }

    /// Finishes a load. Its scene has no objects yet, and those of its document are returned with it.
    pub(super) fn start_stage(&mut self, name: &str, load: Load) -> Result<(Stage, Outbox)> {
        let Loaded { document, simulation, frame_systems, edges, host, objects, absent, files, outputs } =
            load.finish(&mut self.loader)?;
        let scene =
            RunningScene { simulation, presentation: Presentation::new(frame_systems, &edges, host), trail: None };
        self.learn_scenes(name, &document);
        let ledger = &mut self.loader.platform.files;
        let scenes = document.files.iter().map(|(path, _)| path).chain(document.scenes.iter().map(|(_, path)| path));
        ledger.inputs.extend(
            scenes.chain(self.loader.libraries.iter().map(|library| &library.path)).cloned().chain(files.paths()),
        );
        ledger.admit(outputs)?;
        let (name, shows_below, was_suspended) = (name.into(), false, false);
        Ok((Stage { scene, files, name, document, absent, shows_below, was_suspended, frames: 0 }, objects))
    }

    /// Finishes a load, and then inits the scene or restores it from a save.
    pub(super) fn stage(&mut self, name: &str, load: Load, saved: Option<&SavedScene>) -> Result<Stage> {
        let (mut stage, objects) = self.start_stage(name, load)?;
        // The events in the frame are for the scene that was there when they came.
        let frame = crate::Frame { events: Vec::new(), number_in_scene: 0, ..self.frame.clone() };
        let is_from_host = saved.is_some() && self.session.as_ref().is_some_and(|session| session.is_guest());
        if is_from_host {
            stage.fence_settings(&self.loader.platform.files);
        }
        let _raised =
            is_from_host.then(|| self.loader.root.fence.raise(stage.allowed_files(&self.loader.platform.files)));
        let (RunningScene { simulation, presentation, .. }, tasks) = (&mut stage.scene, &self.pools.frame);
        match saved {
            _ if self.loader.platform.skips_files => simulation.vet(objects, false, tasks, presentation)?,
            _ if self.loader.platform.is_checking() => {
                simulation.vet(objects, true, tasks, presentation)?;
                presentation.vet(simulation, &frame, tasks)?;
            }
            Some(saved) => saved.restore(simulation, presentation, &frame, tasks)?,
            None => {
                simulation.init(objects, tasks, presentation)?;
                presentation.init(simulation, &frame, tasks)?;
            }
        }
        Ok(stage)
    }

    pub(super) fn learn_scenes(&mut self, name: &str, document: &Document) {
        if !document.scenes.is_empty() && !self.visited.iter().any(|visited| visited == name) {
            self.visited.push(name.into());
            let is_new = |(name, _): &&(String, _)| self.scene(name).is_err();
            let new: Vec<_> =
                document.scenes.iter().filter(is_new).map(|(name, path)| (name.clone(), Scene::file(path))).collect();
            self.scenes.extend(new);
        }
    }

    pub(super) fn preload(&mut self, name: String, then_switch: bool) -> Result<()> {
        match &mut self.preload {
            Some(preload) if preload.name == name => preload.then_switch |= then_switch,
            _ => {
                self.preload = Some(Preload { load: self.begin_load(&name, true)?, name: name.clone(), then_switch });
                self.frame.status.next_scene = Some((name, 0.0));
            }
        }
        Ok(())
    }

    pub(super) fn poll_preload(&mut self) -> Result<()> {
        let Some(preload) = self.preload.take() else { return Ok(()) };
        let preload = self.preload.insert(Preload { load: preload.load.poll(&mut self.loader)?, ..preload });
        let progress = preload.load.progress();
        if let Some((_, shown)) = &mut self.frame.status.next_scene {
            *shown = progress;
        }
        if progress == 1.0 && preload.then_switch && !self.journal.is_away() {
            let next = Request::Next(preload.name.clone());
            self.change_scene((next, None))?;
        }
        Ok(())
    }
}
