//! Recordings that start in the middle of a run.

use std::path::Path;

use super::Engine;
use super::seek::Arrival;
use crate::error::{Error, Result};
use crate::history::{OWN_SAVE, Recorder};

pub(super) const RECORDING: &str = "the recording";
/// So many of the last clocks of a history that is written out are run again, to give them hashes.
const CHECKED_CLOCKS: u64 = 600;

impl Engine {
    /// One that starts from a save of the game as it stands.
    fn recorder(&mut self, path: &Path) -> Result<Recorder> {
        let save = self.saved_game()?.pack(&self.loader.root)?;
        let mut header = self.fingerprint(self.top(), &self.loader.hash_root);
        header.set("start", OWN_SAVE);
        Recorder::create(path, &header, Some(&save), &self.top().scene.simulation.catalog)
    }

    pub(super) fn start_recording(&mut self, path: &Path) -> Result<()> {
        self.loader.platform.files.check_output(RECORDING, path)?;
        if self.journal.is_away() {
            return Err(
                Error::new("a recording cannot start in the past").help("take over first, or write history out")
            );
        }
        self.journal.close()?;
        let recorder = self.recorder(path)?;
        self.journal.record(recorder);
        Ok(())
    }

    /// If the game goes on from a state that its last clock has not led to, the recording gets a save of that. One
    /// that cannot be made ends the recording, and not the game.
    pub(super) fn record_jump(&mut self) {
        if std::mem::take(&mut self.has_jumped) && self.journal.is_recording() {
            match self.saved_game().and_then(|game| game.pack(&self.loader.root)) {
                Ok(save) => self.journal.record_jump(save),
                Err(error) => {
                    let _ = self.journal.close();
                    self.loader.platform.warn(format!("the recording ends at a rewind: {error}"));
                }
            }
        }
    }

    /// Whatever happens, the file is the old one or the whole new one.
    pub(super) fn write_history(&mut self, path: &Path) -> Result<()> {
        self.loader.platform.files.check_output("the history", path)?;
        let (here, failure, draft) = (self.journal.clocks, self.failure.clone(), path.with_added_extension("part"));
        self.leave_for_the_past()?;
        let written = self.write_past(&draft).and_then(|()| Ok(std::fs::rename(&draft, path)?));
        if written.is_err() {
            let _ = (self.journal.end_export(), std::fs::remove_file(&draft));
        }
        let returned = self.arrive(here, Arrival::Whole);
        self.failure = failure;
        written.map_err(|error| error.context(format!("cannot write history to {}", path.display()))).and(returned)
    }

    /// It starts at the last reload, since a replay has only the code and the files of now.
    fn write_past(&mut self, path: &Path) -> Result<()> {
        let end = self.failure.as_ref().map_or(self.journal.latest(), |(clock, _)| *clock);
        let (build, edited_at, history) = (self.memory.build, self.memory.edited_at, self.history()?);
        let mut own = history
            .keyframes()
            .filter(|(clock, keyframe, _)| keyframe.build == build && *clock >= edited_at)
            .map(|(clock, ..)| clock);
        let start = own.next().ok_or_else(|| Error::new("it holds no clock"))?;
        let checked = own.rfind(|&clock| clock + CHECKED_CLOCKS <= end).unwrap_or(start);
        drop(own);
        self.reach(start, false)?;
        self.guard(|engine| engine.catch_up().and_then(|()| engine.align_frames(false)))?;
        let recorder = self.recorder(path)?;
        self.journal.begin_export(recorder, checked)?;
        self.reach(checked, false)?;
        self.run_up_to(end)?;
        self.journal.end_export()
    }
}
