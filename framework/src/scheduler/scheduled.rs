//! One system as the scheduler sees it, and what it does with it in a clock.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::background::Driver;
use super::runner::{Moment, Runner};
use super::{Cadence, Histogram, Nanos, Pigeonhole, Pools, nanos};
use crate::environment::Edit;
use crate::error::Result;
use crate::random;
use crate::state::slots::SlotSet;
use crate::state::{ByType, Observer, Outbox, Replica, Store, SystemIndex};
use crate::sync::now;
use crate::system::{Declared, Frame, Stats, Step, SystemEntry};
use crate::tasks::{Effort, Priority, TaskManager};
use crate::time::Time;

/// How a system is faring.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SystemStatus {
    /// It runs.
    Running,
    /// It was left out, or a device that it needs is missing.
    Off,
    /// It returned an error or panicked.
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Skip,
    /// Issued, and lands in this clock.
    Run,
    /// Issued and awaited, but lands later.
    Hold,
    /// Issued to the background.
    Launch,
    /// Issued earlier, and lands in this clock.
    Land,
}

impl Action {
    pub fn issues(self) -> bool {
        matches!(self, Self::Run | Self::Hold | Self::Launch)
    }

    pub fn lands(self) -> bool {
        matches!(self, Self::Run | Self::Land)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Landing {
    At(u64),
    WhenDone,
}

/// What all tasks of one clock, or of one frame's start, share.
pub(super) struct Shared<'a> {
    pub store: &'a Store,
    pub outboxes: &'a [Pigeonhole],
    pub pools: &'a Pools,
    pub moment: Moment<'a>,
    pub frame: Option<&'a Frame>,
}

pub(crate) struct Scheduled {
    pub entry: SystemEntry,
    pub status: SystemStatus,
    /// `None` while it is away on another thread.
    pub runner: Option<Box<Runner>>,
    pub timing: Histogram,
    /// Updates in this run, and landings that the frame had to wait for.
    pub updates: u64,
    pub overruns: u64,
    /// Its figures from when it last went away.
    stats: Stats,
    pub(super) index: SystemIndex,
    pub(super) started: usize,
    pub cadence: Cadence,
    pub(super) is_cadence_edited: bool,
    pub declared: Box<Declared>,
    pub(super) on_main: bool,
    pub(super) driver: Option<Driver>,
    pub(super) edits: Vec<Edit>,
    pub(super) progress: Progress,
    pub(super) action: Action,
    /// Its work since the profile last took this.
    pub spent: Nanos,
    /// Of its last action. Work in the background counts when it lands, and is no part of the span.
    pub(super) effort: Effort,
    landed_work: Nanos,
    /// A slowly falling maximum of what its actions cost a frame thread.
    pub(super) cost: Nanos,
    /// For a frame system: the objects that were between two values in its last frame.
    blending: ByType<SlotSet>,
    key: u64,
}

/// Where a system stands in its schedule. It is saved.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// Tasks of any kind, and updates alone.
    tasks: u64,
    updates: u64,
    last_issue: Option<u64>,
    pub landing: Option<Landing>,
}

impl Progress {
    pub const MAX_COUNT: u64 = u64::MAX / 2;

    pub fn could_be_at(&self, clock: u64) -> bool {
        self.tasks.max(self.updates) < Self::MAX_COUNT && self.last_issue <= Some(clock)
    }
}

impl Scheduled {
    /// A system counts as dear until it has proved cheap, so that it runs alongside the others.
    const UNMEASURED: Nanos = 200_000;

    pub(super) fn new(
        index: SystemIndex,
        entry: SystemEntry,
        runner: Runner,
        cadence: Cadence,
        declared: Declared,
        started: usize,
    ) -> Self {
        Self {
            entry,
            status: SystemStatus::Running,
            runner: Some(Box::new(runner)),
            timing: Histogram::new(),
            updates: 0,
            overruns: 0,
            stats: Stats::default(),
            index,
            started,
            cadence,
            is_cadence_edited: false,
            on_main: declared.on_main,
            declared: Box::new(declared),
            driver: None,
            edits: Vec::new(),
            progress: Progress::default(),
            action: Action::Skip,
            spent: 0,
            effort: Effort::default(),
            landed_work: 0,
            cost: Self::UNMEASURED,
            blending: ByType::default(),
            key: random::key_of(entry.name),
        }
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.stats.clone();
        if let Some(runner) = &self.runner {
            runner.system.instance.stats(&mut stats);
        }
        stats
    }

    /// Fixes the time, key and variables of its next task.
    #[inline(always)]
    pub(super) fn stamp(&mut self, moment: Moment<'_>, delta: Time) -> Option<&mut Runner> {
        let runner = self.runner.as_deref_mut()?;
        let issue = &mut runner.issue;
        (issue.clock, issue.time, issue.delta) = (moment.clock, moment.time, delta);
        (issue.number, issue.key) = (self.progress.updates, random::derive(self.key, self.progress.tasks));
        if !Arc::ptr_eq(&issue.variables, moment.variables) {
            issue.variables = moment.variables.clone();
        }
        self.progress.tasks += 1;
        Some(runner)
    }

    /// Hands the system its mail and its edits, for an update.
    #[inline(always)]
    pub(super) fn issue(&mut self, observer: &mut Observer, store: &Store, moment: Moment<'_>, frame: Option<&Frame>) {
        let delta = frame.map_or_else(|| self.game_time_since_issue(moment), |frame| frame.delta);
        if frame.is_some() {
            self.hear_of_blending(observer, store);
        }
        self.stamp(moment, delta);
        self.progress.last_issue = Some(moment.clock);
        self.progress.updates += 1;
        self.updates += 1;
        if let Some(runner) = &mut self.runner {
            if observer.mail.touched {
                std::mem::swap(&mut runner.mail, &mut observer.mail);
            }
            if !self.edits.is_empty() {
                runner.edits.append(&mut self.edits);
            }
        }
    }

    #[inline]
    fn game_time_since_issue(&self, Moment { time, hz, .. }: Moment<'_>) -> Time {
        match (self.progress.last_issue, &self.runner) {
            (Some(last), Some(runner)) if runner.issue.clock == last => time - runner.issue.time,
            (Some(last), _) => time - Time::of_clock(last, hz),
            (None, _) => Time::of_clock(self.cadence.every(), hz),
        }
    }

    /// An object looks different in each frame while it is between two values, and once more after.
    fn hear_of_blending(&mut self, observer: &mut Observer, store: &Store) {
        for (index, previous) in store.previous.iter() {
            if observer.access.at(index).is_some_and(|used| used.blends) {
                let slots = self.blending.get_or(index, Box::default);
                slots.add_all(previous.slots());
                slots.keep_only(store.directory.live());
                observer.hear(index, slots, None);
                slots.clear();
                slots.add_all(previous.slots());
            }
        }
    }

    /// Carries out this clock's action. `own` is its outbox.
    #[inline(always)]
    pub(super) fn act(&mut self, observer: &mut Observer, own: &mut Outbox, shared: &Shared<'_>) {
        if self.action == Action::Land {
            self.overruns += u64::from(self.progress.landing != Some(Landing::WhenDone) && self.is_busy());
            self.recall(observer, own, &shared.pools.frame);
            (self.progress.landing, observer.flight.aloft) = (None, false);
        } else if observer.saw.is_empty() {
            self.start(observer, own, &[], shared);
        } else {
            self.start_after_others(observer, own, shared);
        }
    }

    #[inline(never)]
    fn start_after_others(&mut self, observer: &mut Observer, own: &mut Outbox, shared: &Shared<'_>) {
        let guards: SmallVec<[_; 16]> = observer.saw.iter().map(|&source| shared.outboxes[source].read()).collect();
        let overlay: SmallVec<[&Outbox; 16]> =
            guards.iter().map(|outbox| &**outbox).filter(|outbox| outbox.touched).collect();
        let mut by_name = overlay.clone();
        by_name.sort_unstable_by_key(|outbox| outbox.source);
        by_name.iter().for_each(|outbox| observer.see_through_edge(outbox, &shared.store.directory));
        self.start(observer, own, &overlay, shared);
    }

    #[inline(always)]
    fn start(&mut self, observer: &mut Observer, own: &mut Outbox, overlay: &[&Outbox], shared: &Shared<'_>) {
        self.issue(observer, shared.store, shared.moment, shared.frame);
        observer.flight.aloft = self.action != Action::Run;
        if self.action == Action::Launch {
            match self.launch(observer, own, overlay, shared) {
                Ok(()) => return,
                // With no thread to be had it runs here, which changes nothing but the frame's length.
                Err(error) => {
                    self.runner.iter().for_each(|runner| runner.context.catalog.warnings.warn(error.to_string()))
                }
            }
        }
        if let Some(runner) = &mut self.runner {
            if observer.stale.is_some() {
                (runner.replica, observer.stale) = (None, None);
            }
            runner.run(Step::Update, Some((shared.store, overlay)), shared.frame, &shared.pools.frame, own);
        }
    }

    #[inline(never)]
    fn launch(
        &mut self,
        observer: &mut Observer,
        own: &mut Outbox,
        overlay: &[&Outbox],
        shared: &Shared<'_>,
    ) -> Result<()> {
        let priority =
            if self.progress.landing == Some(Landing::WhenDone) { Priority::Lowered } else { Priority::Normal };
        let driver = match self.driver.take() {
            Some(driver) if driver.priority == priority => driver,
            _ => Driver::start(self.entry.name, priority)?,
        };
        let tasks = shared.pools.background(priority)?;
        if let Some(mut runner) = self.depart(observer, shared.store, &shared.pools.frame) {
            if let Some(replica) = &mut runner.replica {
                overlay.iter().rev().for_each(|outbox| replica.lay_over(outbox, observer));
            }
            driver.courier.launch((runner, std::mem::replace(own, Outbox::new(self.index)), tasks));
        }
        self.driver = Some(driver);
        Ok(())
    }

    /// Takes the runner away, with its private copy up to date.
    pub(super) fn depart(
        &mut self,
        observer: &mut Observer,
        store: &Store,
        tasks: &TaskManager,
    ) -> Option<Box<Runner>> {
        let mut runner = self.runner.take()?;
        Replica::refresh(&mut runner.replica, observer, store, &runner.context.catalog.types, tasks);
        if self.action == Action::Launch {
            runner.system.instance.stats(&mut self.stats);
        }
        observer.flight.aloft = true;
        Some(runner)
    }

    /// Whether its task is still running in the background.
    pub(super) fn is_busy(&self) -> bool {
        self.runner.is_none() && self.driver.as_ref().is_some_and(|driver| !driver.courier.is_done())
    }

    /// Waits for its task in flight, and drops the posts that have been overtaken so far.
    pub(super) fn recall(&mut self, observer: &mut Observer, own: &mut Outbox, tasks: &TaskManager) {
        if let (None, Some(driver)) = (&self.runner, &self.driver) {
            let _zone = crate::profile::zone("wait for landing");
            let (mut runner, outbox, _) = tasks.await_background(|| driver.courier.wait());
            self.landed_work = runner.take_effort(runner.took).work;
            self.timing.record(runner.took);
            (self.runner, *own) = (Some(runner), outbox);
        }
        observer.drop_overtaken(own);
    }

    /// Notes what the action since `start` cost, and returns the time now.
    #[inline]
    pub(super) fn measure(&mut self, start: Instant) -> Instant {
        let now = now();
        self.note(nanos(now - start));
        now
    }

    #[inline]
    pub(super) fn note(&mut self, took: Nanos) {
        self.cost = took.max(self.cost - self.cost / 8);
        self.effort = self.runner.as_mut().map_or(Effort { work: took, span: took }, |runner| runner.take_effort(took));
        if self.action == Action::Land {
            self.effort.work = std::mem::take(&mut self.landed_work);
        }
        self.spent += self.effort.work;
        if matches!(self.action, Action::Run | Action::Hold) {
            self.timing.record(took);
        }
    }
}
