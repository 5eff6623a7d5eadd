//! One QUIC connection, as messages and datagrams.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use purlin::prelude::*;
use quinn_proto::{Connection, ConnectionError, Dir, Event, ReadError, Side, StreamId};
use serde::de::DeserializeOwned;

use crate::limits::{BACKLOG, SILENCE};
use crate::protocol;

/// Why a link is closed, as QUIC's code.
#[derive(Clone, Copy)]
pub enum Closing {
    /// Nothing is wrong.
    Done,
    /// The other side is not to try again, and is told why.
    Refused,
    /// Nothing has come from the other side for too long.
    Lost,
}

/// How a link has ended, if the other side or the network has ended it.
pub enum Ending {
    Done,
    Refused(String),
    Lost,
}

pub struct Link {
    pub connection: Connection,
    pub opened: Instant,
    pub last_heard: Instant,
    pub ending: Option<Ending>,
    stream: Option<StreamId>,
    /// What has come of the next message.
    inbox: Vec<u8>,
    outbox: VecDeque<Bytes>,
}

impl Link {
    pub fn new(connection: Connection, now: Instant) -> Self {
        Self {
            connection,
            opened: now,
            last_heard: now,
            ending: None,
            stream: None,
            inbox: Vec::new(),
            outbox: VecDeque::new(),
        }
    }

    pub fn is_connected(&self) -> bool {
        !self.connection.is_handshaking() && !self.connection.is_closed()
    }

    pub fn round_trip(&self) -> Duration {
        self.connection.rtt()
    }

    pub fn take_events(&mut self, now: Instant) {
        /// The code of TLS's alert that the two sides have no protocol in common.
        const NO_PROTOCOL: u64 = 0x100 + 120;
        while let Some(event) = self.connection.poll() {
            let Event::ConnectionLost { reason } = event else { continue };
            self.ending = Some(match reason {
                ConnectionError::ApplicationClosed(close) => match close.error_code.into_inner() {
                    code if code == Closing::Done as u64 => Ending::Done,
                    code if code == Closing::Lost as u64 => Ending::Lost,
                    _ => Ending::Refused(String::from_utf8_lossy(&close.reason).into()),
                },
                ConnectionError::ConnectionClosed(close) if u64::from(close.error_code) == NO_PROTOCOL => {
                    Ending::Refused("it has another build, which speaks another protocol".into())
                }
                _ => Ending::Lost,
            });
        }
        // QUIC's own timer grows with the round trip, which one long frame makes look like seconds.
        if !self.connection.is_closed() && now - self.last_heard > SILENCE {
            self.close(Closing::Lost, "", now);
            self.ending = Some(Ending::Lost);
        }
    }

    /// The guest opens the one stream.
    fn stream(&mut self) -> Option<StreamId> {
        if self.stream.is_none() && self.is_connected() {
            let (side, mut streams) = (self.connection.side(), self.connection.streams());
            self.stream = if side == Side::Client { streams.open(Dir::Bi) } else { streams.accept(Dir::Bi) };
        }
        self.stream
    }

    pub fn send(&mut self, message: &impl Serialize) {
        let bytes = protocol::encode(message);
        self.send_raw([&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat());
    }

    pub fn send_raw(&mut self, bytes: Vec<u8>) {
        self.outbox.push_back(bytes.into());
    }

    /// Hands the stream as much as it takes.
    pub fn write(&mut self) {
        let Some(stream) = self.stream() else { return };
        while let Some(first) = self.outbox.front_mut()
            && let Ok(written) = self.connection.send_stream(stream).write(first)
        {
            first.advance(written);
            self.outbox.pop_front_if(|first| first.is_empty());
        }
    }

    /// Whether the other side has stopped taking what it is sent.
    pub fn is_clogged(&self) -> bool {
        self.outbox.iter().map(|bytes| bytes.len() + size_of::<Bytes>()).sum::<usize>() > BACKLOG
    }

    /// The next message, once all of it has come. One of more than `limit` bytes is refused before it is read.
    pub fn receive<M: DeserializeOwned>(&mut self, limit: usize) -> Result<Option<M>> {
        const HEADER: usize = size_of::<u32>();
        self.fill(HEADER)?;
        let Some(length) = self.inbox.first_chunk().map(|header| u32::from_le_bytes(*header) as usize) else {
            return Ok(None);
        };
        if length > limit {
            return Err(Error::new(format!("a message of {length} bytes is over the limit of {limit}")));
        }
        self.fill(HEADER + length)?;
        if self.inbox.len() < HEADER + length {
            return Ok(None);
        }
        protocol::decode(&std::mem::take(&mut self.inbox)[HEADER..]).map(Some)
    }

    /// Reads until the inbox has this many bytes, or no more have come.
    fn fill(&mut self, wanted: usize) -> Result<()> {
        let Some(stream) = self.stream().filter(|_| self.inbox.len() < wanted) else { return Ok(()) };
        let (mut stream, ended) = (self.connection.recv_stream(stream), || Error::new("its stream has ended"));
        let mut chunks = stream.read(true).map_err(|_| ended())?;
        let filled = loop {
            match chunks.next(wanted - self.inbox.len()) {
                Ok(Some(chunk)) => self.inbox.extend_from_slice(&chunk.bytes),
                Err(ReadError::Blocked) => break Ok(()),
                Ok(None) | Err(ReadError::Reset(_)) => break Err(ended()),
            }
            if self.inbox.len() == wanted {
                break Ok(());
            }
        };
        // Whatever there is to send goes out at the end of the frame.
        let _ = chunks.finalize();
        filled
    }

    /// Returns `false` if it is too large for one.
    pub fn send_datagram(&mut self, bytes: Vec<u8>) -> bool {
        self.connection.datagrams().send(bytes.into(), true).is_ok()
    }

    pub fn receive_datagram(&mut self) -> Option<Bytes> {
        self.connection.datagrams().recv()
    }

    pub fn close(&mut self, closing: Closing, reason: &str, now: Instant) {
        self.connection.close(now, (closing as u32).into(), Bytes::copy_from_slice(reason.as_bytes()));
    }
}
