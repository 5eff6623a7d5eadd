//! Lets the frame systems that take stock look into all the others.

use std::cell::{OnceCell, RefCell};

use super::Presentation;
use crate::codec::Bytes;
use crate::error::Result;
use crate::scheduler::RunningSystem;
use crate::simulation::{Input, Simulation};
use crate::state::slots::Slot;
use crate::state::{Returning, SystemIndex, TypeIndex, UniversalScene};
use crate::sync::Stopwatch;
use crate::system::{Catalog, Frame, Holders, Step, Stock, Timing};
use crate::tasks::TaskManager;
use crate::{IdMap, ObjectId};

struct Others<'a> {
    systems: RefCell<Vec<&'a mut RunningSystem>>,
    scene: &'a UniversalScene,
    catalog: &'a Catalog,
    waiting: &'a [Input],
    tasks: &'a TaskManager,
    /// The objects that a post, an event or a notice is on its way to.
    addressed: OnceCell<IdMap<()>>,
}

impl Others<'_> {
    fn find_addressed(&self) -> IdMap<()> {
        let mut addressed = IdMap::default();
        let mut note = |id| _ = addressed.insert(id, ());
        self.waiting.iter().for_each(|input| input.changes.each_addressee(self.catalog, &mut note));
        // What frame systems have yet to read depends on the frame rate, and must not decide anything.
        for system in self.systems.borrow().iter().filter(|system| system.entry.timing == Timing::Clock) {
            system.observer.inbox.each_addressee(&mut note);
        }
        addressed
    }

    fn is_at_work_on(&self, system: &RunningSystem, slot: Slot) -> bool {
        system.has_task_in_flight() && self.scene.extended_by(system.index()).contains(slot)
    }
}

impl Holders for Others<'_> {
    fn is_settled(&self, id: ObjectId, slot: Option<Slot>) -> bool {
        !self.addressed.get_or_init(|| self.find_addressed()).contains_key(&id)
            && slot.is_none_or(|slot| !self.systems.borrow().iter().any(|system| self.is_at_work_on(system, slot)))
    }

    fn has_failed(&self, system: SystemIndex) -> bool {
        self.systems.borrow().iter().any(|known| known.index() == system && !known.is_running())
    }

    fn stow(&self, system: SystemIndex, id: ObjectId, slot: Slot) -> Result<Option<Returning>> {
        let mut systems = self.systems.borrow_mut();
        let system = systems.iter_mut().find(|known| known.index() == system);
        system.map_or(Ok(None), |system| system.stow(id, slot, &self.scene.directory, self.tasks))
    }

    fn posted(&self, index: TypeIndex, slot: Slot) -> Option<Option<Result<Bytes>>> {
        let systems = self.systems.borrow();
        let at_work = systems.iter().filter(|system| self.is_at_work_on(system, slot));
        let mut posts = at_work.filter_map(|system| system.outbox.posts.get(index));
        let posts = posts.find(|posts| posts.slots().iter().any(|slots| slots.contains(slot)))?;
        Some(posts.column().encode(slot))
    }
}

impl Presentation {
    /// Runs [`System::take_stock`](crate::System::take_stock). Unless it `is_final`, a clock must follow
    /// before anything else runs, so that nobody posts to an object between its being stowed and its removal.
    #[inline]
    pub fn take_stock(
        &mut self,
        simulation: &mut Simulation,
        frame: &Frame,
        tasks: &TaskManager,
        is_final: bool,
    ) -> Result<()> {
        for place in 0..self.systems.before.systems.len() {
            let system = &self.systems.before.systems[place];
            if system.declared.takes_stock && system.is_running() {
                self.take_stock_for(system.index(), simulation, frame, tasks, is_final)?;
            }
        }
        Ok(())
    }

    fn take_stock_for(
        &mut self,
        taker: SystemIndex,
        simulation: &mut Simulation,
        frame: &Frame,
        tasks: &TaskManager,
        is_final: bool,
    ) -> Result<()> {
        // They are set aside, since the taker reads the rest of the simulation meanwhile.
        let mut clock_systems = std::mem::take(&mut simulation.scheduler.systems);
        let (mut own, others): (Vec<_>, _) =
            clock_systems.iter_mut().chain(self.systems.iter_mut()).partition(|system| system.index() == taker);
        let (scene, catalog, waiting) = (&simulation.scene, &*self.catalog, &self.waiting);
        let holders =
            Others { systems: RefCell::new(others), scene, catalog, waiting, tasks, addressed: OnceCell::new() };
        let stock = Stock { holders: &holders, scene, children: simulation.state.children(), is_final };
        let mut watch = Stopwatch::start();
        own[0].run_alone(Step::TakeStock(stock), &self.view.surroundings(simulation, frame), tasks);
        own[0].measures.owed += watch.lap();
        let outcome = own[0].check();
        drop(holders);
        simulation.scheduler.systems = clock_systems;
        if !outcome? {
            self.view.services.withdraw(taker);
        }
        let waited = self.waiting.len();
        self.land_alone(taker, simulation, tasks)?;
        // What it brings is there first, for the posts that are waiting. It makes nothing that those make.
        if let Some(mut input) = self.waiting.split_off(waited).pop() {
            let made: IdMap<()> = self.waiting.iter().flat_map(|it| it.changes.created()).map(|id| (id, ())).collect();
            input.changes.retain_creations(|id| !made.contains_key(&id));
            self.waiting.insert(0, input);
        }
        Ok(())
    }
}
