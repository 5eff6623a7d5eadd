//! What loops cost the last time, which takes the place of a grain size.

use std::cell::Cell;
use std::panic::Location;
use std::time::{Duration, Instant};

/// One loop in the source, for one type of body. Two that collide only share an estimate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Site(usize);

impl Site {
    #[inline]
    #[track_caller]
    pub fn of<F>() -> Self {
        let location = std::ptr::from_ref(Location::caller()).addr();
        Site(location ^ std::any::type_name::<F>().as_ptr().addr().rotate_left(17))
    }

    fn bucket(self) -> usize {
        ((self.0 as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize
    }
}

/// Whether a short loop gains from being shared. That depends on how far apart the cores are, and in a
/// virtual machine it changes. So each cycle of calls starts by trying both ways.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    calls: u16,
    /// The recent time for an item, with a helper and alone.
    shared: f32,
    alone: f32,
}

impl Trial {
    /// Enough calls for a sleeping helper to be woken, and for each way to find its data in the right cache.
    const SHARED: u16 = 64;
    const BOTH: u16 = Self::SHARED + 8;
    const CYCLE: u16 = 2048;
    const NEW: Self = Self { calls: 0, shared: f32::INFINITY, alone: f32::INFINITY };

    #[inline]
    pub fn is_under_way(self) -> bool {
        self.calls < Self::BOTH
    }

    #[inline]
    pub fn shares(self) -> bool {
        if self.is_under_way() { self.calls < Self::SHARED } else { self.shared < self.alone }
    }

    /// Counts a call, with its time for an item if that says anything.
    #[inline]
    pub fn after(mut self, nanos: Option<f32>) -> Self {
        if let Some(nanos) = nanos.filter(|_| self.is_under_way()) {
            // A running mean, which one interrupted call cannot spoil.
            let mean = if self.shares() { &mut self.shared } else { &mut self.alone };
            *mean = if mean.is_finite() { 0.5 * (*mean + nanos.min(1.2 * *mean)) } else { nanos };
        }
        self.calls += 1;
        if self.calls == Self::CYCLE { Self::NEW } else { self }
    }
}

/// One thread's estimates.
pub(super) struct Costs {
    nanos_per_item: Box<[Cell<(Site, f32)>; 256]>,
    trials: Box<[Cell<Trial>; 256]>,
    /// When the last short loop ended, and how long the unbroken run of them has been.
    streak: Cell<(Instant, Duration)>,
}

impl Costs {
    pub fn new() -> Self {
        Self {
            nanos_per_item: Box::new(std::array::from_fn(|_| Cell::new((Site(0), 0.0)))),
            trials: Box::new([const { Cell::new(Trial::NEW) }; 256]),
            streak: Cell::new((Instant::now(), Duration::ZERO)),
        }
    }

    #[inline]
    pub fn nanos_per_item(&self, site: Site) -> Option<f32> {
        let (known, cost) = self.nanos_per_item[site.bucket()].get();
        (known == site).then_some(cost)
    }

    #[inline]
    pub fn trial(&self, site: Site) -> &Cell<Trial> {
        &self.trials[site.bucket()]
    }

    /// Estimates rise at once and fall slowly. When unsure, run it in parallel: splitting a cheap loop
    /// costs less than running an expensive one serially.
    #[inline]
    pub fn record(&self, site: Site, items: usize, took: Duration) {
        let measured = took.as_nanos() as u64 as f32 / items as f32;
        let estimate = self.nanos_per_item(site).map_or(measured, |old| measured.max(0.5 * (old + measured)));
        self.nanos_per_item[site.bucket()].set((site, estimate));
    }

    /// Notes a loop that was too short to wake a thread for. Returns `true` when such loops have
    /// come back to back for long enough that a woken thread would find more of them.
    pub fn extends_streak(&self, start: Instant, end: Instant) -> bool {
        const GAP: Duration = Duration::from_micros(20);
        const LONG: Duration = Duration::from_micros(100);
        let (last_end, length) = self.streak.get();
        let length =
            (end - start) + if start.saturating_duration_since(last_end) < GAP { length } else { Duration::ZERO };
        let long = length > LONG;
        self.streak.set((end, if long { Duration::ZERO } else { length }));
        long
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_loop_mostly_runs_the_faster_way_and_follows_a_change() {
        let mut trial = Trial::NEW;
        // With `None`, no helper ever comes.
        for (shared, should_share) in [(Some(2.0), true), (Some(4.0), false), (Some(2.9), true), (None, false)] {
            let mut right = 0;
            for _ in 0..Trial::CYCLE {
                right += u16::from(trial.shares() == should_share);
                trial = trial.after(if trial.shares() { shared } else { Some(3.0) });
            }
            assert!(right >= Trial::CYCLE - Trial::SHARED, "{shared:?}: {right}");
        }
    }
}
