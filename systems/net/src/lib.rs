//! Multiplayer for Purlin: one game on several machines, with no network code in its systems.
//!
//! This crate carries a [`purlin::session`] over QUIC, through the host's public API alone. A program that uses
//! `purlin_standard::App` has it behind `--host` and `--join`. Any other attaches it to its engine:
//!
//! ```
//! use purlin::prelude::*;
//! use purlin_net::{HostOptions, JoinOptions, Multiplayer, SimulatedNetwork};
//!
//! // Without `over`, these are real sockets.
//! let network = SimulatedNetwork::new(1);
//! let (near, far) = (network.line(), network.line());
//! far.set(Time::from_millis(120), Time::from_millis(10), 0.08);
//! let game = || Engine::builder(Registry::new()).clocks(120);
//! let host = Multiplayer::new().over(&near).begin(HostOptions::at("127.0.0.1:7000").wait_for(2));
//! let guest = Multiplayer::new().over(&far).begin(JoinOptions::at("127.0.0.1:7000"));
//! let mut engines = [host.attach(game()).build()?, guest.attach(game()).build()?];
//!
//! while engines.iter().any(Engine::is_running) {
//!     network.advance(Time::from_millis(16));
//!     for engine in engines.iter_mut().filter(|engine| engine.is_running()) {
//!         engine.frame(Time::from_millis(16))?;
//!     }
//! }
//! let report = engines[1].report();
//! assert_eq!((report.clocks, report.net.unwrap().player), (120, Some(1)));
//! # Ok::<(), Error>(())
//! ```

mod channel;
mod driver;
mod guest;
mod host;
mod limits;
mod link;
mod pacing;
mod protocol;
mod request;
mod seats;
mod security;
mod simulated;
mod socket;
#[cfg(test)]
mod tests;
mod transport;

pub use driver::Multiplayer;
pub use request::{HostOptions, JoinOptions, NetNotice, NetRequest};
pub use simulated::{SimulatedLine, SimulatedNetwork};
