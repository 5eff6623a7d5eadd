//! Checks that going back and running forward again gives the same states.

use super::Engine;
use super::scene::RunningScene;
use crate::error::{Error, ErrorKind, Result};
use crate::history::{SavedGame, difference};

impl Engine {
    /// Rewinds once for each clock that has run since `first`. Frame systems notice nothing of it.
    pub(super) fn verify_rewinds(&mut self, first: u64, reach: u64) -> Result<()> {
        let now = self.journal.clocks;
        if first >= now || self.journal.is_away() {
            return Ok(());
        }
        let requests = std::mem::take(&mut self.top_mut().scene.simulation.environment.requests);
        let has_loaded = self.has_loaded;
        self.go_away()?;
        for done in first + 1..=now {
            // To go back over a change of scene would restart the frame systems, and so change the run.
            let history = self.history()?;
            let anchor = history.keyframes().rfind(|&(clock, _, is_anchor)| is_anchor && clock < done).map(|it| it.0);
            let from = done.saturating_sub(reach).max(anchor.or(history.oldest()).unwrap_or(done));
            history.rewinds += 1;
            let ran = self.reach(from, true).and_then(|()| self.run_up_to(now));
            ran.map_err(|error| self.explain(error).context(format!("after a rewind from clock {now} to {from}")))?;
        }
        self.journal.go_live();
        self.journal.forget_hashes_before(now.saturating_sub(reach));
        let top = self.stack.len() - 1;
        self.stack[top].scene.simulation.environment.requests = requests;
        self.has_loaded = has_loaded;
        self.stack.iter_mut().try_for_each(|stage| {
            let RunningScene { simulation, presentation, .. } = &mut stage.scene;
            presentation.catch_up(simulation, true, &self.frame, &self.pools.frame)
        })
    }

    /// Adds to a divergence where the game differs from the keyframe that the first run has left.
    fn explain(&mut self, error: Error) -> Error {
        if error.kind() != ErrorKind::Diverged {
            return error;
        }
        let mut compare = || {
            let (now, again) = (self.journal.clocks, self.saved_game().ok()?);
            let (_, keyframe) = self.memory.history.as_ref()?.keyframe_for(now).filter(|(clock, _)| *clock == now)?;
            self.failed = false;
            self.return_to(&keyframe).ok()?;
            let first = self.saved_game().ok()?;
            Some(self.differences([&first, &again], ["the first time", "the second"]))
        };
        let lines = compare().unwrap_or_default();
        self.failed = true;
        let help = "look for a field that a system's `save`, `restore`, `memento` or `rewind` leaves out";
        Error::new(format!("{error}{lines}")).of_kind(ErrorKind::Diverged).help(help)
    }

    /// A line for each of the first differences between two games of this scene, each after a line break.
    pub(super) fn differences(&self, games: [&SavedGame; 2], sides: [&str; 2]) -> String {
        let types = || self.stack.iter().flat_map(|stage| stage.scene.simulation.catalog.types.iter());
        let is_view = |name: &str| types().any(|(_, known)| known.name == name && known.is_view());
        difference(games, sides, is_view).into_iter().map(|line| format!("\n  {line}")).collect()
    }
}
