//! What tasks took: percentiles in fixed memory, and a frame's work and critical path.

use serde::Serialize;

use super::cadence::Action;
use crate::tasks::{Effort, Nanos};

/// Buckets for each doubling, as a power of two. A percentile is within 1.6% of the true one.
const PRECISION: u32 = 5;
/// Enough for 18 minutes, in nanoseconds.
const BUCKETS: usize = (41 - PRECISION as usize) << PRECISION;

/// The spread of some durations, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// What 99 in 100 stayed within.
    pub p99: f64,
    /// The longest.
    pub max: f64,
}

/// What one system's tasks have cost.
pub(crate) struct Measures {
    /// Of its primary tasks.
    pub timing: Histogram,
    /// Updates in this run, and landings that the frame had to wait for.
    pub updates: u64,
    pub overruns: u64,
    /// Its work since the profile last took this.
    pub spent: Nanos,
    /// What it has taken outside its primary task, which counts with the next one.
    pub owed: Nanos,
    /// Of its last action. Work in the background counts when it lands, and is no part of the span.
    pub(super) effort: Effort,
    pub(super) background_work: Nanos,
    /// A slowly falling maximum of what its actions cost a frame thread.
    pub(super) cost: Nanos,
}

impl Measures {
    /// A system counts as expensive until it has proved cheap, so that it runs alongside the others.
    const UNMEASURED: Nanos = 200_000;

    pub fn new() -> Self {
        Self {
            timing: Histogram::new(),
            owed: 0,
            updates: 0,
            overruns: 0,
            spent: 0,
            effort: Effort::default(),
            background_work: 0,
            cost: Self::UNMEASURED,
        }
    }

    /// `took` is the time of the thread that carried the action out.
    #[inline(always)]
    pub(super) fn note(&mut self, action: Action, took: Nanos, effort: Effort) {
        self.cost = took.max(self.cost - self.cost / 8);
        self.effort = effort;
        match action {
            Action::Land => self.effort.work = std::mem::take(&mut self.background_work),
            Action::Run | Action::Hold => self.timing.record(took + std::mem::take(&mut self.owed)),
            Action::Skip | Action::Launch => {}
        }
        self.spent += self.effort.work;
    }
}

/// The work of a stretch of the frame, and its longest chain.
pub(crate) struct Account {
    pub work: Nanos,
    /// Each link is a system or distribution, and its span.
    pub chain: Vec<(&'static str, Nanos)>,
}

impl Account {
    pub fn new() -> Self {
        Self { work: 0, chain: Vec::with_capacity(256) }
    }

    /// Adds a link to the chain.
    pub fn add(&mut self, name: &'static str, effort: Effort) {
        self.work += effort.work;
        self.chain.push((name, effort.span));
    }

    /// The length of the chain.
    pub fn span(&self) -> Nanos {
        self.chain.iter().map(|(_, span)| span).sum()
    }

    /// Empties `other` into this, which keeps one link for each name.
    pub fn absorb(&mut self, other: &mut Account) {
        self.work += std::mem::take(&mut other.work);
        // A chain is much like the last, so a link is looked for first after the one before.
        let mut next = 0;
        for (name, span) in other.chain.drain(..) {
            let at = (next..self.chain.len()).chain(0..next).find(|&at| self.chain[at].0 == name);
            let at = at.unwrap_or_else(|| {
                self.chain.push((name, 0));
                self.chain.len() - 1
            });
            self.chain[at].1 += span;
            next = at + 1;
        }
    }
}

pub(crate) struct Histogram {
    counts: Box<[u32]>,
    total: u64,
    max: u64,
}

impl Histogram {
    pub fn new() -> Self {
        Self { counts: vec![0; BUCKETS].into(), total: 0, max: 0 }
    }

    #[inline]
    pub fn record(&mut self, nanos: Nanos) {
        let shift = (nanos | 1).ilog2().saturating_sub(PRECISION);
        let count = &mut self.counts[(((shift as usize) << PRECISION) + (nanos >> shift) as usize).min(BUCKETS - 1)];
        *count = count.saturating_add(1);
        self.total += 1;
        self.max = self.max.max(nanos);
    }

    pub fn add(&mut self, other: &Histogram) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count = count.saturating_add(*more));
        self.total += other.total;
        self.max = self.max.max(other.max);
    }

    pub fn percentiles(&self) -> Percentiles {
        let at = |percent: u64| {
            let (rank, mut seen) = ((self.total * percent).div_ceil(100), 0);
            let bucket = self.counts.iter().position(|&count| {
                seen += u64::from(count);
                seen >= rank
            });
            let bucket = bucket.unwrap_or(BUCKETS - 1);
            let shift = (bucket >> PRECISION).saturating_sub(1);
            let low = ((bucket - (shift << PRECISION)) as u64) << shift;
            (low + (1 << shift) / 2).min(self.max) as f64 / 1e6
        };
        Percentiles { p50: at(50), p99: at(99), max: self.max as f64 / 1e6 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_bucket_of_the_truth() {
        let mut histogram = Histogram::new();
        assert_eq!(histogram.percentiles(), Percentiles::default());
        (1..=1000).for_each(|micros| histogram.record(micros * 1000));
        let Percentiles { p50, p99, max } = histogram.percentiles();
        assert!((p50 / 0.5 - 1.0).abs() < 0.016 && (p99 / 0.99 - 1.0).abs() < 0.016, "{p50} {p99}");
        assert_eq!(max, 1.0);
    }
}
