//! The part of the engine that runs clocks and keeps their history. It is borrowed apart from the rest, since frame
//! systems run alongside it.

use std::sync::Arc;

use super::Engine;
use super::scene::RunningScene;
use super::session::Session;
use super::stages::{Preload, Stage};
use crate::error::Result;
use crate::files::FileLedger;
use crate::history::{Aside, Glimpse, History, Journal, KeptScene, Keyframe, Logs, Trail};
use crate::profile;
use crate::request::Request;
use crate::scheduler::{Detached, Pools};
use crate::sync::Stopwatch;
use crate::system::Frame;
use crate::tally::Tally;
use crate::tasks::Nanos;
use crate::warnings::Warnings;

/// A keyframe that takes this long is a hitch that a player notices.
const SLOW_KEYFRAME: Nanos = 100_000_000;

/// What snapshots and history share.
#[derive(Default)]
pub(super) struct Memory {
    pub tally: Tally,
    /// `None` while none is kept.
    pub history: Option<History>,
    /// How often a library has been reloaded, and how many scenes have had a trail.
    pub build: u64,
    trails: u64,
    /// The clock at which a scene has last been reloaded from a changed file.
    pub edited_at: u64,
    /// As of the last clock. The journal's entries share a copy for as long as it stays the same.
    pub aside: Aside,
}

pub(super) struct Clockwork<'a> {
    pub stack: &'a mut [Stage],
    pub journal: &'a mut Journal,
    pub memory: &'a mut Memory,
    preload: &'a Option<Preload>,
    pub session: &'a mut Option<Box<Session>>,
    pub frame: &'a Frame,
    pub pools: &'a Pools,
    pub files: &'a FileLedger,
    warnings: &'a Warnings,
}

impl Engine {
    #[inline]
    pub(super) fn split(&mut self) -> (Clockwork<'_>, &mut Detached, &Frame, &Pools) {
        let Self { stack, journal, memory, session, preload, frame, pools, detached, loader, .. } = self;
        let (files, warnings) = (&loader.platform.files, &loader.platform.warnings);
        (Clockwork { stack, journal, memory, session, preload, frame, pools, files, warnings }, detached, frame, pools)
    }

    pub(super) fn clockwork(&mut self) -> Clockwork<'_> {
        self.split().0
    }
}

impl Clockwork<'_> {
    #[inline]
    pub fn top(&mut self) -> &mut RunningScene {
        &mut self.stack[self.stack.len() - 1].scene
    }

    #[inline]
    pub fn scene(&mut self, at: usize) -> &mut RunningScene {
        &mut self.stack[at].scene
    }

    /// Called before a frame's clocks, while no frame system is on another thread. A scene's first keyframe needs them all.
    #[inline]
    pub fn prepare(&mut self) -> Result<()> {
        if self.memory.history.is_some() {
            if self.top().trail.is_none() { self.keep(false) } else { self.keep_aside() }?;
        }
        // What taking stock brings and removes is in the journal already if the clock is one of the past.
        let RunningScene { simulation, presentation, .. } = &mut self.stack[self.stack.len() - 1].scene;
        if !self.journal.is_away() {
            let waited = presentation.waiting.len();
            presentation.take_stock(simulation, self.frame, &self.pools.frame, false)?;
            self.journal.past.iter_mut().for_each(|past| past.stocked = presentation.waiting.len() - waited);
        }
        Ok(())
    }

    /// Whether something must be done before another clock runs.
    #[inline]
    pub fn is_interrupted(&mut self) -> bool {
        let journal = &self.journal;
        let is_back = journal.is_away() && journal.clocks == journal.latest();
        is_back
            || self.session.as_ref().is_some_and(|session| session.is_blocked(journal.clocks))
            || journal.has_transition()
            || journal.replay_has_ended()
            || self.top().requests().any(Request::interrupts)
    }

    #[inline]
    pub fn run_clock(&mut self) -> Result<()> {
        if self.session.is_some() {
            return self.run_turn();
        }
        let RunningScene { simulation, presentation, trail } = &mut self.stack[self.stack.len() - 1].scene;
        let watch = self.memory.history.as_mut().map(|history| (history, Stopwatch::start()));
        let running = (simulation, presentation, trail.as_ref().map_or(0, |trail| trail.key));
        let ran = self.journal.run_clock(running, self.frame.status.mode, self.pools);
        watch.into_iter().for_each(|(history, mut watch)| history.note_clock(watch.lap()));
        ran
    }

    fn glimpse(&mut self, at: usize) -> Result<Glimpse> {
        let RunningScene { simulation, presentation, trail } = &mut self.stack[at].scene;
        let trail = match trail {
            Some(trail) => trail,
            None => {
                self.memory.trails += 1;
                trail.insert(Trail::start(self.memory.trails, simulation, presentation, &self.memory.tally)?)
            }
        };
        Ok(trail.glimpse(simulation, presentation))
    }

    pub fn keyframe(&mut self) -> Result<Keyframe> {
        let _zone = profile::zone("snapshot");
        let mut scenes = Vec::with_capacity(self.stack.len());
        for at in 0..self.stack.len() {
            let RunningScene { simulation, presentation, .. } = &mut self.stack[at].scene;
            let systems = simulation.keep_systems(&self.memory.tally, &self.pools.frame)?;
            let (waiting, host_calls) = (presentation.waiting.clone(), presentation.systems.host.calls);
            scenes.push(KeptScene { glimpse: self.glimpse(at)?, systems, waiting, host_calls });
        }
        Ok(Keyframe { scenes, previous_scene: self.frame.status.previous_scene.clone(), build: self.memory.build })
    }

    /// Brings the memory's aside up to date, and with it the one that the next entry gets.
    pub fn note_aside(&mut self) -> Result<()> {
        let Memory { aside, tally, .. } = &mut *self.memory;
        let preload = self.preload.as_ref().map(Preload::request);
        let mut has_changed = aside.frame_systems.len() != self.stack.len() || aside.preload != preload;
        aside.preload = preload;
        aside.frame_systems.resize_with(self.stack.len(), Vec::new);
        for (stage, kept) in self.stack.iter_mut().zip(&mut aside.frame_systems) {
            has_changed |= stage.scene.presentation.keep_frame_systems(kept, tally)?;
        }
        if let Some(past) = self.journal.past.as_mut().filter(|past| has_changed || past.aside.frame_systems.is_empty())
        {
            past.aside = Arc::new(aside.clone());
        }
        Ok(())
    }

    fn keep_aside(&mut self) -> Result<()> {
        if self.journal.is_away() { Ok(()) } else { self.note_aside().or_else(|error| self.give_up(error)) }
    }

    /// Called before each clock. That which follows [`prepare`](Self::prepare) has its aside.
    #[inline]
    pub fn keep_history(&mut self, needs_aside: bool) -> Result<()> {
        match self.memory.history {
            None => Ok(()),
            Some(_) if needs_aside => self.keep(false),
            Some(_) => self.try_to_keep(false).or_else(|error| self.give_up(error)),
        }
    }

    /// Keeps what history wants of the game as it stands, and a keyframe if it `insists`. History that cannot be kept
    /// ends with a warning, unless it is being verified.
    pub fn keep(&mut self, insists: bool) -> Result<()> {
        self.keep_aside()?;
        self.try_to_keep(insists).or_else(|error| self.give_up(error))
    }

    #[inline]
    pub fn keep_to_budget(&mut self) -> Result<()> {
        if self.memory.history.is_none() { Ok(()) } else { self.make_room().or_else(|error| self.give_up(error)) }
    }

    fn give_up(&mut self, error: crate::Error) -> Result<()> {
        if self.memory.history.as_ref().is_some_and(|history| history.verifies.is_some()) || self.journal.is_away() {
            return Err(error.context("history cannot be kept"));
        }
        (self.memory.history, self.journal.past) = (None, None);
        self.warnings.warn(format!("the game cannot be rewound: {error}"));
        Ok(())
    }

    fn try_to_keep(&mut self, insists: bool) -> Result<()> {
        let (now, Some(history)) = (self.journal.clocks, &self.memory.history) else { return Ok(()) };
        let wants = [history.wants_keyframe(now) || insists && !history.has_keyframe(now), history.wants_glimpse(now)];
        let _zone = profile::zone("history");
        let (hz, latest, mut watch) = (self.top().simulation.hz, self.journal.latest(), Stopwatch::start());
        if wants[0] {
            let (keyframe, took) = (self.keyframe()?, watch.lap());
            let Some(history) = &mut self.memory.history else { return Ok(()) };
            if took > SLOW_KEYFRAME && !history.needs_anchor && history.verifies.is_none() {
                let help = "give the systems with the most state `System::memento`, or turn history off";
                self.warnings.warn(format!("history holds up frames for over a tenth of a second; {help}"));
            }
            history.add_keyframe(now, keyframe, took);
            history.thin(now, latest, hz);
        } else if wants[1] {
            let glimpse = self.glimpse(self.stack.len() - 1)?;
            let bytes = self.top().trail.as_ref().map_or(0, |trail| trail.last_bytes);
            if let Some(history) = &mut self.memory.history {
                history.add_glimpse(now, glimpse, bytes);
            }
        }
        self.make_room()
    }

    fn make_room(&mut self) -> Result<()> {
        let hz = self.top().simulation.hz;
        let Some((history, past)) = self.memory.history.as_mut().zip(self.journal.past.as_mut()) else { return Ok(()) };
        while history.is_over_budget() {
            let logged = self.stack.iter_mut().map(|stage| stage.scene.tidy()).sum();
            if history.is_over_budget() && !history.make_room(past, logged, self.journal.clocks, hz) {
                let [budget, needed] = [history.budget, self.memory.tally.bytes()].map(|bytes| bytes as f64 / 1e6);
                let message = format!("its budget is {budget:.1} MB, and a single keyframe takes it to {needed:.1}");
                // In the past it is needed to get back.
                return if self.journal.is_away() { Ok(()) } else { Err(crate::Error::new(message)) };
            }
        }
        Ok(())
    }
}

impl RunningScene {
    /// Lets go of what only the snapshots that have been dropped needed. Returns what its undo logs still take.
    pub fn tidy(&mut self) -> usize {
        let Some(trail) = &mut self.trail else { return 0 };
        trail.tidy(Logs::of(&mut self.simulation, &mut self.presentation));
        trail.bytes()
    }

    /// Called once a frame.
    #[inline]
    pub fn drop_unused_trail(&mut self) {
        if let Some(trail) = self.trail.take_if(Trail::is_abandoned) {
            trail.stop(Logs::of(&mut self.simulation, &mut self.presentation));
        }
    }
}
