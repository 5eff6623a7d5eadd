//! Carries out what systems and the host ask of the engine.

use super::Engine;
use super::scene::RunningScene;
use super::seek::{Arrival, Reversal};
use crate::error::{Error, Result};
use crate::history::SavedGame;
use crate::request::{Request, RequestOutcome};

const SPEEDS: std::ops::RangeInclusive<f64> = 0.001..=100.0;

impl Request {
    pub(super) fn is_about_a_file(&self) -> bool {
        matches!(self, Self::Save(_) | Self::Load(_) | Self::Reload | Self::Record(_) | Self::WriteHistory(_))
    }
}

impl Engine {
    /// Carries out a request at once.
    ///
    /// # Errors
    /// If it cannot be carried out: a scene has faults, a file cannot be written. The current scene
    /// then goes on, unless it was a restart that failed.
    pub fn request(&mut self, request: Request) -> Result<()> {
        let mut outcomes = Vec::new();
        let result = self.carry_out_noting(request, &mut outcomes);
        let result = result.and(self.carry_out_pending(outcomes));
        // A host may look at anything next.
        let result = if self.failed { result } else { result.and(self.guard(Self::make_whole)) };
        self.note_history();
        self.note_session();
        result
    }

    /// Carries out the requests that have landed, those of the top scene first.
    pub(super) fn carry_out_requests(&mut self) -> Result<()> {
        if self.session.is_some() {
            self.carry_out_local_requests()?;
        }
        if self.journal.is_away() {
            self.follow_journal()?;
            if self.journal.clocks == self.journal.latest() {
                self.take_over()?;
            }
        }
        while let Some(stage) = self.stack.iter_mut().rfind(|stage| stage.scene.requests().next().is_some()) {
            self.pending.extend(stage.scene.take_requests());
            self.carry_out_pending(Vec::new())?;
            // A scene that asks for another as it starts could otherwise keep this frame for ever.
            if self.has_loaded {
                break;
            }
        }
        self.follow_journal()?;
        self.cancelled.extract_if(.., |task| task.is_done()).try_for_each(|task| task.stop())?;
        self.poll_preload()
    }

    /// A system's request that fails is a fault of the run, unless it is about a file or history: the player must
    /// not lose the game to a full disk. Then it tells the current scene of those and of `outcomes`.
    pub(super) fn carry_out_pending(&mut self, mut outcomes: Vec<RequestOutcome>) -> Result<()> {
        while let Some(request) = self.pending.pop_front() {
            // Nobody is there to end a pause, and the run is to last as long as it was told to.
            let is_unattended =
                self.frame.monkey.is_some() && self.clock_limit.is_some() && self.loader.platform.window().is_none();
            if is_unattended && matches!(request, Request::Pause | Request::Step | Request::Reverse | Request::Exit) {
                continue;
            }
            // A frame system that hears of something again may ask again. The journal has what came of it.
            if self.journal.is_away()
                && self.frame.is_repeat
                && (request.is_saved() || matches!(request, Request::Save(_) | Request::Load(_)))
            {
                continue;
            }
            let may_fail = request.is_about_a_file() || request.is_about_history();
            match self.carry_out_noting(request, &mut outcomes) {
                Err(error) if may_fail && !self.failed => self.loader.platform.warnings.answer(error.to_string()),
                result => result.inspect_err(|_| self.pending.clear())?,
            }
        }
        if let Some(menu) = self.session.as_mut().and_then(|session| session.menus().last()) {
            menu.presentation.announce(outcomes.clone(), &menu.simulation, &self.pools.frame)?;
        }
        let top = self.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut self.stack[top].scene;
        presentation.announce(outcomes, simulation, &self.pools.frame)
    }

    fn carry_out_noting(&mut self, request: Request, outcomes: &mut Vec<RequestOutcome>) -> Result<()> {
        let noted =
            (request.is_about_a_file() && (!self.journal.is_replaying() || request.is_about_history())).then(|| {
                match &request {
                    // Whoever is to send the file must be told where it really is.
                    Request::WriteHistory(path) => {
                        Request::WriteHistory(self.overrides.locator.locate(path.clone(), Some(&request)))
                    }
                    request => request.clone(),
                }
            });
        let result = self.carry_out(request);
        self.note_history();
        outcomes.extend(
            noted.map(|request| RequestOutcome { request, error: result.as_ref().err().map(Error::to_string) }),
        );
        result
    }

    /// Finds the plain reasons for which a change of scene would be refused.
    fn check_transition(&self, request: &Request) -> Result<()> {
        match request {
            Request::Load(path) => {
                let game = SavedGame::read(path).and_then(|bytes| SavedGame::unpack(&bytes, &self.loader.root));
                game.map(drop).map_err(|error| error.context(format!("cannot load {}", path.display())))
            }
            Request::Next(name) | Request::NextWhenLoaded(name) | Request::Cover(name) | Request::Overlay(name) => {
                self.scene(name).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn carry_out(&mut self, mut request: Request) -> Result<()> {
        self.check_in_session(&request)?;
        let asked = request.is_about_a_file().then(|| request.clone());
        if let Request::Save(path) | Request::Load(path) | Request::Record(Some(path)) | Request::WriteHistory(path) =
            &mut request
        {
            *path = self.overrides.locator.locate(std::mem::take(path), asked.as_ref());
        }
        let status = &mut self.frame.status;
        status.reversing &= !matches!(request, Request::Pause | Request::Resume | Request::Step | Request::Seek(_));
        match request {
            Request::Pause => status.paused = true,
            Request::Resume => (status.paused, self.single_steps) = (false, 0),
            Request::Step => (status.paused, self.single_steps) = (true, self.single_steps + 1),
            Request::Speed(speed) if SPEEDS.contains(&speed) => status.speed = speed,
            Request::Speed(speed) => return Err(Error::new(format!("a speed of {speed} is outside {SPEEDS:?}"))),
            Request::Mode(mode) => status.mode = mode,
            Request::Threads(threads) => {
                self.pools.resize(threads)?;
                status.threads = threads;
            }
            Request::Exit => self.exiting = true,
            Request::Examine(objects) => self.profiler.examine(objects),
            Request::Preload(name) => self.preload(name, false)?,
            Request::Search(text) => self.inspector.search(&text),
            Request::Select { object, value } => self.select(object.map(|object| (object, value)))?,
            Request::Seek(clock) if status.paused => self.seek(clock, Arrival::Shown)?,
            Request::Seek(clock) => self.seek(clock, Arrival::Whole)?,
            Request::Reverse => {
                self.history()?;
                let status = &mut self.frame.status;
                if !std::mem::replace(&mut status.reversing, true) {
                    let now = self.journal.clocks;
                    (status.paused, self.single_steps, self.reversal) = (true, 0, Reversal { wanted: now, from: now });
                }
            }
            Request::TakeOver => self.guard(Self::take_over)?,
            Request::Record(Some(path)) => {
                self.as_of(self.confirmed_clock(), |engine| engine.start_recording(&path))??
            }
            Request::Record(None) => self.journal.close()?,
            Request::WriteHistory(path) => self.write_history(&path)?,
            // A replay changes scene where the recording did, and overwrites nobody's save.
            _ if self.journal.is_replaying() => {}
            Request::Reload => self.reload()?,
            Request::Save(path) => self.as_of(self.confirmed_clock(), |engine| engine.save(&path))??,
            request => {
                // The future has no place for another change of scene.
                if self.journal.is_away() {
                    self.check_transition(&request)?;
                }
                self.guard(Self::take_over)?;
                match request {
                    Request::NextWhenLoaded(name) => self.preload(name, true)?,
                    transition => self.change_scene((transition, None))?,
                }
            }
        }
        Ok(())
    }
}
