//! A guest's side of a session: what it is told, and what it has to tell.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::hosting::Evidence;
use super::identity::{State, compare};
use super::input::PlayerInput;
use super::log::Log;
use super::turn::{Turn, damaged};
use crate::codec;
use crate::engine::Engine;
use crate::error::{Error, Result, printable};
use crate::history::{SavedGame, this_build};
use crate::request::Request;

/// The most turns that may wait to be run, and the most bytes of them.
const MAX_TURNS: [usize; 2] = [1 << 16, 256 << 20];
/// No count of clocks near this is honest, and sums of smaller ones cannot overflow.
const MAX_CLOCK: u64 = 1 << 48;

pub(super) struct Guest {
    /// Whether it has the host's state.
    pub has_loaded: bool,
    /// The clocks before this one have run on the host's turns, and have come out as there.
    pub confirmed: u64,
    /// The host's turns from that clock on.
    pub turns: VecDeque<Turn>,
    pub turn_bytes: usize,
    /// How many of the next turn's changes of scene are in the state that it has loaded.
    made_transitions: usize,
    /// The player's input that no turn has had yet, each with the clock that it is meant for.
    pub pending: VecDeque<(u64, u8, PlayerInput)>,
    unsent: Vec<(u64, Vec<u8>)>,
    /// Whether the clock at `confirmed` has come out otherwise than on the host.
    pub is_desynced: bool,
    /// Whether the last clock has failed on a guess, and is yet to be undone. No more is guessed until another turn comes.
    pub has_failed: bool,
    pub is_wary: bool,
    pub speed: f64,
    pub hurry: u64,
    window: u64,
    input_delay: u64,
}

impl Guest {
    pub fn new(now: u64) -> Self {
        Self {
            has_loaded: false,
            confirmed: now,
            turns: VecDeque::new(),
            turn_bytes: 0,
            made_transitions: 0,
            pending: VecDeque::new(),
            unsent: Vec::new(),
            is_desynced: false,
            has_failed: false,
            is_wary: false,
            speed: 0.0,
            hurry: 0,
            window: 0,
            input_delay: 0,
        }
    }

    /// The first clock for which it has no turn.
    pub fn frontier(&self) -> u64 {
        self.confirmed + self.turns.len() as u64
    }

    pub fn turn(&self, clock: u64) -> Option<&Turn> {
        self.turns.get(clock.checked_sub(self.confirmed)? as usize)
    }

    /// Whether it cannot run this clock until it hears from the host.
    pub fn is_waiting(&self, clock: u64) -> bool {
        let window = if self.is_wary { 0 } else { self.window };
        !self.has_loaded || self.is_desynced || clock >= self.frontier() + window
    }

    pub fn is_blocked(&self, clock: u64) -> bool {
        self.is_waiting(clock) || self.has_failed || self.turn(clock).is_some_and(|turn| !turn.transitions.is_empty())
    }

    /// Input that has missed its clock goes into the next that the host has not ordered yet.
    pub fn guess(&self, clock: u64) -> Vec<(u8, PlayerInput)> {
        let due = self.pending.iter().filter(|(meant_for, ..)| self.frontier().max(*meant_for) == clock);
        due.map(|(_, player, input)| (*player, input.clone())).collect()
    }

    pub fn queue(&mut self, player: u8, now: u64, input: PlayerInput) -> Result<()> {
        let clock = (now + self.input_delay).max(self.pending.back().map_or(0, |(last, ..)| *last));
        self.unsent.push((clock, codec::encode(&input)?.into_vec()));
        self.pending.push_back((clock, player, input));
        Ok(())
    }
}

/// An engine as a guest of a [session](super). It comes from [`Engine::following`].
pub struct Following<'a>(&'a mut Engine);

impl Engine {
    /// `None` unless it has [joined a session](Self::join_session).
    pub fn following(&mut self) -> Option<Following<'_>> {
        self.guest().is_some().then_some(Following(self))
    }
}

impl Following<'_> {
    fn guest(&mut self) -> &mut Guest {
        self.0.guest().expect("the engine is borrowed, so it is still a guest")
    }

    /// Whether the game is as it starts, so that a host whose game is too need not send it.
    pub fn is_fresh(&self) -> bool {
        self.0.is_fresh()
    }

    /// Goes on from [the host's state](super::Hosting::state), as this player or as a spectator. Frame systems start anew, as
    /// after any load. That is how a guest joins, comes back, and recovers from a desync.
    ///
    /// # Errors
    /// With the difference and of the kind [`Diverged`](crate::ErrorKind::Diverged), if the host has another build, scene or file. Also if the state is damaged, or names a file that
    /// the scene does not.
    pub fn load(&mut self, player: Option<u8>, state: &[u8]) -> Result<()> {
        let State { build, scenes, clock, scene_start, transitions, save } = codec::decode(state).map_err(damaged)?;
        if clock > MAX_CLOCK || save.is_none() && (clock > 0 || !self.is_fresh()) {
            return Err(damaged(Error::new("its clock is impossible")));
        }
        compare("build", build, this_build())?;
        let engine = &mut *self.0;
        // Another scene may not even load, and its difference says more than that error would.
        let check_scenes = |engine: &mut Engine, is_loaded: bool| {
            for (at, (name, hosts)) in scenes.iter().enumerate() {
                if engine.stack.get(at).is_some_and(|stage| stage.name == *name) {
                    let mut own = engine.identity(at)?;
                    // A save brings its own seed.
                    if let Some(seed) = hosts.get("seed").filter(|_| !is_loaded) {
                        own.set("seed", seed);
                    }
                    compare("scene", hosts.clone(), own)?;
                } else if is_loaded {
                    return Err(damaged(Error::new(format!("it lacks the scene `{}`", printable(name)))));
                }
            }
            Ok(())
        };
        check_scenes(engine, save.is_none())?;
        engine.guard(Engine::drop_guesses)?;
        engine.session.iter_mut().for_each(|session| (session.report.player, session.log) = (player, Log::default()));
        engine.note_session();
        if let Some(save) = &save {
            engine.follow_transition((Request::Load(PathBuf::new()), Some(save.clone())))?;
            check_scenes(engine, true)?;
        }
        engine.journal.jump(clock);
        engine.session.iter_mut().for_each(|session| session.outgoing.scene_start = scene_start);
        let old = std::mem::replace(self.guest(), Guest::new(clock));
        let guest = self.guest();
        (guest.has_loaded, guest.made_transitions) = (true, transitions);
        (guest.window, guest.input_delay, guest.unsent) = (old.window, old.input_delay, old.unsent);
        self.0.note_session();
        Ok(())
    }

    /// Takes [the host's next turn](super::Hosting::take_turns). The next frame rolls back if it shows a guess to be wrong.
    ///
    /// # Errors
    /// If it is damaged, comes before any state, or very many are waiting.
    pub fn confirm(&mut self, turn: &[u8]) -> Result<()> {
        let mut turn = Turn::decode(turn, &self.0.loader.root)?;
        turn.posts.iter_mut().for_each(|input| input.changes.drop_local_orders(&|name| self.0.is_clock_system(name)));
        let guest = self.guest();
        if !guest.has_loaded || guest.turns.len() >= MAX_TURNS[0] || guest.turn_bytes + turn.size > MAX_TURNS[1] {
            return Err(damaged(Error::new("this guest has no room for another turn")));
        }
        turn.transitions.drain(..std::mem::take(&mut guest.made_transitions).min(turn.transitions.len()));
        for (player, taken) in &turn.inputs {
            guest.pending.retain(|(_, own, input)| own != player || input.0 > taken.0);
        }
        (guest.is_wary, guest.turn_bytes) = (false, guest.turn_bytes + turn.size);
        guest.turns.push_back(turn);
        Ok(())
    }

    /// Has the clocks run at this multiple of real time, and the next frame run `extra` more than that makes due. A guest
    /// stands still until it is given a speed, also after each [`load`](Self::load).
    pub fn set_pace(&mut self, speed: f64, extra: u64) {
        let guest = self.guest();
        (guest.speed, guest.hurry) = (if speed > 0.0 { speed.min(1000.0) } else { 0.0 }, extra);
    }

    /// Has the [status](crate::Status) say what the host's does, for frame systems to show. It moves no clock.
    pub fn show_status(&mut self, is_paused: bool, speed: f64) {
        (self.0.frame.status.paused, self.0.frame.status.speed) = (is_paused, speed);
    }

    /// Lets it run up to `window` clocks past the host's last turn, on guesses. With 0 that is plain lock-step. The player's
    /// input is meant for the clock that is `input_delay` after the one in which it was made.
    pub fn set_prediction(&mut self, window: u16, input_delay: u16) {
        let guest = self.guest();
        (guest.window, guest.input_delay) = (window.into(), input_delay.into());
        self.0.session.iter_mut().for_each(|session| session.report.input_delay = input_delay.into());
    }

    /// The player's input since the last call, each piece with the clock that it is meant for. The host must
    /// [get](super::Hosting::admit) each, in order.
    pub fn take_input(&mut self) -> Vec<(u64, Vec<u8>)> {
        std::mem::take(&mut self.guest().unsent)
    }

    /// The first clock that has come out otherwise than on the host. No more run until the next [`load`](Self::load).
    pub fn desync(&mut self) -> Option<u64> {
        let guest = self.guest();
        guest.is_desynced.then_some(guest.confirmed)
    }

    /// Warns of the [desync](Self::desync), with the types, systems, objects and fields in which this game differs from
    /// [the host's](super::Hosting::evidence). With a `folder`, it writes both there as saves.
    ///
    /// # Errors
    /// If the evidence is damaged, or a system fails while the guest goes back to that clock.
    pub fn explain(&mut self, evidence: &[u8], folder: Option<&Path>) -> Result<()> {
        let Some(clock) = self.desync() else { return Ok(()) };
        let (engine, (hashes, save)): (_, Evidence) = (&mut *self.0, codec::decode(evidence).map_err(damaged)?);
        let hosts = save.map(|save| engine.read_shared_save(&save)).transpose().map_err(damaged)?;
        let own = engine.as_of(clock + 1, Engine::saved_game)?.ok();
        let mut message = format!("clock {clock} has gone otherwise than on the host:");
        let run = engine.session.as_mut().and_then(|session| {
            session.report.desyncs += 1;
            session.log.run(clock)
        });
        if let Some((run, hashes)) = run.zip(hashes) {
            message += &run.outcome.compare(hashes, &engine.stack[engine.stack.len() - 1].scene.simulation.catalog);
        }
        match hosts.as_ref().zip(own.as_ref()).map(|games| engine.differences(games.into(), ["on the host", "here"])) {
            Some(lines) if lines.is_empty() => message += "\n  run again, it leaves the same values as on the host",
            Some(lines) => message += &lines,
            None => message += "\n  the two states of that clock are no longer to be had",
        }
        for (side, game) in [("host", hosts), ("guest", own)] {
            if let Some((folder, game)) = folder.zip(game) {
                message += &engine.write_side(&folder.join(format!("desync-{clock}-{side}.save")), side, &game);
            }
        }
        let help = "look for the order of a `HashMap`, real time, or a field that a system's `save` leaves out";
        engine.loader.platform.warnings.answer(format!("{message}\n  {help}"));
        Ok(())
    }
}

impl Engine {
    /// Returns a line that says how it went.
    fn write_side(&self, path: &Path, side: &str, game: &SavedGame) -> String {
        let path = self.overrides.locator.locate(path.into(), Some(&Request::Save(path.into())));
        match game.write(&path, &self.loader.root) {
            Ok(()) => format!("\n  the {side}'s state is in {}", path.display()),
            Err(error) => format!("\n  {error}"),
        }
    }
}
