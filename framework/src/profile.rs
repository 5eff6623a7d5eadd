//! Zones and frame marks for Tracy. Until a client is started, each costs one load.

#[cfg(feature = "tracy")]
use tracy as client;
#[cfg(not(feature = "tracy"))]
use without as client;

pub(crate) use client::{end_frame, name_thread, start};

/// A stretch of work in the profile. It ends when this is dropped.
#[must_use = "a zone ends when it is dropped"]
pub struct Zone {
    _open: client::Zone,
}

/// Starts a zone of the profile on this thread: `let _zone = purlin::zone("paths");`.
#[inline]
pub fn zone(name: &str) -> Zone {
    Zone { _open: client::zone(name) }
}

#[cfg(feature = "tracy")]
mod tracy {
    use tracy_client::Client;

    use crate::error::Result;

    /// Ends its zone when dropped.
    pub struct Zone(#[expect(dead_code, reason = "held for its drop")] Option<tracy_client::Span>);

    /// Starts the process's one client, which listens on loopback and stays until the process ends.
    pub fn start() -> Result<()> {
        Client::start().set_thread_name("main");
        Ok(())
    }

    #[inline]
    pub fn zone(name: &str) -> Zone {
        Zone(Client::running().map(|client| client.span_alloc(Some(name), "", file!(), line!(), 0)))
    }

    pub fn end_frame() {
        if let Some(client) = Client::running() {
            client.frame_mark();
        }
    }

    pub fn name_thread(name: &str) {
        if let Some(client) = Client::running() {
            client.set_thread_name(name);
        }
    }
}

#[cfg(not(feature = "tracy"))]
mod without {
    use crate::error::{Error, Result};

    pub struct Zone;

    pub fn start() -> Result<()> {
        Err(Error::new("this build has no Tracy client").help("turn on the `tracy` feature of `purlin`"))
    }

    pub fn zone(_name: &str) -> Zone {
        Zone
    }

    pub fn end_frame() {}

    pub fn name_thread(_name: &str) {}
}
