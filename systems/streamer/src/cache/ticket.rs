//! One claim on a resource.

use std::sync::Arc;
use std::time::Instant;

use purlin::{Asset, AssetPath, Error, Loading, Result};
use purlin_interfaces::{Claim, Need, Tier};

use super::state::State;
use super::{Cache, Fault, Key};

pub(crate) struct Ticket {
    cache: Arc<Cache>,
    key: Key,
    number: u64,
}

impl Cache {
    pub fn claim(&self, key: Key, need: Need) -> Ticket {
        let mut state = self.state.lock();
        let cache = self.this.upgrade().expect("a cache is reached through its `Arc`");
        let ticket = Ticket { cache, key, number: state.serial() };
        ticket.set(&mut state, Some(need));
        ticket
    }
}

impl Ticket {
    /// A new need gives a refused load another try.
    fn set(&self, state: &mut State, need: Option<Need>) {
        let entry = state.entry(&self.key);
        entry.claims.retain(|(number, _)| *number != self.number);
        entry.claims.extend(need.map(|need| (self.number, need)));
        entry.used = Instant::now();
        if need.is_some() {
            entry.faults.iter_mut().for_each(|fault| _ = fault.take_if(|fault| fault.is_refusal));
            entry.is_parked = false;
        }
        self.cache.settle(state, &self.key);
    }

    fn find(&self, state: &State, tier: Tier) -> Result<Option<Asset>, Fault> {
        let entry = &state.entries[&self.key];
        let is_plain = entry.ram.as_ref().is_some_and(|ram| ram.pieces.is_none());
        let (asset, faults) = if tier == Tier::Gpu && state.uploader.is_some() && !is_plain {
            (entry.gpu.as_ref().map(|gpu| &gpu.asset), &entry.faults[..])
        } else {
            (entry.ram.as_ref().map(|ram| &ram.asset), &entry.faults[..1])
        };
        match (asset, faults.iter().flatten().next()) {
            (None, Some(fault)) => Err(fault.clone()),
            (None, None) if state.is_closed => Err(Error::new("the engine is stopping").into()),
            (asset, _) => Ok(asset.cloned()),
        }
    }

    pub fn is_outdated(&self) -> bool {
        self.cache.state.lock().entries[&self.key].is_outdated()
    }

    pub fn poll(&self, tier: Tier) -> Result<Option<Asset>, Fault> {
        self.find(&self.cache.state.lock(), tier)
    }
}

impl Loading for Ticket {
    fn is_ready(&self) -> bool {
        !matches!(self.poll(Tier::Ram), Ok(None))
    }

    fn wait(&self) -> Result<Asset> {
        let mut state = self.cache.state.lock();
        if matches!(self.find(&state, Tier::Ram), Ok(None)) {
            self.set(&mut state, Some(Need::urgent(Tier::Ram)));
        }
        loop {
            match self.find(&state, Tier::Ram).map_err(|fault| fault.error)? {
                Some(asset) => return Ok(asset),
                None => self.cache.has_arrived.wait(&mut state),
            }
        }
    }

    fn uses(&self) -> Vec<AssetPath> {
        self.cache.state.lock().entries[&self.key].uses.clone()
    }

    fn take_warnings(&self) -> Vec<String> {
        let state = self.cache.state.lock();
        state.entries[&self.key].ram.as_ref().map(|ram| std::mem::take(&mut *ram.warnings.lock())).unwrap_or_default()
    }
}

impl Claim for Ticket {
    fn rank(&self, need: Need) {
        self.set(&mut self.cache.state.lock(), Some(need));
    }

    fn get(&self, tier: Tier) -> Result<Option<Asset>> {
        self.poll(tier).map_err(|fault| fault.error)
    }

    fn facts(&self) -> Vec<(&'static str, u64)> {
        self.cache.state.lock().entries[&self.key].ram.as_ref().map(|ram| ram.facts.clone()).unwrap_or_default()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.set(&mut self.cache.state.lock(), None);
    }
}
