//! Saves and loads the whole stack of scenes.

use std::path::Path;
use std::sync::Arc;

use super::Engine;
use super::scene::RunningScene;
use super::stages::{FIRST_SCENE, Preload, Stage};
use crate::codec::Bytes;
use crate::error::{Error, Faults, Result};
use crate::files::SAVE;
use crate::history::{SavedGame, SavedScene, SavedStage};
use crate::loader::{Document, Files, Fingerprint, Load};
use crate::request::Request;
use crate::root::Root;

impl Engine {
    pub(super) fn fingerprint(&self, stage: &Stage, root: &Root) -> Fingerprint {
        Fingerprint::new(&stage.document, &stage.scene.simulation.catalog, &self.loader.registry, root)
    }

    pub(super) fn save(&mut self, path: &Path) -> Result<()> {
        self.loader.platform.files.check_output(SAVE, path)?;
        self.guard(|engine| engine.make_whole().and_then(|()| engine.align_frames(false)))?;
        self.saved_game()?.write(path, &self.loader.root)
    }

    pub(super) fn saved_game(&mut self) -> Result<SavedGame> {
        let mut stack = Vec::new();
        for at in 0..self.stack.len() {
            let RunningScene { simulation, presentation, .. } = &mut self.stack[at].scene;
            let snapshot = SavedScene::take(simulation, presentation, &self.pools.frame)?;
            let stage = &self.stack[at];
            let Document { seed, clock_hz, .. } = *stage.document;
            stack.push(SavedStage {
                name: stage.name.clone(),
                shows_below: stage.shows_below,
                seed,
                clock_hz,
                fingerprint: self.fingerprint(stage, &self.loader.root),
                snapshot,
            });
        }
        let requests = self.preload.iter().map(Preload::request).chain(self.pending.iter().cloned());
        let requests = requests.filter(Request::is_saved).collect();
        Ok(SavedGame { folder: None, visited: self.visited.clone(), stack, requests })
    }

    /// The scenes that run now are freed only once all the saved ones are back. Returns what the
    /// file held, which a replay passes as `recorded`, since the file may have changed by then.
    pub(super) fn load_save(&mut self, path: &Path, recorded: Option<Bytes>) -> Result<Bytes> {
        let load = || {
            let bytes = recorded.map_or_else(|| SavedGame::read(path), Ok)?;
            let game = SavedGame::unpack(&bytes, &self.loader.root)?;
            Ok((self.stages_of(&game)?, game.requests, bytes))
        };
        let (restored, requests, bytes) =
            load().map_err(|error: Error| error.context(format!("cannot load {}", path.display())))?;
        (self.preload, self.frame.status.next_scene) = (None, None);
        requests.into_iter().filter(Request::is_saved).rev().for_each(|request| self.pending.push_front(request));
        let mut faults = Faults::default();
        for stage in std::mem::replace(&mut self.stack, restored).into_iter().rev() {
            faults.check(self.free(stage));
        }
        for Stage { scene, .. } in &mut self.stack {
            faults.check(scene.presentation.take_stock(&mut scene.simulation, &self.frame, &self.pools.frame, true));
        }
        faults.finish().map(|()| bytes)
    }

    fn stages_of(&mut self, game: &SavedGame) -> Result<Vec<Stage>> {
        let read =
            |engine: &Self, name: &str| Document::read(engine.scene(name)?, &engine.overrides, name == FIRST_SCENE);
        for name in &game.visited {
            let document = read(self, name)?;
            self.learn_scenes(name, &document);
        }
        let root = if game.folder.is_some() { Root::default() } else { self.loader.root.clone() };
        let mut stack = Vec::new();
        for saved in &game.stack {
            let document = Document { seed: saved.seed, clock_hz: saved.clock_hz.max(1), ..read(self, &saved.name)? };
            let stage =
                self.stage(&saved.name, Load::again(Arc::new(document), Files::default()), Some(&saved.snapshot))?;
            if let Some(difference) = saved.fingerprint.difference(&self.fingerprint(&stage, &root)) {
                let kept = "its objects, values and variables are used as they were";
                self.loader.platform.warn(format!("the scene has changed since the save; {kept}:{difference}"));
            }
            if self.overrides.seed.is_some_and(|seed| seed != saved.seed) {
                self.loader.platform.warn(format!("a save keeps its own seed, which is {}", saved.seed));
            }
            stack.push(Stage { shows_below: saved.shows_below && !stack.is_empty(), ..stage });
        }
        if stack.is_empty() { Err(Error::new("it holds no scene")) } else { Ok(stack) }
    }
}
