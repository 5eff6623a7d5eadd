//! Carries turns one way and input the other: each once and in order, and without waiting for a lost packet.
//!
//! An item rides in several datagrams in a row, so a loss costs a frame and not a round trip. One that none of those has brought, or
//! that fits none, is handed to the stream, where QUIC sees to it.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use purlin::prelude::*;
use serde_bytes::ByteBuf;

use crate::link::Link;
use crate::protocol::{self, Datagram, Numbered};

/// How many datagrams an item rides in. At 8% loss, all four of a piece of input are lost once in seven minutes, and it is then
/// late. A guest stalls for a turn, so those have more.
pub const INPUT_COPIES: u8 = 4;
pub const TURN_COPIES: u8 = 6;
/// The time between two datagrams, with news and without. The second is a little under a frame at 60 Hz.
const INTERVALS: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(14)];
/// What an answer may take beyond the round trip: the copies, and a frame at each end.
const GRACE: Duration = Duration::from_millis(130);
/// A burst of more items than this goes to the stream, but for the newest.
const BURST: usize = 64;

struct Unanswered {
    item: Numbered,
    since: Instant,
    copies: u8,
}

pub struct Channel {
    copies: u8,
    next_out: u64,
    unanswered: VecDeque<Unanswered>,
    last_sent: Option<Instant>,
    next_in: u64,
    /// Those that have come and not been taken, and their bytes, of which there may be `room`.
    arrived: BTreeMap<u64, ByteBuf>,
    bytes: usize,
    room: usize,
    /// All before this one have come.
    ack: u64,
}

impl Channel {
    /// What an item counts for beside its bytes.
    const OVERHEAD: usize = 64;

    pub fn new(first_out: u64, copies: u8, room: usize) -> Self {
        let (unanswered, arrived) = (VecDeque::new(), BTreeMap::new());
        Self { copies, next_out: first_out, unanswered, last_sent: None, next_in: 0, arrived, bytes: 0, room, ack: 0 }
    }

    pub fn push(&mut self, item: Vec<u8>, now: Instant) {
        self.unanswered.push_back(Unanswered { item: (self.next_out, item.into()), since: now, copies: 0 });
        self.next_out += 1;
    }

    /// Sends a datagram if one is due. `wrap` makes a message of an item that goes to the stream.
    pub fn send<M: Serialize>(
        &mut self,
        head: impl Serialize + Copy,
        wrap: fn(Numbered) -> M,
        link: &mut Link,
        now: Instant,
    ) {
        let patience = link.round_trip() * 3 / 2 + GRACE;
        while let Some(count) = Some(self.unanswered.len())
            && let Some(late) = self.unanswered.pop_front_if(|oldest| count > BURST || now - oldest.since > patience)
        {
            link.send(&wrap(late.item));
        }
        let has_news = self.unanswered.back().is_some_and(|newest| newest.copies == 0);
        if self.last_sent.is_some_and(|last| now - last < INTERVALS[usize::from(!has_news)]) {
            return;
        }
        self.last_sent = Some(now);
        let due = self.unanswered.iter_mut().filter(|it| it.copies < self.copies);
        let copy = |it: &mut Unanswered| {
            it.copies += 1;
            it.item.clone()
        };
        let mut parts = vec![due.map(copy).collect::<Vec<_>>()];
        while let Some(items) = parts.pop() {
            let mut datagram = Datagram { head, ack: self.ack, items };
            if protocol::pack(&datagram).is_some_and(|packed| link.send_datagram(packed)) {
                continue;
            }
            let later = datagram.items.split_off(datagram.items.len() / 2);
            if !datagram.items.is_empty() {
                parts.extend([later, datagram.items]);
            } else if let Some(large) = later.into_iter().next() {
                self.unanswered.retain(|it| it.item.0 != large.0);
                link.send(&wrap(large));
            }
        }
    }

    /// Takes in a datagram, and returns its head.
    pub fn receive<Head>(&mut self, Datagram { head, ack, items }: Datagram<Head>) -> Result<Head> {
        self.unanswered.retain(|it| it.item.0 >= ack);
        items.into_iter().try_for_each(|item| self.put(item)).map(|()| head)
    }

    pub fn put(&mut self, (number, item): Numbered) -> Result<()> {
        if number >= self.next_in && !self.arrived.contains_key(&number) {
            self.bytes += item.len() + Self::OVERHEAD;
            if self.bytes > self.room {
                return Err(Error::new(format!("more than {} bytes have come ahead of their turn", self.room)));
            }
            self.arrived.insert(number, item);
            self.find_ack();
        }
        Ok(())
    }

    fn find_ack(&mut self) {
        while self.ack < u64::MAX && self.arrived.contains_key(&self.ack) {
            self.ack += 1;
        }
    }

    /// The next item, if it has come.
    pub fn take(&mut self) -> Option<ByteBuf> {
        let item = self.arrived.remove(&self.next_in)?;
        (self.next_in, self.bytes) = (self.next_in.saturating_add(1), self.bytes - item.len() - Self::OVERHEAD);
        Some(item)
    }

    /// The number of the item that is next to be taken.
    pub fn next(&self) -> u64 {
        self.next_in
    }

    /// Has no more use for the items before this one.
    pub fn skip_to(&mut self, number: u64) {
        self.arrived = self.arrived.split_off(&number);
        self.bytes = self.arrived.values().map(|item| item.len() + Self::OVERHEAD).sum();
        (self.next_in, self.ack) = (number, number);
        self.find_ack();
    }
}
