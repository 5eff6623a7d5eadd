//! Names tasks that do not return.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::error::Result;
use crate::sync::Mutex;
use crate::tasks::{Priority, spawn_thread};
use crate::warnings::Warnings;

/// The watchdog looks this many times within its patience.
const LOOKS: u64 = 4;

/// One system's sign of life.
#[derive(Default)]
pub(crate) struct Pulse {
    system: &'static str,
    /// Starts and ends of tasks, so it is odd while one runs.
    beats: AtomicU64,
    clock: AtomicU64,
    /// The watchdog's own notes: the beats at its last look, and how often it has seen those again.
    seen: Mutex<(u64, u64)>,
}

impl Pulse {
    /// Called as a task starts, and as it ends.
    #[inline]
    pub fn beat(&self, clock: u64) {
        self.clock.store(clock, Relaxed);
        self.beats.store(self.beats.load(Relaxed) + 1, Relaxed);
    }

    /// True once for a task, when it has outlasted the watchdog's patience.
    fn has_just_hung(&self) -> bool {
        let (beats, mut seen) = (self.beats.load(Relaxed), self.seen.lock());
        *seen = (beats, if seen.0 == beats { seen.1 + 1 } else { 0 });
        beats % 2 == 1 && seen.1 == LOOKS
    }
}

#[derive(Clone, Default)]
pub(crate) struct Pulses(Arc<Mutex<Vec<Weak<Pulse>>>>);

impl Pulses {
    pub fn add(&self, system: &'static str) -> Arc<Pulse> {
        let (pulse, mut all) = (Arc::new(Pulse { system, ..Pulse::default() }), self.0.lock());
        all.retain(|pulse| pulse.strong_count() > 0);
        all.push(Arc::downgrade(&pulse));
        pulse
    }
}

pub(crate) struct Watchdog {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn start(pulses: Pulses, patience: Duration, warnings: Warnings) -> Result<Self> {
        let (is_over, started) = (Arc::<AtomicBool>::default(), Arc::new(Barrier::new(2)));
        let (stop, barrier) = (is_over.clone(), started.clone());
        let thread = spawn_thread("watchdog".into(), Priority::Normal, move || {
            barrier.wait();
            while !stop.load(Relaxed) {
                for pulse in pulses.0.lock().iter().filter_map(Weak::upgrade).filter(|pulse| pulse.has_just_hung()) {
                    let (system, clock) = (pulse.system, pulse.clock.load(Relaxed));
                    warnings.warn(format!(
                        "system `{system}` has been in its task of clock {clock} for over {patience:?}, and may hang"
                    ));
                }
                std::thread::park_timeout(patience.max(Duration::from_millis(LOOKS)) / LOOKS as u32);
            }
        })?;
        // A thread allocates as it starts, which must not fall into a steady clock.
        started.wait();
        Ok(Self { is_over, thread: Some(thread) })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // It runs no code of a user's but their subscriber, whose panic has been printed.
            let _ = thread.join();
        }
    }
}
