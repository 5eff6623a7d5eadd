//! How systems reach the streamer's caches.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use purlin::prelude::*;
use purlin::{Asset, Loading};

use crate::{Predictor, Uploader};

/// Turns a file's bytes into a resource. It runs on one of the streamer's threads.
pub type Importer = fn(bytes: Vec<u8>, import: &dyn Import) -> Result<Imported>;

/// What an [`Importer`] has made.
#[non_exhaustive]
pub struct Imported {
    /// The resource.
    pub asset: Asset,
    /// What it counts for in the budget.
    pub bytes: usize,
    /// What `purlin inspect` says of it.
    pub facts: Vec<(&'static str, u64)>,
    /// What was left out of it or mended.
    pub warnings: Vec<String>,
}

impl Imported {
    /// A resource that takes `bytes` of memory. The streamer measures the meshes and images of a
    /// [`Model`](crate::Model), and an [`Image`](crate::Image), by itself.
    pub fn new(resource: impl Send + Sync + 'static, bytes: usize) -> Self {
        /// If builds disagree about its type, whoever reads it is told.
        fn share<T: 'static>(_: &T) {
            let _ = purlin::share_asset::<T>();
        }
        share(&resource);
        Self { asset: Arc::new(resource), bytes, facts: Vec::new(), warnings: Vec::new() }
    }

    /// Adds facts.
    #[must_use]
    pub fn with_facts(mut self, facts: impl IntoIterator<Item = (&'static str, u64)>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// Adds warnings. The user is shown each after the file's name.
    #[must_use]
    pub fn with_warnings(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings.extend(warnings);
        self
    }
}

/// What an [`Importer`] can ask for while it works. Saving such a file reloads the one that used it.
pub trait Import {
    /// The file being imported.
    fn path(&self) -> &AssetPath;

    /// The bytes of another file.
    fn read(&self, path: &AssetPath) -> Result<Vec<u8>>;

    /// Another resource, shared with all who use it.
    fn load(&self, path: &AssetPath) -> Result<Asset>;
}

/// One of the caches, from the farthest to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// The disk cache, which holds only what comes from packs.
    Disk,
    /// Memory.
    Ram,
    /// The GPU, for models and images. With no GPU, and for other kinds, it means memory.
    Gpu,
}

/// Where a resource is needed, and how soon. Each queue serves the soonest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    /// Where.
    pub tier: Tier,
    /// In how many seconds. At 0 or less it is urgent.
    pub seconds: f32,
}

impl Need {
    /// Ahead of everything that can wait.
    pub const fn urgent(tier: Tier) -> Self {
        Self { tier, seconds: 0.0 }
    }
}

/// A hold on a resource. While its [`Need`] is urgent, the resource is in use and is never evicted
/// from that tier. Otherwise it makes way only for what is needed sooner.
///
/// Dropping the last one cancels a load that has not begun. [`Loading::wait`] is the blocking
/// look-up, and is for load time only.
pub trait Claim: Loading + Sync {
    /// Changes the need, and with it the place in the queues.
    fn rank(&self, need: Need);

    /// The latest good version as that tier holds it, or `None` while it is not there.
    ///
    /// # Errors
    /// If it failed to load, or was refused because it does not fit beside what is in use.
    fn get(&self, tier: Tier) -> Result<Option<Asset>>;

    /// What its importer said of it, once it has loaded.
    fn facts(&self) -> Vec<(&'static str, u64)>;
}

/// The bytes in one [`Tier`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Now.
    pub bytes: u64,
    /// At the most.
    pub peak: u64,
    /// What it may hold.
    pub budget: u64,
}

/// Loads resources in the background, and caches them within budgets. A module or a starting system
/// gets it from [`Platform::service`](purlin::Platform::service).
pub trait Resources: Send + Sync {
    /// Has `importer` handle the files with these extensions, given in lower case.
    fn register(&self, extensions: &[&str], importer: Importer);

    /// Starts loading a file, or shares what there is of it.
    fn request(&self, path: &AssetPath, need: Need) -> Box<dyn Claim>;

    /// The resource, if it is in memory. This starts no load.
    fn look_up(&self, path: &AssetPath) -> Option<Asset>;

    /// Reads a file again. Its last good version stays until the new one has loaded.
    fn reload(&self, path: &AssetPath);

    /// Takes a resource out of memory and off the GPU. Returns `false` if it is in use.
    fn purge(&self, path: &AssetPath) -> bool;

    /// Takes out of a tier all that nobody has used for `age`. With an age of zero, that is all
    /// that is not in use.
    fn clear(&self, tier: Tier, age: Duration);

    /// How full a tier is.
    fn usage(&self, tier: Tier) -> Usage;

    /// A number that changes whenever a load or an upload ends, so that claims need no polling.
    fn arrivals(&self) -> u64;

    /// Makes the GPU tier real. Graphics calls this.
    fn attach(&self, gpu: Arc<dyn Uploader>);

    /// Offers a predictor under a name for the streamer's `predictor` setting.
    fn add_predictor(&self, name: &str, make: fn() -> Box<dyn Predictor>);
}

impl Service for dyn Resources {
    const NAME: &str = "resources";
    const PROVIDER: Option<&str> = Some("streamer");
}

/// A resource of type `T` in memory, which may still be on its way.
pub struct Handle<T> {
    path: AssetPath,
    claim: Box<dyn Claim>,
    kind: PhantomData<fn() -> T>,
}

impl<T: Send + Sync + 'static> Handle<T> {
    /// Asks urgently for the file at `path`.
    pub fn load(resources: &dyn Resources, path: &AssetPath) -> Self {
        Self { path: path.clone(), claim: resources.request(path, Need::urgent(Tier::Ram)), kind: PhantomData }
    }

    /// The latest good version of the resource, or `None` while it is on its way.
    ///
    /// # Errors
    /// If it failed to load or is no `T`, and always for a clock system: when a load ends differs
    /// from run to run, so those use [`Task::asset`].
    pub fn get<S>(&self, task: &Task<'_, S>) -> Result<Option<Arc<T>>> {
        task.frame().map_err(|_| {
            Error::new("a clock system cannot poll a load").help("name the file in the scene, and use `Task::asset`")
        })?;
        let wrong_kind = |_| {
            let kind = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default().to_lowercase();
            Error::new(format!("{} is no {kind}", self.path))
        };
        purlin::share_asset::<T>()?;
        self.claim.take_warnings().into_iter().for_each(|warning| task.warn(warning));
        self.claim.get(Tier::Ram)?.map(|asset| asset.downcast().map_err(wrong_kind)).transpose()
    }
}
