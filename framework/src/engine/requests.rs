//! Carries out what systems and the host ask of the engine.

use super::Engine;
use super::scene::RunningScene;
use crate::error::{Error, Result};
use crate::request::{Request, RequestOutcome};

const SPEEDS: std::ops::RangeInclusive<f64> = 0.001..=100.0;

impl Request {
    fn is_about_a_file(&self) -> bool {
        matches!(self, Self::Save(_) | Self::Load(_) | Self::Reload)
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
        result.and(self.carry_out_pending(outcomes))
    }

    /// Carries out the requests that have landed, those of the top scene first.
    pub(super) fn carry_out_requests(&mut self) -> Result<()> {
        while let Some(stage) = self.stack.iter_mut().rfind(|stage| stage.scene.requests().next().is_some()) {
            self.pending.extend(stage.scene.take_requests());
            self.carry_out_pending(Vec::new())?;
            // A scene that asks for another as it starts could otherwise keep this frame for ever.
            if self.has_loaded {
                break;
            }
        }
        for transition in self.journal.take_transitions() {
            self.change_scene(transition)?;
            // What was to follow a load is among the recorded changes.
            self.pending.clear();
        }
        self.cancelled.extract_if(.., |task| task.is_done()).try_for_each(|task| task.stop())?;
        self.poll_preload()
    }

    /// A system's request that fails is a fault of the run, unless it is about a file: the player must
    /// not lose the game to a full disk. Then it tells the current scene of those and of `outcomes`.
    pub(super) fn carry_out_pending(&mut self, mut outcomes: Vec<RequestOutcome>) -> Result<()> {
        while let Some(request) = self.pending.pop_front() {
            let is_about_a_file = request.is_about_a_file();
            match self.carry_out_noting(request, &mut outcomes) {
                Err(error) if is_about_a_file => self.loader.platform.warnings.answer(error.to_string()),
                result => result.inspect_err(|_| self.pending.clear())?,
            }
        }
        let top = self.stack.len() - 1;
        let RunningScene { simulation, presentation } = &mut self.stack[top].scene;
        presentation.announce(outcomes, simulation, &self.pools.frame)
    }

    fn carry_out_noting(&mut self, request: Request, outcomes: &mut Vec<RequestOutcome>) -> Result<()> {
        let noted = (request.is_about_a_file() && !self.journal.is_replaying()).then(|| request.clone());
        let result = self.carry_out(request);
        outcomes.extend(
            noted.map(|request| RequestOutcome { request, error: result.as_ref().err().map(Error::to_string) }),
        );
        result
    }

    fn carry_out(&mut self, request: Request) -> Result<()> {
        let status = &mut self.frame.status;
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
            // A replay changes scene where the recording did, and overwrites nobody's save.
            _ if self.journal.is_replaying() => {}
            Request::NextWhenLoaded(name) => self.preload(name, true)?,
            Request::Reload => self.reload()?,
            Request::Save(path) => self.save(&path)?,
            transition => self.change_scene((transition, None))?,
        }
        Ok(())
    }
}
