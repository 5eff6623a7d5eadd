//! Puts a reloaded library's systems in the place of running ones, between clocks.
//!
//! A trade is its own inverse, so if anything fails, trading again leaves the old systems as they were.

use std::mem::swap;
use std::sync::Arc;

use super::scene::RunningScene;
use crate::error::{Error, ErrorKind, Result};
use crate::presentation::Again;
use crate::scheduler::{Cadence, NewSystem, Progress, Runner, RunningSystem, resolve_edges};
use crate::simulation::Simulation;
use crate::state::{Command, Outbox, SystemIndex, Types};
use crate::system::{Catalog, Context, Declared, Frame, SavedSystem, Step, SystemEntry, Timing};
use crate::tasks::TaskManager;

/// The system that is not running: first the new one, and after the trade the old.
struct Spare {
    index: SystemIndex,
    entry: SystemEntry,
    runner: Option<Box<Runner>>,
    declared: Box<Declared>,
    cadence: Cadence,
    /// The old one's objects, and whether its own state is with them.
    saved: SavedSystem,
    has_state: bool,
}

impl RunningScene {
    /// `types` starts with the scene's types. Tasks in flight are awaited, and land when they would have.
    pub fn swap(&mut self, new: Vec<NewSystem>, types: Types, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        let Simulation { scheduler, scene, .. } = &mut self.simulation;
        scheduler.systems.iter_mut().for_each(|system| system.await_task(&scene.directory, tasks));
        let mut spares = new.into_iter().map(|new| self.spare(new)).collect::<Result<Vec<_>>>()?;
        let (types, services) =
            (Arc::new(types), (self.simulation.services.clone(), self.presentation.view.services.clone()));
        let swapped = self.trade(&mut spares, &types).and_then(|()| self.take_over(&spares, frame, tasks));
        if swapped.is_err() {
            (self.simulation.services, self.presentation.view.services) = services;
            self.trade(&mut spares, &types)?;
        }
        let catalog = self.simulation.catalog.clone();
        for system in self.systems_mut() {
            system.note_reload(&catalog, swapped.is_ok() && spares.iter().any(|spare| spare.index == system.index()));
        }
        swapped
    }

    fn system_mut(&mut self, index: SystemIndex) -> &mut RunningSystem {
        self.systems_mut().find(|system| system.index() == index).expect("each system is in one scheduler")
    }

    fn spare(&mut self, new: NewSystem) -> Result<Spare> {
        let entry = new.entry;
        let refuse = |why: &str| Error::new(format!("system `{}` {why}", entry.name));
        let index = self.simulation.catalog.system(entry.name).ok_or_else(|| refuse("is not in the scene"))?;
        let system = self.system_mut(index);
        let old = system.runner.as_ref().ok_or_else(|| refuse("has stopped"))?;
        if entry.timing != system.entry.timing {
            return Err(refuse("has another `TIMING`").help("start the program again"));
        }
        let instance = &old.system.instance;
        let (saved, has_state) = match instance.save() {
            Err(error) if error.kind() == ErrorKind::NoSave => (instance.save_objects()?, false),
            saved => (saved.map_err(|error| error.context(format!("system `{}` cannot be saved", entry.name)))?, true),
        };
        let runner = Some(Box::new(old.successor(new.system, new.settings)));
        let cadence = if system.is_cadence_edited { system.cadence } else { new.cadence.in_place_of(system.cadence) };
        Ok(Spare { index, entry, runner, declared: Box::new(new.declared), cadence, saved, has_state })
    }

    /// Trades the spares for the running systems, and works out anew all that follows from declarations.
    fn trade(&mut self, spares: &mut [Spare], types: &Arc<Types>) -> Result<()> {
        for spare in spares {
            let system = self.system_mut(spare.index);
            swap(&mut system.entry, &mut spare.entry);
            swap(&mut system.runner, &mut spare.runner);
            swap(&mut system.declared, &mut spare.declared);
            swap(&mut system.cadence, &mut spare.cadence);
            system.on_main = system.declared.on_main;
        }
        let mut catalog = Catalog { types: types.clone(), ..(*self.simulation.catalog).clone() };
        catalog.prefabs.values_mut().for_each(|prefab| _ = prefab.template.take());
        for system in self.systems_mut() {
            system.declared.grant_everything(types);
            catalog.systems[system.index()] = (system.entry, Arc::new(system.declared.access.clone()));
        }
        let (catalog, host) = (Arc::new(catalog), &mut self.presentation.systems.host);
        Arc::make_mut(&mut host.context.access).grant_to_host(types);
        (host.context.catalog, host.observer.access) = (catalog.clone(), host.context.access.clone());
        let shared = host.context.clone();
        for system in self.systems_mut() {
            let access = catalog.systems[system.index()].1.clone();
            (system.observer.access, system.observer.stale) = (access.clone(), None);
            if let Some(runner) = &mut system.runner {
                (runner.context, runner.replica) = (Context { access, ..shared.clone() }, None);
            }
        }
        self.simulation.scene.provide_for(types);
        self.simulation.state.provide_for(types.clone(), catalog.accesses(&shared.access));
        self.presentation.view.provide_for(&catalog, catalog.accesses(&shared.access));
        (self.simulation.catalog, self.presentation.catalog) = (catalog.clone(), catalog.clone());
        let edges = resolve_edges(&catalog, self.systems().into_iter().map(|system| &*system.declared))?;
        self.simulation.scheduler.set_edges(&edges);
        self.presentation.systems.before.set_edges(&edges);
        Ok(())
    }

    /// Has the new systems take in what the old ones held. Of what they post meanwhile, only services
    /// count, and what a frame system shows.
    fn take_over(&mut self, old: &[Spare], frame: &Frame, tasks: &TaskManager) -> Result<()> {
        // A snapshot of the old code may not be what the new code takes it for.
        for old in old {
            self.simulation.services.withdraw(old.index);
            self.presentation.view.services.withdraw(old.index);
        }
        let posted = old.iter().map(|old| self.hand_over(old, frame, tasks)).collect::<Result<Vec<_>>>()?;
        let Self { simulation, presentation, .. } = self;
        for (Spare { index, entry, declared, saved, .. }, outbox) in old.iter().zip(posted) {
            let place = simulation.scheduler.place_of(*index);
            let system = match place {
                Some(place) => &mut simulation.scheduler.systems[place],
                None => presentation.systems.get_mut(*index),
            };
            for (kind, column) in simulation.state.columns.iter().chain(presentation.view.values.columns.iter()) {
                if place.is_none() || declared.access.at(kind).is_none_or(|used| used.hears.is_none()) {
                    system.observer.hear(kind, column.slots(), None, &simulation.scene);
                }
            }
            if let Some(orders) = &mut system.outbox.orders {
                orders.services.clear();
            }
            if !system.is_running() {
                simulation
                    .catalog
                    .warnings
                    .warn(format!("system `{}` has failed, and stays off until its scene restarts", entry.name));
            } else if place.is_none() {
                system.outbox = outbox;
                let again = Again { created: &saved.init.created, is_repeating: false };
                presentation.land_again(*index, again, simulation, tasks)?;
            }
        }
        Ok(())
    }

    /// Returns what the new system has posted as it took over.
    fn hand_over(&mut self, old: &Spare, frame: &Frame, tasks: &TaskManager) -> Result<Outbox> {
        let Self { simulation, presentation, .. } = self;
        let (system, around) = match simulation.scheduler.place_of(old.index) {
            Some(place) => {
                let (scheduler, around) = simulation.split();
                (&mut scheduler.systems[place], around)
            }
            None => (presentation.systems.get_mut(old.index), presentation.view.surroundings(simulation, frame)),
        };
        let (progress, in_flight) = (system.progress, system.take_outbox());
        if old.entry.timing != Timing::Clock && !system.declared.keeps_state {
            // So that it draws the ids of its first start.
            system.progress = Progress::default();
        }
        system.run_alone(
            if old.has_state { Step::Restore(&old.saved) } else { Step::Adopt(&old.saved) },
            &around,
            tasks,
        );
        let outbox = std::mem::replace(&mut system.outbox, in_flight);
        system.progress = progress;
        if let Some(error) = system.take_error() {
            return Err(error);
        }
        if !old.has_state && outbox.commands().iter().any(|command| matches!(command, Command::Create(..))) {
            let message = format!("system `{}` creates objects in `added`, and would do so again", old.entry.name);
            return Err(Error::new(message).help("implement `System::save` and `System::restore`"));
        }
        if old.entry.timing == Timing::Clock {
            simulation.services.commit(&outbox)
        } else {
            presentation.view.services.commit(&outbox)
        }
        Ok(outbox)
    }
}
