//! How a guest runs its clocks: on the host's turns where it has them, on guesses beyond, and again where a guess was wrong.

use super::following::Guest;
use super::identity::compare;
use super::log::{Log, Run, SPARSE};
use super::turn::{Turn, damaged};
use super::{Role, Session};
use crate::engine::Engine;
use crate::engine::clockwork::Clockwork;
use crate::engine::scene::RunningScene;
use crate::engine::stages::Stage;
use crate::error::{Error, Result};
use crate::fence::Allowed;
use crate::files::FileLedger;
use crate::history::Transition;
use crate::presentation::Heard;
use crate::request::{Mode, Request};
use crate::root::Root;
use crate::scheduler::Pools;
use crate::state::Outbox;
use crate::{AssetPath, profile};

/// The clocks between two keyframes among guesses. A keyframe costs about half a clock, and a rollback runs half this many
/// clocks more than it must. It leaves fewer itself, since the next rollback may well throw them away unused.
const DENSE: u64 = 4;

impl Stage {
    /// The files that what comes from the host may name.
    pub(in crate::engine) fn allowed_files(&self, outputs: &FileLedger) -> Allowed {
        Allowed {
            is_for_settings: false,
            assets: self.files.paths().map(|path| AssetPath::as_given(&path)).collect(),
            locations: outputs.outputs.iter().map(|(_, path)| AssetPath::as_given(path)).collect(),
        }
    }

    /// Edits of settings and variables are read long after they have come, so for those the fence stays up.
    pub(in crate::engine) fn fence_settings(&self, outputs: &FileLedger) {
        let root = || Root::behind(Allowed { is_for_settings: true, ..self.allowed_files(outputs) });
        self.scene.simulation.catalog.fenced_settings.get_or_init(root);
    }
}

impl Guest {
    pub fn run_clock(&mut self, log: &mut Log, clockwork: &mut Clockwork<'_>, is_rollback: bool) -> Result<()> {
        let (now, mode) = (clockwork.journal.clocks, clockwork.frame.status.mode);
        // Where one guess was wrong the next often is too, so a rollback leaves a keyframe right at the first.
        let spacing = match now.cmp(&self.frontier()) {
            std::cmp::Ordering::Less => SPARSE,
            std::cmp::Ordering::Equal if is_rollback => 1,
            _ if is_rollback => 2 * DENSE,
            _ => DENSE,
        };
        log.keep(spacing, clockwork)?;
        let stage = &mut clockwork.stack[clockwork.stack.len() - 1];
        let mut guess = Turn::default();
        let given = match self.turn(now) {
            Some(turn) => {
                check_posts(turn, stage, clockwork.files, clockwork.pools).map_err(damaged)?;
                (turn.resolve(&stage.scene.simulation).map_err(damaged)?, Some(turn.landings.clone()))
            }
            None => {
                guess.inputs = self.guess(now);
                // In lock-step an elastic task lands in its own clock. In free-step nobody can tell when the host's will.
                (guess.resolve(&stage.scene.simulation)?, (mode == Mode::FreeStep).then(Vec::new))
            }
        };
        let RunningScene { simulation, presentation, .. } = &mut stage.scene;
        let (outcome, stepped) =
            clockwork.journal.run_ordered((simulation, presentation), given, mode, clockwork.pools);
        let heard = presentation.take_heard(simulation);
        // They are the host's to carry out, and its turns tell what came of them.
        simulation.environment.requests.clear();
        if let Err(error) = stepped {
            // A guess can lead where the game never goes.
            (self.has_failed, self.is_wary) = (true, true);
            if self.turn(now).is_none() {
                return Ok(());
            }
            return clockwork.journal.record_outcome(&outcome, &simulation.catalog).and(Err(error));
        }
        let old =
            log.put(now, Run { outcome, guess: guess.inputs, heard }).map_or_else(Heard::default, |old| old.heard);
        log.run(now).into_iter().for_each(|run| presentation.publish(&old, &run.heard));
        if now == self.confirmed && self.turn(now).is_some() { self.accept(log, clockwork) } else { Ok(()) }
    }

    /// The first clock that is not confirmed has run as its turn says. It is confirmed if it has come out as on the host.
    fn accept(&mut self, log: &mut Log, clockwork: &mut Clockwork<'_>) -> Result<()> {
        let top = clockwork.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut clockwork.stack[top].scene;
        let Some((run, turn)) = log.run(self.confirmed).zip(self.turns.front()) else { return Ok(()) };
        self.is_desynced = run.outcome.digest(&simulation.catalog) != turn.digest;
        if !self.is_desynced {
            clockwork.journal.record_outcome(&run.outcome, &simulation.catalog)?;
            presentation.confirm(&run.heard);
            presentation.tell_frames(&turn.presence);
            self.turn_bytes -= turn.size;
            self.turns.pop_front();
            self.confirmed += 1;
            log.forget_before(self.confirmed);
        }
        Ok(())
    }

    /// Whether a clock's last run was on what is now known, or guessed, of it.
    fn still_holds(&self, clock: u64, log: &Log) -> bool {
        log.run(clock).is_some_and(|run| match self.turn(clock) {
            Some(turn) => turn.is_as_guessed(&run.guess, &run.outcome.landings),
            None => run.guess == self.guess(clock),
        })
    }

    /// Confirms the guesses that were right, and returns the first clock that must run again.
    fn first_wrong(&mut self, log: &mut Log, clockwork: &mut Clockwork<'_>) -> Result<Option<u64>> {
        let now = clockwork.journal.clocks;
        while !self.is_desynced && self.confirmed < now.min(self.frontier()) && self.still_holds(self.confirmed, log) {
            self.accept(log, clockwork)?;
        }
        let wrong = (self.confirmed..now).find(|&clock| !self.is_desynced && !self.still_holds(clock, log));
        Ok(wrong.or(std::mem::take(&mut self.has_failed).then_some(now)))
    }
}

/// Has the host's posts read once behind the fence, so that none names a file of its choosing.
fn check_posts(turn: &Turn, stage: &Stage, files: &FileLedger, pools: &Pools) -> Result<()> {
    if turn.posts.is_empty() {
        return Ok(());
    }
    let (catalog, directory) = (&*stage.scene.simulation.catalog, &stage.scene.simulation.scene.directory);
    let _raised = catalog.root.fence.raise(stage.allowed_files(files));
    let unpack = |changes| Outbox::new(catalog.host()).unpack(changes, catalog, directory, &pools.frame);
    turn.posts.iter().map(|input| &input.changes).try_for_each(unpack)
}

impl Engine {
    /// Lends a guest's parts out beside the engine's. It does nothing on a host.
    fn with_guest<R: Default>(&mut self, work: impl FnOnce(&mut Guest, &mut Log, &mut Self) -> Result<R>) -> Result<R> {
        let Some(mut session) = self.session.take() else { return Ok(R::default()) };
        let result = match &mut *session {
            Session { role: Role::Guest(guest), log, .. } => work(guest, log, self),
            _ => Ok(R::default()),
        };
        self.session = Some(session);
        result
    }

    /// Brings a guest in line with the turns that have come.
    pub(super) fn correct(&mut self) -> Result<()> {
        let repeated = self.with_guest(|guest, log, engine| {
            let Some(wrong) = guest.first_wrong(log, &mut engine.clockwork())? else { return Ok(None) };
            let (_zone, now) = (profile::zone("rollback"), engine.journal.clocks);
            let start = engine.go_back(wrong, log)?;
            log.forget_keyframes_after(wrong);
            // Guesses that have run stay in reach, even if the window has shrunk since.
            let may_guess = |guest: &Guest, clock| clock >= guest.frontier() && !guest.is_wary && !guest.is_desynced;
            while let Some(clock) = Some(engine.journal.clocks).filter(|&clock| clock < now) {
                if guest.has_failed || guest.is_blocked(clock) && !may_guess(guest, clock) {
                    break;
                }
                guest.run_clock(log, &mut engine.clockwork(), true)?;
            }
            let repeated = engine.journal.clocks - start;
            if std::mem::take(&mut guest.has_failed) {
                engine.go_back(engine.journal.clocks, log)?;
            }
            engine.come_back(now, log).map(|()| Some(repeated))
        })?;
        if let Some((session, repeated)) = self.session.as_mut().zip(repeated) {
            session.report.rollbacks += 1;
            session.report.longest_rollback = session.report.longest_rollback.max(repeated);
        }
        self.follow_transitions()
    }

    /// Puts the game back to before a clock of the log, as that has run, and leaves frame systems absent. Returns the clock of
    /// the keyframe that it has started from.
    fn go_back(&mut self, clock: u64, log: &Log) -> Result<u64> {
        let (start, keyframe) =
            log.keyframe_for(clock).ok_or_else(|| Error::new("the session has lost its keyframes"))?;
        self.return_to(&keyframe)?;
        self.journal.jump(start);
        let top = self.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut self.stack[top].scene;
        presentation.leave(&simulation.scene);
        for run in (start..clock).filter_map(|clock| log.run(clock)) {
            self.journal.repeat((simulation, presentation), &run.outcome, self.frame.status.mode, &self.pools)?;
            presentation.take_heard(simulation);
        }
        Ok(start)
    }

    /// Ends a rollback that has begun at clock `from`. What frame systems have heard of clocks that are now ahead is cancelled.
    fn come_back(&mut self, from: u64, log: &mut Log) -> Result<()> {
        let now = self.journal.clocks;
        log.forget_keyframes_after(now);
        let RunningScene { simulation, presentation, .. } = &mut self.top_mut().scene;
        log.split_off(now).iter().for_each(|run| presentation.publish(&run.heard, &Heard::default()));
        presentation.note_correction(simulation, now == from);
        self.tell_of_difference()
    }

    /// Unlike a seek, a rollback is no repeat to frame systems: what they hear of it is new.
    fn tell_of_difference(&mut self) -> Result<()> {
        let (frame, tasks) = (&self.frame, &self.pools.frame);
        self.stack
            .iter_mut()
            .try_for_each(|Stage { scene, .. }| scene.presentation.catch_up(&scene.simulation, false, frame, tasks))
    }

    /// Puts a guest back to the last clock that is confirmed.
    pub(super) fn drop_guesses(&mut self) -> Result<()> {
        self.with_guest(|guest, log, engine| {
            let now = engine.journal.clocks;
            if now > guest.confirmed && !log.is_empty() {
                engine.go_back(guest.confirmed, log)?;
                engine.come_back(now, log)?;
            }
            Ok(())
        })
    }

    /// Has `look` see the game as it was before a clock of the log, and comes back. An error outside `look` stops the engine.
    pub(in crate::engine) fn as_of<R>(&mut self, clock: u64, look: impl FnOnce(&mut Self) -> R) -> Result<R> {
        let now = self.journal.clocks;
        let Some(session) = self.session.take_if(|_| clock < now) else { return Ok(look(self)) };
        let (mut seen, requests) = (None, std::mem::take(&mut self.top_mut().scene.simulation.environment.requests));
        let returned = self.guard(|engine| {
            let present = engine.clockwork().keyframe()?;
            engine.go_back(clock, &session.log)?;
            engine.tell_of_difference()?;
            seen = Some(look(engine));
            engine.return_to(&present)?;
            engine.journal.jump(now);
            let RunningScene { simulation, presentation, .. } = &mut engine.top_mut().scene;
            simulation.environment.requests = requests;
            presentation.note_correction(simulation, false);
            engine.tell_of_difference()
        });
        self.session = Some(session);
        returned.and_then(|()| seen.ok_or_else(|| Error::new("the engine has stopped")))
    }

    /// Makes the changes of scene that the host has made before the next clock.
    fn follow_transitions(&mut self) -> Result<()> {
        let now = self.journal.clocks;
        let guest = self.guest().filter(|guest| guest.confirmed == now && !guest.is_desynced);
        let Some(turn) = guest.and_then(|guest| guest.turns.front_mut()).filter(|turn| !turn.transitions.is_empty())
        else {
            return Ok(());
        };
        let (transitions, hosts) = (std::mem::take(&mut turn.transitions), turn.identity.take().unwrap_or_default());
        transitions.into_iter().try_for_each(|transition| self.follow_transition(transition))?;
        compare("scene", hosts, self.identity(self.stack.len() - 1)?)
    }

    pub(super) fn follow_transition(&mut self, transition: Transition) -> Result<()> {
        let transition = match transition {
            (Request::Load(_), Some(save)) => {
                let save = self.read_shared_save(&save).and_then(|game| game.pack(&self.loader.root));
                (Request::Load("the host's state".into()), Some(save.map_err(damaged)?))
            }
            (request, None) if request.changes_scene() => (request, None),
            _ => return Err(damaged(Error::new("it holds a request that is no change of scene"))),
        };
        self.change_scene(transition)
    }
}
