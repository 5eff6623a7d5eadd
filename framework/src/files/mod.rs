//! Files on disk: writing them whole, noticing that they were saved, and keeping a run's apart.

mod atomic;
mod ledger;
mod watch;

use std::path::{Path, PathBuf};

pub use atomic::AtomicFile;
pub(crate) use ledger::{FileLedger, Output, SAVE};
pub use watch::FileWatcher;

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path with the links and each `..` on the way to it followed, but not the file's own link.
fn entry_of(path: &Path) -> PathBuf {
    let entry = path.file_name().and_then(|name| Some(folder_of(path).canonicalize().ok()?.join(name)));
    entry.unwrap_or_else(|| path.into())
}

/// Where a write to `path` would go, whether or not a file is there yet.
fn resolve(path: &Path) -> PathBuf {
    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(entry_of(&folder_of(link).join(link.read_link().ok()?)));
    std::iter::successors(Some(entry_of(path)), follow).take(MAX_LINKS).last().unwrap_or_default()
}
