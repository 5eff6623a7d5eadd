//! How each frame system came by each of its objects, so that it can be given one again that a rewind brings back.

use std::sync::Arc;

use crate::ObjectId;
use crate::data::Data;
use crate::error::Result;
use crate::scheduler::RunningSystem;
use crate::state::slots::{Slot, SlotSet};
use crate::state::storage::Column;
use crate::state::track::{ItemKind, Route, Track};
use crate::state::{Creations, Inbox, Notice, Returning, SystemIndex, Template, UniversalScene};

/// About what a template takes that only an undo log holds on to.
const WEIGHT: usize = 512;

#[derive(Clone)]
pub(super) struct Origin {
    pub id: ObjectId,
    template: Arc<Template>,
    arguments: Box<[u8]>,
    amendments: Vec<Arc<Template>>,
}

impl Origin {
    fn new(id: ObjectId, template: &Arc<Template>, arguments: &[u8]) -> Arc<Self> {
        Arc::new(Self { id, template: template.clone(), arguments: arguments.into(), amendments: Vec::new() })
    }

    /// Whether both make the same object for a system. A clock that runs again makes new templates.
    pub fn is_like(&self, other: &Self, system: SystemIndex) -> bool {
        let is_alike = |one: &Arc<Template>, other: &Arc<Template>| {
            Arc::ptr_eq(one, other)
                || one.part(system) == other.part(system) && one.returning(system) == other.returning(system)
        };
        (self.id, &self.arguments, self.amendments.len()) == (other.id, &other.arguments, other.amendments.len())
            && is_alike(&self.template, &other.template)
            && self.amendments.iter().zip(&other.amendments).all(|(one, other)| is_alike(one, other))
    }

    /// Tells a system of the object as it was first told.
    pub fn announce(&self, slot: Slot, inbox: &mut Inbox) {
        let mut creations = Creations::default();
        creations.push(self.id, &self.arguments);
        creations.slots.push(slot);
        inbox.notify(Notice::Created(self.template.clone(), Arc::new(creations), 0..1));
        self.amendments.iter().for_each(|amendment| inbox.notify(Notice::Extended(self.id, slot, amendment.clone())));
    }
}

/// Whether an amendment sets every key that an earlier one does.
fn supersedes(later: &Data, earlier: &Data) -> bool {
    let sets = |key, value| later.get(key).is_some_and(|later| supersedes(later, value));
    later.entries().is_empty() == earlier.entries().is_empty()
        && earlier.entries().iter().all(|it| sets(&it.key, &it.value))
}

/// Those of one frame system.
pub(crate) struct Origins {
    pub(super) system: SystemIndex,
    pub(super) column: Column<Arc<Origin>>,
    pub track: Track,
    /// Empty between calls.
    slots: SlotSet,
}

impl Origins {
    /// The definitions of the objects that a system has already are gone, so those objects are encoded as they are.
    pub(super) fn of(system: &RunningSystem, scene: &UniversalScene) -> Result<Self> {
        let (index, mut column) = (system.index(), Column::default());
        for (slot, runner) in scene.extended_by(index).iter().zip(system.runner.iter().cycle()) {
            let id = scene.directory.id(slot);
            if let Some(Returning { object, .. }) =
                runner.context.catalog.root.enter(|| runner.system.instance.stow(id, slot))?
            {
                let returning = vec![(index, Returning { object, is_new: true, ..Returning::default() })];
                let template = Template { parts: vec![(index, Data::table())], returning, ..Template::default() };
                column.put(slot, Origin::new(id, &Arc::new(template), &[]));
            }
        }
        let track = || Track::new(ItemKind::of::<Arc<Origin>>(|_| WEIGHT));
        let mut origins = Self { system: index, column, track: track(), slots: SlotSet::new() };
        origins.follow(&system.observer.inbox.notices);
        Ok(Self { track: track(), ..origins })
    }

    /// Adds the slots whose objects the notices give to the system, change or take from it.
    pub(super) fn add_noticed(notices: &[Notice], own: &SlotSet, slots: &mut SlotSet) {
        for notice in notices {
            match notice {
                Notice::Created(_, creations, run) => slots.extend(run.clone().map(|at| creations.slots[at as usize])),
                Notice::Extended(_, slot, _) | Notice::Unextended(_, slot) => slots.insert(*slot),
                Notice::Removed(batch, _) => {
                    slots.extend(batch.addresses().map(|it| it.1).filter(|&it| own.contains(it)))
                }
                Notice::LinkLost { .. } => {}
            }
        }
    }

    pub(super) fn follow(&mut self, notices: &[Notice]) {
        if notices.is_empty() {
            return;
        }
        let (system, column) = (self.system, &mut self.column);
        Self::add_noticed(notices, column.slots(), &mut self.slots);
        self.track.keep(column, column.slots(), &self.slots);
        self.slots.clear();
        for notice in notices {
            match notice {
                Notice::Created(template, creations, run) => {
                    let origin = |at| Origin::new(creations.ids[at as usize], template, creations.arguments(at));
                    run.clone().for_each(|at| column.put(creations.slots[at as usize], origin(at)));
                }
                Notice::Extended(_, slot, template) if template.is_amendment => {
                    let Some(mut origin) = column.take(*slot) else { continue };
                    let amendments = &mut Arc::make_mut(&mut origin).amendments;
                    let is_superseded = |it: &Template| {
                        template.part(system).zip(it.part(system)).is_some_and(|(new, old)| supersedes(new, old))
                    };
                    amendments.retain(|earlier| !is_superseded(earlier));
                    amendments.push(template.clone());
                    column.put(*slot, origin);
                }
                Notice::Extended(id, slot, template) => column.put(*slot, Origin::new(*id, template, &[])),
                Notice::Unextended(_, slot) => _ = column.take(*slot),
                Notice::Removed(batch, _) => batch.addresses().for_each(|(_, slot)| _ = column.take(slot)),
                Notice::LinkLost { .. } => {}
            }
        }
    }

    pub fn restore(&mut self, route: Route) {
        let slots_of: fn(&dyn std::any::Any) -> &SlotSet =
            |column| crate::state::cast::<Column<Arc<Origin>>>(column).slots();
        self.track.restore(&mut self.column, &slots_of, route);
    }
}
