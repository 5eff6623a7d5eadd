//! The queue of loads, and the state of each.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use purlin::{Asset, AssetPath, Error, Loading, Result};
use purlin_interfaces::{Import, Importer, Resources};

const MAX_FILE_BYTES: u64 = 4 << 30;

struct Load {
    path: AssetPath,
    result: OnceLock<Result<Asset>>,
    /// The loads that its importer asked for, which stay shared for as long as this one lasts.
    parts: Mutex<Vec<Arc<Load>>>,
}

struct Holder(Arc<Load>);

impl Loading for Holder {
    fn is_ready(&self) -> bool {
        self.0.result.get().is_some()
    }

    fn wait(&self) -> Result<Asset> {
        self.0.result.wait().clone()
    }
}

#[derive(Default)]
struct Known {
    loads: HashMap<AssetPath, Weak<Load>>,
    /// Entries of ended loads are swept out whenever there are this many.
    sweep_at: usize,
}

pub(crate) struct Loader {
    importers: Mutex<HashMap<String, Importer>>,
    known: Mutex<Known>,
    /// `None` once closed.
    sender: Mutex<Option<Sender<Weak<Load>>>>,
    queue: Receiver<Weak<Load>>,
    closed: AtomicBool,
}

impl Default for Loader {
    fn default() -> Self {
        let (sender, queue) = crossbeam_channel::unbounded();
        Self {
            importers: Mutex::default(),
            known: Mutex::default(),
            sender: Mutex::new(Some(sender)),
            queue,
            closed: AtomicBool::new(false),
        }
    }
}

impl Loader {
    /// The life of a loading thread.
    pub fn serve(&self) {
        for load in self.queue.iter().filter_map(|load| load.upgrade()) {
            self.complete(&load, true);
        }
    }

    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
        *self.sender.lock() = None;
    }

    /// Returns the load of `path`, and whether it is new.
    fn find(&self, path: &AssetPath) -> (Arc<Load>, bool) {
        let mut known = self.known.lock();
        if let Some(load) = known.loads.get(path).and_then(Weak::upgrade) {
            return (load, false);
        }
        if known.loads.len() >= known.sweep_at {
            known.loads.retain(|_, load| load.strong_count() > 0);
            known.sweep_at = 2 * known.loads.len() + 64;
        }
        let load = Arc::new(Load { path: path.clone(), result: OnceLock::new(), parts: Mutex::default() });
        known.loads.insert(path.clone(), Arc::downgrade(&load));
        (load, true)
    }

    /// Imports the file, or waits for the thread that is doing so.
    fn complete<'a>(&self, load: &'a Load, may_nest: bool) -> &'a Result<Asset> {
        load.result.get_or_init(|| {
            let imported = catch_unwind(AssertUnwindSafe(|| self.import(load, may_nest)));
            let imported = imported.unwrap_or_else(|_| Err(Error::new("its importer gave up on it")));
            imported.map_err(|error| error.context(format!("cannot load {}", load.path)))
        })
    }

    fn import(&self, load: &Load, may_nest: bool) -> Result<Asset> {
        if self.closed.load(Ordering::Relaxed) {
            return Err(Error::new("the engine is stopping"));
        }
        let extension = load.path.extension();
        let importer = self.importers.lock().get(&extension).copied();
        let importer = importer.ok_or_else(|| Error::new(format!("nothing imports `.{extension}` files")))?;
        importer(read(&load.path)?, &Importing { loader: self, load, may_nest })
    }
}

fn read(path: &AssetPath) -> Result<Vec<u8>> {
    match std::fs::metadata(path.as_path())? {
        file if !file.is_file() => Err(Error::new("it is not a file")),
        file if file.len() > MAX_FILE_BYTES => Err(Error::new("it is larger than 4 GiB")),
        _ => Ok(std::fs::read(path.as_path())?),
    }
}

impl Resources for Loader {
    fn register(&self, extensions: &[&str], importer: Importer) {
        self.importers.lock().extend(extensions.iter().map(|&extension| (extension.into(), importer)));
    }

    fn request(&self, path: &AssetPath) -> Box<dyn Loading> {
        let (load, is_new) = self.find(path);
        if is_new && self.sender.lock().as_ref().is_none_or(|sender| sender.send(Arc::downgrade(&load)).is_err()) {
            self.complete(&load, false);
        }
        Box::new(Holder(load))
    }
}

struct Importing<'a> {
    loader: &'a Loader,
    load: &'a Load,
    may_nest: bool,
}

impl Import for Importing<'_> {
    fn path(&self) -> &AssetPath {
        &self.load.path
    }

    fn read(&self, path: &AssetPath) -> Result<Vec<u8>> {
        read(path).map_err(|error| error.context(format!("cannot read {path}")))
    }

    /// A file may use only files of other kinds that use none themselves, so that two files that
    /// name each other are an error and not a deadlock.
    fn load(&self, path: &AssetPath) -> Result<Asset> {
        let importer =
            |path: &AssetPath| self.loader.importers.lock().get(&path.extension()).map(|&importer| importer as usize);
        if !self.may_nest || importer(path) == importer(&self.load.path) {
            return Err(Error::new(format!("it cannot use {path}, which may use further files itself")));
        }
        let (part, _) = self.loader.find(path);
        let asset = self.loader.complete(&part, false).clone();
        self.load.parts.lock().push(part);
        asset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loader of this crate's own source files, and a path to one of them that differs by `number`.
    fn loader() -> (Loader, impl Fn(usize) -> AssetPath) {
        let loader = Loader::default();
        loader.register(&["rs"], |bytes, _| Ok(Arc::new(bytes)));
        (loader, |number| {
            AssetPath::new(format!("{}/{}src/lib.rs", env!("CARGO_MANIFEST_DIR"), "src/../".repeat(number)))
        })
    }

    #[test]
    fn a_file_is_loaded_once_for_all_who_hold_it_and_freed_with_the_last() {
        let (loader, path) = loader();
        let holders = [0, 0].map(|number| loader.request(&path(number)));
        assert!(!holders[0].is_ready());
        *loader.sender.lock() = None;
        loader.serve();
        let [first, second] = holders.map(|holder| holder.wait().unwrap());
        assert!(Arc::ptr_eq(&first, &second) && Arc::strong_count(&first) == 2);
        assert_eq!(first.downcast_ref::<Vec<u8>>().unwrap(), include_bytes!("lib.rs"));
    }

    #[test]
    fn t5_closing_abandons_a_hundred_pending_loads_and_leaves_nobody_waiting() {
        let (loader, path) = loader();
        let holders: Vec<_> = (0..100).map(|number| loader.request(&path(number))).collect();
        loader.close();
        loader.serve();
        assert!(holders.iter().all(|holder| holder.wait().unwrap_err().to_string().contains("the engine is stopping")));
    }
}
