//! Frame systems do not follow a simulation that is wound back and run again. They are *absent* meanwhile, and
//! then hear of the net difference.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::origins::{Origin, Origins};
use super::{Presentation, ViewState};
use crate::ObjectId;
use crate::error::Result;
use crate::simulation::Simulation;
use crate::state::events::Received;
use crate::state::slots::{Slot, SlotSet};
use crate::state::{ChangeRecord, Columns, Lifecycle, Notice, Observer, Reach, Stale, TypeIndex, UniversalScene};
use crate::system::{Frame, Step};
use crate::tasks::TaskManager;

/// What frame systems last knew of a slot.
#[derive(Default)]
struct Known {
    id: Option<ObjectId>,
    /// In the order of the view's.
    origins: Vec<Option<Arc<Origin>>>,
}

#[derive(Default)]
pub(super) struct Absence {
    /// Where anything may have changed.
    changed: Stale,
    /// For the slots whose object or extensions may have.
    known: BTreeMap<Slot, Known>,
    /// The view values of objects that a restore may have removed. Running again may make the same object, and the
    /// frame system that posted one will then not know to post it again.
    view_values: Columns,
    /// The frame systems' links, as the place of each system in the view's origins, the owner and the subject.
    links: Vec<(usize, ObjectId, ObjectId)>,
}

impl Absence {
    /// Called before the slots change, or after those of `created` have.
    fn note(&mut self, slots: &SlotSet, created: &SlotSet, scene: &UniversalScene, origins: &[Origins]) {
        for slot in slots.iter() {
            self.known.entry(slot).or_insert_with(|| Known {
                id: (scene.directory.live().contains(slot) && !created.contains(slot))
                    .then(|| scene.directory.id(slot)),
                origins: origins.iter().map(|origins| origins.column.get(slot).cloned()).collect(),
            });
        }
    }

    /// Called before the view follows a distribution.
    pub fn read(&mut self, record: &ChangeRecord<'_>, view: &ViewState) {
        record.values().for_each(|(index, change)| self.changed.values.get_mut(index).add_all(&change.slots));
        if record.changed_objects().next().is_some() {
            let mut slots = SlotSet::new();
            record.changed_objects().for_each(|changed| slots.add_all(changed));
            for origins in &view.origins {
                Origins::add_noticed(record.scene.notices(origins.system), origins.column.slots(), &mut slots);
            }
            self.note(&slots, record.created(), record.scene, &view.origins);
            self.changed.objects.add_all(&slots);
        }
    }
}

impl Presentation {
    /// Whether anyone here would have anything to hear of a rewind.
    pub fn is_watching(&self) -> bool {
        !self.view.origins.is_empty()
            || self.systems.host.observer.access.uses().iter().any(|used| used.hears.is_some())
    }

    /// From now until [`catch_up`](Self::catch_up), frame systems hear nothing.
    pub fn leave(&mut self, scene: &UniversalScene) {
        self.absence.get_or_insert_with(|| {
            let systems = self.view.origins.iter().enumerate();
            let links = systems
                .flat_map(|(at, it)| scene.links_of(it.system).map(move |(owner, subject)| (at, owner, subject)));
            Box::new(Absence { links: links.collect(), ..Absence::default() })
        });
    }

    /// Called before the shared state is restored, with where that may change it.
    pub fn before_restore(&mut self, differing: &Stale, simulation: &Simulation, tasks: &TaskManager) {
        self.leave(&simulation.scene);
        self.note_before_correction(differing, simulation);
        let Some(absence) = &mut self.absence else { return };
        if !differing.objects.is_empty() {
            let new: SlotSet = differing.objects.iter().filter(|slot| !absence.known.contains_key(slot)).collect();
            for (index, _, kind) in self.catalog.types.values() {
                if let Some(values) =
                    self.view.values.columns.get(index).filter(|it| new.first_shared(it.slots()).is_some())
                {
                    absence.view_values.get_or(index, kind.new_column).copy_from(values, &new, tasks);
                }
            }
            absence.note(&new, &SlotSet::new(), &simulation.scene, &self.view.origins);
        }
        absence.changed.add_all(differing);
    }

    /// Tells frame systems how the simulation differs from what they last knew. If it `is_unchanged`, no value is news.
    pub fn catch_up(
        &mut self,
        simulation: &Simulation,
        is_unchanged: bool,
        frame: &Frame,
        tasks: &TaskManager,
    ) -> Result<()> {
        let Some(absence) = self.absence.take() else { return Ok(()) };
        let (scene, directory) = (&simulation.scene, &simulation.scene.directory);
        let id_at = |slot| directory.live().contains(slot).then(|| directory.id(slot));
        let (mut same, mut replaced) = (SlotSet::new(), SlotSet::new());
        for (&slot, known) in &absence.known {
            if known.id == id_at(slot) { &mut same } else { &mut replaced }.insert(slot);
        }
        self.keep_view_values(&absence.view_values, &same, tasks);

        let mut added = vec![SlotSet::new(); self.view.origins.len()];
        for (at, origins) in self.view.origins.iter().enumerate() {
            let observer = &mut self.systems.get_mut(origins.system).observer;
            let is_alike = |old: &Option<Arc<Origin>>, slot| match (old, origins.column.get(slot)) {
                (Some(old), Some(new)) => Arc::ptr_eq(old, new) || old.is_like(new, origins.system),
                (old, new) => old.is_none() && new.is_none(),
            };
            let differing = absence
                .known
                .iter()
                .filter(|&(&slot, known)| observer.is_active && !is_alike(&known.origins[at], slot));
            let differing: Vec<_> = differing.map(|(&slot, known)| (slot, &known.origins[at])).collect();
            // All go before any comes, since an object may be back in another slot.
            for (slot, old) in &differing {
                old.iter().for_each(|old| observer.inbox.notify(Notice::Unextended(old.id, *slot)));
            }
            for (slot, new) in differing.iter().filter_map(|&(slot, _)| Some((slot, origins.column.get(slot)?))) {
                new.announce(slot, &mut observer.inbox);
                added[at].insert(slot);
            }
            for &(_, owner, subject) in absence.links.iter().filter(|link| link.0 == at) {
                let stays = directory.slot(owner).is_some_and(|slot| !added[at].contains(slot));
                if observer.is_active && stays && directory.slot(subject).is_none() {
                    observer.inbox.notify(Notice::LinkLost { owner, subject });
                }
            }
        }

        let (view, mut slots) = (&self.view, SlotSet::new());
        let lifecycle = self.catalog.types.index_of(std::any::TypeId::of::<Lifecycle>());
        for observer in self.systems.observers().filter(|observer| observer.is_active) {
            let at = view.origins.iter().position(|origins| origins.system == observer.system);
            observer.stale.iter_mut().for_each(|stale| stale.add_all(&absence.changed));
            observer.inbox.changed.remove_all(&replaced);
            for (index, column) in simulation.state.columns.iter().chain(view.values.columns.iter()) {
                if is_unchanged || observer.access.at(index).is_none_or(|used| used.hears.is_none()) {
                    continue;
                }
                // Of an object that is new to it, it hears the values that there are, and of none that is missing.
                slots.clear();
                slots.add_masked(absence.changed.values.get(index), |page| {
                    !replaced.word(page) & directory.live().word(page)
                });
                for new in at.map(|at| &added[at]).into_iter().chain([&replaced]) {
                    slots.add_masked(new, |page| column.slots().word(page));
                }
                observer.hear(index, &slots, None, scene);
            }
            if let Some(index) = lifecycle {
                tell_of_lifecycle(observer, index, at, &absence, &replaced, scene);
            }
        }
        let has_news = |origins: &Origins, added: &SlotSet, at: usize| {
            !added.is_empty()
                || absence
                    .known
                    .iter()
                    .any(|(&slot, known)| known.origins[at].is_some() && origins.column.get(slot).is_none())
        };
        let told = self
            .view
            .origins
            .iter()
            .zip(&added)
            .zip(0..)
            .filter(|&((origins, added), at)| has_news(origins, added, at));
        // The simulation has had what they posted for it when they first got these objects.
        for system in told.map(|((origins, _), _)| origins.system).collect::<Vec<_>>() {
            let waited = self.waiting.len();
            self.settle(system, simulation, frame, tasks)?;
            self.waiting.truncate(waited);
        }
        Ok(())
    }

    /// Gives the objects that are the same as before the view values back that no clock will have posted again.
    fn keep_view_values(&mut self, kept: &Columns, same: &SlotSet, tasks: &TaskManager) {
        let writers =
            |index| self.catalog.systems.iter().filter(move |(_, it)| it.at(index).is_some_and(|used| used.writes));
        let is_of_frames = |index| writers(index).next().is_none() || writers(index).any(|(_, it)| it.is_frame_system);
        for (index, kept) in kept.iter().filter(|(index, _)| is_of_frames(*index)) {
            let mut slots = same.clone();
            slots.keep_only(kept.slots());
            self.view.values.copy_in(index, kept, &slots, tasks);
        }
    }

    /// Has a frame system take in the news of its objects, without an update.
    pub fn settle(&mut self, index: usize, simulation: &Simulation, frame: &Frame, tasks: &TaskManager) -> Result<()> {
        let system = self.systems.get_mut(index);
        if system.observer.inbox.notices.is_empty() {
            return Ok(());
        }
        system.run_alone(Step::Settle, &self.view.surroundings(simulation, frame), tasks);
        if !system.check()? {
            self.view.services.withdraw(index);
        }
        self.land_alone(index, simulation, tasks)
    }
}

/// `at` is the observer's place in the view's origins.
fn tell_of_lifecycle(
    observer: &mut Observer,
    index: TypeIndex,
    at: Option<usize>,
    absence: &Absence,
    replaced: &SlotSet,
    scene: &UniversalScene,
) {
    let Some(reach) = observer.access.at(index).and_then(|used| used.hears).filter(|_| !replaced.is_empty()) else {
        return;
    };
    let known = || replaced.iter().map(|slot| (slot, &absence.known[&slot]));
    let was_own = |known: &Known| reach == Reach::All || at.is_some_and(|at| known.origins[at].is_some());
    let is_own = |slot| {
        if reach == Reach::All { scene.directory.live() } else { scene.extended_by(observer.system) }.contains(slot)
    };
    let removed =
        known().filter(|(_, known)| was_own(known)).filter_map(|(_, known)| Some((known.id?, Lifecycle::Removed)));
    let created =
        known().filter(|(slot, _)| is_own(*slot)).map(|(slot, _)| (scene.directory.id(slot), Lifecycle::Created));
    observer.inbox.touched = true;
    observer
        .inbox
        .events
        .typed_or::<Received<Lifecycle>>(index, Received::<Lifecycle>::boxed)
        .append(removed.chain(created));
}
