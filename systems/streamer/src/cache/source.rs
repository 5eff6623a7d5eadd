//! Counts what is read from the source, and can make it as slow as a disc or a network is.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use purlin::{Error, Result};

#[derive(Default)]
struct Medium {
    bytes_per_s: Option<f64>,
    latency: Duration,
    /// It serves one read at a time, so latencies add up.
    busy_until: Option<Instant>,
    bytes: u64,
    reads: u64,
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

    /// Called before each read. It returns when the read would have ended.
    pub fn take(&self, bytes: u64) -> Result<()> {
        let (mut medium, now) = (self.medium.lock(), Instant::now());
        let transfer = Duration::from_secs_f64(medium.bytes_per_s.map_or(0.0, |rate| bytes as f64 / rate));
        let end = medium.busy_until.map_or(now, |until| until.max(now)) + medium.latency + transfer;
        (medium.busy_until, medium.bytes, medium.reads) = (Some(end), medium.bytes + bytes, medium.reads + 1);
        if end > now {
            self.closing.wait_while_until(&mut medium, |medium| !medium.is_closed, end);
        }
        if medium.is_closed { Err(Error::new("the engine is stopping")) } else { Ok(()) }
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
