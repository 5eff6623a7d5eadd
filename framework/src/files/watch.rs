//! Notices that files were saved.
//!
//! An editor may replace a file, and a tool may replace its whole folder. So what is watched is each folder
//! on the way to a file. When one of those comes or goes, the watches are set up anew.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use notify::event::ModifyKind;
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::{entry_of, folder_of, resolve};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// A file counts as saved once it has been left alone for this long.
const QUIET: Duration = Duration::from_millis(100);

/// Where a file really is, its time and its size.
type Look = Option<(PathBuf, SystemTime, u64)>;

fn look_at(file: &Path) -> Look {
    let facts = file.metadata().ok()?;
    Some((resolve(file), facts.modified().ok()?, facts.len()))
}

/// What the watcher's thread shares. Events name entries of real folders.
#[derive(Default)]
struct Shared {
    /// For a file's entry, and for its target's if it is a link: the paths by which it was asked for.
    files: HashMap<PathBuf, HashSet<PathBuf>>,
    /// The entries of the folders and links on the way to any.
    ways: HashSet<PathBuf>,
    touched: HashMap<PathBuf, Instant>,
    rearranged: Option<Instant>,
}

impl Shared {
    fn note(&mut self, event: &notify::Event) {
        let now = Instant::now();
        let moves =
            matches!(event.kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        if event.need_rescan() || moves && event.paths.iter().any(|path| self.ways.contains(path)) {
            self.rearranged = Some(now);
        }
        let files = event.paths.iter().filter_map(|path| self.files.get(path)).flatten();
        self.touched.extend(files.map(|file| (file.clone(), now)));
    }
}

/// Tells which of some files have been saved, replaced or removed. It follows symbolic links, and goes on
/// when a folder is deleted and made again. It has a thread from its first file until it is dropped.
#[derive(Default)]
pub struct FileWatcher {
    shared: Arc<Mutex<Shared>>,
    watcher: Option<RecommendedWatcher>,
    files: HashMap<PathBuf, Look>,
    /// The folders whose ways are known, as they were named, and the real ones that are watched.
    walked: HashSet<PathBuf>,
    watched: HashSet<PathBuf>,
}

impl FileWatcher {
    /// Adds a file, which need not exist yet.
    ///
    /// # Errors
    /// If the operating system will not watch its folder.
    pub fn watch(&mut self, file: &Path) -> Result<()> {
        if self.files.contains_key(file) {
            return Ok(());
        }
        self.files.insert(file.into(), look_at(file));
        self.arm(file).inspect_err(|_| _ = self.files.remove(file))
    }

    /// The files that have changed since the last call, as they were given to [`watch`](Self::watch).
    pub fn take(&mut self) -> Vec<PathBuf> {
        let is_quiet = |since: &mut Instant| since.elapsed() >= QUIET;
        if self.shared.lock().rearranged.take_if(is_quiet).is_some() {
            self.start_anew();
        }
        let saved: Vec<PathBuf> =
            self.shared.lock().touched.extract_if(|_, since| is_quiet(since)).map(|(file, _)| file).collect();
        for file in &saved {
            // It may be a link that points elsewhere now.
            self.arm_again(file);
            self.files.insert(file.clone(), look_at(file));
        }
        saved
    }

    /// What has happened in a folder that nobody watched shows in how its files look.
    fn start_anew(&mut self) {
        let touched = std::mem::take(&mut self.shared.lock().touched);
        let files = std::mem::take(&mut self.files);
        *self = Self { shared: Arc::new(Mutex::new(Shared { touched, ..Shared::default() })), ..Self::default() };
        for (file, look) in &files {
            self.arm_again(file);
            if look_at(file) != *look {
                self.shared.lock().touched.insert(file.clone(), Instant::now());
            }
        }
        self.files = files;
    }

    fn arm_again(&mut self, file: &Path) {
        if let Err(error) = self.arm(file) {
            tracing::warn!("{error}");
        }
    }

    fn arm(&mut self, file: &Path) -> Result<()> {
        let named = std::path::absolute(file)?;
        for path in [resolve(&named), named] {
            let new: Vec<&Path> =
                path.ancestors().skip(1).take_while(|&folder| self.walked.insert(folder.into())).collect();
            for folder in new.into_iter().rev() {
                // Both the name, which may be a link, and what it leads to.
                let real = folder.canonicalize().ok();
                self.shared.lock().ways.extend(real.iter().cloned().chain([entry_of(folder)]));
                let Some(real) = real.filter(|real| !self.watched.contains(real)) else { continue };
                let Err(error) = self.watch_folder(&real) else {
                    self.watched.insert(real);
                    continue;
                };
                self.walked.remove(folder);
                // Folders farther up may be closed to this user.
                if folder == folder_of(&path) {
                    return Err(Error::from(error)
                        .context(format!("files in {} will not reload when they are saved", folder.display())));
                }
            }
            self.shared.lock().files.entry(entry_of(&path)).or_default().insert(file.into());
        }
        Ok(())
    }

    fn watch_folder(&mut self, folder: &Path) -> notify::Result<()> {
        let shared = self.shared.clone();
        let note = move |event: notify::Result<notify::Event>| event.iter().for_each(|event| shared.lock().note(event));
        let start = || RecommendedWatcher::new(note, Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = self.watcher.take().map_or_else(start, Ok)?;
        self.watcher.insert(watcher).watch(folder, RecursiveMode::NonRecursive)
    }
}

impl std::fmt::Debug for FileWatcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.files.keys()).finish()
    }
}
