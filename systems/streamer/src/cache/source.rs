//! Counts and times what is read from the source, and can make it as slow as a disc or a network is.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use purlin::{Error, Result};

/// The speed is that of about the last so many bytes.
const RECENT_BYTES: f64 = 8e6;

#[derive(Default)]
struct Medium {
    bytes_per_s: Option<f64>,
    latency: Duration,
    /// It serves one read at a time, so latencies add up.
    busy_until: Option<Instant>,
    bytes: u64,
    reads: u64,
    /// The bytes of recent reads and the seconds that they took, the older ones counting for less.
    recent: [f64; 2],
    is_closed: bool,
}

#[derive(Default)]
pub(crate) struct Source {
    medium: Mutex<Medium>,
    closing: Condvar,
}

impl Source {
    pub fn slow_down(&self, bytes_per_s: Option<f64>, latency: Duration) {
        let mut medium = self.medium.lock();
        (medium.bytes_per_s, medium.latency) = (bytes_per_s, latency);
    }

    /// Makes one read of so many bytes, and times it. Waiting for its turn does not count.
    pub fn read<T>(&self, bytes: u64, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let (delay, start) = (self.wait_for(bytes)?, Instant::now());
        let read = read()?;
        self.note(bytes, delay + start.elapsed());
        Ok(read)
    }

    /// Adds a read that has taken so long.
    pub fn note(&self, bytes: u64, took: Duration) {
        let [known, seconds] = &mut self.medium.lock().recent;
        let kept = RECENT_BYTES / (RECENT_BYTES + bytes as f64);
        (*known, *seconds) = (*known * kept + bytes as f64, *seconds * kept + took.as_secs_f64());
    }

    /// In bytes a second, latency included. `None` until something has been read.
    pub fn speed(&self) -> Option<f64> {
        let [bytes, seconds] = self.medium.lock().recent;
        (bytes > 0.0 && seconds > 0.0).then(|| bytes / seconds)
    }

    /// Counts a read, and returns when a slowed source would have ended it, with how long that was busy.
    pub fn wait_for(&self, bytes: u64) -> Result<Duration> {
        let (mut medium, now) = (self.medium.lock(), Instant::now());
        let transfer = Duration::from_secs_f64(medium.bytes_per_s.map_or(0.0, |rate| bytes as f64 / rate));
        let end = medium.busy_until.map_or(now, |until| until.max(now)) + medium.latency + transfer;
        (medium.busy_until, medium.bytes, medium.reads) = (Some(end), medium.bytes + bytes, medium.reads + 1);
        if end > now {
            self.closing.wait_while_until(&mut medium, |medium| !medium.is_closed, end);
        }
        if medium.is_closed { Err(Error::new("the engine is stopping")) } else { Ok(medium.latency + transfer) }
    }

    /// The bytes and the reads so far.
    pub fn totals(&self) -> [u64; 2] {
        let medium = self.medium.lock();
        [medium.bytes, medium.reads]
    }

    pub fn close(&self) {
        self.medium.lock().is_closed = true;
        self.closing.notify_all();
    }
}
