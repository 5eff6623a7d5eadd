//! Measures what a seek costs, for the benchmark of history.

use std::time::Instant;

use purlin::prelude::*;
use purlin::{Rng, Status};

/// The seeks are to random clocks of the last minute, at 60 Hz.
const SEEKS: usize = 60;
const REACH: u64 = 3600;

/// It times frames of one clock each, and then frames that seek and run one clock.
#[derive(Default)]
pub(crate) struct Seeker {
    last_frame: Option<Instant>,
    /// In seconds.
    clocks: Vec<f64>,
    seeks: Vec<f64>,
    asked: usize,
}

impl Seeker {
    /// The seeks begin when the game has got to the clock `at`.
    pub fn update(&mut self, at: u64, status: &Status) -> Option<Request> {
        let (history, took) = (status.history?, self.last_frame.replace(Instant::now())?.elapsed().as_secs_f64());
        if self.asked == 0 && history.clock < at {
            self.clocks.push(took);
            return None;
        }
        self.seeks.extend((1..=SEEKS).contains(&self.asked).then_some(took));
        self.asked += 1;
        let back = 2 + Rng::new(self.asked as u64).below(REACH.min(at) as usize - 2) as u64;
        (self.asked <= SEEKS + 1).then_some(Request::Seek(if self.asked <= SEEKS { at - back } else { at }))
    }

    /// The mean and the slowest seek, as multiples of the last minute's mean clock.
    pub fn stats(&self, stats: &mut Stats) {
        let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
        if !self.seeks.is_empty() {
            let clock = mean(&self.clocks[self.clocks.len().saturating_sub(REACH as usize)..]);
            stats.measure("mean_seek", mean(&self.seeks) / clock - 1.0);
            stats.measure("slowest_seek", self.seeks.iter().copied().fold(0.0, f64::max) / clock - 1.0);
        }
    }
}
