//! What a peer may ask of another. The manual lists these.

use std::time::{Duration, Instant};

/// A link on which nothing has come for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(5);
/// How long a guest tries to join or to come back, and how long one try lasts.
pub const PATIENCE: Duration = Duration::from_secs(15);
pub const ATTEMPT: Duration = Duration::from_secs(3);
/// How long a lost player's number is kept.
pub const SEAT_KEPT: Duration = Duration::from_secs(30);
/// The time for a handshake, and then for taking in the host's state.
pub const GREETING: Duration = Duration::from_secs(5);
pub const LOADING: Duration = Duration::from_secs(120);
/// How long an ending host waits for its guests, and a leaving guest for its host.
pub const FAREWELL: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(1)];
/// The least time between two states for one guest.
pub const STATE_INTERVAL: Duration = Duration::from_secs(1);

pub const SPECTATORS: usize = 16;
/// Handshakes under way, in all and from one address.
pub const HANDSHAKES: [usize; 2] = [64, 16];
/// Packets that are read in one frame.
pub const PACKETS_A_FRAME: usize = 4096;

/// The bytes of a message from a guest, and of one from a host that has yet to prove itself.
pub const SMALL_MESSAGE: usize = 8 << 10;
/// The bytes of a message from the host, which may hold a state.
pub const LARGE_MESSAGE: usize = 64 << 20;
/// The bytes that may wait to be sent to one peer: a state and the evidence of a desync, and turns.
pub const BACKLOG: usize = 3 * LARGE_MESSAGE;
/// The bytes of a datagram, once it is unpacked.
pub const DATAGRAM: usize = 16 << 10;

/// Each rate is so many a second, and so many at once.
pub const MESSAGES: Rate = Rate(600.0, 3000.0);
pub const INPUT_BYTES: Rate = Rate(32_000.0, 256_000.0);
pub const WRONG_PASSPHRASES: Rate = Rate(0.5, 10.0);

#[derive(Clone, Copy)]
pub struct Rate(pub f64, pub f64);

/// A token bucket.
pub struct Allowance {
    rate: Rate,
    left: f64,
    at: Instant,
}

impl Allowance {
    pub fn new(rate: Rate, now: Instant) -> Self {
        Self { rate, left: rate.1, at: now }
    }

    pub fn left(&self, now: Instant) -> f64 {
        (self.left + (now - self.at).as_secs_f64() * self.rate.0).min(self.rate.1)
    }

    pub fn is_full(&self, now: Instant) -> bool {
        self.left(now) >= self.rate.1
    }

    /// Returns whether there was enough.
    pub fn spend(&mut self, amount: usize, now: Instant) -> bool {
        (self.left, self.at) = (self.left(now) - amount as f64, now);
        self.left >= 0.0
    }
}
