//! What comes from outside the simulation: posts of frame systems and of the host, and edits.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{SCHEDULING_KEYS, Scheduler};
use crate::environment::Edit;
use crate::error::{Error, Result};
use crate::random;
use crate::state::{Kind, Mail, Outbox, Packed, Phase, SystemIndex};
use crate::system::{Context, Frame, Host, Issue, Scratch, Task, Timing, View};
use crate::tasks::TaskManager;
use crate::time::Time;

/// What one frame system or the host posted for the simulation, as the journal holds it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Posts {
    source: String,
    changes: Packed,
}

/// The host counts as one more frame system, after all the others.
pub(super) struct HostSeat {
    pub context: Context,
    scratch: Scratch,
    pub calls: u64,
    /// Into which entries of the journal are unpacked.
    intake: Outbox,
}

impl HostSeat {
    pub fn new(context: Context, index: SystemIndex) -> Self {
        Self { context, scratch: Scratch::default(), calls: 0, intake: Outbox::new(index) }
    }
}

impl Scheduler {
    /// Runs the host's code as a task. Its mail is what the host has yet to take.
    pub fn run_host<R>(
        &mut self,
        frame: &Frame,
        tasks: &TaskManager,
        host: impl FnOnce(&mut Task<'_, Host>) -> R,
    ) -> Result<R> {
        let index = self.systems.len();
        self.host.calls += 1;
        let (clock, key) = (self.clock, random::derive(random::key_of("host"), self.host.calls));
        let issue = Issue {
            clock,
            time: Time::of_clock(clock, self.hz),
            delta: frame.delta,
            number: self.host.calls,
            key,
            variables: self.variables.clone(),
        };
        let mail: &Mail = &self.state.observers[index].mail;
        let (store, context) = (&self.state.store, &self.host.context);
        let view = View {
            store,
            overlay: &[],
            mail,
            context,
            issue: &issue,
            frame: Some(frame),
            tasks,
            fault: OnceLock::new(),
        };
        let outbox = self.outboxes[index].get_mut();
        outbox.clear();
        let result = host(&mut Task::primary(&view, outbox, &mut self.host.scratch));
        if let Some(error) = view.fault.into_inner() {
            return Err(error.context("the host"));
        }
        self.land_outside(&[index], tasks)?;
        Ok(result)
    }

    /// Lands the outboxes of frame systems or the host. View values, events for frame systems and
    /// edits of frame systems take effect now. The rest waits for the journal.
    pub(super) fn land_outside(&mut self, sources: &[SystemIndex], tasks: &TaskManager) -> Result<()> {
        self.bear_witness(sources)?;
        for &source in sources {
            let (outbox, catalog, state) = (self.outboxes[source].get_mut(), &self.catalog, &self.state);
            if !outbox.touched {
                continue;
            }
            let is_for_frames = |edit: &mut Edit| {
                let system = edit.name.split_once('.').and_then(|(system, _)| catalog.system(system));
                system.is_some_and(|system| catalog.systems[system].0.timing != Timing::Clock)
            };
            let for_frames: Vec<Edit> = outbox.orders.edits.extract_if(.., is_for_frames).collect();
            let clock_systems = || state.observers.iter().filter(|observer| !observer.access.is_frame_system);
            let simulated = |index| match state.types[index].kind {
                Kind::Event(_) => {
                    clock_systems().any(|observer| observer.access.at(index).is_some_and(|used| used.hears.is_some()))
                }
                _ => !state.types[index].is_view(),
            };
            let changes = outbox.take_for_journal(&state.types, &state.store.directory, &catalog.names, simulated)?;
            outbox.orders.edits = for_frames;
            if !changes.is_empty() {
                self.waiting.push(Posts { source: catalog.names[source].into(), changes });
            }
        }
        self.land(sources, Phase::Frame, tasks)
    }

    /// Applies an entry of the journal, just before a clock.
    pub fn take_in(&mut self, posts: &Posts, tasks: &TaskManager) -> Result<()> {
        let (catalog, mut outbox) = (&self.catalog, std::mem::take(&mut self.host.intake));
        // A replay may run without the frame system that posted.
        outbox.source = catalog.system(&posts.source).unwrap_or(self.systems.len());
        outbox.unpack(&posts.changes, &catalog.types, &self.state.store.directory, &catalog.names, |definition| {
            catalog.instantiate(definition)
        })?;
        let distributed = self.distribute(std::slice::from_mut(&mut outbox), Phase::Intake, tasks);
        self.host.intake = outbox;
        distributed
    }

    pub(super) fn edit(&mut self, edit: Edit, source: SystemIndex) {
        let name = edit.name.clone();
        if let Err(error) = self.try_edit(edit) {
            self.catalog.warnings.warn(format!("`{}` cannot set `{name}`: {error}", self.catalog.names[source]));
        }
    }

    fn try_edit(&mut self, Edit { name, value }: Edit) -> Result<()> {
        let Some((system, key)) = name.split_once('.') else {
            if self.variables.get(&name).is_none() {
                return Err(Error::unknown("variable", &name, self.variables.keys()));
            }
            *Arc::make_mut(&mut self.variables).slot(&name) = value;
            return Ok(());
        };
        let Some(scheduled) = self.catalog.resolve(system)?.map(|index| &mut self.systems[index]) else {
            return Ok(());
        };
        let mut cadence = scheduled.cadence;
        if scheduled.entry.timing == Timing::Clock && cadence.set(system, key, &value)? {
            cadence.check(system)?;
            (scheduled.cadence, scheduled.is_cadence_edited) = (cadence, true);
        } else if SCHEDULING_KEYS.contains(&key) {
            return Err(Error::new("that is fixed when the scene starts"));
        } else {
            scheduled.edits.retain(|earlier| earlier.name != key);
            scheduled.edits.push(Edit { name: key.into(), value });
        }
        Ok(())
    }
}
