//! Brings dynamic libraries' systems into the registry, and a rebuilt one's into running scenes.

use std::path::Path;

use super::start::Starter;
use super::{Document, Workshop, services};
use crate::error::{Error, Result};
use crate::library::{self, Library};
use crate::scheduler::Scheduler;
use crate::system::{Frame, SystemEntry};
use crate::tasks::TaskManager;

impl Workshop {
    /// Loads a library, unless it is loaded.
    pub fn link(&mut self, path: &Path) -> Result<()> {
        let path = library::file_of(path);
        if self.libraries.iter().any(|library| library.path == path) {
            return Ok(());
        }
        let mut link = || {
            if let Some(library) = Library::load(&path, None)? {
                self.registry = library.join(&self.registry, None)?;
                self.libraries.push(library);
            }
            Ok(())
        };
        link().map_err(|error: Error| error.context(format!("cannot load the module {}", path.display())))
    }

    /// If a library's file has changed, swaps its systems in each of the scenes. Returns whether it had.
    pub fn relink<'a>(
        &mut self,
        at: usize,
        scenes: impl Iterator<Item = (&'a mut Scheduler, &'a Document)>,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<bool> {
        let old = &self.libraries[at];
        let Some(new) = Library::load(&old.path, Some(old.hash))? else { return Ok(false) };
        let (registry, old) = (new.join(&self.registry, Some(old))?, old.systems.clone());
        let mut scenes: Vec<_> = scenes.collect();
        for at in 0..scenes.len() {
            if let Err(error) = self.swap(&old, &new.systems, &mut scenes[at], frame, tasks) {
                scenes[..at].iter_mut().try_for_each(|scene| self.swap(&old, &old, scene, frame, tasks))?;
                return Err(error);
            }
        }
        (self.registry, self.libraries[at]) = (registry, new);
        Ok(true)
    }

    /// Puts those of `new` in the place of those of `old` that the scene uses.
    fn swap(
        &mut self,
        old: &[SystemEntry],
        new: &[SystemEntry],
        (scheduler, document): &mut (&mut Scheduler, &Document),
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        let successor = |old: &SystemEntry| {
            let entry = new.iter().find(|entry| entry.name == old.name).copied();
            entry.ok_or_else(|| Error::new(format!("it no longer has system `{}`, which the scene uses", old.name)))
        };
        let used = old.iter().filter(|entry| scheduler.catalog.system(entry.name).is_some());
        let entries = used.map(successor).collect::<Result<Vec<_>>>()?;
        if entries.is_empty() {
            return Ok(());
        }
        let mut starter = Starter::new(self, (*scheduler.catalog.types).clone());
        for entry in &entries {
            // Whatever keeps it from starting is a reason to keep the old one.
            starter.start(SystemEntry { essential: true, ..*entry }, document.systems.get(entry.name));
        }
        let Starter { types, mut members, absent, mut faults, .. } = starter;
        faults.finish()?;
        if let Some((name, _)) = absent.first() {
            return Err(Error::new(format!("system `{name}` cannot start")));
        }
        let kept =
            scheduler.catalog.systems.iter().filter(|(old, _)| entries.iter().all(|entry| entry.name != old.name));
        let accesses: Vec<_> =
            kept.map(|(_, access)| &**access).chain(members.0.iter().map(|member| &member.declared.access)).collect();
        services::check(&types, &accesses, &mut faults);
        faults.finish()?;
        scheduler.swap(entries.iter().copied().zip(std::mem::take(&mut members.0)).collect(), types, frame, tasks)
    }
}
