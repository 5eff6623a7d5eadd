//! Systems in dynamic libraries.
//!
//! # Why calling into a library is sound
//!
//! Rust has no stable ABI, so a library is run only if it was built against the very same build of
//! this crate. Its [`Stamp`] says so, and is read from the file before the file is loaded. Types of
//! other crates meet only through `TypeId`s, which differ if their builds do, and a shared type that
//! kept its id through an edit is caught by its shape (see `state::types`).
//!
//! A library has its own copy of every static. Those that matter are led to the program's: the log
//! and the profile by the [`Introduction`], and the task manager's by pointers in each pool.
//!
//! A library is never unloaded, since values, vtables and names of its own stay in the engine.
#![allow(unsafe_code)]

mod introduction;
mod stamp;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use introduction::Introduction;
pub use stamp::Stamp;

use crate::codec;
use crate::error::{Error, Result};
use crate::system::{Registry, SystemEntry};

const MAX_BYTES: u64 = 4 << 30;

/// Makes a `cdylib` crate a library of these systems, which a scene or `--module` can name. The same
/// crate can still be linked in.
///
/// ```
/// # use purlin::prelude::*;
/// # struct Spinner;
/// # impl System for Spinner {
/// #     const NAME: &str = "spin";
/// #     type Object = ();
/// #     fn start(_: &mut Setup) -> Result<Self> { Ok(Self) }
/// #     fn update(&mut self, _: &mut Task<Self>) -> Result<()> { Ok(()) }
/// # }
/// purlin::export!(Spinner);
/// ```
#[macro_export]
macro_rules! export {
    ($($system:ty),+ $(,)?) => {
        const _: () = {
            #[unsafe(no_mangle)]
            static PURLIN_STAMP: $crate::Stamp = $crate::Stamp::OURS;

            #[unsafe(no_mangle)]
            fn purlin_systems(introduction: &$crate::Introduction) -> $crate::Registry {
                introduction.accept();
                $crate::Registry::new()$(.system::<$system>())+
            }
        };
    };
}

/// One build of a library, loaded.
pub(crate) struct Library {
    pub path: PathBuf,
    pub systems: Vec<SystemEntry>,
    /// Of the file as it was.
    pub hash: u64,
}

/// The file that a user's path means. `target/debug/game` stands for this platform's name of that library.
pub(crate) fn file_of(path: &Path) -> PathBuf {
    let named = match path.file_name() {
        Some(name) if path.extension().is_none() => path.with_file_name(libloading::library_filename(name)),
        _ => path.into(),
    };
    std::path::absolute(&named).unwrap_or(named)
}

fn explain(error: libloading::Error) -> Error {
    let help = "if there is no room for thread-local storage, build with the `[env]` table that `purlin new` \
                writes to `.cargo/config.toml`";
    if cfg!(target_os = "linux") { Error::from(error).help(help) } else { error.into() }
}

impl Library {
    /// `None` if the file still has the hash `known`.
    pub fn load(path: &Path, known: Option<u64>) -> Result<Option<Self>> {
        let bytes = codec::read_whole(path, MAX_BYTES)?;
        let hash = xxhash_rust::xxh3::xxh3_64(&bytes);
        if known == Some(hash) {
            return Ok(None);
        }
        Stamp::check(&bytes)?;
        // A copy under a new name leaves the linker free to write the file, and keeps the system's
        // loader from handing back the build before.
        let mut copy = tempfile::Builder::new().prefix("purlin-").suffix(std::env::consts::DLL_SUFFIX).tempfile()?;
        copy.write_all(&bytes).map_err(|error| Error::cannot_write(copy.path(), error))?;
        let copy = copy.into_temp_path();
        // SAFETY: these bytes are a library of our own build, as the module's comment sets out.
        let library = Box::leak(Box::new(unsafe { libloading::Library::new(&*copy) }.map_err(explain)?));
        // SAFETY: `export!` wrote both the stamp and this function, with this signature.
        let systems = unsafe { library.get::<fn(&Introduction) -> Registry>(b"purlin_systems") }?;
        let systems = systems(&Introduction::ours()).systems.into_iter();
        Ok(Some(Self {
            path: path.into(),
            systems: systems.map(|entry| SystemEntry { is_dynamic: true, ..entry }).collect(),
            hash,
        }))
    }

    /// `registry` with this library's systems. They replace those of its last build, and the same
    /// systems linked in.
    pub fn join(&self, registry: &Registry, last: Option<&Library>) -> Result<Registry> {
        let mut registry = registry.clone();
        let replaced = || self.systems.iter().chain(last.iter().flat_map(|last| &last.systems));
        registry.systems.retain(|known| replaced().all(|entry| entry.id != known.id));
        registry.systems.extend(&self.systems);
        registry.check_names().map(|()| registry)
    }
}
