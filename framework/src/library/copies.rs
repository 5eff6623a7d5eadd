//! The copy of a library that is loaded in its stead.
//!
//! A copy under a new name leaves the linker free to write the file, and keeps the system's loader from handing back
//! the build before.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

const PREFIX: &str = "purlin-loaded-";
/// A copy that is younger may be another process's, between its writing and its loading.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn load<T>(library: &Path, bytes: &[u8], open: impl Fn(&Path) -> Result<T>) -> Result<T> {
    let load_in = |folder: &Path| {
        let copy = tempfile::Builder::new().prefix(PREFIX).suffix(std::env::consts::DLL_SUFFIX).tempfile_in(folder);
        let mut copy = copy.map_err(|error| Error::cannot_write(folder, error))?;
        copy.write_all(bytes).map_err(|error| Error::cannot_write(copy.path(), error))?;
        open(&copy.into_temp_path())
    };
    let temporary = std::env::temp_dir();
    if cfg!(windows) {
        clear_unused(&temporary);
    }
    // The temporary folder may be mounted `noexec`.
    load_in(&temporary).or_else(|error| library.parent().and_then(|folder| load_in(folder).ok()).ok_or(error))
}

/// Windows removes no library that a process has loaded, so each load removes those of processes that have ended.
fn clear_unused(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age().is_some_and(|age| age > GRACE) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
#[test]
fn a_copy_that_cannot_run_in_the_temporary_folder_is_made_beside_the_library_and_not_left_there() {
    let folder = tempfile::tempdir().unwrap();
    let open = |copy: &Path| match copy.parent() == Some(folder.path()) {
        true => Ok(std::fs::read(copy)?),
        false => Err(Error::new("failed to map segment")),
    };
    assert_eq!(load(&folder.path().join("game"), b"code", open).unwrap(), b"code");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
