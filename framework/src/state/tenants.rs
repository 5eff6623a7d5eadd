//! The universal scene's undo log. All that the scene knows of one slot is gathered into a [`Tenant`] before it
//! changes, so that one [`Track`] serves for objects, names, extensions and links.

use std::sync::Arc;

use smallvec::SmallVec;

use super::columns::cast;
use super::links::Part;
use super::slots::{Slot, SlotSet};
use super::storage::Column;
use super::track::{ItemKind, Route, Serial, Track};
use super::{Command, Outbox, SCENE_SLOT, SystemIndex, UniversalScene};
use crate::ObjectId;
use crate::tasks::TaskManager;

#[derive(Clone)]
struct Tenant {
    id: ObjectId,
    name: Option<Arc<str>>,
    extended_by: SmallVec<[u16; 8]>,
    /// Those from it.
    links: Box<[(SystemIndex, ObjectId, Part)]>,
}

pub struct Tenants {
    pub track: Track,
    /// Both are empty between calls.
    staged: Column<Tenant>,
    slots: SlotSet,
}

impl Tenants {
    pub fn new() -> Self {
        let kind = ItemKind::of::<Tenant>(|tenant| size_of_val(&*cast::<Tenant>(tenant).links));
        Self { track: Track::new(kind), staged: Column::default(), slots: SlotSet::new() }
    }

    /// Logs that slots were free.
    pub(super) fn keep_vacant(&mut self, slots: &SlotSet) {
        self.track.keep(&self.staged, self.staged.slots(), slots);
    }

    /// Who had a slot, in the form of [`Track::past_of`].
    pub fn past_of(&self, slot: Slot) -> Vec<(Serial, Option<ObjectId>)> {
        let past = self.track.past_of(slot).into_iter();
        past.map(|(serial, tenant)| (serial, tenant.map(|tenant| cast::<Tenant>(tenant).id))).collect()
    }
}

impl UniversalScene {
    /// Stages the tenants of the slots that `tenants` names and has yet to log.
    fn stage(&self, Tenants { track, staged, slots }: &mut Tenants) {
        let is_wanted = |&slot: &Slot| self.directory.live().contains(slot) && !track.covered().contains(slot);
        for slot in slots.iter().filter(is_wanted) {
            let (id, systems) = (self.directory.id(slot), || self.extensions.iter().enumerate());
            let owning = systems().filter(|(_, own)| own.links.owners.contains(slot));
            let links = owning.flat_map(|(at, own)| own.links.from(id).map(move |(subject, part)| (at, subject, part)));
            let extended_by = systems().filter(|(_, own)| own.slots.contains(slot)).map(|(at, _)| at as u16).collect();
            staged.put(
                slot,
                Tenant { id, name: self.directory.name(slot).cloned(), extended_by, links: links.collect() },
            );
        }
    }

    /// If there is a log, it takes the tenants of the slots that `choose` adds to a set.
    #[inline]
    pub(super) fn keep_tenants(&mut self, choose: impl FnOnce(&Self, &mut SlotSet)) {
        let Some(mut tenants) = self.tenants.take() else { return };
        choose(self, &mut tenants.slots);
        self.stage(&mut tenants);
        tenants.track.keep(&tenants.staged, tenants.staged.slots(), &tenants.slots);
        tenants.staged.clear();
        tenants.slots.clear();
        self.tenants = Some(tenants);
    }

    /// Adds the slots whose extensions or links the distribution under way may change.
    pub(super) fn add_affected(&self, landing: &[Outbox], slots: &mut SlotSet) {
        let mut add = |id| slots.extend(self.directory.slot(id));
        for command in landing.iter().flat_map(Outbox::commands) {
            match *command {
                Command::Create(..) => {}
                Command::Extend(owner, _) | Command::Link(owner, ..) | Command::Unlink(owner, _) => add(owner),
                Command::Refer(_, owner, _) => add(owner),
                Command::Unextend(id, _) => self.linked(id).chain([id]).for_each(&mut add),
            }
        }
        let removed = &self.changes.removed;
        for links in self.extensions.iter().map(|own| &own.links).filter(|links| links.has_subject_among(removed)) {
            removed.iter().flat_map(|slot| links.to(self.directory.id(slot))).for_each(&mut add);
        }
        slots.add_all(removed);
    }

    /// Puts the objects, their extensions and their links back. `differing` is from [`Track::add_differing`].
    pub fn restore(&mut self, route: Route, differing: &SlotSet, tasks: &TaskManager) {
        self.end_distribution();
        let Some(mut tenants) = self.tenants.take() else { return };
        tenants.slots.add_all(differing);
        self.stage(&mut tenants);
        tenants.track.restore(&mut tenants.staged, &|column| cast::<Column<Tenant>>(column).slots(), route);
        tenants.slots.clear();
        if !differing.is_empty() {
            self.move_in(&tenants.staged, differing, tasks);
        }
        tenants.staged.clear();
        self.tenants = Some(tenants);
    }

    /// All leave before any comes, since an object may have had another slot, and a name another object.
    fn move_in(&mut self, tenants: &Column<Tenant>, slots: &SlotSet, tasks: &TaskManager) {
        let directory = &mut self.directory;
        for own in &mut self.extensions {
            own.slots.remove_all(slots);
            if slots.first_shared(&own.links.owners).is_some() {
                let owners = slots.iter().filter(|&slot| directory.live().contains(slot));
                owners.for_each(|slot| own.links.remove_owner(directory.id(slot), slot));
                own.links.forget_ended(directory);
            }
        }
        let stays = |slot| {
            tenants.get(slot).is_some_and(|it| it.id == directory.id(slot) && it.name.as_ref() == directory.name(slot))
        };
        let leaving =
            slots.iter().filter(|&slot| slot != SCENE_SLOT && directory.live().contains(slot) && !stays(slot));
        directory.remove_all(&leaving.collect(), tasks);
        let tenants = || slots.iter().filter_map(|slot| Some((slot, tenants.get(slot)?)));
        for (slot, tenant) in tenants() {
            if !directory.live().contains(slot) {
                directory.insert_at(slot, tenant.id);
                tenant.name.clone().and_then(|name| directory.set_name(slot, name));
            }
            tenant.extended_by.iter().for_each(|&system| self.extensions[usize::from(system)].slots.insert(slot));
        }
        for (slot, tenant) in tenants() {
            for &(system, subject, part) in &tenant.links {
                let subject = (subject, directory.slot(subject).expect("both ends of a link exist"));
                self.extensions[system].links.add((tenant.id, slot), subject, part);
            }
        }
    }
}
