//! The profile: zones, plots and messages, for Tracy, a trace file and the monitor.
//!
//! Each system's primary task and its subtasks have a zone already. One of your own is a line:
//!
//! ```
//! let _zone = purlin::profile::zone("paths");
//! ```
//!
//! A `tracing` span becomes a zone too; see [`Spans`].
//!
//! The profile belongs to the process, as Tracy's client does: whoever listens hears every engine.
//! While nobody listens, each function here costs a load or two.

mod capture;
mod spans;
mod trace;
#[cfg(feature = "tracy")]
mod tracy;

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) use capture::{Capture, Record, What};
pub use spans::Spans;
pub(crate) use trace::Trace;

/// Tracy's client, once it has been started.
struct Client {
    is_connected: fn() -> bool,
    zone: fn(&str) -> Box<dyn Any>,
    note: fn(&str, Instant, What),
    end_frame: fn(),
}

static CLIENT: OnceLock<Client> = OnceLock::new();

/// Nothing is handed to the client without a viewer, so that its memory stays level.
fn viewer() -> Option<&'static Client> {
    CLIENT.get().filter(|client| (client.is_connected)())
}

/// The way to the listeners. A dynamic library uses the program's, since its own statics have none.
pub(crate) struct Hub {
    listeners: AtomicUsize,
    is_heard: fn() -> bool,
    begin: fn(&str, &str) -> Option<Box<dyn Any>>,
    note: fn(&str, Instant, What),
}

static OWN: Hub = Hub {
    listeners: AtomicUsize::new(0),
    is_heard: || viewer().is_some() || capture::is_on(),
    begin: |name, suffix| {
        let name = (OWN.is_heard)().then(|| [name, suffix].concat())?;
        Some(Box::new((viewer().map(|client| (client.zone)(&name)), capture::zone(name), spans::subscribe_if_none())))
    },
    note: |name, at, what| {
        if let Some(client) = viewer() {
            (client.note)(name, at, what);
        }
        capture::note(name, at, what);
    },
};
/// Unset until someone listens, or a library is loaded.
static HUB: OnceLock<&'static Hub> = OnceLock::new();

/// Only for the program's own copy of the framework.
pub(crate) fn hub() -> &'static Hub {
    HUB.get_or_init(|| &OWN)
}

pub(crate) fn adopt(hub: &'static Hub) {
    HUB.get_or_init(|| hub);
}

/// Starts the process's one Tracy client, which listens on loopback and stays until the process ends.
///
/// # Errors
/// Without the `tracy` feature.
pub fn start_tracy() -> crate::Result<()> {
    #[cfg(not(feature = "tracy"))]
    return Err(crate::Error::new("this build has no Tracy client").help("turn on the `tracy` feature of `purlin`"));
    #[cfg(feature = "tracy")]
    {
        CLIENT.get_or_init(|| {
            hub().listeners.fetch_add(1, Relaxed);
            tracy::start()
        });
        Ok(())
    }
}

pub(crate) fn end_frame() {
    if let Some(client) = viewer() {
        (client.end_frame)();
    }
}

/// Gives the client's thread time to send the last zones, and the viewer to ask for their names.
/// Shutting the client down would do that too, but is unsound while any thread may be in a zone.
pub(crate) fn linger() {
    if viewer().is_some() {
        std::thread::sleep(Duration::from_millis(250));
    }
}

#[inline]
fn listened_to() -> Option<&'static Hub> {
    HUB.get().copied().filter(|hub| hub.listeners.load(Relaxed) > 0)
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
    if let Some(hub) = listened_to() {
        (hub.note)(name, Instant::now(), What::Plot(value));
    }
}

/// Adds a line to the log.
#[inline]
pub fn message(text: &str) {
    if let Some(hub) = listened_to() {
        (hub.note)(text, Instant::now(), What::Message);
    }
}

/// Adds a stretch of the GPU's work that is over.
#[inline]
pub fn gpu_zone(name: &str, start: Instant, length: Duration) {
    if let Some(hub) = listened_to() {
        (hub.note)(name, start, What::GpuZone(length));
    }
}
