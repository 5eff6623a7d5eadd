//! The host, which counts as one more frame system, after all the others.

use crate::error::{Error, ErrorKind, Result};
use crate::scheduler::Surroundings;
use crate::state::events::Sent;
use crate::state::{Directory, Event, Observer, Outbox};
use crate::system::{Context, Host, Issue, Scratch, Task, View};
use crate::tasks::TaskManager;
use crate::time::Time;
use crate::{ObjectId, random};

pub(crate) struct HostSeat {
    pub context: Context,
    /// Its inbox holds the events that the host has yet to take.
    pub observer: Observer,
    /// How many tasks it has run. Its ids and random numbers follow from this.
    pub calls: u64,
    pub(super) outbox: Outbox,
    scratch: Scratch,
}

impl HostSeat {
    pub(super) fn new(context: Context) -> Self {
        let index = context.catalog.host();
        let observer = Observer::new(index, context.access.clone());
        Self { context, observer, calls: 0, outbox: Outbox::new(index), scratch: Scratch::default() }
    }

    pub(super) fn run<R>(
        &mut self,
        around: &Surroundings<'_>,
        tasks: &TaskManager,
        host: impl FnOnce(&mut Task<'_, Host>) -> R,
    ) -> Result<R> {
        self.calls += 1;
        let issue = Issue {
            clock: around.moment.clock,
            time: around.moment.time,
            delta: around.frame.map_or(Time::ZERO, |frame| frame.delta),
            number: self.calls,
            key: random::derive(random::key_of("host"), self.calls),
            variables: around.moment.variables.clone(),
        };
        let mut room = None;
        let mut view =
            View::new((&around.world, &[]), &self.observer.inbox, &self.context, &issue, around.frame, tasks);
        view.index_columns(&mut room);
        // The last call may have failed or panicked half way.
        self.outbox.clear();
        let result = host(&mut Task::primary(&view, &mut self.outbox, &mut self.scratch));
        if let Some(error) = view.fault.into_inner() {
            return Err(error.context("the host"));
        }
        self.outbox.seal(around.world.directory, tasks);
        Ok(result)
    }

    /// Fills its outbox with events. It counts as no call, so the host's ids stay as they would be. Returns
    /// whether there are any that the scene knows.
    pub(super) fn send_to_scene<E: Event>(
        &mut self,
        events: Vec<E>,
        directory: &Directory,
        tasks: &TaskManager,
    ) -> bool {
        let Some(used) = self.context.access.of::<E>().filter(|_| !events.is_empty()) else { return false };
        self.outbox.clear();
        self.outbox.touched = true;
        let sent = self.outbox.events.typed_or::<Sent<E>>(used.index, Sent::<E>::boxed);
        sent.0.open.items.extend(events.into_iter().map(|event| (ObjectId::SCENE, event)));
        self.outbox.seal(directory, tasks);
        true
    }

    pub fn take_events<E: Event>(&mut self) -> Result<Vec<(ObjectId, E)>> {
        let Some(index) = self.observer.access.of::<E>().filter(|used| used.hears.is_some()).map(|used| used.index)
        else {
            let error = Error::new(format!("the host does not receive `{}`", E::NAME)).of_kind(ErrorKind::Undeclared);
            return Err(error.help("name the type to `EngineBuilder::receives`"));
        };
        Ok(self.observer.inbox.take_events(index))
    }
}
