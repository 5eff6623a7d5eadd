//! Passes packets between guests and a host on this machine, late and not all, so that real processes can be tried on a bad link.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use clap::Parser;
use purlin::{Error, Result, Rng};

/// Prints a loopback address for guests to join, and runs until it is stopped
#[derive(Parser)]
struct Arguments {
    /// The host's, on loopback
    address: SocketAddr,
    /// In milliseconds
    #[arg(long, value_name = "MS", default_value_t = 120)]
    round_trip: u64,
    /// The share of packets that is lost in each direction
    #[arg(long, value_name = "SHARE", default_value_t = 0.08)]
    loss: f32,
}

/// When it came, the socket that it goes out of, where it goes, and what it holds.
type Packet = (Instant, Arc<UdpSocket>, SocketAddr, Vec<u8>);

fn bind() -> Result<Arc<UdpSocket>> {
    Ok(Arc::new(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?))
}

/// An error only tells of an earlier packet that nobody took.
fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = [0; 2048];
    loop {
        if let Ok((length, from)) = socket.recv_from(&mut buffer) {
            return (buffer[..length].into(), from);
        }
    }
}

/// Each guest has a socket of its own towards the host, whose answers go back to it.
fn open_way(guest: SocketAddr, front: Arc<UdpSocket>, line: Sender<Packet>) -> Result<Arc<UdpSocket>> {
    let back = bind()?;
    let answers = back.clone();
    std::thread::spawn(move || {
        loop {
            let (packet, _) = receive(&answers);
            let _ = line.send((Instant::now(), front.clone(), guest, packet));
        }
    });
    Ok(back)
}

fn main() -> Result<()> {
    let Arguments { address, round_trip, loss } = Arguments::parse();
    if !address.ip().is_loopback() {
        return Err(Error::new("the host must be on this machine"));
    }
    let (front, (line, packets), mut ways) = (bind()?, mpsc::channel::<Packet>(), HashMap::new());
    println!("{}", front.local_addr()?);
    std::thread::spawn(move || {
        let mut rng = Rng::new(1);
        for (came, socket, to, packet) in packets.iter().filter(|_| !rng.chance(loss)) {
            std::thread::sleep((Duration::from_millis(round_trip) / 2).saturating_sub(came.elapsed()));
            let _ = socket.send_to(&packet, to);
        }
    });
    loop {
        let (packet, guest) = receive(&front);
        let way = match ways.remove(&guest) {
            Some(way) => way,
            None => open_way(guest, front.clone(), line.clone())?,
        };
        line.send((Instant::now(), way.clone(), address, packet))?;
        ways.insert(guest, way);
    }
}
