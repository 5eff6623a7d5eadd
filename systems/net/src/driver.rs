//! Hooks a session into an engine's frames.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use purlin::EngineBuilder;
use purlin::prelude::*;

use crate::guest::GuestPeer;
use crate::host::HostPeer;
use crate::request::{NetNotice, NetRequest};
use crate::simulated::SimulatedLine;
use crate::socket::{Socket, Udp};

#[derive(Clone)]
pub struct Options {
    pub version: String,
    pub max_players: u8,
    pub rollback_budget: Option<Time>,
    pub desync_folder: Option<PathBuf>,
    line: Option<SimulatedLine>,
}

impl Options {
    pub fn bind(&self, address: SocketAddr) -> Result<Box<dyn Socket>> {
        match &self.line {
            Some(line) => line.bind(address),
            None => Ok(Box::new(Udp::bind(address)?)),
        }
    }
}

/// Gives an engine sessions over a network. It opens no socket until it is asked to, by [`begin`](Self::begin) or by a [`NetRequest`].
///
/// A session keeps real time, so the engine's frames should too.
#[derive(Clone)]
#[must_use]
pub struct Multiplayer {
    options: Options,
    first: Option<NetRequest>,
}

impl Default for Multiplayer {
    fn default() -> Self {
        let options =
            Options { version: String::new(), max_players: 8, rollback_budget: None, desync_folder: None, line: None };
        Self { options, first: None }
    }
}

impl Multiplayer {
    /// With no session yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The game's own version, which a guest must have too. Nothing else tells of a change to the code of its systems.
    pub fn version(mut self, version: &str) -> Self {
        self.options.version = version.into();
        self
    }

    /// How many players a session has room for, the host's own included. The default is 8.
    pub fn max_players(mut self, players: u8) -> Self {
        self.options.max_players = players.max(1);
        self
    }

    /// How much of a frame a guest's rollback may take. A guest that cannot run enough clocks in that delays its input instead,
    /// and with zero it is in plain lock-step. The default is half the time between two clocks.
    pub fn rollback_budget(mut self, budget: Time) -> Self {
        self.options.rollback_budget = Some(budget);
        self
    }

    /// Where a guest writes both sides' states of its first three desyncs. Without this they are only explained.
    pub fn desync_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.desync_folder = Some(folder.into());
        self
    }

    /// Takes a line of a simulated network for real sockets, and that network's time for real time.
    pub fn over(mut self, line: &SimulatedLine) -> Self {
        self.options.line = Some(line.clone());
        self
    }

    /// [Hosts](crate::HostOptions) or [joins](crate::JoinOptions) before the first clock. The run then ends with the session, and fails with it.
    pub fn begin(self, request: impl Into<NetRequest>) -> Self {
        Self { first: Some(request.into()), ..self }
    }

    /// Has it run at the start and the end of each of the engine's frames.
    pub fn attach(self, builder: EngineBuilder) -> EngineBuilder {
        let builder = if matches!(self.first, Some(NetRequest::Host(_))) { builder.expect_guests() } else { builder };
        let driver =
            Driver { ends_the_run: self.first.is_some(), first: self.first, options: self.options, peer: None };
        let at_start = Arc::new(Mutex::new(driver));
        let at_end = at_start.clone();
        builder
            .receives::<NetRequest>()
            .receives::<NetNotice>()
            .on_frame_start(move |engine| at_start.lock().unwrap_or_else(PoisonError::into_inner).begin_frame(engine))
            .on_frame_end(move |engine| at_end.lock().unwrap_or_else(PoisonError::into_inner).end_frame(engine))
    }
}

#[derive(PartialEq)]
pub enum Progress {
    Running,
    Over,
}

/// This machine's end of a session. An error ends that.
pub trait Peer: Send {
    fn begin_frame(&mut self, engine: &mut Engine, notices: &mut Vec<NetNotice>) -> Result<()>;
    fn end_frame(&mut self, engine: &mut Engine) -> Result<Progress>;
    /// Has it end in order.
    fn leave(&mut self);
}

struct Driver {
    options: Options,
    first: Option<NetRequest>,
    ends_the_run: bool,
    peer: Option<Box<dyn Peer>>,
}

fn tell(engine: &mut Engine, notice: NetNotice) -> Result<()> {
    tracing::info!("{notice}");
    engine.host(|host| host.send_to_frames(ObjectId::SCENE, notice))
}

impl Driver {
    fn begin_frame(&mut self, engine: &mut Engine) -> Result<()> {
        let asked = engine.take_events::<NetRequest>()?.into_iter().map(|(_, request)| request);
        let mut notices = Vec::new();
        let mut result = Ok(());
        for request in self.first.take().into_iter().chain(asked) {
            result = result.and_then(|()| self.carry_out(&request, engine, &mut notices));
        }
        if let Some(peer) = &mut self.peer {
            result = result.and_then(|()| peer.begin_frame(engine, &mut notices));
        }
        notices.into_iter().try_for_each(|notice| tell(engine, notice))?;
        result.or_else(|error| self.fail(error, engine))
    }

    fn carry_out(&mut self, request: &NetRequest, engine: &mut Engine, notices: &mut Vec<NetNotice>) -> Result<()> {
        match (request, &mut self.peer) {
            (NetRequest::Leave, peer) => peer.iter_mut().for_each(|peer| peer.leave()),
            (_, Some(_)) => engine.warn("the game is in a session already, and must leave that first"),
            (NetRequest::Host(host), None) => {
                let started = HostPeer::start(host, &self.options, engine);
                let (peer, notice) =
                    started.map_err(|error| error.context(format!("cannot host at {}", host.address)))?;
                self.peer = Some(Box::new(peer));
                notices.push(notice);
            }
            (NetRequest::Join(join), None) => {
                let started = GuestPeer::start(join, &self.options, engine);
                self.peer =
                    Some(Box::new(started.map_err(|error| error.context(format!("cannot join {}", join.address)))?));
            }
        }
        Ok(())
    }

    fn end_frame(&mut self, engine: &mut Engine) -> Result<()> {
        match self.peer.as_mut().map_or(Ok(Progress::Running), |peer| peer.end_frame(engine)) {
            Ok(Progress::Running) => Ok(()),
            Ok(Progress::Over) => {
                self.peer = None;
                if self.ends_the_run {
                    return engine.request(Request::Exit).and_then(|()| engine.end_session());
                }
                engine.end_session().and_then(|()| tell(engine, NetNotice::Ended))
            }
            Err(error) => self.fail(error, engine),
        }
    }

    fn fail(&mut self, error: Error, engine: &mut Engine) -> Result<()> {
        self.peer = None;
        if self.ends_the_run || engine.end_session().is_err() || !engine.is_running() {
            return Err(error);
        }
        tell(engine, NetNotice::Failed(error.to_string()))
    }
}
