//! What the caches hold and who needs it: the entries, the queues, and the order of eviction.
//!
//! All of it is under one lock, which nobody holds while reading, importing or uploading. After any
//! change to an entry, [`State::settle`] puts it in the lists where it now belongs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin::{Asset, AssetPath, Error};
use purlin_interfaces::{Need, Piece, Tier, Uploader};

use super::ledger::{Charge, Ledger, Shelf};
use crate::marks::Mark;
use crate::pack::Pack;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    File(AssetPath),
    /// A pack's number, and a resource's id in it.
    Packed(u64, u32),
}

/// A mesh or an image in memory.
pub(super) struct Shared {
    /// Stands for its content on the GPU, also after it has left memory and come back.
    pub identity: u64,
    pub piece: Piece,
    /// What goes to the GPU in its place. A loose image stays as it was imported, for those who read it.
    pub converted: Option<Piece>,
    pub _charge: Charge,
}

impl Shared {
    pub fn for_gpu(&self) -> &Piece {
        self.converted.as_ref().unwrap_or(&self.piece)
    }
}

/// A resource in memory.
pub(super) struct Resident {
    pub asset: Asset,
    pub facts: Vec<(&'static str, u64)>,
    /// Those that nobody has taken yet.
    pub warnings: parking_lot::Mutex<Vec<String>>,
    /// `None` for what is never uploaded.
    pub pieces: Option<Vec<Arc<Shared>>>,
    pub version: u32,
    pub _charge: Charge,
}

/// A mesh or an image on the GPU.
pub(super) type Sent = (Asset, Charge);

/// A resource on the GPU.
pub(super) struct Uploaded {
    pub asset: Asset,
    pub version: u32,
    pub _pieces: Vec<Arc<Sent>>,
}

#[derive(Clone)]
pub(crate) struct Fault {
    pub error: Error,
    /// Whether there is nothing wrong with it but that it did not fit.
    pub is_refusal: bool,
}

#[derive(Clone, Copy)]
pub(super) enum List {
    ToLoad,
    ToUpload,
    /// What could leave memory or the GPU: first what nobody claims, the longest unused first; then
    /// what is claimed ahead of need, the farthest off first.
    SpareInRam,
    SpareOnGpu,
}

type Rank = (i64, u64);
const UNCLAIMED: i64 = i64::MIN;

pub(super) struct Entry {
    pub claims: Vec<(u64, Need)>,
    pub ram: Option<Arc<Resident>>,
    pub gpu: Option<Uploaded>,
    pub is_on_disk: bool,
    /// Whether a thread is loading it, and whether it waits for uploads to make room in memory.
    pub is_busy: bool,
    pub is_parked: bool,
    /// Rises when its file is saved. `tried` is the last version that a load has ended for.
    pub version: u32,
    pub tried: u32,
    /// In memory, and on the GPU.
    pub faults: [Option<Fault>; 2],
    /// The other files that its importer read.
    pub uses: Vec<AssetPath>,
    pub used: Instant,
    places: [Option<Rank>; 4],
}

impl Entry {
    fn is_uploaded(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| self.ram.as_ref().is_none_or(|ram| ram.version == gpu.version))
    }

    /// Whether it is there, and a newer version is on its way.
    pub fn is_outdated(&self) -> bool {
        self.tried != self.version || self.gpu.is_some() && !self.is_uploaded() && self.faults[1].is_none()
    }

    fn soonest(&self, wants: impl Fn(Tier) -> bool) -> Option<f32> {
        self.claims.iter().filter(|(_, need)| wants(need.tier)).map(|(_, need)| need.seconds.max(0.0)).reduce(f32::min)
    }

    /// How soon it must be in memory: for its own sake, or until its upload has ended.
    pub fn needed_in_ram(&self) -> Option<f32> {
        let is_done = self.is_uploaded() && self.tried == self.version;
        self.soonest(|tier| tier == Tier::Ram || (tier == Tier::Gpu && !is_done && self.faults[1].is_none()))
    }

    pub fn needed_on_gpu(&self) -> Option<f32> {
        self.soonest(|tier| tier == Tier::Gpu)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub entries: HashMap<Key, Entry>,
    lists: [BTreeMap<Rank, Key>; 4],
    serial: u64,
    pub ram: Arc<Ledger>,
    pub gpu: Arc<Ledger>,
    pub in_ram: Shelf<Shared>,
    pub on_gpu: Shelf<Sent>,
    /// The paint and dents on the models of packs.
    pub marks: HashMap<Key, Arc<[Mark]>>,
    pub uploader: Option<Arc<dyn Uploader>>,
    pub packs: Vec<Arc<Pack>>,
    pub parked: Vec<Key>,
    pub is_closed: bool,
}

impl State {
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn entry(&mut self, key: &Key) -> &mut Entry {
        self.entries.entry(key.clone()).or_insert_with(|| {
            let (claims, ram, gpu, is_on_disk, is_busy, is_parked, version, tried, faults, uses, places) =
                Default::default();
            let used = Instant::now();
            Entry { claims, ram, gpu, is_on_disk, is_busy, is_parked, version, tried, faults, uses, used, places }
        })
    }

    pub fn first(&self, list: List) -> Option<&Key> {
        self.lists[list as usize].values().next()
    }

    pub fn len(&self, list: List) -> usize {
        self.lists[list as usize].len()
    }

    pub fn is_in(&self, list: List, key: &Key) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.places[list as usize].is_some())
    }

    pub fn settle(&mut self, key: &Key) {
        let serial = self.serial();
        let Some(entry) = self.entries.get_mut(key) else { return };
        let (in_ram, on_gpu) = (entry.needed_in_ram(), entry.needed_on_gpu());
        let is_anywhere = entry.is_on_disk || entry.ram.is_some() || entry.gpu.is_some();
        let to_load = match in_ram {
            _ if entry.is_busy || entry.is_parked || entry.faults[0].is_some() => None,
            Some(seconds) => (entry.ram.is_none() || entry.tried != entry.version).then_some(seconds),
            None => entry.soonest(|_| true).filter(|_| matches!(key, Key::Packed(..)) && !is_anywhere),
        };
        let can_upload = self.uploader.is_some() && entry.ram.as_ref().is_some_and(|ram| ram.pieces.is_some());
        let to_upload = on_gpu.filter(|_| can_upload && !entry.is_uploaded() && entry.faults[1].is_none());
        let soon = |seconds: f32| i64::from(seconds.to_bits());
        let spare =
            |needed: Option<f32>| needed.map_or(Some(UNCLAIMED), |seconds| (seconds > 0.0).then(|| -soon(seconds)));
        let orders = [
            to_load.map(soon),
            to_upload.map(soon),
            spare(in_ram).filter(|_| entry.ram.is_some()),
            spare(on_gpu).filter(|_| entry.gpu.is_some()),
        ];
        for ((list, place), order) in self.lists.iter_mut().zip(&mut entry.places).zip(orders) {
            if place.map(|(order, _)| order) != order {
                place.and_then(|rank| list.remove(&rank));
                *place = order.map(|order| (order, serial));
                place.map(|rank| list.insert(rank, key.clone()));
            }
        }
        if entry.claims.is_empty() && entry.ram.is_none() && entry.gpu.is_none() && !entry.is_busy {
            self.entries.remove(key);
        }
    }

    /// Makes room for a need that is `seconds` away, at the cost of what is needed later or not at all.
    pub fn reserve(&mut self, tier: Tier, bytes: u64, seconds: f32) -> Result<Charge, Fault> {
        let (ledger, list) = self.tier(tier);
        let is_later = -i64::from(seconds.to_bits());
        let budget = ledger.usage().budget;
        // What nobody claims leaves a quarter of memory free, for the gaps that an allocator leaves.
        let slack = if tier == Tier::Ram { budget / 4 } else { 0 };
        while !ledger.fits(bytes.saturating_add(slack)) && bytes <= budget {
            let end = if ledger.fits(bytes) { UNCLAIMED + 1 } else { is_later };
            let mut spare = self.lists[list as usize].range(..(end, 0)).map(|(_, key)| key);
            let Some(key) = spare.find(|key| !self.is_lent(tier, key)).cloned() else { break };
            self.evict(tier, &key);
        }
        ledger.charge(bytes).ok_or_else(|| {
            let (usage, megabytes) = (ledger.usage(), |bytes: u64| bytes as f64 / 1e6);
            let (name, setting) = if tier == Tier::Gpu { ("GPU", "gpu_mb") } else { ("memory", "ram_mb") };
            let (bytes, used, budget) = (megabytes(bytes), megabytes(usage.bytes), megabytes(usage.budget));
            let error = Error::new(format!(
                "its {bytes:.1} MB do not fit beside the {used:.1} MB in use, in a {name} budget of {budget:.1} MB"
            ));
            Fault { error: error.help(format!("raise `streamer.{setting}`")), is_refusal: true }
        })
    }

    fn tier(&self, tier: Tier) -> (Arc<Ledger>, List) {
        if tier == Tier::Gpu { (self.gpu.clone(), List::SpareOnGpu) } else { (self.ram.clone(), List::SpareInRam) }
    }

    /// Whether somebody holds the resource itself, so that evicting it would free nothing.
    pub fn is_lent(&self, tier: Tier, key: &Key) -> bool {
        let resident = self.entries.get(key).and_then(|entry| entry.ram.as_ref()).filter(|_| tier == Tier::Ram);
        resident.is_some_and(|resident| {
            let is_own_piece = resident.asset.is::<purlin_interfaces::Image>();
            Arc::strong_count(&resident.asset) > 1 + usize::from(is_own_piece)
        })
    }

    pub fn evict(&mut self, tier: Tier, key: &Key) {
        if let Some(entry) = self.entries.get_mut(key) {
            if tier == Tier::Gpu {
                entry.gpu = None
            } else if let Some(ram) = entry.ram.take() {
                // Or it would pass for the latest.
                entry.gpu.take_if(|gpu| gpu.version != ram.version);
            }
            self.settle(key);
        }
    }

    pub fn clear(&mut self, tier: Tier, age: Duration) {
        let (_, list) = self.tier(tier);
        let unclaimed: Vec<Key> =
            self.lists[list as usize].range(..(UNCLAIMED + 1, 0)).map(|(_, key)| key.clone()).collect();
        // Twice, since a model that goes lets go of its images.
        for key in unclaimed.iter().chain(&unclaimed) {
            if self.entries.get(key).is_some_and(|entry| entry.used.elapsed() >= age) && !self.is_lent(tier, key) {
                self.evict(tier, key);
            }
        }
    }

    pub fn unpark(&mut self) {
        for key in std::mem::take(&mut self.parked) {
            if let Some(entry) = self.entries.get_mut(&key) {
                entry.is_parked = false;
            }
            self.settle(&key);
        }
    }
}
