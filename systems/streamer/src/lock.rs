//! Locks that keep two processes from writing in one place.

use std::fs::{File, TryLockError};
use std::path::Path;

use purlin::{Error, Result};

/// Takes a lock that ends with the file that is returned, or with the process. `None` if another holds it.
/// It makes the file's folder if need be.
pub(crate) fn lock(path: &Path) -> Result<Option<File>> {
    let open = || {
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        File::options().create(true).append(true).open(path)
    };
    let file = open().map_err(|error| Error::cannot_write(path, error))?;
    // On a file system with no locks, everyone goes ahead: files are still replaced whole.
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}
