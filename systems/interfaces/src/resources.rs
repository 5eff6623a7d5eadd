//! How systems reach the streamer.

use std::marker::PhantomData;
use std::sync::Arc;

use purlin::prelude::*;
use purlin::{Asset, Loading};

/// Turns a file's bytes into a resource. It runs on one of the streamer's threads.
pub type Importer = fn(bytes: Vec<u8>, import: &dyn Import) -> Result<Asset>;

/// What an [`Importer`] can ask for while it works.
pub trait Import {
    /// The file being imported.
    fn path(&self) -> &AssetPath;

    /// The bytes of another file.
    fn read(&self, path: &AssetPath) -> Result<Vec<u8>>;

    /// Another resource, shared with all who use it.
    fn load(&self, path: &AssetPath) -> Result<Asset>;
}

/// Loads files in the background. A module gets it from
/// [`Platform::service`](purlin::Platform::service).
pub trait Resources: Send + Sync {
    /// Has `importer` handle the files with these extensions, given in lower case.
    fn register(&self, extensions: &[&str], importer: Importer);

    /// Starts loading a file, or shares the load of it that exists. The resource stays for as long
    /// as anyone holds the load, and a load that nobody holds is never read.
    fn request(&self, path: &AssetPath) -> Box<dyn Loading>;
}

impl Service for dyn Resources {
    const NAME: &str = "resources";
    const PROVIDER: Option<&str> = Some("streamer");
}

/// A resource of type `T` that may still be on its way.
pub struct Handle<T> {
    path: AssetPath,
    loading: Box<dyn Loading>,
    kind: PhantomData<fn() -> T>,
}

impl<T: Send + Sync + 'static> Handle<T> {
    /// Asks for the file at `path`.
    pub fn load(resources: &dyn Resources, path: &AssetPath) -> Self {
        Self { path: path.clone(), loading: resources.request(path), kind: PhantomData }
    }

    /// The resource, or `None` while it is on its way.
    ///
    /// # Errors
    /// If it failed to load or is no `T`, and always for a clock system: when a load ends differs
    /// from run to run, so those use [`Task::asset`].
    pub fn get<S>(&self, task: &Task<'_, S>) -> Result<Option<Arc<T>>> {
        task.frame().map_err(|_| {
            Error::new("a clock system cannot poll a load").help("name the file in the scene, and use `Task::asset`")
        })?;
        let ready = self.loading.is_ready().then(|| self.loading.wait()).transpose()?;
        let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default().to_lowercase();
        ready.map(|asset| asset.downcast().map_err(|_| Error::new(format!("{} is no {kind}", self.path)))).transpose()
    }
}
