//! Noticing that a loose file was saved.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{EventKind, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

/// A file counts as saved once it has been left alone for this long.
const QUIET: Duration = Duration::from_millis(100);

/// With each `..` taken out.
pub(crate) fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
        plain
    })
}

#[derive(Default)]
struct Files {
    watched: HashSet<PathBuf>,
    touched: HashMap<PathBuf, Instant>,
}

/// It watches folders, since an editor may replace a file instead of writing to it.
#[derive(Default)]
struct Folders {
    is_on: bool,
    watcher: Option<notify::RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    fault: Option<String>,
}

#[derive(Default)]
pub(crate) struct Watcher {
    files: Arc<Mutex<Files>>,
    folders: Mutex<Folders>,
}

impl Watcher {
    pub fn set_on(&self, is_on: bool) {
        let mut folders = self.folders.lock();
        if folders.is_on != is_on {
            *folders = Folders { is_on, ..Folders::default() };
        }
    }

    pub fn watch(&self, file: &Path) {
        let (mut folders, file) = (self.folders.lock(), plain(file));
        let Some(folder) = file.parent().filter(|_| folders.is_on).map(Path::to_owned) else { return };
        self.files.lock().watched.insert(file);
        if !folder.is_dir() || !folders.watched.insert(folder.clone()) {
            return;
        }
        let files = self.files.clone();
        let note = move |event: notify::Result<notify::Event>| {
            let mut files = files.lock();
            for path in event
                .into_iter()
                .filter(|event| !matches!(event.kind, EventKind::Access(_)))
                .flat_map(|event| event.paths)
            {
                if files.watched.contains(&path) {
                    files.touched.insert(path, Instant::now());
                }
            }
        };
        let watcher = folders.watcher.take().map_or_else(|| notify::recommended_watcher(note), Ok);
        let watching =
            watcher.and_then(|watcher| folders.watcher.insert(watcher).watch(&folder, RecursiveMode::NonRecursive));
        if let Err(error) = watching {
            folders.fault = Some(format!("files in {} will not reload when they are saved: {error}", folder.display()));
        }
    }

    /// The files that were saved since the last call, and what has gone wrong.
    pub fn take(&self) -> (Vec<PathBuf>, Option<String>) {
        let saved = self
            .files
            .lock()
            .touched
            .extract_if(|_, touched| touched.elapsed() >= QUIET)
            .map(|(path, _)| path)
            .collect();
        (saved, self.folders.try_lock().and_then(|mut folders| folders.fault.take()))
    }
}
