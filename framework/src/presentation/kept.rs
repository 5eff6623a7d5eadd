//! The presentation's part of a snapshot. Frame systems carry on through a rewind, so there is little of it.

use std::sync::Arc;

use super::Presentation;
use super::origins::Origins;
use crate::error::Result;
use crate::scheduler::KeptFrameSystem;
use crate::simulation::Simulation;
use crate::state::{SystemIndex, UniversalScene};
use crate::system::Frame;
use crate::tally::Tally;
use crate::tasks::TaskManager;

/// The frame systems that [rewind](crate::Setup::rewinds).
pub(crate) type KeptFrameSystems = Vec<(SystemIndex, Arc<KeptFrameSystem>)>;

impl Presentation {
    /// Starts the undo logs of what frame systems see. None of them may be on another thread.
    pub fn start_tracking(&mut self, scene: &UniversalScene) -> Result<()> {
        let origins = self.systems.iter_mut().map(|system| {
            let origins = Origins::of(system, scene);
            origins
                .map_err(|error| error.context(format!("an object of system `{}` cannot be saved", system.entry.name)))
        });
        self.view.origins = origins.collect::<Result<_>>()?;
        self.view.values.set_tracked(true);
        Ok(())
    }

    /// Brings `kept` up to date. Returns whether that has changed it.
    pub fn keep_frame_systems(&mut self, kept: &mut KeptFrameSystems, tally: &Tally) -> Result<bool> {
        let (mut count, mut has_changed) = (0, false);
        for system in self.systems.before.systems.iter_mut().filter(|system| system.declared.rewinds) {
            let last = kept.get(count).filter(|(index, _)| *index == system.index()).map(|(_, last)| last);
            let Some(now) = system.keep_frame_state(last, tally)? else { continue };
            if last.is_none_or(|last| !Arc::ptr_eq(last, &now)) {
                kept.splice(count..kept.len().min(count + 1), [(system.index(), now)]);
                has_changed = true;
            }
            count += 1;
        }
        has_changed |= kept.len() > count;
        kept.truncate(count);
        Ok(has_changed)
    }

    /// What they post for the simulation is added to what is waiting.
    pub fn rewind_frame_systems(
        &mut self,
        kept: &KeptFrameSystems,
        simulation: &Simulation,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        for (index, kept) in kept {
            let system = self.systems.get_mut(*index);
            system.rewind_frame_state(kept, &self.view.surroundings(simulation, frame), tasks);
            if !system.check()? {
                self.view.services.withdraw(*index);
            }
            self.land_alone(*index, simulation, tasks)?;
        }
        Ok(())
    }

    /// For a clock that is skipped. Those that rewind keep theirs, since their state must follow the simulation's.
    pub fn drop_events(&mut self) {
        let lifecycle = self.catalog.types.index_of(std::any::TypeId::of::<crate::Lifecycle>());
        for system in self.systems.iter_mut().filter(|system| !system.declared.rewinds) {
            let events = system.observer.inbox.events.iter_mut();
            events.filter(|(index, _)| Some(*index) != lifecycle).for_each(|(_, events)| events.clear());
        }
    }

    /// Has all frame systems take in the news of their objects.
    pub fn settle_all(&mut self, simulation: &Simulation, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        self.frame_systems().into_iter().try_for_each(|index| self.settle(index, simulation, frame, tasks))
    }
}
