//! The host's side of a session.

use std::collections::BTreeMap;

use super::input::PlayerInput;
use super::log::{Log, Run, SPARSE};
use super::turn::Turn;
use super::{Role, Session};
use crate::codec::{self, Bytes};
use crate::engine::Engine;
use crate::engine::clockwork::Clockwork;
use crate::engine::scene::RunningScene;
use crate::error::{Error, Result};
use crate::history::Transition;
use crate::loader::Fingerprint;
use crate::request::Request;
use crate::state::Presence;

/// So many of the last clocks can be shown to a guest that has gone otherwise.
const KEPT_CLOCKS: u64 = 300;
/// Input for a later clock than this many ahead is taken then.
const MAX_LEAD: u64 = 240;
/// The most pieces of one player's input that may wait for their clocks.
const MAX_QUEUED: usize = 1024;

/// The host's hash of each type after a clock, and its save, as far as it still has them.
pub(super) type Evidence = (Option<Vec<(String, u32)>>, Option<Bytes>);

#[derive(Default)]
pub(super) struct Host {
    pub is_held: bool,
    /// What is known so far of the next clock's.
    next: Turn,
    /// Each player's input with its clock, which never falls.
    queues: BTreeMap<u8, Vec<(u64, PlayerInput)>>,
    turns: Vec<Vec<u8>>,
}

impl Host {
    pub fn new() -> Self {
        Self { next: Turn { releases_all: true, ..Turn::default() }, ..Self::default() }
    }

    pub fn queue(&mut self, player: u8, clock: u64, input: PlayerInput) {
        let queue = self.queues.entry(player).or_default();
        queue.push((queue.last().map_or(clock, |(last, _)| clock.max(*last)), input));
    }

    pub fn note_transition(&mut self, (mut request, save): Transition) {
        if let Request::Load(path) = &mut request {
            path.clear();
        }
        self.next.transitions.push((request, save));
        self.next.identity = None;
    }

    pub fn lacks_identity(&self) -> bool {
        !self.next.transitions.is_empty() && self.next.identity.is_none()
    }

    pub fn set_identity(&mut self, identity: Fingerprint) {
        self.next.identity = Some(identity);
    }

    pub fn run_clock(&mut self, scene_start: u64, log: &mut Log, clockwork: &mut Clockwork<'_>) -> Result<()> {
        log.keep(SPARSE, clockwork)?;
        let (now, mode, mut turn) =
            (clockwork.journal.clocks, clockwork.frame.status.mode, std::mem::take(&mut self.next));
        for (&player, queue) in &mut self.queues {
            turn.inputs.extend(
                queue
                    .extract_if(.., |(clock, _)| *clock <= now)
                    .map(|(_, input)| (player, input.for_scene(scene_start))),
            );
        }
        let top = clockwork.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut clockwork.stack[top].scene;
        turn.posts = std::mem::take(&mut presentation.waiting);
        let given = (turn.resolve(simulation)?, None);
        let (outcome, stepped) =
            clockwork.journal.run_ordered((simulation, presentation), given, mode, clockwork.pools);
        // A clock that has failed is recorded too, so that a replay runs into the same failure.
        stepped.and(clockwork.journal.record_outcome(&outcome, &simulation.catalog))?;
        presentation.tell_frames(&turn.presence);
        (turn.landings, turn.digest) = (outcome.landings.clone(), outcome.digest(&simulation.catalog));
        self.turns.push(turn.encode(&simulation.catalog.root)?.into_vec());
        log.put(now, Run { outcome, guess: Vec::new(), heard: Default::default() });
        log.forget_before(now.saturating_sub(KEPT_CLOCKS));
        Ok(())
    }
}

/// An engine as the host of a [session](super). It comes from [`Engine::hosting`].
pub struct Hosting<'a>(&'a mut Engine);

impl Engine {
    /// `None` unless it [hosts a session](Self::host_session).
    pub fn hosting(&mut self) -> Option<Hosting<'_>> {
        self.session.as_ref().is_some_and(|session| !session.is_guest()).then_some(Hosting(self))
    }

    /// A turn that changes the scene tells guests what they must then have.
    pub(super) fn identify_new_scene(&mut self) -> Result<()> {
        if self.hosting().is_some_and(|mut hosting| hosting.host().lacks_identity()) {
            let identity = self.identity(self.stack.len() - 1)?;
            Hosting(self).host().set_identity(identity);
        }
        Ok(())
    }
}

impl Hosting<'_> {
    fn host(&mut self) -> &mut Host {
        match self.0.session.as_deref_mut() {
            Some(Session { role: Role::Host(host), .. }) => host,
            _ => unreachable!("the engine is borrowed, so it still hosts"),
        }
    }

    /// While it is held, no clock runs, as when it waits for players.
    pub fn hold(&mut self, is_held: bool) {
        self.host().is_held = is_held;
    }

    /// Tells the game, in the next clock. The input that is waiting of a player who goes is dropped.
    pub fn announce(&mut self, presence: Presence) {
        let host = self.host();
        if let Presence::Lost(player) | Presence::Left(player) = presence {
            host.queues.remove(&player);
        }
        host.next.presence.push(presence);
    }

    /// Takes a piece of [a guest's input](super::Following::take_input) as this player's. It goes into the clock that it was
    /// meant for or, if that has run, into the next.
    ///
    /// # Errors
    /// If it is damaged, too large, one too many, or anything but input. Nothing of it is taken then, and the game goes on.
    pub fn admit(&mut self, player: u8, clock: u64, input: &[u8]) -> Result<()> {
        let (input, now) = (PlayerInput::admit(input, player, &self.0.top().scene)?, self.0.journal.clocks);
        let host = self.host();
        if host.queues.get(&player).is_some_and(|queue| queue.len() >= MAX_QUEUED) {
            return Err(Error::new(format!("at most {MAX_QUEUED} pieces of input can wait for their clocks")));
        }
        host.queue(player, clock.min(now + MAX_LEAD), input);
        Ok(())
    }

    /// The turns of the clocks that have run since the last call. Every guest must get each, in order.
    pub fn take_turns(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.host().turns)
    }

    /// The game as it stands, for a guest to [load](super::Following::load). The turns of all later clocks must follow.
    /// If both [are fresh](super::Following::is_fresh), it only says what they must agree in.
    ///
    /// # Errors
    /// If the game cannot be saved. It then goes on.
    pub fn state(&mut self, is_guest_fresh: bool) -> Result<Vec<u8>> {
        let transitions = self.host().next.transitions.len();
        Ok(codec::encode(&self.0.state_for_guest(is_guest_fresh, transitions)?)?.into_vec())
    }

    /// What a guest needs to [explain](super::Following::explain) why this clock has gone otherwise there.
    ///
    /// # Errors
    /// If a system fails while the host goes back to that clock. The engine then stops.
    pub fn evidence(&mut self, clock: u64) -> Result<Vec<u8>> {
        let engine = &mut *self.0;
        let catalog = engine.top().scene.simulation.catalog.clone();
        let hashes = engine.session.as_mut().and_then(|session| {
            session.report.desyncs += 1;
            let hashes = session.log.run(clock)?.outcome.shared_hashes(&catalog);
            Some(hashes.into_iter().map(|(name, hash)| (name.into(), hash)).collect())
        });
        let save = if hashes.is_some() { engine.as_of(clock + 1, Engine::shared_save)?.ok() } else { None };
        Ok(codec::encode::<Evidence>(&(hashes, save))?.into_vec())
    }
}
