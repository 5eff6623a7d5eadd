//! What the player has changed, and the file that keeps it.
//!
//! After the magic bytes and the version come a little-endian XXH3 of the rest, and then MessagePack:
//! for each changed object's stable name, its values or that it is gone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin::{AtomicFile, Module, Platform};
use purlin_interfaces::glam::DVec3;
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_64;

use crate::lock::lock;

const MAGIC: &[u8; 8] = b"PURLINWC";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Change {
    /// Where its group was baked, and where it is now.
    pub home: DVec3,
    pub place: DVec3,
    /// In MessagePack, or `None` if it was removed.
    pub values: Option<ByteBuf>,
}

type Table = BTreeMap<String, Arc<Change>>;

#[derive(Default)]
struct Shared {
    table: Mutex<Table>,
    fault: Mutex<Option<Error>>,
}

/// The file is written on a thread of its own, by the one process that holds its lock.
struct Writer {
    wake: SyncSender<()>,
    thread: JoinHandle<Result<()>>,
    shared: Arc<Shared>,
}

/// The files that this engine has open. A scene that replaces another starts before that one stops,
/// and so shares its file instead of finding it locked.
#[derive(Default)]
pub(crate) struct OpenChanges(BTreeMap<PathBuf, Weak<Writer>>);

impl Module for OpenChanges {
    const NAME: &str = "world changes";

    fn start(_: &mut Platform) -> Result<Self> {
        Ok(Self::default())
    }
}

impl OpenChanges {
    pub fn open(&mut self, path: PathBuf) -> Result<Changes> {
        if let Some(writer) = self.0.get(&path).and_then(Weak::upgrade) {
            return Ok(Changes { shared: writer.shared.clone(), writer: Some(writer), is_dirty: false });
        }
        let changes = Changes::open(path.clone())?;
        self.0.insert(path, changes.writer.as_ref().map(Arc::downgrade).unwrap_or_default());
        Ok(changes)
    }
}

#[derive(Default)]
pub(crate) struct Changes {
    shared: Arc<Shared>,
    writer: Option<Arc<Writer>>,
    is_dirty: bool,
}

fn read(path: &Path) -> Result<Table> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Table::new()),
        read => read?,
    };
    let header = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let (version, rest) = header.ok_or_else(|| Error::new("it is not a file of a world's changes"))?;
    match (u32::from_le_bytes(*version), rest.split_first_chunk()) {
        (VERSION, Some((checksum, body))) if u64::from_le_bytes(*checksum) == xxh3_64(body) => {
            Ok(rmp_serde::from_slice(body)?)
        }
        (VERSION, _) => Err(Error::new("it is damaged or cut short")),
        (version, _) => {
            Err(Error::new(format!("it has format version {version}, and this release reads version {VERSION}")))
        }
    }
}

fn write(path: &Path, shared: &Shared) -> Result<()> {
    let table = shared.table.lock().clone();
    let body = rmp_serde::to_vec_named(&table)?;
    AtomicFile::replace(path, &[&MAGIC[..], &VERSION.to_le_bytes(), &xxh3_64(&body).to_le_bytes(), &body].concat())
}

impl Changes {
    /// A file that cannot be read is an error, and so is never written over.
    fn open(path: PathBuf) -> Result<Self> {
        let lock = lock(&path.with_added_extension("lock"));
        let table = read(&path).map_err(|error| {
            let error = error.context(format!("cannot read the player's changes in {}", path.display()));
            error.help("the file is left as it is; move it away to start afresh, or set `streamer.save`")
        })?;
        let mut changes = Self {
            shared: Arc::new(Shared { table: table.into(), fault: None.into() }),
            writer: None,
            is_dirty: false,
        };
        let in_use = || Error::new(format!("another process is using {}", path.display()));
        match lock.and_then(|lock| lock.ok_or_else(in_use)) {
            Err(error) => *changes.shared.fault.lock() = Some(error),
            Ok(lock) => {
                let ((wake, woken), shared) = (sync_channel(1), changes.shared.clone());
                let thread = std::thread::Builder::new().name("world save".into()).spawn(move || {
                    let (_lock, mut is_saved) = (lock, true);
                    for () in woken {
                        is_saved = write(&path, &shared).map_err(|error| *shared.fault.lock() = Some(error)).is_ok();
                    }
                    if is_saved { Ok(()) } else { write(&path, &shared) }
                })?;
                changes.writer = Some(Arc::new(Writer { wake, thread, shared: changes.shared.clone() }));
            }
        }
        Ok(changes)
    }

    pub(super) fn get(&self, key: &str) -> Option<Arc<Change>> {
        self.shared.table.lock().get(key).cloned()
    }

    pub(super) fn set(&mut self, key: &str, change: Change) {
        let mut table = self.shared.table.lock();
        if table.get(key).is_none_or(|known| **known != change) {
            table.insert(key.into(), Arc::new(change));
            self.is_dirty = true;
        }
    }

    pub(super) fn each(&self, mut visit: impl FnMut(&str, &Change)) {
        self.shared.table.lock().iter().for_each(|(key, change)| visit(key, change));
    }

    pub fn count(&self) -> usize {
        self.shared.table.lock().len()
    }

    /// Starts a write, if there is news. Returns what has gone wrong since the last call.
    pub fn flush(&mut self) -> Option<Error> {
        if let Some(writer) = self.writer.as_ref().filter(|_| std::mem::take(&mut self.is_dirty)) {
            // If one is waiting already, that takes the news along.
            let _ = writer.wake.try_send(());
        }
        self.shared.fault.lock().take().map(|error| error.context("the player's changes are not being saved"))
    }

    /// Waits for the last write, unless another scene goes on with the file.
    pub fn close(&mut self) -> Result<()> {
        self.flush();
        let Some(Writer { wake, thread, .. }) = self.writer.take().and_then(Arc::into_inner) else { return Ok(()) };
        drop(wake);
        thread.join().unwrap_or_else(|_| Err(Error::new("the thread that saves the world panicked")))
    }
}
