//! One game on several machines, as far as that needs no network. `purlin-net` carries the bytes.
//!
//! The [host](Hosting) orders the journal. For each clock it takes the input that has come, runs the clock, and gives out a
//! *turn*: all that the clock was given, and a hash of what came of it. A [guest](Following) runs the same clocks on those
//! turns. Where it has none yet, it guesses that only its own player has done anything, and rolls back when a turn says
//! otherwise. Turns, input and states are opaque bytes, and whatever takes them in checks them.
//!
//! Whoever drives a session hands in what has arrived [before each frame](crate::EngineBuilder::on_frame_start), and
//! sends what there is [after it](crate::EngineBuilder::on_frame_end).
//!
//! ```
//! # use purlin::prelude::*;
//! let [mut host, mut guest] = [(); 2].map(|()| Engine::builder(Registry::new()).build().unwrap());
//! host.host_session(Some(0))?;
//! guest.join_session()?;
//! let state = host.hosting().unwrap().state(false)?;
//! guest.following().unwrap().load(Some(1), &state)?;
//! for _ in 0..10 {
//!     host.step()?;
//!     for turn in host.hosting().unwrap().take_turns() {
//!         guest.following().unwrap().confirm(&turn)?;
//!     }
//!     guest.following().unwrap().set_pace(1.0, 0);
//!     guest.step()?;
//! }
//! assert_eq!(guest.status().session.unwrap().confirmed_clock, 10);
//! # Ok::<(), Error>(())
//! ```

mod following;
mod hosting;
mod identity;
mod input;
mod log;
mod menus;
mod requests;
mod rollback;
mod turn;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

pub use following::Following;
pub use hosting::Hosting;

use super::Engine;
use super::clockwork::Clockwork;
use super::scene::RunningScene;
use super::stages::Stage;
pub use crate::environment::SessionStatus;
use crate::error::{Error, Result};
use crate::history::{Keyframe, Transition};
pub use crate::state::{InputValue, Owner, Presence};
use crate::sync::Stopwatch;
use crate::time::Time;
use following::Guest;
use hosting::Host;
use input::Outgoing;
use log::Log;

/// How a session has gone. It is `net` in the [report](crate::Report).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NetReport {
    /// `None` for a spectator and a dedicated host.
    pub player: Option<u8>,
    /// How often a guess was wrong.
    pub rollbacks: u64,
    /// The most clocks that one of those has run again.
    pub longest_rollback: u64,
    /// Frames in which a clock was due, and had to wait for the host.
    pub stalled_frames: u64,
    /// How often this machine's state was not the host's or, on the host, a guest's was not.
    pub desyncs: u64,
    /// The clocks by which the player's input was held back, at the end.
    pub input_delay: u64,
    /// To the host or, on the host, to the furthest guest.
    pub round_trip_ms: f64,
    /// In UDP payload.
    pub bytes_sent: u64,
    /// In UDP payload.
    pub bytes_received: u64,
}

enum Role {
    Host(Host),
    Guest(Guest),
}

pub(super) struct Session {
    role: Role,
    log: Log,
    outgoing: Outgoing,
    /// Scenes that this machine alone has opened over the shared ones.
    menus: Vec<Stage>,
    /// The hashes of the contents of files.
    contents: HashMap<PathBuf, u64>,
    clock_cost: Time,
    report: NetReport,
}

impl Session {
    /// This machine's menus, from the bottom up.
    pub fn menus(&mut self) -> impl Iterator<Item = &mut RunningScene> {
        self.menus.iter_mut().map(|menu| &mut menu.scene)
    }

    pub fn is_guest(&self) -> bool {
        matches!(self.role, Role::Guest(_))
    }

    /// Whether the next clock has to wait.
    pub fn is_blocked(&self, now: u64) -> bool {
        matches!(&self.role, Role::Guest(guest) if guest.is_blocked(now))
    }

    /// The clocks before this one will not run otherwise any more.
    fn confirmed(&self, now: u64) -> u64 {
        match &self.role {
            Role::Host(_) => now,
            Role::Guest(guest) => guest.confirmed,
        }
    }

    /// Takes in the time of one clock. A single slow one is more likely the machine's fault than the game's.
    fn note_cost(&mut self, nanos: u64) {
        let took = Time::from_nanos(nanos as i64).min(self.clock_cost * 4 + Time::from_millis(1));
        self.clock_cost += (took - self.clock_cost) / 16;
    }
}

impl Clockwork<'_> {
    /// Runs the next clock of a session.
    pub(in crate::engine) fn run_turn(&mut self) -> Result<()> {
        let Some(mut session) = self.session.take() else { return Ok(()) };
        let Session { role, log, outgoing, .. } = &mut *session;
        let mut watch = Stopwatch::start();
        let ran = match role {
            Role::Host(host) => host.run_clock(outgoing.scene_start, log, self),
            Role::Guest(guest) => guest.run_clock(log, self, false),
        };
        session.note_cost(watch.lap());
        *self.session = Some(session);
        ran
    }
}

impl Engine {
    /// Makes this engine the host of a [session](self), from the game as it stands. `player` is whom its own devices
    /// work. History and hot reload are off meanwhile, and the engine [runs](Self::is_running) until the session is ended.
    ///
    /// # Errors
    /// With the reason, if the game cannot be shared.
    pub fn host_session(&mut self, player: Option<u8>) -> Result<()> {
        self.start_session(Role::Host(Host::new()), player)
    }

    /// Makes this engine a guest of a [session](self). No clock runs until it has [loaded](Following::load) the host's state.
    ///
    /// # Errors
    /// As for [`host_session`](Self::host_session).
    pub fn join_session(&mut self) -> Result<()> {
        self.start_session(Role::Guest(Guest::new(self.journal.clocks)), None)
    }

    /// Ends the session, if there is one. The game goes on alone from the last clock that is confirmed.
    ///
    /// # Errors
    /// If a system fails on the way there.
    pub fn end_session(&mut self) -> Result<()> {
        let settled = if self.failed || self.session.is_none() { Ok(()) } else { self.guard(Self::drop_guesses) };
        self.note_session();
        let Some(mut session) = self.session.take() else { return Ok(()) };
        self.totals.net = Some(session.report);
        if session.is_guest() {
            (self.frame.status.paused, self.frame.status.speed) = (false, 1.0);
        }
        self.stack.iter_mut().for_each(|stage| stage.scene.presentation.stop_predicting());
        let freed = session.menus.drain(..).rev().try_for_each(|menu| self.free(menu));
        if self.is_running() {
            self.frame.status.session = None;
            self.start_history();
        }
        settled.and(freed)
    }

    /// Gives the [report](NetReport) the figures that only the network knows.
    pub fn report_traffic(&mut self, round_trip: Time, bytes_sent: u64, bytes_received: u64) {
        if let Some(report) = self.session.as_mut().map(|session| &mut session.report) {
            *report = NetReport { round_trip_ms: round_trip.secs() * 1e3, bytes_sent, bytes_received, ..*report };
        }
    }

    pub(super) fn net_report(&self) -> Option<NetReport> {
        self.session.as_ref().map(|session| session.report).or(self.totals.net)
    }

    fn start_session(&mut self, role: Role, player: Option<u8>) -> Result<()> {
        let refusal = match () {
            () if self.session.is_some() => Some("it is in a session already"),
            () if self.journal.is_replaying() => Some("it is a replay"),
            () if self.history_options.verifies.is_some() => Some("its rewinds are being verified"),
            () if !self.journal.suspects.is_empty() => Some("values are being blamed; record it, and ask the replay"),
            () => None,
        };
        refusal.map_or(Ok(()), |why| Err(Error::new(why).context(CANNOT_SHARE)))?;
        self.guard(Self::take_over)?;
        self.check_shareable()?;
        (self.memory.history, self.journal.past, self.watch) = (None, None, None);
        let status = &mut self.frame.status;
        (status.paused, status.reversing, status.speed, self.single_steps) = (false, false, 1.0, 0);
        self.session = Some(Box::new(Session {
            role,
            log: Log::default(),
            outgoing: Outgoing::default(),
            menus: Vec::new(),
            contents: HashMap::new(),
            clock_cost: Time::ZERO,
            report: NetReport { player, ..NetReport::default() },
        }));
        self.note_history();
        self.note_session();
        Ok(())
    }

    /// Guests need the game as a save, and rollbacks as a keyframe. Returns the keyframe.
    fn check_shareable(&mut self) -> Result<Keyframe> {
        let mut systems = self.stack.iter().flat_map(|stage| stage.scene.systems());
        if let Some(system) = systems.find(|system| system.declared.takes_stock).map(|system| system.entry.name) {
            let why =
                format!("system `{system}` streams its world, whose objects come as each machine has loaded them");
            return Err(Error::new(why).context(CANNOT_SHARE));
        }
        self.saved_game().and_then(|_| self.clockwork().keyframe()).map_err(|why| why.context(CANNOT_SHARE))
    }

    /// Brings the status up to date.
    #[inline]
    pub(super) fn note_session(&mut self) {
        let Some(session) = &self.session else { return };
        let (clock, confirmed_clock) = (self.journal.clocks, session.confirmed(self.journal.clocks));
        self.frame.status.session = Some(SessionStatus {
            player: session.report.player,
            is_host: !session.is_guest(),
            clock,
            confirmed_clock,
            clock_hz: self.top().scene.simulation.hz,
            clock_cost: session.clock_cost,
            is_ending: self.exiting || self.clock_limit.is_some_and(|limit| confirmed_clock >= limit),
        });
    }

    /// Called when the frame's listeners have handed in what has arrived.
    pub(super) fn begin_session_frame(&mut self) -> Result<()> {
        self.correct()?;
        self.note_session();
        let top = self.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut self.stack[top].scene;
        presentation.smooth(simulation, &self.frame);
        Ok(())
    }

    /// The clocks that are due, unless that is as it would be with no session.
    pub(super) fn session_clocks_due(&mut self, paced: bool) -> Option<u64> {
        let hz = f64::from(self.top().scene.simulation.hz);
        match &mut self.session.as_mut()?.role {
            Role::Host(host) => host.is_held.then_some(0),
            Role::Guest(guest) => {
                let due = if paced { self.rate.clocks_due(self.frame.delta, hz * guest.speed) } else { 1 };
                Some(if guest.speed > 0.0 { due } else { 0 })
            }
        }
    }

    /// Runs the frame's clocks beside its drawing. Returns whether one that was due had to wait.
    pub(super) fn simulate_session(&mut self, due: u64) -> Result<bool> {
        self.prepare_scene()?;
        self.identify_new_scene()?;
        self.take_input(due > 0)?;
        let (first, left) = (self.journal.clocks, if self.exiting { 0 } else { self.clocks_left() });
        let hurry = self.guest().map_or(0, |guest| std::mem::take(&mut guest.hurry));
        self.draw_and_simulate(due.saturating_add(hurry).min(left))?;
        self.draw_menus()?;
        let (now, Some(session)) = (self.journal.clocks, &mut self.session) else { return Ok(false) };
        let has_stalled = now - first < due && matches!(&session.role, Role::Guest(guest) if guest.is_waiting(now));
        session.report.stalled_frames += u64::from(has_stalled);
        // A guess that has failed leaves the state half way through a clock.
        if self.guest().is_some_and(|guest| guest.has_failed) {
            self.correct()?;
        }
        Ok(has_stalled)
    }

    /// A scene's first keyframe needs all its frame systems at hand, so it is taken before any clock is.
    fn prepare_scene(&mut self) -> Result<()> {
        if self.session.as_ref().is_none_or(|session| !session.log.is_empty()) {
            return Ok(());
        }
        let keyframe = self.check_shareable()?;
        if self.guest().is_some() {
            self.top().fence_settings(&self.loader.platform.files);
            self.top_mut().scene.presentation.start_predicting();
        }
        if let Some(session) = &mut self.session {
            session.log.start(self.journal.clocks, keyframe);
        }
        Ok(())
    }

    fn guest(&mut self) -> Option<&mut Guest> {
        match &mut self.session.as_mut()?.role {
            Role::Guest(guest) => Some(guest),
            Role::Host(_) => None,
        }
    }

    /// Called when the scene has changed. No rollback crosses that.
    pub(super) fn note_transition_in_session(&mut self, transition: &Transition) {
        let Some(session) = &mut self.session else { return };
        session.log = Log::default();
        session.outgoing.begin_scene(self.journal.clocks);
        match &mut session.role {
            Role::Host(host) => host.note_transition(transition.clone()),
            Role::Guest(guest) => guest.pending.clear(),
        }
    }
}

const CANNOT_SHARE: &str = "the game cannot be shared";
