//! The disk cache: a file for each resource, named after its content.
//!
//! So nothing in it is ever out of date, a new bake finds what it has in common with the last, and
//! the file system sees to fragmentation. Each file ends with a checksum of the rest and of its name.
//! One process at a time may write; any other only reads.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use purlin::{AtomicFile, Error, Result};
use purlin_interfaces::Usage;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::ledger::{Charge, Ledger};
use crate::lock::lock;

/// A file takes whole blocks of about this size.
const BLOCK: u64 = 4096;

#[derive(Default)]
struct Folder {
    path: Option<PathBuf>,
    /// Held by the process that may write, until a write fails.
    lock: Option<std::fs::File>,
    files: HashMap<u64, (SystemTime, Charge)>,
    by_age: BTreeSet<(SystemTime, u64)>,
    ledger: Arc<Ledger>,
}

#[derive(Default)]
pub(crate) struct Disk(Mutex<Folder>);

fn file_in(folder: &Path, key: u64) -> PathBuf {
    folder.join(format!("{key:016x}"))
}

impl Folder {
    fn remove(&mut self, key: u64) {
        self.files.remove(&key).map(|(used, _)| self.by_age.remove(&(used, key)));
        if let (Some(path), Some(_)) = (&self.path, &self.lock) {
            let _ = std::fs::remove_file(file_in(path, key));
        }
    }

    fn make_room(&mut self, bytes: u64) -> Option<Charge> {
        let bytes = bytes.next_multiple_of(BLOCK);
        while !self.ledger.fits(bytes) && bytes <= self.ledger.usage().budget {
            self.remove(self.by_age.first()?.1);
        }
        self.ledger.charge(bytes)
    }

    fn add(&mut self, key: u64, used: SystemTime, charge: Charge) {
        self.files.insert(key, (used, charge)).map(|(earlier, _)| self.by_age.remove(&(earlier, key)));
        self.by_age.insert((used, key));
    }
}

impl Disk {
    /// If this fails, the cache can still be read.
    pub fn open(&self, path: &Path, budget: u64) -> Result<()> {
        let mut folder = self.0.lock();
        if folder.path.as_deref() == Some(path) {
            folder.ledger.set_budget(budget);
            folder.make_room(0);
            return Ok(());
        }
        let (lock, fault) = match lock(&path.join("lock")) {
            Ok(None) => (None, Some(Error::new(format!("another process is using {}", path.display())))),
            Ok(lock) => (lock, None),
            Err(error) => (None, Some(error)),
        };
        *folder = Folder { path: Some(path.into()), lock, ..Folder::default() };
        folder.ledger.set_budget(budget);
        if folder.lock.is_some() {
            AtomicFile::clear_unfinished(path);
        }
        let found = path.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok().filter(|name| name.len() == 16)?;
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, u64::from_str_radix(&name, 16).ok()?, file.len()))
        });
        for (used, key, bytes) in found.collect::<BTreeSet<_>>() {
            match folder.make_room(bytes) {
                Some(charge) => folder.add(key, used, charge),
                None => folder.remove(key),
            }
        }
        fault.map_or(Ok(()), Err)
    }

    pub fn is_writable(&self) -> bool {
        let folder = self.0.lock();
        folder.lock.is_some() && folder.ledger.usage().budget > 0
    }

    pub fn has(&self, key: u64) -> bool {
        self.0.lock().files.contains_key(&key)
    }

    /// A damaged file is an error, and is forgotten. One that has gone is only forgotten.
    pub fn get(&self, key: u64) -> Result<Option<Vec<u8>>> {
        let mut folder = self.0.lock();
        let (Some(path), Some((used, charge))) = (folder.path.clone(), folder.files.remove(&key)) else {
            return Ok(None);
        };
        folder.by_age.remove(&(used, key));
        folder.add(key, SystemTime::now(), charge);
        drop(folder);
        let Ok(mut bytes) = std::fs::read(file_in(&path, key)) else {
            self.0.lock().remove(key);
            return Ok(None);
        };
        if bytes.split_last_chunk().is_some_and(|(data, sum)| u64::from_le_bytes(*sum) == xxh3_64_with_seed(data, key))
        {
            bytes.truncate(bytes.len() - 8);
            return Ok(Some(bytes));
        }
        self.0.lock().remove(key);
        Err(Error::new(format!("the disk cache in {} has damaged files, which are made anew", path.display())))
    }

    /// After one failure, it takes nothing more.
    pub fn put(&self, key: u64, bytes: &[u8]) -> Result<()> {
        let mut folder = self.0.lock();
        let path = folder.path.clone().filter(|_| folder.lock.is_some() && !folder.files.contains_key(&key));
        let Some((path, charge)) = path.and_then(|path| Some((path, folder.make_room(bytes.len() as u64 + 8)?))) else {
            return Ok(());
        };
        drop(folder);
        let written = AtomicFile::replace_cached(
            &file_in(&path, key),
            &[bytes, &xxh3_64_with_seed(bytes, key).to_le_bytes()].concat(),
        );
        let mut folder = self.0.lock();
        match &written {
            Ok(()) => folder.add(key, SystemTime::now(), charge),
            Err(_) if folder.lock.take().is_none() => return Ok(()),
            Err(_) => {}
        }
        written
    }

    pub fn clear(&self, age: Duration) {
        let mut folder = self.0.lock();
        while let Some(&(_, key)) = folder.by_age.first().filter(|(used, _)| used.elapsed().unwrap_or_default() >= age)
        {
            folder.remove(key);
        }
    }

    pub fn usage(&self) -> Usage {
        self.0.lock().ledger.usage()
    }
}
