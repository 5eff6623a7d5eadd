//! A network in memory, whose time is driven by hand.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use purlin::{Error, Result, Rng, Time};

use crate::socket::Socket;

#[derive(Clone, Copy, Default)]
struct Quality {
    round_trip: Time,
    jitter: Time,
    loss: f32,
}

/// A bound socket: its line, and its packets by when they arrive and in which order they were sent.
struct Port {
    line: usize,
    packets: BTreeMap<(Instant, u64), (SocketAddr, Vec<u8>)>,
}

struct Wires {
    now: Instant,
    rng: Rng,
    lines: Vec<Quality>,
    ports: BTreeMap<SocketAddr, Port>,
    sent: u64,
}

/// A network for tests, with delay, jitter and loss. Real QUIC runs on it, and no real socket or time. What it does to packets
/// follows from its seed.
#[derive(Clone)]
pub struct SimulatedNetwork(Arc<Mutex<Wires>>);

impl SimulatedNetwork {
    /// One with no lines yet.
    pub fn new(seed: u64) -> Self {
        let wires =
            Wires { now: Instant::now(), rng: Rng::new(seed), lines: Vec::new(), ports: BTreeMap::new(), sent: 0 };
        Self(Arc::new(Mutex::new(wires)))
    }

    /// Adds a machine's line, which is perfect at first. See [`Multiplayer::over`](crate::Multiplayer::over).
    pub fn line(&self) -> SimulatedLine {
        let lines = &mut self.wires().lines;
        lines.push(Quality::default());
        SimulatedLine { network: self.clone(), index: lines.len() - 1 }
    }

    /// Lets time pass.
    pub fn advance(&self, time: Time) {
        self.wires().now += duration(time);
    }

    fn wires(&self) -> MutexGuard<'_, Wires> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn duration(time: Time) -> Duration {
    Duration::from_nanos(time.nanos().max(0) as u64)
}

/// One machine's line to a [`SimulatedNetwork`]. A packet passes the lines of both its ends.
#[derive(Clone)]
pub struct SimulatedLine {
    network: SimulatedNetwork,
    index: usize,
}

impl SimulatedLine {
    /// From now on, a packet in either direction takes half the `round_trip`, up to `jitter` more or less, so that it may overtake
    /// others. The share `loss` of them is lost, and 1 is a blackout.
    pub fn set(&self, round_trip: Time, jitter: Time, loss: f32) {
        self.network.wires().lines[self.index] = Quality { round_trip, jitter, loss };
    }

    pub(crate) fn bind(&self, mut address: SocketAddr) -> Result<Box<dyn Socket>> {
        const FIRST_EPHEMERAL: u16 = 49152;
        let ports = &mut self.network.wires().ports;
        if address.port() == 0 {
            address.set_port(ports.keys().map(SocketAddr::port).fold(FIRST_EPHEMERAL, u16::max).saturating_add(1));
        }
        if ports.contains_key(&address) {
            return Err(Error::new("the address is in use"));
        }
        ports.insert(address, Port { line: self.index, packets: BTreeMap::new() });
        Ok(Box::new(SimulatedSocket { line: self.clone(), address }))
    }
}

struct SimulatedSocket {
    line: SimulatedLine,
    address: SocketAddr,
}

impl Socket for SimulatedSocket {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn now(&self) -> Instant {
        self.line.network.wires().now
    }

    fn send(&mut self, to: SocketAddr, packet: &[u8]) {
        let Wires { now, rng, lines, ports, sent } = &mut *self.line.network.wires();
        let (Some(port), mut delay) = (ports.get_mut(&to), Time::ZERO) else { return };
        for Quality { round_trip, jitter, loss } in [lines[self.line.index], lines[port.line]] {
            if rng.chance(loss) {
                return;
            }
            delay += round_trip / 2 + Time::from_secs(jitter.secs() * f64::from(rng.range(-1.0..1.0)));
        }
        *sent += 1;
        port.packets.insert((*now + duration(delay), *sent), (self.address, packet.into()));
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)> {
        let Wires { now, ports, .. } = &mut *self.line.network.wires();
        let (from, packet) =
            ports.get_mut(&self.address)?.packets.first_entry().filter(|it| it.key().0 <= *now)?.remove();
        let length = packet.len().min(buffer.len());
        buffer[..length].copy_from_slice(&packet[..length]);
        Some((length, from))
    }

    fn seed(&mut self) -> Option<[u8; 32]> {
        let rng = &mut self.line.network.wires().rng;
        Some(std::array::from_fn(|_| rng.bits() as u8))
    }
}

impl Drop for SimulatedSocket {
    fn drop(&mut self) {
        self.line.network.wires().ports.remove(&self.address);
    }
}
