//! Writes a file so that it is whole or not there.

use std::fs::{DirEntry, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{folder_of, resolve};
use crate::error::{Error, Result};

/// An unfinished file's name is this and so many random letters.
const UNFINISHED: &str = ".unfinished";
const LETTERS: usize = 6;

/// A file that takes the place of another all at once, when it is [committed](Self::commit). Until
/// then, and if it is dropped or the process is killed, the old one stays as it was.
///
/// Through a symbolic link, it replaces what the link points to. It keeps the old file's permissions.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("scores.txt");
/// purlin::AtomicFile::replace(&path, b"3 : 1")?;
/// # Ok::<(), purlin::Error>(())
/// ```
#[derive(Debug)]
pub struct AtomicFile {
    /// As it was given, and with links followed.
    path: PathBuf,
    target: PathBuf,
    file: NamedTempFile,
}

impl AtomicFile {
    /// Replaces a file's contents, durably. A device or a pipe is simply written to.
    ///
    /// # Errors
    /// As for [`create`](Self::create) and [`commit`](Self::commit).
    pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, contents).map_err(|error| cannot_write(path, &error));
        }
        let mut file = Self::create(path)?;
        file.write_all(contents).map_err(|error| cannot_write(path, &error))?;
        file.commit()
    }

    /// As [`replace`](Self::replace), for one of the many files of a cache. It does not wait for the disk, so
    /// a loss of power may damage the file, and it does not [clear](Self::clear_unfinished) the folder. Nor does it
    /// follow a link, or keep the old file's permissions.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn replace_cached(path: &Path, contents: &[u8]) -> Result<()> {
        let mut file = Self::begin(path, path.into())?;
        let written = file.write_all(contents).and_then(|()| put_in_place(file.file, path));
        written.map_err(|error| cannot_write(path, &error))
    }

    /// Starts an empty file beside the one at `path`, and [clears](Self::clear_unfinished) that folder.
    ///
    /// # Errors
    /// If the folder does not exist or cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let target = resolve(path);
        Self::clear_unfinished(folder_of(&target));
        Self::begin(path, target)
    }

    fn begin(path: &Path, target: PathBuf) -> Result<Self> {
        // `tempfile`'s own files are for their owner alone.
        let make = |name: &Path| {
            let file = File::create_new(name)?;
            // The lock ends with the process, and so tells a file that is being written from one that was left.
            let _ = file.lock();
            // If another writer has just taken it for one that was left, this has `tempfile` try another name.
            if name.exists() { Ok(file) } else { Err(io::ErrorKind::AlreadyExists.into()) }
        };
        let file = tempfile::Builder::new().prefix(UNFINISHED).rand_bytes(LETTERS).make_in(folder_of(&target), make);
        let file = file.map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.into(), target, file })
    }

    /// Puts it in the old file's place. Once this returns, it survives a loss of power.
    ///
    /// # Errors
    /// If the disk is full, or the old file cannot be replaced.
    pub fn commit(self) -> Result<()> {
        let Self { path, target, file } = self;
        let commit = || {
            if let Ok(old) = target.metadata() {
                // Some file systems have none to set.
                let _ = file.as_file().set_permissions(old.permissions());
            }
            file.as_file().sync_all()?;
            put_in_place(file, &target)?;
            // The new name is on the disk only once its folder is. Not every folder can be opened or synced.
            match File::open(folder_of(&target)).map(|folder| folder.sync_all()) {
                Ok(Err(error))
                    if ![io::ErrorKind::InvalidInput, io::ErrorKind::Unsupported].contains(&error.kind()) =>
                {
                    Err(error)
                }
                _ => Ok(()),
            }
        };
        commit().map_err(|error| cannot_write(&path, &error))
    }

    /// Removes the unfinished files that killed processes have left in a folder.
    pub fn clear_unfinished(folder: &Path) {
        let are_random =
            |letters: &str| letters.len() == LETTERS && letters.bytes().all(|it| it.is_ascii_alphanumeric());
        let is_ours = |entry: &DirEntry| {
            entry.file_name().to_str().and_then(|name| name.strip_prefix(UNFINISHED)).is_some_and(are_random)
                && entry.file_type().is_ok_and(|kind| kind.is_file())
        };
        for entry in folder.read_dir().into_iter().flatten().flatten().filter(is_ours) {
            if let Ok(file) = File::open(entry.path())
                && file.try_lock().is_ok()
            {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

/// Only recent Windows, on NTFS, renames onto a file that is open. Any lets such a file be renamed and removed, and
/// whoever has it open goes on reading it.
fn put_in_place(file: NamedTempFile, target: &Path) -> io::Result<()> {
    match std::fs::rename(file.path(), target) {
        Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied && target.is_file() => {
            // No one clears this name, since for a moment it may be all that there is of the file.
            let mut name = target.file_name().unwrap_or_default().to_owned();
            name.push(".replaced");
            let move_aside = |aside: &Path| std::fs::rename(target, aside);
            let mut old = tempfile::Builder::new().prefix(&name).make_in(folder_of(target), move_aside)?;
            std::fs::rename(file.path(), target).inspect_err(|_| {
                old.disable_cleanup(true);
                let _ = std::fs::rename(old.path(), target);
            })
        }
        renamed => renamed,
    }
}

/// The error's own text would name the unfinished file.
fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let why = match error.kind() {
        io::ErrorKind::StorageFull => io::Error::other("the disk is full"),
        io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
        kind => kind.into(),
    };
    Error::cannot_write(path, why)
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.as_file_mut().seek(to)
    }
}
