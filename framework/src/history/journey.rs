//! The journal while the game is away from its latest clock, and how it becomes live again.

use std::sync::Arc;

use super::past::Past;
use super::{Aside, Journal, Recorder, Taken, Transition};
use crate::codec::Bytes;
use crate::error::Result;
use crate::simulation::Input;
use crate::tally::Tally;

impl Journal {
    /// Starts keeping entries, or forgets all that it has kept.
    pub fn keep_past(&mut self, tally: &Tally) {
        self.past = Some(Past::new(self.clocks, tally));
    }

    /// Whether clocks take their entries from the past. At the latest clock that lasts until [`go_live`](Self::go_live).
    #[inline]
    pub fn is_away(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.tail.is_some())
    }

    pub fn latest(&self) -> u64 {
        self.past.as_ref().map_or(self.clocks, Past::latest)
    }

    /// The last clock that a seek can reach. A replay is over once it has run its last, so that is left to run.
    pub fn last(&self) -> u64 {
        self.replay.as_ref().map_or(0, |replay| replay.length.saturating_sub(1)).max(self.latest())
    }

    /// Puts what has come for the next clock aside, for when the game is back.
    pub fn go_away(&mut self, waiting: &[Input]) {
        if let Some(past) = self.past.as_mut().filter(|past| past.tail.is_none()) {
            self.entries.posts.extend_from_slice(waiting);
            (past.tail, past.has_changed_scene) = (Some(past.log(0, &mut self.entries)), true);
        }
    }

    /// The game has been put back to where it stood before this clock, after its changes of scene.
    pub fn jump(&mut self, clock: u64) {
        self.clocks = clock;
        self.past.iter_mut().for_each(|past| past.has_changed_scene = true);
    }

    /// While it is away: the changes of scene that have led to the next clock, and what is waiting for that.
    pub fn upcoming(&self) -> Option<(&[Transition], &[Input], &Arc<Aside>)> {
        let logged = self.past.as_ref().filter(|_| self.is_away())?.get(self.clocks)?;
        Some((&logged.entries().transitions, logged.waiting(), &logged.aside))
    }

    /// The changes of scene since the last clock, and the number of that clock's entry.
    pub fn bearings(&self) -> (Vec<Transition>, Option<u64>) {
        let last = self.past.as_ref().and_then(|past| past.get(self.clocks.checked_sub(1)?));
        (self.upcoming().map_or(&self.entries.transitions[..], |it| it.0).to_vec(), last.map(|last| last.serial))
    }

    /// Forgets the entries from here on. If there were any, a replay is over.
    pub fn go_live(&mut self) {
        if self.is_away() {
            self.entries.transitions = self.bearings().0;
            if self.clocks < self.latest() {
                self.replay = None;
            }
            self.forget_future();
        }
    }

    fn forget_future(&mut self) {
        self.past.iter_mut().for_each(|past| past.forget_from(self.clocks));
        self.suspects.iter_mut().for_each(|suspect| suspect.changes.retain(|change| change.clock < self.clocks));
    }

    /// The game has been put back to a snapshot. Returns whether the entries that are kept lead there.
    pub fn go_on_from(&mut self, taken: &Taken) -> bool {
        self.clocks = taken.clock;
        let is_on_the_way = taken.serial.is_some() && self.bearings().1 == taken.serial;
        self.entries.transitions.clone_from(&taken.transitions);
        self.forget_future();
        is_on_the_way
    }

    pub fn forget_hashes_before(&mut self, clock: u64) {
        let Some(past) = &mut self.past else { return };
        (0..clock)
            .rev()
            .take_while(|&old| past.get_mut(old).is_some_and(|it| it.hashes.take().is_some()))
            .for_each(drop);
    }

    /// Has the recording load this save of the game as it stands.
    pub fn record_jump(&mut self, save: Bytes) {
        let skipped = self.entries.transitions.len();
        if let Some(recorder) = &mut self.recording {
            recorder.start_over(skipped, Some(save));
        }
    }

    /// Starts writing the past to a recording that begins where the game stands. The clocks before `checked` are
    /// written at once, with no hashes, and the rest as they are run again.
    pub fn begin_export(&mut self, mut recorder: Recorder, checked: u64) -> Result<()> {
        recorder.start_over(self.bearings().0.len(), None);
        let logged = (self.clocks..checked).filter_map(|clock| self.past.as_ref()?.get(clock));
        logged.into_iter().try_for_each(|logged| recorder.append(logged.entries(), None))?;
        self.export = Some(recorder);
        Ok(())
    }

    /// Writes the clocks that have not been run again, as one that has failed.
    pub fn end_export(&mut self) -> Result<()> {
        let Some((mut recorder, past)) = self.export.take().zip(self.past.as_ref()) else { return Ok(()) };
        let mut rest = (self.clocks..past.latest()).filter_map(|clock| past.get(clock));
        rest.try_for_each(|logged| recorder.append(logged.entries(), None))?;
        past.tail.as_ref().map_or(Ok(()), |tail| recorder.close(tail.entries()))
    }
}
