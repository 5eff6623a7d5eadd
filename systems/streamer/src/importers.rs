//! Loading files outside any game.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin::{Asset, Loading};
use purlin_interfaces::{Claim, Need, Tier};

use crate::cache::{Cache, Caches, Key, Ticket};

/// Does nothing but start importers, and hand out the caches that they registered with.
struct Opener(Arc<Cache>);

impl System for Opener {
    const NAME: &str = "importers";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        let platform = setup.platform();
        platform.start_importers()?;
        Ok(Self(platform.module::<Caches>()?.cache.clone()))
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

/// The importers of a registry, for a tool that reads files and runs no scene.
pub struct Importers {
    cache: Arc<Cache>,
    _engine: Mutex<Engine>,
}

impl Importers {
    /// Starts them all.
    ///
    /// # Errors
    /// If one cannot start.
    pub fn new(registry: Registry) -> Result<Self> {
        let scene = Scene::new().with(Opener::NAME);
        let engine = Engine::builder(registry.system::<Opener>()).scene(scene).threads(1).build()?;
        let cache = engine.system::<Opener>().expect("an essential system has started").0.clone();
        Ok(Self { cache, _engine: Mutex::new(engine) })
    }

    fn wait(&self, path: &AssetPath) -> Result<(Asset, Ticket)> {
        let ticket = self.cache.claim(Key::File(path.clone()), Need::urgent(Tier::Ram));
        Ok((ticket.wait()?, ticket))
    }

    /// Loads a file.
    ///
    /// # Errors
    /// If it does not load, or is no `T`.
    pub fn load<T: Send + Sync + 'static>(&self, path: &AssetPath) -> Result<Arc<T>> {
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default().to_lowercase();
        self.wait(path)?.0.downcast().map_err(|_| Error::new(format!("{path} is no {kind}")))
    }

    /// What a file's importer says of it.
    ///
    /// # Errors
    /// If it does not load.
    pub fn facts(&self, path: &AssetPath) -> Result<Vec<(&'static str, u64)>> {
        Ok(self.wait(path)?.1.facts())
    }

    /// What a file's importer has left out or mended. Each is handed out once.
    ///
    /// # Errors
    /// If it does not load.
    pub fn take_warnings(&self, path: &AssetPath) -> Result<Vec<String>> {
        Ok(self.wait(path)?.1.take_warnings())
    }

    /// The file, and those that it uses.
    pub(crate) fn files_of(&self, path: &AssetPath) -> Result<Vec<AssetPath>> {
        Ok([path.clone()].into_iter().chain(self.wait(path)?.1.uses()).collect())
    }
}
