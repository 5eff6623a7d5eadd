//! A guest's end of its link: it joins and comes back, hands the host's turns to the engine, and sends the player's input.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use purlin::ErrorKind;
use purlin::prelude::*;
use purlin::session::Following;
use serde_bytes::ByteBuf;

use crate::channel::{Channel, INPUT_COPIES};
use crate::driver::{Options, Peer, Progress};
use crate::limits;
use crate::link::{Closing, Ending, Link};
use crate::pacing::{Pace, Pacer, Situation};
use crate::protocol::{self, FromGuest, FromHost, GuestHead, Hello, HostHead, Token};
use crate::request::{JoinOptions, NetNotice};
use crate::security::{self, Password, Side};
use crate::socket::resolve;
use crate::transport::{LinkId, Transport};

/// The states of only so many desyncs are written out.
const WRITTEN_DESYNCS: usize = 3;
/// A guest gives up after so many desyncs in so long, since the game cannot be played like that.
const HOPELESS: (usize, Duration) = (10, Duration::from_secs(30));

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Connecting,
    Greeted,
    /// The host has proved itself, and a state is to come.
    Loading,
    Playing,
    /// It has told of a desync, and a state is to come.
    Recovering,
    Leaving(Instant),
}

/// One connection to the host.
struct Visit {
    link: LinkId,
    stage: Stage,
    channel: Channel,
    pacer: Pacer,
    /// The latest of its own stamps that the host has echoed.
    echoed: Option<u64>,
    /// The clock at which the host has ended.
    end: Option<u64>,
}

pub struct GuestPeer {
    transport: Transport,
    visit: Visit,
    address: SocketAddr,
    request: JoinOptions,
    options: Options,
    /// The public key of the host that it has met, and what that makes of the passphrase.
    host: Option<(Vec<u8>, Password)>,
    seat: Option<(u8, Token)>,
    has_joined: bool,
    /// Since when it has been trying to get in.
    trying_since: Instant,
    desyncs: Vec<Instant>,
    wants_to_leave: bool,
    started: Instant,
    frame_start: Instant,
    round_trip: Time,
}

fn following(engine: &mut Engine) -> Result<Following<'_>> {
    engine.following().ok_or_else(|| Error::new("the session has been ended under its guest"))
}

impl Visit {
    fn new(link: LinkId) -> Self {
        let channel = Channel::new(0, INPUT_COPIES, limits::BACKLOG);
        Self { link, stage: Stage::Connecting, channel, pacer: Pacer::default(), echoed: None, end: None }
    }

    fn has_all_turns(&self) -> bool {
        self.stage == Stage::Playing && self.end.is_some_and(|end| self.channel.next() >= end)
    }
}

impl GuestPeer {
    pub fn start(request: &JoinOptions, options: &Options, engine: &mut Engine) -> Result<Self> {
        let address = resolve(&request.address)?;
        // Answers from the machine itself need no other interface.
        let own: IpAddr = match (address.is_ipv4(), address.ip().is_loopback()) {
            (true, true) => Ipv4Addr::LOCALHOST.into(),
            (true, false) => Ipv4Addr::UNSPECIFIED.into(),
            (false, true) => Ipv6Addr::LOCALHOST.into(),
            (false, false) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let mut transport = Transport::for_guest(options.bind((own, 0).into())?);
        let (visit, now) = (Visit::new(transport.connect(address)?), transport.now());
        engine.join_session()?;
        Ok(Self {
            transport,
            visit,
            address,
            request: request.clone(),
            options: options.clone(),
            host: None,
            seat: None,
            has_joined: false,
            trying_since: now,
            desyncs: Vec::new(),
            wants_to_leave: false,
            started: now,
            frame_start: now,
            round_trip: Time::ZERO,
        })
    }

    /// Begins another try if this one has ended or is taking too long.
    fn keep_trying(&mut self, engine: &mut Engine, notices: &mut Vec<NetNotice>, now: Instant) -> Result<()> {
        let (stage, link) = (self.visit.stage, self.transport.links.get_mut(&self.visit.link));
        // A slow guest may outlast its host, and needs nothing more from it.
        if self.visit.has_all_turns() && link.as_ref().is_none_or(|link| link.ending.is_some()) {
            let alone =
                |clock| Error::new(format!("clock {clock} has gone otherwise than on the host, which has ended"));
            return following(engine)?.desync().map(alone).map_or(Ok(()), Err);
        }
        let (since, time_allowed) = match stage {
            Stage::Connecting => (None, limits::ATTEMPT),
            Stage::Greeted => (None, limits::ATTEMPT + limits::GREETING),
            Stage::Loading => (None, limits::LOADING),
            Stage::Recovering => (self.desyncs.last().copied(), limits::LOADING),
            Stage::Playing | Stage::Leaving(_) => (None, Duration::MAX),
        };
        match link.as_ref().map(|link| (&link.ending, now - since.unwrap_or(link.opened))) {
            _ if matches!(stage, Stage::Leaving(_)) => return Ok(()),
            Some((Some(Ending::Refused(why)), _))
                if matches!(stage, Stage::Connecting | Stage::Greeted | Stage::Loading) =>
            {
                return Err(Error::new(format!("the host refuses: {why}")));
            }
            Some((Some(Ending::Refused(why)), _)) => {
                return Err(Error::new(format!("the host has closed the link: {why}")));
            }
            Some((None, age)) if age < time_allowed => return Ok(()),
            _ => link.into_iter().for_each(|link| link.close(Closing::Lost, "", now)),
        }
        if matches!(stage, Stage::Playing | Stage::Recovering) {
            notices.push(NetNotice::Lost);
            self.trying_since = now;
        } else if now - self.trying_since >= limits::PATIENCE {
            let seconds = (limits::PATIENCE + if self.has_joined { limits::SILENCE } else { Duration::ZERO }).as_secs();
            let error = Error::new(format!("the host has not answered for {seconds} seconds"));
            let help = "check the address, and that UDP gets through to the host's port";
            return Err(if self.has_joined { error } else { error.help(help) });
        }
        self.visit = Visit::new(self.transport.connect(self.address)?);
        Ok(())
    }

    fn greet(&mut self, link: &mut Link, engine: &mut Engine) -> Result<()> {
        let key = security::key_of_host(&link.connection).ok_or_else(|| Error::new("the host has no key"))?;
        if self.host.take_if(|(known, _)| *known != key).is_some() && self.has_joined {
            return Err(Error::new("the host has gone, and another session is at its address"));
        }
        let (_, password) =
            self.host.get_or_insert_with(|| (key.clone(), Password::new(self.request.passphrase.as_ref(), &key)));
        link.send(&FromGuest::Hello(Hello {
            proof: password.prove(Side::Guest, &link.connection),
            version: self.options.version.clone(),
            spectates: self.request.spectates,
            token: self.seat.map(|(_, token)| token),
            is_fresh: following(engine)?.is_fresh(),
        }));
        self.visit.stage = Stage::Greeted;
        Ok(())
    }

    fn read_messages(&mut self, link: &mut Link, engine: &mut Engine, notices: &mut Vec<NetNotice>) -> Result<()> {
        let limit = |stage| if stage == Stage::Greeted { limits::SMALL_MESSAGE } else { limits::LARGE_MESSAGE };
        while let Some(message) = link.receive(limit(self.visit.stage))? {
            let visit = &mut self.visit;
            match (message, visit.stage, &self.host) {
                (FromHost::Welcome { proof, seat }, Stage::Greeted, Some((_, password))) => {
                    password.check(proof.as_ref(), Side::Host, &link.connection)?;
                    (self.seat, visit.stage) = (seat, Stage::Loading);
                }
                (FromHost::State(clock, state), Stage::Loading | Stage::Recovering, _) => {
                    let player = self.seat.map(|(player, _)| player);
                    following(engine)?.load(player, &state)?;
                    visit.channel.skip_to(clock);
                    visit.pacer.unsettle();
                    if std::mem::replace(&mut visit.stage, Stage::Playing) == Stage::Loading {
                        // Input from before was for another link.
                        following(engine)?.take_input();
                        link.send(&FromGuest::Ready);
                        notices.push(NetNotice::Joined(player));
                        self.has_joined = true;
                    }
                }
                (FromHost::Evidence(evidence), Stage::Recovering, _) => {
                    let folder =
                        self.options.desync_folder.as_deref().filter(|_| self.desyncs.len() <= WRITTEN_DESYNCS);
                    following(engine)?.explain(&evidence, folder)?;
                }
                (FromHost::Turn(turn), Stage::Playing | Stage::Recovering, _) => visit.channel.put(turn)?,
                (FromHost::End(clock), Stage::Playing | Stage::Recovering, _) => visit.end = Some(clock),
                _ => return Err(Error::new("the host sends a message out of turn")),
            }
        }
        Ok(())
    }

    /// Hands the engine the turns that have come.
    fn read_datagrams(&mut self, link: &mut Link, engine: &mut Engine, elapsed: f64) -> Result<()> {
        let (visit, hz) = (&mut self.visit, engine.status().session.map_or(1, |session| session.clock_hz));
        let mut latest: Option<HostHead> = None;
        while let Some(bytes) = link.receive_datagram().filter(|_| visit.stage != Stage::Greeted) {
            let head: HostHead = visit.channel.receive(protocol::unpack(&bytes)?)?;
            // One that was overtaken has old news.
            if head.echo.map(|(stamp, _)| stamp) >= latest.and_then(|it| it.echo).map(|it| it.0).or(visit.echoed) {
                latest = Some(head);
            }
        }
        while let Some(turn) = (visit.stage == Stage::Playing).then(|| visit.channel.take()).flatten() {
            following(engine)?.confirm(&turn)?;
        }
        visit.pacer.advance(elapsed, hz);
        let Some(HostHead { speed, is_paused, is_running, echo }) = latest else { return Ok(()) };
        let speed = if speed > 0.0 { speed.min(100.0).into() } else { 1.0 };
        visit.pacer.set_speed(if is_running { speed } else { 0.0 });
        following(engine)?.show_status(is_paused, speed);
        if let Some((stamp, clock)) = echo.filter(|(stamp, _)| visit.echoed.replace(*stamp) != Some(*stamp)) {
            let age = (self.frame_start - self.started).saturating_sub(Duration::from_millis(stamp));
            visit.pacer.measure(age.as_secs_f64(), clock, visit.channel.next(), hz);
        }
        Ok(())
    }

    fn converse(
        &mut self,
        link: &mut Link,
        engine: &mut Engine,
        notices: &mut Vec<NetNotice>,
        elapsed: f64,
    ) -> Result<()> {
        if !link.is_connected() || matches!(self.visit.stage, Stage::Leaving(_)) {
            return Ok(());
        } else if self.visit.stage == Stage::Connecting {
            self.greet(link, engine)?;
        }
        if let Some(clock) = following(engine)?.desync().filter(|_| self.visit.stage == Stage::Playing) {
            self.desyncs.push(self.frame_start);
            if self.desyncs.iter().rev().nth(HOPELESS.0).is_some_and(|&then| self.frame_start - then < HOPELESS.1) {
                return Err(Error::new("the game keeps going otherwise than on the host, so it is not deterministic"));
            }
            link.send(&FromGuest::Desync(clock));
            self.visit.stage = Stage::Recovering;
        }
        self.read_messages(link, engine, notices)?;
        self.read_datagrams(link, engine, elapsed)
    }

    fn set_pace(&mut self, engine: &mut Engine, elapsed: f64) -> Result<()> {
        let (Some(session), visit) = (engine.status().session, &mut self.visit) else { return Ok(()) };
        let budget = self.options.rollback_budget.unwrap_or(Time::from_secs(0.5 / f64::from(session.clock_hz)));
        let now = Situation {
            elapsed,
            clock: session.clock,
            frontier: visit.channel.next(),
            clock_cost: session.clock_cost,
            // A spectator has nothing to see sooner, so it never guesses.
            budget: if self.seat.is_some() { budget } else { Time::ZERO },
        };
        let mut following = following(engine)?;
        let Pace { speed, extra, window, input_delay } = match visit.stage {
            Stage::Playing if visit.end.is_none() => visit.pacer.plan(&now),
            Stage::Playing => visit.pacer.follow(&now),
            _ => {
                // A game that has lost its host runs as far as it may guess, and the frames after that count as stalled.
                following.set_pace(u8::from(self.has_joined && !matches!(visit.stage, Stage::Leaving(_))).into(), 0);
                return Ok(());
            }
        };
        following.set_pace(speed, extra);
        following.set_prediction(window, if self.seat.is_some() { input_delay } else { 0 });
        Ok(())
    }
}

impl Peer for GuestPeer {
    fn begin_frame(&mut self, engine: &mut Engine, notices: &mut Vec<NetNotice>) -> Result<()> {
        self.transport.receive(|_, _| false);
        let now = self.transport.now();
        let elapsed = (now - std::mem::replace(&mut self.frame_start, now)).as_secs_f64();
        let heard = self.keep_trying(engine, notices, now).and_then(|()| {
            let Some(mut link) = self.transport.links.remove(&self.visit.link) else { return Ok(()) };
            let heard = self.converse(&mut link, engine, notices, elapsed);
            if let Err(why) = &heard {
                // Any other error may tell of this machine's files.
                let told = if why.kind() == ErrorKind::Diverged { why.to_string() } else { "it cannot go on".into() };
                link.close(Closing::Refused, &told, now);
            }
            self.transport.links.insert(self.visit.link, link);
            heard
        });
        let doing = if self.has_joined { "cannot stay in the session at" } else { "cannot join" };
        heard.map_err(|error| error.context(format!("{doing} {}", self.request.address)))?;
        self.set_pace(engine, elapsed)
    }

    fn end_frame(&mut self, engine: &mut Engine) -> Result<Progress> {
        let (now, input, visit) = (self.transport.now(), following(engine)?.take_input(), &mut self.visit);
        let Some(session) = engine.status().session else { return Ok(Progress::Over) };
        let is_at_end = visit.stage == Stage::Playing && visit.end.is_some_and(|end| session.confirmed_clock >= end);
        let is_done = self.wants_to_leave || session.is_ending || is_at_end;
        let Some(link) = self.transport.links.get_mut(&visit.link).filter(|link| link.is_connected()) else {
            self.transport.flush();
            return Ok(if is_done || matches!(visit.stage, Stage::Leaving(_)) {
                Progress::Over
            } else {
                Progress::Running
            });
        };
        let mut progress = Progress::Running;
        match visit.stage {
            Stage::Leaving(since) if now - since < limits::FAREWELL[1] => {}
            Stage::Playing | Stage::Recovering if is_done => {
                link.send(&FromGuest::Bye);
                visit.stage = Stage::Leaving(now);
            }
            Stage::Playing | Stage::Recovering => {
                for (clock, piece) in input {
                    visit.channel.push(protocol::encode(&(clock, ByteBuf::from(piece))), now);
                }
                let head = GuestHead { stamp: (self.frame_start - self.started).as_millis() as u64 };
                visit.channel.send(head, FromGuest::Input, link, now);
                self.round_trip = link.round_trip().into();
            }
            stage if is_done || matches!(stage, Stage::Leaving(_)) => {
                link.close(Closing::Done, "", now);
                progress = Progress::Over;
            }
            _ => {}
        }
        self.transport.flush();
        engine.report_traffic(self.round_trip, self.transport.bytes_sent, self.transport.bytes_received);
        Ok(progress)
    }

    fn leave(&mut self) {
        self.wants_to_leave = true;
    }
}
