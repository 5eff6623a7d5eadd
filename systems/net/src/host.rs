//! The host's end of the links: it lets guests in, hands their input to the engine, and sends them its turns.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Instant;

use purlin::prelude::*;
use purlin::session::{Hosting, Presence};
use serde_bytes::ByteBuf;

use crate::channel::{Channel, TURN_COPIES};
use crate::driver::{Options, Peer, Progress};
use crate::limits::{self, Allowance};
use crate::link::{Closing, Ending, Link};
use crate::protocol::{self, FromGuest, FromHost, GuestHead, Hello, HostHead};
use crate::request::{HostOptions, NetNotice};
use crate::seats::Seats;
use crate::security::{Password, Side};
use crate::socket::resolve;
use crate::transport::{LinkId, Transport};

/// The bytes of a guest's input that may wait for an earlier piece.
const INPUT_ROOM: usize = 512 << 10;

/// One who has the passphrase.
struct Guest {
    player: Option<u8>,
    /// Whether it has loaded its first state.
    is_ready: bool,
    is_fresh: bool,
    /// `None` until that state is sent.
    channel: Option<Channel>,
    last_state: Option<Instant>,
    /// The clock that it has yet to get the evidence of.
    desync: Option<u64>,
    echo: Option<(u64, u64)>,
    knows_the_end: bool,
    messages: Allowance,
    input_bytes: Allowance,
}

/// Why a guest goes.
enum Parting {
    Left,
    Lost,
    Dropped(Error),
}

pub struct HostPeer {
    transport: Transport,
    password: Password,
    options: Options,
    seats: Seats,
    guests: BTreeMap<LinkId, Guest>,
    /// Of the addresses that have lately given a wrong passphrase.
    suspects: BTreeMap<IpAddr, Allowance>,
    /// The players that the first clock waits for.
    awaited: usize,
    ending_since: Option<Instant>,
    round_trip: Time,
}

fn hosting(engine: &mut Engine) -> Result<Hosting<'_>> {
    engine.hosting().ok_or_else(|| Error::new("the session has been ended under its host"))
}

fn name_of(player: Option<u8>) -> String {
    player.map_or("a spectator".into(), |player| format!("player {player}"))
}

impl HostPeer {
    pub fn start(request: &HostOptions, options: &Options, engine: &mut Engine) -> Result<(Self, NetNotice)> {
        let address = resolve(&request.address)?;
        if !address.ip().is_loopback() && request.passphrase.is_none() && !request.is_open {
            let help = "give a passphrase, as with `--passphrase-file`, or say that it is open, as with `--open`";
            return Err(Error::new("anyone who can reach that address could join").help(help));
        } else if request.awaited > options.max_players {
            return Err(Error::new(format!("the game has at most {} players to wait for", options.max_players)));
        }
        let (transport, key) = Transport::for_host(options.bind(address)?)?;
        let host = Self {
            password: Password::new(request.passphrase.as_ref(), &key),
            options: options.clone(),
            seats: Seats::new(options.max_players, !request.is_dedicated)?,
            guests: BTreeMap::new(),
            suspects: BTreeMap::new(),
            awaited: request.awaited.into(),
            ending_since: None,
            round_trip: Time::ZERO,
            transport,
        };
        engine.host_session((!request.is_dedicated).then_some(0))?;
        let notice = NetNotice::Hosting(host.transport.address());
        Ok((host, notice))
    }

    fn receive_packets(&mut self) {
        let now = self.transport.now();
        self.suspects.retain(|_, allowance| !allowance.is_full(now));
        self.transport.receive(|from, links| {
            let strangers = || links.iter().filter(|(id, _)| !self.guests.contains_key(id)).map(|(_, link)| link);
            let from_there = strangers().filter(|link| link.connection.remote_address().ip() == from.ip());
            let has_tries = self.suspects.get(&from.ip()).is_none_or(|allowance| allowance.left(now) >= 1.0);
            has_tries && strangers().count() < limits::HANDSHAKES[0] && from_there.count() < limits::HANDSHAKES[1]
        });
    }

    /// Reads a stranger's first message. The error is what they are told.
    fn greet(&mut self, id: LinkId, link: &mut Link, now: Instant) -> Result<()> {
        let Hello { proof, version, spectates, token, is_fresh } = match link.receive(limits::SMALL_MESSAGE)? {
            Some(FromGuest::Hello(hello)) => hello,
            Some(_) => return Err(Error::new("a guest begins with a greeting")),
            None if now - link.opened > limits::GREETING => {
                link.close(Closing::Done, "", now);
                return Ok(());
            }
            None => return Ok(()),
        };
        self.password.check(proof.as_ref(), Side::Guest, &link.connection).inspect_err(|_| {
            let tries = self.suspects.entry(link.connection.remote_address().ip());
            tries.or_insert_with(|| Allowance::new(limits::WRONG_PASSPHRASES, now)).spend(1, now);
        })?;
        if version != self.options.version {
            let [hosts, own] = [&self.options.version, &version]
                .map(|version| if version.is_empty() { "not set".to_owned() } else { format!("`{version:.64}`") });
            return Err(Error::new(format!(
                "it has another build: the game's version is {hosts} on the host and {own} here"
            )));
        }
        if let Some(dead) = token.and_then(|token| self.seats.holder(token)) {
            self.part(dead, &Parting::Lost, now);
            self.transport.links.get_mut(&dead).into_iter().for_each(|dead| dead.close(Closing::Done, "", now));
        }
        let spectators = self.guests.values().filter(|guest| guest.player.is_none()).count();
        let seat = if spectates { None } else { self.seats.take(token, id)? };
        if spectates && spectators >= limits::SPECTATORS {
            return Err(Error::new(format!("the session is full, with {spectators} spectators")));
        } else if !spectates && seat.is_none() {
            return Err(Error::new(format!("the session is full, with {} players", self.options.max_players)));
        }
        link.send(&FromHost::Welcome { proof: self.password.prove(Side::Host, &link.connection), seat });
        let guest = Guest {
            player: seat.map(|(player, _)| player),
            is_ready: false,
            is_fresh,
            channel: None,
            last_state: None,
            desync: None,
            echo: None,
            knows_the_end: false,
            messages: Allowance::new(limits::MESSAGES, now),
            input_bytes: Allowance::new(limits::INPUT_BYTES, now),
        };
        self.guests.insert(id, guest);
        Ok(())
    }

    fn part(&mut self, id: LinkId, parting: &Parting, now: Instant) {
        match (self.guests.remove(&id), parting) {
            (Some(Guest { player: Some(player), .. }), Parting::Lost) => self.seats.lose(player, now),
            (Some(Guest { player: Some(player), .. }), _) => self.seats.leave(player),
            (Some(Guest { is_ready: true, .. }), _) => self.seats.news.push(Presence::SpectatorLeft),
            _ => {}
        }
    }

    /// Deals with all that one link has brought.
    fn serve(&mut self, id: LinkId, link: &mut Link, engine: &mut Engine, now: Instant) -> Result<()> {
        if !self.guests.contains_key(&id)
            && !link.connection.is_closed()
            && let Err(why) = self.greet(id, link, now)
        {
            engine.warn(format!("{} is refused: {why}", link.connection.remote_address().ip()));
            link.close(Closing::Refused, &why.to_string(), now);
        }
        let Some(guest) = self.guests.get_mut(&id) else { return Ok(()) };
        let (player, clock) = (guest.player, engine.status().session.map_or(0, |session| session.clock));
        let parting = match &link.ending {
            Some(Ending::Done) => Parting::Left,
            Some(Ending::Lost) => Parting::Lost,
            Some(Ending::Refused(why)) => {
                engine.warn(format!("{} has given up, and says: {why}", name_of(player)));
                Parting::Left
            }
            None => match guest.listen(link, (&mut self.seats, &mut hosting(engine)?), clock, now) {
                Ok(true) => return Ok(()),
                Ok(false) => Parting::Left,
                Err(why) => Parting::Dropped(why),
            },
        };
        match &parting {
            Parting::Dropped(why) => {
                engine.warn(format!("{} is dropped: {why}", name_of(player)));
                link.close(Closing::Refused, &why.to_string(), now);
            }
            _ => link.close(Closing::Done, "", now),
        }
        self.part(id, &parting, now);
        Ok(())
    }

    /// Sends a state to one guest who waits for it. Making one holds up the frame, so the others get theirs in the next.
    fn send_state(&mut self, engine: &mut Engine, now: Instant) -> Result<()> {
        let is_due = |guest: &Guest| {
            guest.last_state.is_none_or(|last| guest.desync.is_some() && now - last >= limits::STATE_INTERVAL)
        };
        let Some((&id, guest)) = self.guests.iter_mut().find(|(_, guest)| is_due(guest)) else { return Ok(()) };
        let Some(link) = self.transport.links.get_mut(&id) else { return Ok(()) };
        if let Some(clock) = guest.desync.take() {
            engine.warn(format!(
                "clock {clock} has gone otherwise for {}, who gets the host's state",
                name_of(guest.player)
            ));
            link.send(&FromHost::Evidence(hosting(engine)?.evidence(clock)?.into()));
        }
        let clock = engine.status().session.map_or(0, |session| session.clock);
        let state = hosting(engine)?.state(std::mem::take(&mut guest.is_fresh)).and_then(|state| {
            let too_large =
                || Error::new(format!("its state is over the limit of {} MiB", limits::LARGE_MESSAGE >> 20));
            Some(state)
                .filter(|state| state.len() + limits::SMALL_MESSAGE < limits::LARGE_MESSAGE)
                .ok_or_else(too_large)
        });
        match state {
            Ok(state) => {
                link.send(&FromHost::State(clock, state.into()));
                guest.channel.get_or_insert_with(|| Channel::new(clock, TURN_COPIES, INPUT_ROOM));
                guest.last_state = Some(now);
            }
            Err(why) => {
                engine.warn(format!("{} cannot be given the game: {why}", name_of(guest.player)));
                link.close(Closing::Refused, &why.to_string(), now);
                self.part(id, &Parting::Left, now);
            }
        }
        Ok(())
    }
}

impl Guest {
    /// Returns whether it stays. An error is why it is dropped.
    fn listen(
        &mut self,
        link: &mut Link,
        (seats, hosting): (&mut Seats, &mut Hosting<'_>),
        clock: u64,
        now: Instant,
    ) -> Result<bool> {
        let too_many = || Error::new(format!("it sends more than {} messages a second", limits::MESSAGES.0));
        let out_of_turn = || Error::new("it sends a message out of turn");
        while let Some(message) = link.receive(limits::SMALL_MESSAGE)? {
            match message {
                _ if !self.messages.spend(1, now) => return Err(too_many()),
                FromGuest::Bye => return Ok(false),
                FromGuest::Ready if !self.is_ready && self.channel.is_some() => {
                    self.is_ready = true;
                    match self.player {
                        Some(player) => seats.arrive(player),
                        None => seats.news.push(Presence::SpectatorJoined),
                    }
                }
                FromGuest::Input(item) => self.channel.as_mut().ok_or_else(out_of_turn)?.put(item)?,
                FromGuest::Desync(at) if self.is_ready && at < clock => self.desync = Some(at),
                _ => return Err(out_of_turn()),
            }
        }
        while let Some(bytes) = link.receive_datagram() {
            if !self.messages.spend(1, now) {
                return Err(too_many());
            }
            let Some(channel) = &mut self.channel else { continue };
            let GuestHead { stamp } = channel.receive(protocol::unpack(&bytes)?)?;
            if self.echo.is_none_or(|(latest, _)| stamp > latest) {
                self.echo = Some((stamp, clock));
            }
        }
        while let Some(item) = self.channel.as_mut().filter(|_| self.is_ready).and_then(Channel::take) {
            let player = self.player.ok_or_else(|| Error::new("a spectator has no input"))?;
            if !self.input_bytes.spend(item.len(), now) {
                return Err(Error::new(format!(
                    "it sends more than {} bytes of input a second",
                    limits::INPUT_BYTES.0
                )));
            }
            let (meant_for, input): (u64, ByteBuf) = protocol::decode(&item)?;
            hosting.admit(player, meant_for, &input)?;
        }
        if !self.is_ready && now - link.opened > limits::LOADING {
            return Err(Error::new(format!(
                "it has taken more than {} seconds to load the game",
                limits::LOADING.as_secs()
            )));
        }
        if link.is_clogged() { Err(Error::new("it does not take what it is sent")) } else { Ok(true) }
    }
}

impl Peer for HostPeer {
    fn begin_frame(&mut self, engine: &mut Engine, _: &mut Vec<NetNotice>) -> Result<()> {
        self.receive_packets();
        let now = self.transport.now();
        for id in self.transport.links.keys().copied().collect::<Vec<_>>() {
            let Some(mut link) = self.transport.links.remove(&id) else { continue };
            let served = self.serve(id, &mut link, engine, now);
            self.transport.links.insert(id, link);
            served?;
        }
        self.send_state(engine, now)?;
        self.seats.expire(now);
        if self.seats.present() >= self.awaited {
            self.awaited = 0;
        }
        let mut hosting = hosting(engine)?;
        hosting.hold(self.awaited > 0 || self.ending_since.is_some());
        for presence in self.seats.news.drain(..) {
            tracing::debug!("{presence:?}");
            hosting.announce(presence);
        }
        Ok(())
    }

    fn end_frame(&mut self, engine: &mut Engine) -> Result<Progress> {
        let (now, turns, status) = (self.transport.now(), hosting(engine)?.take_turns(), engine.status());
        let Some(session) = status.session else { return Ok(Progress::Over) };
        if session.is_ending {
            self.leave();
        }
        let is_running = !status.paused && self.awaited == 0 && self.ending_since.is_none();
        let (speed, is_paused, mut furthest) = (status.speed as f32, status.paused, None);
        for (id, guest) in &mut self.guests {
            let Some((link, channel)) = self.transport.links.get_mut(id).zip(guest.channel.as_mut()) else { continue };
            turns.iter().for_each(|turn| channel.push(turn.clone(), now));
            channel.send(HostHead { speed, is_paused, is_running, echo: guest.echo }, FromHost::Turn, link, now);
            if self.ending_since.is_some() && !std::mem::replace(&mut guest.knows_the_end, true) {
                link.send(&FromHost::End(session.clock));
            }
            furthest = furthest.max(Some(link.round_trip()));
        }
        self.transport.flush();
        self.round_trip = furthest.filter(|_| self.ending_since.is_none()).map_or(self.round_trip, Time::from);
        engine.report_traffic(self.round_trip, self.transport.bytes_sent, self.transport.bytes_received);
        let is_over =
            self.ending_since.is_some_and(|since| self.guests.is_empty() || now - since > limits::FAREWELL[0]);
        Ok(if is_over { Progress::Over } else { Progress::Running })
    }

    fn leave(&mut self) {
        self.ending_since.get_or_insert(self.transport.now());
    }
}
