//! The file that keeps what the player has changed.
//!
//! After the magic bytes and the version come a little-endian XXH3 of the rest, and then the
//! [`Contents`] in MessagePack. Version 1 has each changed object's stable name, and its values or that it is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use parking_lot::{Mutex, MutexGuard};
use purlin::prelude::*;
use purlin::{AtomicFile, Module, Platform};
use purlin_interfaces::glam::DVec3;
use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_64;

use super::table::{Change, Contents, Fate, Source, Table};
use crate::lock::lock;

const MAGIC: &[u8; 8] = b"PURLINWC";
const VERSION: u32 = 2;

#[derive(Deserialize)]
struct FirstVersion {
    home: DVec3,
    place: DVec3,
    values: Option<ByteBuf>,
}

fn read(path: &Path) -> Result<Contents> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Contents::default()),
        read => read?,
    };
    let header = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let (version, rest) = header.ok_or_else(|| Error::new("it is not a file of a world's changes"))?;
    let body = rest.split_first_chunk().filter(|(sum, body)| u64::from_le_bytes(**sum) == xxh3_64(body));
    match (u32::from_le_bytes(*version), body) {
        (VERSION, Some((_, body))) => Ok(rmp_serde::from_slice(body)?),
        (1, Some((_, body))) => {
            let migrate = |(key, FirstVersion { home, place, values }): (String, _)| {
                let fate = values.map_or(Fate::Removed, Fate::Described);
                let change = Change { source: Source::Baked(home), place: Some(place), party: None, fate };
                (ObjectId::named(&key), Arc::new(change))
            };
            let objects = rmp_serde::from_slice::<BTreeMap<_, _>>(body)?.into_iter().map(migrate).collect();
            Ok(Contents { objects, ..Contents::default() })
        }
        (1 | VERSION, None) => Err(Error::new("it is damaged or cut short")),
        (version, _) => {
            Err(Error::new(format!("it has format version {version}, and this release reads versions 1 to {VERSION}")))
        }
    }
}

fn write(path: &Path, contents: &Contents) -> Result<()> {
    let body = rmp_serde::to_vec_named(contents)?;
    AtomicFile::replace(path, &[&MAGIC[..], &VERSION.to_le_bytes(), &xxh3_64(&body).to_le_bytes(), &body].concat())
}

/// One file's table, which all the scenes that play in that world share.
#[derive(Default)]
struct Shared {
    table: Mutex<Table>,
    fault: Mutex<Option<Error>>,
    /// How many scenes have begun to play on from it.
    scenes: AtomicU64,
}

impl Shared {
    fn contents(&self) -> Contents {
        self.table.lock().contents().clone()
    }
}

/// The file is written on a thread of its own, by the one process that holds its lock.
struct Writer {
    path: PathBuf,
    wake: SyncSender<()>,
    thread: JoinHandle<Result<()>>,
    shared: Arc<Shared>,
}

/// A game that has been begun anew in this run, with the files whose worlds it has got to so far.
#[derive(Default)]
pub(crate) struct FreshStart(pub Option<BTreeSet<PathBuf>>);

/// The files that this engine has open. A scene that replaces another starts before that one stops,
/// and so shares its file instead of finding it locked.
#[derive(Default)]
pub(crate) struct OpenChanges {
    writers: BTreeMap<PathBuf, Weak<Writer>>,
    opened: BTreeSet<PathBuf>,
    pub fresh_start: Arc<Mutex<FreshStart>>,
}

impl Module for OpenChanges {
    const NAME: &str = "world changes";

    fn start(_: &mut Platform) -> Result<Self> {
        Ok(Self::default())
    }
}

impl OpenChanges {
    /// Also returns whether this engine opens the file for the first time.
    pub fn open(&mut self, path: PathBuf) -> Result<(Changes, bool)> {
        let changes = match self.writers.get(&path).and_then(Weak::upgrade) {
            Some(writer) => Changes { shared: writer.shared.clone(), writer: Some(writer), ..Changes::default() },
            None => Changes::open(path.clone())?,
        };
        self.writers.insert(path.clone(), changes.writer.as_ref().map(Arc::downgrade).unwrap_or_default());
        Ok((changes, self.opened.insert(path)))
    }
}

/// How a scene begins.
pub(crate) enum Beginning {
    /// From the file.
    Onward,
    NewGame,
    Loaded(Contents),
}

/// The default is kept in no file.
#[derive(Default)]
pub(crate) struct Changes {
    shared: Arc<Shared>,
    writer: Option<Arc<Writer>>,
    /// A scene that starts may yet fail and leave the old one running. Until it has run, it has a table of
    /// its own, here with whether that is a new game's.
    draft: Option<(Mutex<Table>, bool)>,
    /// The count of scenes when this one last played.
    scenes: u64,
}

impl Changes {
    /// A file that cannot be read is an error, and so is never written over.
    fn open(path: PathBuf) -> Result<Self> {
        let lock = lock(&path.with_added_extension("lock"));
        let contents = read(&path).map_err(|error| {
            let error = error.context(format!("cannot read the player's changes in {}", path.display()));
            error.help("the file is left as it is; move it away to start afresh, or set `streamer.save`")
        })?;
        let shared = Arc::new(Shared { table: Table::new(contents).into(), ..Shared::default() });
        let in_use = || Error::new(format!("another process is using {}", path.display()));
        let lock = match lock.and_then(|lock| lock.ok_or_else(in_use)) {
            Ok(lock) => lock,
            Err(error) => {
                *shared.fault.lock() = Some(error);
                return Ok(Self { shared, ..Self::default() });
            }
        };
        let (wake, woken) = sync_channel(1);
        let thread = std::thread::Builder::new().name("world save".into()).spawn({
            let (path, shared) = (path.clone(), shared.clone());
            move || {
                let (_lock, mut is_saved) = (lock, true);
                for () in woken {
                    let written = write(&path, &shared.contents());
                    is_saved = written.map_err(|error| *shared.fault.lock() = Some(error)).is_ok();
                }
                if is_saved { Ok(()) } else { write(&path, &shared.contents()) }
            }
        })?;
        Ok(Self {
            writer: Some(Arc::new(Writer { path, wake, thread, shared: shared.clone() })),
            shared,
            ..Self::default()
        })
    }

    pub fn begin(&mut self, beginning: Beginning) {
        let (is_new_game, known) = (matches!(beginning, Beginning::NewGame), self.shared.contents());
        let mut table = match beginning {
            Beginning::Onward => {
                let mut table = Table::new(known.clone());
                table.renumber();
                table
            }
            Beginning::NewGame => Table::default(),
            Beginning::Loaded(contents) => Table::new(contents),
        };
        table.is_dirty = *table.contents() != known;
        self.draft = Some((table.into(), is_new_game));
    }

    /// Makes what the scene began with the file's. A new game leaves the old one in a file beside that.
    /// Returns whether another scene has played in the world since the last call.
    pub fn commit(&mut self) -> bool {
        let Some((table, is_new_game)) = self.draft.take() else {
            let scenes = self.shared.scenes.load(Relaxed);
            return std::mem::replace(&mut self.scenes, scenes) != scenes;
        };
        self.scenes = self.shared.scenes.fetch_add(1, Relaxed) + 1;
        let mut table = table.into_inner();
        if let Some(writer) = self.writer.as_ref().filter(|_| is_new_game && table.is_dirty)
            && let Err(error) = write(&writer.path.with_added_extension("old"), &self.shared.contents())
        {
            *self.shared.fault.lock() = Some(error);
        }
        let mut shared = self.shared.table.lock();
        table.is_dirty |= shared.is_dirty;
        *shared = table;
        false
    }

    /// Has it work on a table of its own until the next [`commit`](Self::commit), so that the file stays as it is.
    pub fn set_aside(&mut self) {
        self.draft.get_or_insert_with(|| (Table::new(self.shared.contents()).into(), false));
    }

    /// Whether the next [`commit`](Self::commit) will say that another scene has played in the world.
    pub fn is_behind(&self) -> bool {
        self.draft.is_none() && self.scenes != self.shared.scenes.load(Relaxed)
    }

    pub fn set_behind(&mut self, is_behind: bool) {
        self.scenes = self.shared.scenes.load(Relaxed).wrapping_sub(is_behind.into());
    }

    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.draft.as_ref().map_or(&self.shared.table, |(table, _)| table).lock()
    }

    /// Starts a write, if there is news. Returns what has gone wrong since the last call.
    pub fn flush(&mut self) -> Option<Error> {
        if let Some(writer) = self.writer.as_ref().filter(|_| std::mem::take(&mut self.shared.table.lock().is_dirty)) {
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
