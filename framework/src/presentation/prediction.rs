//! How frame systems follow a simulation that runs ahead on guesses, and is often corrected.
//!
//! They get a clock's events from a list that is kept until the clock is confirmed. When it runs again, the two lists are
//! compared: an event that is in both is no news, one that is only in the new is delivered, and one that is only in the old is
//! cancelled. Two events are the same if their clock, sender, addressee and content are.

use std::collections::HashMap;

use super::Presentation;
use crate::request::Edit;
use crate::simulation::Simulation;
use crate::state::corrections::{AnyCorrections, Blend};
use crate::state::events::{AnyReceived, Received};
use crate::state::{ChangeRecord, Event, Observer, Outbox, Phase, Stale, SystemIndex, TypeIndex};
use crate::system::Frame;
use crate::{IdMap, ObjectId};

/// What one observer is to hear of one sender's events of one type.
struct Delivery {
    /// The observer, the type and the sender.
    key: (SystemIndex, TypeIndex, SystemIndex),
    waits_for_confirmation: bool,
    events: Box<dyn AnyReceived>,
}

/// What frame systems and the host hear of one run of one clock.
#[derive(Default)]
pub(crate) struct Heard {
    deliveries: Vec<Delivery>,
    /// Each sender's edits of settings, which cannot be taken back and so wait for confirmation.
    edits: Vec<(SystemIndex, Vec<Edit>)>,
}

impl Heard {
    /// Calls `visit` with each delivery that does not wait, and which of its events `other` lacks.
    fn beyond(&self, other: &Self, mut visit: impl FnMut(&Delivery, &dyn Fn(usize) -> bool)) {
        for delivery in self.deliveries.iter().filter(|delivery| !delivery.waits_for_confirmation) {
            let Some(twin) = other.deliveries.iter().find(|twin| twin.key == delivery.key) else {
                visit(delivery, &|_| true);
                continue;
            };
            let mut counts = HashMap::<u64, usize>::new();
            twin.events.hashes().into_iter().for_each(|hash| *counts.entry(hash).or_default() += 1);
            let is_alone = |hash| counts.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
            let alone: Vec<bool> = delivery.events.hashes().into_iter().map(is_alone).collect();
            visit(delivery, &|at| alone[at]);
        }
    }
}

#[derive(Default)]
pub(super) struct Prediction {
    /// Of the clock that is under way.
    heard: Heard,
    /// For each simulated type that someone interpolates.
    corrections: Vec<(TypeIndex, Box<dyn AnyCorrections>)>,
    /// The objects that have snapped in the rollback that is under way.
    jumps: IdMap<()>,
}

impl Presentation {
    /// From now on, a clock's events reach frame systems only through [`publish`](Self::publish).
    pub fn start_predicting(&mut self) {
        self.systems.observers().for_each(|observer| observer.is_predicting = true);
        let blended = self
            .catalog
            .types
            .values()
            .filter(|(index, _, kind)| !kind.view && self.view.previous.get(*index).is_some());
        let mut prediction = Prediction::default();
        for (index, _, kind) in blended {
            self.view.smoothed.get_or(index, kind.new_column);
            prediction.corrections.push((index, (kind.new_corrections)()));
        }
        self.prediction = Some(Box::new(prediction));
    }

    pub fn stop_predicting(&mut self) {
        self.systems.observers().for_each(|observer| observer.is_predicting = false);
        (self.prediction, self.view.smoothed) = (None, Default::default());
    }

    /// Called with each of the simulation's distributions.
    pub(super) fn overhear(&mut self, record: &ChangeRecord<'_>) {
        let Some(prediction) = self.prediction.as_mut().filter(|_| record.phase == Phase::Clock) else { return };
        for observer in self.systems.observers().filter(|observer| observer.is_active) {
            observer.overhear(record, |used, sender, events| {
                let key = (observer.system, used.index, sender);
                prediction.heard.deliveries.push(Delivery {
                    key,
                    waits_for_confirmation: used.is_confirmed_only,
                    events,
                });
            });
        }
        let editors = record.landing.iter().filter(|outbox| !outbox.edits().is_empty());
        prediction.heard.edits.extend(editors.map(|outbox| (outbox.source, outbox.edits().to_vec())));
        if self.absence.is_some() {
            let orders = record.landing.iter().filter_map(|outbox| outbox.orders.as_ref());
            prediction.jumps.extend(orders.flat_map(|orders| &orders.snaps).map(|&id| (id, ())));
        }
    }

    /// Ends a run of a clock, and returns what there was to hear in it.
    pub fn take_heard(&mut self, simulation: &Simulation) -> Heard {
        let Some(prediction) = &mut self.prediction else { return Heard::default() };
        // A value that only the new course changes was never restored, so this is the first sight of it.
        for (index, corrections) in prediction.corrections.iter_mut().filter(|_| self.absence.is_some()) {
            if let Some(replaced) = self.view.previous.get(*index) {
                corrections.note(replaced, replaced.slots(), &simulation.scene.directory);
            }
        }
        std::mem::take(&mut prediction.heard)
    }

    /// Tells frame systems how a clock's `new` run differs from the `old` one that they have heard.
    pub fn publish(&mut self, old: &Heard, new: &Heard) {
        new.beyond(old, |delivery, is_new| self.deliver(delivery, false, is_new));
        old.beyond(new, |delivery, is_gone| self.deliver(delivery, true, is_gone));
    }

    /// The clock will not run otherwise any more.
    pub fn confirm(&mut self, heard: &Heard) {
        let waiting = heard.deliveries.iter().filter(|delivery| delivery.waits_for_confirmation);
        waiting.for_each(|delivery| self.deliver(delivery, false, &|_| true));
        for (source, edits) in &heard.edits {
            let mut outbox = Outbox::new(*source);
            outbox.orders().edits.clone_from(edits);
            self.systems.apply_edits(&[outbox], &self.catalog);
        }
    }

    fn deliver(&mut self, delivery: &Delivery, is_cancelled: bool, picks: &dyn Fn(usize) -> bool) {
        let (system, index, _) = delivery.key;
        if let Some(Observer { inbox, .. }) = self.systems.observers().find(|it| it.system == system && it.is_active) {
            let all = if is_cancelled { &mut inbox.cancelled } else { &mut inbox.events };
            delivery.events.copy_to(all.get_or(index, || delivery.events.empty()), picks);
            inbox.touched = true;
        }
    }

    /// Gives frame systems events that the simulation has had from the journal.
    pub fn tell_frames<E: Event>(&mut self, events: &[E]) {
        for observer in self.systems.observers().filter(|observer| observer.is_active && !events.is_empty()) {
            if let Some(used) = observer.access.of::<E>().filter(|used| used.hears.is_some()) {
                let received = observer.inbox.events.typed_or::<Received<E>>(used.index, Received::<E>::boxed);
                received.append(events.iter().map(|event| (ObjectId::SCENE, event.clone())));
                observer.inbox.touched = true;
            }
        }
    }

    /// Called before the shared state is restored, with where that may change it.
    pub(super) fn note_before_correction(&mut self, differing: &Stale, simulation: &Simulation) {
        for (index, corrections) in self.prediction.iter_mut().flat_map(|prediction| &mut prediction.corrections) {
            if let Some(values) = simulation.state.columns.get(*index) {
                corrections.note(values, differing.values.get(*index), &simulation.scene.directory);
            }
        }
    }

    /// Ends a rollback. Only one that `is_back` at the clock where it began is smoothed.
    pub fn note_correction(&mut self, simulation: &Simulation, is_back: bool) {
        let Some(Prediction { corrections, jumps, .. }) = self.prediction.as_deref_mut() else { return };
        for (index, corrections) in corrections {
            if let Some(latest) = simulation.state.columns.get(*index) {
                corrections.compare(latest, &simulation.scene.directory, is_back.then_some(jumps));
            }
        }
        jumps.clear();
    }

    /// Works out what this frame shows of the objects that have been corrected.
    pub fn smooth(&mut self, simulation: &Simulation, frame: &Frame) {
        for (index, corrections) in self.prediction.iter_mut().flat_map(|prediction| &mut prediction.corrections) {
            let columns = self.view.previous.get(*index).zip(simulation.state.columns.get(*index));
            if let Some(((previous, latest), smoothed)) = columns.zip(self.view.smoothed.get_mut(*index)) {
                let blend = Blend { previous, latest, directory: &simulation.scene.directory };
                corrections.show(blend, (frame.blend, frame.delta.secs() as f32), smoothed);
            }
        }
    }
}
