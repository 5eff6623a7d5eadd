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

/// One thread's estimates.
pub(super) struct Costs {
    nanos_per_item: Box<[Cell<(Site, f32)>; 256]>,
    /// When the last short loop ended, and how long the unbroken run of them has been.
    streak: Cell<(Instant, Duration)>,
}

impl Costs {
    pub fn new() -> Self {
        Self {
            nanos_per_item: Box::new(std::array::from_fn(|_| Cell::new((Site(0), 0.0)))),
            streak: Cell::new((Instant::now(), Duration::ZERO)),
        }
    }

    #[inline]
    pub fn nanos_per_item(&self, site: Site) -> Option<f32> {
        let (known, cost) = self.nanos_per_item[site.bucket()].get();
        (known == site).then_some(cost)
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
