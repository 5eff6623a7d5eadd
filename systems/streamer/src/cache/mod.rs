//! The caches between a slow source and the GPU, and the threads that fill them.

mod convert;
mod disk;
mod ledger;
mod loose;
mod marked;
mod packed;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod ticket;
mod upload;
mod watch;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use purlin::{Asset, AssetPath, Error, Module, Platform, Result};
use purlin_interfaces::{Claim, Importer, Need, Predictor, Resources, Tier, Uploader, Usage};

use crate::pack::Pack;
use crate::profile::Profile;
pub(crate) use state::{Fault, Key};
use state::{List, Resident, State};
pub(crate) use ticket::Ticket;

/// Loads that run at once, so that one can read while the other imports. It also bounds the files
/// that are open at once.
const THREADS: usize = 2;

pub(crate) type MakePredictor = fn() -> Box<dyn Predictor>;

#[derive(Default)]
pub(crate) struct Cache {
    this: Weak<Cache>,
    state: Mutex<State>,
    /// For the loading threads, and for those who wait for them.
    has_work: Condvar,
    has_arrived: Condvar,
    arrivals: AtomicU64,
    importers: Mutex<HashMap<String, Importer>>,
    uploads: Mutex<upload::Uploads>,
    pub source: source::Source,
    pub disk: disk::Disk,
    /// With no world, the disk cache is opened only once a texture is to be converted: this folder, with this budget.
    pub unopened_disk: Mutex<Option<(PathBuf, u64)>>,
    pub watcher: watch::Watcher,
    pub predictors: Mutex<Vec<(String, MakePredictor)>>,
    /// What went wrong where nobody was waiting for an answer. The streamer warns of it.
    pub notices: Mutex<Vec<String>>,
}

/// One load, as a thread takes it from the queue.
struct Job {
    key: Key,
    version: u32,
    /// With none, it goes only as far as the disk cache.
    seconds: Option<f32>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, is_refusal: false }
    }
}

impl Cache {
    fn new(ram_budget: u64) -> Arc<Self> {
        let cache = Arc::new_cyclic(|this| Self { this: this.clone(), ..Self::default() });
        cache.set_budgets(ram_budget, 0);
        cache
    }

    pub fn set_budgets(&self, ram: u64, gpu: u64) {
        let mut state = self.state.lock();
        state.ram.set_budget(ram);
        state.gpu.set_budget(gpu);
        // Evicts what it can of what is over a lowered budget.
        let _ = (state.reserve(Tier::Ram, 0, 0.0), state.reserve(Tier::Gpu, 0, 0.0));
    }

    pub fn uploader(&self) -> Option<Arc<dyn Uploader>> {
        self.state.lock().uploader.clone()
    }

    /// Makes a pack's resources loadable. A pack that was baked again takes the old one's place.
    pub fn mount(&self, pack: Arc<Pack>) {
        let mut state = self.state.lock();
        state.packs.retain(|known| Arc::strong_count(known) > 1);
        state.packs.push(pack);
    }

    /// The loads and the uploads that wait.
    pub fn backlog(&self) -> [usize; 2] {
        let state = self.state.lock();
        [List::ToLoad, List::ToUpload].map(|list| state.len(list))
    }

    /// Each resource of a pack that is anywhere, with the nearest tier that has it.
    pub fn holdings(&self, pack: u64, mut visit: impl FnMut(u32, Tier)) {
        for (key, entry) in &self.state.lock().entries {
            match *key {
                Key::Packed(of, id) if of == pack && entry.gpu.is_some() => visit(id, Tier::Gpu),
                Key::Packed(of, id) if of == pack && entry.ram.is_some() => visit(id, Tier::Ram),
                _ => {}
            }
        }
    }

    /// Returns when a load has ended since `arrivals` was read, or after a short while.
    pub fn wait_for_arrival(&self, arrivals: u64) {
        let mut state = self.state.lock();
        if self.arrivals() == arrivals {
            self.has_arrived.wait_for(&mut state, Duration::from_millis(50));
        }
    }

    fn notice(&self, message: impl ToString) {
        const KEPT: usize = 100;
        let mut notices = self.notices.lock();
        if notices.len() < KEPT {
            notices.push(message.to_string());
        }
    }

    /// What the disk cache has under a key.
    fn cached(&self, key: u64) -> Option<Vec<u8>> {
        self.disk.get(key).map_err(|damage| self.notice(damage)).ok().flatten()
    }

    fn keep(&self, key: u64, bytes: &[u8]) {
        if let Err(error) = self.disk.put(key, bytes) {
            self.notice(format!("the disk cache takes no more: {error}"));
        }
    }

    /// The life of a loading thread.
    fn serve(&self) {
        loop {
            let mut state = self.state.lock();
            self.has_work.wait_while(&mut state, |state| !state.is_closed && state.len(List::ToLoad) == 0);
            if state.is_closed {
                return;
            }
            drop(state);
            self.load_next();
        }
    }

    /// Returns `false` if the queue is empty.
    fn load_next(&self) -> bool {
        let mut state = self.state.lock();
        let Some(key) = state.first(List::ToLoad).cloned() else { return false };
        let entry = state.entry(&key);
        let job = Job { version: entry.version, seconds: entry.needed_in_ram(), key };
        entry.is_busy = true;
        state.settle(&job.key);
        drop(state);

        let _zone = purlin::profile::zone("load");
        let loaded = catch_unwind(AssertUnwindSafe(|| match &job.key {
            Key::File(path) => self.import(path, &job, true).map(Some),
            Key::Packed(pack, id) => self.unpack(*pack, *id, job.seconds),
        }));
        let mut state = self.state.lock();
        state.entry(&job.key).is_busy = false;
        self.end(&mut state, &job, loaded.unwrap_or_else(|_| Err(Error::new("its importer gave up on it").into())));
        true
    }

    fn end(&self, state: &mut State, job: &Job, loaded: Result<Option<Resident>, Fault>) {
        let room_will_come = state.len(List::ToUpload) > 0;
        let entry = state.entry(&job.key);
        let tried = entry.tried;
        (entry.tried, entry.used) = (entry.tried.max(job.version), Instant::now());
        match loaded {
            Ok(None) => entry.is_on_disk = true,
            Ok(Some(_)) if entry.ram.as_ref().is_some_and(|known| known.version >= job.version) => {}
            Ok(Some(resident)) => {
                (entry.ram, entry.faults) =
                    (Some(Arc::new(Resident { version: job.version, ..resident })), [None, None])
            }
            Err(fault)
                if fault.is_refusal
                    && room_will_come
                    && entry.claims.iter().all(|(_, need)| need.tier == Tier::Gpu) =>
            {
                (entry.is_parked, entry.tried) = (true, tried);
                state.parked.push(job.key.clone());
            }
            // It was saved again meanwhile.
            Err(_) if job.version != entry.version => {}
            Err(Fault { error, is_refusal }) => {
                let error = match &job.key {
                    Key::File(path) => error.context(format!("cannot load {path}")),
                    Key::Packed(..) => error,
                };
                if job.version > 0 && (entry.ram.is_some() || entry.gpu.is_some()) {
                    self.notice(format!("the last good version stays: {error}"));
                } else {
                    entry.faults[0] = Some(Fault { error, is_refusal });
                }
            }
        }
        self.announce(state, &job.key);
    }

    /// Has a resource loaded again. Those who claim it keep the old one until then.
    fn outdate(&self, state: &mut State, key: &Key) {
        let entry = state.entry(key);
        (entry.version, entry.faults) = (entry.version + 1, [None, None]);
        if entry.claims.is_empty() {
            (entry.ram, entry.gpu) = (None, None);
        }
        self.settle(state, key);
    }

    fn announce(&self, state: &mut State, key: &Key) {
        self.settle(state, key);
        self.arrivals.fetch_add(1, Ordering::Relaxed);
        self.has_arrived.notify_all();
    }

    fn settle(&self, state: &mut State, key: &Key) {
        state.settle(key);
        self.wake_if_needed(state);
    }

    fn wake_if_needed(&self, state: &State) {
        if state.len(List::ToLoad) > 0 {
            self.has_work.notify_one();
        }
    }

    /// Loads that have not begun are abandoned.
    fn close(&self) {
        self.state.lock().is_closed = true;
        self.source.close();
        self.has_work.notify_all();
        self.has_arrived.notify_all();
    }
}

impl Resources for Cache {
    fn register(&self, extensions: &[&str], importer: Importer) {
        self.importers.lock().extend(extensions.iter().map(|&extension| (extension.into(), importer)));
    }

    fn request(&self, path: &AssetPath, need: Need) -> Box<dyn Claim> {
        Box::new(self.claim(Key::File(path.clone()), need))
    }

    fn look_up(&self, path: &AssetPath) -> Option<Asset> {
        let mut state = self.state.lock();
        let entry = state.entries.get_mut(&Key::File(path.clone()))?;
        entry.used = Instant::now();
        Some(entry.ram.as_ref()?.asset.clone())
    }

    fn reload(&self, path: &AssetPath) {
        let (mut state, path) = (self.state.lock(), path_clean::clean(path.as_path()));
        let is_it = |other: &AssetPath| path_clean::clean(other.as_path()) == path;
        let touched = state
            .entries
            .iter()
            .filter(|(key, entry)| matches!(key, Key::File(own) if is_it(own)) || entry.uses.iter().any(is_it));
        for key in touched.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.outdate(&mut state, &key);
        }
    }

    fn purge(&self, path: &AssetPath) -> bool {
        let (mut state, key) = (self.state.lock(), Key::File(path.clone()));
        let is_free =
            state.entries.get(&key).is_none_or(|entry| entry.claims.is_empty()) && !state.is_lent(Tier::Ram, &key);
        if is_free {
            [Tier::Gpu, Tier::Ram].into_iter().for_each(|tier| state.evict(tier, &key));
        }
        is_free
    }

    fn clear(&self, tier: Tier, age: Duration) {
        if tier == Tier::Disk { self.disk.clear(age) } else { self.state.lock().clear(tier, age) }
    }

    fn usage(&self, tier: Tier) -> Usage {
        match tier {
            Tier::Disk => self.disk.usage(),
            Tier::Ram => self.state.lock().ram.usage(),
            Tier::Gpu => self.state.lock().gpu.usage(),
        }
    }

    fn arrivals(&self) -> u64 {
        self.arrivals.load(Ordering::Relaxed)
    }

    fn attach(&self, gpu: Arc<dyn Uploader>) {
        self.state.lock().uploader = Some(gpu);
    }

    fn add_predictor(&self, name: &str, make: MakePredictor) {
        let mut predictors = self.predictors.lock();
        predictors.retain(|(known, _)| known != name);
        predictors.push((name.into(), make));
    }
}

/// The module that offers [`Resources`]. It outlives scenes, so what one has loaded the next finds.
pub struct Caches {
    pub(crate) cache: Arc<Cache>,
    threads: Vec<JoinHandle<()>>,
}

impl Module for Caches {
    const NAME: &str = "streamer";

    fn start(platform: &mut Platform) -> Result<Self> {
        let mut caches = Self { cache: Cache::new(Profile::assumed(None, None).ram_budget()), threads: Vec::new() };
        for name in (1..=THREADS).map(|number| format!("streamer {number}")) {
            let cache = caches.cache.clone();
            caches.threads.push(std::thread::Builder::new().name(name).spawn(move || cache.serve())?);
        }
        platform.offer::<dyn Resources>(caches.cache.clone());
        Ok(caches)
    }
}

impl Drop for Caches {
    fn drop(&mut self) {
        self.cache.close();
        for thread in self.threads.drain(..) {
            // A thread catches its importers' panics, so it has none to report.
            let _ = thread.join();
        }
        self.cache.watcher.set_on(false);
    }
}
