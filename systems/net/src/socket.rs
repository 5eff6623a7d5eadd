//! Where packets come from and go to, and the time that goes with them.

use std::io::ErrorKind;
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Instant;

use purlin::{Error, Result};

pub trait Socket: Send {
    fn address(&self) -> SocketAddr;
    fn now(&self) -> Instant;
    /// A packet that cannot be sent is lost, as any may be.
    fn send(&mut self, to: SocketAddr, packet: &[u8]);
    /// The length of the next packet, and its sender.
    fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)>;
    /// For what QUIC leaves to chance, in a simulation.
    fn seed(&mut self) -> Option<[u8; 32]> {
        None
    }
}

pub fn resolve(address: &str) -> Result<SocketAddr> {
    let first = address.to_socket_addrs().and_then(|mut all| all.next().ok_or_else(|| ErrorKind::NotFound.into()));
    first.map_err(|why| Error::from(why).help("give an address and a port, as in 192.168.1.5:7000"))
}

pub struct Udp(UdpSocket, SocketAddr);

impl Udp {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let socket = UdpSocket::bind(address)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        Ok(Self(socket, address))
    }
}

impl Socket for Udp {
    fn address(&self) -> SocketAddr {
        self.1
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn send(&mut self, to: SocketAddr, packet: &[u8]) {
        let _ = self.0.send_to(packet, to);
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)> {
        match self.0.recv_from(buffer) {
            Ok(received) => Some(received),
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            // Windows reports here that an earlier packet has met a closed port. That counts as an empty packet.
            Err(_) => Some((0, self.1)),
        }
    }
}
