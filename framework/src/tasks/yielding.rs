//! How a background pool leaves the cores to the frame.
//!
//! Work with a deadline cannot run at lowered OS priority, since that could not be raised again when
//! the frame has to wait for it. So its threads step aside by themselves, between the chunks of a
//! loop, while frame threads fill the cores and nobody is waiting for a landing.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::TaskManager;
use super::pool::{Local, Pool};

const NAP: Duration = Duration::from_micros(200);
/// A frame that never lets go of the cores still leaves the background one chunk in this time.
const LONGEST: Duration = Duration::from_millis(10);

/// What a frame pool tells its background pools. These are hints, so they need no ordering.
#[derive(Default)]
pub(super) struct Demand {
    in_frame: AtomicBool,
    awaited: AtomicUsize,
}

impl Pool {
    /// The cores that this pool's threads have a use for just now.
    fn cores_wanted(&self) -> usize {
        let wants = self.demand.in_frame.load(Ordering::Relaxed) && self.demand.awaited.load(Ordering::Relaxed) == 0;
        if wants { self.threads.saturating_sub(self.sleep.sleepers()) } else { 0 }
    }

    /// The most threads for work that keeps them to its end, and so cannot step aside. In the
    /// background that leaves the frame the cores that it is using, and one at least.
    pub fn lendable(&self) -> usize {
        let for_frame = self.yields_to.as_ref().map_or(0, |frame| frame.cores_wanted().max(1));
        self.threads.min(super::cores()).saturating_sub(for_frame).max(1)
    }
}

impl Local {
    /// Waits until there is a core for this thread, or until `has_work` no longer holds.
    #[inline]
    pub fn make_way(&self, has_work: impl Fn() -> bool) {
        let Some(frame) = &self.pool.yields_to else { return };
        // A primary task's own thread is the last to step aside.
        let rank = if self.index < self.pool.threads { self.index } else { 0 };
        let mut since = None;
        while frame.cores_wanted() >= super::cores().saturating_sub(rank).max(1)
            && has_work()
            && since.get_or_insert_with(Instant::now).elapsed() < LONGEST
        {
            std::thread::sleep(NAP);
        }
    }
}

impl TaskManager {
    pub(crate) fn set_in_frame(&self, in_frame: bool) {
        self.pool.demand.in_frame.store(in_frame, Ordering::Relaxed);
    }

    /// Gives the background every core while `wait` runs.
    pub(crate) fn await_background<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.pool.demand.awaited.fetch_add(1, Ordering::Relaxed);
        let result = wait();
        self.pool.demand.awaited.fetch_sub(1, Ordering::Relaxed);
        result
    }
}
