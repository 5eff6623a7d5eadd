//! The claims on a world's resources.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin::{Asset, Error};
use purlin_interfaces::{Claim, Need, Tier};

use super::plan::Wishes;
use crate::cache::{Cache, Key, Ticket};
use crate::marks::Mark;

/// What is needed within these seconds goes to the GPU, and within these to memory. The rest goes to disk.
const HORIZONS: [f32; 2] = [2.0, 5.0];
/// How long a resource is left alone after it was refused, and after it failed.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

struct Hold {
    ticket: Ticket,
    need: Need,
    /// Kept only while it is urgent, when it cannot be evicted.
    asset: Option<Asset>,
    /// The last frame that needed it at once.
    needed: u64,
    failed_until: Option<Instant>,
    /// Whether its marks have changed since the asset was taken.
    is_outdated: bool,
}

pub(super) struct Holds {
    cache: Arc<Cache>,
    pack: u64,
    held: HashMap<u32, Hold>,
    frame: u64,
    /// Since the streamer last looked: whether something urgent did not fit, what failed, and
    /// whether something urgent is on its way.
    pub was_refused: bool,
    pub errors: Vec<Error>,
    pub is_waiting: bool,
}

impl Holds {
    pub fn new(cache: Arc<Cache>, pack: u64) -> Self {
        Self { cache, pack, held: HashMap::new(), frame: 0, was_refused: false, errors: Vec::new(), is_waiting: false }
    }

    /// How long the source takes to deliver so much.
    pub fn seconds_for(&self, bytes: u64) -> f32 {
        self.cache.source.speed().map_or(0.0, |speed| (bytes as f64 / speed) as f32)
    }

    pub fn set_marks(&mut self, id: u32, marks: &[Mark]) {
        self.cache.set_marks(Key::Packed(self.pack, id), marks);
        self.held.entry(id).and_modify(|hold| hold.is_outdated = true);
    }

    pub fn marked(&self) -> Vec<u32> {
        self.cache.marked(self.pack)
    }

    pub fn begin_frame(&mut self) {
        (self.frame, self.is_waiting) = (self.frame + 1, false);
    }

    fn hold(&mut self, id: u32, need: Need) -> &mut Hold {
        let hold = self.held.entry(id).or_insert_with(|| Hold {
            ticket: self.cache.claim(Key::Packed(self.pack, id), need),
            need,
            asset: None,
            needed: 0,
            failed_until: None,
            is_outdated: false,
        });
        if hold.need != need {
            hold.ticket.rank(need);
            (hold.need, hold.asset) = (need, None);
        }
        hold
    }

    /// The resource, if it is there. If not, it is asked for urgently.
    pub fn need(&mut self, id: u32) -> Option<Asset> {
        let frame = self.frame;
        if self.held.get(&id).and_then(|hold| hold.failed_until).is_some_and(|until| until <= Instant::now()) {
            self.held.remove(&id);
        }
        let hold = self.hold(id, Need::urgent(Tier::Gpu));
        hold.needed = frame;
        if hold.asset.is_some() && !hold.is_outdated || hold.failed_until.is_some() {
            return hold.asset.clone();
        }
        hold.is_outdated = hold.ticket.is_outdated();
        let is_outdated = hold.is_outdated;
        match hold.ticket.poll(Tier::Gpu) {
            Ok(Some(asset)) => {
                hold.asset = Some(asset.clone());
                self.is_waiting |= is_outdated;
                return Some(asset);
            }
            Ok(None) => self.is_waiting = true,
            Err(fault) => {
                hold.failed_until = Some(Instant::now() + PAUSES[usize::from(!fault.is_refusal)]);
                if fault.is_refusal { self.was_refused = true } else { self.errors.push(fault.error) }
            }
        }
        None
    }

    /// Ranks all that this frame did not need by the wishes, and lets go of the rest.
    pub fn follow(&mut self, wishes: &Wishes) {
        let frame = self.frame;
        self.held.retain(|&id, hold| hold.needed == frame || wishes.get(id).is_some());
        for (id, seconds) in wishes.ids.iter().filter_map(|&id| Some((id, wishes.get(id)?))) {
            if self.held.get(&id).is_none_or(|hold| hold.needed != frame) {
                let tier = [Tier::Gpu, Tier::Ram, Tier::Disk][HORIZONS.partition_point(|&horizon| horizon < seconds)];
                let hold = self.hold(id, Need { tier, seconds: (seconds * 10.0).ceil() / 10.0 });
                // There may be room for it by now.
                if hold.ticket.poll(tier).is_err_and(|fault| fault.is_refusal) {
                    hold.ticket.rank(hold.need);
                }
            }
        }
    }

    /// Has what failed tried again at once.
    pub fn retry(&mut self) {
        self.held.retain(|_, hold| hold.failed_until.is_none());
    }

    /// Whether anything that is needed within `seconds` is still on its way.
    pub fn is_loading(&self, seconds: f32) -> bool {
        let mut soon = self.held.values().filter(|hold| hold.need.seconds <= seconds && hold.need.tier != Tier::Disk);
        soon.any(|hold| matches!(hold.ticket.poll(hold.need.tier), Ok(None)))
    }
}
