//! A QUIC endpoint on a socket. quinn's core does no I/O, so each frame feeds it packets and time, and sends what it gives.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin::Result;
use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::{
    ClientConfig, ConnectionHandle, DatagramEvent, Endpoint, EndpointConfig, Incoming, RttEstimator, ServerConfig,
    Transmit, TransportConfig,
};

use crate::limits::{HANDSHAKES, PACKETS_A_FRAME, SILENCE};
use crate::link::{Closing, Link};
use crate::security;
use crate::socket::Socket;

/// Names a link. QUIC's own handles are used again.
pub type LinkId = u64;

/// The most that QUIC is told to expect in a packet.
const PACKET: usize = 1500;

pub struct Transport {
    socket: Box<dyn Socket>,
    endpoint: Endpoint,
    pub links: BTreeMap<LinkId, Link>,
    handles: BTreeMap<ConnectionHandle, LinkId>,
    last_id: LinkId,
    buffer: Vec<u8>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// `unread` is how many bytes of datagrams, and of the stream, may wait on this side.
fn settings(unread: u32) -> Result<Arc<TransportConfig>> {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(1_u32.into())
        .max_concurrent_uni_streams(0_u32.into())
        .max_idle_timeout(Some(SILENCE.try_into()?))
        .keep_alive_interval(Some(SILENCE / 5))
        .initial_rtt(Duration::from_millis(100))
        .mtu_discovery_config(None)
        .stream_receive_window(unread.into())
        .datagram_receive_buffer_size(Some(unread as usize))
        // Old datagrams are of no use, so few are kept waiting.
        .datagram_send_buffer_size(32 << 10)
        .congestion_controller_factory(Arc::new(WithFloor));
    Ok(Arc::new(config))
}

impl Transport {
    /// One that takes connections, and the public key of its session.
    pub fn for_host(socket: Box<dyn Socket>) -> Result<(Self, Vec<u8>)> {
        let (tls, key) = security::for_host()?;
        let mut config = ServerConfig::with_crypto(Arc::new(tls));
        config.transport_config(settings(256 << 10)?).max_incoming(HANDSHAKES[0]);
        Ok((Self::new(socket, Some(Arc::new(config))), key))
    }

    pub fn for_guest(socket: Box<dyn Socket>) -> Self {
        Self::new(socket, None)
    }

    fn new(mut socket: Box<dyn Socket>, server: Option<Arc<ServerConfig>>) -> Self {
        Self {
            endpoint: Endpoint::new(Arc::new(EndpointConfig::default()), server, false, socket.seed()),
            socket,
            links: BTreeMap::new(),
            handles: BTreeMap::new(),
            last_id: 0,
            buffer: Vec::new(),
            bytes_sent: 0,
            bytes_received: 0,
        }
    }

    pub fn now(&self) -> Instant {
        self.socket.now()
    }

    pub fn address(&self) -> SocketAddr {
        self.socket.address()
    }

    pub fn connect(&mut self, to: SocketAddr) -> Result<LinkId> {
        let mut config = ClientConfig::new(Arc::new(security::for_guest()?));
        config.transport_config(settings(4 << 20)?);
        let connection = self.endpoint.connect(self.now(), config, to, "purlin")?;
        Ok(self.add(connection))
    }

    fn add(&mut self, (handle, connection): (ConnectionHandle, quinn_proto::Connection)) -> LinkId {
        self.last_id += 1;
        self.links.insert(self.last_id, Link::new(connection, self.now()));
        self.handles.insert(handle, self.last_id);
        self.last_id
    }

    /// Takes in what has come. `admits` says whether a handshake from an address may begin, given the links that there are.
    pub fn receive(&mut self, admits: impl Fn(SocketAddr, &BTreeMap<LinkId, Link>) -> bool) {
        // Whoever had a link that is drained has seen how it ended, in the last frame.
        self.links.retain(|_, link| !link.connection.is_drained());
        self.handles.retain(|_, id| self.links.contains_key(id));
        let (now, mut packet) = (self.now(), [0; PACKET]);
        for _ in 0..PACKETS_A_FRAME {
            let Some((length, from)) = self.socket.receive(&mut packet) else { break };
            self.bytes_received += length as u64;
            self.buffer.clear();
            match self.endpoint.handle(now, from, None, None, packet[..length].into(), &mut self.buffer) {
                Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                    if let Some(link) = self.handles.get(&handle).and_then(|id| self.links.get_mut(id)) {
                        link.connection.handle_event(event);
                        link.last_heard = now;
                    }
                }
                Some(DatagramEvent::NewConnection(incoming)) if admits(from, &self.links) => self.answer(incoming, now),
                Some(DatagramEvent::NewConnection(incoming)) => self.endpoint.ignore(incoming),
                Some(DatagramEvent::Response(transmit)) => self.transmit(&transmit),
                None => {}
            }
        }
        for (&handle, link) in &self.handles {
            let Some(link) = self.links.get_mut(link) else { continue };
            link.connection.handle_timeout(now);
            while let Some(event) = link.connection.poll_endpoint_events() {
                self.endpoint
                    .handle_event(handle, event)
                    .into_iter()
                    .for_each(|event| link.connection.handle_event(event));
            }
            link.take_events(now);
        }
    }

    /// Nothing is kept for an address until it has shown that it gets what is sent there.
    fn answer(&mut self, incoming: Incoming, now: Instant) {
        let reply = if incoming.remote_address_validated() {
            match self.endpoint.accept(incoming, now, &mut self.buffer, None) {
                Ok(connection) => {
                    self.add(connection);
                    None
                }
                Err(refusal) => refusal.response,
            }
        } else {
            let retry = self.endpoint.retry(incoming, &mut self.buffer);
            retry.map_err(|refusal| self.endpoint.ignore(refusal.into_incoming())).ok()
        };
        reply.iter().for_each(|transmit| self.transmit(transmit));
    }

    fn transmit(&mut self, transmit: &Transmit) {
        self.socket.send(transmit.destination, &self.buffer[..transmit.size]);
        self.bytes_sent += transmit.size as u64;
    }

    pub fn flush(&mut self) {
        let (now, mut links) = (self.now(), std::mem::take(&mut self.links));
        for link in links.values_mut() {
            link.write();
            self.buffer.clear();
            while let Some(transmit) = link.connection.poll_transmit(now, 1, &mut self.buffer) {
                self.transmit(&transmit);
                self.buffer.clear();
            }
        }
        self.links = links;
    }
}

impl Drop for Transport {
    /// So that nobody waits for a run that has failed.
    fn drop(&mut self) {
        let now = self.now();
        self.links.values_mut().for_each(|link| link.close(Closing::Refused, "its game has stopped", now));
        self.flush();
    }
}

/// quinn's congestion control, with a least window. It takes every loss for congestion, so on a lossy link it would hold back a
/// trickle of input that cannot slow down, and take minutes over a state.
struct WithFloor;

struct Floored(Box<dyn Controller>);

const LEAST_WINDOW: u64 = 48 << 10;

impl ControllerFactory for WithFloor {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Floored(Arc::new(CubicConfig::default()).build(now, mtu)))
    }
}

impl Controller for Floored {
    fn window(&self) -> u64 {
        self.0.window().max(LEAST_WINDOW)
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, is_idle: bool, round_trip: &RttEstimator) {
        self.0.on_ack(now, sent, bytes, is_idle, round_trip);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, is_persistent: bool, lost: u64) {
        self.0.on_congestion_event(now, sent, is_persistent, lost);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.0.on_mtu_update(mtu);
    }

    fn initial_window(&self) -> u64 {
        self.0.initial_window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self(self.0.clone_box()))
    }

    fn into_any(self: Box<Self>) -> Box<dyn std::any::Any> {
        self
    }
}
