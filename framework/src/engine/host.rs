//! What a host reads and posts between frames.

use super::Engine;
use super::scene::RunningScene;
use crate::ObjectId;
use crate::error::Result;
use crate::state::storage::Column;
use crate::state::{Event, Value};
use crate::system::{Host, System, Task};

impl Engine {
    /// Clocks that the current scene has run.
    pub fn clock(&self) -> u64 {
        self.top().scene.simulation.clock
    }

    /// How many objects the current scene has.
    pub fn object_count(&self) -> usize {
        self.top().scene.simulation.scene.directory.object_count()
    }

    /// The object with this name.
    pub fn find(&self, name: &str) -> Option<ObjectId> {
        self.top().scene.simulation.scene.directory.find(name)
    }

    /// A value of an object, or of [the scene](ObjectId::SCENE), as of the last clock. One of a
    /// scene's own objects can be given by its name.
    pub fn get<T: Value>(&self, object: impl Into<ObjectId>) -> Option<&T> {
        let RunningScene { simulation, presentation, .. } = &self.top().scene;
        let columns = if T::VIEW { &presentation.view.values.columns } else { &simulation.state.columns };
        let index = simulation.catalog.types.checked_index_of::<T>();
        let column: &Column<T> =
            columns.typed(index.inspect_err(|error| self.loader.platform.warn(error.to_string())).ok()??)?;
        column.get(simulation.scene.directory.slot(object.into())?)
    }

    /// A system's own state. `None` if the scene has no such system, its task is in the background,
    /// or it comes from a dynamic library.
    pub fn system<S: System>(&self) -> Option<&S> {
        let system = self
            .top()
            .scene
            .systems()
            .into_iter()
            .find(|system| system.entry.name == S::NAME && !system.entry.is_dynamic)?;
        system.runner.as_ref()?.system.instance.system().downcast_ref()
    }

    /// Takes the events of a type that have been sent since the last call, in order, each with the
    /// object that it was addressed to.
    ///
    /// # Errors
    /// Unless the type was named to [`EngineBuilder::receives`](super::EngineBuilder::receives).
    pub fn take_events<E: Event>(&mut self) -> Result<Vec<(ObjectId, E)>> {
        let mut events = self.top_mut().scene.presentation.systems.host.take_events()?;
        for menu in self.session.iter_mut().flat_map(|session| session.menus()) {
            events.append(&mut menu.presentation.systems.host.take_events()?);
        }
        Ok(events)
    }

    /// Runs `host` as a task that may read and post any type of the scene.
    ///
    /// What it posts, sends, creates and sets goes through the journal, and takes effect at the
    /// start of the next clock. Its [`events`](Task::events) are those that
    /// [`take_events`](Self::take_events) has yet to take.
    ///
    /// # Errors
    /// If it uses a type that the scene does not know, or a faulty definition. Nothing is posted then.
    pub fn host<R>(&mut self, host: impl FnOnce(&mut Task<'_, Host>) -> R) -> Result<R> {
        let top = self.stack.len() - 1;
        let RunningScene { simulation, presentation, .. } = &mut self.stack[top].scene;
        let waited = presentation.waiting.len();
        let result = presentation.run_host(simulation, &self.frame, &self.pools.frame, host);
        if self.journal.is_away() && presentation.waiting.len() > waited {
            self.loader.platform.warn("what the host posts in the past is dropped; request `TakeOver` first");
        }
        result
    }

    /// A hash of the current scene's objects and values. View values are left out.
    pub fn state_hash(&mut self) -> u64 {
        let top = self.stack.len() - 1;
        let simulation = &mut self.stack[top].scene.simulation;
        simulation.state.hash(&simulation.scene.directory, &self.pools.frame)
    }
}
