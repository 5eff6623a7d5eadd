//! Takes snapshots, and puts the stack of scenes back to one.

use std::sync::Arc;

use super::Engine;
use super::scene::RunningScene;
use super::stages::Stage;
use crate::error::{Error, Faults, Result};
use crate::history::{Aside, Home, Keyframe, Remains, Snapshot, Taken};
use crate::loader::{Files, Load};
use crate::presentation::ViewState;
use crate::simulation::Input;
use crate::state::{StateManager, UniversalScene};

/// About what the universal scene takes for each object.
const OBJECT_BYTES: usize = 40;

impl Engine {
    /// Takes a snapshot of the game as it stands, in memory. It costs what has changed since the last one, and the
    /// private state of the systems that have run since. It waits for no task in the background.
    ///
    /// ```
    /// # use purlin::prelude::*;
    /// # let mut engine = Engine::builder(Registry::new()).build()?;
    /// let (snapshot, hash) = (engine.snapshot()?, engine.state_hash());
    /// engine.host(|host| host.create(ObjectDef::named("mistake")))?;
    /// engine.step()?;
    /// engine.restore(&snapshot)?;
    /// assert_eq!((engine.clock(), engine.state_hash(), engine.find("mistake")), (0, hash, None));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// With each clock system that has state and neither [`save`](crate::System::save) nor
    /// [`memento`](crate::System::memento). The game then goes on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.guard(Self::make_whole)?;
        let mut keyframe = self.clockwork().keyframe()?;
        let aside = match self.journal.upcoming().zip(keyframe.scenes.last_mut()) {
            Some(((_, waiting, aside), top)) => {
                top.waiting = waiting.to_vec();
                Aside::clone(aside)
            }
            None => self.clockwork().note_aside().map(|()| self.memory.aside.clone())?,
        };
        let (tally, clock, (transitions, serial)) =
            (self.memory.tally.clone(), self.journal.clocks, self.journal.bearings());
        Ok(Snapshot(Arc::new(Taken { keyframe, tally, clock, serial, transitions, aside })))
    }

    /// Puts the game back, or forward, to one of this engine's snapshots, with what was then waiting for the next clock.
    /// It goes on live from there, and history forgets what came after. No system restarts, unless its scene has
    /// ended since, and no task in the background is awaited. Frame systems hear of the net difference.
    ///
    /// # Errors
    /// If the snapshot is another engine's, the run is a replay or a session, or a scene of it cannot be started again. The game then
    /// goes on as it was. If a system fails to take its state back, the engine stops.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let taken = &*snapshot.0;
        if !taken.tally.is(&self.memory.tally) {
            return Err(Error::new("the snapshot is another engine's").help("use a save"));
        } else if self.session.is_some() {
            return Err(Error::new("a session follows its host's journal, and cannot be restored").help("load a save"));
        } else if self.journal.is_replaying() {
            return Err(Error::new("a replay follows its recording, and cannot be restored").help("seek instead"));
        }
        self.guard(|_| Ok(()))?;
        self.return_to(&taken.keyframe)?;
        self.guard(|engine| {
            let is_earlier = taken.clock < engine.journal.clocks;
            let is_on_the_way = engine.journal.go_on_from(taken) && taken.keyframe.build == engine.memory.build;
            if let Some(history) = &mut engine.memory.history {
                history.forget_from(if is_on_the_way { taken.clock } else { 0 });
                (history.needs_anchor, history.rewinds) = (true, history.rewinds + u64::from(is_earlier));
                if history.oldest().is_none() {
                    engine.journal.keep_past(&engine.memory.tally);
                }
            }
            let Some(top) = taken.keyframe.scenes.last() else { return Ok(()) };
            engine.top_mut().scene.presentation.systems.host.calls = top.host_calls;
            engine.has_jumped = true;
            engine.catch_up()?;
            engine.resume(&top.waiting, &taken.aside, true)
        })?;
        self.note_history();
        Ok(())
    }

    /// Puts the simulations back, and leaves frame systems absent. An error before the first change leaves the engine running.
    pub(super) fn return_to(&mut self, keyframe: &Keyframe) -> Result<()> {
        let _zone = crate::profile::zone("restore");
        keyframe.scenes.iter().try_for_each(|scene| scene.systems.check())?;
        if keyframe.is_void() {
            return Err(Error::new("the scene of the snapshot has ended with a task in flight, whose result is lost"));
        }
        let is_same = |(stage, kept): &(&Stage, &crate::history::KeptScene)| {
            stage.scene.trail.as_ref().is_some_and(|it| it.is_of(&kept.glimpse))
        };
        let shared = self.stack.iter().zip(&keyframe.scenes).take_while(is_same).count();
        if shared < self.stack.len().max(keyframe.scenes.len()) {
            let homes = keyframe.scenes[shared..].iter().map(|scene| &*scene.glimpse.home);
            let started = homes.map(|home| Ok((self.start_again(home)?, home))).collect::<Result<Vec<_>>>()?;
            self.guard(|engine| engine.replace_stages(shared, started))?;
        }
        self.guard(|engine| {
            let (tasks, top) = (&engine.pools.frame, engine.stack.len() - 1);
            for (at, (stage, kept)) in engine.stack.iter_mut().zip(&keyframe.scenes).enumerate() {
                let RunningScene { simulation, presentation, trail: Some(trail) } = &mut stage.scene else { continue };
                trail.restore(&kept.glimpse, false, simulation, presentation, tasks);
                simulation.rewind_systems(&kept.systems, tasks).map_err(|error| error.context("cannot go back"))?;
                if at < top {
                    presentation.waiting.clone_from(&kept.waiting);
                }
            }
            engine.frame.status.previous_scene.clone_from(&keyframe.previous_scene);
            engine.memory.history.iter_mut().for_each(|history| history.is_glimpsing = false);
            Ok(())
        })
    }

    /// Tells frame systems how the game differs from what they last knew.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        (self.frame.is_repeat, self.repeats_next) = (true, true);
        self.stack.iter_mut().try_for_each(|Stage { scene, .. }| {
            scene.presentation.catch_up(&scene.simulation, false, &self.frame, &self.pools.frame)
        })
    }

    /// Gives frame systems what they had, and the next clock what was waiting for it. Unless the game `is_live` from
    /// here, that is only for show.
    pub(super) fn resume(&mut self, waiting: &[Input], aside: &Aside, is_live: bool) -> Result<()> {
        self.note_history();
        waiting.clone_into(&mut self.top_mut().scene.presentation.waiting);
        for (Stage { scene, .. }, kept) in self.stack.iter_mut().zip(&aside.frame_systems) {
            let waited = scene.presentation.waiting.len();
            scene.presentation.rewind_frame_systems(kept, &scene.simulation, &self.frame, &self.pools.frame)?;
            scene.presentation.waiting.truncate(if is_live { usize::MAX } else { waited });
        }
        let wanted = aside.preload.clone().filter(|_| is_live);
        if self.preload.as_ref().map(|preload| preload.request()) != wanted {
            (self.preload, self.frame.status.next_scene) = (None, None);
            wanted.map_or(Ok(()), |request| self.carry_out(request))?;
        }
        if is_live {
            self.failure = None;
            self.record_jump();
        }
        Ok(())
    }

    /// Starts the systems of a scene that has ended, and checks that its shared state still fits them.
    fn start_again(&mut self, home: &Home) -> Result<Stage> {
        let guard = home.0.lock();
        let remains = guard.as_ref().ok_or_else(|| Error::new("a scene of the snapshot is gone"))?;
        let mut start = || {
            remains.frame_systems.as_ref().map_err(Error::clone)?;
            let (stage, _) =
                self.start_stage(&remains.name, Load::again(remains.document.clone(), Files::default()))?;
            let (catalog, types) = (&stage.scene.simulation.catalog, &remains.state.types);
            let has_types =
                types.len() <= catalog.types.len() && types.iter().all(|(at, it)| catalog.types[at].id == it.id);
            if has_types && catalog.names == remains.systems {
                Ok(Stage { shows_below: remains.shows_below, ..stage })
            } else {
                Err(Error::new("its systems or their types have changed since"))
            }
        };
        start().map_err(|error| error.context(format!("cannot go back into the scene `{}`", remains.name)))
    }

    /// Ends all scenes but the lowest `shared`, and puts others there as they were when they ended.
    fn replace_stages(&mut self, shared: usize, started: Vec<(Stage, &Home)>) -> Result<()> {
        let (ended, mut faults) = (self.stack.split_off(shared), Faults::default());
        let is_resumed = started.is_empty();
        for (mut stage, home) in started {
            let remains = home.0.lock().take();
            faults.check(remains.map_or(Ok(()), |remains| self.move_in(&mut stage.scene, remains)));
            self.stack.push(stage);
        }
        ended.into_iter().rev().for_each(|stage| _ = faults.check(self.free(stage)));
        self.top_mut().was_suspended = is_resumed;
        self.settle_in();
        faults.finish()
    }

    /// Frame systems get their objects as they do after a load. Clock systems are left as they have started.
    fn move_in(&mut self, scene: &mut RunningScene, remains: Remains) -> Result<()> {
        let RunningScene { simulation, presentation, trail } = scene;
        let catalog = simulation.catalog.clone();
        let accesses = catalog.accesses(&presentation.systems.host.context.access);
        (simulation.scene, simulation.state, presentation.view) = (remains.scene, remains.state, remains.view);
        *trail = Some(remains.trail);
        simulation.set_dials(&remains.dials);
        simulation.scene.provide_for(&catalog.types);
        simulation.state.provide_for(catalog.types.clone(), accesses.clone());
        presentation.view.provide_for(&catalog, accesses);
        for (system, notices) in remains.notices {
            let inbox = &mut presentation.systems.get_mut(system).observer.inbox;
            notices.into_iter().for_each(|notice| inbox.notify(notice));
        }
        for observer in presentation.systems.observers() {
            for (index, column) in simulation.state.columns.iter().chain(presentation.view.values.columns.iter()) {
                observer.hear(index, column.slots(), None, &simulation.scene);
            }
        }
        let frame = crate::Frame { events: Vec::new(), number_in_scene: 0, is_repeat: true, ..self.frame.clone() };
        presentation.restore_systems(&remains.frame_systems?, simulation, &frame, &self.pools.frame)?;
        presentation.requests.clear();
        Ok(())
    }

    /// Called before a scene's systems stop. If a snapshot of it is held, its shared state is taken out of it.
    pub(super) fn keep_remains(&mut self, stage: &mut Stage) {
        let (RunningScene { simulation, presentation, trail }, tasks) = (&mut stage.scene, &self.pools.frame);
        let Some((home, trail)) = trail.take().and_then(|trail| Some((trail.home()?, trail))) else { return };
        simulation.scheduler.systems.iter_mut().for_each(|system| system.take_back_if_done(tasks));
        let _ = presentation.catch_up(simulation, false, &self.frame, tasks);
        let (catalog, directory) = (simulation.catalog.clone(), &simulation.scene.directory);
        let frame_systems: Result<Vec<_>> = (presentation.systems.iter_mut())
            .map(|it| {
                it.save(&catalog, directory, tasks)
                    .map_err(|error| error.context(format!("system `{}` cannot be saved", it.entry.name)))
            })
            .collect();
        let saved = frame_systems.iter().flatten().filter_map(|saved| saved.system.as_ref());
        let saved: usize = saved.map(|it| it.state.bytes().len() + it.objects.bytes().len()).sum();
        let values = simulation.state.bytes() + presentation.view.values.bytes();
        let _charge = self.memory.tally.charge(saved + values + directory.object_count() * OBJECT_BYTES);
        let notices =
            presentation.systems.iter_mut().map(|it| (it.index(), it.observer.inbox.notices.clone())).collect();
        let empty = StateManager::new(false, catalog.types.clone(), Vec::new(), catalog.warnings.clone());
        let mut view = std::mem::replace(&mut presentation.view, ViewState::new(&catalog, Vec::new()));
        view.services = crate::services::ServiceManager::new();
        *home.0.lock() = Some(Remains {
            name: stage.name.clone(),
            document: stage.document.clone(),
            shows_below: stage.shows_below,
            systems: catalog.names.clone(),
            dials: simulation.dials(),
            scene: std::mem::replace(&mut simulation.scene, UniversalScene::new(catalog.names.len(), &catalog.types)),
            state: std::mem::replace(&mut simulation.state, empty),
            view,
            trail,
            frame_systems,
            notices,
            _charge,
        });
        if let Some((history, past)) = self.memory.history.as_mut().zip(self.journal.past.as_mut()) {
            history.forget_void();
            past.forget_before(history.oldest().unwrap_or(self.journal.clocks).min(self.journal.clocks));
        }
    }
}
