//! A system with all that its task needs, in one box that can move to another thread.

use std::sync::Arc;

use super::replica::Replica;
use super::stored::BeforeTask;
use crate::data::Data;
use crate::error::{Error, Result};
use crate::profile;
use crate::request::Edit;
use crate::state::{Inbox, Kind, Outbox, Use};
use crate::sync::Stopwatch;
use crate::system::{AnySystem, Context, Frame, Issue, SavedSystem, Step, View, World};
use crate::tasks::{Effort, Nanos, Shift, TaskManager};
use crate::time::Time;
use crate::watchdog::Pulse;

/// A system that has started. It is stopped exactly once, at the latest when this is dropped.
pub(crate) struct Started {
    pub name: &'static str,
    pub instance: Box<dyn AnySystem>,
    stopped: bool,
}

impl Started {
    pub fn new(name: &'static str, instance: Box<dyn AnySystem>) -> Self {
        Self { name, instance, stopped: false }
    }

    pub fn stop(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.stopped, true) {
            return Ok(());
        }
        self.instance.stop().map_err(|error| error.context(format!("system `{}` did not stop cleanly", self.name)))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::warn!("{error}");
        }
    }
}

/// Where the scene stands.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub clock: u64,
    pub hz: u32,
    pub time: Time,
    pub variables: &'a Arc<Data>,
}

impl<'a> Moment<'a> {
    pub fn new(clock: u64, hz: u32, variables: &'a Arc<Data>) -> Self {
        Self { clock, hz, time: Time::of_clock(clock, hz), variables }
    }
}

pub(crate) struct Runner {
    pub system: Started,
    pub context: Context,
    pub(super) issue: Issue,
    pub(super) inbox: Inbox,
    pub replica: Option<Box<Replica>>,
    /// Edits of its settings that the next task applies first, and those that it has accepted.
    pub(super) edits: Vec<Edit>,
    pub(super) accepted: Vec<Edit>,
    pub(super) settings: Arc<Data>,
    /// The version of the options that it has taken.
    options_seen: u64,
    /// Its last task's failure. It takes effect when that task lands, so in both modes alike.
    pub(super) error: Option<Error>,
    /// Whether its next task is one that lands late and may publish for clock systems. A save during the
    /// flight needs the state from before it.
    pub(super) saves_first: bool,
    pub(super) before_task: Option<Result<BeforeTask>>,
    /// How long its last task took on another thread.
    pub(super) took: Nanos,
    pub(super) shift: Shift,
    pulse: Arc<Pulse>,
}

impl Runner {
    pub(super) fn new(system: Started, context: Context, settings: Data) -> Self {
        Self {
            pulse: context.catalog.pulses.add(system.name),
            system,
            context,
            issue: Issue::default(),
            inbox: Inbox::default(),
            replica: None,
            edits: Vec::new(),
            accepted: Vec::new(),
            settings: Arc::new(settings),
            options_seen: 0,
            error: None,
            saves_first: false,
            before_task: None,
            took: 0,
            shift: Shift::default(),
        }
    }

    /// For a reloaded system that takes this one's place. It applies the same edits before its first task.
    pub fn successor(&self, system: Started, settings: Data) -> Self {
        Self { edits: self.accepted.clone(), ..Self::new(system, self.context.clone(), settings) }
    }

    pub(super) fn save(&self) -> Result<SavedSystem> {
        self.context.catalog.root.waiting().enter(|| self.system.instance.save())
    }

    /// Whether it offers a service that a clock system needs.
    pub(super) fn serves_the_simulation(&self) -> bool {
        let Context { access, catalog, .. } = &self.context;
        let is_service = |used: &&Use| used.writes && matches!(catalog.types[used.index].kind, Kind::Service { .. });
        let mut callers = catalog.systems.iter().map(|(_, caller)| caller).filter(|caller| !caller.is_frame_system);
        let offered = access.uses().iter().filter(is_service);
        offered.clone().next().is_some()
            && callers.any(|caller| offered.clone().any(|used| caller.at(used.index).is_some_and(|used| used.reads)))
    }

    /// The work and span of its last task, if that took this long. It counts once.
    #[inline]
    pub(super) fn take_effort(&mut self, took: Nanos) -> Effort {
        std::mem::take(&mut self.shift).on(took)
    }

    /// Runs an update on the private copy, and times it.
    pub(super) fn run_on_replica(&mut self, frame: Option<&Frame>, tasks: &TaskManager, outbox: &mut Outbox) {
        let mut watch = Stopwatch::start();
        self.run(Step::Update, None, frame, tasks, outbox);
        self.took = watch.lap();
    }

    /// Runs a task on the committed state and an overlay or, with `None`, on the private copy. A
    /// task that fails leaves nothing in its outbox.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        step: Step<'_>,
        shared: Option<(&World<'_>, &[&Outbox])>,
        frame: Option<&Frame>,
        tasks: &TaskManager,
        outbox: &mut Outbox,
    ) {
        let _zone = profile::zone(self.system.name);
        self.pulse.beat(self.issue.clock);
        if self.saves_first {
            let before = self.save().map(|system| BeforeTask { system, accepted_edits: self.accepted.clone() });
            (self.before_task, self.saves_first) = (Some(before), false);
        }
        if frame.is_some() && self.options_seen != self.context.catalog.options.version() {
            self.apply_options();
        }
        if !self.edits.is_empty() {
            self.apply_edits();
        }
        let private;
        let (world, overlay) = match shared {
            Some(shared) => shared,
            None => {
                private = self.replica.as_ref().expect("a detached task has a replica").world();
                (&private, &[][..])
            }
        };
        let mut room = None;
        let mut view = View::new((world, overlay), &self.inbox, &self.context, &self.issue, frame, tasks);
        view.index_columns(&mut room);
        let result;
        (result, self.shift) = self.system.instance.run(step, &view, outbox);
        self.pulse.beat(self.issue.clock);
        // A misuse is the cause of whatever else went wrong after it.
        if result.is_err() || view.fault.get().is_some() {
            let error = view.fault.into_inner().or(result.err());
            self.error = error
                .map(|error| error.context(format!("system `{}` at clock {}", self.system.name, self.issue.clock)));
            outbox.clear();
        }
        self.inbox.clear();
    }

    #[cold]
    fn apply_edits(&mut self) {
        let edits = std::mem::take(&mut self.edits);
        for (edit, outcome) in edits.iter().zip(self.try_each(&edits, "an edit of", false)) {
            if outcome {
                self.accepted.retain(|earlier| earlier.name != edit.name);
                self.accepted.push(edit.clone());
            }
        }
    }

    /// They are not among its accepted edits, so no save holds them.
    #[cold]
    fn apply_options(&mut self) {
        let (catalog, system) = (self.context.catalog.clone(), self.system.name);
        let mut news = catalog.options.news_for(system, &mut self.options_seen);
        for reset in news.iter_mut().filter(|edit| edit.value.is_nothing()) {
            reset.value = catalog.settings.get(system).and_then(|own| own.at(&reset.name)).cloned().unwrap_or_default();
        }
        news.retain(|edit| self.settings.at(&edit.name).unwrap_or(&Data::default()) != &edit.value);
        for (edit, is_accepted) in news.iter().zip(self.try_each(&news, "the option", true)) {
            catalog.options.settle(system, &edit.name, is_accepted);
        }
    }

    /// Says of each edit whether it was accepted. Those that come together are first tried together, since one may
    /// make sense only with another. With `unsets`, a value that is nothing takes its key out.
    fn try_each(&mut self, edits: &[Edit], what: &str, unsets: bool) -> Vec<bool> {
        if edits.is_empty() || self.try_edits(edits, unsets).is_ok() {
            return vec![true; edits.len()];
        }
        let try_alone = |edit: &[Edit]| {
            let (system, setting) = (self.system.name, &edit[0].name);
            let outcome = self.try_edits(edit, unsets);
            let refusal = |error| format!("system `{system}` refuses {what} `{setting}`: {error}");
            outcome.map_err(|error| self.context.catalog.warnings.warn_of(system, refusal(error))).is_ok()
        };
        edits.chunks(1).map(try_alone).collect()
    }

    fn try_edits(&mut self, edits: &[Edit], unsets: bool) -> Result<()> {
        let mut settings = Data::clone(&self.settings);
        for edit in edits {
            if unsets && edit.value.is_nothing() {
                settings.take_at(&edit.name);
            } else {
                *settings.slot_at(&edit.name) = edit.value.clone();
            }
        }
        let mut configure = || self.system.instance.configure(&settings);
        if self.context.access.is_frame_system { configure() } else { self.context.catalog.read_settings(configure) }?;
        self.settings = Arc::new(settings);
        Ok(())
    }
}
