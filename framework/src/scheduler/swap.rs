//! Puts a reloaded library's systems in the place of running ones, between clocks.
//!
//! A trade is its own inverse, so if anything fails, trading again leaves the old systems as they were.

use std::mem::swap;
use std::sync::Arc;

use super::runner::Runner;
use super::{Group, Member, Scheduler, SystemStatus};
use crate::error::{Error, Result};
use crate::state::{Command, Outbox, SystemIndex, Types};
use crate::system::{Catalog, Context, Declared, Frame, NO_SAVE, SavedSystem, Step, SystemEntry, Timing};
use crate::tasks::TaskManager;

/// The system that is not running: first the new one, and after the trade the old.
struct Spare {
    index: SystemIndex,
    entry: SystemEntry,
    runner: Option<Box<Runner>>,
    declared: Box<Declared>,
    cadence: super::Cadence,
    /// The old one's objects, and whether its own state is with them.
    saved: (SavedSystem, bool),
}

impl Scheduler {
    /// `types` starts with the scene's types. Tasks in flight are awaited, and land when they would have.
    pub fn swap(
        &mut self,
        new: Vec<(SystemEntry, Member)>,
        types: Types,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        for (index, system) in self.systems.iter_mut().enumerate() {
            system.recall(&mut self.state.observers[index], self.outboxes[index].get_mut(), tasks);
        }
        let mut spares =
            new.into_iter().map(|(entry, member)| self.spare(entry, member)).collect::<Result<Vec<_>>>()?;
        let (types, services) = (Arc::new(types), self.state.store.services.clone());
        let swapped = self.trade(&mut spares, &types).and_then(|()| self.take_over(&spares, frame, tasks));
        if swapped.is_err() {
            self.state.store.services = services;
            self.trade(&mut spares, &types)?;
        }
        swapped
    }

    fn spare(&self, entry: SystemEntry, member: Member) -> Result<Spare> {
        let refuse = |why: &str| Error::new(format!("system `{}` {why}", entry.name));
        let index = self.catalog.system(entry.name).ok_or_else(|| refuse("is not in the scene"))?;
        let system = &self.systems[index];
        let old = system.runner.as_ref().ok_or_else(|| refuse("has stopped"))?;
        if entry.timing != system.entry.timing {
            return Err(refuse("has another `TIMING`").help("start the program again"));
        }
        let instance = &old.system.instance;
        let saved = match instance.save() {
            Err(error) if error.to_string().starts_with(NO_SAVE) => (instance.save_objects()?, false),
            saved => (saved.map_err(|error| error.context(format!("system `{}` cannot be saved", entry.name)))?, true),
        };
        let mut runner = Runner::new(member.system, old.context.clone(), member.settings);
        runner.edits.clone_from(&old.accepted);
        let cadence =
            if system.is_cadence_edited { system.cadence } else { member.cadence.in_place_of(system.cadence) };
        Ok(Spare { index, entry, runner: Some(Box::new(runner)), declared: Box::new(member.declared), cadence, saved })
    }

    /// Trades the spares for the running systems, and works out anew all that follows from declarations.
    fn trade(&mut self, spares: &mut [Spare], types: &Arc<Types>) -> Result<()> {
        for spare in spares {
            let system = &mut self.systems[spare.index];
            swap(&mut system.entry, &mut spare.entry);
            swap(&mut system.runner, &mut spare.runner);
            swap(&mut system.declared, &mut spare.declared);
            swap(&mut system.cadence, &mut spare.cadence);
            system.on_main = system.declared.on_main;
        }
        let mut catalog = Catalog { types: types.clone(), ..(*self.catalog).clone() };
        catalog.prefabs.values_mut().for_each(|prefab| _ = prefab.template.take());
        for (system, listed) in self.systems.iter_mut().zip(&mut catalog.systems) {
            system.declared.grant_everything(types);
            *listed = (system.entry, Arc::new(system.declared.access.clone()));
        }
        Arc::make_mut(&mut self.host.context.access).grant_to_host(types);
        self.catalog = Arc::new(catalog);
        self.host.context.catalog = self.catalog.clone();
        self.state.observers[self.systems.len()].access = self.host.context.access.clone();
        for ((system, observer), (_, access)) in
            self.systems.iter_mut().zip(&mut self.state.observers).zip(&self.catalog.systems)
        {
            (observer.access, observer.stale) = (access.clone(), None);
            if let Some(runner) = &mut system.runner {
                runner.context =
                    Context { access: access.clone(), catalog: self.catalog.clone(), ..runner.context.clone() };
                runner.replica = None;
            }
        }
        self.state.provide_for(types.clone());
        let edges = Self::edges(&self.catalog, self.systems.iter().map(|system| &*system.declared))?;
        self.clock_group = Group::new(Timing::Clock, &self.systems, &edges);
        self.frame_group = Group::new(Timing::BeforeClocks, &self.systems, &edges);
        Ok(())
    }

    /// Has the new systems take in what the old ones held. Of what they post meanwhile, only services
    /// count, and what a frame system shows.
    fn take_over(&mut self, old: &[Spare], frame: &Frame, tasks: &TaskManager) -> Result<()> {
        let mut posted = Vec::new();
        // A snapshot of the old code may not be what the new code takes it for.
        for used in old.iter().flat_map(|old| &old.declared.access.uses).filter(|used| used.writes) {
            self.state.store.services[used.index] = None;
        }
        for &Spare { index, entry, saved: (ref saved, has_state), .. } in old {
            let (progress, in_flight) =
                (self.systems[index].progress, std::mem::replace(self.outboxes[index].get_mut(), Outbox::new(index)));
            let step = if has_state { Step::Restore(saved) } else { Step::Adopt(saved) };
            let restored = self.try_alone(index, step, (entry.timing != Timing::Clock).then_some(frame), tasks);
            let mut outbox = std::mem::replace(self.outboxes[index].get_mut(), in_flight);
            self.systems[index].progress = progress;
            restored?;
            let creates = outbox.orders.commands.iter().any(|command| matches!(command, Command::Create(..)));
            if creates && !has_state {
                let message = format!("system `{}` creates objects in `added`, and would do so again", entry.name);
                return Err(Error::new(message).help("implement `System::save` and `System::restore`"));
            }
            for (service, snapshot) in outbox.orders.services.drain(..) {
                self.state.store.services[service] = Some(snapshot);
            }
            posted.push(outbox);
        }
        for (Spare { index, entry, declared, .. }, outbox) in old.iter().zip(posted) {
            let (observer, is_frame_system) = (&mut self.state.observers[*index], entry.timing != Timing::Clock);
            for (kind, column) in self.state.store.columns.iter() {
                if is_frame_system || declared.access.at(kind).is_none_or(|used| used.hears.is_none()) {
                    observer.hear(kind, column.slots(), None);
                }
            }
            self.outboxes[*index].get_mut().orders.services.clear();
            if self.systems[*index].status == SystemStatus::Failed {
                self.catalog
                    .warnings
                    .warn(format!("system `{}` has failed, and stays off until its scene restarts", entry.name));
            } else if is_frame_system {
                *self.outboxes[*index].get_mut() = outbox;
                self.land_outside(&[*index], tasks)?;
            }
        }
        Ok(())
    }
}
