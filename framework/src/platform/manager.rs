//! The engine's side of the platform: it hands files to importers, ends frames, and stops the modules.

use std::ops::{Deref, DerefMut};

use super::{Loading, ModuleEntry, Platform, Window};
use crate::AssetPath;
use crate::error::{Faults, Result};
use crate::warnings::Warnings;

/// It dereferences to the [`Platform`] that modules and starting systems see.
pub(crate) struct PlatformManager {
    platform: Platform,
    /// Whether the files that scenes name are only looked for.
    pub skips_files: bool,
}

impl PlatformManager {
    pub fn new(window: Option<Window>, checking: bool, known: Vec<ModuleEntry>, left_out: Vec<String>) -> Self {
        let platform = Platform {
            window,
            checking,
            replaying: false,
            expects_guests: false,
            known,
            left_out,
            started: Vec::new(),
            starting: Vec::new(),
            failed: Vec::new(),
            services: Vec::new(),
            warnings: Warnings::default(),
            files: Default::default(),
        };
        Self { platform, skips_files: false }
    }

    /// Starts loading a file, if any module imports its kind.
    pub fn load(&mut self, file: &AssetPath) -> Result<Option<Box<dyn Loading>>> {
        let extension = file.extension();
        let importer = self.known.iter().rev().find(|entry| entry.imports.contains(&&*extension)).copied();
        importer.map(|entry| self.start(entry).and_then(|module| module.load(file))).transpose()
    }

    /// Gives the modules that could not start another try, since a new build may have mended them.
    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }

    /// Of modules and services.
    pub fn started_count(&self) -> usize {
        self.started.len() + self.services.len()
    }

    pub fn end_frame(&mut self) -> Result<()> {
        let mut modules = self.started.iter_mut();
        modules.try_for_each(|(entry, module)| {
            module.end_frame().map_err(|error| error.context(format!("module `{}`", entry.name)))
        })
    }

    /// Stops the modules in reverse, and closes the window.
    pub fn stop(&mut self) -> Result<()> {
        let mut faults = Faults::default();
        self.services.clear();
        while let Some((entry, mut module)) = self.started.pop() {
            faults.check(module.stop().map_err(|error| error.context(format!("module `{}`", entry.name))));
        }
        self.window = None;
        faults.finish()
    }
}

impl Deref for PlatformManager {
    type Target = Platform;

    fn deref(&self) -> &Platform {
        &self.platform
    }
}

impl DerefMut for PlatformManager {
    fn deref_mut(&mut self) -> &mut Platform {
        &mut self.platform
    }
}
