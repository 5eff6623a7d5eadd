//! Takes saved scene files and rebuilt libraries into the running engine.

use super::Engine;
use super::stages::Stage;
use crate::error::{Error, Faults, Result};
use crate::files::FileWatcher;
use crate::library::Library;
use crate::request::Request;
use crate::system::SystemEntry;

#[derive(Default)]
pub(super) struct Watch {
    watcher: FileWatcher,
    /// Whether the current scene's files are watched. They may have changed before they were.
    pub is_up_to_date: bool,
    has_failed: bool,
}

impl Engine {
    pub(super) fn watch_files(&mut self) {
        let Some(watch) = &mut self.watch else { return };
        if !std::mem::replace(&mut watch.is_up_to_date, true) {
            let scene = self.stack.last().into_iter().flat_map(|stage| &stage.document.files).map(|(path, _)| path);
            let paths = scene.chain(self.loader.libraries.iter().map(|library| &library.path));
            paths
                .filter_map(|path| watch.watcher.watch(path).err())
                .for_each(|error| self.loader.platform.warn(error.to_string()));
        } else if watch.watcher.take().is_empty() {
            return;
        }
        let (had_failed, reloaded) = (watch.has_failed, self.reload());
        if let Some(watch) = &mut self.watch {
            watch.has_failed = reloaded.is_err();
        }
        match reloaded {
            Err(error) => self.loader.platform.warnings.answer(error.to_string()),
            Ok(()) if had_failed => tracing::info!("the files have no faults now"),
            Ok(()) => {}
        }
    }

    /// Libraries come first, since a saved scene may use what is new in them.
    pub(super) fn reload(&mut self) -> Result<()> {
        if self.journal.is_recording() {
            return Err(Error::new("a run that is being recorded cannot reload, since its replay could not"));
        }
        let mut faults = Faults::default();
        for at in 0..self.loader.libraries.len() {
            let relinked = self.relink(at);
            let path = self.loader.libraries[at].path.display();
            if faults.check(relinked.map_err(|error| error.context(format!("the old {path} goes on")))) == Some(true) {
                tracing::info!("reloaded {path}");
                self.settle_in();
                self.memory.build += 1;
                self.anchor_history();
                if self.memory.history.is_some() {
                    self.guard(|engine| engine.clockwork().keep(true))?;
                }
            }
        }
        if self.top().document.is_stale() && self.journal.is_away() {
            tracing::info!("the scene's file has changed, and reloads when the game is live again");
        } else if self.top().document.is_stale() {
            let name = self.top().name.clone();
            let changed = self.change_scene((Request::Next(name.clone()), None));
            if faults.check(changed.map_err(|error| error.context("the old scene goes on"))).is_some() {
                self.memory.edited_at = self.journal.clocks;
                tracing::info!("reloaded the scene `{name}`");
            }
        }
        faults.finish()
    }

    /// If a library's file has changed, swaps its systems in each of the scenes. Returns whether it had.
    fn relink(&mut self, library: usize) -> Result<bool> {
        let old = &self.loader.libraries[library];
        let Some((new, admission)) = Library::load(&old.path, Some(old.hash))? else { return Ok(false) };
        let old = self.guard(Self::make_whole).map(|()| &self.loader.libraries[library])?;
        let (registry, old) = (new.join(&self.loader.registry, Some(old))?, old.systems.clone());
        self.loader.platform.forget_failures();
        let (before, held) = (self.loader.set_registry(registry), self.count_erased());
        for at in (0..self.stack.len()).rev() {
            if let Err(error) = self.swap_systems(at, &old, &new.systems) {
                self.loader.set_registry(before);
                // A module that the new build has started stays, and so does a type that it has added to a scene.
                if self.count_erased() > held {
                    admission.keep();
                }
                (at + 1..self.stack.len()).rev().try_for_each(|done| self.swap_systems(done, &old, &old))?;
                return Err(error);
            }
        }
        self.loader.libraries[library] = new;
        admission.keep();
        Ok(true)
    }

    /// How many modules, services of theirs and change types the engine holds.
    fn count_erased(&self) -> usize {
        let types = self.stack.iter().map(|stage| stage.scene.simulation.catalog.types.len());
        self.loader.platform.started_count() + types.sum::<usize>()
    }

    /// Puts those of `new` in the place of those of `old` that one scene of the stack uses.
    fn swap_systems(&mut self, at: usize, old: &[SystemEntry], new: &[SystemEntry]) -> Result<()> {
        let Stage { scene, document, .. } = &mut self.stack[at];
        let (systems, types) = self.loader.start_successors(old, new, &scene.simulation.catalog, document)?;
        if systems.is_empty() { Ok(()) } else { scene.swap(systems, types, &self.frame, &self.pools.frame) }
    }
}
