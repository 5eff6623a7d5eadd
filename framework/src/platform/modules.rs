//! Starts modules as they are needed, and keeps their services.

use std::any::{Any, TypeId};
use std::path::Path;
use std::sync::Arc;

use super::{Loading, Module, Window};
use crate::error::{Error, ErrorKind, Result, guarded};
use crate::files::FileLedger;
use crate::library::{layout, share};
use crate::warnings::Warnings;
use crate::{AssetPath, Service};

pub(super) trait AnyModule: Any + Send {
    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>>;
    fn end_frame(&mut self) -> Result<()>;
    fn stop(&mut self) -> Result<()>;
}

impl<M: Module> AnyModule for M {
    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        guarded(|| Module::load(self, file))
    }

    fn end_frame(&mut self) -> Result<()> {
        guarded(|| Module::end_frame(self))
    }

    fn stop(&mut self) -> Result<()> {
        guarded(|| Module::stop(self))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ModuleEntry {
    pub name: &'static str,
    pub id: TypeId,
    essential: bool,
    pub(super) imports: &'static [&'static str],
    start: fn(&mut Platform) -> Result<Box<dyn AnyModule>>,
}

impl ModuleEntry {
    pub fn of<M: Module>() -> Self {
        let start = |platform: &mut Platform| {
            share::<M>(layout::<M>)?;
            Ok(Box::new(guarded(|| M::start(platform))?) as Box<dyn AnyModule>)
        };
        Self { name: M::NAME, id: TypeId::of::<M>(), essential: M::ESSENTIAL, imports: M::IMPORTS, start }
    }
}

/// The platform manager, as modules and starting systems see it.
pub struct Platform {
    pub(super) window: Option<Window>,
    pub(super) checking: bool,
    pub(crate) replaying: bool,
    pub(crate) expects_guests: bool,
    pub(crate) known: Vec<ModuleEntry>,
    pub(super) left_out: Vec<String>,
    /// In the order in which they finished starting, so each comes after those that it needs.
    pub(super) started: Vec<(ModuleEntry, Box<dyn AnyModule>)>,
    pub(super) starting: Vec<ModuleEntry>,
    pub(super) failed: Vec<(TypeId, Error)>,
    /// Each is an `Arc` of its service.
    pub(super) services: Vec<Box<dyn Any + Send>>,
    pub(crate) warnings: Warnings,
    pub(crate) files: FileLedger,
}

impl Platform {
    /// The window. A headless run has none, and should leave the sound card alone too.
    pub fn window(&self) -> Option<&Window> {
        self.window.as_ref()
    }

    /// Whether the scene is only being checked. No system will be updated, so no device is needed.
    pub fn is_checking(&self) -> bool {
        self.checking
    }

    /// Whether a recording is played. What frame systems post then never reaches the simulation, and
    /// they should store nothing of the run.
    pub fn is_replaying(&self) -> bool {
        self.replaying
    }

    /// Whether other machines will get their state from this one. A frame system that lacks its device should then start all the
    /// same, since a guest who joins late gets only the objects of systems that run here.
    #[doc(hidden)]
    pub fn expects_guests(&self) -> bool {
        self.expects_guests
    }

    /// Gives a warning, unless the same one was given before, or many from this line of code.
    #[track_caller]
    pub fn warn(&self, message: impl Into<String>) {
        self.warnings.warn(message.into());
    }

    /// Names a file that the caller reads by itself, so that none of the run's outputs overwrites it.
    pub fn reads(&mut self, file: &Path) {
        self.files.inputs.insert(file.into());
    }

    /// Names a file that the caller will write, and `what` that is, as in "the screenshot". The scene does
    /// not load if that is one of the run's inputs or other outputs, so leave the file alone until `init`.
    pub fn writes(&mut self, what: &str, file: &Path) {
        self.files.proposed.push((what.into(), file.into()));
    }

    /// The module `M`, started if it was not.
    ///
    /// # Errors
    /// If it cannot start. Passing that error on from [`System::start`](crate::System::start)
    /// switches the system off, if the module is not essential.
    pub fn module<M: Module>(&mut self) -> Result<&mut M> {
        share::<M>(layout::<M>)?;
        let module: &mut dyn Any = self.start(self.entry_of::<M>())?;
        Ok(module.downcast_mut().expect("a module is found by its type"))
    }

    /// Offers a service for the life of the engine. A service that answers from the simulation is
    /// [published](crate::Task::publish) by a system instead.
    pub fn offer<X: Service + ?Sized>(&mut self, service: Arc<X>) {
        // If builds disagree about it, whoever asks for it is told.
        if share::<X>(String::new).is_ok() {
            self.services.push(Box::new(service));
        }
    }

    /// A module's service. Its [provider](Service::PROVIDER) is started if nothing offers it yet.
    ///
    /// # Errors
    /// If nothing offers it.
    pub fn service<X: Service + ?Sized>(&mut self) -> Result<Arc<X>> {
        share::<X>(String::new)?;
        let find =
            |this: &Self| this.services.iter().rev().find_map(|service| service.downcast_ref::<Arc<X>>().cloned());
        let provider = self.known.iter().find(|entry| Some(entry.name) == X::PROVIDER).copied();
        if let (None, Some(provider)) = (find(self), provider) {
            self.start(provider)?;
        }
        find(self).ok_or_else(|| Error::missing_service(X::NAME, X::PROVIDER))
    }

    /// The registry's code for it, if that has any.
    fn entry_of<M: Module>(&self) -> ModuleEntry {
        self.known.iter().copied().find(|entry| entry.id == TypeId::of::<M>()).unwrap_or_else(ModuleEntry::of::<M>)
    }

    pub(super) fn start(&mut self, entry: ModuleEntry) -> Result<&mut dyn AnyModule> {
        if let Some(at) = self.started.iter().position(|(known, _)| known.id == entry.id) {
            return Ok(&mut *self.started[at].1);
        }
        if let Some((_, error)) = self.failed.iter().find(|(id, _)| *id == entry.id) {
            return Err(error.clone());
        }
        if self.left_out.iter().any(|name| name == entry.name) {
            return Err(Error::new(format!("module `{}` was left out", entry.name)).of_kind(ErrorKind::Unavailable));
        }
        if let Some(at) = self.starting.iter().position(|known| known.id == entry.id) {
            return Err(Error::cycle("modules", self.starting[at..].iter().map(|known| known.name)));
        }
        self.starting.push(entry);
        let module = (entry.start)(self);
        self.starting.pop();
        match module {
            Ok(module) => Ok(&mut *self.started.push_mut((entry, module)).1),
            Err(error) => {
                let error = if entry.essential {
                    error.context(format!("module `{}` cannot start", entry.name))
                } else {
                    error.of_kind(ErrorKind::Unavailable)
                };
                self.failed.push((entry.id, error.clone()));
                Err(error)
            }
        }
    }

    /// Starts every module that imports files, for a system that loads files which no scene names.
    ///
    /// # Errors
    /// If an essential one cannot start.
    pub fn start_importers(&mut self) -> Result<()> {
        let importers: Vec<ModuleEntry> =
            self.known.iter().filter(|entry| !entry.imports.is_empty()).copied().collect();
        importers.into_iter().try_for_each(|entry| match self.start(entry) {
            Err(error) if error.kind() != ErrorKind::Unavailable => Err(error),
            _ => Ok(()),
        })
    }
}
