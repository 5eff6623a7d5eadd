//! The profile: zones, plots and messages, for Tracy, a trace file and the monitor.
//!
//! Each system's primary task and its subtasks have a zone already. One of your own is a line:
//!
//! ```
//! let _zone = purlin::profile::zone("paths");
//! ```
//!
//! The profile belongs to the process, as Tracy's client does: whoever listens hears every engine.
//! While nobody listens, each function here costs two loads.

mod capture;
mod trace;
#[cfg_attr(not(feature = "tracy"), path = "no_tracy.rs")]
mod tracy;

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) use capture::{Capture, Record, What};
pub(crate) use trace::Trace;
pub(crate) use tracy::{end_frame, linger};

/// The way to the listeners. A dynamic library uses the program's, since its own statics have none.
pub(crate) struct Hub {
    listeners: AtomicUsize,
    is_heard: fn() -> bool,
    begin: fn(&str, &str) -> Option<Box<dyn Any>>,
    note: fn(&str, Instant, What),
}

static OWN: Hub = Hub {
    listeners: AtomicUsize::new(0),
    is_heard: || tracy::is_connected() || capture::is_on(),
    begin: |name, suffix| {
        let name = (OWN.is_heard)().then(|| [name, suffix].concat())?;
        Some(Box::new((tracy::zone(&name), capture::zone(name))))
    },
    note: |name, at, what| {
        tracy::note(name, at, what);
        capture::note(name, at, what);
    },
};
static ADOPTED: OnceLock<&'static Hub> = OnceLock::new();

#[inline]
pub(crate) fn hub() -> &'static Hub {
    ADOPTED.get().copied().unwrap_or(&OWN)
}

pub(crate) fn adopt(hub: &'static Hub) {
    ADOPTED.get_or_init(|| hub);
}

/// Starts the process's one Tracy client, which listens on loopback and stays until the process ends.
pub(crate) fn start_tracy() -> crate::Result<()> {
    tracy::start().map(|()| _ = OWN.listeners.fetch_add(1, Relaxed))
}

#[inline]
fn listened_to() -> Option<&'static Hub> {
    Some(hub()).filter(|hub| hub.listeners.load(Relaxed) > 0)
}

/// Whether anyone listens just now, so that a figure is worth working out.
#[inline]
pub fn is_on() -> bool {
    listened_to().is_some_and(|hub| (hub.is_heard)())
}

/// A stretch of one thread's work. It ends when this is dropped.
#[must_use = "a zone ends when it is dropped"]
pub struct Zone {
    _open: Option<Box<dyn Any>>,
}

/// Starts a zone on this thread.
#[inline]
pub fn zone(name: &str) -> Zone {
    zone_of(name, "")
}

#[inline]
pub(crate) fn zone_of(name: &str, suffix: &str) -> Zone {
    Zone { _open: listened_to().and_then(|hub| (hub.begin)(name, suffix)) }
}

/// Adds a point to a plot. A system's [`Stats`](crate::Stats) are plotted without this.
#[inline]
pub fn plot(name: &str, value: f64) {
    listened_to().into_iter().for_each(|hub| (hub.note)(name, Instant::now(), What::Plot(value)));
}

/// Adds a line to the log.
#[inline]
pub fn message(text: &str) {
    listened_to().into_iter().for_each(|hub| (hub.note)(text, Instant::now(), What::Message));
}

/// Adds a stretch of the GPU's work that is over.
#[inline]
pub fn gpu_zone(name: &str, start: Instant, length: Duration) {
    listened_to().into_iter().for_each(|hub| (hub.note)(name, start, What::GpuZone(length)));
}
