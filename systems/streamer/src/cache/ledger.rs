//! Counting bytes. Whatever takes room holds a [`Charge`], so the count cannot drift from the truth.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use purlin_interfaces::Usage;

#[derive(Default)]
pub(crate) struct Ledger {
    bytes: AtomicU64,
    peak: AtomicU64,
    budget: AtomicU64,
}

pub(crate) struct Charge {
    ledger: Arc<Ledger>,
    bytes: u64,
}

impl Ledger {
    pub fn set_budget(&self, bytes: u64) {
        self.budget.store(bytes, Relaxed);
    }

    pub fn fits(&self, bytes: u64) -> bool {
        self.bytes.load(Relaxed).saturating_add(bytes) <= self.budget.load(Relaxed)
    }

    /// Callers take turns under their tier's lock, so nothing is added between the test and the sum.
    pub fn charge(self: &Arc<Self>, bytes: u64) -> Option<Charge> {
        self.fits(bytes).then(|| {
            self.peak.fetch_max(self.bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
            Charge { ledger: self.clone(), bytes }
        })
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        (usage.bytes, usage.peak, usage.budget) =
            (self.bytes.load(Relaxed), self.peak.load(Relaxed), self.budget.load(Relaxed));
        usage
    }
}

impl Charge {
    /// Moves up to `bytes` of it into a charge of their own.
    pub fn split(&mut self, bytes: u64) -> Charge {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Charge { ledger: self.ledger.clone(), bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.ledger.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// Finds what is shared between resources, for as long as any of them holds it.
pub(crate) struct Shelf<T> {
    known: HashMap<u64, Weak<T>>,
    /// What is gone is swept out whenever there are this many.
    sweep_at: usize,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { known: HashMap::new(), sweep_at: 0 }
    }
}

impl<T> Shelf<T> {
    pub fn get(&self, key: u64) -> Option<Arc<T>> {
        self.known.get(&key)?.upgrade()
    }

    /// Returns what was there already, or else `item`.
    pub fn share(&mut self, key: u64, item: T) -> Arc<T> {
        if self.known.len() >= self.sweep_at {
            self.known.retain(|_, item| item.strong_count() > 0);
            self.sweep_at = 2 * self.known.len() + 64;
        }
        self.get(key).unwrap_or_else(|| {
            let item = Arc::new(item);
            self.known.insert(key, Arc::downgrade(&item));
            item
        })
    }
}
