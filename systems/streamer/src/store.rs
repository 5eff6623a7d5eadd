//! Writing a file so that it is whole or not there.

use std::io::Write;
use std::path::Path;

use purlin::{Error, Result};
use tempfile::NamedTempFile;

/// What the names of unfinished files start with.
pub(crate) const UNFINISHED: &str = ".unfinished";

pub(crate) fn begin(folder: &Path) -> std::io::Result<NamedTempFile> {
    std::fs::create_dir_all(folder)?;
    tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, |path| std::fs::File::create_new(path))
}

/// A file that is `lasting` also survives a loss of power.
pub(crate) fn replace(path: &Path, parts: &[&[u8]], lasting: bool) -> Result<()> {
    let write = || {
        let mut file = begin(path.parent().unwrap_or(Path::new(".")))?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        if lasting {
            file.as_file().sync_all()?;
        }
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| cannot_write(path, &error))
}

/// The error's own text would name the unfinished file.
pub(crate) fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    let why: String = match error.kind() {
        std::io::ErrorKind::StorageFull => "the disk is full".into(),
        kind => kind.to_string(),
    };
    Error::cannot_write(path, Error::new(why))
}

/// Takes a lock that ends with the file that is returned, or with the process. `None` if another holds it.
pub(crate) fn lock(path: &Path) -> Result<Option<std::fs::File>> {
    let open = || {
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        std::fs::File::options().create(true).append(true).open(path)
    };
    let file = open().map_err(|error| cannot_write(path, &error))?;
    // On a file system with no locks, everyone goes ahead: files are still replaced whole.
    Ok((!matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))).then_some(file))
}

/// Removes what a killed process left. The caller holds the folder's lock.
pub(crate) fn remove_unfinished(folder: &Path) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(UNFINISHED)) {
        let _ = std::fs::remove_file(entry.path());
    }
}
