//! Noticing that a loose file was saved.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use purlin::FileWatcher;

/// It is `None` while it is off, and keeps what has gone wrong for the next frame.
#[derive(Default)]
pub(crate) struct Watcher(Mutex<Option<(FileWatcher, Option<String>)>>);

impl Watcher {
    pub fn set_on(&self, is_on: bool) {
        let mut watcher = self.0.lock();
        *watcher = is_on.then(|| watcher.take().unwrap_or_default());
    }

    pub fn watch(&self, file: &Path) {
        if let Some((watcher, fault)) = &mut *self.0.lock()
            && let Err(error) = watcher.watch(file)
        {
            *fault = Some(error.to_string());
        }
    }

    /// The files that were saved since the last call, and what has gone wrong. A frame does not wait for a load.
    pub fn take(&self) -> (Vec<PathBuf>, Option<String>) {
        let take = |(watcher, fault): &mut (FileWatcher, Option<String>)| (watcher.take(), fault.take());
        self.0.try_lock().and_then(|mut watcher| watcher.as_mut().map(take)).unwrap_or_default()
    }
}
