//! Which keyframes and glimpses history keeps, within its budget.
//!
//! A seek restores the last keyframe before its clock, and runs on from there. Between keyframes lie glimpses,
//! which are cheap, and let a paused game show a clock at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::past::Past;
use super::{Glimpse, Home, Keyframe};
use crate::tally::Tally;
use crate::tasks::Nanos;

/// Clocks between two recent keyframes. A seek runs fewer than this.
const SPACING: u64 = 30;
/// Keyframes stay that close for this many seconds. After that a gap may be this share of its age, up to half as long.
const RECENT: u64 = 60;
const GAP_SHARE: u64 = 20;
/// In keyframes that are added.
const THIN_EVERY: u32 = 4;
/// Keyframes may cost this share of the clocks between them or, if that is more, of clocks that fill this much of a frame.
const KEYFRAME_SHARE: u64 = 12;
const SPARE_TIME: Nanos = 8_000_000;
/// Glimpses may cost this share. A byte of one costs about half a nanosecond, and each of them this much on top.
const GLIMPSE_SHARE: u64 = 80;
const GLIMPSE_COST: Nanos = 3_000;
/// They are no further apart than this, and clocks that take less than this are as soon run again.
const LONGEST_STRIDE: u64 = 8;
const SLOW_CLOCK: Nanos = 200_000;

pub(crate) struct History {
    pub budget: usize,
    tally: Tally,
    /// Each with whether it is an *anchor*: one that running on from the one before would not lead to.
    keyframes: BTreeMap<u64, (Arc<Keyframe>, bool)>,
    glimpses: BTreeMap<u64, Glimpse>,
    pub needs_anchor: bool,
    unthinned: u32,
    /// Whether the game shows a glimpse, so that its clock systems are those of another clock.
    pub is_glimpsing: bool,
    pub rewinds: u64,
    /// How far each clock is followed by a rewind, to verify it.
    pub verifies: Option<u64>,
    /// Whether someone looks at single clocks, so that each gets a glimpse whatever that costs.
    pub is_studied: bool,
    /// Moving averages.
    clock_cost: Nanos,
    keyframe_cost: Nanos,
    glimpse_bytes: u64,
}

fn average(so_far: &mut u64, latest: u64) {
    *so_far = (*so_far * 7 + latest) / 8;
}

impl History {
    pub fn new(budget: usize, verifies: Option<u64>, tally: &Tally) -> Self {
        Self {
            budget,
            tally: tally.clone(),
            keyframes: BTreeMap::new(),
            glimpses: BTreeMap::new(),
            needs_anchor: true,
            unthinned: 0,
            is_glimpsing: false,
            rewinds: 0,
            verifies,
            is_studied: false,
            clock_cost: 0,
            keyframe_cost: 0,
            glimpse_bytes: 0,
        }
    }

    pub fn oldest(&self) -> Option<u64> {
        self.keyframes.keys().next().copied()
    }

    pub fn keyframes(&self) -> impl DoubleEndedIterator<Item = (u64, &Keyframe, bool)> {
        self.keyframes.iter().map(|(clock, (keyframe, is_anchor))| (*clock, &**keyframe, *is_anchor))
    }

    /// The last one at or before a clock.
    pub fn keyframe_for(&self, clock: u64) -> Option<(u64, Arc<Keyframe>)> {
        self.keyframes.range(..=clock).next_back().map(|(clock, (keyframe, _))| (*clock, keyframe.clone()))
    }

    pub fn has_keyframe(&self, clock: u64) -> bool {
        self.keyframes.contains_key(&clock)
    }

    /// Of the scene on top. Each keyframe is one too.
    pub fn glimpse(&self, clock: u64) -> Option<&Glimpse> {
        self.glimpses.get(&clock).or_else(|| Some(&self.keyframes.get(&clock)?.0.scenes.last()?.glimpse))
    }

    /// Rising.
    pub fn glimpses(&self) -> Vec<(u64, &Glimpse)> {
        let keyframes = self.keyframes().filter_map(|(clock, it, _)| Some((clock, &it.scenes.last()?.glimpse)));
        let mut all: Vec<_> = self.glimpses.iter().map(|(clock, it)| (*clock, it)).chain(keyframes).collect();
        all.sort_by_key(|(clock, _)| *clock);
        all.dedup_by_key(|(clock, _)| *clock);
        all
    }

    pub fn clock_cost(&self) -> Nanos {
        self.clock_cost
    }

    pub fn note_clock(&mut self, took: Nanos) {
        average(&mut self.clock_cost, took);
    }

    pub fn wants_keyframe(&self, clock: u64) -> bool {
        let affordable = self.keyframe_cost * KEYFRAME_SHARE / self.clock_cost.max(SPARE_TIME);
        let spacing = if self.verifies.is_some() { 1 } else { SPACING.max(affordable) };
        self.needs_anchor || self.keyframes.range(..=clock).next_back().is_none_or(|(last, _)| clock - last >= spacing)
    }

    pub fn wants_glimpse(&self, clock: u64) -> bool {
        let affordable = ((GLIMPSE_COST + self.glimpse_bytes / 2) * GLIMPSE_SHARE).div_ceil(self.clock_cost.max(1));
        let spacing = if self.is_studied { 1 } else { affordable.min(LONGEST_STRIDE) };
        (self.is_studied || self.clock_cost > SLOW_CLOCK && affordable <= 2 * LONGEST_STRIDE)
            && self.glimpses.range((clock + 1).saturating_sub(spacing)..=clock).next().is_none()
            && !self.has_keyframe(clock)
    }

    /// Where a game that runs backwards should stand to show a clock: on a glimpse just before it, if running up to the
    /// clock itself would take long.
    pub fn stride_to(&self, clock: u64) -> u64 {
        let stride = if self.clock_cost > SLOW_CLOCK { LONGEST_STRIDE } else { 1 };
        (clock.saturating_sub(stride - 1)..=clock).rfind(|&clock| self.glimpse(clock).is_some()).unwrap_or(clock)
    }

    pub fn add_keyframe(&mut self, clock: u64, keyframe: Keyframe, took: Nanos) {
        average(&mut self.keyframe_cost, took);
        self.keyframes.insert(clock, (Arc::new(keyframe), std::mem::take(&mut self.needs_anchor)));
    }

    /// `bytes` were logged since the mark before.
    pub fn add_glimpse(&mut self, clock: u64, glimpse: Glimpse, bytes: usize) {
        average(&mut self.glimpse_bytes, bytes as u64);
        self.glimpses.insert(clock, glimpse);
    }

    /// Forgets this clock and all later ones.
    pub fn forget_from(&mut self, clock: u64) {
        let (keyframes, glimpses) = (self.keyframes.split_off(&clock), self.glimpses.split_off(&clock));
        let scenes = keyframes.values().flat_map(|(keyframe, _)| &keyframe.scenes);
        let mut homes: Vec<_> =
            scenes.map(|scene| &scene.glimpse).chain(glimpses.values()).map(|it| it.home.clone()).collect();
        homes.dedup_by(|a, b| Arc::ptr_eq(a, b));
        drop((keyframes, glimpses));
        homes.iter().for_each(|home| home.tidy());
    }

    /// Called when a scene has ended.
    pub fn forget_void(&mut self) {
        self.keyframes.retain(|_, (keyframe, _)| !keyframe.is_void());
    }

    fn drop_keyframe(&mut self, clock: u64) {
        let scenes = self.keyframes.remove(&clock).into_iter();
        let homes: Vec<Arc<Home>> =
            scenes.flat_map(|(it, _)| it.scenes.iter().map(|it| it.glimpse.home.clone()).collect::<Vec<_>>()).collect();
        homes.iter().for_each(|home| home.tidy());
    }

    fn drop_glimpse(&mut self, clock: u64) {
        self.glimpses.remove(&clock).map(|glimpse| glimpse.home).into_iter().for_each(|home| home.tidy());
    }

    /// Each keyframe that could go, with the gap that this would leave.
    fn expendable(&self) -> impl Iterator<Item = (u64, u64)> {
        let all = || self.keyframes.iter();
        let threes = all().zip(all().skip(1)).zip(all().skip(2));
        threes
            .filter(|((_, (_, (_, is_anchor))), _)| !is_anchor)
            .map(|(((from, _), (clock, _)), (to, _))| (*clock, to - from))
    }

    /// Spaces keyframes wider as they age. Those near `now` count as young, wherever that is.
    pub fn thin(&mut self, now: u64, latest: u64, hz: u32) {
        let (recent, age) =
            (RECENT * u64::from(hz), |clock: u64| clock.abs_diff(now).min(latest.saturating_sub(clock)));
        while let Some(&clock) = self.glimpses.keys().next().filter(|&&clock| age(clock) > recent) {
            self.drop_glimpse(clock);
        }
        // Looking at all of them costs more than a cheap clock does.
        self.unthinned += 1;
        if self.verifies.is_none() && self.unthinned < THIN_EVERY {
            return;
        }
        let is_spare = |clock: u64, gap: u64| match self.verifies {
            Some(reach) if gap <= SPACING => clock + reach < now,
            _ => age(clock) > recent + gap && gap <= (age(clock) / GAP_SHARE).min(recent / 2),
        };
        let (mut kept, mut spare) = (self.oldest().unwrap_or(0), Vec::new());
        for ((clock, _, is_anchor), (next, ..)) in self.keyframes().zip(self.keyframes().skip(1)).skip(1) {
            if !is_anchor && is_spare(clock, next - kept) { spare.push(clock) } else { kept = clock }
        }
        spare.into_iter().for_each(|clock| self.drop_keyframe(clock));
        self.unthinned = 0;
    }

    pub fn is_over_budget(&self) -> bool {
        self.tally.bytes() > self.budget
    }

    /// Drops the one thing that is least missed. `logged` is what the undo logs take. Returns `false` if nothing can go.
    pub fn make_room(&mut self, past: &mut Past, logged: usize, now: u64, hz: u32) -> bool {
        let (recent, latest) = (RECENT * u64::from(hz), past.latest());
        let age = |clock: u64| clock.abs_diff(now).min(latest.saturating_sub(clock)) + 1;
        let ends = [self.glimpses.keys().next(), self.glimpses.keys().next_back()];
        let glimpse = ends.into_iter().flatten().copied().max_by_key(|&clock| age(clock));
        if let Some(clock) = glimpse.filter(|_| logged > self.budget / 3) {
            self.drop_glimpse(clock);
            return true;
        }
        let is_journal_large = past.bytes() > self.budget / 4;
        if is_journal_large && past.own.bytes() > self.budget / 8 && past.forget_authors() {
            return true;
        }
        let second = self.keyframes.keys().nth(1).copied().filter(|&second| second <= now);
        let is_old = |clock: u64| age(clock) > recent;
        let densest = |among: &dyn Fn(u64, u64) -> bool| {
            let candidates = self.expendable().filter(|&(clock, gap)| among(clock, gap));
            candidates.min_by_key(|&(clock, gap)| (gap << 24) / age(clock)).map(|(clock, _)| clock)
        };
        // The last minute stays whole for as long as anything older is left.
        let victim = match second {
            Some(_) if is_journal_large => None,
            Some(second) if is_old(second) => densest(&|clock, gap| is_old(clock) && gap <= recent),
            _ => densest(&|_, gap| gap <= recent / 4),
        };
        match (victim, second, glimpse) {
            (Some(clock), ..) => self.drop_keyframe(clock),
            (None, Some(second), _) => {
                self.oldest().into_iter().for_each(|oldest| self.drop_keyframe(oldest));
                while let Some(&clock) = self.glimpses.keys().next().filter(|&&clock| clock < second) {
                    self.drop_glimpse(clock);
                }
                past.forget_before(second);
            }
            (None, None, Some(clock)) => self.drop_glimpse(clock),
            // In the past, what lies ahead can be run again.
            (None, None, None) => match self.keyframes.keys().next_back().copied().filter(|&last| last > now) {
                Some(last) => self.drop_keyframe(last),
                None => return past.forget_authors(),
            },
        }
        true
    }
}
