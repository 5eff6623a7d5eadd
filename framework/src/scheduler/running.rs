//! All that belongs to one running system, and what it does in a round.

use std::sync::{Arc, Weak};

use serde::Serialize;

use super::background::SystemThread;
use super::cadence::{Action, Elastic, Landing};
use super::kept::{Cell, Debt};
use super::replica::Replica;
use super::{
    Cadence, CancelledTask, Measures, Moment, Pools, Progress, Runner, SCHEDULING_KEYS, Started, Surroundings,
};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::random;
use crate::request::{Edit, Mode};
use crate::state::{Directory, Observer, Outbox, SystemIndex, Types};
use crate::system::{Context, Declared, Stats, Step, SystemEntry, Timing};
use crate::tasks::{Effort, Nanos, Priority, TaskManager};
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

/// A system that has started, and has yet to join a scene.
pub(crate) struct NewSystem {
    pub entry: SystemEntry,
    pub system: Started,
    pub declared: Declared,
    pub cadence: Cadence,
    pub settings: Data,
    /// How many systems started before it.
    pub start_order: usize,
}

pub(crate) struct RunningSystem {
    pub entry: SystemEntry,
    pub status: SystemStatus,
    /// `None` while its task is on another thread.
    pub runner: Option<Box<Runner>>,
    pub observer: Observer,
    pub outbox: Outbox,
    pub measures: Measures,
    pub cadence: Cadence,
    pub is_cadence_edited: bool,
    pub progress: Progress,
    pub declared: Box<Declared>,
    pub on_main: bool,
    pub start_order: usize,
    /// Edits of its settings, until its next issue.
    pub(super) edits: Vec<Edit>,
    /// In the round under way, or else the last.
    pub(super) action: Action,
    pub(super) has_successors: bool,
    /// A snapshot's copy of all that its runner and its outbox now hold, or will when they are back.
    pub(super) kept: Weak<Cell>,
    pub(super) debt: Option<Box<Debt>>,
    /// How often its code has been reloaded.
    pub(super) build: u64,
    pub(super) types: Arc<Types>,
    thread: Option<SystemThread>,
    /// Its figures from when its task last went to the background.
    stats: Stats,
    key: u64,
}

impl RunningSystem {
    pub fn new(index: SystemIndex, new: NewSystem, context: Context) -> Self {
        Self {
            entry: new.entry,
            status: SystemStatus::Running,
            types: context.catalog.types.clone(),
            observer: Observer::new(index, context.access.clone()),
            runner: Some(Box::new(Runner::new(new.system, context, new.settings))),
            outbox: Outbox::new(index),
            measures: Measures::new(),
            cadence: new.cadence,
            is_cadence_edited: false,
            progress: Progress::default(),
            on_main: new.declared.on_main,
            declared: Box::new(new.declared),
            start_order: new.start_order,
            edits: Vec::new(),
            action: Action::Skip,
            has_successors: false,
            kept: Weak::new(),
            debt: None,
            build: 0,
            thread: None,
            stats: Stats::default(),
            key: random::key_of(new.entry.name),
        }
    }

    #[inline]
    pub fn index(&self) -> SystemIndex {
        self.observer.system
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.status == SystemStatus::Running
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.stats.clone();
        if let Some(runner) = &self.runner {
            runner.system.instance.stats(&mut stats);
        }
        stats
    }

    /// Sets a key of its cadence now, or queues an edit of a setting.
    pub(super) fn edit(&mut self, key: &str, value: &Data) -> Result<()> {
        let mut cadence = self.cadence;
        if self.entry.timing == Timing::Clock && cadence.set(self.entry.name, key, value)? {
            cadence.check(self.entry.name)?;
            (self.cadence, self.is_cadence_edited) = (cadence, true);
        } else if SCHEDULING_KEYS.contains(&key) {
            return Err(Error::new("that is fixed when the scene starts"));
        } else {
            self.edits.retain(|earlier| earlier.name != key);
            self.edits.push(Edit { name: key.into(), value: value.clone() });
        }
        Ok(())
    }

    /// A clock system's action in this clock.
    #[inline]
    pub(super) fn decide(&mut self, clock: u64, mode: Mode, elastic: &mut Elastic<'_>) -> Action {
        match self.progress.landing {
            _ if !self.is_running() => Action::Skip,
            Some(Landing::At(due)) if due <= clock => Action::Land,
            Some(Landing::WhenDone) if elastic.lands(self.entry.name, !self.is_busy()) => Action::Land,
            Some(_) => Action::Skip,
            None if !self.cadence.is_due(clock) => Action::Skip,
            None => {
                let awaited = mode == Mode::LockStep || self.on_main;
                self.progress.landing = match self.cadence.lag() {
                    Some(0) => return Action::Run,
                    Some(lag) => Some(Landing::At(clock + lag)),
                    None if elastic.lands(self.entry.name, awaited) => return Action::Run,
                    None => Some(Landing::WhenDone),
                };
                if awaited { Action::Hold } else { Action::Launch }
            }
        }
    }

    /// Fixes the time, key and variables of its next task.
    #[inline(always)]
    fn stamp(&mut self, moment: &Moment<'_>, delta: Time) {
        let Some(Runner { issue, .. }) = self.runner.as_deref_mut() else { return };
        (issue.clock, issue.time, issue.delta) = (moment.clock, moment.time, delta);
        (issue.number, issue.key) = (self.progress.updates, random::derive(self.key, self.progress.tasks));
        if !Arc::ptr_eq(&issue.variables, moment.variables) {
            issue.variables = moment.variables.clone();
        }
        self.progress.tasks += 1;
        self.kept = Weak::new();
    }

    /// Hands the system its inbox and its edits, for an update.
    #[inline(always)]
    pub(super) fn issue(&mut self, around: &Surroundings<'_>) {
        let delta = around.frame.map_or_else(|| self.game_time_since_issue(&around.moment), |frame| frame.delta);
        if around.frame.is_some() {
            self.observer.hear_of_blending(around.world.previous, around.world.smoothed, around.scene);
        }
        self.stamp(&around.moment, delta);
        self.progress.last_issue = Some(around.moment.clock);
        self.progress.updates += 1;
        self.measures.updates += 1;
        if let Some(runner) = &mut self.runner {
            if self.observer.inbox.touched {
                std::mem::swap(&mut runner.inbox, &mut self.observer.inbox);
            }
            if !self.edits.is_empty() {
                runner.edits.append(&mut self.edits);
            }
        }
    }

    #[inline]
    fn game_time_since_issue(&self, &Moment { time, hz, .. }: &Moment<'_>) -> Time {
        match (self.progress.last_issue, &self.runner) {
            (Some(last), Some(runner)) if runner.issue.clock == last => time - runner.issue.time,
            (Some(last), _) => time - Time::of_clock(last, hz),
            (None, _) => Time::of_clock(self.cadence.every(), hz),
        }
    }

    /// Carries out this round's action. `overlay` is what its predecessors have posted.
    #[inline(always)]
    pub(super) fn act(&mut self, overlay: &[&Outbox], around: &Surroundings<'_>, pools: &Pools) {
        if self.action == Action::Land {
            self.measures.overruns += u64::from(self.progress.landing != Some(Landing::WhenDone) && self.is_busy());
            self.await_task(around.world.directory, &pools.frame);
            (self.progress.landing, self.observer.is_in_flight) = (None, false);
            // Successors read its events before distribution does, and objects have come and gone since.
            self.outbox.sent().for_each(|(_, sent)| sent.refresh(around.world.directory, &pools.frame));
            return;
        }
        if self.runner.is_none() {
            // It is still at a task that a rewind has made void.
            self.take_back(&pools.frame);
        }
        self.issue(around);
        self.observer.is_in_flight = self.action != Action::Run;
        if self.observer.is_in_flight
            && let Some(runner) = &mut self.runner
        {
            runner.saves_first = runner.serves_the_simulation();
        }
        if self.action == Action::Launch && self.launch(overlay, around, pools) {
            return;
        }
        if let Some(runner) = &mut self.runner {
            // It runs on the shared state now, so nobody need keep a private copy up to date.
            if self.observer.stale.is_some() {
                (runner.replica, self.observer.stale) = (None, None);
            }
            runner.run(Step::Update, Some((&around.world, overlay)), around.frame, &pools.frame, &mut self.outbox);
        }
    }

    /// Returns `false` if no thread is to be had. The task then runs in the frame, which changes
    /// nothing but the frame's length.
    #[inline(never)]
    fn launch(&mut self, overlay: &[&Outbox], around: &Surroundings<'_>, pools: &Pools) -> bool {
        let priority =
            if self.progress.landing == Some(Landing::WhenDone) { Priority::Lowered } else { Priority::Normal };
        let thread = match self.thread.take() {
            Some(thread) if thread.priority == priority => Ok(thread),
            _ => SystemThread::start(self.entry.name, priority),
        };
        let (thread, tasks) = match thread.and_then(|thread| Ok((thread, pools.background(priority)?))) {
            Ok(started) => started,
            Err(error) => {
                self.warn(error.to_string());
                return false;
            }
        };
        if let Some(runner) = self.detach(overlay, around, &pools.frame) {
            runner.system.instance.stats(&mut self.stats);
            thread.launch(runner, self.take_outbox(), tasks);
        }
        self.thread = Some(thread);
        true
    }

    /// Takes the runner out, with its private copy up to date.
    pub(super) fn detach(
        &mut self,
        overlay: &[&Outbox],
        around: &Surroundings<'_>,
        tasks: &TaskManager,
    ) -> Option<Box<Runner>> {
        let mut runner = self.runner.take()?;
        let replica = Replica::refresh(
            &mut runner.replica,
            &mut self.observer,
            &around.world,
            &runner.context.catalog.types,
            tasks,
        );
        overlay.iter().rev().for_each(|outbox| replica.lay_over(outbox, &mut self.observer, tasks));
        self.observer.is_in_flight = true;
        Some(runner)
    }

    pub fn take_outbox(&mut self) -> Outbox {
        std::mem::replace(&mut self.outbox, Outbox::new(self.observer.system))
    }

    /// Adds its outbox to those that land, unless nothing is in it.
    pub fn hand_in(&mut self, landing: &mut Vec<Outbox>) {
        if self.outbox.touched {
            landing.push(self.take_outbox());
        }
    }

    /// Whether a task of its has been issued and has yet to land, in either mode.
    pub fn has_task_in_flight(&self) -> bool {
        self.progress.landing.is_some()
    }

    /// Whether its task is still running in the background.
    pub(super) fn is_busy(&self) -> bool {
        self.runner.is_none() && self.thread.as_ref().is_some_and(|thread| !thread.is_done())
    }

    /// Waits for its task in flight, and drops the posts that have been overtaken so far.
    pub fn await_task(&mut self, directory: &Directory, tasks: &TaskManager) {
        self.take_back(tasks);
        self.observer.drop_overtaken(&mut self.outbox, directory);
        self.kept = Weak::new();
    }

    /// Waits for its runner, if that is in the background.
    pub(super) fn take_back(&mut self, tasks: &TaskManager) {
        if let (None, Some(thread)) = (&self.runner, &self.thread) {
            let zone = crate::profile::zone("wait for landing");
            let (mut runner, outbox) = tasks.await_background(|| thread.wait());
            drop(zone);
            self.measures.background_work = runner.take_effort(runner.took).work;
            self.measures.timing.record(runner.took);
            (self.runner, self.outbox) = (Some(runner), outbox);
            self.settle_up(tasks);
        }
    }

    /// Notes what this round's action has cost the thread that carried it out.
    #[inline(always)]
    pub(super) fn note(&mut self, took: Nanos) {
        let effort = self.runner.as_mut().map_or(Effort { work: took, span: took }, |runner| runner.take_effort(took));
        self.measures.note(self.action, took, effort);
    }

    /// Runs a step other than an update, on the calling thread. Changes and events stay in the inbox.
    /// A failure has no consequences until [`check`](Self::check).
    pub fn run_alone(&mut self, step: Step<'_>, around: &Surroundings<'_>, tasks: &TaskManager) {
        self.stamp(&around.moment, Time::ZERO);
        let Some(runner) = self.runner.as_mut().filter(|_| self.observer.is_active) else { return };
        match step {
            Step::Restore(_) | Step::Adopt(_) | Step::Rewind(..) => {}
            // No update may follow.
            Step::TakeStock(stock) if stock.is_final() => std::mem::swap(&mut runner.inbox, &mut self.observer.inbox),
            _ => self.observer.inbox.hand_notices_to(&mut runner.inbox),
        }
        runner.run(step, Some((&around.world, &[])), around.frame, tasks, &mut self.outbox);
        runner.take_effort(0);
    }

    #[inline]
    pub(super) fn has_result(&self) -> bool {
        self.outbox.touched || self.runner.as_ref().is_some_and(|runner| runner.error.is_some())
    }

    /// Its last task's failure, which then counts as dealt with.
    pub fn take_error(&mut self) -> Option<Error> {
        self.runner.as_mut()?.error.take()
    }

    /// Acts on the outcome of its last task. Returns `false` if that has failed, and the system is
    /// switched off. For an essential one, that is an error.
    pub fn check(&mut self) -> Result<bool> {
        let Some(error) = self.take_error() else { return Ok(true) };
        self.switch_off();
        if self.entry.essential {
            return Err(error);
        }
        self.warn(format!("{error}\n  the system is switched off"));
        Ok(false)
    }

    pub fn switch_off(&mut self) {
        self.status = SystemStatus::Failed;
        self.observer.switch_off();
    }

    #[track_caller]
    fn warn(&self, message: String) {
        if let Some(runner) = &self.runner {
            runner.context.catalog.warnings.warn_of(self.entry.name, message);
        }
    }

    /// Stops it or, if its task is still in the background, adds that to `cancelled`.
    pub fn stop(&mut self, cancelled: &mut Vec<CancelledTask>) -> Result<()> {
        let thread = self.thread.take();
        match self.runner.take() {
            Some(mut runner) => runner.system.stop(),
            None => {
                cancelled.extend(thread.map(CancelledTask));
                Ok(())
            }
        }
    }
}
