//! Brings dynamic libraries' systems into the registry, and starts those of a rebuilt one.

use std::path::Path;

use super::start::Starter;
use super::{Document, Loader};
use crate::error::{Error, Result};
use crate::library::{self, Library};
use crate::scheduler::NewSystem;
use crate::services::ServiceManager;
use crate::state::Types;
use crate::system::{Catalog, Registry, SystemEntry};

impl Loader {
    /// Loads a library, unless it is loaded.
    pub fn link(&mut self, path: &Path) -> Result<()> {
        let path = library::file_of(path);
        if self.libraries.iter().any(|library| library.path == path) {
            return Ok(());
        }
        let mut link = || {
            if let Some((library, admission)) = Library::load(&path, None)? {
                self.set_registry(library.join(&self.registry, None)?);
                admission.keep();
                self.libraries.push(library);
            }
            Ok(())
        };
        link().map_err(|error: Error| error.context(format!("cannot load the module {}", path.display())))
    }

    /// Returns the one before. A module that has started goes on as it is.
    pub fn set_registry(&mut self, registry: Registry) -> Registry {
        self.platform.known.clone_from(&registry.modules);
        std::mem::replace(&mut self.registry, registry)
    }

    /// Starts those of `new` that are to replace those of `old` which a scene uses. Returns them with the
    /// scene's types and any that they add.
    pub fn start_successors(
        &mut self,
        old: &[SystemEntry],
        new: &[SystemEntry],
        catalog: &Catalog,
        document: &Document,
    ) -> Result<(Vec<NewSystem>, Types)> {
        let successor = |old: &SystemEntry| {
            let entry = new.iter().find(|entry| entry.name == old.name).copied();
            entry.ok_or_else(|| Error::new(format!("it no longer has system `{}`, which the scene uses", old.name)))
        };
        let used = old.iter().filter(|entry| catalog.system(entry.name).is_some());
        let entries = used.map(successor).collect::<Result<Vec<_>>>()?;
        let mut starter = Starter::new(self, (*catalog.types).clone());
        for entry in &entries {
            // Whatever keeps it from starting is a reason to keep the old one.
            starter.start(SystemEntry { essential: true, ..*entry }, document.systems.get(entry.name));
        }
        let Starter { types, mut systems, absent, mut faults, .. } = starter;
        faults.finish()?;
        if let Some((name, _)) = absent.first() {
            return Err(Error::new(format!("system `{name}` cannot start")));
        }
        let kept = catalog.systems.iter().filter(|(old, _)| entries.iter().all(|entry| entry.name != old.name));
        let accesses: Vec<_> =
            kept.map(|(_, access)| &**access).chain(systems.0.iter().map(|new| &new.declared.access)).collect();
        ServiceManager::check(&types, &accesses, &mut faults);
        faults.finish()?;
        systems.0.iter_mut().zip(entries).for_each(|(new, entry)| new.entry = entry);
        Ok((std::mem::take(&mut systems.0), types))
    }
}
