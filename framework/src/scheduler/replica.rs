//! The private copy of a system whose task runs across a distribution.

use crate::services::ServiceManager;
use crate::state::slots::SlotSet;
use crate::state::{Columns, Directory, Kind, Observer, Outbox, Types};
use crate::system::World;
use crate::tasks::TaskManager;

/// It holds only the types that its system reads.
pub(crate) struct Replica {
    directory: Directory,
    /// The view values too.
    values: Columns,
    previous: Columns,
    smoothed: Columns,
    services: ServiceManager,
    scratch: SlotSet,
}

impl Replica {
    pub(super) fn world(&self) -> World<'_> {
        World {
            view_values: &self.values,
            previous: &self.previous,
            smoothed: &self.smoothed,
            ..World::simulated(&self.directory, &self.values, &self.services)
        }
    }

    /// Brings `replica` up to date, at the cost of what has changed since last time. With none, it makes one.
    pub(super) fn refresh<'a>(
        replica: &'a mut Option<Box<Replica>>,
        observer: &mut Observer,
        source: &World<'_>,
        types: &Types,
        tasks: &TaskManager,
    ) -> &'a mut Replica {
        let stale = observer.stale.get_or_insert_default();
        let this = replica.get_or_insert_with(|| {
            stale.objects.add_all(source.directory.live());
            Box::new(Replica {
                directory: Directory::new(),
                values: Columns::new(),
                previous: Columns::new(),
                smoothed: Columns::new(),
                services: ServiceManager::new(),
                scratch: SlotSet::new(),
            })
        });
        if !stale.objects.is_empty() {
            this.directory.copy_from(source.directory, &stale.objects, &mut this.scratch, tasks);
        }
        for used in observer.access.uses().iter().filter(|used| used.reads) {
            let index = used.index;
            let (Kind::Value(kind), Some(from)) =
                (types[index].kind, source.values.get(index).or(source.view_values.get(index)))
            else {
                this.services.set(index, source.service(index).cloned());
                continue;
            };
            let slots = stale.values.get_mut(index);
            slots.add_all(&stale.objects);
            this.values.get_or(index, kind.new_column).copy_from(from, slots, tasks);
            slots.clear();
            let pairs = [(source.previous, &mut this.previous), (source.smoothed, &mut this.smoothed)];
            for (from, own) in pairs.into_iter().filter(|_| used.blends) {
                own.get_mut(index).into_iter().for_each(|own| own.drop_all(None, tasks));
                if let Some(from) = from.get(index) {
                    own.get_or(index, kind.new_column).copy_from(from, from.slots(), tasks);
                }
            }
        }
        stale.objects.clear();
        this
    }

    /// Writes a predecessor's posts into the copy. They may yet lose, so they are stale at once.
    pub(super) fn lay_over(&mut self, outbox: &Outbox, observer: &mut Observer, tasks: &TaskManager) {
        let stale = observer.stale.get_or_insert_default();
        for (index, posts) in outbox.posts.iter() {
            if let Some(column) = self.values.get_mut(index) {
                posts.lay_over(column, tasks);
                posts.slots().into_iter().for_each(|slots| stale.values.get_mut(index).add_all(slots));
            }
        }
        self.services.commit(outbox);
    }
}
