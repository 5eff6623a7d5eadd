//! The last clocks of a session, and the keyframes from which they can be run again. It never spans a change of scene.

use std::collections::VecDeque;
use std::sync::Arc;

use super::input::PlayerInput;
use crate::engine::clockwork::Clockwork;
use crate::error::Result;
use crate::history::{Keyframe, Outcome};
use crate::presentation::Heard;

/// The clocks between two keyframes, where only the explanation of a desync would go back.
pub(super) const SPARSE: u64 = 30;

/// The last run of one clock.
pub(super) struct Run {
    pub outcome: Outcome,
    /// The input that was guessed for it, and what frame systems have heard of it.
    pub guess: Vec<(u8, PlayerInput)>,
    pub heard: Heard,
}

#[derive(Default)]
pub(super) struct Log {
    /// Each is from before its clock. The first is that of the first run.
    keyframes: VecDeque<(u64, Arc<Keyframe>)>,
    runs: VecDeque<Run>,
}

impl Log {
    pub fn is_empty(&self) -> bool {
        self.keyframes.is_empty()
    }

    pub fn start(&mut self, clock: u64, keyframe: Keyframe) {
        *self = Self { keyframes: [(clock, Arc::new(keyframe))].into(), runs: VecDeque::new() };
    }

    fn place_of(&self, clock: u64) -> Option<usize> {
        clock.checked_sub(self.keyframes.front()?.0)?.try_into().ok()
    }

    pub fn run(&self, clock: u64) -> Option<&Run> {
        self.runs.get(self.place_of(clock)?)
    }

    /// Keeps a run in the place of the clock's last one, and returns that.
    pub fn put(&mut self, clock: u64, run: Run) -> Option<Run> {
        match self.place_of(clock).and_then(|place| self.runs.get_mut(place)) {
            Some(last) => Some(std::mem::replace(last, run)),
            None => {
                self.runs.push_back(run);
                None
            }
        }
    }

    /// Takes out the runs of this clock and all later ones.
    pub fn split_off(&mut self, clock: u64) -> VecDeque<Run> {
        self.runs.split_off(self.place_of(clock).unwrap_or(0).min(self.runs.len()))
    }

    /// The last one from which this clock can be reached.
    pub fn keyframe_for(&self, clock: u64) -> Option<(u64, Arc<Keyframe>)> {
        self.keyframes.iter().rfind(|(at, _)| *at <= clock).cloned()
    }

    /// Takes a keyframe before the next clock, if the last is at least `spacing` clocks old.
    pub fn keep(&mut self, spacing: u64, clockwork: &mut Clockwork<'_>) -> Result<()> {
        let now = clockwork.journal.clocks;
        if self.keyframes.back().is_some_and(|(last, _)| last + spacing <= now) {
            self.keyframes.push_back((now, Arc::new(clockwork.keyframe()?)));
        }
        Ok(())
    }

    pub fn forget_keyframes_after(&mut self, clock: u64) {
        while self.keyframes.pop_back_if(|(at, _)| *at > clock).is_some() {}
    }

    /// Lets go of all that is not needed to reach this clock.
    pub fn forget_before(&mut self, clock: u64) {
        while let Some(unneeded) =
            self.keyframes.get(1).filter(|(at, _)| *at <= clock).and_then(|it| self.place_of(it.0))
        {
            self.runs.drain(..unneeded.min(self.runs.len()));
            self.keyframes.pop_front();
        }
    }
}
