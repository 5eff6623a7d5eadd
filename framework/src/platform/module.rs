//! The `Module` trait.

use std::any::Any;
use std::sync::Arc;

use super::Platform;
use crate::AssetPath;
use crate::error::{Error, Result};

/// A loaded file, of whichever type its importer makes.
pub type Asset = Arc<dyn Any + Send + Sync>;

/// What lives as long as the engine: a device, a cache, an importer. A plain system needs none.
///
/// A module starts, on the main thread, when a system or another module first asks for it or for
/// one of its services, or when a scene names a file that it imports. Modules stop in the reverse
/// of the order in which they finished starting.
///
/// ```
/// # use purlin::{Module, Platform, prelude::*};
/// # use std::sync::Arc;
/// /// Read once, however many scenes come and go.
/// struct Dictionary(Vec<&'static str>);
///
/// impl Service for Dictionary {
///     const NAME: &str = "dictionary";
///     const PROVIDER: Option<&str> = Some(Words::NAME);
/// }
///
/// struct Words;
///
/// impl Module for Words {
///     const NAME: &str = "words";
///
///     fn start(platform: &mut Platform) -> Result<Self> {
///         platform.offer(Arc::new(Dictionary(vec!["beam", "purlin", "rafter"])));
///         Ok(Words)
///     }
/// }
///
/// /// In a system's `start`.
/// fn dictionary(setup: &mut Setup) -> Result<Arc<Dictionary>> {
///     setup.platform().service::<Dictionary>()
/// }
///
/// let registry = Registry::new().module::<Words>();
/// ```
#[doc(alias = "Plugin")]
#[diagnostic::on_unimplemented(note = "add `impl Module for {Self}`; a system is added with `Registry::system`")]
pub trait Module: Send + Sized + 'static {
    /// Its name in messages, and as a service's [provider](crate::Service::PROVIDER).
    const NAME: &'static str;

    /// If an essential module cannot start, the run ends. If any other cannot, the systems that
    /// ask for it are switched off with a warning.
    const ESSENTIAL: bool = true;

    /// The extensions, in lower case, of the files that it [loads](Self::load).
    const IMPORTS: &'static [&'static str] = &[];

    /// Opens its devices and offers its services.
    fn start(platform: &mut Platform) -> Result<Self>;

    /// Starts loading a file that a scene names. The scene holds the result until it is unloaded.
    ///
    /// ```
    /// # use purlin::{Asset, Loading, Module, Platform, prelude::*};
    /// /// A file that is small enough to read on the spot.
    /// struct Text(Asset);
    ///
    /// impl Loading for Text {
    ///     fn is_ready(&self) -> bool {
    ///         true
    ///     }
    ///
    ///     fn wait(&self) -> Result<Asset> {
    ///         Ok(self.0.clone())
    ///     }
    /// }
    ///
    /// # struct Texts;
    /// impl Module for Texts {
    ///     const NAME: &str = "texts";
    ///     const IMPORTS: &[&str] = &["txt"];
    ///     # fn start(_: &mut Platform) -> Result<Self> { Ok(Texts) }
    ///
    ///     fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
    ///         let text = std::fs::read_to_string(file.as_path()).map_err(|error| Error::new(format!("{file}: {error}")))?;
    ///         Ok(Box::new(Text(std::sync::Arc::new(text))))
    ///     }
    /// }
    /// ```
    #[doc(alias = "AssetLoader")]
    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Err(Error::new(format!("module `{}` cannot load {file}", Self::NAME))
            .help("a module with `IMPORTS` implements `load`"))
    }

    /// Called on the main thread at the end of each frame.
    fn end_frame(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called once, after every system has stopped.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A file on its way into memory. Dropping it gives the file up.
pub trait Loading: Send {
    /// Whether [`wait`](Self::wait) would return at once.
    fn is_ready(&self) -> bool;

    /// Blocks until the file has loaded or failed to.
    fn wait(&self) -> Result<Asset>;

    /// Once it has loaded: the other files that were read for it, such as a model's textures. None of
    /// the run's outputs may overwrite those.
    fn uses(&self) -> Vec<AssetPath> {
        Vec::new()
    }

    /// Once it has loaded: what was left out of it or mended, for the user. Each is handed out once.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
