//! The universal scene: which objects exist, and which systems extend and link to them.
//!
//! In a distribution creations come first and removals last. So a change may be addressed to an object
//! that is made or unmade in the same clock, a removal always wins, and no slot is reused meanwhile.

use std::any::TypeId;

use super::batch::NO_SLOT;
use super::events::{AnySent, Sent};
use super::extensions::Extensions;
use super::links::Part;
use super::slots::SlotSet;
use super::tenants::Tenants;
use super::{Directory, Lifecycle, MAX_OBJECTS, Notice, Outbox, SCENE_SLOT, SystemIndex, TypeIndex, Types, spread};
use crate::ObjectId;
use crate::error::{Error, Result};
use crate::tasks::TaskManager;

/// What the distribution under way does to the set of objects.
#[derive(Default)]
pub struct ObjectChanges {
    /// Whether any outbox has orders about objects. If not, all the rest is empty.
    pub any: bool,
    pub created: SlotSet,
    pub removed: SlotSet,
    /// Objects that have lost their names to new ones.
    pub renamed: SlotSet,
}

/// The [`Lifecycle`] events of the distribution under way.
pub struct LifecycleEvents {
    pub index: TypeIndex,
    pub created: Sent<Lifecycle>,
    pub removed: Sent<Lifecycle>,
}

pub struct UniversalScene {
    pub directory: Directory,
    /// By system.
    pub(super) extensions: Vec<Extensions>,
    pub(super) changes: ObjectChanges,
    /// `None` unless somebody has declared the type.
    pub(super) lifecycle: Option<LifecycleEvents>,
    /// Its undo log, while there is a mark to go back to.
    pub tenants: Option<Box<Tenants>>,
    scratch: SlotSet,
}

impl UniversalScene {
    /// `systems` counts the host too.
    pub fn new(systems: usize, types: &Types) -> Self {
        let mut scene = Self {
            directory: Directory::new(),
            extensions: (0..systems).map(|system| Extensions::new(system, true)).collect(),
            changes: ObjectChanges::default(),
            lifecycle: None,
            tenants: None,
            scratch: SlotSet::new(),
        };
        scene.provide_for(types);
        scene
    }

    pub fn provide_for(&mut self, types: &Types) {
        let sent = || Sent(Default::default());
        self.lifecycle = types.index_of(TypeId::of::<Lifecycle>()).map(|index| LifecycleEvents {
            index,
            created: sent(),
            removed: sent(),
        });
    }

    /// The objects that a system extends.
    pub fn extended_by(&self, system: SystemIndex) -> &SlotSet {
        &self.extensions[system].slots
    }

    /// The subjects of one system's links from an object.
    pub fn links_from(&self, system: SystemIndex, owner: ObjectId) -> impl Iterator<Item = (ObjectId, Part)> {
        self.extensions[system].links.from(owner)
    }

    /// The owner and the subject of each of one system's links.
    pub fn links_of(&self, system: SystemIndex) -> impl Iterator<Item = (ObjectId, ObjectId)> {
        self.extensions[system].links.iter().map(|(owner, subject, _)| (owner, subject))
    }

    /// The other end of each link from or to an object, in any system.
    pub fn linked(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        let links = self.extensions.iter().map(|extensions| &extensions.links);
        links.flat_map(move |links| links.from(id).map(|(subject, _)| subject).chain(links.to(id)))
    }

    /// What a system is told of its objects in the distribution under way.
    pub fn notices(&self, system: SystemIndex) -> &[Notice] {
        &self.extensions[system].notices
    }

    /// Ends a system's extensions and links.
    pub fn switch_off(&mut self, system: SystemIndex) {
        self.keep_tenants(|scene, slots| {
            slots.add_all(scene.extended_by(system));
            slots.insert(SCENE_SLOT);
        });
        self.extensions[system] = Extensions::new(system, false);
    }

    /// For a system that is as it was at a mark that has been restored.
    pub fn set_active(&mut self, system: SystemIndex, is_active: bool) {
        self.extensions[system].is_active = is_active;
    }

    /// Begins a distribution: creates the new objects, works out which go, and has each system's
    /// extensions follow. `names` are the systems'.
    pub(super) fn admit(&mut self, landing: &mut [Outbox], names: &[&str], tasks: &TaskManager) -> Result<()> {
        self.changes.any =
            landing.iter().any(|outbox| outbox.orders.as_ref().is_some_and(|orders| orders.touch_objects()));
        if self.changes.any {
            for outbox in landing.iter_mut() {
                let name = names[outbox.source];
                self.create(outbox, tasks)
                    .map_err(|error| error.context(format!("`{name}` cannot create an object")))?;
            }
            self.find_removed(landing, tasks);
            self.keep_tenants(|scene, slots| scene.add_affected(landing, slots));
            // The directory now stays as it is, so all systems can follow it at once.
            let (directory, ObjectChanges { created, removed, .. }) = (&self.directory, &self.changes);
            let commands: usize = landing.iter().map(|outbox| outbox.commands().len()).sum();
            let work = 4 * commands + created.page_count() + removed.page_count();
            spread(tasks, work, self.extensions.iter_mut(), |extensions| {
                extensions.apply(landing, directory, created, removed)
            });
            if let Some(LifecycleEvents { created, removed, .. }) = &mut self.lifecycle {
                created.seal(directory, tasks);
                removed.seal(directory, tasks);
            }
        }
        Ok(())
    }

    fn create(&mut self, outbox: &mut Outbox, tasks: &TaskManager) -> Result<()> {
        let Some(orders) = outbox.orders.as_mut().filter(|orders| !orders.creations.open.ids.is_empty()) else {
            return Ok(());
        };
        let new = orders.creations.seal();
        if new.ids.len() > MAX_OBJECTS - self.directory.object_count() {
            return Err(Error::new(format!("a scene holds at most {MAX_OBJECTS} objects")));
        }
        let inserted = self.directory.insert_all(&new.ids, &mut new.slots, &mut self.scratch, tasks);
        self.tenants.iter_mut().for_each(|tenants| tenants.keep_vacant(&self.scratch));
        inserted.map_err(|id| Error::new(format!("the id {id} is taken")))?;
        self.changes.created.add_all(&self.scratch);
        for (ordinal, name) in new.names.drain(..) {
            self.keep_tenants(|scene, slots| {
                slots.extend(scene.directory.find(&name).and_then(|id| scene.directory.slot(id)))
            });
            self.changes.renamed.extend(self.directory.set_name(new.slots[ordinal as usize], name));
        }
        if let Some(events) = &mut self.lifecycle {
            events.created.0.open.items.extend(new.ids.iter().map(|&id| (id, Lifecycle::Created)));
        }
        Ok(())
    }

    fn find_removed(&mut self, landing: &[Outbox], tasks: &TaskManager) {
        let removed = &mut self.changes.removed;
        for batch in landing.iter().filter_map(Outbox::removals) {
            batch.refresh(&self.directory, tasks);
            let objects = batch.addresses().filter(|(_, slot)| ![NO_SLOT, SCENE_SLOT].contains(slot));
            let Some(events) = &mut self.lifecycle else {
                removed.extend(objects.map(|(_, slot)| slot));
                continue;
            };
            for (id, slot) in objects {
                if !removed.contains(slot) {
                    removed.insert(slot);
                    events.removed.0.open.items.push((id, Lifecycle::Removed));
                }
            }
        }
    }

    /// Ends a distribution, once its record has been read: the removed objects go.
    pub(super) fn finish(&mut self, tasks: &TaskManager) {
        if self.changes.any {
            let removed = &self.changes.removed;
            self.extensions.iter_mut().for_each(|extensions| extensions.finish(removed, &self.directory));
            self.directory.remove_all(removed, tasks);
            self.end_distribution();
        }
    }

    /// Also for one that has failed half way.
    pub(super) fn end_distribution(&mut self) {
        let ObjectChanges { any, created, removed, renamed } = &mut self.changes;
        if std::mem::take(any) {
            [created, removed, renamed].into_iter().for_each(SlotSet::clear);
            if let Some(events) = &mut self.lifecycle {
                events.created.release();
                events.removed.release();
            }
        }
    }

    /// Panics unless the scene is consistent. It holds between distributions.
    pub fn validate(&self) {
        self.directory.validate();
        for extensions in &self.extensions {
            extensions.slots.validate();
            assert!(extensions.slots.iter().all(|slot| slot != SCENE_SLOT && self.directory.live().contains(slot)));
            extensions.links.validate(&self.directory);
        }
    }
}
