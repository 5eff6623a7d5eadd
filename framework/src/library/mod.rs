//! Systems in dynamic libraries.
//!
//! # Why calling into a library is sound
//!
//! Rust has no stable ABI, so a library is run only if it was built against the very same build of
//! this crate. Its [`Stamp`] says so, and is read from the file before the file is loaded. Types of
//! other crates meet only through `TypeId`s, and one that kept its id through an edit is caught by
//! `builds`. Memory passes both ways, so both sides must allocate from one heap: see `allocator`.
//!
//! A library has its own copy of every static. Those that matter are led to the program's: the log,
//! the profile and others by the [`Introduction`], and the task manager's by pointers in each pool.
//!
//! A library is never unloaded, since values, vtables and names of its own stay in the engine.
#![allow(unsafe_code)]

mod allocator;
mod builds;
mod copies;
mod export;
mod introduction;
mod stamp;

use std::path::{Path, PathBuf};

pub(crate) use builds::{Admission, Shape, has_changed, layout, share};
pub use builds::{Definitions, share_asset};
pub use export::{Export, ExportModule};
pub use introduction::Introduction;
pub use stamp::Stamp;

use crate::codec;
use crate::error::{Error, Result};
use crate::platform::ModuleEntry;
use crate::system::{Registry, SystemEntry};

const MAX_BYTES: u64 = 4 << 30;

/// One build of a library, loaded.
pub(crate) struct Library {
    pub path: PathBuf,
    pub systems: Vec<SystemEntry>,
    modules: Vec<ModuleEntry>,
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

fn own_allocator(side: &str) -> Error {
    Error::new(format!("{side} has a `#[global_allocator]` of its own, and one side would free the other's memory"))
        .help("a program and its libraries must all use the system's allocator")
}

impl Library {
    /// `None` if the file still has the hash `known`.
    pub fn load(path: &Path, known: Option<u64>) -> Result<Option<(Self, Admission)>> {
        let bytes = codec::read_whole(path, MAX_BYTES)?;
        let hash = xxhash_rust::xxh3::xxh3_64(&bytes);
        if known == Some(hash) {
            return Ok(None);
        }
        Stamp::check(&bytes)?;
        if !allocator::is_the_systems() {
            return Err(own_allocator("this program"));
        }
        // SAFETY: these bytes are a library of our own build, as the module's comment sets out.
        let library = copies::load(path, &bytes, |copy| unsafe { libloading::Library::new(copy) }.map_err(explain))?;
        let library = Box::leak(Box::new(library));
        // SAFETY: `export!` wrote both the stamp and this function, with this signature.
        let exports = unsafe { library.get::<fn(&Introduction) -> Option<Registry>>(b"purlin_systems") }?;
        let introduction = Introduction::ours();
        let Registry { systems, modules, .. } = exports(&introduction).ok_or_else(|| own_allocator("it"))?;
        let (definitions, copy) =
            introduction.answer.get().ok_or_else(|| Error::new("it does not say how its types are defined"))?;
        let systems = systems.into_iter().map(|entry| SystemEntry { is_dynamic: true, ..entry }).collect();
        Ok(Some((Self { path: path.into(), systems, modules, hash }, Admission::of(definitions, copy)?)))
    }

    /// `registry` with this library's systems and modules. They replace those of its last build, and the
    /// same ones linked in.
    pub fn join(&self, registry: &Registry, last: Option<&Library>) -> Result<Registry> {
        let mut registry = registry.clone();
        let replaced = || self.systems.iter().chain(last.iter().flat_map(|last| &last.systems));
        registry.systems.retain(|known| replaced().all(|entry| entry.id != known.id));
        registry.systems.retain(|known| !self.systems.iter().any(|entry| known.gives_way_to(entry.name)));
        registry.systems.extend(&self.systems);
        let replaced = || self.modules.iter().chain(last.iter().flat_map(|last| &last.modules));
        registry.modules.retain(|known| replaced().all(|entry| entry.id != known.id));
        registry.modules.extend(&self.modules);
        registry.check_names().map(|()| registry)
    }
}
