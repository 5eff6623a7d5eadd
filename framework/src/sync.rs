//! All that the task manager's protocols are made of. `tests/protocols` compiles the same `tasks`
//! module against loom's versions of these.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering, fence};
use std::sync::{MutexGuard, PoisonError, TryLockError};
pub(crate) use std::thread::{Builder, JoinHandle};
use std::time::Instant;

pub(crate) use crossbeam_channel::{Receiver, Sender, bounded};
pub(crate) use crossbeam_deque::{Stealer, Worker};
pub(crate) use crossbeam_utils::sync::{Parker, Unparker};

/// Whether a thread searches for a while before it sleeps.
pub(crate) const SPINS: bool = true;

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        thread_local!($(#[$doc])* static $name: $type = const { $value });
    };
}
pub(crate) use per_thread;

/// The standard library's lock, without poisoning. A lock from `parking_lot` would not do: it keeps
/// its waiters in a static table, of which a dynamic library has a copy of its own.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    #[inline]
    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells the copies of the framework in one process apart: the program's, and each dynamic library's.
#[inline]
pub(crate) fn this_copy() -> usize {
    static MARK: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(0);
    MARK.as_ptr().addr()
}

/// The clock by which tasks are measured.
#[cfg(not(test))]
#[inline]
pub(crate) fn now() -> Instant {
    Instant::now()
}

/// Times one stretch after another, with one reading of the clock for each.
pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    #[inline]
    pub fn start() -> Self {
        Self(now())
    }

    /// The nanoseconds since the start or the last lap.
    #[inline]
    pub fn lap(&mut self) -> u64 {
        let now = now();
        crate::tasks::nanos(now - std::mem::replace(&mut self.0, now))
    }
}

#[cfg(test)]
per_thread! {
    /// In unit tests, a thread's time passes only when the test adds to this.
    static SPENT: std::cell::Cell<std::time::Duration> = std::cell::Cell::new(std::time::Duration::ZERO);
}

#[cfg(test)]
pub(crate) fn now() -> Instant {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    *START + SPENT.get()
}

#[cfg(test)]
pub(crate) fn spend(millis: u64) {
    SPENT.set(SPENT.get() + std::time::Duration::from_millis(millis));
}
