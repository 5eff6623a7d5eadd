//! The marks in one scene's undo logs. A mark stands for the shared state at one moment, and costs what has changed
//! since the one before.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::{Glimpse, Home};
use crate::error::Result;
use crate::presentation::{Presentation, ViewState};
use crate::simulation::Simulation;
use crate::state::track::{Route, Serial, Track};
use crate::state::{Stale, StateManager, Tenants, UniversalScene};
use crate::sync::Mutex;
use crate::tally::{Charge, Tally};
use crate::tasks::TaskManager;

/// A scene whose marks nobody has held for this many frames stops keeping logs.
const PATIENCE: u32 = 120;

/// The logs keep what it takes to go back to it, until it is dropped.
pub(crate) struct Mark {
    pub serial: Serial,
    dropped: Arc<Mutex<Vec<Serial>>>,
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.dropped.lock().push(self.serial);
    }
}

/// All that has an undo log.
pub(crate) struct Logs<'a> {
    pub scene: &'a mut UniversalScene,
    pub state: &'a mut StateManager,
    pub view: &'a mut ViewState,
}

impl<'a> Logs<'a> {
    pub fn of(simulation: &'a mut Simulation, presentation: &'a mut Presentation) -> Self {
        Self { scene: &mut simulation.scene, state: &mut simulation.state, view: &mut presentation.view }
    }

    fn each(&mut self, mut visit: impl FnMut(&mut Track)) {
        self.scene.tenants.iter_mut().for_each(|tenants| visit(&mut tenants.track));
        self.state.tracks().for_each(&mut visit);
        self.view.values.tracks().for_each(&mut visit);
        self.view.origins.iter_mut().for_each(|origins| visit(&mut origins.track));
    }
}

pub(crate) struct Trail {
    /// Tells the scene from all others of its engine.
    pub key: u64,
    home: Weak<Home>,
    /// Those that are held, rising.
    marks: VecDeque<Serial>,
    newest: Arc<Mark>,
    /// The one that was last made or returned to.
    at: Arc<Mark>,
    dropped: Arc<Mutex<Vec<Serial>>>,
    /// What was logged between the last two marks.
    pub last_bytes: usize,
    charge: Charge,
    idle_frames: u32,
    /// Empty between calls.
    differing: Stale,
}

impl Trail {
    pub fn start(
        key: u64,
        simulation: &mut Simulation,
        presentation: &mut Presentation,
        tally: &Tally,
    ) -> Result<Self> {
        presentation.start_tracking(&simulation.scene)?;
        simulation.scene.tenants = Some(Box::new(Tenants::new()));
        simulation.state.set_tracked(true);
        let dropped = Arc::default();
        let first = Arc::new(Mark { serial: 0, dropped: Arc::clone(&dropped) });
        Ok(Self {
            key,
            home: Weak::new(),
            marks: [0].into(),
            newest: first.clone(),
            at: first,
            dropped,
            last_bytes: 0,
            charge: tally.charge(0),
            idle_frames: 0,
            differing: Stale::default(),
        })
    }

    pub fn stop(self, Logs { scene, state, view }: Logs<'_>) {
        scene.tenants = None;
        state.set_tracked(false);
        view.values.set_tracked(false);
        view.origins.clear();
    }

    /// `None` if nobody could come back to the scene.
    pub fn home(&self) -> Option<Arc<Home>> {
        self.home.upgrade()
    }

    pub fn is_of(&self, glimpse: &Glimpse) -> bool {
        self.home.as_ptr() == Arc::as_ptr(&glimpse.home)
    }

    /// Called once a frame. Returns whether the logs are of no more use.
    pub fn is_abandoned(&mut self) -> bool {
        self.idle_frames = if self.home.strong_count() == 0 { self.idle_frames + 1 } else { 0 };
        self.idle_frames > PATIENCE
    }

    pub fn bytes(&self) -> usize {
        self.charge.bytes()
    }

    /// Marks the shared state as it is.
    pub fn glimpse(&mut self, simulation: &mut Simulation, presentation: &mut Presentation) -> Glimpse {
        let (mut logs, mut has_changed) = (Logs::of(simulation, presentation), false);
        logs.each(|track| has_changed |= track.has_changed());
        self.last_bytes = 0;
        if has_changed {
            logs.each(|track| self.last_bytes += track.seal(self.newest.serial));
            self.newest = Arc::new(Mark { serial: self.newest.serial + 1, dropped: self.dropped.clone() });
            self.at = self.newest.clone();
            self.marks.push_back(self.newest.serial);
            self.tidy(logs);
        }
        let home = self.home.upgrade().unwrap_or_else(|| {
            let home = Arc::default();
            self.home = Arc::downgrade(&home);
            home
        });
        self.idle_frames = 0;
        Glimpse { home, mark: self.at.clone(), dials: simulation.dials() }
    }

    /// Lets go of what only the marks that have been dropped needed, and counts the rest.
    pub fn tidy(&mut self, mut logs: Logs<'_>) {
        let mut dropped = self.dropped.lock();
        // Oldest first, so that nothing is merged into a mark that goes too.
        dropped.sort_unstable();
        for mark in dropped.drain(..) {
            let Ok(place) = self.marks.binary_search(&mark) else { continue };
            self.marks.remove(place);
            let heir = place.checked_sub(1).map(|before| self.marks[before]);
            logs.each(|track| track.forget(mark, heir));
        }
        let mut bytes = self.marks.len() * (size_of::<Mark>() + 2 * size_of::<Glimpse>());
        logs.each(|track| bytes += track.bytes());
        self.charge.set(bytes);
    }

    /// Puts the shared state back, and leaves frame systems absent. If it `blends`, they will draw it as the step of a clock.
    pub fn restore(
        &mut self,
        glimpse: &Glimpse,
        blends: bool,
        simulation: &mut Simulation,
        presentation: &mut Presentation,
        tasks: &TaskManager,
    ) {
        let route = Route { from: self.at.serial, to: glimpse.mark.serial, newest: self.newest.serial };
        let differing = &mut self.differing;
        simulation.scene.tenants.iter().for_each(|tenants| tenants.track.add_differing(route, &mut differing.objects));
        presentation.view.origins.iter().for_each(|origins| origins.track.add_differing(route, &mut differing.objects));
        let is_watched = presentation.is_watching();
        if is_watched || simulation.state.has_hashes() || simulation.scheduler.observers().any(|it| it.stale.is_some())
        {
            simulation.state.add_differing(route, differing);
            presentation.view.values.add_differing(route, differing);
        }
        presentation.view.end_blending(tasks);
        if blends {
            presentation.view.blend_from(simulation, differing, tasks);
        }
        if is_watched {
            presentation.before_restore(differing, simulation, tasks);
        }
        simulation.scene.restore(route, &differing.objects, tasks);
        simulation.state.restore(route, differing);
        presentation.view.values.restore(route, differing);
        presentation.view.origins.iter_mut().for_each(|origins| origins.restore(route));
        simulation.scheduler.observers().filter_map(|it| it.stale.as_mut()).for_each(|stale| stale.add_all(differing));
        simulation.set_dials(&glimpse.dials);
        differing.clear();
        self.at = glimpse.mark.clone();
    }
}
