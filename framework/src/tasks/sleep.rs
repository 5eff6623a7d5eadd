//! How threads fall asleep and are woken.
//!
//! # Why no wake-up is lost
//!
//! A sleeper announces itself (its bed's state, then the count), issues a `SeqCst` fence and looks
//! once more for a reason to stay up. A waker publishes its reason (a job, a finished region),
//! issues a `SeqCst` fence and looks for sleepers. The two fences are totally ordered, so either
//! the sleeper sees the reason or the waker sees the sleeper.
//!
//! Whoever moves a bed back to `AWAKE` also lowers the count, so it is lowered once. The parker
//! keeps a token, so an `unpark` that comes before the `park` still ends it; a token left over
//! from an earlier round only makes the loop check the state again.

use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicU8, AtomicUsize, Ordering, Parker, SPINS, Unparker, fence};

const AWAKE: u8 = 0;

/// What a sleeping thread is willing to do when woken.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Sleeper {
    /// Any job.
    Idle = 1,
    /// Only jobs that descend from the region it waits for.
    Waiting = 2,
    /// Only its part of the loan that it has volunteered for.
    Lent = 3,
}

pub(super) struct Bed {
    state: AtomicU8,
    unparker: Unparker,
}

impl Bed {
    pub fn new(parker: &Parker) -> Self {
        Self { state: AtomicU8::new(AWAKE), unparker: parker.unparker().clone() }
    }
}

#[derive(Default)]
pub(super) struct Sleep {
    /// Written only on falling asleep and waking, so reading it on every push stays cheap.
    sleepers: CachePadded<AtomicUsize>,
}

impl Sleep {
    /// Sleeps until woken, unless `stay_up` finds a reason not to.
    pub fn sleep(&self, bed: &Bed, parker: &Parker, kind: Sleeper, stay_up: impl FnOnce() -> bool) {
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        bed.state.store(kind as u8, Ordering::Release);
        fence(Ordering::SeqCst);
        if stay_up() {
            self.rouse(bed, kind);
            return;
        }
        while bed.state.load(Ordering::Acquire) != AWAKE {
            parker.park();
        }
    }

    /// The waker's fence and look. Call it after publishing and before [`Self::wake`].
    #[inline]
    pub fn anyone_asleep(&self) -> bool {
        fence(Ordering::SeqCst);
        self.sleepers() != 0
    }

    /// How many sleep, as a hint that may be stale.
    #[inline]
    pub fn sleepers(&self) -> usize {
        self.sleepers.load(Ordering::Relaxed)
    }

    /// Wakes the bed's thread if it sleeps as `kind`, and says whether it did.
    pub fn wake(&self, bed: &Bed, kind: Sleeper) -> bool {
        let woken = bed.state.load(Ordering::Relaxed) == kind as u8 && self.rouse(bed, kind);
        if woken {
            bed.unparker.unpark();
        }
        woken
    }

    fn rouse(&self, bed: &Bed, kind: Sleeper) -> bool {
        let won = bed.state.compare_exchange(kind as u8, AWAKE, Ordering::AcqRel, Ordering::Acquire).is_ok();
        if won {
            self.sleepers.fetch_sub(1, Ordering::Relaxed);
        }
        won
    }
}

/// The short search for work that comes before sleep, since waking costs tens of microseconds.
pub(super) struct Patience {
    rounds: u32,
    until: Option<Instant>,
    /// With more threads than cores, a searching thread may hold the core that the work needs.
    crowded: bool,
}

impl Patience {
    const SEARCH: Duration = Duration::from_micros(60);
    const ROUNDS_BEFORE_YIELDING: u32 = 128;

    pub fn new(crowded: bool) -> Self {
        Self { rounds: 0, until: None, crowded }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.crowded);
    }

    /// Keeps the search going until `until`, for work that is known to be on its way.
    pub fn extend(&mut self, until: Instant) {
        self.until = Some(until);
    }

    /// Lets a moment pass. Returns `false` when it is time to sleep.
    #[inline]
    pub fn pause(&mut self) -> bool {
        if !SPINS {
            return false;
        }
        self.rounds += 1;
        let spin = self.rounds < Self::ROUNDS_BEFORE_YIELDING || !self.rounds.is_multiple_of(32);
        if spin && !(self.crowded && self.rounds > 8) {
            std::hint::spin_loop();
            return true;
        }
        std::thread::yield_now();
        let now = Instant::now();
        now < *self.until.get_or_insert(now + Self::SEARCH)
    }
}
