//! What a host reads and posts between frames.

use std::any::TypeId;

use super::Engine;
use crate::ObjectId;
use crate::error::{Error, Result};
use crate::state::events::Events;
use crate::state::{Event, Value, cast_mut};
use crate::system::{Host, System, Task};

impl Engine {
    /// Clocks that the current scene has run.
    pub fn clock(&self) -> u64 {
        self.top().scheduler.clock
    }

    /// How many objects the current scene has.
    pub fn object_count(&self) -> usize {
        self.top().scheduler.state.store.directory.object_count()
    }

    /// The object with this name.
    pub fn find(&self, name: &str) -> Option<ObjectId> {
        self.top().scheduler.state.store.directory.find(name)
    }

    /// A value of an object, or of [the scene](ObjectId::SCENE), as of the last clock. One of a
    /// scene's own objects can be given by its name.
    pub fn get<T: Value>(&self, object: impl Into<ObjectId>) -> Option<&T> {
        let (state, id) = (&self.top().scheduler.state, object.into());
        state.store.column(state.types.index_of(TypeId::of::<T>())?)?.get(state.store.directory.slot(id)?)
    }

    /// A system's own state. `None` if the scene has no such system, its task is in the background,
    /// or it comes from a dynamic library.
    pub fn system<S: System>(&self) -> Option<&S> {
        let scheduler = &self.top().scheduler;
        let system =
            Some(&scheduler.systems[scheduler.catalog.system(S::NAME)?]).filter(|system| !system.entry.is_dynamic)?;
        system.runner.as_ref()?.system.instance.system().downcast_ref()
    }

    /// Takes the events of a type that have been sent since the last call, in order, each with the
    /// object that it was addressed to.
    ///
    /// # Errors
    /// Unless the type was named to [`EngineBuilder::receives`](super::EngineBuilder::receives).
    pub fn take_events<E: Event>(&mut self) -> Result<Vec<(ObjectId, E)>> {
        let host = self.top_mut().scheduler.state.observers.last_mut().expect("the host is the last observer");
        let Some(index) = host.access.of::<E>().filter(|used| used.hears.is_some()).map(|used| used.index) else {
            return Err(Error::new(format!("the host does not receive `{}`", E::NAME))
                .help("name the type to `EngineBuilder::receives`"));
        };
        Ok(host
            .mail
            .events
            .get_mut(index)
            .map(|events| std::mem::take(&mut cast_mut::<Events<E>>(events).0))
            .unwrap_or_default())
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
        self.stack[top].scheduler.run_host(&self.frame, &self.pools.frame, host)
    }

    /// A hash of the current scene's objects and values. View values are left out.
    pub fn state_hash(&mut self) -> u64 {
        let top = self.stack.len() - 1;
        self.stack[top].scheduler.state.hash(&self.pools.frame)
    }
}
