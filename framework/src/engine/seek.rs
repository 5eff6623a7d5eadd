//! Moves the game through its history.

use super::Engine;
use super::scene::RunningScene;
use crate::environment::HistoryStatus;
use crate::error::{Error, Result};
use crate::history::History;

/// In megabytes.
const DEFAULT_BUDGET: u64 = 512;

/// What the builder was told of history.
#[derive(Clone, Copy, Default)]
pub(super) struct HistoryOptions {
    pub megabytes: Option<u64>,
    pub verifies: Option<u64>,
}

/// While the game runs backwards.
#[derive(Clone, Copy, Default)]
pub(super) struct Reversal {
    /// The clock that it has come to. The game may stand a little before it.
    pub wanted: u64,
    /// Where the game stood before its last step.
    pub from: u64,
}

/// How exactly a seek arrives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    Whole,
    /// A glimpse will do, since the game is paused. The rest follows when it is needed.
    Shown,
    /// As that, and the picture moves there as it does in a clock.
    Blended,
}

impl Engine {
    /// Called when a scene has begun. History that a scene has ended may be kept again in the next.
    pub(super) fn start_history(&mut self) {
        let HistoryOptions { megabytes, verifies } = self.history_options;
        let megabytes = megabytes.or((verifies.is_some() || self.shows_history()).then_some(DEFAULT_BUDGET));
        if let (Some(megabytes @ 1..), None, None) = (megabytes, &self.memory.history, &self.session) {
            let budget = usize::try_from(megabytes.saturating_mul(1_000_000)).unwrap_or(usize::MAX);
            self.memory.history = Some(History::new(budget, verifies, &self.memory.tally));
            self.journal.keep_past(&self.memory.tally);
            self.journal.is_verified = verifies.is_some();
        }
        self.note_history();
    }

    fn shows_history(&self) -> bool {
        let systems = &self.top().scene.presentation.systems;
        systems
            .before
            .systems
            .iter()
            .chain(&systems.alongside.systems)
            .any(|it| it.declared.shows_history && it.is_running())
    }

    /// Brings the status up to date.
    #[inline]
    pub(super) fn note_history(&mut self) {
        let (journal, status) = (&self.journal, &mut self.frame.status);
        status.history = self.memory.history.as_ref().map(|history| HistoryStatus {
            bytes: self.memory.tally.bytes() as u64,
            oldest_clock: history.oldest().unwrap_or(journal.clocks),
            clock: journal.clocks,
            latest_clock: journal.latest(),
            end_clock: journal.last(),
            rewinds: history.rewinds,
        });
        self.failure.take_if(|(clock, _)| journal.clocks > *clock);
        if self.failure.is_some() != status.failure.is_some() {
            status.failure = self.failure.as_ref().map(|(_, error)| error.to_string());
        }
    }

    pub(super) fn history(&mut self) -> Result<&mut History> {
        let none = || Error::new("no history is kept").help("give it a budget, as with `--history 512`");
        self.memory.history.as_mut().ok_or_else(none)
    }

    /// Keeps all that it takes to come back to the latest clock, which the game is about to leave.
    pub(super) fn go_away(&mut self) -> Result<()> {
        if !self.journal.is_away() {
            self.clockwork().keep(true)?;
            self.history()?;
            let top = self.stack.len() - 1;
            self.journal.go_away(&self.stack[top].scene.presentation.waiting);
        }
        Ok(())
    }

    pub(super) fn seek(&mut self, clock: u64, arrival: Arrival) -> Result<()> {
        let (now, last) = (self.journal.clocks, self.journal.last().min(self.clock_limit.unwrap_or(u64::MAX)));
        let goal = clock.min(last);
        if self.memory.history.is_some() || goal < now || !self.journal.is_replaying() {
            let goal = goal.max(self.history()?.oldest().unwrap_or(now)).min(self.journal.latest());
            if goal != now {
                self.leave_for_the_past()?;
                // To keep the present may have cost the oldest keyframe.
                let history = self.history()?;
                let goal = goal.max(history.oldest().unwrap_or(now));
                history.rewinds += u64::from(goal < now);
                self.arrive(goal, arrival)?;
            }
        }
        // The rest of a replay has yet to run for the first time.
        while self.journal.clocks < goal && !self.journal.is_away() && !self.journal.replay_has_ended() {
            (self.frame.is_repeat, self.repeats_next, self.has_loaded) = (true, true, true);
            self.guard(|engine| {
                engine.follow_journal()?;
                engine.clockwork().keep_history(true)?;
                engine.clockwork().run_clock().or_else(|error| engine.hold(error))?;
                let RunningScene { simulation, presentation, .. } = &mut engine.top_mut().scene;
                simulation.environment.requests.clear();
                presentation.drop_events();
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn leave_for_the_past(&mut self) -> Result<()> {
        if !self.journal.is_away() {
            // What frame systems post for objects that they have yet to take in belongs to this clock.
            self.guard(|engine| {
                let top = engine.stack.len() - 1;
                let RunningScene { simulation, presentation, .. } = &mut engine.stack[top].scene;
                presentation.settle_all(simulation, &engine.frame, &engine.pools.frame)
            })?;
        }
        self.go_away()
    }

    /// Goes to a clock of history, and tells the frame systems. The game is away.
    pub(super) fn arrive(&mut self, goal: u64, arrival: Arrival) -> Result<()> {
        let from = self.journal.clocks;
        let is_shown =
            arrival != Arrival::Whole && goal < self.journal.latest() && self.show(goal, arrival == Arrival::Blended);
        // Whoever looks at one clock will look at those around it, so the clocks that are run again leave glimpses.
        let is_studied = &mut self.history()?.is_studied;
        let was_studied = *is_studied;
        *is_studied |= arrival != Arrival::Whole;
        let reached = if is_shown { Ok(()) } else { self.reach(goal, false).or_else(|error| self.hold(error)) };
        if !is_shown && arrival == Arrival::Blended && reached.is_ok() && self.journal.clocks == goal {
            // The picture is to come from where the game stood, and not from the clock that ran last.
            self.guard(|engine| engine.clockwork().keep(false))?;
            _ = self.show(from, false) && self.show(goal, true);
        }
        self.history()?.is_studied = was_studied;
        reached?;
        self.guard(|engine| {
            engine.catch_up()?;
            if engine.journal.clocks == engine.journal.latest() {
                engine.take_over()
            } else {
                engine.align_frames(false)
            }
        })
    }

    /// Puts only the shared state back, if there is a glimpse of the clock in the current scene.
    fn show(&mut self, clock: u64, blends: bool) -> bool {
        let (top, Some(history)) = (self.stack.len() - 1, &mut self.memory.history) else { return false };
        let RunningScene { simulation, presentation, trail: Some(trail) } = &mut self.stack[top].scene else {
            return false;
        };
        let Some(glimpse) = history.glimpse(clock).filter(|glimpse| trail.is_of(glimpse)) else { return false };
        trail.restore(glimpse, blends, simulation, presentation, &self.pools.frame);
        history.is_glimpsing = true;
        self.journal.jump(clock);
        true
    }

    /// Brings the simulations to a clock, and leaves frame systems absent. Unless it `must_restore`, it may run on from
    /// where they are.
    pub(super) fn reach(&mut self, goal: u64, must_restore: bool) -> Result<()> {
        let (now, build, history) = (self.journal.clocks, self.memory.build, self.history()?);
        let (start, keyframe) = history.keyframe_for(goal).ok_or_else(|| Error::new("history does not reach there"))?;
        if must_restore || history.is_glimpsing || !(start..=goal).contains(&now) {
            self.return_to(&keyframe)?;
            self.journal.jump(start);
            if keyframe.build != build {
                // Other code may lead elsewhere from here.
                let history = self.history()?;
                history.forget_from(start);
                history.needs_anchor = true;
                self.has_jumped = true;
                self.guard(|engine| engine.clockwork().keep(true))?;
            }
        }
        drop(keyframe);
        self.run_up_to(goal)
    }

    /// Runs clocks of the past again, and leaves frame systems absent.
    pub(super) fn run_up_to(&mut self, goal: u64) -> Result<()> {
        while self.journal.clocks < goal {
            let RunningScene { simulation, presentation, .. } = &mut self.top_mut().scene;
            presentation.leave(&simulation.scene);
            self.has_loaded = true;
            self.guard(|engine| {
                engine.clockwork().keep_history(true)?;
                engine.clockwork().run_clock()?;
                engine.follow_journal()
            })?;
        }
        Ok(())
    }

    /// Makes the changes of scene that the past or a replay has before the next clock.
    pub(super) fn follow_journal(&mut self) -> Result<()> {
        let (now, transitions) = (self.journal.clocks, self.journal.take_transitions());
        if transitions.is_empty() {
            return Ok(());
        }
        if self.journal.is_away() {
            let (build, history) = (self.memory.build, self.history()?);
            if let Some((_, keyframe)) = history.keyframe_for(now).filter(|(at, it)| *at == now && it.build == build) {
                self.return_to(&keyframe)?;
                return self.catch_up();
            }
            self.catch_up()?;
        }
        // What was to follow a load is among the recorded changes.
        let pending = std::mem::take(&mut self.pending);
        let changed = transitions.into_iter().try_for_each(|transition| self.change_scene(transition));
        self.pending = pending;
        changed
    }

    /// If the game only shows a clock, brings the clock systems there too.
    pub(super) fn make_whole(&mut self) -> Result<()> {
        if self.memory.history.as_ref().is_some_and(|history| history.is_glimpsing) {
            self.reach(self.journal.clocks, true).or_else(|error| self.hold(error))?;
            self.catch_up()?;
        }
        Ok(())
    }

    /// While the game is away: gives the frame systems and the next clock what they had at this one.
    pub(super) fn align_frames(&mut self, is_live: bool) -> Result<()> {
        let Some((_, waiting, aside)) = self.journal.upcoming() else { return Ok(()) };
        let (waiting, aside, now) = (waiting.to_vec(), aside.clone(), self.journal.clocks);
        if is_live {
            self.has_jumped |= now < self.journal.latest();
            self.journal.go_live();
            self.memory.edited_at = self.memory.edited_at.min(now);
            self.watch.iter_mut().for_each(|watch| watch.is_up_to_date = false);
            self.history()?.forget_from(now + 1);
        }
        self.resume(&waiting, &aside, is_live)
    }

    /// Has the game go on live from where it stands.
    pub(super) fn take_over(&mut self) -> Result<()> {
        self.make_whole()?;
        self.align_frames(true)
    }

    /// Runs the game backwards by so many clocks. `blend` is how far the next is due, and it returns how far the
    /// picture is through the last step, which may have been of several.
    pub(super) fn reverse(&mut self, clocks: u64, blend: f32) -> Result<f32> {
        let (now, Some(history)) = (self.journal.clocks, &self.memory.history) else { return Ok(1.0) };
        let Reversal { wanted, from } = &mut self.reversal;
        let is_at_end = clocks > *wanted - history.oldest().unwrap_or(now).min(*wanted);
        *wanted = wanted.saturating_sub(clocks).max(history.oldest().unwrap_or(now));
        if *wanted < now {
            *from = now;
            let goal = history.stride_to(*wanted);
            self.seek(goal, Arrival::Blended)?;
        } else if is_at_end {
            *from = now;
        }
        let Reversal { wanted, from } = self.reversal;
        let stride = from.saturating_sub(self.journal.clocks) as f32;
        Ok(if stride > 0.0 { ((from.saturating_sub(wanted + 1) as f32 + blend) / stride).clamp(0.0, 1.0) } else { 1.0 })
    }

    /// If the error is that of a clock and there is someone to look into it, pauses the game before that clock.
    pub(super) fn hold(&mut self, error: Error) -> Result<()> {
        if !std::mem::take(&mut self.journal.has_failed) {
            return Err(error);
        }
        // A run that fails has no report to tell of these.
        let error = self.journal.suspects.iter().fold(error, |error, it| match it.check() {
            Ok(()) => error.more_help(super::report::list_changes(&format!("{}.{}", it.object, it.value), &it.changes)),
            Err(unknown) => error.more_help(unknown),
        });
        let is_attended = self.clock_limit.is_none() && !self.journal.is_for_players;
        let is_watched = is_attended && self.shows_history() && self.history_options.verifies.is_none();
        if !is_watched || self.memory.history.is_none() {
            return Err(error);
        }
        let (clock, top) = (self.journal.clocks, self.stack.len() - 1);
        self.failed = false;
        self.guard(|engine| {
            // The recording ends in the failure, and so reproduces it.
            engine.journal.close()?;
            if !engine.journal.is_away() {
                engine.clockwork().note_aside()?;
                engine.journal.go_away(&engine.stack[top].scene.presentation.waiting);
            }
            engine.reach(clock, true)?;
            engine.catch_up()?;
            engine.align_frames(false)
        })
        .map_err(|_| error.clone())?;
        tracing::error!("{error}\n  the game is paused before clock {clock}");
        let status = &mut self.frame.status;
        (status.paused, status.reversing, status.failure, self.single_steps) = (true, false, None, 0);
        self.failure = Some((clock, error));
        self.note_history();
        Ok(())
    }
}
