//! A system with all that its task needs, in one box that can move to another thread.

use std::sync::{Arc, OnceLock};

use crate::data::Data;
use crate::environment::Edit;
use crate::error::{Error, Result};
use crate::profile;
use crate::state::{Mail, Outbox, Replica, Store};
use crate::sync::now;
use crate::system::{AnySystem, Context, Frame, Issue, Step, View};
use crate::tasks::{Effort, Nanos, Shift, TaskManager, nanos};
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
pub(super) struct Moment<'a> {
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
    pub(super) context: Context,
    pub(super) issue: Issue,
    pub(super) mail: Mail,
    pub(super) replica: Option<Replica>,
    /// Edits of its settings that the next task applies first, and those that it has accepted.
    pub(super) edits: Vec<Edit>,
    pub(super) accepted: Vec<Edit>,
    settings: Data,
    /// Its last task's failure. It takes effect when that task lands, so in both modes alike.
    pub(super) error: Option<Error>,
    /// How long its last task took on another thread.
    pub(super) took: Nanos,
    pub(super) shift: Shift,
    pulse: Arc<Pulse>,
}

impl Runner {
    pub(super) fn new(system: Started, context: Context, settings: Data) -> Self {
        let (issue, mail, replica, edits, accepted, error, took, shift) = Default::default();
        let pulse = context.catalog.pulses.add(system.name);
        Self { system, context, issue, mail, replica, edits, accepted, settings, error, took, shift, pulse }
    }

    /// The work and span of its last task, if that took this long. It counts once.
    #[inline]
    pub(super) fn take_effort(&mut self, took: Nanos) -> Effort {
        std::mem::take(&mut self.shift).on(took)
    }

    /// Runs an update on the private copy, and times it.
    pub(super) fn run_away(&mut self, frame: Option<&Frame>, tasks: &TaskManager, outbox: &mut Outbox) {
        let start = now();
        self.run(Step::Update, None, frame, tasks, outbox);
        self.took = nanos(now() - start);
    }

    /// Runs a task on the committed store and an overlay or, with `None`, on the private copy. A
    /// task that fails leaves nothing in its outbox.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        step: Step<'_>,
        shared: Option<(&Store, &[&Outbox])>,
        frame: Option<&Frame>,
        tasks: &TaskManager,
        outbox: &mut Outbox,
    ) {
        let _zone = profile::zone(self.system.name);
        self.pulse.beat(self.issue.clock);
        if !self.edits.is_empty() {
            self.apply_edits();
        }
        let private = || (&self.replica.as_ref().expect("a task away from the store has a copy").store, &[][..]);
        let (store, overlay) = shared.unwrap_or_else(private);
        let view = View {
            store,
            overlay,
            mail: &self.mail,
            context: &self.context,
            issue: &self.issue,
            frame,
            tasks,
            fault: OnceLock::new(),
        };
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
        self.mail.clear();
    }

    /// Edits that come together are tried together, since one may make sense only with another.
    #[cold]
    fn apply_edits(&mut self) {
        let edits = std::mem::take(&mut self.edits);
        if self.try_edits(&edits).is_ok() {
            return;
        }
        for edit in edits.chunks(1) {
            if let Err(error) = self.try_edits(edit) {
                self.context
                    .catalog
                    .warnings
                    .warn(format!("system `{}` refuses an edit of `{}`: {error}", self.system.name, edit[0].name));
            }
        }
    }

    fn try_edits(&mut self, edits: &[Edit]) -> Result<()> {
        let mut settings = self.settings.clone();
        edits.iter().for_each(|edit| *settings.slot_at(&edit.name) = edit.value.clone());
        self.system.instance.configure(&settings)?;
        self.settings = settings;
        for edit in edits {
            self.accepted.retain(|earlier| earlier.name != edit.name);
            self.accepted.push(edit.clone());
        }
        Ok(())
    }
}
